"""Compares the pass rates of suites and tags with their baselines'.

All the tests of a run share one budget for false alarms, of 1%, by Bonferroni's method. The
shares are fixed, so that a shard can work out a case's share by itself.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.compare.statistics import stratified_p_value, wilson_interval
from driftgate.results.samples import Count, CountPair, PassRate, RateChange, TagRate
from driftgate.results.snapshot import CaseKey

FOR_SUITES = 0.004
FOR_TAGS = 0.002
FOR_CASES = 0.003
FOR_BROKEN_CASES = 0.001
POWER = 0.8
"""How often a fall must be caught for it not to count as one that could be missed."""
_MOST_UNSTEADY_SHARE = 0.1
_PLAUSIBLE_DEVIATIONS = 2.3


class CaseCounts(NamedTuple):
    """What a pass rate needs to know of a case."""

    tags: tuple[str, ...]
    before: Count | None
    """None when there is nothing to test it against."""
    after: Count
    undrawn: int = 0
    """The samples that it could still get."""
    key: CaseKey | None = None
    acts: CountPair | None = None
    """Its counts by what the agent did alone, if its wording is checked too."""

    @property
    def of_acts(self) -> "CaseCounts":
        return self._replace(before=self.acts.before, after=self.acts.after) if self.acts else self


def case_level(baselines: Iterable[Count]) -> float:
    """Return the p-value at which one case has fallen, given the baselines of all cases.

    Only a case that sometimes fails can raise a false alarm, and such a case nearly always has a
    failure in its baseline. So the budget is divided among those, and one more. A baseline of one
    sample proves too little for this test, and takes no share.
    """
    return FOR_CASES / (1 + sum(count.failed > 0 and count.total > 1 for count in baselines))


def is_steady(baselines: Sequence[Count]) -> bool:
    """Say whether nearly all of a suite's cases passed every sample of their baselines."""
    return sum(count.failed > 0 for count in baselines) <= _MOST_UNSTEADY_SHARE * len(baselines)


def pass_rates(suites: Mapping[str, Sequence[CaseCounts]]) -> dict[str, PassRate]:
    """Work out each suite's pass rate and its tags'. All their tests share one budget."""
    for_a_suite, for_a_tag = _levels(suites)
    rates = {}
    for name, cases in suites.items():
        count = _total(cases)
        tags = [
            TagRate(t, _total(own), _change(own, for_a_tag)) for t, own in _by_tag(cases).items()
        ]
        tags.sort(key=lambda tag: (tag.change.change if tag.change else 0, tag.name))
        interval = wilson_interval(count.passed, count.total)
        rates[name] = PassRate(count, interval, _change(cases, for_a_suite), tuple(tags))
    return rates


def groups_to_test(
    suites: Mapping[str, Sequence[CaseCounts]],
) -> Iterator[tuple[Sequence[CaseCounts], float]]:
    """Yield the cases of each suite and of each tag, with the level that they are tested at."""
    for_a_suite, for_a_tag = _levels(suites)
    for cases in suites.values():
        groups = [(cases, for_a_suite), *((own, for_a_tag) for own in _by_tag(cases).values())]
        yield from groups
        if any(case.acts for case in cases):
            yield from (([case.of_acts for case in own], level) for own, level in groups)


def could_still_decline(cases: Sequence[CaseCounts], level: float) -> bool:
    """Say whether the samples still to come could plausibly make these cases decline."""
    fall = further_fall = _plausible_fall(cases)
    variance = 0.0
    for case in cases:
        assert case.before
        planned = case.after.total + case.undrawn
        fall += case.before.rate - case.after.rate
        if case.after.failed and not case.before.failed:  # the test counts a first failure twice
            fall += 1 / planned
        # A fall would add variance to this run's samples, which is half as much over both runs.
        of_a_sample = _sample_variance(CountPair(case.before, case.after))
        of_a_sample += further_fall / len(cases) / 2
        variance += of_a_sample * (1 / case.before.total + 1 / planned)
    return fall > _quantile(1 - level) * math.sqrt(variance)


def could_still_miss(cases: Sequence[CaseCounts], floor: float) -> bool:
    """Say whether the samples still to come could plausibly leave a suite under its floor."""
    at_worst = sum(each.after.rate for each in cases) - _plausible_fall(cases)
    return not _total(cases).passed or (floor > 0 and at_worst < floor * len(cases))


def _plausible_fall(cases: Sequence[CaseCounts]) -> float:
    """Return how far the sum of these cases' pass rates could plausibly still fall.

    It is the lower end of the interval that predicts the rates over all samples from those so far.
    """
    variance = unknown = 0.0
    for case in cases:
        share = 1 / case.after.total - 1 / (case.after.total + case.undrawn)
        unknown += share / len(cases)
        variance += share * _sample_variance(CountPair(case.before or case.after, case.after))
    return _fall_at(_PLAUSIBLE_DEVIATIONS, variance, unknown)


def _fall_at(deviations: float, variance: float, variance_per_fall: float) -> float:
    """Return the fall that is so many standard deviations large.

    Each sample that a fall turns into a failure adds variance of its own, which matters when
    nearly all pass. So this solves `fall = deviations * sqrt(variance + fall * variance_per_fall)`.
    """
    half = deviations**2 * variance_per_fall / 2
    return half + math.sqrt(half**2 + deviations**2 * variance)


def _levels(suites: Mapping[str, Sequence[CaseCounts]]) -> tuple[float, float]:
    """Return the p-values at which one of these suites, and one of their tags, has declined."""
    tags = sum(_tested(_by_tag(cases).values()) for cases in suites.values())
    return FOR_SUITES / max(_tested(suites.values()), 1), FOR_TAGS / max(tags, 1)


def _by_tag(cases: Sequence[CaseCounts]) -> dict[str, list[CaseCounts]]:
    tagged: dict[str, list[CaseCounts]] = defaultdict(list)
    for case in cases:
        for tag in dict.fromkeys(case.tags):
            tagged[tag].append(case)
    return tagged


def _tested(groups: Iterable[Sequence[CaseCounts]]) -> int:
    return sum(any(case.before for case in cases) for cases in groups)


def _total(cases: Sequence[CaseCounts]) -> Count:
    return Count(sum(case.after.passed for case in cases), sum(case.after.total for case in cases))


def _change(cases: Sequence[CaseCounts], level: float) -> RateChange | None:
    pairs = [CountPair(case.before, case.after) for case in cases if case.before]
    if not pairs:
        return None
    if not any(case.acts for case in cases):
        return compare_rates(pairs, level)
    # Noise in the wording must not hide a change in what the agent does, so that has its own test.
    change = compare_rates(pairs, level / 2)
    acts = [case.acts or CountPair(case.before, case.after) for case in cases if case.before]
    of_acts = replace(compare_rates(acts, level / 2), is_of_acts=True)
    return of_acts if of_acts.declined and not change.declined else change


def compare_rates(pairs: Sequence[CountPair], level: float) -> RateChange:
    """Test whether these cases pass less often, or more often, than they did.

    Either needs the stratified test at `level`, and an interval that leaves out "no change".
    So a report never calls a change real beside an interval that says it may not be.
    """
    before = math.fsum(pair.before.rate for pair in pairs) / len(pairs)
    after = math.fsum(pair.after.rate for pair in pairs) / len(pairs)
    variance = _variance_of_change(pairs)
    margin = _quantile(0.975) * math.sqrt(variance)
    low, high = max(-1.0, after - before - margin), min(1.0, after - before + margin)
    p_value = stratified_p_value(pairs)
    return RateChange(
        cases=len(pairs),
        before=before,
        after=after,
        interval=(low, high),
        p_value=p_value,
        level=level,
        declined=p_value <= level and high < 0,
        gained=1 - p_value <= level and low > 0,
        could_miss=min(before, _detectable_fall(pairs, variance, level)),
    )


def _variance_of_change(pairs: Sequence[CountPair]) -> float:
    """Return the variance of the change in the mean pass rate, for these same cases.

    One changed sample is added, as in Agresti and Min's interval for matched pairs. Without it,
    two runs that happen to agree would claim an interval of no width.
    """
    within_cases = sum(
        _sample_variance(pair) * (1 / pair.before.total + 1 / pair.after.total) for pair in pairs
    )
    one_sample = sum(1 / (pair.before.total * pair.after.total) for pair in pairs) / len(pairs)
    return (within_cases + one_sample) / len(pairs) ** 2


def _detectable_fall(pairs: Sequence[CountPair], variance: float, level: float) -> float:
    """Return the fall that the test catches with a chance of at least `POWER`."""
    samples = sum(min(pair.before.total, pair.after.total) for pair in pairs)
    return _fall_at(_quantile(1 - level) + _quantile(POWER), variance, 1 / samples)


def _sample_variance(pair: CountPair) -> float:
    """Estimate the variance of one sample of a case, had nothing changed."""
    both = pair.before + pair.after
    return both.passed * both.failed / (both.total * (both.total - 1))


def _quantile(share: float) -> float:
    from statistics import NormalDist  # a run without samples needs none

    return NormalDist().inv_cdf(share)
