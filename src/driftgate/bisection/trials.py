"""Runs the regressed cases under a mix of edits. The scratch copy is the working directory."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from driftgate.bisection.edits import Edit
from driftgate.bisection.scratch import Scratch
from driftgate.bisection.search import Mix
from driftgate.compare.cases import with_spending
from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.core.parallel import Stop, in_parallel
from driftgate.gate.planning.plan import Plan, plan_run
from driftgate.gate.recording.answers import StoredAnswers
from driftgate.gate.recording.traffic import open_traffic
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.case_rules import MOST_REDRAWS, Draw, Drawn, SingleCase
from driftgate.gate.tries.case_runner import CaseRunner
from driftgate.gate.tries.sampled_case import Case, SampledCase
from driftgate.llm.replay.recording import Recording
from driftgate.results.attempt import Sample
from driftgate.results.changes import Comparison
from driftgate.results.run import CaseResult
from driftgate.results.samples import Count
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending
from driftgate.runner.workers.pool import WorkerPool

_FIRST_FRESH_SAMPLE = 1_000_000
"""No stored run has a sample of this number, so it gets none of their answers."""


@dataclass
class Trials:
    """`settings.python` is the path of the Python for the user's code, if there is any."""

    scratch: Scratch
    edits: Sequence[Edit]
    cases: Mapping[CaseKey, CaseResult]
    base_answers: Recording | None
    settings: RunSettings
    host: Host
    spending: Spending = field(default_factory=Spending)
    samples: int = 0
    reached: set[CaseKey] = field(default_factory=set)
    """The cases in which some edit was seen to change a request."""

    def __post_init__(self) -> None:
        self._recordings: list[Recording] = []
        self._drawn: Counter[tuple[Mix, CaseKey]] = Counter()
        self._repeats = count(1)
        self._broken_by_code: dict[CaseKey, list[int]] = {}
        self._crashes = {
            sample.crash for case in self.cases.values() for sample in _samples_of(case)
        }

    def draw(self, mix: Mix, wanted: Mapping[CaseKey, int]) -> dict[CaseKey, Count] | None:
        """Draw more samples of some cases. Gives None if the mix does not run. Raises Stop."""
        self._look_for_broken_code([key for key in wanted if key not in self._broken_by_code])
        counts = dict.fromkeys(wanted, Count(0, 0))
        missing = [key for key, many in wanted.items() for _ in range(many)]
        for _ in range(1 + MOST_REDRAWS):
            tries = self._run(mix, [(key, self._next_draw(mix, key)) for key in missing])
            if tries is None:
                return None
            unusable = []
            for key, drawn in zip(missing, tries, strict=True):
                # The base is drawn first, so a mix that asks what it asked makes no call.
                if mix and drawn.is_live:
                    self.reached.add(key)
                if drawn.sample.attempt.lost or self._is_new_crash(drawn.sample):
                    unusable.append((key, drawn.sample.attempt))
                else:
                    counts[key] += Count.of([drawn.sample.passed])
            if not (missing := [key for key, _ in unusable]):
                return counts
        if outage := next((each.error for _, each in unusable if each.lost), None):
            raise Stop(outage)
        return None

    def _is_new_crash(self, sample: Sample) -> bool:
        """Whether it crashed as the red run did not, as when half of a renaming is undone."""
        return sample.crash is not None and sample.crash not in self._crashes

    def _next_draw(self, mix: Mix, key: CaseKey) -> Draw:
        """Number a mix's samples as every other mix's, so that equal requests share an answer."""
        drawn = self._drawn[mix, key]
        self._drawn[mix, key] += 1
        if stored := self._broken_by_code[key]:
            return Draw(stored[drawn % len(stored)], repeats=next(self._repeats))
        return Draw(_FIRST_FRESH_SAMPLE + drawn)

    def _look_for_broken_code(self, keys: Sequence[CaseKey]) -> None:
        """Find the samples that now fail on the answers that passed. Those need no model."""
        whole = frozenset(range(len(self.edits)))
        self._broken_by_code |= {key: [] for key in keys}
        waiting = {key: self._passed_on_base(key) for key in keys}
        while draws := [(k, Draw(left.pop(), repeats=1)) for k, left in waiting.items() if left]:
            for (key, draw), drawn in zip(draws, self._run(whole, draws) or (), strict=False):
                if drawn.is_live:
                    waiting[key].clear()
                elif not drawn.sample.passed:
                    self._broken_by_code[key].append(draw.number)

    def _passed_on_base(self, key: CaseKey) -> list[int]:
        stored = self.base_answers or Recording()
        outcome = stored.outcomes.get(key)
        return list(outcome.passed if outcome else stored.samples.get(key) or [1])

    def _run(self, mix: Mix, draws: Sequence[tuple[CaseKey, Draw]]) -> list[Drawn] | None:
        self.scratch.undo([edit for number, edit in enumerate(self.edits) if number not in mix])
        try:
            plan = plan_run(self.settings.paths, self.host)
        except NoVerdict:
            return None
        limit, host = self.settings.max_cost, self.host
        left = None if limit is None else max(limit - (self.spending.spent or 0), 0)
        settings = replace(self.settings, max_cost=left)
        answers = StoredAnswers(reusable=lambda: self.base_answers, own=lambda: self._recordings)
        traffic = open_traffic(settings, host.redactor, partial=True, answers=answers)
        runner = CaseRunner(settings, host, traffic.gateway(host.environment, host.redactor))
        with closing(WorkerPool(settings.python or sys.executable, host.environment)) as workers:
            ended = in_parallel(draws, partial(self._try, plan, runner, workers), settings.parallel)
        self.spending += traffic.spending
        self.samples += len(ended.results)
        self._recordings.append(traffic.for_bundle())
        if ended.interrupted:
            raise Stop(Diagnostic("the search was interrupted"))
        if ended.stop:
            is_spent = limit is not None and (self.spending.spent or 0) >= limit
            raise Stop(Diagnostic(f"the budget of ${limit:g} ran out") if is_spent else ended.stop)
        return [drawn for _, drawn in sorted(ended.results.items())]

    def _try(
        self, plan: Plan, runner: CaseRunner, workers: WorkerPool, wanted: tuple[CaseKey, Draw]
    ) -> Drawn:
        """Make one try, and hold it to the red run's baseline as the gate does."""
        key, draw = wanted
        red, planned = self.cases[key], plan.cases[key]
        assert red.baseline
        start = key, red.location, planned.definition, red.run_id, red.baseline
        held = SampledBaseline(red.baseline.snapshot, planned.definition)
        case: Case = SampledCase(*start, held=held) if red.sampling else SingleCase(*start)
        drawn = runner.draw(planned, case, draw, workers)
        if not isinstance(case, SampledCase):
            return drawn
        sample = runner.scored(case, drawn.sample)
        if broke_a_mean(red):
            spent = with_spending(Comparison(), red.baseline.snapshot, sample.attempt.snapshot)
            sample = replace(sample, comparison=spent)
        return drawn._replace(sample=sample)


def broke_a_mean(case: CaseResult) -> bool:
    """Whether a sampled case is red for its mean cost or latency, and not for its samples."""
    return bool(case.sampling and not case.sampling.faults and case.changes.broken)


def _samples_of(case: CaseResult) -> Sequence[Sample]:
    if case.sampling:
        return case.sampling.drawn
    return [Sample(number, attempt) for number, attempt in enumerate(case.attempts, 1)]
