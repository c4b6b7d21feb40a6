"""Checks on the tools that an agent called."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from driftgate.checks.lookalikes import plain
from driftgate.checks.outcome import BadOutput, Outcome, failed, passed, quote, shorten
from driftgate.checks.structure import has_fields
from driftgate.core.values import Json, as_text, leaves
from driftgate.results.snapshot import ToolCall
from driftgate.spec.assertions import Assert, ToolCalled, ToolOrder
from driftgate.spec.explain import suggest


def check_calls(calls: Sequence[ToolCall], check: ToolCalled | ToolOrder) -> Outcome:
    if isinstance(check, ToolOrder):
        return _tool_order(calls, check.names)
    return _tool_called(calls, check)


def near_misses(calls: Sequence[ToolCall], checks: Sequence[Assert]) -> Iterator[tuple[int, str]]:
    """Find each `times: 0` that may hold only through a slip in the tool's name.

    Yields its position, and the tool that was called instead."""
    named = {check.name for check in checks if isinstance(check, ToolCalled)}
    named.update(name for check in checks if isinstance(check, ToolOrder) for name in check.names)
    others = {re.split(r"__|[.:/]", c.name)[-1]: c.name for c in calls if c.name not in named}
    for position, check in enumerate(checks if others else ()):
        if not isinstance(check, ToolCalled) or check.times != 0:
            continue
        if meant := suggest(check.name, others, cutoff=0.9):
            yield position, others[meant]


def _tool_called(calls: Sequence[ToolCall], check: ToolCalled) -> Outcome:
    named = [call for call in calls if call.name == check.name]
    matching = [call for call in named if _has_arguments(call, check)]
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


def _tool_order(calls: Sequence[ToolCall], names: Sequence[str]) -> Outcome:
    """Check that each tool was asked for in a later reply of the model than the one before it."""
    wanted = ", then ".join(names)
    remaining = iter(_by_reply(calls))
    if all(any(name in reply for reply in remaining) for name in names):
        return passed(f"called {wanted}")
    listed = iter(call.name for call in calls)
    if all(name in listed for name in names):
        happened = "the model asked for them in one reply, without waiting for a result"
    else:
        happened = _what_was_called(calls)
    return failed(f"expected calls to {wanted}, but {happened}")


def _by_reply(calls: Sequence[ToolCall]) -> Iterable[set[str]]:
    replies: defaultdict[Hashable, set[str]] = defaultdict(set)
    for position, call in enumerate(calls):
        replies[position if call.reply is None else (call.node, call.reply)].add(call.name)
    return replies.values()


def _has_arguments(call: ToolCall, check: ToolCalled) -> bool:
    given = call.args if isinstance(call.args, dict) else {}
    if has_fields(check.args, given):
        return True
    # A forbidden call is no better for sending "500" in place of 500, or a further nested field.
    return check.times == 0 and _leaf_texts(check.args) <= _leaf_texts(given)


def _leaf_texts(arguments: Json) -> set[tuple[Hashable, str]]:
    return {(path, _in_any_type(leaf)) for path, leaf in leaves(arguments).items()}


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
