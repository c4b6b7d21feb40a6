"""Imports configs from promptfoo's own examples/, and runs each against a model on loopback.

    python -m benchmarks.promptfoo_examples PATH/TO/examples [--all] [--oracle PATH/TO/promptfoo]

It takes the first 30 that name a chat model, in the order of their folders' SHA-256 hashes. With
--oracle, promptfoo runs those that were carried over whole, and the two are compared.
"""

import argparse
import hashlib
import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from driftgate.llm.providers import PROVIDERS
from tests.support import promptfoo
from tests.support.model_server import ModelServer
from tests.support.process import DUMMY_KEY, Project

CHAT = re.compile(
    r"gpt|claude|gemini|llama|mistral|grok|deepseek|qwen|o[134]\b|sonar|command|nova|:chat", re.I
)
OTHER = re.compile(
    r"image|embedding|realtime|audio|:live|assistant|agentcore|moderation|^file:|^http"
)


def provider_ids(config: Path) -> list[str]:
    data = yaml.safe_load(config.read_text(encoding="utf-8"))
    listed = data.get("providers") or data.get("targets") or []
    listed = listed if isinstance(listed, list) else [listed]
    return [one if isinstance(one, str) else one.get("id") or next(iter(one)) for one in listed]


def answer(request: dict[str, object]) -> str:
    """Repeat the request, so that some asserts pass and some fail."""
    if promptfoo.is_a_judge(request):
        return json.dumps({"reason": "Fine.", "pass": True, "score": 1, "category": "C"})
    return f"You said: {request.get('messages') or request.get('input')}"[:2000]


def try_config(
    config: Path, scratch: Path, model: ModelServer, oracle: str | None
) -> tuple[str, str]:
    project = Project(Path(shutil.copytree(config.parent, scratch / config.parent.name)))
    project.env = {**model.cloud_env}
    for one in PROVIDERS.values():
        project.env |= {one.base_url_variables[-2]: model.url, one.key_variables[0]: DUMMY_KEY}
    project.env |= model.env
    imported = project.run("import", config.name, "--to", "imported")
    if imported.code:
        return "refused", imported.stderr.splitlines()[0]
    suites = promptfoo.imported_suites(imported)
    for suite in suites:
        text = (project.path / suite).read_text(encoding="utf-8")
        keys = yaml.safe_load(text)
        if isinstance(keys["agent"], dict) and "api_base" in keys["agent"].get("config", {}):
            keys["agent"]["config"]["api_base"] = f"{model.url}/v1"
            project.write(suite, yaml.safe_dump(keys))
        project.env |= dict.fromkeys(re.findall(r"\$\{env\.(\w+)\}", text), DUMMY_KEY)
    model.requests.clear()
    run = project.run("run", "imported", "--json")
    if run.code == 2:
        return "does not run", run.stderr.splitlines()[0]
    if errors := [case["error"] for case in run.json["cases"] if case["error"]]:
        return "does not run", errors[0]
    detail = f"{len(suites)} suites, {len(run.json['cases'])} cases"
    warnings = re.findall(r"warning: \S+ (.*)", imported.stdout)
    if lost := [one for one in warnings if "not carried" in one or "left out" in one]:
        return "runs in part", f"{detail}; {lost[0]}"
    is_local = not re.search("apiBaseUrl|apiHost", config.read_text(encoding="utf-8"))
    if (
        oracle
        and is_local
        and all(one.startswith(("openai:", "anthropic:")) for one in provider_ids(config))
    ):
        sent = promptfoo.requests_seen(model)
        theirs = promptfoo.promptfoo_verdicts(oracle, project.path / config.name, scratch, model)
        differing = (sent - (seen := promptfoo.requests_seen(model))) + (seen - sent)
        detail += f"; other requests: {[*differing][:2]}" if differing else "; same requests"
        is_same = theirs == promptfoo.driftgate_verdicts(project, suites)
        detail += ", same verdicts" if is_same else ", other verdicts"
    return "runs whole", detail


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--oracle")
    given = parser.parse_args()
    configs = {
        config.parent.relative_to(given.examples).as_posix(): config
        for config in given.examples.rglob("promptfooconfig.yaml")
        if any(CHAT.search(one) and not OTHER.search(one) for one in provider_ids(config))
    }
    names = sorted(configs, key=lambda name: hashlib.sha256(name.encode()).digest())
    counts = Counter[str]()
    with ModelServer(answer) as model:
        for name in names if given.all else names[:30]:
            with tempfile.TemporaryDirectory() as scratch:
                result, detail = try_config(configs[name], Path(scratch), model, given.oracle)
            counts[result] += 1
            print(f"{name:36} {result:13} {detail}", flush=True)
    print(f"Of {len(names)} with a chat model: {dict(counts)}")


if __name__ == "__main__":
    main()
