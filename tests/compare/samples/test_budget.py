import pytest

from benchmarks.noise import SCENARIOS, simulate
from driftgate.compare.samples.budget import case_level, case_levels
from driftgate.compare.samples.suites import CaseCounts, pass_rates
from driftgate.results.samples import Count


@pytest.mark.parametrize(("suites", "tags"), [(1, 1), (10, 1), (3, 40)])
def test_all_the_tests_of_a_run_spend_one_percent(suites, tags):
    cases = [CaseCounts((f"t{tag}", "all"), Count(3, 5), Count(3, 5)) for tag in range(tags)]
    new = [CaseCounts(("new",), None, Count(3, 5))]
    rates = pass_rates({"new": new, **{f"s{suite}": cases + new for suite in range(suites)}})
    changes = (each.change for rate in rates.values() for each in (rate, *rate.tags))
    for_cases = suites * tags * case_levels([5] * suites * tags)[5]
    assert sum(each.level for each in changes if each) + for_cases == pytest.approx(0.01)


def test_cases_that_cannot_be_gated_take_nothing_from_the_others():
    levels = case_levels([5] * 40 + [3] * 10 + [1] * 5000 + [None] * 100)
    assert levels == {5: case_level(50), 3: case_level(50), 1: 0}


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda each: each.change)
def test_a_few_runs_of_the_benchmark_go_as_it_expects(scenario):
    blocked = simulate(scenario, runs=5, seed=2).blocked
    assert 5 * scenario.least - 1 < blocked < 5 * scenario.most + 1
