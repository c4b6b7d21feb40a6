"""The exact tests that tell a fall in passes from chance.

Had nothing changed, a case's failures would be spread at random over its samples of both runs.
Each test asks how often that would make this run look as bad as it does. All are one-sided.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from driftgate.results.run import PairedTest
from driftgate.results.samples import Count, CountPair

_PAIRED_LEVEL = 0.006
_Z_95 = 1.959964
# Past this variance the exact sum is slow, and the normal curve is as good.
_LARGEST_EXACT_VARIANCE = 1600
_NEGLIGIBLE = 1e-30


class _Distribution(NamedTuple):
    """The chances of consecutive whole numbers, from `least` up."""

    least: int
    chances: tuple[float, ...]

    def plus(self, term: "_Distribution") -> "_Distribution":
        """Return the distribution of the sum of both, without its negligible ends."""
        width = len(self.chances)
        sums = [0.0] * (width + len(term.chances) - 1)
        for start, chance in enumerate(term.chances):
            if chance:
                held = zip(sums[start : start + width], self.chances, strict=True)
                sums[start : start + width] = [old + chance * other for old, other in held]
        start, end = 0, len(sums)
        while sums[start] < _NEGLIGIBLE:
            start += 1
        while sums[end - 1] < _NEGLIGIBLE:
            end -= 1
        return _Distribution(self.least + term.least + start, tuple(sums[start:end]))


class _Stratum(NamedTuple):
    """What one case's score would be by chance."""

    distribution: _Distribution
    mean: float
    variance: float


def fisher_p_value(pair: CountPair) -> float:
    """Return the p-value of Fisher's exact test that one case has fallen."""
    chances = _failures_by_chance(pair)
    return min(1.0, math.fsum(chances[each] for each in chances if each >= pair.after.failed))


def stratified_p_value(pairs: Iterable[CountPair]) -> float:
    """Return the mid-p value of the exact permutation test that these cases have fallen.

    Each case is a stratum, and the statistic is the sum of their scores. For one case this is
    Fisher's test, and with one sample a side it is McNemar's.
    """
    strata = [(pair, _stratum(pair), times) for pair, times in Counter(pairs).items()]
    observed = sum(
        times * _score(pair.before.failed, pair.after.failed) for pair, _, times in strata
    )
    variance = sum(times * each.variance for _, each, times in strata)
    if variance > _LARGEST_EXACT_VARIANCE:
        mean = sum(times * each.mean for _, each, times in strata)
        return math.erfc((observed - mean) / math.sqrt(2 * variance)) / 2
    total = _Distribution(0, (1.0,))
    for _, each, times in strata:
        for _ in range(times if each.variance else 0):
            total = total.plus(each.distribution)
    fixed = sum(times * each.distribution.least for _, each, times in strata if not each.variance)
    at = observed - fixed - total.least
    if at < 0:
        return 1.0
    return min(1.0, math.fsum(total.chances[at + 1 :]) + sum(total.chances[at : at + 1]) / 2)


def paired_test(newly_failed: int, newly_passed: int) -> PairedTest:
    """Test whether more first tries newly failed than chance allows (McNemar's test)."""
    passed, failed = Count(1, 1), Count(0, 1)
    pairs = [CountPair(passed, failed)] * newly_failed + [CountPair(failed, passed)] * newly_passed
    p_value = stratified_p_value(pairs)
    return PairedTest(newly_failed, newly_passed, p_value, p_value <= _PAIRED_LEVEL)


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """Return the 95% interval of a rate."""
    if not total:
        return 0.0, 1.0
    weight = total + _Z_95**2
    centre = (passed + _Z_95**2 / 2) / weight
    spread = _Z_95 * math.sqrt(passed * (total - passed) / total + _Z_95**2 / 4) / weight
    return max(0.0, round(centre - spread, 6)), min(1.0, round(centre + spread, 6))


def _score(failed_before: int, failed_after: int) -> int:
    """Score a case by its failed samples: one more if it ceased to pass them all, and one less
    if it began to. A failure says more where failures were rare."""
    return failed_after + bool(failed_after) - bool(failed_before)


@lru_cache(maxsize=4096)
def _failures_by_chance(pair: CountPair) -> dict[int, float]:
    """Return the hypergeometric distribution of this run's failures in one case."""
    before, after = pair
    both = before + after
    ways = math.comb(both.total, both.failed)
    return {
        failed: math.comb(after.total, failed)
        * math.comb(before.total, both.failed - failed)
        / ways
        for failed in range(max(0, both.failed - before.total), min(both.failed, after.total) + 1)
    }


@lru_cache(maxsize=4096)
def _stratum(pair: CountPair) -> _Stratum:
    in_both = pair.before.failed + pair.after.failed
    chances: dict[int, float] = defaultdict(float)
    for failed, chance in _failures_by_chance(pair).items():
        chances[_score(in_both - failed, failed)] += chance
    least = min(chances)
    mean = sum(score * chance for score, chance in chances.items())
    variance = sum((score - mean) ** 2 * chance for score, chance in chances.items())
    in_order = tuple(chances[score] for score in range(least, max(chances) + 1))
    return _Stratum(_Distribution(least, in_order), mean, variance)
