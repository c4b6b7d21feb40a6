"""Sets two runs side by side, by their asserts and metrics. Baselines play no part."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from driftgate.compare import unchanged
from driftgate.compare.cases import inputs_differ
from driftgate.compare.metrics import pair_metrics
from driftgate.compare.samples.rates import FOR_CASES, CaseCounts, pass_rates
from driftgate.compare.samples.summary import most_typical
from driftgate.compare.similarity import Unscorable
from driftgate.compare.statistics import fisher_p_value
from driftgate.core.diagnostics import no_verdict
from driftgate.results.changes import Change
from driftgate.results.comparison import CaseDifference, RunComparison, Side
from driftgate.results.run import Attempt, CaseResult, MetricChange, RunResult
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
    return RunComparison(
        _side(labels[0], before, after, shared, errored[0]),
        _side(labels[1], after, before, shared, errored[1]),
        overall,
        rates,
        tuple(sorted(differences, key=lambda case: case.after.rate - case.before.rate)),
        tuple(key for key in shared if _is_redefined(before[key], after[key])),
    )


def _tries(case: CaseResult) -> Sequence[Attempt]:
    """Return the tries that luck did not select: no retry, and no further sample."""
    return [each.attempt for each in case.sampling.samples] if case.sampling else case.attempts[:1]


def _count(case: CaseResult) -> Count:
    """Count a case's passes. The samples that an error kept from being drawn have failed."""
    drawn = Count.of(attempt.passed for attempt in _tries(case))
    planned = case.definition.samples if _has_errored(case) else None
    return Count(drawn.passed, max(planned or 0, drawn.total))


def _has_errored(case: CaseResult) -> bool:
    return "errored" in case.sampling.faults if case.sampling else case.attempts[0].errored


def _side(
    label: str, own: _Cases, other: _Cases, shared: Sequence[CaseKey], errored: tuple[CaseKey, ...]
) -> Side:
    cases = [own[key] for key in shared]
    snapshots = [[attempt.snapshot for attempt in _tries(case)] for case in cases]
    costs = [(total_cost(each.cost for each in tries), len(tries)) for tries in snapshots]
    return Side(
        label,
        sum(map(_count, cases), Count(0, 0)),
        total_cost(None if cost is None else cost / tries for cost, tries in costs),
        round(fmean(fmean(each.latency_ms for each in tries) for tries in snapshots)),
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
        if fell or rose or changes or metrics:
            declined = fisher_p_value(counts) <= level or any(each.regressed for each in metrics)
            yield CaseDifference(
                new.key, new.location, *counts, attempts, changes, declined, metrics
            )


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
    tries = [each for each in _tries(case) if each.passed == passed] or _tries(case)
    return tries[most_typical(tries)]


def _is_redefined(old: CaseResult, new: CaseResult) -> bool:
    before, after = old.definition, new.definition
    return inputs_differ(before, after) or before.asserts != after.asserts
