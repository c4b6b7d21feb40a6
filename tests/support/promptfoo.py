"""Runs promptfoo itself and an import of the same config, each against one model on loopback."""

import json
import re
import subprocess
from collections import Counter

from tests.support.process import sealed_environment

# Even with its telemetry off, promptfoo reports once that it is off.
_LOOPBACK_ONLY = """
const dns = require("node:dns"), lookup = dns.lookup;
dns.lookup = (host, ...rest) =>
  host === "127.0.0.1" ? lookup(host, ...rest) : setImmediate(rest.at(-1), new Error("offline"));
"""
_SWITCHED_OFF = ("TELEMETRY", "UPDATE", "REMOTE_GENERATION", "SHARING")


def messages_of(request):
    """List a request's roles and texts, whichever API it is for."""
    system = request.get("system") or request.get("instructions")
    listed = request.get("messages") or request["input"]
    listed = [{"role": "user", "content": listed}] if isinstance(listed, str) else listed
    return tuple(
        (one["role"], _text(one["content"]))
        for one in [{"role": "system", "content": system}] * bool(system) + listed
    )


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def is_a_judge(request):
    return bool(re.search(r'"(pass|category)\\?"', json.dumps(request)))


def requests_seen(model):
    """Count the requests that were no judge's, with their settings, and forget them."""
    seen = Counter(
        (
            one["model"],
            messages_of(one),
            one.get("temperature"),
            one.get("max_tokens")
            or one.get("max_completion_tokens")
            or one.get("max_output_tokens"),
        )
        for one in model.requests
        if not is_a_judge(one)
    )
    model.requests.clear()
    return seen


def promptfoo_verdicts(program, config, scratch, model):
    """List whether each test passed, for each provider and prompt in turn."""
    guard, results = scratch / "loopback_only.cjs", scratch / "promptfoo_results.json"
    guard.write_text(_LOOPBACK_ONLY)
    environment = sealed_environment(
        **model.env,
        **{f"PROMPTFOO_DISABLE_{name}": 1 for name in _SWITCHED_OFF},
        HOME=scratch,
        NODE_OPTIONS=f"--require {guard}",
    )
    command = [program, "eval", "--config", config.name, "--no-cache", "--output", results]
    ended = subprocess.run(
        command, cwd=config.parent, env=environment, capture_output=True, text=True, check=False
    )
    assert results.exists(), ended.stdout + ended.stderr
    found = json.loads(results.read_text())["results"]["results"]
    return [one["success"] for one in sorted(found, key=lambda r: (r["promptIdx"], r["testIdx"]))]


def imported_suites(outcome):
    """List the files that `driftgate import` says it created."""
    lines = outcome.stdout.splitlines()
    return [line.split()[1].rstrip(",") for line in lines if line.startswith("created ")]


def driftgate_verdicts(project, suites):
    runs = (project.run("run", suite, "--json") for suite in suites)
    return [case["verdict"] != "fail" for run in runs for case in run.json["cases"]]
