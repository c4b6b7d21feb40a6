"""The search names the guilty edits among noisy samples, and no others."""

import random

import pytest

from driftgate.bisection.search import EditSearch
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import CaseKey

KEYS = [CaseKey("s", str(number)) for number in range(10)]
RED = dict.fromkeys(KEYS, CountPair(Count(5, 5), Count(1, 5)))


def search(seed, rate, red=RED):
    """`rate` gives a case's pass rate under a mix of 8 edits, or None if the mix does not run."""
    dice, drawn = random.Random(seed), []

    def draw(mix, wanted):
        if rate(mix, 0) is None:
            return None
        drawn.extend(wanted.values())
        return {
            key: Count.of(dice.random() < rate(mix, int(key.case_id)) for _ in range(many))
            for key, many in wanted.items()
        }

    (running := EditSearch(8, red, draw)).run()
    return running.findings, sum(drawn)


def falls(is_broken):
    return 0.1 if is_broken else 0.9


SCENARIOS = {
    "one": (lambda mix, case: falls(5 in mix), [[5]]),
    "only together": (lambda mix, case: falls({1, 6} <= mix), [[1, 6]]),
    "each alone": (lambda mix, case: falls(bool({1, 6} & mix)), [[1], [6]]),
    "each its own cases": (lambda mix, case: falls((1, 6)[case % 2] in mix), [[1], [6]]),
    "needs an import": (lambda mix, _: None if mix & {0, 5} == {5} else falls(5 in mix), [[5]]),
    "bad luck": (lambda mix, case: 0.6, []),
    "the model": (lambda mix, case: 0.1, []),
}


@pytest.mark.parametrize(("rate", "guilty"), SCENARIOS.values(), ids=SCENARIOS)
def test_exactly_the_guilty_edits_are_named(rate, guilty):
    found = (search(seed, rate)[0] for seed in range(40))
    named = [sorted(sorted(each.edits) for each in findings.guilty) for findings in found]
    assert named.count(guilty) >= 39


def test_one_guilty_edit_costs_less_than_a_run_of_50_cases_of_5_samples():
    assert max(search(seed, SCENARIOS["one"][0])[1] for seed in range(40)) <= 250


def test_cases_that_fail_with_every_edit_undone_clear_the_change():
    assert search(1, SCENARIOS["the model"][0])[0].not_the_change == KEYS


def test_a_base_that_does_not_run_proves_nothing():
    findings, _ = search(1, lambda mix, case: 0.1 if mix else None)
    assert (findings.guilty, findings.not_the_change) == ([], [])
    assert findings.stopped == "the cases do not run with every edit undone"


def test_cases_that_fell_by_chance_are_not_laid_at_the_guilty_edit():
    red = RED | dict.fromkeys(KEYS[7:], CountPair(Count(5, 5), Count(4, 5)))
    findings, _ = search(1, lambda mix, case: falls(5 in mix and case < 7), red)
    assert (list(findings.guilty[0].cases), findings.by_chance) == (KEYS[:7], KEYS[7:])
