"""Thousands of runs of the 50 airline tasks under `actions`, on the gate's own rules.

Only the agent and the store are left out. `--runs` repeats a few through the real command.
"""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

from benchmarks.simulation import SimulatedCase, simulate_run
from benchmarks.unchanged.data import PATTERNS, Call, Conversation
from driftgate.gate.tries.case_rules import Draw
from driftgate.results.attempt import Attempt, Sample
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey, Definition, Snapshot, ToolCall

STRAY = Call("cancel_reservation", {"reservation_id": "ZZZZZZ"}, "{}")
"""What a task that acts otherwise does besides."""
_DEFINITION = Definition("s.yaml", samples=3, unchanged=("actions",), actions=PATTERNS)


@dataclass(frozen=True)
class _Task(SimulatedCase):
    conversations: Sequence[Conversation] = ()
    _compared: dict = field(default_factory=dict, init=False)

    def _sample(self, draw: Draw, outcome: tuple[int, bool]) -> Sample:
        seen = outcome, draw.number % 3
        if seen not in self._compared:
            trial, strays = outcome
            calls = self.conversations[trial].calls + [STRAY] * strays
            made = tuple(ToolCall(c.name, c.args, "agent", 1, c.result) for c in calls)
            snapshot = Snapshot(self.definition, tool_calls=made)
            self._compared[seen] = (
                Attempt(snapshot),
                self.held and self.held.compare(snapshot, None, draw.number),
            )
        return Sample(draw.number, *self._compared[seen])


def red_runs(
    tasks: dict[int, list[Conversation]], shares: Sequence[float], runs: int, dice: random.Random
) -> Counter[float]:
    """Count the red runs for each share of tasks that act otherwise, each on a fresh baseline."""
    fresh = [
        _Task(CaseKey("airline", str(task)), _DEFINITION, conversations=own)
        for task, own in tasks.items()
    ]
    blessed, red = {}, Counter()

    def run(cases: Sequence[_Task], broken: Collection[_Task] = ()) -> tuple[RunResult, object]:
        keys = {case.key for case in broken}
        trial = cache(lambda key, number: dice.randrange(4))
        return simulate_run(cases, lambda key, draw: (trial(key, draw.number), key in keys)), trial

    for _ in range(runs):
        first, trial = run(fresh)
        cases = []
        for case, result in zip(fresh, first.cases, strict=True):
            drawn = case.key, *sorted(trial(case.key, number) for number in (1, 2, 3))
            if drawn not in blessed:
                blessed[drawn] = case.blessed(result)
            cases.append(blessed[drawn])
        for share in shares:
            red[share] += (
                run(cases, dice.sample(cases, round(share * len(cases))))[0].verdict == "fail"
            )
    return red
