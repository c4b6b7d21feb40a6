"""Compares two tries' tool calls: the actions, the tools that were called, and their arguments."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.compare.actions import is_listed, is_reader, lacks_results
from driftgate.compare.arguments import argument_changes
from driftgate.compare.facts.texts import text_changes
from driftgate.compare.facts.values import CompareTexts, shown, value_changes
from driftgate.compare.similarity import Unscorable, compared_part
from driftgate.core.values import Json, as_text
from driftgate.core.wording import clip, how_often
from driftgate.results.changes import Change
from driftgate.results.snapshot import Definition, Snapshot

_CALLS_TRIED = 8
"""How many calls of a tool are tried as the rewording of one, which keeps the time linear."""
_LONGEST_CALL = 160


class _Call(NamedTuple):
    """A tool call, as far as it is compared."""

    tool: str
    args: Json
    turn: int | None
    error: str | None

    @property
    def key(self) -> str:
        return json.dumps(self.args, sort_keys=True)

    def __str__(self) -> str:
        return clip(f"{self.tool}({_written(self.args)})", _LONGEST_CALL)


class _Pair(NamedTuple):
    """A call and its counterpart. An added or dropped call has none."""

    old: _Call | None
    new: _Call | None
    changes: Sequence[Change] = ()
    """In their arguments."""


def tool_call_changes(baseline: Snapshot, current: Snapshot) -> Iterator[Change]:
    """Find the changed actions, tools and arguments. Raises PatternError or Unscorable."""
    definition = current.definition
    before, after = _calls_by_tool(baseline, current)
    for tool in before | after:
        old, new = before.get(tool, []), after.get(tool, [])
        is_action = is_listed(tool, definition.actions or ())
        if is_action:
            found = _action_changes(old, new)
            if lacks_results(baseline):
                found = _against_unknown_results(old, new, definition)
            yield from (replace(change, tool=tool) for change in found)
        # A suite that names its actions cares for the other differences only if it checks them.
        if definition.actions and {"tools", "tool_args"}.isdisjoint(definition.unchanged):
            continue
        if not (old and new):
            yield Change("tool", tool if old else None, tool if new else None)
        elif is_action or not is_reader(tool):
            old, new = _succeeded(old), _succeeded(new)
            if len(new) >= len(old) or not lacks_results(baseline):
                yield from _count_changes(tool, old, new)
            yield from _argument_changes(pair for pair in _paired(old, new) if pair.changes)
        else:
            yield from _argument_changes(_without_repeats(old, new))


def _calls_by_tool(baseline: Snapshot, current: Snapshot) -> Iterator[dict[str, list[_Call]]]:
    """Group each side's calls. Turns count where both follow one script, and both kept them."""
    definition = current.definition
    by_turn = (
        definition.user is None
        and len(baseline.definition.turns) == len(definition.turns)
        and all(call.turn for call in (*baseline.tool_calls, *current.tool_calls))
    )
    for side in baseline, current:
        tools = defaultdict(list)
        for call in side.tool_calls:
            args = compared_part(call.args, definition.ignore)
            if isinstance(args, dict):  # a model may leave an optional argument out, or send null
                args = {name: value for name, value in args.items() if value is not None}
            error = as_text(call.result) if call.has_failed else None
            tools[call.name].append(_Call(call.name, args, call.turn if by_turn else None, error))
        yield tools


def _succeeded(calls: Sequence[_Call]) -> list[_Call]:
    return [call for call in calls if call.error is None]


def _paired(
    before: Sequence[_Call], after: Sequence[_Call], of_texts: CompareTexts = argument_changes
) -> list[_Pair]:
    """Pair each call of a tool with the one most like it, since their order is free."""
    pairs: list[_Pair] = []
    for by_turn in True, False:
        waiting: dict[object, list[_Call]] = defaultdict(list)
        for call in reversed(after):
            waiting[call.key, by_turn and call.turn].append(call)
        unmatched = []
        for call in before:
            if twins := waiting[call.key, by_turn and call.turn]:
                pairs.append(_Pair(call, twins.pop()))
            else:
                unmatched.append(call)
        before, after = unmatched, [call for calls in waiting.values() for call in calls][::-1]
    spare = list(after)
    for old in before:
        found = [_differences(old, new, of_texts) for new in spare[:_CALLS_TRIED]]
        costs = [(len(changes), spare[at].turn != old.turn, at) for at, changes in enumerate(found)]
        if costs:
            *_, best = min(costs)
            pairs.append(_Pair(old, spare.pop(best), found[best]))
        else:
            pairs.append(_Pair(old, None))
    return pairs + [_Pair(None, new) for new in spare]


def _differences(old: _Call, new: _Call, of_texts: CompareTexts) -> list[Change]:
    return [
        replace(change, where=f"{old.tool} {change.where}".rstrip())
        for change in value_changes(old.args, new.args, of_texts)
    ]


def _action_changes(before: Sequence[_Call], after: Sequence[_Call]) -> Iterator[Change]:
    """Find the actions of one tool that were added, dropped, repeated, moved or changed."""
    done, now = _succeeded(before), _succeeded(after)
    old_times, new_times = (Counter(call.key for call in side) for side in (done, now))
    errors = {call.key: call.error for call in after if call.error is not None}
    for old, new, changes in _paired(done, now):
        if old and new:
            yield from (_in_an_action(change) for change in changes)
            if old.turn != new.turn:
                yield Change("action", f"turn {old.turn}", f"turn {new.turn}", str(new))
        elif (call := old or new) and old_times[call.key] and new_times[call.key]:
            counts = (how_often(side[call.key]) for side in (old_times, new_times))
            yield Change("action", next(counts), next(counts), str(call))
        elif old and old.key in errors:
            yield Change("action", "succeeded", clip(f"failed: {errors[old.key]}", 120), str(old))
        else:
            yield Change("action", old and str(old), new and str(new))


def _in_an_action(change: Change) -> Change:
    """Make a changed argument a changed action. In an action, no detail is minor."""
    return Change("action", change.old or "nothing", change.new or "nothing", change.where)


def _against_unknown_results(
    before: Sequence[_Call], after: Sequence[_Call], definition: Definition
) -> Iterator[Change]:
    """Find the changed actions that are certain, whichever of the baseline's calls had failed."""
    unmatched = [pair for pair in _paired(before, after) if pair.changes or not all(pair[:2])]
    added = [pair for pair in unmatched if pair.new and pair.new.error is None]
    for old, new, changes in added:
        yield from map(_in_an_action, changes) if old else [Change("action", None, str(new))]
    lost = next((old for old, *_ in unmatched if old and not added), None)
    if lost and definition.samples:  # an error would keep a sampled case from being blessed
        yield Change("action", f"{lost}, which may have failed in the baseline", None)
    elif lost and "actions" in definition.unchanged:
        raise Unscorable(
            f"the baseline does not say whether its call {lost} succeeded",
            fix="bless or accept the case again",
        )


def _count_changes(tool: str, before: Sequence[_Call], after: Sequence[_Call]) -> Iterator[Change]:
    """Find that a tool which changes something runs more or less often, or in other turns."""
    if len(before) != len(after):
        yield Change("tool", how_often(len(before)), how_often(len(after)), tool)
        return
    old, new = (Counter(call.turn for call in side) for side in (before, after))
    for left, entered in zip((old - new).elements(), (new - old).elements(), strict=True):
        yield Change("tool", f"turn {left}", f"turn {entered}", tool)


def _without_repeats(before: Sequence[_Call], after: Sequence[_Call]) -> Iterator[_Pair]:
    """Pair a reading tool's calls, but for those that only repeat or reword one of the others."""
    old, new = (list({call.key: call for call in side}.values()) for side in (before, after))
    for pair in _paired(old, new, text_changes):  # a query for a search may be worded freely
        call, others = (pair.old, new) if pair.old else (pair.new, old)
        tried = others[:_CALLS_TRIED]
        is_repeat = call and any(not _differences(call, each, text_changes) for each in tried)
        if pair.changes or not (all(pair[:2]) or is_repeat):
            yield pair


def _argument_changes(pairs: Iterable[_Pair]) -> Iterator[Change]:
    for old, new, changes in pairs:
        yield from (replace(change, kind="tool_args") for change in changes)
        if not changes and (call := old or new):
            text = f"a call with {clip(shown(call.args), _LONGEST_CALL)}"
            yield Change("tool_args", text if old else None, text if new else None, call.tool)


def _written(args: Json) -> str:
    if not isinstance(args, dict):
        return as_text(args)
    return ", ".join(f"{name}: {as_text(value)}" for name, value in args.items())
