"""Giving each case its transcripts and its cause, and grouping the cases that share one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from driftgate.core.copying import replace
from driftgate.gate.causes.changed_files import Checksums
from driftgate.gate.recording.answers import StoredAnswers
from driftgate.gate.recording.traffic import Traffic
from driftgate.gate.recording.transcripts import transcript_of
from driftgate.gate.settings import Host
from driftgate.llm.replay.recording import by_sample, of_try
from driftgate.llm.replay.turn import Turn
from driftgate.results.attempt import Attempt, Sample
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import CaseKey


def with_causes(
    cases: Sequence[CaseResult],
    traffic: Traffic,
    answers: StoredAnswers,
    files: Checksums,
    host: Host,
) -> tuple[CaseResult, ...]:
    """Add the transcripts of a run's cases, and the cause of each that failed or changed."""
    explained, search = [], None
    for case in cases:
        turns = traffic.recorded(case.key)
        if not _wants_cause(case):
            case = replace(case, cause=None, base_transcript=()) if case.cause else case
        elif turns and not case.cause:  # one that it has is from the run whose results it keeps
            from driftgate.gate.causes.search import CauseSearch

            search = search or CauseSearch(answers, traffic.sources.volatile, files, host)
            case = search.with_cause(case, turns)
        explained.append(_with_transcripts(case, turns) if turns else case)
    return tuple(explained)


def with_same_causes(
    cases: Sequence[CaseResult], earlier: Sequence[CaseResult]
) -> tuple[CaseResult, ...]:
    """Give the cases of a reproduction the causes that they had, if they came out as they did."""
    before = {case.key: case for case in earlier if case.cause}
    return tuple(
        replace(
            case, cause=old.cause, base_transcript=old.base_transcript, base_passed=old.base_passed
        )
        if (old := before.get(case.key)) and old.verdict == case.verdict and _wants_cause(case)
        else case
        for case in cases
    )


def group_causes(run: RunResult) -> tuple[CauseGroup, ...]:
    """Group the cases that follow the same difference, the group with most regressions first."""
    explained = [(case, case.cause) for case in run.cases if case.cause]
    blocked = run.blocked_keys if explained else set()
    groups: dict[object, list[tuple[CaseKey, Cause]]] = defaultdict(list)
    for case, cause in explained:
        # Samples are there because answers differ, so that alone is no news.
        if case.key in blocked or not (case.sampling and cause.kind == "answer"):
            groups[cause.kind, _difference(cause)].append((case.key, cause))
    found = [
        CauseGroup(
            next((cause for key, cause in own if key in blocked), own[0][1]),
            tuple(key for key, _ in own if key in blocked),
            tuple(key for key, _ in own if key not in blocked),
        )
        for own in groups.values()
    ]
    return tuple(sorted(found, key=lambda group: (-len(group.regressed), -len(group.changed))))


def _difference(cause: Cause) -> object:
    """Give what the causes of one group share."""
    if cause.location:
        return cause.places
    if cause.part == "calls":  # added, dropped or reordered; their words are each case's own
        return bool(cause.old), bool(cause.new)
    return cause.part, cause.name, cause.edits


def _wants_cause(case: CaseResult) -> bool:
    if case.findings or case.attempt.lost:  # a replay's miss and an outage explain themselves
        return False
    if case.verdict == "fail":
        return True
    if sampling := case.sampling:
        return sampling.change < 0 or (sampling.under_floor and sampling.count.rate < 1)
    changes = case.changes
    is_reworded = changes.similarity is not None and changes.similarity < 1
    return bool(is_reworded or changes.changes or changes.flips)


def _with_transcripts(case: CaseResult, turns: Sequence[Turn]) -> CaseResult:
    if not (sampling := case.sampling):
        attempts = (_with_calls(each, of_try(turns, n)) for n, each in enumerate(case.attempts, 1))
        return replace(case, attempts=tuple(attempts))
    own: Mapping[int, list[Turn]] = by_sample(turns).get(case.key, {})
    shown_alone = all(sample.passed for sample in sampling.drawn) and not case.cause

    def with_calls(sample: Sample) -> Sample:
        is_needed = sample.number == sampling.shown or not shown_alone
        calls = own.get(sample.number, []) if is_needed else []
        return replace(sample, attempt=_with_calls(sample.attempt, calls)) if calls else sample

    samples, further = (
        tuple(map(with_calls, sampling.samples)),
        tuple(map(with_calls, sampling.further)),
    )
    return replace(
        case,
        attempts=(_with_calls(case.attempt, own.get(sampling.shown, [])),),
        sampling=replace(sampling, samples=samples, further=further),
    )


def _with_calls(attempt: Attempt, turns: Sequence[Turn]) -> Attempt:
    return attempt if attempt.transcript else replace(attempt, transcript=transcript_of(turns))
