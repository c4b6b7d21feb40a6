"""The chance of a fall in passed samples, had nothing changed.

Had nothing changed, a case's passes would be spread at random over its samples of both runs.
The tests ask how often that would leave this run with so few.
"""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from driftgate.results.samples import CountPair

STEADY_RATE = 0.8
"""A case that passed this share of its samples, over both runs, counts twice."""

# Past this variance the exact sum is slow, and the normal curve is as good.
_LARGEST_EXACT_VARIANCE = 400
_NEGLIGIBLE = 1e-30


class _Spread(NamedTuple):
    """The chances of consecutive whole numbers, from `least` up."""

    least: int
    chances: tuple[float, ...]


def fisher_p_value(pair: CountPair) -> float:
    """Return the p-value of Fisher's exact test, one-sided, that one case has fallen."""
    least, chances = _passes_by_chance(pair)
    return min(1.0, math.fsum(chances[: pair.after.passed - least + 1]))


def stratified_p_value(pairs: Iterable[CountPair]) -> float:
    """Return the mid-p value of the exact Cochran-Mantel-Haenszel test, one-sided, that these
    cases have fallen. Each case is a stratum, weighted by `weight`.

    With one sample a side, this is the mid-p McNemar test.
    """
    strata = Counter(pair for pair in pairs if passes_variance(pair))
    observed = sum(times * weight(pair) * pair.after.passed for pair, times in strata.items())
    variance = sum(n * weight(pair) ** 2 * passes_variance(pair) for pair, n in strata.items())
    if variance > _LARGEST_EXACT_VARIANCE:
        mean = sum(n * weight(pair) * _mean_passes(pair) for pair, n in strata.items())
        return math.erfc((mean - observed) / math.sqrt(2 * variance)) / 2
    total = _Spread(0, (1.0,))
    for pair in strata.elements():
        total = _add(total, _passes_by_chance(pair), weight(pair))
    at = observed - total.least
    if at < 0:
        return 0.0
    return min(1.0, math.fsum(total.chances[:at]) + sum(total.chances[at : at + 1]) / 2)


def weight(pair: CountPair) -> int:
    """Return how much a case's samples count.

    A failure says more where failures are rare. The weight depends only on both runs taken
    together, which the test holds fixed, so it raises no false alarm.
    """
    return 2 if (pair.before + pair.after).rate >= STEADY_RATE else 1


def passes_variance(pair: CountPair) -> float:
    """Return the variance of this run's passes in one case, had nothing changed."""
    before, after = pair
    both = before + after
    return before.total * after.total * both.rate * (1 - both.rate) / (both.total - 1)


def _mean_passes(pair: CountPair) -> float:
    return pair.after.total * (pair.before + pair.after).rate


@lru_cache(maxsize=4096)
def _passes_by_chance(pair: CountPair) -> _Spread:
    """Return the hypergeometric distribution of this run's passes in one case."""
    before, after = pair
    both = before + after
    least, most = max(0, both.passed - before.total), min(both.passed, after.total)
    ways = math.comb(both.total, both.passed)
    chances = (
        math.comb(after.total, passed) * math.comb(before.total, both.passed - passed) / ways
        for passed in range(least, most + 1)
    )
    return _Spread(least, tuple(chances))


def _add(total: _Spread, term: _Spread, factor: int) -> _Spread:
    """Return the distribution of `total + factor * term`."""
    width = len(total.chances)
    sums = [0.0] * (width + factor * (len(term.chances) - 1))
    for position, chance in enumerate(term.chances):
        window = slice(factor * position, factor * position + width)
        sums[window] = [
            held + chance * other for held, other in zip(sums[window], total.chances, strict=True)
        ]
    start, end = 0, len(sums)
    while sums[start] < _NEGLIGIBLE:
        start += 1
    while sums[end - 1] < _NEGLIGIBLE:
        end -= 1
    return _Spread(total.least + factor * term.least + start, tuple(sums[start:end]))
