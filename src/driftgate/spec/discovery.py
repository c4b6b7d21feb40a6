"""Tells a suite from the other YAML files in a folder. To skip one would turn its gate off."""

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json
from driftgate.spec.document import Document
from driftgate.spec.explain import suggest

_SHAPE_FIX = "put `name`, `agent` and `cases` at the top of the file, with one suite in each file"
_OTHER_TOOLS_KEYS = {"providers", "prompts", "tests", "defaultTest"}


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
