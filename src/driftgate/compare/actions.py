"""Tells an action, which changes the world, from a call that only reads or that failed."""

import json
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from driftgate.results.snapshot import Snapshot, tool_names

_READING_VERBS = frozenset(
    {"get", "list", "search", "find", "calculate", "think", "read", "fetch", "look", "lookup"}
)
_HOSTED_SEARCH = re.compile(r"(?:web|file|google)_(?:search|fetch)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def is_listed(tool: str, patterns: Iterable[str]) -> bool:
    """Tell whether a pattern of `actions` matches a tool, with or without its namespace."""
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in tool_names(tool))


def is_reader(tool: str) -> bool:
    """Tell whether a tool is named with a reading verb. `get_or_create_user` is not."""
    name = tool_names(tool)[-1]
    verb, *rest = [word.lower() for word in _WORD.findall(name)] or [""]
    reads = verb in _READING_VERBS and {"and", "or"}.isdisjoint(rest)
    return reads or _HOSTED_SEARCH.match(name) is not None


def drafted_actions(tools: Iterable[str]) -> list[str]:
    """Guess which of an agent's tools change something: all but the readers."""
    return sorted({tool for tool in tools if not is_reader(tool)})


def actions_line(tools: Sequence[str]) -> str:
    """Write the `actions` key as YAML, ready to paste."""
    names = (tool if re.fullmatch(r"\w[\w.-]*", tool) else json.dumps(tool) for tool in tools)
    return f"actions: [{', '.join(names)}]"


def lacks_results(baseline: Snapshot) -> bool:
    """Tell whether a baseline kept its tool calls without their results, as format 1 did."""
    calls = baseline.tool_calls
    return bool(calls) and all(call.reply is None and call.result is None for call in calls)
