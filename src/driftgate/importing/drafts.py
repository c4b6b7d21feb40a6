"""Suites that an importer has drafted, and how they are written to new files."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from driftgate.core.diagnostics import Diagnostic, Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.redaction import REDACTED, Redactor, map_texts
from driftgate.core.values import Json

# What was logged long ago holds keys that no variable here has.
_KEY_SHAPES = re.compile(
    r"\b(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|(?:gh[pousr]|github_pat|gsk|hf|npm)_\w{30,}"
    r"|(?:xai|pplx)-\w{30,}|glpat-[\w-]{20,}"
    r"|xox[a-z]-[\w-]{10,}|A[KS]IA[A-Z\d]{16}\b|AIza[\w-]{35}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=]*+(?:-----END [A-Z ]+-----)?"
)
# A key of no known shape gives itself away by the word before it, and by having a digit.
_NAMED_KEYS = re.compile(
    r"""((?:(?:api|access|secret)[ _-]?key|token|secret|password)["']?(?: ?[=:]| is) ?["']?"""
    r"|Bearer |Authorization: Basic )(?=[\w.~+/=!#$%*@-]{12})(?=[^\s\d]{0,99}\d)[^\s\"',;&]+",
    re.I,
)


@dataclass
class Draft:
    """One suite. Its keys name each further file by its ending alone, such as `.jsonl`."""

    label: str
    """What tells it from the other suites of its import."""
    keys: dict[str, Json]
    case_count: int
    files: Mapping[str, str | Iterable[Json]] = field(default_factory=dict)
    """By the ending of its name: a text, or a dataset's rows, as values or as masked lines."""


@dataclass
class Imported:
    """All that was made of one file."""

    name: str
    drafts: list[Draft]
    summary: list[str]
    notes: list[Diagnostic]
    """What was not carried over as it was."""


class Masker:
    """Masks the environment's secrets, and whatever has the shape of a key."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.has_masked = False

    def __call__(self, text: str) -> str:
        masked = _KEY_SHAPES.sub(REDACTED, self._redactor.error(text))
        masked = _NAMED_KEYS.sub(rf"\1{REDACTED}", masked)
        self.has_masked |= masked != text
        return masked


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+(?:\.\d+)*", text.lower()))[:48].strip("-.")


def write_suites(imported: Imported, to: Path, mask: Masker) -> list[tuple[Path, int]]:
    """Write every file or none, and list the suites with their numbers of cases.

    `to` is a suite's file, or else a folder."""
    folder, name = (to.parent, to.stem) if is_suite_file(to) else (to, imported.name)
    suites, contents = [], {}
    for draft in imported.drafts:
        stem = f"{name}-{draft.label}" if len(imported.drafts) > 1 else name
        path = folder / (stem + (to.suffix if is_suite_file(to) else ".yaml"))
        suites.append((path, draft.case_count))
        keys = _with_file_names({"name": stem, **draft.keys}, stem, draft)
        contents[path] = _lines(_as_yaml(map_texts(keys, mask)), mask)
        contents |= {folder / (stem + end): _lines(one, mask) for end, one in draft.files.items()}
    if taken := next((path for path in contents if os.path.lexists(path)), None):
        fix = "move it away, or give another place with --to"
        raise no_verdict("the file exists already", Location(display_path(taken)), fix=fix)
    _create_all(contents)
    return suites


def is_suite_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _with_file_names(keys: dict[str, Json], stem: str, draft: Draft) -> dict[str, Json]:
    cases = [{**one, "from": stem + one["from"]} if "from" in one else one for one in keys["cases"]]
    agent = keys["agent"]
    if isinstance(agent, dict) and agent.get("system_prompt") in draft.files:
        agent = {**agent, "system_prompt": f"file://{stem}{agent['system_prompt']}"}
    return {**keys, "agent": agent, "cases": cases}


def _lines(content: str | Iterable[Json], mask: Masker) -> Iterator[str]:
    if isinstance(content, str):
        yield mask(content)
    else:
        yield from (
            (row if isinstance(row, str) else _json_line(row, mask)) + "\n" for row in content
        )


def _json_line(row: Json, mask: Masker) -> str:
    return json.dumps(map_texts(row, mask), ensure_ascii=False)


def _create_all(contents: Mapping[Path, Iterable[str]]) -> None:
    created = []
    try:
        for path, lines in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="") as file:
                created.append(path)
                file.writelines(lines)
    except BaseException as error:
        for unfinished in created:
            unfinished.unlink()
        if not isinstance(error, OSError):
            raise
        location, fix = Location(display_path(path)), "give another place with --to"
        raise no_verdict(f"cannot write the file: {error.strerror}", location, fix=fix) from error


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do: indented lists, text of several lines as a block, no anchors."""

    def ignore_aliases(self, data: Json) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag: str, value: Json, style: str | None = None) -> yaml.ScalarNode:
        if re.search("[\x85\u2028\u2029]", value):  # YAML takes these for line breaks
            style = '"'
        return super().represent_scalar(tag, value, style or ("|" if "\n" in value else None))


def _as_yaml(keys: dict[str, Json]) -> str:
    return yaml.dump(
        keys, None, _Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
