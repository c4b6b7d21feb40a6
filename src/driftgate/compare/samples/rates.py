"""Compares the pass rate of a suite or a tag with its baseline's."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

from driftgate.compare.samples.p_values import passes_variance, stratified_p_value
from driftgate.results.samples import CountPair, RateChange

POWER = 0.8
"""How often a fall must be caught for it not to count as one that could be missed."""

_quantile = NormalDist().inv_cdf


def compare_rates(pairs: Sequence[CountPair], level: float) -> RateChange:
    """Test whether these cases pass less often, or more often, than they did.

    Either needs the stratified test at `level`, and an interval that leaves out "no change".
    So a report never calls a change real beside an interval that says it may not be.
    """
    before = fmean(pair.before.rate for pair in pairs)
    after = fmean(pair.after.rate for pair in pairs)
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
        passes_variance(pair) * (1 / pair.before.total + 1 / pair.after.total) ** 2
        for pair in pairs
    )
    one_sample = fmean(1 / (pair.before.total * pair.after.total) for pair in pairs)
    return (within_cases + one_sample) / len(pairs) ** 2


def _detectable_fall(pairs: Sequence[CountPair], variance: float, level: float) -> float:
    """Return the fall that the test catches with a chance of at least `POWER`.

    Each sample that a fall turns into a failure adds variance of its own, which matters when
    nearly all pass. So this solves `fall = z * sqrt(variance + fall / samples)`.
    """
    z_squared = (_quantile(1 - level) + _quantile(POWER)) ** 2
    samples = sum(min(pair.before.total, pair.after.total) for pair in pairs)
    half = z_squared / samples / 2
    return half + math.sqrt(half**2 + z_squared * variance)
