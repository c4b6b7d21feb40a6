"""One case of the HTML report: each of its tries or samples, beside one to compare it with."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from driftgate.core.values import as_text
from driftgate.core.wording import listed
from driftgate.report import case_text
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import STATE, TOOL_CALLS, Section, diff_snapshots, diff_values
from driftgate.report.transcript_view import Column, Focus, TranscriptView, transcript_view
from driftgate.results.attempt import Sample
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import Snapshot

_MOST_EARLIER_TRIES = 4
_LEAST_TEXT = 400
_LEAST_OF_A_SAMPLE = 1200
"""The bytes that a sample takes at least."""


class TryView(NamedTuple):
    """One try, or the samples that went the same way."""

    case: CaseResult
    """The case, with this as its shown try."""
    numbers: list[int]
    label: str
    against: str
    """The label of what its outputs are compared with, if there is anything."""
    sections: list[Section]
    transcript: TranscriptView | None
    room: int
    """How many characters of each text to show."""


class CaseView(NamedTuple):
    inputs: Diff
    shown: TryView
    earlier_tries: list[TryView]
    other_samples: list[TryView]


def case_view(case: CaseResult, room: int, spare: int) -> CaseView:
    """Lay out a case. Its transcripts and its other samples share `spare` bytes."""
    attempt = case_text.shown_try(case).attempt
    before = case_text.baseline_snapshot(case) or attempt.snapshot
    inputs = before.definition.inputs, attempt.snapshot.definition.inputs
    inputs_diff = diff_values(*inputs, room // 2) if any(inputs) else Diff()
    if not case.sampling:
        earlier = [
            _try_view(_alone(case, Sample(number, each)), [number], f"Try {number}", room // 4, 0)
            for number, each in enumerate(case.attempts[:-1][:_MOST_EARLIER_TRIES], 1)
        ]
        return CaseView(inputs_diff, _try_view(case, [], "Now", room, spare), earlier, [])
    first, *others = _alike_samples(case)
    others = others[: spare // _LEAST_OF_A_SAMPLE]
    share = spare // (len(others) + 2)

    def view(samples: list[Sample], room: int, share: int) -> TryView:
        alone = case if samples is first else _alone(case, samples[0])
        numbers, partner = [each.number for each in samples], _partner(case, samples[0])
        return _try_view(alone, numbers, _label(*samples), room, share, partner)

    other_room = min(max(share // 8, _LEAST_TEXT), room)
    views = [view(samples, other_room, share // 2) for samples in others]
    return CaseView(inputs_diff, view(first, room, 2 * share), [], views)


def _alike_samples(case: CaseResult) -> list[list[Sample]]:
    """Group the samples that a reader could not tell apart. The shown one comes first."""
    assert case.sampling
    shown = case_text.shown_sample(case)
    groups: dict[str, list[Sample]] = {}
    for sample in sorted(case.sampling.drawn, key=lambda each: each is not shown):
        attempt, snapshot = sample.attempt, sample.attempt.snapshot
        said = [(call.sent, call.answer, call.error) for call in attempt.transcript]
        outputs = [node.outputs for node in snapshot.nodes]
        did = outputs, snapshot.tool_calls, attempt.conversation, attempt.asserts, attempt.error
        groups.setdefault(repr((sample.passed, said, did)), []).append(sample)
    return list(groups.values())


def _alone(case: CaseResult, sample: Sample) -> CaseResult:
    """Make a case of which this is the only try."""
    return replace(
        case, attempts=(sample.attempt,), comparison=sample.comparison, sampling=None, findings=()
    )


def _partner(case: CaseResult, sample: Sample) -> Sample | None:
    """Choose a sample of this run that ended the other way."""
    assert case.sampling
    if sample.passed:
        return None if (shown := case_text.shown_sample(case)).passed else shown
    return case.sampling.example(passed=True)


def _label(*samples: Sample) -> str:
    numbers = listed([str(each) for each in sorted(sample.number for sample in samples)], 3)
    return f"Sample{'s' * len(samples[1:2])} {numbers} ({_ending(samples[0].passed)})"


def _ending(passed: bool) -> str:
    return "passed" if passed else "failed"


def _try_view(
    case: CaseResult,
    numbers: list[int],
    label: str,
    room: int,
    transcript_room: int,
    partner: Sample | None = None,
) -> TryView:
    attempt = case_text.shown_try(case).attempt
    before = case_text.baseline_snapshot(case)
    against = "Baseline" if before else ""
    if before and before.samples:
        against += f" ({_ending(bool(before.samples.passing))})"
    if partner and not case_text.has_passing_baseline(case):
        before, against = partner.attempt.snapshot, _label(partner)
    facts = case_text.changed_facts(case)
    tools = case_text.acting_tools(case)
    old, new = (
        case_text.with_calls_of(tools, s) for s in (before or attempt.snapshot, attempt.snapshot)
    )
    sections = diff_snapshots(old, new, room, facts)
    if attempt.error and not attempt.snapshot.tool_calls:  # it did not choose to leave them out
        sections = [section for section in sections if section.title != TOOL_CALLS]
    if tools:
        sections.sort(key=lambda section: section.title not in (TOOL_CALLS, STATE))
        sections = [s._replace(title="Actions") if s.title == TOOL_CALLS else s for s in sections]
    transcript = None
    if attempt.transcript and transcript_room:
        transcript = _transcript(case, Column(label, attempt.transcript), partner, transcript_room)
    return TryView(case, numbers, label, against, sections, transcript, room)


def _transcript(case: CaseResult, own: Column, partner: Sample | None, room: int) -> TranscriptView:
    """Set a try beside its partner, the passing one on the left, or else beside the base's."""
    attempt = case_text.shown_try(case).attempt
    if partner and partner.attempt.transcript:
        other = Column(_label(partner), partner.attempt.transcript)
        if partner.passed:
            return transcript_view(other, own, room, _focus(case, partner.attempt.snapshot))
        return transcript_view(own, other, room, _focus(_alone(case, partner), attempt.snapshot))
    if not case.base_transcript:
        return transcript_view(None, own, room)
    ending = "" if case.base_passed is None else f" ({_ending(case.base_passed)})"
    base = Column(f"Base{ending}", case.base_transcript)
    focus = _focus(case, case_text.baseline_snapshot(case) or attempt.snapshot)
    return transcript_view(base, own, room, focus._replace(cause=case.cause))


def _focus(case: CaseResult, passing: Snapshot) -> Focus:
    """Find the calls and the turn in which a failed try broke a check."""
    attempt = case_text.shown_try(case).attempt
    written = attempt.snapshot.definition.asserts
    indexes = {each.index for each in attempt.failed_asserts}
    failed = [check for index, check in enumerate(written) if index in indexes]
    tools = {str(check["name"]) for check in failed if check["type"] == "tool_called"}
    tools |= case_text.acting_tools(case)
    turns = [each.turn for each in attempt.failed_asserts if each.turn]
    was, now = (
        Counter((call.name, as_text(call.args)) for call in side.tool_calls)
        for side in (case_text.with_calls_of(tools, each) for each in (passing, attempt.snapshot))
    )
    return Focus(calls=(now - was) + (was - now) if tools else (), turn=min(turns, default=None))
