"""Sets two runs side by side, by what the gate found of each case."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from driftgate.compare import unchanged
from driftgate.compare.cases import inputs_differ
from driftgate.compare.metrics import pair_metrics
from driftgate.compare.samples.rates import FOR_CASES, CaseCounts, pass_rates
from driftgate.compare.samples.summary import most_typical
from driftgate.compare.samples.suspects import RECURRING_SHARE
from driftgate.compare.similarity import Unscorable
from driftgate.compare.statistics import fisher_p_value
from driftgate.core.diagnostics import no_verdict
from driftgate.results.attempt import Attempt
from driftgate.results.changes import Change, MetricChange
from driftgate.results.comparison import CaseDifference, RunComparison, Side
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import CaseKey, Snapshot
from driftgate.results.spending import total_cost

_Cases = Mapping[CaseKey, CaseResult]
_OVERALL = ""


def compare_runs(a: RunResult, b: RunResult, labels: tuple[str, str]) -> RunComparison:
    """Compare B with A, case by case. Raises NoVerdict if they have nothing to compare."""
    for run, label in zip((a, b), labels, strict=True):
        if run.verdict == "error":
            message = f"the run in {label} ended without a verdict, so it cannot be compared"
            raise no_verdict(message, fix="run it again")
    before, after = ({case.key: case for case in run.cases} for run in (a, b))
    shared = [key for key in after if key in before]
    if not shared:
        raise no_verdict(
            f"{labels[0]} and {labels[1]} have no case in common",
            fix="run the same suites for both; a case is known by its suite's name and its id",
        )
    errored = [tuple(key for key in shared if _has_errored(run[key])) for run in (before, after)]
    for keys, label in zip(errored, labels, strict=True):
        if len(keys) == len(shared):
            message = f"every case errored in {label}, so there is nothing to compare"
            raise no_verdict(message, fix="mend what its report names, and run it again")
    # As failures, A's errors would make B look better.
    shared = [key for key in shared if not _has_errored(before[key])]
    groups: dict[str, list[CaseCounts]] = defaultdict(list)
    for key in shared:
        counts = CaseCounts(after[key].definition.tags, _count(before[key]), _count(after[key]))
        groups[key.suite].append(counts)
    if len(groups) > 1:
        groups[_OVERALL] = [each._replace(tags=()) for own in groups.values() for each in own]
    rates = pass_rates(groups)
    overall = rates.pop(_OVERALL, None) or rates[shared[0].suite]
    differences = _differences([(before[key], after[key]) for key in shared])
    # A crash or an outage is quick and cheap, so such a case is timed and priced on neither side.
    timed = [key for key in shared if _has_completed(before[key]) and _has_completed(after[key])]
    old = _side(labels[0], a, after, shared, timed, errored[0])
    new = _side(labels[1], b, before, shared, timed, errored[1])
    return RunComparison(
        old,
        new,
        overall,
        rates,
        tuple(sorted(differences, key=lambda case: case.after.rate - case.before.rate)),
        tuple(key for key in shared if _is_redefined(before[key], after[key])),
        crashes_more=not old.crashed and new.crashed >= RECURRING_SHARE * new.count.total,
    )


def _tries(case: CaseResult) -> Sequence[Attempt]:
    """Return the tries that luck did not select: no retry, and no further sample."""
    return [each.attempt for each in case.sampling.samples] if case.sampling else case.attempts[:1]


def _count(case: CaseResult) -> Count:
    """Count a case's passes. The samples that an error kept from being drawn have failed."""
    planned = case.definition.samples if _has_errored(case) else None
    return Count(case.count.passed, max(planned or 0, case.count.total))


def _has_errored(case: CaseResult) -> bool:
    return "errored" in case.sampling.faults if case.sampling else case.attempts[0].errored


def _has_completed(case: CaseResult) -> bool:
    return not _has_errored(case) and not all(each.error for each in _tries(case))


def _side(
    label: str,
    run: RunResult,
    other: _Cases,
    shared: Sequence[CaseKey],
    timed: Sequence[CaseKey],
    errored: tuple[CaseKey, ...],
) -> Side:
    own = {case.key: case for case in run.cases}
    cases, usages = [own[key] for key in shared], [own[key].usage for key in timed]
    calls = (call for case in cases for call in case.attempt.transcript if call.is_the_agents)
    samples = (each for case in cases if case.sampling for each in case.sampling.samples)
    return Side(
        label,
        sum(map(_count, cases), Count(0, 0)),
        total_cost(each.cost for each in usages),
        round(fmean([each.latency_ms for each in usages] or [0])),
        run.verdict == "pass",
        tuple(model for model, _ in Counter(call.model for call in calls).most_common()),
        sum(bool(each.crash) for each in samples),
        errored,
        tuple(key for key in own if key not in other),
    )


def _differences(pairs: Sequence[tuple[CaseResult, CaseResult]]) -> Iterator[CaseDifference]:
    level = FOR_CASES / len(pairs)
    for old, new in pairs:
        counts = CountPair(_count(old), _count(new))
        fell, rose = counts.after.rate < counts.before.rate, counts.after.rate > counts.before.rate
        attempts = _example(old, passed=not rose), _example(new, passed=not fell)
        changes: tuple[Change, ...] = ()
        metrics: tuple[MetricChange, ...] = ()
        if not any(attempt.error for attempt in attempts):
            with suppress(Unscorable):  # they only explain a difference, and decide nothing
                changes = unchanged.changes(attempts[0].snapshot, attempts[1].snapshot)
            metrics = tuple(_metric_changes(attempts[0].snapshot, attempts[1].snapshot, level))
        was_blocked, is_blocked = old.verdict == "fail", new.verdict == "fail"
        is_critical = new.failed_critically and not old.failed_critically
        if fell or rose or changes or metrics or is_critical or was_blocked != is_blocked:
            declined = fisher_p_value(counts) <= level or any(each.regressed for each in metrics)
            yield CaseDifference(
                new.key,
                new.location,
                *counts,
                attempts,
                changes,
                declined,
                metrics,
                broke=is_blocked and not was_blocked,
                mended=was_blocked and not is_blocked and not _was_accepted(old, new),
                is_critical=is_critical,
                reasons=new.changes.broken,
            )


def _was_accepted(old: CaseResult, new: CaseResult) -> bool:
    return bool(new.baseline and new.baseline.run_id == old.run_id)


def _metric_changes(old: Snapshot, new: Snapshot, level: float) -> Iterator[MetricChange]:
    """Test a pass rate against chance. Any other metric regresses by the script's own rule."""
    pairs = pair_metrics(old, new)
    rates = sum(pair.type == "bool" for pair in pairs)
    for pair in pairs:
        before, after = (side.value if side else None for side in (pair.old, pair.new))
        regressed = pair.regressed(0)
        if regressed and pair.type == "bool" and pair.new and not pair.retyped:
            counts = (
                Count(round(rate * total), total)
                for rate, total in zip(pair.values, pair.counts, strict=True)
            )
            regressed = fisher_p_value(CountPair(*counts)) <= level / rates
        if regressed or before != after:
            yield MetricChange(pair.name, pair.type, before, after, regressed)


def _example(case: CaseResult, *, passed: bool) -> Attempt:
    samples = case.sampling.samples if case.sampling else ()
    tries = [each.attempt for each in samples if each.passed == passed] or _tries(case)
    return tries[most_typical(tries)]


def _is_redefined(old: CaseResult, new: CaseResult) -> bool:
    before, after = old.definition, new.definition
    return inputs_differ(before, after) or before.asserts != after.asserts
