"""The p-values, against SciPy's and statsmodels'."""

import random

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable, mcnemar

from driftgate.compare.samples.p_values import fisher_p_value, stratified_p_value
from driftgate.results.samples import Count, CountPair


def random_pair(dice, most_samples):
    totals = dice.randint(1, most_samples), dice.randint(1, most_samples)
    return CountPair(*(Count(dice.randint(0, total), total) for total in totals))


def table(pair):
    return [[pair.after.passed, pair.after.failed], [pair.before.passed, pair.before.failed]]


def test_one_case_has_the_p_value_of_fishers_exact_test():
    dice = random.Random(1)
    for pair in (random_pair(dice, 130) for _ in range(200)):
        expected = stats.fisher_exact(table(pair), alternative="less").pvalue
        assert fisher_p_value(pair) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("fell", "rose"), [(1, 0), (7, 0), (14, 2), (20, 20), (60, 25), (300, 9)])
def test_one_sample_a_side_has_the_p_value_of_the_mid_p_mcnemar_test(fell, rose):
    passed, failed = Count(1, 1), Count(0, 1)
    pairs = [CountPair(passed, failed)] * fell + [CountPair(failed, passed)] * rose
    pairs += [CountPair(passed, passed)] * 40 + [CountPair(failed, failed)] * 3
    if fell == rose:
        expected = 0.5
    else:
        one_sided = mcnemar([[40, fell], [rose, 3]], exact=True).pvalue / 2
        expected = one_sided - stats.binom.pmf(rose, fell + rose, 0.5) / 2
    assert stratified_p_value(pairs) == pytest.approx(expected, rel=1e-9, abs=1e-25)


@pytest.mark.parametrize("seed", range(20))
def test_a_suite_has_the_mid_p_value_of_its_weighted_hypergeometric_sum(seed):
    dice = random.Random(seed)
    pairs = [random_pair(dice, 8) for _ in range(dice.randint(1, 50))]
    chances, observed = np.ones(1), 0
    for before, after in pairs:
        passed, total = before.passed + after.passed, before.total + after.total
        weight = 2 if 5 * passed >= 4 * total else 1
        term = np.zeros(weight * after.total + 1)
        term[::weight] = stats.hypergeom.pmf(range(after.total + 1), total, passed, after.total)
        chances, observed = np.convolve(chances, term), observed + weight * after.passed
    expected = chances[:observed].sum() + chances[observed] / 2
    assert stratified_p_value(pairs) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("cases", "tolerance"), [(60, 0.02), (400, 1e-9)])
def test_without_steady_cases_it_is_the_cochran_mantel_haenszel_test(cases, tolerance):
    """The smaller suite is summed exactly, so it only comes near the chi-squared p-value."""
    dice = random.Random(2)
    pairs = [
        CountPair(Count(dice.randint(7, 13), 20), Count(dice.randint(6, 13), 20))
        for _ in range(cases)
    ]
    two_sided = StratifiedTable([table(pair) for pair in pairs]).test_null_odds().pvalue
    assert stratified_p_value(pairs) == pytest.approx(two_sided / 2, rel=tolerance)


def test_cases_that_cannot_differ_say_nothing():
    never, always = Count(0, 5), Count(5, 5)
    assert stratified_p_value([CountPair(never, never), CountPair(always, always)]) == 0.5
