"""Decides whether a single case has fallen, from further samples of it.

The test is Fisher's, on the case's samples and `MOST_FURTHER_SAMPLES` more. Drawing stops as soon
as the samples still to come could not change its outcome. That saves calls, and gives the very
verdict that drawing them all would.
"""

from typing import Literal

from driftgate.compare.samples.p_values import fisher_p_value
from driftgate.results.samples import Count, CountPair

MOST_FURTHER_SAMPLES = 30
_SUSPICIOUS_P_VALUE = 0.1
_NO_SAMPLES = Count(0, 0)

Standing = Literal["cleared", "suspect", "declined"]


def standing(pair: CountPair, level: float, further: Count = _NO_SAMPLES) -> Standing:
    """Say where a case stands after some further samples. A suspect needs another."""
    if fisher_p_value(pair) > _SUSPICIOUS_P_VALUE:
        return "cleared"
    so_far, to_come = pair.after + further, MOST_FURTHER_SAMPLES - further.total
    if fisher_p_value(CountPair(pair.before, so_far + Count(0, to_come))) > level:
        return "cleared"
    if fisher_p_value(CountPair(pair.before, so_far + Count(to_come, to_come))) <= level:
        return "declined"
    return "suspect"


def samples_still_needed(pair: CountPair, level: float, further: Count) -> int:
    """Say how many more samples a suspect will get at least, however they come out."""
    more = 0
    while all(
        standing(pair, level, further + Count(passed, more)) == "suspect" for passed in (0, more)
    ):
        more += 1
    return more


def can_gate_a_case(baseline_samples: int, samples: int, level: float) -> bool:
    """Say whether a case that always passed, and now never does, would be caught by itself."""
    broken = CountPair(Count(baseline_samples, baseline_samples), Count(0, samples))
    return standing(broken, level) != "cleared"
