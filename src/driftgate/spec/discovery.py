"""Finds the files under a command's paths, and tells a suite from the other YAML files there.

To skip a suite would turn its gate off.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.values import Json
from driftgate.spec.document import Document
from driftgate.spec.explain import suggest

_SHAPE_FIX = "put `name`, `agent` and `cases` at the top of the file, with one suite in each file"
_OTHER_TOOLS_KEYS = {"providers", "prompts", "tests", "defaultTest"}
_OTHER_PEOPLES_FOLDERS = {"vendor", "node_modules", "__pycache__"}


def is_meant_as_suite(data: Json) -> bool:
    """Tell whether a file is a suite, even with `cases` misspelt or wrongly indented."""
    if not isinstance(data, dict):
        return False
    if "cases" in data:
        return True
    keys = {key.strip().lower(): value for key, value in data.items()}
    agent, workflow = keys.get("agent"), keys.get("workflow")
    if "nodes" in keys or (agent is None and workflow is None):
        return False
    if any(suggest(key, ["cases"]) for key in keys):
        return True
    uri = agent.get("agent") if isinstance(agent, dict) else agent
    runs_agent = isinstance(uri, str) and "://" in uri
    runs_workflow = isinstance(workflow, str) and workflow.endswith((".yaml", ".yml", ".json"))
    return "name" in keys and (runs_agent or runs_workflow)


def is_meant_as_workflow(data: Json) -> bool:
    return isinstance(data, dict) and "nodes" in data and not is_meant_as_suite(data)


def refuse_misshapen_suite(document: Document) -> None:
    """Refuse a suite that is in a list or under a key, and a bare list of cases."""
    data = document.data
    if not isinstance(data, dict | list) or is_meant_as_suite(data):
        return
    for key, part in data.items() if isinstance(data, dict) else enumerate(data):
        if isinstance(key, int) and (_is_suite(part) or _is_case(part)):
            raise document.refuse("the suite is written as a list", key, fix=_SHAPE_FIX)
        items = part if isinstance(part, list) else [part]
        if any(_is_suite(item, surely=str(key).lower().startswith("suite")) for item in items):
            raise document.refuse(f'the suite is nested under "{key}"', key, fix=_SHAPE_FIX)


def passed_over(document: Document) -> Diagnostic | None:
    """Warn of a file that is no suite, but seems to hold tests."""
    data = document.data
    if isinstance(data, dict):
        if "promptfooconfig" in document.path or len(_OTHER_TOOLS_KEYS & data.keys()) > 1:
            message = "this file was not run: it looks like promptfoo's, and is no driftgate suite"
            fix = "make a suite of it with `driftgate import`, and move it out of this folder"
            return Diagnostic(message, document.locate(), fix)
        data = [item for part in data.values() if isinstance(part, list) for item in part]
    items = (item for item in data if isinstance(item, dict)) if isinstance(data, list) else ()
    if any({"assert", "asserts"} & one.keys() or {"id", "inputs"} <= one.keys() for one in items):
        message = "this file was not run: it seems to hold cases, but is no suite"
        return Diagnostic(
            message, document.locate(), f"{_SHAPE_FIX}, or move it out of this folder"
        )
    return None


def _is_suite(part: Json, *, surely: bool = False) -> bool:
    if not is_meant_as_suite(part):
        return False
    cases = part.get("cases")
    has_cases = isinstance(cases, list) and any(map(_is_case, cases))
    return surely or has_cases or "agent" in part or "workflow" in part


def _is_case(part: Json) -> bool:
    return isinstance(part, dict) and "asserts" in part and ("id" in part or "from" in part)


def find_files(paths: Sequence[str], suffixes: Collection[str]) -> list[Path]:
    """List the files named outright, and those with one of the suffixes in the named folders."""
    found: set[str] = set()
    for path in paths:
        if Path(path).is_dir():
            files = _walk(path)
            found.update(display_path(file) for file in files if file.suffix.lower() in suffixes)
        elif Path(path).exists():
            found.add(display_path(path))
        else:
            raise no_verdict(
                "no such file or folder",
                Location(path),
                fix="name a suite, a script or a folder of them; `driftgate init` writes a suite",
            )
    return [Path(name) for name in sorted(found, key=os.fsencode)]


def _walk(root: str) -> Iterator[Path]:
    seen: set[Path] = set()
    for folder, subfolders, names in os.walk(root, onerror=_refuse, followlinks=True):
        here = Path(folder)
        if here.resolve() in seen or "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        seen.add(here.resolve())
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and name not in _OTHER_PEOPLES_FOLDERS
        )
        yield from (here / name for name in names if not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise no_verdict(f"cannot read the folder: {error.strerror}", Location(error.filename))
