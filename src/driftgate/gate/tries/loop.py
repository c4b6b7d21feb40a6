"""The one loop that draws tries, for every command.

It decides nothing. `RunRule` says which cases draw in each round, and each case says which tries
it wants. `CaseRunner` makes them.
"""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.compare.samples.matching import asks_for_a_match
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.parallel import Finished, IdleSlots, in_parallel, run_jobs
from driftgate.gate.bundle.contents import Manifest
from driftgate.gate.conclusion import UnconcludedRun
from driftgate.gate.planning.changes import GateChanges
from driftgate.gate.recording.traffic import Traffic
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.case_rules import Drawn, SingleCase
from driftgate.gate.tries.case_runner import CaseRunner
from driftgate.gate.tries.run_rule import RunRule
from driftgate.gate.tries.sampled_case import Case, SampledCase
from driftgate.report.progress import Progress
from driftgate.results.baselines import BaseCase, Baseline, BaseState
from driftgate.results.run import CaseResult, RunContext
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.runner.runtime import PlannedCase
from driftgate.runner.workers.interpreter import choose_python
from driftgate.runner.workers.pool import WorkerPool


@dataclass(frozen=True)
class Reference:
    """The base, with all else that a case's rule needs to know of the whole run."""

    state: BaseState = field(default_factory=BaseState)
    changes: GateChanges = field(default_factory=GateChanges)
    all_cases: Sequence[PlannedCase] = ()
    """Those of other shards, and those that were not selected, too."""
    selected: frozenset[CaseKey] | None = None
    """The cases of all shards, if not all were asked for."""
    earlier: Mapping[CaseKey, CaseResult] = field(default_factory=dict)
    """Results to compare again instead of running their cases."""

    def baseline_of(self, key: CaseKey) -> Baseline | None:
        baselines = self.state.baseline_of
        return baselines.get(self.changes.renames.get(key, key)) or baselines.get(key)

    def base_case_of(self, key: CaseKey) -> BaseCase | None:
        return self.state.expected_of.get(self.changes.renames.get(key, key))


class Tried(NamedTuple):
    """The cases that have a result, by their position, and why the others have none."""

    results: dict[int, CaseResult]
    stop: Diagnostic | None = None
    interrupted: bool = False
    is_certainly_red: bool = False
    """--max-cost stopped the run, but no further try could have made it pass."""


def run_cases(
    planned: Sequence[PlannedCase],
    settings: RunSettings,
    host: Host,
    traffic: Traffic,
    reference: Reference,
) -> Tried:
    """Try each case as often as its verdict needs. An interrupt, a rejected key or --max-cost
    stops the run. Raises NoVerdict when there is no Python for the user's code."""
    with ExitStack() as cleanup:
        return _Loop(planned, settings, host, traffic, reference, cleanup).run()


def as_sampled(definition: Definition, settings: RunSettings) -> Definition:
    """Give a definition the number of samples that its case draws in this run."""
    if settings.samples and definition.kind == "case" and not definition.known_failing:
        # A suite that demands a pass of every try must not get easier by being looked at.
        is_strict = definition.critical or not (definition.samples or definition.confirm)
        return replace(definition, samples=settings.samples, critical=is_strict)
    # One sample could not show how often the agent agrees with itself.
    if definition.samples == 1 and asks_for_a_match(definition):
        return replace(definition, samples=2)
    return definition


@dataclass
class _Loop:
    planned: Sequence[PlannedCase]
    settings: RunSettings
    host: Host
    traffic: Traffic
    reference: Reference
    cleanup: ExitStack

    def __post_init__(self) -> None:
        gateway = self.traffic.gateway(self.host.environment, self.host.redactor)
        self._runner = CaseRunner(self.settings, self.host, gateway)
        self._cases = {case.run_id: case for case in map(self._start, self.planned)}
        self._planned = dict(zip(self._cases, self.planned, strict=True))
        self._workers: WorkerPool | None = None
        self._width = 1 if self.traffic.in_order else self.settings.parallel

    def run(self) -> Tried:
        rule, cases = self._rule(), self._cases
        resumed = [case for case in cases.values() if case.key in self.reference.earlier]
        ended = in_parallel(resumed, self._resume, self._width)
        while not ended.stop and (drawing := rule.next_round(list(cases.values()))):
            ended = self._round(drawing)
        last = list(cases.values())  # tries that were under way may still end
        is_over_budget = ended.stop and not ended.interrupted and self._is_over_budget
        is_certainly_red = bool(is_over_budget and rule.is_certainly_red(last))
        results = {
            position: self._result(case)
            for position, case in enumerate(last)
            if not ended.stop or _has_result(case, however_partial=is_certainly_red)
        }
        return Tried(results, ended.stop, ended.interrupted, is_certainly_red)

    @property
    def _is_over_budget(self) -> bool:
        return self._runner.gateway.sources.ledger.refusal is not None

    def _round(self, cases: Sequence[Case]) -> Finished[None]:
        if self._workers is None and any(case.wanted for case in cases):
            self._workers = self._start_workers()
        slots = IdleSlots(self._width, len(cases))
        progress = Progress(len(cases), sys.stderr, self.host.environment)

        def work(case: Case) -> None:
            case = self._draw_wanted(case, slots)
            slots.finish_item()
            progress.advance(case.result)

        with progress:
            return in_parallel(cases, work, self._width)

    def _draw_wanted(self, case: Case, slots: IdleSlots) -> Case:
        """Draw until a case wants no more. Slots that no case needs draw its tries side by side."""
        runner, planned = self._runner, self._planned[case.run_id]
        while wanted := case.wanted:
            assert self._workers
            with slots.borrow(len(wanted) - 1) as borrowed:
                draws = {each.number: each for each in wanted[: 1 + borrowed]}
                jobs = deque[Callable[[], Drawn]](
                    partial(runner.draw, planned, case, each, self._workers)
                    for each in draws.values()
                )
                made = sorted(run_jobs(jobs, len(jobs)), key=lambda each: each.sample.number)
            for drawn in made:
                if isinstance(case, SampledCase):
                    drawn = drawn._replace(sample=runner.scored(case, drawn.sample))
                case = self._cases[case.run_id] = case.after(draws[drawn.sample.number], drawn)
        if isinstance(case, SampledCase):
            case = runner.with_baseline_count(case)
        self._cases[case.run_id] = case
        return case

    def _start_workers(self) -> WorkerPool:
        """Start the pool. Cases that only keep their earlier results need no Python installed."""
        settings, host, python = self.settings, self.host, sys.executable
        running = (c for c in self._cases.values() if c.wanted or isinstance(c, SampledCase))
        if any(self._planned[case.run_id].has_user_code for case in running):
            python = choose_python(
                settings.python, settings.install, host.environment, host.announce
            )
        return self.cleanup.enter_context(closing(WorkerPool(python, host.environment)))

    def _start(self, planned: PlannedCase) -> Case:
        key, definition = planned.key, as_sampled(planned.definition, self.settings)
        baseline, earlier = self.reference.baseline_of(key), self.reference.earlier.get(key)
        run_id = earlier.run_id if earlier else f"run_{os.urandom(6).hex()}"
        if definition.known_failing and (base := self.reference.base_case_of(key)):
            definition = replace(definition, excused=base.definition.excused)
        if not definition.samples:
            most_tries = 1 + definition.confirm
            return SingleCase(key, planned.location, definition, run_id, baseline, most_tries)
        return SampledCase(
            key,
            planned.location,
            definition,
            run_id,
            baseline,
            held=self._baselines.get(key),
            known_crashes=self._known_crashes.get(key.suite),
            is_stored=partial(self._runner.gateway.has_stored, key),
            is_replayed=self.traffic.replayer is not None,
        )

    def _resume(self, case: Case) -> None:
        self._cases[case.run_id] = self._runner.resumed(case, self.reference.earlier[case.key])

    def _result(self, case: Case) -> CaseResult:
        result = self._runner.finished(case)
        if description := self._planned[case.run_id].description.strip():
            result = replace(result, description=self.host.redactor.text(description))
        if earlier := self.reference.earlier.get(case.key):
            result = replace(result, cause=earlier.cause, base_transcript=earlier.base_transcript)
        may_fail = result.verdict == "fail" or (result.sampling and result.sampling.breaks_needed)
        base = self.reference.base_case_of(case.key) if may_fail else None
        if base and (base.failed or (base.errored and not result.regressed)):
            return replace(result, fails_on_base=True)
        return result

    def _rule(self) -> RunRule:
        state, changes = self.reference.state, self.reference.changes
        manifest = Manifest(
            self.settings,
            gate_changes=changes.findings,
            removed=changes.removed,
            findings=state.findings,
        )
        run = UnconcludedRun("", RunContext(shard=self.settings.shard), manifest, (), state)
        return RunRule(run, self._baselines, self.reference.selected)

    @cached_property
    def _baselines(self) -> dict[CaseKey, SampledBaseline]:
        """Those of all sampled cases: what is usual is a matter of the whole suite."""
        return {
            each.key: SampledBaseline(baseline.snapshot, definition)
            for each in self.reference.all_cases or self.planned
            if (definition := as_sampled(each.definition, self.settings)).samples
            and (baseline := self.reference.baseline_of(each.key))
        }

    @cached_property
    def _known_crashes(self) -> dict[str, frozenset[str]]:
        kinds: dict[str, frozenset[str]] = defaultdict(frozenset)
        for key, baseline in self._baselines.items():
            kinds[key.suite] |= set(baseline.samples.crashes)
        return dict(kinds)


def _has_result(case: Case, *, however_partial: bool) -> bool:
    """Say whether a case of a stopped run has got far enough to be reported."""
    if isinstance(case, SingleCase):
        return not case.wanted
    is_lost = any(draw.redraws for draw in case.wanted)
    return bool(case.tries) and not is_lost and (however_partial or not case.undrawn)
