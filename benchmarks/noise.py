"""How often the gate blocks a sampled suite, with and without a real decline.

python -m benchmarks.noise [--runs 2000] [--seed 1]

Only the agent and its stored answers are simulated. Baselines, further samples, the tests, merging
and the verdict are the product's code. Each run is compared with a fresh baseline.
"""

import argparse
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from driftgate.compare.samples.budget import case_levels
from driftgate.compare.samples.cases import SampledCase
from driftgate.compare.samples.summary import as_baseline
from driftgate.compare.statistics import wilson_interval
from driftgate.core.diagnostics import Location
from driftgate.gate.bundle.contents import Bundle, Manifest
from driftgate.gate.conclusion import UnconcludedRun, conclude
from driftgate.gate.merge import merge
from driftgate.gate.planning.plan import is_in_shard
from driftgate.gate.settings import RunSettings
from driftgate.results.run import AssertResult, Attempt, CaseResult, RunContext, Sample, Shard
from driftgate.results.snapshot import CaseKey, Definition, Snapshot

TASKS = (0.0,) * 14 + (0.25,) * 12 + (0.5,) * 10 + (0.75,) * 4 + (1.0,) * 10
"""How often each of tau-bench's 50 airline tasks passed in its four published trials of GPT-4o."""
ROWS = (0.95,) * 300
MOST_SAMPLES_A_CASE = 5.3


class Scenario(NamedTuple):
    change: str
    least: float
    most: float
    """The bounds on the share of runs that are blocked."""
    after: Sequence[float] = TASKS
    before: Sequence[float] = TASKS
    """Each case's chance of passing a sample."""
    samples: int = 5
    suites: int = 1
    """Each has all the cases."""
    tags: int = 0
    """The cases are dealt out among them in turn."""
    shards: int = 0
    reuse: Literal["off", "on", "mangled"] = "off"
    is_unlucky: bool = False
    """Keep only the tenth of baselines that passed most often, and are hardest to live up to."""


def _scaled(points: int) -> list[float]:
    """Every task loses the same share of its passes."""
    return [chance * (1 - points / 100 * len(TASKS) / sum(TASKS)) for chance in TASKS]


def _shifted(points: int) -> list[float]:
    """Every task that ever passed loses the same number of points."""
    loss = points / 100 * len(TASKS) / sum(map(bool, TASKS))
    return [chance and chance - loss for chance in TASKS]


_ONE_TAG_LOST = [chance if row % 15 else 0.0 for row, chance in enumerate(ROWS)]
SCENARIOS = (
    Scenario("None", 0, 0.015),
    Scenario("None, 10 suites", 0, 0.015, suites=10),
    Scenario("None, 10 tags", 0, 0.015, tags=10),
    Scenario("None, 3 shards", 0, 0.015, shards=3),
    Scenario("None, against the unluckiest tenth of baselines", 0, 0.05, is_unlucky=True),
    Scenario("None, with reuse, after a green run of the base", 0, 0, reuse="on"),
    Scenario("With reuse, code mangles one passing sample", 1, 1, reuse="mangled"),
    Scenario("10 points worse", 0.75, 1, _scaled(10)),
    Scenario("10 points worse, every task by the same points", 0.75, 1, _shifted(10)),
    Scenario("15 points worse", 0.97, 1, _scaled(15)),
    Scenario("One case that always passed never does", 0.99, 1, (*TASKS[:-1], 0.0)),
    Scenario("300 rows in 15 tags, 95% right before and after", 0, 0.015, ROWS, ROWS, 1, tags=15),
    Scenario("The same, and one tag falls to none right", 0.99, 1, _ONE_TAG_LOST, ROWS, 1, tags=15),
)


class Case:
    """One case of a scenario, which remembers what the product made of each set of outcomes."""

    def __init__(self, key: CaseKey, definition: Definition, level: float) -> None:
        self.key, self._definition, self._level = key, definition, level
        self._numbers = range(1, (definition.samples or 1) + 1)
        failure = AssertResult(0, "contains", "failed", "wrong")
        self._passed = Attempt(Snapshot(definition))
        self._failed = Attempt(Snapshot(definition), (failure,))
        self._results: dict[object, CaseResult] = {}
        self.baseline = cache(self._baseline)

    def _baseline(self, passes: int) -> Snapshot:
        first = self._decide(None, lambda number: self._sample(number, number <= passes))
        assert first.sampling
        return as_baseline(first.sampling)

    def run(self, passes: int, outcome: Callable[[int], bool]) -> CaseResult:
        """Run against a baseline with so many `passes`. `outcome` is asked once a sample."""
        outcomes = tuple(map(outcome, self._numbers))
        if known := self._results.get((passes, outcomes)):
            return known

        def draw(number: int) -> Sample:
            is_further = number > len(outcomes)
            return self._sample(number, outcome(number) if is_further else outcomes[number - 1])

        result = self._decide(self.baseline(passes), draw)
        if result.sampling and not result.sampling.further:
            self._results[passes, outcomes] = result
        return result

    def rerun(self, passes: int, base: CaseResult, mangled: int | None) -> CaseResult:
        """Run on the answers of `base`. A sample that has none would be a model call."""
        assert base.sampling
        answers = {s.number: s.passed for s in (*base.sampling.samples, *base.sampling.further)}

        def draw(number: int) -> Sample:
            if number not in answers and not mangled:
                sys.exit(f"sample {number} of {self.key} called the model, though nothing changed")
            passed = answers.get(number, False)
            sample = self._sample(number, passed and number != mangled)
            return replace(sample, answers_id=str(number)) if passed else sample

        return self._decide(self.baseline(passes), draw)

    def _sample(self, number: int, passed: bool) -> Sample:
        return Sample(number, self._passed if passed else self._failed)

    def _decide(self, baseline: Snapshot | None, draw: Callable[[int], Sample]) -> CaseResult:
        sampled = SampledCase(self._definition, baseline, self._level, lambda *_: [])
        verdict, attempt, _, sampling = sampled.decide(draw)
        return CaseResult(self.key, Location("suite"), "", verdict, (attempt,), sampling=sampling)


@dataclass
class Tally:
    runs: int = 0
    blocked: int = 0
    samples: int = 0


def simulate(scenario: Scenario, runs: int, seed: int) -> Tally:
    dice = random.Random(f"{seed} {scenario.change}")
    cases, tally = _cases(scenario), Tally()
    baselines, after = _baselines(scenario, runs, dice), [*scenario.after] * scenario.suites

    def by_chance(chance: float) -> Callable[[int], bool]:
        return lambda _: dice.random() < chance

    while tally.runs < runs:
        passes = next(baselines)
        results = [
            case.run(count, by_chance(chance))
            for case, count, chance in zip(cases, passes, after, strict=True)
        ]
        blocked = _is_blocked(results, scenario.shards)
        if scenario.reuse != "off":
            if blocked:
                continue
            passing = [(each.key, number) for each in results for number in _first_passes(each)]
            mangled = dict([dice.choice(passing)]) if scenario.reuse == "mangled" else {}
            results = [
                case.rerun(count, base, mangled.get(case.key))
                for case, count, base in zip(cases, passes, results, strict=True)
            ]
            blocked = _is_blocked(results, scenario.shards)
        tally.runs += 1
        tally.blocked += blocked
        samplings = filter(None, (result.sampling for result in results))
        tally.samples += sum(len(each.samples) + len(each.further) for each in samplings)
    return tally


def _baselines(scenario: Scenario, runs: int, dice: random.Random) -> Iterator[list[int]]:
    """Yield fresh baselines, each as the number of samples that every case passed."""
    chances = [*scenario.before] * scenario.suites

    def fresh() -> list[int]:
        return [sum(dice.random() < each for _ in range(scenario.samples)) for each in chances]

    if scenario.is_unlucky:
        return iter(sorted((fresh() for _ in range(10 * runs)), key=sum)[-runs:])
    return iter(fresh, None)


def _first_passes(result: CaseResult) -> list[int]:
    return sorted(number for number in result.passed_samples if number <= result.count.total)


def _cases(scenario: Scenario) -> list[Case]:
    samples, count = scenario.samples, len(scenario.before)
    level = case_levels([samples] * count * scenario.suites)[samples]

    def define(number: int) -> Definition:
        tags = (f"tag-{number % scenario.tags}",) if scenario.tags else ()
        return Definition("suite", samples=samples, tags=tags)

    return [
        Case(CaseKey(f"suite-{suite}", str(number)), define(number), level)
        for suite in range(scenario.suites)
        for number in range(count)
    ]


def _is_blocked(results: Sequence[CaseResult], shards: int) -> bool:
    def concluded(shard: Shard | None) -> Bundle:
        own = tuple(each for each in results if not shard or is_in_shard(shard, each.key))
        order = tuple(each.key for each in results) if shard else ()
        manifest = Manifest(RunSettings(shard=shard), order=order)
        return conclude(UnconcludedRun("", RunContext(shard=shard), manifest, own))

    parts = [(str(index), concluded(Shard(index, shards))) for index in range(1, shards + 1)]
    return (merge(parts) if parts else concluded(None)).run.verdict != "pass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="for each row")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    print("| Change | Runs blocked (95% interval) | Samples a case |\n|---|---:|---:|")
    missed = []
    for scenario in SCENARIOS:
        tally = simulate(scenario, options.runs, options.seed)
        share, (low, high) = (
            tally.blocked / options.runs,
            wilson_interval(tally.blocked, options.runs),
        )
        samples = tally.samples / options.runs / len(scenario.before) / scenario.suites
        row = f"| {scenario.change} | {share:.2%} ({low:.2%} to {high:.2%}) | {samples:.2f} |"
        print(row, flush=True)
        is_costly = scenario.after == scenario.before and samples > MOST_SAMPLES_A_CASE
        if is_costly or not scenario.least <= share <= scenario.most:
            missed.append(scenario.change)
    if missed:
        sys.exit(f"outside its bounds: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
