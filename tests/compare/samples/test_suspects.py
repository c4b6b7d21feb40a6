import random

import pytest

from driftgate.compare.samples import rates
from driftgate.compare.samples.suspects import (
    MOST_FURTHER_SAMPLES,
    breaks_needed,
    can_gate_a_case,
    crash_standing,
    fall_standing,
)
from driftgate.compare.statistics import stratified_p_value
from driftgate.results.samples import Count, CountPair


def case_level(unsteady_cases):
    return rates.case_level([Count(0, 5)] * unsteady_cases)


def decide(pair, level, outcomes):
    """Returns the final standing, and how many further samples it took."""
    further = Count(0, 0)
    while (result := fall_standing(pair, level, further)) == "suspect":
        further += Count.of([outcomes[further.total]])
    return result, further.total


@pytest.mark.parametrize(
    ("before", "after", "samples", "further_pass", "expected"),
    [
        (5, 5, 5, False, ("cleared", 0)),
        (5, 3, 5, False, ("cleared", 0)),
        (5, 0, 5, False, ("confirmed", 28)),
        (5, 0, 5, True, ("cleared", 3)),
        (5, 2, 5, True, ("cleared", 1)),
        (3, 0, 5, False, ("cleared", 0)),  # 30 more failures would not be enough
        (1, 0, 1, False, ("cleared", 0)),
        (100, 0, 100, True, ("confirmed", 0)),  # nor could 30 passes clear it
    ],
)
def test_a_suspect_gets_only_the_samples_that_can_decide(
    before, after, samples, further_pass, expected
):
    pair = CountPair(Count(before, samples), Count(after, samples))
    assert decide(pair, case_level(100), [further_pass] * MOST_FURTHER_SAMPLES) == expected


def test_stopping_early_gives_the_verdict_of_all_the_further_samples():
    dice, verdicts = random.Random(1), set()
    for _ in range(500):
        samples, level = dice.choice([4, 5, 10, 20]), case_level(dice.choice([1, 50, 500]))
        pair = CountPair(Count(samples, samples), Count(dice.randint(0, samples // 4), samples))
        chance = dice.random() ** 2
        outcomes = [dice.random() < chance for _ in range(MOST_FURTHER_SAMPLES)]
        p_value = stratified_p_value([CountPair(pair.before, pair.after + Count.of(outcomes))])
        verdict, _ = decide(pair, level, outcomes)
        assert verdict == ("confirmed" if p_value <= level else "cleared")
        verdicts.add(verdict)
    assert verdicts == {"confirmed", "cleared"}


@pytest.mark.parametrize(("samples", "most"), [(3, 41), (4, 441), (5, 3947)])
def test_more_samples_gate_a_single_case_among_more_unsteady_ones(samples, most):
    assert can_gate_a_case(samples, samples, case_level(most))
    assert not can_gate_a_case(samples, samples, case_level(most + 1))


@pytest.mark.parametrize(("unsteady", "needed"), [(0, 1), (1, 3), (3, 3), (5, 4), (10, 4), (30, 6)])
def test_the_more_rows_failed_in_the_baseline_the_more_must_break(unsteady, needed):
    assert breaks_needed(CountPair(Count(1, 1), Count(0, 1)), unsteady) == needed


@pytest.mark.parametrize(
    ("without", "of", "expected"),
    [
        (0, 4, "suspect"),
        (0, 5, "confirmed"),
        (15, 19, "suspect"),
        (15, 20, "confirmed"),
        (16, 16, "cleared"),
    ],
)
def test_a_crash_must_recur_in_a_quarter_of_twenty_further_samples(without, of, expected):
    assert crash_standing(Count(without, of)) == expected
