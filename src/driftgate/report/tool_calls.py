"""How an agent's choice of tools changed, in words. The diff shows their arguments."""

from collections import Counter
from collections.abc import Iterator, Sequence

from driftgate.report.formats import some_of
from driftgate.results.snapshot import ToolCall


def tool_changes(old: Sequence[ToolCall], new: Sequence[ToolCall]) -> Iterator[str]:
    """Name the tools that were dropped, added, called more or less often, or reordered."""
    was, now = Counter(call.name for call in old), Counter(call.name for call in new)
    if dropped := [name for name in was if name not in now]:
        yield f"no longer calls {some_of(dropped)}"
    if added := [name for name in now if name not in was]:
        yield f"now calls {some_of(added)}"
    for name in was:
        if now[name] and now[name] != was[name]:
            yield f"calls {name} {_times(now[name])} instead of {_times(was[name])}"

    steady = {name for name in was if was[name] == now[name]}
    before, after = ([call for call in calls if call.name in steady] for calls in (old, new))
    if [call.name for call in before] != [call.name for call in after]:
        yield f"calls tools in another order: {_sequence(new)} instead of {_sequence(old)}"


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _sequence(calls: Sequence[ToolCall]) -> str:
    return some_of([call.name for call in calls], 8, " → ")
