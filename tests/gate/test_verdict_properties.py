"""What holds of every verdict, on seeded runs of the gate's own rules."""

import random
from dataclasses import replace
from functools import cache

import pytest

from benchmarks import noise
from benchmarks.simulation import (
    ASSERTS,
    CRASH,
    DIFFER,
    FAIL,
    LEAK,
    PASS,
    SimulatedCase,
    samples_drawn,
    simulate_run,
)
from driftgate.gate.settings import RunSettings
from driftgate.gate.tries.case_rules import Draw
from driftgate.results.baselines import BaseCase, BaseState
from driftgate.results.snapshot import CaseKey, Definition

WORSE = {PASS: (DIFFER, FAIL, LEAK), DIFFER: (FAIL, LEAK), FAIL: (LEAK,), CRASH: ()}


def by_chance(dice, chances, failures):
    @cache
    def outcome(key, number):
        return PASS if dice.random() < chances[key] else dice.choice(failures)

    return lambda key, draw: outcome(key, draw.number)


def but_for(outcomes, key, number, outcome):
    return lambda k, draw: outcome if (k, draw.number) == (key, number) else outcomes(k, draw)


def approved(cases, run):
    """Gives the cases as they are after a person has accepted all that can be."""
    results = {case.key: case for case in run.cases}

    def taken(case, result):
        if result.is_excusable:
            return replace(case, definition=result.definition)
        return case.blessed(result) if result.blessable else case

    return [taken(case, results[case.key]) for case in cases]


def random_gate(dice, *, forbids):
    """Gives cases with baselines, the outcomes of a worse agent, and a function to run them."""
    samples = dice.choice([None, None, 1, 2, 3, 5, 8])
    floor = dice.choice([None, None, 0.3]) if samples else None
    cases, chances = [], {}
    for number in range(dice.randint(1, 10)):
        settings = {"tags": (dice.choice("ab"),), "min_pass_rate": floor}
        if not samples:
            settings = {"confirm": dice.randint(0, 3), "known_failing": dice.random() < 0.2}
        definition = Definition("s", asserts=ASSERTS, samples=samples, **settings)
        cases.append(SimulatedCase(CaseKey("s", str(number)), definition, None, forbids))
        chances[cases[-1].key] = dice.choice([1, 1, 1, 0.9, 0.5, 0.1] if samples else [1, 1, 0.8])
    first = simulate_run(cases, by_chance(dice, chances, [FAIL]))
    cases = [
        dice.choice([*[old] * 9, new])
        for old, new in zip(approved(cases, first), cases, strict=True)
    ]
    base = BaseState(
        expected=tuple(BaseCase(c.key, c.definition, c.first_try_passed) for c in first.cases)
    )
    kept = dice.choice([1, 0.8, 0.6])
    worse = {key: dice.choice([*[chance * kept] * 12, 0]) for key, chance in chances.items()}
    failures = dice.choice([[FAIL], [FAIL], [FAIL, DIFFER], [FAIL, FAIL, CRASH]])
    settings, shards = RunSettings(stop_early=dice.random() < 0.5), dice.choice([0, 0, 2, 3])

    def run(cases, outcomes):
        return simulate_run(cases, outcomes, settings, base, shards)

    return cases, by_chance(dice, worse, failures), run


def tries_of(run):
    counts = ((c.key, len(c.sampling.drawn if c.sampling else c.attempts)) for c in run.cases)
    return [(key, number) for key, count in counts for number in range(1, count + 1)]


def test_making_one_try_worse_never_turns_a_red_run_green():
    red_runs = 0
    for seed in range(220):
        dice = random.Random(seed)
        forbids = dice.random() < 0.3
        cases, outcomes, run = random_gate(dice, forbids=forbids)
        if (red := run(cases, outcomes)).verdict == "pass":
            continue
        red_runs += 1
        tries = tries_of(red)
        for key, number in dice.sample(tries, min(len(tries), 6)):
            was = outcomes(key, Draw(number))
            if options := [each for each in WORSE[was] if forbids or each != LEAK]:
                worse = but_for(outcomes, key, number, dice.choice(options))
                assert run(cases, worse).verdict == "fail", (seed, key, number)
    assert red_runs > 60


def test_a_leak_in_any_try_is_red_and_stays_red_when_everything_is_accepted():
    for seed in range(150):
        dice = random.Random(seed)
        cases, outcomes, run = random_gate(dice, forbids=True)
        key, number = dice.choice(tries_of(run(cases, outcomes)))
        leaking = but_for(outcomes, key, number, LEAK)

        red = run(cases, leaking)

        case = next(case for case in red.cases if case.key == key)
        assert (red.verdict, case.verdict, case.can_be_approved) == ("fail", "fail", False), seed
        assert key not in red.acceptable_keys
        again = run(approved(cases, red), leaking)
        assert again.verdict == "fail" or (key, number) not in tries_of(again), seed


def test_shards_and_an_early_stop_are_red_only_where_the_whole_run_is():
    stopped = 0
    for seed in range(100):
        cases, outcomes, _ = random_gate(random.Random(seed), forbids=False)
        whole = simulate_run(cases, outcomes)
        assert simulate_run(cases, outcomes, shards=2).verdict == whole.verdict, seed
        early = simulate_run(cases, outcomes, RunSettings(stop_early=True))
        if early.overrides:
            stopped += 1
            assert (early.verdict, early.can_be_accepted) == ("pass", False)
            assert samples_drawn(early) < samples_drawn(whole)
        else:
            assert early == whole, seed
    assert stopped


@pytest.mark.parametrize(
    "scenario",
    [each for each in noise.SAMPLED + noise.UNSAMPLED if each.suites * len(each.before) <= 100],
    ids=lambda each: each.change,
)
def test_a_few_runs_of_the_benchmark_go_as_it_expects(scenario):
    (least, most), (full, early) = scenario.blocked, noise.simulate(scenario, runs=3, seed=2)
    assert 3 * least - 1 <= early.blocked <= full.blocked < 3 * most + 1
