import random

import pytest

from driftgate.compare.samples.budget import case_level
from driftgate.compare.samples.p_values import fisher_p_value
from driftgate.compare.samples.suspects import (
    MOST_FURTHER_SAMPLES,
    can_gate_a_case,
    samples_still_needed,
    standing,
)
from driftgate.results.samples import Count, CountPair


def decide(pair, level, outcomes):
    """Returns the final standing, and how many further samples it took."""
    further = Count(0, 0)
    while (result := standing(pair, level, further)) == "suspect":
        further += Count.of([outcomes[further.total]])
    return result, further.total


def test_no_sample_is_foreseen_that_would_not_have_been_drawn():
    chance, level, foreseen = random.Random(1), case_level(50), set()
    for _ in range(200):
        pair = CountPair(Count(5, 5), Count(chance.randrange(3), 5))
        rate = chance.random() ** 2
        outcomes = [chance.random() < rate for _ in range(MOST_FURTHER_SAMPLES)]
        _, drawn = decide(pair, level, outcomes)
        for so_far in range(drawn):
            needed = samples_still_needed(pair, level, Count.of(outcomes[:so_far]))
            assert 1 <= needed <= drawn - so_far
            foreseen.add(needed)
    assert max(foreseen) > 1


@pytest.mark.parametrize(
    ("before", "after", "samples", "further_pass", "expected"),
    [
        (5, 5, 5, False, ("cleared", 0)),
        (5, 3, 5, False, ("cleared", 0)),
        (5, 0, 5, False, ("declined", 28)),
        (5, 0, 5, True, ("cleared", 3)),
        (5, 2, 5, True, ("cleared", 1)),
        (4, 0, 5, False, ("cleared", 0)),  # 30 more failures would not be enough
        (1, 0, 1, False, ("cleared", 0)),
        (100, 0, 100, True, ("declined", 0)),  # nor could 30 passes clear it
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
        p_value = fisher_p_value(CountPair(pair.before, pair.after + Count.of(outcomes)))
        verdict, _ = decide(pair, level, outcomes)
        assert verdict == ("declined" if p_value <= level else "cleared")
        verdicts.add(verdict)
    assert verdicts == {"declined", "cleared"}


@pytest.mark.parametrize(("samples", "most_cases"), [(3, 28), (4, 295), (5, 2632)])
def test_more_samples_gate_the_single_cases_of_a_larger_run(samples, most_cases):
    assert can_gate_a_case(samples, samples, case_level(most_cases))
    assert not can_gate_a_case(samples, samples, case_level(most_cases + 1))


@pytest.mark.parametrize("samples", [1, 2])
def test_one_or_two_samples_gate_no_single_case(samples):
    assert not can_gate_a_case(samples, samples, case_level(1))
