"""The few lines of a diff that fit under a failure in a terminal or a comment."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from driftgate.core.values import as_text
from driftgate.core.wording import arrow, listed
from driftgate.report import case_text
from driftgate.report.diff.layout import Diff, Hunk, Span
from driftgate.report.diff.snapshots import brief_diff, status_changes
from driftgate.report.escaping import visible
from driftgate.report.formats import MINUS, one_line, plural
from driftgate.results.attempt import Attempt
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import Snapshot

ROOM = 500
_ROOM_IN_A_LINE = 200
_WIDTH = 200
_MOST_NODES = 2
_MOST_MESSAGES, _MESSAGES_BESIDE_AN_ACTION = 8, 4


class DiffLine(NamedTuple):
    sign: Literal["-", "+", "!", " "]
    spans: tuple[Span, ...]

    def __str__(self) -> str:
        return f"{self.sign} {''.join(span.text for span in self.spans)}"


def excerpt(case: CaseResult) -> list[DiffLine]:
    """Show what was asked, the changed facts, then old output against new."""
    attempt = case_text.shown_try(case).attempt
    messages = _MESSAGES_BESIDE_AN_ACTION if case_text.changed_actions(case) else _MOST_MESSAGES
    lines = _conversation(attempt, messages) or input_lines(attempt)
    if attempt.is_incomplete or case.findings:
        return lines
    old, is_baseline = _counterpart(case)
    if old is None:
        return lines + ([] if attempt.conversation else _as_it_is(attempt.snapshot, "output"))
    diff = _diff(case, old, ROOM)
    # A field's whole value is as plain to see in the diff, if that has room for it.
    if named := case_text.facts_line(case, values=bool(diff.left_out)):
        lines.append(DiffLine("!", (Span(named),)))
    if statuses := status_changes(old, attempt.snapshot):
        lines.append(_remark(listed(statuses, 3, "; ")))
    if not diff.differs and case.definition.user:
        return lines
    if not diff.differs:
        same = "the baseline" if is_baseline else "a passing sample"
        return lines + _as_it_is(attempt.snapshot, f"output, as in {same}")
    if not is_baseline:
        lines.append(_remark(f"A sample that passed ({MINUS}), and one that failed (+):"))
    return lines + diff_lines(diff)


def edits_line(case: CaseResult) -> str:
    """Write a case's main edits on one line, as "APPROVED → REJECTED", and count the rest."""
    attempt = case_text.shown_try(case).attempt
    old, _ = _counterpart(case)
    if old is None or attempt.is_incomplete or case.findings:
        return ""
    if actions := [change for each in case_text.changed_actions(case) for change in each.changes]:
        return case_text.changes_line(actions, 3)
    diff = _diff(case, old, _ROOM_IN_A_LINE)
    edits = [_edit(hunk) for hunk in diff.hunks if not hunk.ignored]
    return "; ".join(filter(None, [*edits, diff.rest])) if edits else ""


def _diff(case: CaseResult, old: Snapshot, room: int) -> Diff:
    """Diff in brief. Beside a changed action, the calls that are no such action are left out."""
    new = case_text.shown_try(case).attempt.snapshot
    old, new = (case_text.with_calls_of(case_text.acting_tools(case), s) for s in (old, new))
    return brief_diff(old, new, room, case_text.changed_facts(case))


def _edit(hunk: Hunk) -> str:
    old, new = (_changed_part(side or ()) for side in (hunk.old, hunk.new))
    if old and new:
        text = arrow(old, new)
    else:
        text = f"added {new}" if new else f"dropped {old}" if old else "changed"
    if hunk.note:
        text += f" ({hunk.note})"
    return f"{hunk.label}: {text}" if hunk.label else text


def _changed_part(spans: Sequence[Span]) -> str:
    """Quote the text from the first changed span to the last."""
    spans = _flat(spans)
    changed = [at for at, span in enumerate(spans) if span.kind == "changed"]
    if not changed:
        return ""
    return f"“{''.join(span.text for span in spans[changed[0] : changed[-1] + 1]).strip()}”"


def _counterpart(case: CaseResult) -> tuple[Snapshot | None, bool]:
    """Choose what a try is shown against, and say whether that is the baseline.

    A failed sample is shown against one that passed, in this run if none of the baseline's did.
    """
    baseline = case_text.baseline_snapshot(case)
    if case_text.has_passing_baseline(case):
        return baseline, True
    sampling = case.sampling
    if sampling and sampling.example(passed=False) and (passing := sampling.example(passed=True)):
        return passing.attempt.snapshot, False
    return baseline, True


def diff_lines(diff: Diff) -> list[DiffLine]:
    lines = [line for hunk in diff.hunks for line in _hunk_lines(hunk)]
    return [*lines, _remark(f"… {diff.rest}")] if diff.rest else lines


def file_lines(diff: Diff) -> list[DiffLine]:
    """Write the diff of a prompt with its own line breaks, as its file has them."""
    return [part for line in diff_lines(diff) for part in _broken_up(line)]


def _broken_up(line: DiffLine) -> Iterator[DiffLine]:
    rows: list[list[Span]] = [[]]
    for text, kind in line.spans:
        first, *others = text.split("↵") if kind == "same" else [text]
        rows[-1].append(Span(first, kind))
        rows += ([Span(other, kind)] for other in others)
    return (DiffLine(line.sign, tuple(row)) for row in rows if any(span.text for span in row))


def _hunk_lines(hunk: Hunk) -> Iterator[DiffLine]:
    label = [Span(f"{hunk.label}: ")] if hunk.label else []
    if hunk.ignored:
        old, new = (_flat(side or [Span("(absent)")]) for side in (hunk.old, hunk.new))
        yield DiffLine(" ", (Span("ignored: "), *_flat(label), *old, Span(" → "), *new))
        return
    note = [Span(f"  ({hunk.note})", "gap")] if hunk.note else []
    if hunk.old is not None:
        yield DiffLine("-", _flat([*label, *hunk.old, *(note if hunk.new is None else [])]))
    if hunk.new is not None:
        yield DiffLine("+", _flat([*label, *hunk.new, *note]))


def _flat(spans: Sequence[Span]) -> tuple[Span, ...]:
    """Put spans on one line."""
    return tuple(
        Span(visible(text).replace("↵\n", "↵").replace("\n", "↵"), kind)
        for text, kind in spans
        if text
    )


def input_lines(attempt: Attempt) -> list[DiffLine]:
    """Write a try's inputs on one line, if it has any."""
    inputs = attempt.snapshot.definition.inputs
    texts = [f"{name}: {as_text(value)[:_WIDTH]}" for name, value in inputs.items()]
    return [_remark(one_line("; ".join(texts), _WIDTH))] if texts else []


def _conversation(attempt: Attempt, most: int) -> list[DiffLine]:
    messages = case_text.conversation(attempt)
    lines = [
        _remark(one_line(f"{message.get('role')}: {as_text(message.get('content'))}", _WIDTH))
        for message in messages[-most:]
    ]
    if earlier := len(messages) - len(lines):
        lines.insert(0, _remark(f"… {plural(earlier, 'earlier message')}"))
    return lines


def _as_it_is(snapshot: Snapshot, label: str) -> list[DiffLine]:
    nodes = [node for node in snapshot.nodes if node.terminal and node.ran]
    return [
        _remark(f"{label}: {one_line(as_text(node.value), _WIDTH) or '(empty)'}")
        for node in nodes[:_MOST_NODES]
    ]


def _remark(text: str) -> DiffLine:
    return DiffLine(" ", (Span(text),))
