"""The HTML report: one file that holds every case."""

from collections.abc import Iterator
from typing import NamedTuple

from driftgate.core.values import as_text, content_id
from driftgate.report import case_text
from driftgate.report.charts import charts, interval_plot
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import TOOL_CALLS, Section, diff_snapshots, diff_values
from driftgate.report.pages import macros, render
from driftgate.report.sections import GROUPS, Group, Sections
from driftgate.report.transcripts import transcript_of, transcript_view
from driftgate.results.run import Attempt, CaseResult, RunResult
from driftgate.results.snapshot import CaseKey

# The cases share these bytes, worst first: failures up to a third, and the last of a large
# run's passes make do with a brief entry.
_BYTES = 8_600_000
_BRIEF_BYTES = 530
_LEAST_TEXT, _MOST_TEXT = 400, 20_000
_TRANSCRIPT_BYTES = 700_000
_LEAST_TRANSCRIPT = 5000
_OPEN_CASES = 5
_BUILT_AT_ONCE = 50
_MOST_OTHER_TRIES = 4


class Try(NamedTuple):
    """A try besides the one that a case is told by."""

    title: str
    attempt: Attempt
    sections: list[Section]


class CaseView(NamedTuple):
    room: int
    """How many characters of each text to show."""
    attempt: Attempt
    inputs: Diff
    sections: list[Section]
    other_tries: list[Try]
    transcript: str


def html_report(run: RunResult, *, in_dashboard: bool = False) -> str:
    sections = Sections(run)
    suites = list(dict.fromkeys(case.key.suite for case in run.cases))
    return render(
        "report.html",
        run=run,
        sections=sections,
        entries=_entries(sections, suites, in_dashboard),
        suites=suites,
        charts=charts(run),
        interval_plot=interval_plot,
        anchor=anchor,
        in_dashboard=in_dashboard,
    )


def anchor(key: CaseKey) -> str:
    """Make a case's HTML id. It is the same in every report, so a link outlives a run."""
    return "c-" + content_id(ascii(tuple(key)).encode())[:12]


def _entries(sections: Sections, suites: list[str], in_dashboard: bool) -> dict[Group, list[str]]:
    entries: dict[Group, list[str]] = {group: [] for group in GROUPS}
    parts = macros("case.html", sections=sections, in_dashboard=in_dashboard)
    numbers = {suite: number for number, suite in enumerate(suites)}
    worst = {case.key for case in sections.worst}
    opened = {case.key for case in sections.worst[:_OPEN_CASES]}
    transcripts = _transcripts(sections)
    left = len(sections.run.cases)
    spare = _BYTES - _BRIEF_BYTES * left
    for group, cases in sections.cases.items():
        for position, case in enumerate(cases):
            identity = case, anchor(case.key), numbers[case.key.suite]
            transcript = transcripts.get(case.key, "")
            if case.key in worst or spare > 0:
                share = _BYTES // 3 // len(worst) if case.key in worst else spare // left
                room = min(max(share // 4, _LEAST_TEXT), _MOST_TEXT)
                entry = parts.full(*identity, _view(case, room, transcript), case.key in opened)
            else:
                entry = parts.brief(*identity, *_in_brief(case))
            if position >= _BUILT_AT_ONCE:
                entry = parts.deferred(entry, *identity[1:])
            spare -= _size(entry) - _size(transcript) - _BRIEF_BYTES
            left -= 1
            entries[group].append(entry)
    return entries


def _transcripts(sections: Sections) -> dict[CaseKey, str]:
    """Render transcripts while their bytes last. The first failures get a triple share."""
    parts = macros("transcript.html")
    cases = [case for group in sections.cases.values() for case in group if transcript_of(case)]
    favoured = {case.key for case in sections.worst[:_OPEN_CASES]}
    rendered = {}
    spare = _TRANSCRIPT_BYTES
    for position, case in enumerate(cases):
        if spare < _LEAST_TRANSCRIPT:
            break
        share = max(spare // (len(cases) - position), _LEAST_TRANSCRIPT)
        room = min(share * (3 if case.key in favoured else 1), spare)
        calls = transcript_of(case), case.base_transcript
        html = parts.transcript(transcript_view(*calls, room, case.cause))
        if (size := _size(html)) > room * 1.1:  # diffs, escapes and wide characters take more
            html = parts.transcript(transcript_view(*calls, room * room // size, case.cause))
        rendered[case.key] = html
        spare -= _size(html)
    return rendered


def _view(case: CaseResult, room: int, transcript: str) -> CaseView:
    attempt = case_text.shown_try(case).attempt
    before = case_text.baseline_snapshot(case) or attempt.snapshot
    others = [
        Try(
            title,
            each,
            diff_snapshots(before if case.flaky else each.snapshot, each.snapshot, room // 4),
        )
        for title, each in _other_tries(case, attempt)
    ]
    inputs = before.definition.inputs, attempt.snapshot.definition.inputs
    sections = diff_snapshots(before, attempt.snapshot, room, case_text.changed_facts(case))
    if attempt.error and not attempt.snapshot.tool_calls:  # it did not choose to leave them out
        sections = [section for section in sections if section.title != TOOL_CALLS]
    return CaseView(
        room,
        attempt,
        diff_values(*inputs, room // 2) if any(inputs) else Diff(),
        sections,
        others,
        transcript,
    )


def _other_tries(case: CaseResult, told: Attempt) -> list[tuple[str, Attempt]]:
    if not case.sampling:
        earlier = case.attempts[:-1][:_MOST_OTHER_TRIES]
        return [(f"Try {number}, which failed", each) for number, each in enumerate(earlier, 1)]
    passing = case.sampling.example(passed=True)
    if passing and case.sampling.example(passed=False) and passing.attempt != told:
        return [(f"A passing sample, number {passing.number}", passing.attempt)]
    return []


def _in_brief(case: CaseResult) -> Iterator[str]:
    outputs = (node.value for node in case.attempt.snapshot.nodes if node.terminal)
    for values in case.definition.inputs.values(), outputs:
        data = " ".join(as_text(value)[:81] for value in values).encode(errors="replace")
        yield data[:80].decode(errors="ignore") + "…" * (len(data) > 80)


def _size(html: str) -> int:
    return len(html.encode(errors="replace"))
