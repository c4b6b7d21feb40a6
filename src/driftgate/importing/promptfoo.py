"""Makes suites of a promptfoo config: one for each prompt and provider."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.redaction import map_texts
from driftgate.core.values import Json, as_structure, as_text
from driftgate.importing.drafts import Draft, Imported, Masker, slug
from driftgate.importing.promptfoo_asserts import is_critical, todo, translate
from driftgate.importing.promptfoo_config import (
    Config,
    NotCarried,
    Prompt,
    compact_json,
    js_text,
    render,
)
from driftgate.importing.promptfoo_providers import Provider, llm_agent, providers
from driftgate.spec.dataset_cases import id_from_inputs
from driftgate.spec.files import read_text
from driftgate.spec.prompts import FILE, PLACEHOLDER, read_prompt, unfilled_part

MOST_WRITTEN_CASES = 200
_READ_KEYS = {"prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "description"}
_IDLE_KEYS = {"$schema", "assertionTemplates", "outputPath", "sharing", "tags", "metadata"}
_TEST_KEYS = {"vars", "assert", "options", "description", "metadata", "threshold"}
_OPTIONS = {
    *("prefix", "suffix", "provider", "rubricPrompt", "factuality", "transform", "postprocess"),
    *("disableVarExpansion", "disableDefaultAsserts", "runSerially"),
}
_LIMITS = {"latency": "latency_max_ms", "cost": "cost_max"}
_CELL_FIELDS = ("value", "pattern", "prompt", "reference", "note")
_REWRITTEN_FOR_ANTHROPIC = re.compile(
    r"\A(?!\s*\[)(?:[\s\S]*?\n(?:\s+\S|system:|user:|assistant:)|system:|user:)"
)
_AGENT_FIX = "give your own agent with --agent, such as python://app:answer"


class _Test(NamedTuple):
    """One test with one combination of its variables."""

    id: str
    description: str | None
    variables: dict[str, Json]
    asserts: list[dict[str, Json]]
    options: dict[str, Json]
    limits: dict[str, Json]
    """On cost and latency, as the keys of a node assertion."""


def import_promptfoo(path: Path, agent: str | None, folder: Path, mask: Masker) -> Imported:
    """Draft the suites. They will be written to `folder`."""
    config = Config(path)
    data = config.data
    if not (isinstance(data, dict) and data.keys() & _READ_KEYS - {"description"}):
        message = "the file is no promptfoo config: it has no `prompts`, `providers` or `tests`"
        raise no_verdict(message, Location(config.path))
    if "redteam" in data and not data.get("tests"):
        fix = "run `promptfoo redteam generate`, and import the file that it writes"
        raise no_verdict("a red team has no tests yet", config.where(data, "redteam"), fix=fix)
    for key in data:
        if key not in _READ_KEYS | _IDLE_KEYS:
            config.note(f"`{key}` is not carried", config.where(data, key))
    tests = list(_tests(config, mask))
    if agent and not agent.startswith("llm://"):
        drafts = [_draft(config, "", {"agent": agent}, tests, [one.variables for one in tests])]
        summary = ["The agent gets each test's variables as inputs, and none of the prompts."]
    else:
        drafts, summary = list(_model_drafts(config, agent, tests, folder, mask)), []
    if not drafts:
        last = Diagnostic("no prompt and provider are left", Location(config.path), _AGENT_FIX)
        raise NoVerdict(*config.left_out, last)
    name = slug(path.stem.removeprefix("promptfooconfig")) or slug(path.resolve().parent.name)
    return Imported(name or "promptfoo", drafts, summary + _summary(tests), list(config.notes))


def _summary(tests: Sequence[_Test]) -> list[str]:
    checks = [check for test in tests for check in test.asserts]
    kinds = Counter(check["type"] for check in checks)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    lines = [f"Asserts in each suite: {counts or 'none'}."]
    if critical := sum(map(is_critical, checks)):
        lines.append(
            f"Those that forbid something ({critical:,}) are critical: a failure can never be "
            "accepted. For a matter of style, add `critical: false`."
        )
    if kinds["llm_judge"]:
        lines.append("Rubrics are graded by driftgate's judge, whose instructions are its own.")
    return lines


def _tests(config: Config, mask: Masker) -> Iterator[_Test]:
    found, ids = config.tests(), Counter[str]()
    # A limit belongs to the agent, so only one that every test has can be carried.
    limits = {
        id(one): (_LIMITS[one["type"]], one["threshold"])
        for one in found[0][0]["assert"]
        if isinstance(one, dict)
        and str(one.get("type")) in _LIMITS
        and isinstance(one.get("threshold"), int | float)
        and all(any(one is other for other in test["assert"]) for test, _ in found)
    }
    for test, written in found:
        location, options, todos = config.where(test), test["options"], []
        for key in (*sorted(test.keys() - _TEST_KEYS), *sorted(options.keys() - _OPTIONS)):
            todos.append(
                todo(config, f"this test's `{key}`", "driftgate has none like it", location)
            )
        if test.get("threshold") is not None:
            config.note("`threshold` is not carried, so every assert must pass", location)
        variables = {}
        for name, value in written.items():
            try:
                variables[name] = _variable(config, value)
            except NotCarried as reason:
                variables[name] = ""
                todos.append(todo(config, f"the variable {name}", reason, location))
        _resolve(variables)
        checks = [one for one in test["assert"] if id(one) not in limits]
        description = js_text(test.get("description")) or None
        case_id = slug(mask(description or "")) or id_from_inputs(map_texts(variables, mask), [])
        ids[case_id] += 1
        case_id += f".{ids[case_id]}" if ids[case_id] > 1 else ""
        asserts = [*translate(config, checks, variables, options), *todos]
        if map_texts([variables, asserts], mask) != [variables, asserts]:
            asserts.append(todo(config, "a secret in this test", "it is masked", location))
        yield _Test(case_id, description, variables, asserts, options, dict(limits.values()))


def _variable(config: Config, written: Json) -> Json:
    value = config.content(written)
    if not isinstance(value, str) and isinstance(written, str):  # a file is always text
        path = config.files(written)[0]
        value = read_text(path).strip() if path.suffix == ".json" else compact_json(value)
    return value.removesuffix("\n") if isinstance(value, str) else value


def _resolve(variables: dict[str, Json]) -> None:
    """Fill in the variables that refer to others. One that names an unknown stays as it is."""
    for _ in range(3):
        for name, value in variables.items():
            used = re.findall(r"\{\{\s*(\w+)", value) if isinstance(value, str) else [name]
            if set(used) <= variables.keys() - {name}:
                with suppress(NotCarried):
                    variables[name] = render(value, variables)


def _model_drafts(
    config: Config, agent: str | None, tests: Sequence[_Test], folder: Path, mask: Masker
) -> Iterator[Draft]:
    prompts = []
    for prompt in config.prompts():
        try:
            template, inputs = _prompt_and_inputs(config, prompt, tests, folder)
            own = tests
            # A model cannot leak what it was never told, so a test for that would always pass.
            if not str(template).startswith(FILE) and mask(prompt.text) != prompt.text:
                red = todo(config, "a secret in this prompt", "it is masked", prompt.location)
                own = [test._replace(asserts=[*test.asserts, red]) for test in tests]
            prompts.append((prompt, template, own, inputs))
        except NotCarried as reason:
            config.leave_out("this prompt", reason, prompt.location)
    written = [Provider(agent, {}, Location(config.path))] if agent else list(providers(config))
    labels = Counter[str]()
    for provider in written:
        chosen = [str(name) for name, _ in config.listed(provider.written, "prompts")]
        for number, (prompt, template, own, inputs) in enumerate(prompts, 1):
            if chosen and not any(
                name.startswith(tuple(one.rstrip("*") for one in chosen)) for name in prompt.names
            ):
                continue
            try:
                if "transform" in provider.written:
                    raise NotCarried("its `transform` changes what the asserts see")
                keys = {"agent": agent} if agent else llm_agent(config, provider, prompt.config)
            except NotCarried as reason:
                config.leave_out(f"the provider {provider.id}", reason, provider.location)
                break
            if provider.id.startswith("anthropic:") and _REWRITTEN_FOR_ANTHROPIC.search(
                prompt.text
            ):
                message = (
                    "Anthropic gets this prompt as it is written, where promptfoo trims its lines "
                    "and splits it at `system:` and `user:`"
                )
                config.note(message, prompt.location)
            model = slug(str(provider.written.get("label") or keys["agent"].rpartition("/")[2]))
            label = "-".join(
                [f"prompt{number}"] * (len(prompts) > 1) + [model] * (len(written) > 1)
            )
            labels[label] += 1
            label += f"-{labels[label]}" if labels[label] > 1 else ""
            keys |= {"prompt": template} if template else {}
            yield _draft(config, label, keys, own, inputs)


def _prompt_and_inputs(
    config: Config, prompt: Prompt, tests: Sequence[_Test], folder: Path
) -> tuple[Json, list[dict[str, Json]]]:
    """Give the agent's `prompt` and each case's inputs.

    A prompt stays a template, in its own file if it can, where that sends what promptfoo would."""
    texts = (
        js_text(one.options.get("prefix")) + prompt.text + js_text(one.options.get("suffix"))
        for one in tests
    )
    sent = [_messages(text, test.variables) for text, test in zip(texts, tests, strict=True)]
    if any(one["role"] == "system" for messages in sent for one in messages[1:]):
        config.note("this prompt's system messages are sent as one, first", prompt.location)
    names = dict.fromkeys(PLACEHOLDER.findall(prompt.text))
    for name in (name for name in names if all(name not in test.variables for test in tests)):
        if "{%" not in prompt.text:
            config.note(f"no test sets {name}, so it is empty in this prompt", prompt.location)
    inputs = [
        test.variables | {name: js_text(test.variables.get(name)) for name in names}
        for test in tests
    ]
    for written, template in _templates(prompt, folder):
        if [_filled(template, each) for each in inputs] == sent:
            if prompt.is_from_a_file and not str(written).startswith(FILE):
                message = "this prompt is copied from its file, so edit it in the suites"
                config.note(message, prompt.location)
            return written, inputs
    message = (
        "this prompt is more than text with {{names}}, so each case holds its finished messages"
    )
    config.note(message, prompt.location, "to gate edits to it, fill it in an agent of your own")
    return None, [{"messages": messages} for messages in sent]


def _filled(messages: list[dict[str, Json]], inputs: dict[str, Json]) -> list[dict[str, Json]]:
    return [
        {**one, "content": PLACEHOLDER.sub(lambda name: inputs[name[1]], one["content"])}
        for one in messages
    ]


def _templates(prompt: Prompt, folder: Path) -> Iterator[tuple[Json, list[dict[str, Json]]]]:
    """Yield each way to write a prompt in a suite, with the messages that it would stand for."""
    if unfilled_part(prompt.text):
        return
    if prompt.file and "${user." not in prompt.text:
        with suppress(NoVerdict):
            messages = [one.model_dump() for one in read_prompt(prompt.file)]
            if set(PLACEHOLDER.findall(as_text(messages))) <= set(PLACEHOLDER.findall(prompt.text)):
                yield FILE + Path(os.path.relpath(prompt.file, folder)).as_posix(), messages
    if "${" not in prompt.text and not prompt.text.startswith(FILE):
        yield prompt.text, [{"role": "user", "content": prompt.text}]
        with suppress(NotCarried):
            messages = _as_messages(prompt.text)
            yield messages, messages


def _messages(template: str, variables: dict[str, Json]) -> list[dict[str, Json]]:
    """Work out the messages that promptfoo sends."""
    structure = as_structure(template)
    filled = render(structure, variables)
    return _as_messages(filled if isinstance(filled, str) else json.dumps(filled))


def _as_messages(text: str) -> list[dict[str, Json]]:
    try:
        messages = (
            yaml.safe_load(text) if text.strip().startswith("- role:") else as_structure(text)
        )
    except yaml.YAMLError as error:
        raise NotCarried("it is not valid YAML once it is filled in") from error
    if isinstance(messages, str):
        if re.match(r'\s*\[\s*\{\s*"role"', text):
            raise NotCarried("it is not valid JSON once it is filled in")
        messages = [{"role": "user", "content": text}]
    read = [_message(one) for one in messages] if isinstance(messages, list) else []
    if not any(one["role"] == "user" for one in read):
        raise NotCarried("it is not a list of messages with one of the user's")
    return read


def _message(written: Json) -> dict[str, Json]:
    match written:
        case {"role": "system" | "user" | "assistant" as role, "content": content, **rest} if (
            not rest
        ):
            match content:
                case str(text) | [{"text": str(text)}] | [{"modality": "text", "value": str(text)}]:
                    return {"role": role, "content": text}
    raise NotCarried("one of its messages is more than a role and a text")


def _draft(
    config: Config,
    label: str,
    agent: dict[str, Json],
    tests: Sequence[_Test],
    inputs: Sequence[dict[str, Json]],
) -> Draft:
    agent |= {"assertions": [tests[0].limits]} if tests[0].limits else {}
    shared = [
        check
        for check in tests[0].asserts
        if len(tests) > 1
        and "${" not in as_text(check)
        and all(check in one.asserts for one in tests)
    ]
    cases = [
        {
            "id": test.id,
            "description": test.description,
            "inputs": given,
            "asserts": [check for check in test.asserts if check not in shared],
        }
        for test, given in zip(tests, inputs, strict=True)
    ]
    files: dict[str, Json] = {}
    # In a dataset, `${` is only text.
    if len(cases) > MOST_WRITTEN_CASES or any("${" in as_text(case["asserts"]) for case in cases):
        cases = _as_datasets(cases, files)
    keys = {
        "description": js_text(config.data.get("description")),
        "agent": agent if len(agent) > 1 else agent["agent"],
        "asserts": shared,
        "cases": [{key: value for key, value in case.items() if value} for case in cases],
    }
    return Draft(label, {key: value for key, value in keys.items() if value}, len(tests), files)


def _as_datasets(cases: Sequence[dict[str, Json]], files: dict[str, Json]) -> list[dict[str, Json]]:
    """Put the cases in a dataset for each pattern of inputs and asserts. List the entries."""
    datasets: defaultdict[str, list[Json]] = defaultdict(list)
    for case in cases:
        row = {"id": case["id"], "description": case["description"] or ""}
        inputs, asserts = {}, []
        for number, (name, value) in enumerate(case["inputs"].items(), 1):
            column = name if re.fullmatch("[a-z_]+", name) and name not in row else f"input{number}"
            row[column], inputs[name] = value, f"${{row.{column}}}"
        for number, check in enumerate(case["asserts"], 1):
            if check["type"] == "not_contains" and isinstance(check["value"], str):
                check = check | {"value": [check["value"]]}  # a lone cell may be read as several
            cells = {key: f"{key}{number}" for key in _CELL_FIELDS if key in check}
            row |= {column: check[key] for key, column in cells.items()}
            asserts.append(check | {key: f"${{row.{column}}}" for key, column in cells.items()})
        entry = {"description": "${row.description}", "inputs": inputs, "asserts": asserts}
        datasets[json.dumps(entry)].append(row)
    endings = [f"-{number}.jsonl" for number in range(1, len(datasets) + 1)]
    files.update(zip(endings, datasets.values(), strict=True))
    return [
        {"from": end, **json.loads(entry)} for end, entry in zip(endings, datasets, strict=True)
    ]
