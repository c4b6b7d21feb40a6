"""How often the gate blocks a noisy agent, with and without a real decline, and what it draws.

python -m benchmarks.noise [--runs 1000] [--seed 1] [WORD ...]

Only the agent is simulated. Each run is compared with a fresh baseline, and a sampled one is made
twice on the same outcomes: with all its samples, and stopping early. A WORD selects rows.
"""

import argparse
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from benchmarks.simulation import (
    ASSERTS,
    BROKEN_ON_REUSE,
    CRASH,
    FAIL,
    PASS,
    Outcomes,
    SimulatedCase,
    samples_drawn,
    simulate_run,
)
from driftgate.compare.statistics import wilson_interval
from driftgate.gate.settings import RunSettings
from driftgate.gate.tries.case_rules import Draw
from driftgate.results.baselines import BaseCase, BaseState
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey, Definition

TASKS = (0.0,) * 14 + (0.25,) * 12 + (0.5,) * 10 + (0.75,) * 4 + (1.0,) * 10
"""How often each of tau-bench's 50 airline tasks passed in its four published trials of GPT-4o."""
ROWS = (0.95,) * 300
RETRIED = (0.9,) * 30 + (1.0,) * 270
U_SHAPED = ()
"""In place of chances: 50, drawn anew for each run from Beta(0.3, 0.3)."""
FALSE_ALARMS = (0, 0.015)
MOST_POWER_LOST = 0.02


class Scenario(NamedTuple):
    change: str
    blocked: tuple[float, float]
    """The bounds on the share of runs that are blocked."""
    after: Sequence[float] | None = None
    before: Sequence[float] = TASKS
    """Each case's chance of passing a try."""
    samples: int | None = 5
    confirm: int = 0
    suites: int = 1
    """Each has all the cases."""
    tags: int = 0
    """The cases are dealt out among them in turn."""
    shards: int = 0
    reuse: Literal["off", "on", "mangled"] = "off"
    crashes: float = 0
    """The chance that a try raises, which none of the baseline's did."""
    is_unlucky: bool = False
    """Keep only the tenth of baselines that passed most often, and are hardest to live up to."""
    most_drawn: tuple[float, float] | None = None
    """The most samples that a run may draw on average: with all of them, and stopping early."""


def _scaled(points: int) -> list[float]:
    """Every task loses the same share of its passes."""
    return [chance * (1 - points / 100 * len(TASKS) / sum(TASKS)) for chance in TASKS]


def _shifted(points: int) -> list[float]:
    """Every task that ever passed loses the same number of points."""
    loss = points / 100 * len(TASKS) / sum(map(bool, TASKS))
    return [chance and chance - loss for chance in TASKS]


def _broken(chances: Sequence[float], count: int) -> tuple[float, ...]:
    return (*chances[:-count], *(0.0,) * count)


_STEADY, _STEADY_ROWS = (1.0,) * 30, (0.99,) * 100
_ONE_TAG_LOST = [chance if row % 15 else 0.0 for row, chance in enumerate(ROWS)]
_ALWAYS, _SURELY = (1, 1), (0.99, 1)
SAMPLED = (
    Scenario("None", FALSE_ALARMS, most_drawn=(265, 150)),
    Scenario("None, 10 suites", FALSE_ALARMS, suites=10),
    Scenario("None, 10 tags", FALSE_ALARMS, tags=10),
    Scenario("None, 3 shards", FALSE_ALARMS, shards=3),
    Scenario("None, against the unluckiest tenth of baselines", (0, 0.05), is_unlucky=True),
    Scenario("None, U-shaped rates", FALSE_ALARMS, before=U_SHAPED),
    Scenario("None, U-shaped rates, `samples: 3`", FALSE_ALARMS, before=U_SHAPED, samples=3),
    Scenario("None, U-shaped rates, `samples: 1`", FALSE_ALARMS, before=U_SHAPED, samples=1),
    Scenario("None, with reuse, after a green run of the base", (0, 0), reuse="on"),
    Scenario("With reuse, code mangles one passing sample", _ALWAYS, reuse="mangled"),
    Scenario("10 points worse", (0.75, 1), _scaled(10)),
    Scenario("10 points worse, every task by the same points", (0.75, 1), _shifted(10)),
    Scenario("15 points worse", (0.97, 1), _scaled(15)),
    Scenario("One case that always passed never does", _SURELY, _broken(TASKS, 1)),
    Scenario("The same, `samples: 3`", (0.95, 1), _broken(TASKS, 1), samples=3),
    Scenario("Every case broken", _ALWAYS, _broken(TASKS, 50), most_drawn=(300, 300)),
    Scenario("30 steady cases, `samples: 3`, one broken", _ALWAYS, _broken(_STEADY, 1), _STEADY, 3),
    Scenario(
        "30 steady cases, and the agent raises 1 time in 10", (0.97, 1), None, _STEADY, crashes=0.1
    ),
    Scenario("100 rows, 99% right before and after", FALSE_ALARMS, None, _STEADY_ROWS, 1),
    Scenario("The same, and 6 rows break", _SURELY, _broken(_STEADY_ROWS, 6), _STEADY_ROWS, 1),
    Scenario(
        "97 steady rows, and 3 that pass 1 time in 30",
        FALSE_ALARMS,
        before=(1.0,) * 97 + (1 / 30,) * 3,
        samples=1,
    ),
    Scenario("300 rows in 15 tags, 95% right", FALSE_ALARMS, None, ROWS, 1, tags=15),
    Scenario("The same, and one tag falls to none right", _SURELY, _ONE_TAG_LOST, ROWS, 1, tags=15),
)
_RETRYING = {"before": RETRIED, "samples": None, "confirm": 4}
UNSAMPLED = (
    Scenario("None, without `confirm`", (0.93, 0.98), before=RETRIED, samples=None),
    Scenario("None", (0, 0.005), **_RETRYING),
    Scenario("One steady case always fails", _ALWAYS, _broken(RETRIED, 1), **_RETRYING),
    Scenario("30 steady cases drop to 50%", (0.9, 1), RETRIED[:-30] + (0.5,) * 30, **_RETRYING),
    Scenario("Every case drops 5 points", (0.8, 1), [p - 0.05 for p in RETRIED], **_RETRYING),
)


@dataclass
class Tally:
    runs: int = 0
    blocked: int = 0
    drawn: int = 0

    def add(self, run: RunResult) -> None:
        self.runs += 1
        self.blocked += run.verdict != "pass"
        self.drawn += samples_drawn(run)


def simulate(scenario: Scenario, runs: int, seed: int) -> tuple[Tally, Tally]:
    """Tally so many runs with all their samples, and the same runs stopping early."""
    dice = random.Random(f"{seed} {scenario.change}")
    full, early, cases = Tally(), Tally(), _cases(scenario)
    bases = _bases(scenario, runs, dice)
    while full.runs < runs:
        before, passes = next(bases)
        blessed = [case(count) for case, count in zip(cases, passes, strict=True)]
        after = [*scenario.after] * scenario.suites if scenario.after else before
        outcomes = _by_chance(blessed, after, scenario.crashes, dice)
        base_state = BaseState()
        if not scenario.samples:
            tried = zip(blessed, passes, strict=True)
            base_state = BaseState(
                expected=tuple(BaseCase(c.key, c.definition, bool(count)) for c, count in tried)
            )
        run = simulate_run(blessed, outcomes, base_state=base_state, shards=scenario.shards)
        if scenario.reuse != "off":
            if run.verdict != "pass":
                continue
            outcomes = _reused(run, dice, is_mangled=scenario.reuse == "mangled")
            run = simulate_run(blessed, outcomes)
        full.add(run)
        # One sample leaves nothing to save, a shard never stops early, and reuse runs them all.
        may_stop = (scenario.samples or 1) > 1 and not scenario.shards and scenario.reuse == "off"
        early.add(
            simulate_run(blessed, outcomes, RunSettings(stop_early=True)) if may_stop else run
        )
    return full, early


def _cases(scenario: Scenario) -> list[Callable[[int], SimulatedCase]]:
    """List a function for each case, which gives it with a baseline of so many passes."""

    def case(suite: int, number: int) -> Callable[[int], SimulatedCase]:
        tags = (f"tag-{number % scenario.tags}",) if scenario.tags else ()
        settings = {"samples": scenario.samples, "confirm": scenario.confirm, "tags": tags}
        definition = Definition("suite", asserts=ASSERTS[:1], **settings)
        new = SimulatedCase(CaseKey(f"suite-{suite}", str(number)), definition)

        @cache
        def blessed(passes: int) -> SimulatedCase:
            first = simulate_run([new], lambda _, draw: PASS if draw.number <= passes else FAIL)
            return new.blessed(first.cases[0])

        return blessed

    count = len(scenario.before or TASKS)
    return [case(suite, number) for suite in range(scenario.suites) for number in range(count)]


def _bases(
    scenario: Scenario, runs: int, dice: random.Random
) -> Iterator[tuple[list[float], list[int]]]:
    """Yield each case's chance on the base, with how many samples it passed there."""

    def fresh() -> tuple[list[float], list[int]]:
        chances = [*scenario.before] * scenario.suites or [
            dice.betavariate(0.3, 0.3) for _ in TASKS
        ]
        tries = range(scenario.samples or 1)
        return chances, [sum(dice.random() < chance for _ in tries) for chance in chances]

    if scenario.is_unlucky:
        return iter(sorted((fresh() for _ in range(10 * runs)), key=lambda b: sum(b[1]))[-runs:])
    return iter(fresh, None)


def _by_chance(
    cases: Sequence[SimulatedCase], chances: Sequence[float], crashes: float, dice: random.Random
) -> Outcomes:
    chance_of = {case.key: chance for case, chance in zip(cases, chances, strict=True)}

    @cache
    def outcome(key: CaseKey, draw: Draw) -> str:
        if crashes and dice.random() < crashes:
            return CRASH
        return PASS if dice.random() < chance_of[key] else FAIL

    return outcome


def _reused(base: RunResult, dice: random.Random, *, is_mangled: bool) -> Outcomes:
    """Answer from the base's run. A sample that it lacks would be a model call."""
    passed = {
        (case.key, sample.number): sample.passed
        for case in base.cases
        for sample in (*case.sampling.samples, *case.sampling.further)
    }
    planned = [
        (c.key, each.number) for c in base.cases for each in c.sampling.samples if each.passed
    ]
    mangled = dice.choice(planned) if is_mangled else None

    def outcome(key: CaseKey, draw: Draw) -> str:
        if (key, draw.number) not in passed and not mangled:
            sys.exit(f"sample {draw.number} of {key} called the model, though nothing changed")
        if (key, draw.number) == mangled:
            return BROKEN_ON_REUSE
        return PASS if passed.get((key, draw.number)) else FAIL

    return outcome


def misses(scenario: Scenario, full: Tally, early: Tally) -> Iterator[str]:
    """Say which of its targets a scenario misses."""
    (least, most), runs = scenario.blocked, full.runs
    if not least <= full.blocked / runs <= most or early.blocked / runs > most:
        yield "the share of runs blocked"
    if least and (full.blocked - early.blocked) / runs > MOST_POWER_LOST:
        yield "the power lost by stopping early"
    bounds = zip((full, early), scenario.most_drawn or (), strict=False)
    if any(tally.drawn / runs > bound for tally, bound in bounds):
        yield "the samples drawn"


def _row(scenario: Scenario, full: Tally, early: Tally) -> str:
    (low, high), runs = wilson_interval(full.blocked, full.runs), full.runs
    cells = [f"{full.blocked / runs:.2%} ({low:.2%} to {high:.2%})", f"{full.drawn / runs:,.0f}"]
    if scenario.samples:
        cells += [f"{early.blocked / runs:.2%}", f"{early.drawn / runs:,.0f}"]
    return f"| {scenario.change} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("words", nargs="*", default=[""], metavar="WORD")
    options = parser.parse_args()

    missed = []
    for scenarios, columns in (
        (SAMPLED, ["Samples", "Blocked, stopping early", "Samples"]),
        (UNSAMPLED, ["Tries"]),
    ):
        columns = ["Runs blocked (95% interval)", *columns]
        print(f"\n| Change | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
        for scenario in scenarios:
            if any(word in scenario.change for word in options.words):
                tallies = simulate(scenario, options.runs, options.seed)
                print(_row(scenario, *tallies), flush=True)
                missed += (f"{scenario.change}: {what}" for what in misses(scenario, *tallies))
    if missed:
        sys.exit("\n".join(["Outside its bounds:", *missed]))


if __name__ == "__main__":
    main()
