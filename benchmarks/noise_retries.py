"""How often the gate blocks a suite under `confirm`, with and without a real decline.

python -m benchmarks.noise_retries [--runs 2000] [--seed 1]

Only the agent is simulated. Retries, verdicts and the paired test are the product's.
"""

import argparse
import random
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.compare.statistics import wilson_interval
from driftgate.core.diagnostics import Location
from driftgate.core.redaction import Redactor
from driftgate.gate.bundle.contents import Manifest
from driftgate.gate.conclusion import UnconcludedRun, conclude
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.case import CaseRunner
from driftgate.llm.gateway import Gateway
from driftgate.results.baselines import BaseCase, BaseState
from driftgate.results.run import AssertResult, Attempt, CaseResult, RunContext
from driftgate.results.snapshot import CaseKey, Definition, Snapshot
from driftgate.runner.runtime import PlannedCase
from driftgate.runner.workers.pool import WorkerPool

NOISY, STABLE = (0.9,) * 30, (1.0,) * 270
BASE = NOISY + STABLE
"""Each case's chance of passing one try."""


class Scenario(NamedTuple):
    change: str
    chances: tuple[float, ...]
    confirm: int
    least: float
    most: float
    """The bounds on the share of runs that are blocked."""


SCENARIOS = (
    Scenario("none", BASE, 0, 0.93, 0.98),
    Scenario("none", BASE, 4, 0, 0.005),
    Scenario("one stable case always fails", (*BASE[:-1], 0.0), 4, 1, 1),
    Scenario("30 stable cases drop to 50%", BASE[:-30] + (0.5,) * 30, 4, 0.9, 1),
    Scenario("every case drops 5 points", tuple(chance - 0.05 for chance in BASE), 4, 0.8, 1),
)


@dataclass
class Tally:
    runs: int = 0
    blocked: int = 0
    by_a_case: int = 0
    by_paired_test: int = 0
    extra_tries: int = 0


def simulate(scenario: Scenario, runs: int, seed: int) -> Tally:
    """Compare each run of the change with a fresh base run, and count what blocks."""
    dice = random.Random(f"{seed} {scenario.change} {scenario.confirm}")
    base, changed = (_cases(each, scenario.confirm, dice) for each in (BASE, scenario.chances))
    host, tally = Host({}, Redactor({}), print), Tally(runs)
    with closing(WorkerPool(sys.executable, {})) as workers:
        case_runner = CaseRunner(RunSettings(), host, Gateway({}, host.redactor), workers)
        for _ in range(runs):
            base_state = _recorded([case_runner.run(case, None) for case in base])
            results = tuple(case_runner.run(case, None) for case in changed)
            run = conclude(
                UnconcludedRun("", RunContext(), Manifest(RunSettings()), results, base_state)
            ).run
            tally.blocked += run.verdict == "fail"
            tally.by_a_case += run.count("fail") > 0
            tally.by_paired_test += any(each.kind == "suite_declined" for each in run.findings)
            tally.extra_tries += sum(len(case.attempts) - 1 for case in results)
    return tally


def _cases(chances: Sequence[float], confirm: int, dice: random.Random) -> list[PlannedCase]:
    definition, place = Definition("suite.yaml", confirm=confirm), Location("suite.yaml")
    passed = Attempt(Snapshot(definition))
    failed = Attempt(Snapshot(definition), (AssertResult(0, "contains", "failed", "wrong"),))

    def case(number: int, chance: float) -> PlannedCase:
        key = CaseKey("suite", str(number))
        return PlannedCase(
            key, definition, place, lambda _: passed if dice.random() < chance else failed
        )

    return [case(number, chance) for number, chance in enumerate(chances)]


def _recorded(results: Sequence[CaseResult]) -> BaseState:
    cases = (BaseCase(case.key, case.definition, case.first_try_passed) for case in results)
    return BaseState(expected=tuple(cases))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="for each row")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    print(
        "| Change | `confirm` | Runs blocked (95% interval) | By a case | By the paired test "
        "| Extra tries a run |\n|---|---:|---:|---:|---:|---:|"
    )
    missed = []
    for scenario in SCENARIOS:
        tally = simulate(scenario, options.runs, options.seed)
        runs, (low, high) = tally.runs, wilson_interval(tally.blocked, tally.runs)
        print(
            f"| {scenario.change} | {scenario.confirm} "
            f"| {tally.blocked / runs:.2%} ({low:.2%} to {high:.2%}) "
            f"| {tally.by_a_case / runs:.2%} | {tally.by_paired_test / runs:.2%} "
            f"| {tally.extra_tries / runs:.1f} |",
            flush=True,
        )
        if not scenario.least <= tally.blocked / runs <= scenario.most:
            missed.append(f"{scenario.change} (confirm: {scenario.confirm})")
    if missed:
        sys.exit(f"outside its bounds: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
