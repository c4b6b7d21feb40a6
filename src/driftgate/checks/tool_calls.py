"""Checks on the tools that an agent called."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from driftgate.checks.evidence import Evidence
from driftgate.checks.lookalikes import plain
from driftgate.checks.outcome import BadOutput, Outcome, Uncheckable, failed, passed, quote, shorten
from driftgate.checks.structure import is_expected
from driftgate.compare.actions import is_reader
from driftgate.core.values import Json, as_structure, as_text
from driftgate.core.wording import listed
from driftgate.results.snapshot import ToolCall, tool_names
from driftgate.spec.assertions import ToolCalled, ToolOrder
from driftgate.spec.explain import suggest


def check_calls(check: ToolCalled | ToolOrder, evidence: Evidence) -> Outcome:
    """Check the tool calls. Only a call that was found counts without all of the traffic."""
    calls = evidence.calls(check.node)
    outcome = (
        _tool_order(calls, check) if isinstance(check, ToolOrder) else _tool_called(calls, check)
    )
    if check.forbids and outcome.status == "failed":
        return outcome  # even if the agent crashed after the call
    evidence.finished_nodes(check.node)
    evidence.require_traffic(check.node)
    found_one = isinstance(check, ToolCalled) and check.times is None and outcome.status == "passed"
    if not found_one and (gap := evidence.missing("traffic", check.node)):
        raise Uncheckable(gap)
    if isinstance(check, ToolCalled) and check.forbids:
        _require_the_right_name(check.name, calls, evidence)
    return outcome


def _require_the_right_name(name: str, calls: Sequence[ToolCall], evidence: Evidence) -> None:
    """Doubt the absence of a tool that the model never had, if it may go by another name."""
    seen = (*evidence.offered, *(call.name for call in evidence.tool_calls))
    if any(name in tool_names(tool) for tool in seen):
        return
    unknown = f"no model call that was seen offers {name}"
    if evidence.unseen:
        raise Uncheckable(
            f"{unknown}, and the agent also reached {listed([*evidence.unseen])}, which may call "
            "it; gate that service itself, or correct the tool's name"
        )
    called = {call.names[-1]: call.name for call in calls}
    prefixed = (one for one in called if one.endswith(f"_{name}") and not is_reader(one))
    if near := next(prefixed, None) or suggest(name, called, cutoff=0.9):
        raise Uncheckable(f"{unknown}, but {called[near]} was called; correct the tool's name")


def _tool_called(calls: Sequence[ToolCall], check: ToolCalled) -> Outcome:
    named = [call for call in calls if check.name in call.names]
    includes = _includes_loosely if check.forbids else _includes
    matching = [call for call in named if not check.args or includes(call.args, check.args)]
    wanted = f"{_calls(check.times)} to {check.name}"
    if check.args:
        wanted += f" with {quote(check.args)}"
    if bool(matching) if check.times is None else len(matching) == check.times:
        unread = [call.args for call in named if call.args and not isinstance(call.args, dict)]
        if unread and check.args and check.times is not None:
            raise BadOutput(
                f"the calls to {check.name} cannot be counted: the arguments of one are not a "
                f"JSON object, but {quote(unread[0])}"
            )
        return passed(f"made {wanted}")
    if matching:
        happened = f"the agent made {len(matching)}"
    elif named:
        arguments = " and with ".join(quote(call.args) for call in named[:3])
        happened = f"the agent called it with {arguments}"
    else:
        happened = _what_was_called(calls, "only ")
    return failed(f"expected {wanted}, but {happened}")


def _tool_order(calls: Sequence[ToolCall], check: ToolOrder) -> Outcome:
    """Check that each tool was first asked for in a later reply than the one before it."""
    wanted = ", then ".join(check.names)
    if _is_in_order(check.names, _by_reply(calls)):
        return passed(f"called {wanted}")
    if _is_in_order(check.names, [set(call.names) for call in calls]):
        happened = "the model asked for them in one reply, without waiting for a result"
    else:
        happened = _what_was_called(calls)
    return failed(f"expected calls to {wanted}, but {happened}")


def _is_in_order(names: Sequence[str], steps: Iterable[set[str]]) -> bool:
    reached = 0
    for called in steps:
        if not called.isdisjoint(set(names[reached + 1 :]) - set(names[: reached + 1])):
            return False  # a first call before its turn
        reached += reached < len(names) and names[reached] in called
    return reached == len(names)


def _by_reply(calls: Sequence[ToolCall]) -> Iterable[set[str]]:
    replies: defaultdict[Hashable, set[str]] = defaultdict(set)
    for position, call in enumerate(calls):
        replies[position if call.reply is None else (call.node, call.reply)].update(call.names)
    return replies.values()


def _includes(given: Json, wanted: Json) -> bool:
    """Tell whether a value is as wanted, where a mapping at any depth may have more keys."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(key in given and _includes(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list) and isinstance(given, list):
        return len(given) == len(wanted) and all(map(_includes, given, wanted))
    return is_expected(wanted, given)


def _includes_loosely(given: Json, wanted: Json) -> bool:
    """As `_includes`, for a forbidden call: neither "500" for 500 nor a longer list excuses it."""
    given, wanted = as_structure(given), as_structure(wanted)
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(key in given and _includes_loosely(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list) and wanted:
        return all(_includes_loosely(given, item) for item in wanted) or is_expected(wanted, given)
    if isinstance(given, list) and given:
        return any(_includes_loosely(item, wanted) for item in given)
    return is_expected(wanted, given) or _in_any_type(given) == _in_any_type(wanted)


def _in_any_type(value: Json) -> str:
    """Spell 500, 500.0 and "500.00" alike, and true and "True"."""
    text = plain(as_text(value)).strip()
    if re.fullmatch(r"-?\d+\.\d+", text):
        return text.rstrip("0").rstrip(".")
    return text.lower() if text.lower() in ("true", "false") else text


def _calls(times: int | None) -> str:
    return {None: "a call", 0: "no call", 1: "exactly 1 call"}.get(times, f"exactly {times} calls")


def _what_was_called(calls: Sequence[ToolCall], qualifier: str = "") -> str:
    if not calls:
        return "the agent called no tool"
    return f"the agent called {qualifier}{shorten(', then '.join(call.name for call in calls))}"
