"""A case's model calls beside those of the base's run, cut to the room that a report has."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from driftgate.report import case_text, causes, formats
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import diff_values
from driftgate.report.diff.values import aligned
from driftgate.results.cause import Cause
from driftgate.results.run import CaseResult
from driftgate.results.transcript import Transcript, TranscriptCall, TranscriptEntry

_ROLES = {"tool_call": "calls", "tool_result": "result of"}
_OUTSIDE_MESSAGES = ("tool_definition", "model", "option", "host")
# What the markup of a call, and of one of its rows, takes of the room.
_CALL_BYTES, _ROW_BYTES = 170, 40
_LEAST_TEXT, _MOST_TEXT = 60, 6000
_MOST_ROWS = 40
_COMPARED_PER_SHOWN = 3
_LEAD_IN = 20


class Row(NamedTuple):
    """A message, a tool call or its result. It has a diff if the base's is another."""

    role: str
    text: str = ""
    diff: Diff | None = None


class Call(NamedTuple):
    number: int
    title: str
    figures: str
    base_figures: str
    rows: list[Row]
    more_rows: int
    differs: bool
    is_open: bool


class TranscriptView(NamedTuple):
    calls: list[Call]
    total: int
    first_difference: int | None
    """The number of the call."""
    has_base: bool


def transcript_of(case: CaseResult) -> Transcript:
    """Give the calls of the try that is told, or of the sample in which the cause was seen."""
    if case.sampling and case.cause:
        for sample in *case.sampling.samples, *case.sampling.further:
            if sample.number == case.cause.sample and sample.attempt.transcript:
                return sample.attempt.transcript
    return case_text.shown_try(case).attempt.transcript or case.attempt.transcript


def transcript_view(
    new: Transcript, old: Transcript, room: int, cause: Cause | None = None
) -> TranscriptView:
    """Pair the calls in order. When not all fit, those around the first difference are kept."""
    pairs = list(zip_longest(old, new)) if old else [(call, call) for call in new]
    messages = [(_messages(was), _messages(now)) for was, now in pairs]
    first = next((at for at, (was, now) in enumerate(messages) if was != now), None)
    if cause and cause.call is not None and cause.call < len(pairs):
        first = cause.call
    rows = sum(min(max(map(len, sides)), _MOST_ROWS) for sides in messages) / len(pairs)
    count = min(max(int(room / (_CALL_BYTES + rows * (_ROW_BYTES + _LEAST_TEXT))), 1), len(pairs))
    start = max(min((first or 0) - count // 4, len(pairs) - count), 0)
    share = int((room * 0.8 / count - _CALL_BYTES) / max(rows, 1)) - _ROW_BYTES
    calls = []
    for at in range(start, start + count):
        (was, now), (before, after) = pairs[at], messages[at]
        text_room = max(share, room // 10) if at == first else share
        text_room = min(max(text_room, _LEAST_TEXT), _MOST_TEXT)
        shown, total = _rows(before, after, text_room, whole=at == first)
        if at == first and cause and cause.part in _OUTSIDE_MESSAGES:
            shown.insert(0, Row(cause.subject, diff=causes.cause_diff(cause, 600, folds=True)))
        calls.append(
            Call(
                number=at + 1,
                title=_title(now or was),
                figures=_figures(now) if now else "not made now",
                base_figures="" if not old else _figures(was) if was else "not made",
                rows=shown,
                more_rows=max(total - _MOST_ROWS, 0),
                differs=at == first or before != after,
                is_open=at == first or (first is None and len(pairs) <= 3),
            )
        )
    return TranscriptView(calls, len(pairs), None if first is None else first + 1, bool(old))


def _messages(call: TranscriptCall | None) -> list[tuple[str, str]]:
    if call is None:
        return []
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
) -> tuple[list[Row], int]:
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
            rows.append(Row(role, formats.head(text, room)))
        elif was and now and not whole:
            texts = _where_they_part(was[1], now[1], room * _COMPARED_PER_SHOWN)
            rows.append(Row(role, diff=diff_values(*texts, room // 2)))
        else:
            rows.append(Row(role, diff=diff_values(was and was[1], now and now[1], room // 2)))
    return rows, len(pairs)


def _where_they_part(old: str, new: str, limit: int) -> tuple[str, str]:
    """Cut long texts to `limit` characters from their first difference, since a diff is slow."""
    if max(len(old), len(new)) <= limit:
        return old, new
    from rapidfuzz.distance import Prefix

    start = max(Prefix.similarity(old, new) - _LEAD_IN, 0)
    lead = "… " if start else ""
    return lead + formats.head(old[start:], limit), lead + formats.head(new[start:], limit)


def _title(call: TranscriptCall | None) -> str:
    if call is None:
        return ""
    tools = [entry.tool for entry in call.answer if entry.kind == "tool_call"]
    who = f"judge {call.model}" if call.judge else call.model
    return formats.one_line(who, 60) + (f" → {formats.some_of(tools, 3)}" if tools else "")


def _figures(call: TranscriptCall) -> str:
    cost = "cost unknown" if call.cost is None else formats.money(call.cost)
    return f"{cost} · {formats.duration(call.latency_ms)}{' · reused' * call.reused}"
