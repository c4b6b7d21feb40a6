"""What must survive a rewording: an output's facts, the tools called and their arguments."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

from driftgate.compare.facts.values import shown, value_changes
from driftgate.compare.similarity import Unscorable, compared_part, outputs_by_node
from driftgate.core.patterns import PatternError
from driftgate.core.values import Json, as_structure, same_value
from driftgate.results.changes import Change
from driftgate.results.snapshot import Ignore, Snapshot

_FAILED_KEYS = {"name": (), "tool": ("tools", "tool_args"), "tool_args": ("tool_args",)}
_FENCED = re.compile(r"```[\w-]*+(.*)```", re.DOTALL)
_CALLS_TRIED = 8
"""How many calls of a tool are tried as the rewording of one, which keeps the time linear."""


def changes(baseline: Snapshot, current: Snapshot) -> tuple[Change, ...]:
    """Every changed tool, fact, tool argument and name, outside the current `ignore`.

    Raises Unscorable when `ignore` cannot be applied."""
    ignore = current.definition.ignore
    try:
        found = [
            *_tool_changes(baseline, current),
            *_output_changes(baseline, current, ignore),
            *_argument_changes(baseline, current, ignore),
        ]
    except PatternError as error:
        raise Unscorable(f"`ignore` cannot be applied: {error}") from error
    return tuple(sorted(dict.fromkeys(found), key=lambda change: change.kind == "name"))


def breaks(change: Change, unchanged: Collection[str]) -> bool:
    """Whether the change fails a case that has these values under `unchanged`."""
    return any(key in unchanged for key in _FAILED_KEYS.get(change.kind, ("facts",)))


def _output_changes(baseline: Snapshot, current: Snapshot, ignore: Ignore) -> Iterator[Change]:
    before, after = outputs_by_node(baseline), outputs_by_node(current)
    if len(before) == len(after) == 1:
        # The only node is the same one under any name.
        before = dict(zip(after, before.values(), strict=True))
    several = len(before | after) > 1
    for node, old in before.items():
        new = after.get(node)
        if same_value(old, new) or (old is None and isinstance(new, str)):
            continue
        for change in value_changes(_compared(old, ignore), _compared(new, ignore)):
            yield _within(node, change) if several else change


def _compared(value: Json, ignore: Ignore) -> Json:
    fenced = _FENCED.fullmatch(value.strip()) if isinstance(value, str) else None
    if fenced and not isinstance(structure := as_structure(fenced[1]), str):
        value = structure
    return compared_part(value, ignore)


def _within(place: str, change: Change) -> Change:
    return replace(change, where=f"{place} {change.where}".rstrip())


def _tool_changes(baseline: Snapshot, current: Snapshot) -> Iterator[Change]:
    before, after = ({call.name for call in each.tool_calls} for each in (baseline, current))
    yield from (Change("tool", None, name) for name in sorted(after - before))
    yield from (Change("tool", name, None) for name in sorted(before - after))


def _argument_changes(baseline: Snapshot, current: Snapshot, ignore: Ignore) -> Iterator[Change]:
    before, after = _arguments(baseline, ignore), _arguments(current, ignore)
    for tool in sorted(before.keys() & after.keys()):
        for change in _call_changes(before[tool], after[tool]):
            kept = change if change.kind == "name" else replace(change, kind="tool_args")
            yield _within(tool, kept)


def _arguments(snapshot: Snapshot, ignore: Ignore) -> dict[str, dict[str, Json]]:
    """The distinct arguments that each tool was called with, by their JSON."""
    tools: dict[str, dict[str, Json]] = {}
    for call in snapshot.tool_calls:
        args = _compared(call.args, ignore)
        tools.setdefault(call.name, {})[json.dumps(args, sort_keys=True)] = args
    return tools


def _call_changes(before: dict[str, Json], after: dict[str, Json]) -> Iterator[Change]:
    """Compares each call with the one most like it, since their order is free."""
    spare = [args for key, args in reversed(after.items()) if key not in before]
    for old in (args for key, args in before.items() if key not in after):
        nearest = range(len(spare))[: -_CALLS_TRIED - 1 : -1]
        if tried := {place: list(value_changes(old, spare[place])) for place in nearest}:
            best = min(tried, key=lambda place: len(tried[place]))
            del spare[best]
            yield from tried[best]
        elif not _repeats(old, after):
            yield Change("tool_args", f"a call with {shown(old)}", None)
    for new in reversed(spare):
        if not _repeats(new, before):
            yield Change("tool_args", None, f"a call with {shown(new)}")


def _repeats(args: Json, calls: dict[str, Json]) -> bool:
    """Whether the arguments only reword those of one of the calls."""
    return any(not any(value_changes(args, each)) for each in islice(calls.values(), _CALLS_TRIED))
