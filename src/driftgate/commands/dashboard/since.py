"""Questions about a series of runs: how each case stands, and since when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise, takewhile
from typing import NamedTuple

from driftgate.compare.samples.rates import FOR_CASES
from driftgate.compare.statistics import fisher_p_value
from driftgate.core.files import is_within
from driftgate.results.history import CaseOutcome, Outcome, PastRun
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import CaseKey

_RUNS_TESTED = 20
"""On each side of a change of a pass rate."""


class CaseRun(NamedTuple):
    """One case in one run."""

    run: PastRun
    result: CaseOutcome


class Stretch(NamedTuple):
    """Runs in a row in which a case did alike."""

    results: Sequence[CaseRun]
    """Oldest first."""
    earlier: Sequence[CaseRun]
    """The stretch ahead of it, if one is kept."""

    @property
    def first(self) -> PastRun:
        return self.results[0].run

    @property
    def before(self) -> CaseRun | None:
        return self.earlier[-1] if self.earlier else None

    @property
    def outcome(self) -> Outcome:
        latest = self.results[-1].result.outcome
        return "partly" if latest == "passed" and self.counts.after.failed else latest

    @property
    def has_blocked(self) -> bool:
        return any(each.result.outcome == "regressed" for each in self.results)

    @property
    def counts(self) -> CountPair:
        """The samples of the stretch ahead of it, and its own."""
        return CountPair(_pooled(self.earlier), _pooled(self.results))


@dataclass(frozen=True)
class History:
    runs: Sequence[PastRun]
    """Oldest first."""

    def find(self, run_id: str) -> PastRun | None:
        return next((run for run in self.runs if run.id == run_id), None)

    def before(self, run: PastRun) -> PastRun | None:
        """Return the last run with cases ahead of this one."""
        position = [each.id for each in self.runs].index(run.id)
        return next((r for r in reversed(self.runs[:position]) if r.outcomes.letters), None)

    def results_of(self, key: CaseKey) -> Iterator[CaseRun]:
        """Yield a case's results, newest first."""
        for run in reversed(self.runs):
            if result := run.outcomes.of(key):
                yield CaseRun(run, result)

    def latest(self, key: CaseKey) -> CaseRun | None:
        return next(self.results_of(key), None)

    def standing(self) -> dict[CaseKey, CaseRun]:
        """Give each case's latest result, but for cases that a later run no longer found."""
        found: dict[CaseKey, CaseRun] = {}
        covered: set[str] = set()
        seen = set()
        for run in reversed(self.runs):
            outline, outcomes = run.outline, run.outcomes
            if id(outcomes.positions) not in seen:
                seen.add(id(outcomes.positions))
                gone = {name for name, path in outline.suites.items() if is_within(path, covered)}
                for key in outcomes.positions:
                    if key not in found and key.suite not in gone and (result := outcomes.of(key)):
                        found[key] = CaseRun(run, result)
            covered.update(outline.whole_paths or ())
            if "." in covered:
                break
        return found

    def stretches(self, key: CaseKey) -> list[Stretch]:
        """List a case's stretches, newest first.

        An error says nothing of the agent, so it ends no stretch: only the latest ones make one.
        """
        results = list(self.results_of(key))[::-1]
        checked = [each for each in results if each.result.outcome != "errored"]
        errors = list(takewhile(lambda each: each.result.outcome == "errored", reversed(results)))
        parts: list[Sequence[CaseRun]] = []
        for is_sampled, own in groupby(checked, lambda each: each.result.count is not None):
            if is_sampled:
                parts += _by_pass_rate(list(own))
            else:
                parts += (list(alike) for _, alike in groupby(own, lambda e: e.result.outcome))
        parts += [errors[::-1]] if errors else []
        return [Stretch(own, earlier) for earlier, own in pairwise([(), *parts])][::-1]


def last_break(stretches: Sequence[Stretch]) -> Stretch | None:
    """Find the stretch whose start explains the most: the latest in which the case got worse."""
    checked = [each for each in stretches if each.outcome != "errored"]
    for each in checked:
        before, after = each.counts
        is_present = each is checked[0] and each.outcome in ("flaky", "known")
        if each.has_blocked or is_present or (after.total and after.rate < before.rate):
            return each
    return next((each for each in stretches if each.outcome == "errored"), None)


def has_fallen(pair: CountPair, tests: int = 1) -> bool:
    """Tell by the gate's test of one case whether its pass rate fell by more than chance."""
    return fisher_p_value(pair) <= FOR_CASES / tests


def _by_pass_rate(results: Sequence[CaseRun]) -> Iterator[Sequence[CaseRun]]:
    """Split a sampled case's runs where its pass rate moved, or where the gate's verdict did.

    After a fall the gate may catch it only now and then, so its verdicts split nothing there.
    """
    parts = _split_at_changes(results)
    for earlier, own in pairwise([(), *parts]):
        if earlier and _pooled(own).rate < _pooled(earlier).rate:
            yield own
        else:
            verdicts = groupby(own, lambda each: each.result.outcome == "regressed")
            yield from (list(alike) for _, alike in verdicts)


def _split_at_changes(results: Sequence[CaseRun]) -> list[Sequence[CaseRun]]:
    """Split where the rates before and after differ most, if that is more than chance."""
    counts = [each.result.count or Count(0, 0) for each in results]
    # Reused answers repeat a count. That is one throw of the dice, however often it is seen.
    counts[1:] = [Count(0, 0) if a == b and 0 < b.rate < 1 else b for a, b in pairwise(counts)]
    sums = list(accumulate(counts, initial=Count(0, 0)))

    def between(start: int, end: int) -> Count:
        low, high = sums[max(start, 0)], sums[min(end, len(counts))]
        return Count(high.passed - low.passed, high.total - low.total)

    def around(at: int) -> CountPair:
        return CountPair(between(at - _RUNS_TESTED, at), between(at, at + _RUNS_TESTED))

    def distance(at: int) -> float:
        before, after = around(at)
        weight = before.total * after.total / max(before.total + after.total, 1)
        return (before.rate - after.rate) ** 2 * weight

    cut = max((at for at in range(1, len(counts)) if counts[at].total), key=distance, default=0)
    higher, lower = sorted(around(cut), key=lambda count: -count.rate)
    if not cut or not has_fallen(CountPair(higher, lower), len(counts) - 1):
        return [results]
    return [*_split_at_changes(results[:cut]), *_split_at_changes(results[cut:])]


def _pooled(results: Sequence[CaseRun]) -> Count:
    return sum(filter(None, (each.result.count for each in results)), Count(0, 0))
