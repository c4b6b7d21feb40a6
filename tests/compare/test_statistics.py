"""The p-values, against SciPy's and statsmodels'."""

import random
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from driftgate.compare.statistics import (
    fisher_p_value,
    paired_test,
    stratified_p_value,
    wilson_interval,
)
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
    assert paired_test(fell, rose).p_value == pytest.approx(expected, rel=1e-9, abs=1e-25)


@pytest.mark.parametrize(("rose", "fell"), [(0, 7), (1, 9), (2, 12), (5, 17), (10, 25)])
def test_how_many_first_tries_must_newly_fail(rose, fell):
    assert [paired_test(each, rose).declined for each in (fell - 1, fell)] == [False, True]


def summed_by_scipy(pairs):
    chances, observed = np.ones(1), 0
    for before, after in pairs:
        failed, total = before.failed + after.failed, before.total + after.total
        term = np.zeros(after.total + 3)
        for here in range(min(failed, after.total) + 1):
            score = here + (here > 0) - (failed > here)
            term[score + 1] += stats.hypergeom.pmf(here, total, failed, after.total)
        chances = np.convolve(chances, term)
        observed += after.failed + (after.failed > 0) - (before.failed > 0) + 1
    return chances[observed + 1 :].sum() + chances[observed] / 2


@pytest.mark.parametrize("seed", range(10))
def test_a_suite_has_the_mid_p_value_of_the_sum_of_its_cases_scores(seed):
    dice = random.Random(seed)
    pairs = [random_pair(dice, 8) for _ in range(dice.randint(1, 50))]
    assert stratified_p_value(pairs) == pytest.approx(summed_by_scipy(pairs), rel=1e-9)


def test_a_large_suite_comes_near_its_exact_p_value():
    fell, rose = 1900, 1750
    exact = stats.binom.sf(fell, fell + rose, 0.5) + stats.binom.pmf(fell, fell + rose, 0.5) / 2
    assert paired_test(fell, rose).p_value == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(("before", "after"), [(1, 5), (2, 2), (3, 3), (5, 5), (5, 3)])
def test_one_more_failure_never_makes_a_fall_less_significant(before, after):
    def p_value(failures):
        return stratified_p_value(
            CountPair(Count(before - old, before), Count(after - new, after))
            for old, new in failures
        )

    cases = list(product(range(min(before, 2) + 1), range(after + 1)))
    tried = 0
    for failures in combinations_with_replacement(cases, 3):
        suite = [*failures, (0, after), (0, after)]
        if (p := p_value(suite)) <= 0.01:
            for at, (old, new) in enumerate(failures):
                worse = [*suite[:at], (old, min(new + 1, after)), *suite[at + 1 :]]
                assert p_value(worse) <= p * (1 + 1e-9), (suite, at)
                tried += 1
    assert tried


def test_cases_that_cannot_differ_say_nothing():
    never, always = Count(0, 5), Count(5, 5)
    assert stratified_p_value([CountPair(never, never), CountPair(always, always)]) == 0.5


@given(st.integers(1, 200_000), st.floats(0, 1))
def test_the_interval_ends_where_the_score_test_starts_to_reject(total, share):
    passed = round(share * total)
    rate = passed / total

    def edge(outside):
        inside = rate
        for _ in range(40):
            p = (inside + outside) / 2
            is_inside = (rate - p) ** 2 * total <= 1.96**2 * p * (1 - p)
            inside, outside = (p, outside) if is_inside else (inside, p)
        return inside

    assert wilson_interval(passed, total) == pytest.approx((edge(0), edge(1)), abs=2e-5)
