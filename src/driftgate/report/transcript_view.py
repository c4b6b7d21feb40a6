"""Two tries' model calls side by side, open where they part, and cut to the room of a report."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from driftgate.report import causes, formats
from driftgate.report.diff.fields import aligned
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import diff_values
from driftgate.results.cause import Cause
from driftgate.results.transcript import USER_NODE, Transcript, TranscriptCall, TranscriptEntry

_ROLES = {"tool_call": "calls", "tool_result": "result of"}
_OUTSIDE_MESSAGES = ("tool_definition", "model", "option", "host")
# What the markup of a call, and of one of its rows, takes of the room.
_CALL_BYTES, _ROW_BYTES = 170, 40
_LEAST_TEXT, _MOST_TEXT = 60, 6000
_MOST_ROWS = 40
_COMPARED_PER_SHOWN = 3
_LEAD_IN = 20

_Pair = tuple[TranscriptCall | None, TranscriptCall | None]


class Column(NamedTuple):
    """One try's calls, under a label such as "Sample 2, failed"."""

    label: str
    calls: Transcript


class Focus(NamedTuple):
    """What is known of why two tries ended differently."""

    cause: Cause | None = None
    """Given when the left column is the base's."""
    calls: Collection[tuple[str, str]] = ()
    """The tool calls that broke a check, by being made or left out: each name and arguments."""
    turn: int | None = None
    """The first turn of a conversation that failed an assert."""


class MessageRow(NamedTuple):
    """A message, a tool call or its result. It has a diff if the other try's is another."""

    role: str
    text: str = ""
    diff: Diff | None = None


class CallView(NamedTuple):
    number: int
    title: str
    figures: str
    rows: list[MessageRow]
    more_rows: int
    remark: str
    """How it differs from the other try's call."""
    is_open: bool


class TranscriptView(NamedTuple):
    calls: list[CallView]
    total: int
    parting: int | None
    """The number of the call at which the tries part."""
    labels: tuple[str, str] | None
    """None for one try alone."""


def transcript_view(
    left: Column | None, right: Column, room: int, focus: Focus | None = None
) -> TranscriptView:
    """Pair the calls that do the same. When not all fit, those around the parting are kept."""
    focus = focus or Focus()
    pairs = _paired(left.calls, right.calls) if left else [(call, call) for call in right.calls]
    messages = [(_side(pairs, at, 0), _side(pairs, at, 1)) for at in range(len(pairs))]
    parting, edited = _parting(pairs, focus), _edited(pairs, focus.cause)
    parting = edited if parting is None else parting
    rows = sum(min(max(map(len, sides)), _MOST_ROWS) for sides in messages) / len(pairs)
    count = min(max(int(room / (_CALL_BYTES + rows * (_ROW_BYTES + _LEAST_TEXT))), 1), len(pairs))
    start = max(min((parting or 0) - count // 2, len(pairs) - count), 0)
    share = int((room * 0.8 / count - _CALL_BYTES) / max(rows, 1)) - _ROW_BYTES
    calls = []
    for at in range(start, start + count):
        (was, now), (before, after) = pairs[at], messages[at]
        text_room = max(share, room // 10) if at == parting else share
        text_room = min(max(text_room, _LEAST_TEXT), _MOST_TEXT)
        shown, total = _rows(before, after, text_room, whole=at in (parting, edited))
        if at == edited and focus.cause and focus.cause.part in _OUTSIDE_MESSAGES:
            diff = causes.cause_diff(focus.cause, 600, folds=True)
            shown.insert(0, MessageRow(focus.cause.subject, diff=diff))
        remarks = {
            "they part here": at == parting,
            "the edit is here": at == edited,
            f"only in {(left or right).label.lower()}": not now,
            f"only in {right.label.lower()}": not was,
            "differs": before != after,
        }
        calls.append(
            CallView(
                number=at + 1,
                title=" / ".join(dict.fromkeys(_title(call) for call in (was, now) if call)),
                figures=" / ".join(dict.fromkeys(_figures(call) for call in (was, now) if call)),
                rows=shown,
                more_rows=max(total - _MOST_ROWS, 0),
                remark=next((text for text, holds in remarks.items() if holds), ""),
                is_open=at == parting or (parting is None and len(pairs) <= 3),
            )
        )
    labels = (left.label, right.label) if left else None
    return TranscriptView(calls, len(pairs), None if parting is None else parting + 1, labels)


def _paired(old: Transcript, new: Transcript) -> list[_Pair]:
    """Align calls by who made them and by their tools, so that one more lookup shifts nothing."""
    was, now = ([(_speaker(call), _tool_calls(call)) for call in side] for side in (old, new))
    return [
        (None if i is None else old[i], None if j is None else new[j])
        for i, j in aligned(was, now, lambda before, after: before[0] == after[0])
    ]


def _parting(pairs: Sequence[_Pair], focus: Focus) -> int | None:
    """Find the call that explains most. Two samples differ in wording from their first call on,
    so what they do comes before what they say."""

    def checked_calls(call: TranscriptCall | None) -> list[tuple[str, str]]:
        return [each for each in _tool_calls(call) if each in focus.calls]

    def of_any_tool(call: TranscriptCall | None) -> list[tuple[str, str]]:
        results = (each for each in call.sent if each.kind == "tool_result") if call else ()
        return [*map(_message, results), *_tool_calls(call)]

    for deeds in checked_calls, of_any_tool:
        for at, (was, now) in enumerate(pairs):
            if deeds(was) != deeds(now):
                return at
    replies = [
        at for at, (_, now) in enumerate(pairs) if now and not (_speaker(now) or _tool_calls(now))
    ]
    checked = replies[focus.turn - 1 : focus.turn] if focus.turn else replies[-1:]
    for at in *checked, *range(len(pairs)):
        was, now = pairs[at]
        if (was and (was.answer, was.error)) != (now and (now.answer, now.error)):
            return at
    return next((at for at, pair in enumerate(pairs) if len({*map(_sent, pair)}) > 1), None)


def _edited(pairs: Sequence[_Pair], cause: Cause | None) -> int | None:
    """Find the call whose request holds the cause."""
    if not cause or cause.kind != "request" or cause.call is None:
        return None
    return next(iter([at for at, (_, now) in enumerate(pairs) if now][cause.call :]), None)


def _speaker(call: TranscriptCall) -> str:
    """Name whoever made a call, unless that is the agent."""
    return "judge" if call.judge else USER_NODE * (call.node == USER_NODE)


def _sent(call: TranscriptCall | None) -> tuple[TranscriptEntry, ...]:
    return call.sent if call else ()


def _tool_calls(call: TranscriptCall | None) -> list[tuple[str, str]]:
    return [(e.tool, e.text) for e in call.answer if e.kind == "tool_call"] if call else []


def _side(pairs: Sequence[_Pair], at: int, side: int) -> list[tuple[str, str]]:
    """List one try's messages in a pair. Where it made no call, it still had those of the other
    try's that its next call sends, such as the result of a look-up that both made."""
    if call := pairs[at][side]:
        return _messages(call)
    sent_next = _sent(next((pair[side] for pair in pairs[at:] if pair[side]), None))
    return [_message(each) for each in _sent(pairs[at][1 - side]) if each in sent_next]


def _messages(call: TranscriptCall) -> list[tuple[str, str]]:
    return [
        *map(_message, call.sent),
        *([("reasoning", call.reasoning)] if call.reasoning else []),
        *map(_message, call.answer),
        *([("error", call.error)] if call.error else []),
    ]


def _message(entry: TranscriptEntry) -> tuple[str, str]:
    role = _ROLES.get(entry.kind, entry.kind)
    return f"{role} {formats.one_line(entry.tool, 60)}".strip(), entry.text


def _rows(
    old: Sequence[tuple[str, str]], new: Sequence[tuple[str, str]], room: int, *, whole: bool
) -> tuple[list[MessageRow], int]:
    """Give the rows to show, and how many there are. Those that differ are the last to go."""
    pairs = [
        (None if i is None else old[i], None if j is None else new[j])
        for i, j in aligned(old, new, lambda was, now: was[0] == now[0])
    ]
    kept = sorted(range(len(pairs)), key=lambda at: (pairs[at][0] == pairs[at][1], -at))
    rows = []
    for was, now in (pairs[at] for at in sorted(kept[:_MOST_ROWS])):
        role, text = now or was or ("", "")
        if was == now:
            rows.append(MessageRow(role, formats.head(text, room)))
            continue
        texts = was and was[1], now and now[1]
        if was and now and not whole:
            texts = _from_first_difference(was[1], now[1], room * _COMPARED_PER_SHOWN)
        rows.append(MessageRow(role, diff=diff_values(*texts, room // 2)))
    return rows, len(pairs)


def _from_first_difference(old: str, new: str, limit: int) -> tuple[str, str]:
    """Cut long texts to `limit` characters from their first difference, since a diff is slow."""
    if max(len(old), len(new)) <= limit:
        return old, new
    from rapidfuzz.distance import Prefix

    start = max(Prefix.similarity(old, new) - _LEAD_IN, 0)
    lead = "… " if start else ""
    return lead + formats.head(old[start:], limit), lead + formats.head(new[start:], limit)


def _title(call: TranscriptCall) -> str:
    tools = [tool for tool, _ in _tool_calls(call)]
    who = formats.one_line(f"{_speaker(call)} {call.model}", 60)
    return who + (f" → {formats.some_of(tools, 3)}" if tools else "")


def _figures(call: TranscriptCall) -> str:
    cost = "cost unknown" if call.cost is None else formats.money(call.cost)
    return f"{cost} · {formats.duration(call.latency_ms)}{' · reused' * call.reused}"
