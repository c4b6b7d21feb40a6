"""Writes the reference pages that the code knows: `uv run python -m docs.generate`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from driftgate.cli.main import driftgate
from driftgate.spec.suite import suite_schema

DOCS = Path(__file__).parent
MADE = "<!-- Made by `uv run python -m docs.generate`. Edit {} instead. -->"
Schema = dict[str, Any]

CLI = """\
# The command line

`driftgate COMMAND --help` shows the same as this page. Results go to stdout, and progress and \
warnings to stderr.

| Exit | Meaning |
|---|---|
| 0 | The gate passed, or the command did its job |
| 1 | The gate failed. A case that crashed is a failed case |
| 2 | No verdict: bad input, no case, a store that cannot be read, a missing shard or an interrupt |

A `PATH` is a [suite](suites.md), a [script](scripts.md) or a folder of them, and defaults to \
`evals`. Run every command of a project from the same folder. `.env` is read there, though \
variables that are already set win. `.driftgate/` there holds the default store, your recent runs \
and your local blessings."""

KEYS = """\
# Keys of a suite

[Suites](suites.md) and [asserts](asserts.md) explain these with examples. An unknown key is an \
error. For completion in an editor, save the output of `driftgate schema`, and start a suite with \
`# yaml-language-server: $schema=../suite.schema.json`."""

INPUTS = """\
# Inputs and outputs of the Action

Both [Actions](action.md) take these under `with:`."""


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(heads), *([" ".join(c.split()).replace("|", r"\|") for c in r] for r in rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def flags_of(command: click.Command) -> list[tuple[str, str]]:
    context = click.Context(command)
    records = (each.get_help_record(context) for each in command.params)
    return [record for record in records if record and record[0].startswith("--")]


def cli_page() -> Iterator[str]:
    yield from (MADE.format("the commands' help in `src/driftgate/cli/`"), CLI)
    commands = {name: driftgate.commands[name] for name in driftgate.commands}
    every = [flag for command in commands.values() for flag in flags_of(command)]
    shared = dict(flag for flag in every if every.count(flag) > 2)
    for name, command in commands.items():
        yield f"## `{name}`"
        examples = [line.strip() for line in command.epilog.splitlines() if "driftgate" in line]
        yield "\n".join(["```sh", *examples, "```"])
        yield from (" ".join(paragraph.split()) for paragraph in command.help.split("\n\n"))
        common = [flag for flag in flags_of(command) if flag in shared.items()]
        if own := [(f"`{a}`", b) for a, b in flags_of(command) if (a, b) not in common]:
            yield table(("Flag", "Effect"), own)
        if common:
            yield f"Shared flags: {', '.join(f'`{flag.split()[0]}`' for flag, _ in common)}."
    yield "## Shared flags"
    yield table(("Flag", "Effect"), ((f"`{flag}`", text) for flag, text in sorted(shared.items())))


def inputs_page() -> Iterator[str]:
    action = yaml.safe_load((DOCS.parent / "action.yml").read_text(encoding="utf-8"))
    yield from (MADE.format("`action.yml`"), INPUTS)
    rows = (
        (f"`{name}`", f"`{each['default']}`" if each.get("default") else "", each["description"])
        for name, each in action["inputs"].items()
    )
    yield table(("Input", "Default", "Meaning"), rows)
    outputs = ((f"`{name}`", each["description"]) for name, each in action["outputs"].items())
    yield table(("Output", "Meaning"), outputs)


def keys_page() -> Iterator[str]:
    schema = suite_schema()
    yield from (MADE.format("the models in `src/driftgate/spec/`"), KEYS)
    waiting, done, told = [("A suite", schema)], set(), set()
    while waiting:
        title, model = waiting.pop(0)
        rows, again = [], []
        for key, field in model["properties"].items():
            for inner in models_in(field, schema):
                if json.dumps(inner) not in done:
                    done.add(json.dumps(inner))
                    waiting.append((title_of(key, inner), inner))
            text = field.get("description", "")
            if key == "type" and choices(field):
                continue
            if (key, text) in told:
                again.append(f"`{key}`")
            else:
                told.add((key, text))
                rows.append((f"`{key}`", f"{text} {values_of(field)}"))
        yield f"## {title}"
        yield from [table(("Key", "Meaning"), rows)] if rows else []
        yield from [f"As above: {', '.join(again)}."] if again else []


def models_in(field: Schema, root: Schema) -> Iterator[Schema]:
    """Yield the mappings with keys of their own that a field may hold."""
    if "$ref" in field:
        field = root["$defs"][field["$ref"].rpartition("/")[2]]
    if "properties" in field:
        yield field
        return
    for part in (*field.get("anyOf", ()), *field.get("oneOf", ()), field.get("items")):
        yield from models_in(part, root) if part else ()


def choices(field: Schema) -> list[str]:
    parts = (*field.get("anyOf", ()), *filter(None, [field.get("items")]))
    own = field.get("enum", [field["const"]] if "const" in field else [])
    return [*(f"`{each}`" for each in own), *(each for part in parts for each in choices(part))]


def title_of(key: str, model: Schema) -> str:
    if kinds := choices(model["properties"].get("type", {})):
        return f"An assert of the type {' or '.join(kinds)}"
    return f"`{key}`" + (" with `from`" if "from" in model["properties"] else "")


def values_of(field: Schema) -> str:
    text, default = field.get("description", ""), field.get("default")
    unnamed = [each for each in choices(field) if each.strip("`") not in text]
    parts = [f"Values: {', '.join(choices(field))}."] if unnamed else []
    if default not in (None, False, [], {}, "") and "efault" not in text:
        parts.append(f"Default: `{json.dumps(default).strip(chr(34))}`.")
    return " ".join(parts)


PAGES = {"cli.md": cli_page, "inputs.md": inputs_page, "keys.md": keys_page}


def page_text(name: str) -> str:
    return "\n\n".join(PAGES[name]()) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(page_text(page), encoding="utf-8")
