import random

import pytest

from driftgate.compare.samples.rates import (
    FOR_BROKEN_CASES,
    POWER,
    CaseCounts,
    case_level,
    compare_rates,
    pass_rates,
)
from driftgate.results.samples import Count, CountPair

LEVEL = 0.006
SUITES = {
    "mixed": ([0.0] * 7 + [0.25] * 6 + [0.5] * 5 + [0.75] * 2 + [1.0] * 5, 5),
    "steady": ([1.0] * 20, 5),
    "rows": ([0.95] * 120, 1),
}


def pairs_of(*counts, samples=5):
    return [CountPair(Count(before, samples), Count(after, samples)) for before, after in counts]


def drawn(dice, chances, samples, kept=1.0):
    def count(chance):
        return Count.of(dice.random() < chance for _ in range(samples))

    return [CountPair(count(chance), count(chance * kept)) for chance in chances]


@pytest.mark.parametrize(
    ("counts", "declined", "gained"),
    [
        ([(5, 5)] * 10, False, False),
        ([(3, 2), (2, 3)] * 10, False, False),
        ([(5, 4)] * 3 + [(5, 5)] * 7, False, False),
        ([(5, 4)] * 10, True, False),
        ([(1, 4)] * 6, False, True),
        # A first failure counts twice, but the pass rate is what it was.
        ([(5, 3)] * 60 + [(0, 2)] * 60, False, False),
    ],
)
def test_a_change_is_called_real_only_beyond_chance(counts, declined, gained):
    change = compare_rates(pairs_of(*counts), LEVEL)
    assert (change.declined, change.gained) == (declined, gained)


def test_each_case_weighs_the_same_whatever_its_number_of_samples():
    pairs = [CountPair(Count(100, 100), Count(1, 2)), CountPair(Count(0, 2), Count(0, 2))]
    change = compare_rates(pairs, LEVEL)
    assert (change.before, change.after, change.change) == (0.5, 0.25, -0.25)


def test_runs_that_agree_still_have_an_interval():
    low, high = compare_rates(pairs_of(*[(1, 1)] * 10, samples=1), LEVEL).interval
    assert (low, high) == pytest.approx((-0.196, 0.196), abs=0.001)


def test_a_suite_too_small_to_decline_could_miss_any_fall():
    assert compare_rates(pairs_of(*[(1, 1)] * 5, samples=1), LEVEL).could_miss == 1


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("kept", [1.0, 0.8])
def test_the_interval_holds_the_true_change_95_times_in_100(suite, kept):
    (chances, samples), dice = SUITES[suite], random.Random(1)
    truth = (kept - 1) * sum(chances) / len(chances)
    changes = [compare_rates(drawn(dice, chances, samples, kept), LEVEL) for _ in range(200)]
    assert sum(each.interval[0] <= truth <= each.interval[1] for each in changes) >= 185


@pytest.mark.parametrize("suite", SUITES)
def test_the_fall_that_could_be_missed_is_mostly_caught_and_a_third_of_it_is_not(suite):
    (chances, samples), dice = SUITES[suite], random.Random(1)
    stated = compare_rates(drawn(dice, chances, samples), LEVEL).could_miss

    def caught(fall):
        kept = 1 - fall / (sum(chances) / len(chances))
        runs = (drawn(dice, chances, samples, kept) for _ in range(200))
        return sum(compare_rates(pairs, LEVEL).declined for pairs in runs) / 200

    assert caught(stated) >= POWER > 0.5 > caught(stated / 3)


@pytest.mark.parametrize(("suites", "tags"), [(1, 1), (10, 1), (3, 40)])
def test_all_the_tests_of_a_run_spend_one_percent(suites, tags):
    cases = [CaseCounts((f"t{tag}", "all"), Count(3, 5), Count(3, 5)) for tag in range(tags)]
    new = [CaseCounts(("new",), None, Count(3, 5))]
    rates = pass_rates({"new": new, **{f"s{suite}": cases + new for suite in range(suites)}})
    changes = (each.change for rate in rates.values() for each in (rate, *rate.tags))
    for_cases = (suites * tags + 1) * case_level([Count(3, 5)] * suites * tags) + FOR_BROKEN_CASES
    assert sum(each.level for each in changes if each) + for_cases == pytest.approx(0.01)


def test_steady_cases_and_single_samples_take_nothing_from_the_budget():
    unsteady = [Count(4, 5)] * 7
    assert case_level(unsteady + [Count(5, 5), Count(0, 1)] * 500) == case_level(unsteady)
