"""Decides from further samples whether one case has fallen, or has begun to crash.

Drawing stops as soon as the samples still to come could not change the outcome. That saves calls,
and gives the very verdict that drawing them all would.
"""

import math
from functools import lru_cache
from itertools import count
from typing import Literal

from driftgate.compare.samples.rates import FOR_BROKEN_CASES
from driftgate.compare.statistics import fisher_p_value, stratified_p_value
from driftgate.results.samples import Count, CountPair

MOST_FURTHER_SAMPLES = 30
FURTHER_SAMPLES_FOR_A_CRASH = 20
RECURRING_SHARE = 0.25
_SUSPICIOUS_P_VALUE = 0.1

Standing = Literal["cleared", "suspect", "confirmed"]


def fell_sharply(pair: CountPair) -> bool:
    """Say whether a case fell so far that further samples could show it to be more than chance."""
    return fisher_p_value(pair) <= _SUSPICIOUS_P_VALUE


def stopped_passing(pair: CountPair) -> bool:
    """Say whether a case passed every sample of its baseline, and now passes none."""
    return not pair.before.failed and not pair.after.passed


@lru_cache(maxsize=4096)
def fall_standing(pair: CountPair, level: float, further: Count) -> Standing:
    """Say whether a case's samples and `MOST_FURTHER_SAMPLES` more prove a fall at `level`."""
    so_far, to_come = pair.after + further, MOST_FURTHER_SAMPLES - further.total

    def is_proved(passes_to_come: int) -> bool:
        after = so_far + Count(passes_to_come, to_come)
        return stratified_p_value([CountPair(pair.before, after)]) <= level

    if not (fell_sharply(pair) and is_proved(0)):
        return "cleared"
    return "confirmed" if is_proved(to_come) else "suspect"


def break_standing(further: Count) -> Standing:
    """Say whether a case that stopped passing fails all its further samples too."""
    if further.passed:
        return "cleared"
    return "confirmed" if further.total >= MOST_FURTHER_SAMPLES else "suspect"


def crash_standing(further: Count) -> Standing:
    """Say whether a crash recurs in a quarter of the further samples. Those without it pass."""
    needed = RECURRING_SHARE * FURTHER_SAMPLES_FOR_A_CRASH
    if further.failed >= needed:
        return "confirmed"
    return "suspect" if FURTHER_SAMPLES_FOR_A_CRASH - further.passed >= needed else "cleared"


@lru_cache(maxsize=4096)
def breaks_needed(pair: CountPair, unsteady_cases: int) -> int:
    """Say how many cases must stop passing, further samples included, to be more than chance.

    One that passes only rarely can look broken, if its few passes all fell in the baseline. Far
    more often it fails there, so the baseline's `unsteady_cases` say how many to expect.
    """
    if not unsteady_cases:
        return 1
    odds = fisher_p_value(CountPair(pair.before, Count(0, pair.after.total + MOST_FURTHER_SAMPLES)))
    return next(
        broken
        for broken in count(1)
        if _binomial_tail(broken, broken + unsteady_cases, odds) <= FOR_BROKEN_CASES
    )


def can_gate_a_case(baseline_samples: int, samples: int, level: float) -> bool:
    """Say whether a case that always passed, and now never does, would be caught by itself."""
    broken = CountPair(Count(baseline_samples, baseline_samples), Count(0, samples))
    return fall_standing(broken, level, Count(0, 0)) != "cleared"


def _binomial_tail(least: int, draws: int, chance: float) -> float:
    def exactly(hits: int) -> float:
        ways = math.log(math.comb(draws, hits))
        return math.exp(ways + hits * math.log(chance) + (draws - hits) * math.log1p(-chance))

    return 1 - math.fsum(map(exactly, range(least)))
