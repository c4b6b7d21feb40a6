"""Tells a decline from noise."""

import math

from driftgate.results.run import PairedTest

SIGNIFICANCE = 0.01
_Z_95 = 1.959964


def paired_test(newly_failed: int, newly_passed: int) -> PairedTest:
    """Test for a decline (one-sided exact McNemar): the chance of this many failures among the
    cases that changed, were each as likely to change either way."""
    changed = newly_failed + newly_passed
    p_value = min(1.0, sum(_heads(k, changed) for k in range(newly_failed, changed + 1)))
    return PairedTest(newly_failed, newly_passed, p_value, p_value < SIGNIFICANCE)


def _heads(count: int, tosses: int) -> float:
    ways = math.lgamma(tosses + 1) - math.lgamma(count + 1) - math.lgamma(tosses - count + 1)
    return math.exp(ways - tosses * math.log(2))


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    weight = total + _Z_95**2
    centre = (passed + _Z_95**2 / 2) / weight
    spread = _Z_95 * math.sqrt(passed * (total - passed) / total + _Z_95**2 / 4) / weight
    return max(0.0, round(centre - spread, 6)), min(1.0, round(centre + spread, 6))
