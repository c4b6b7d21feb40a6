"""The rule for a whole run: from its cases so far, which of them draw more in the next round.

All of this is pure. The cases first get their planned samples, or under `--stop-early` as many
of them as could matter. Then those that look wrong are followed up, unless the verdict is certain.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.compare.samples.rates import (
    CaseCounts,
    case_level,
    could_still_decline,
    could_still_miss,
    groups_to_test,
    is_steady,
    pass_rates,
)
from driftgate.compare.samples.suspects import fell_sharply
from driftgate.gate.conclusion import UnconcludedRun, conclude
from driftgate.gate.planning.changes import block_changes
from driftgate.gate.tries.case_rules import Draw, Drawn
from driftgate.gate.tries.sampled_case import Case, FollowUp, SampledCase
from driftgate.results.attempt import Attempt, Sample
from driftgate.results.changes import Comparison
from driftgate.results.run import LOW_RATE_FINDINGS, RunResult
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import CaseKey, Snapshot

_FIRST_ROUND_SHARE = 1 / 3
_LATER_ROUNDS_SHARE = 1 / 10


@dataclass(frozen=True)
class RunRule:
    """Decides the rounds of one run."""

    run: UnconcludedRun
    """The run without its cases."""
    baselines: Mapping[CaseKey, SampledBaseline] = field(default_factory=dict)
    """Those of all sampled cases, whether they run here or not."""
    selected: Collection[CaseKey] | None = None
    """The cases of all shards, if not all were asked for."""

    def next_round(self, cases: Sequence[Case]) -> list[Case]:
        """Return the cases that draw more, each set to want its share. None: the run is over."""
        sampled = [case for case in cases if isinstance(case, SampledCase)]
        raised = {case.key: case for case in self._raised_goals(sampled)}
        drawing = [raised.get(c.key, c) for c in cases if c.key in raised or c.wanted]
        if drawing:
            return drawing
        unfinished = [case for case in sampled if case.undrawn and _can_go_on(case)]
        suspects = [case for case in sampled if case.looks_wrong and not case.follow_up]
        if not (unfinished or suspects):
            return []
        run = self._concluded(cases)
        if unfinished and (
            run.verdict != "pass" or run.can_be_accepted or run.count("no_baseline")
        ):
            return [replace(case, goal=case.planned) for case in unfinished]
        return [*self._follow_ups(suspects, run)]

    def is_certainly_red(self, cases: Sequence[Case]) -> bool:
        """Say whether the run would fail even if every try still to come passed."""
        return self._concluded([_at_best(case) for case in cases]).verdict == "fail"

    def _concluded(self, cases: Sequence[Case]) -> RunResult:
        results, run = tuple(case.result for case in cases), self.run
        findings = (*run.manifest.findings, *block_changes(results, run.manifest.settings))
        manifest = replace(run.manifest, findings=findings)
        return conclude(replace(run, manifest=manifest, cases=results)).run

    def _raised_goals(self, cases: Sequence[SampledCase]) -> Iterator[SampledCase]:
        """Yield the cases that get more of their planned samples."""
        unfinished = [case for case in cases if case.undrawn]
        if not (unfinished and self.run.manifest.settings.stops_early):
            yield from (replace(case, goal=case.planned) for case in unfinished)
            return
        undecided = self._in_undecided_rates(cases)
        for case in filter(_can_go_on, unfinished):
            if (goal := _goal(case, case.key in undecided)) > len(case.tries):
                yield replace(case, goal=goal)

    def _in_undecided_rates(self, cases: Sequence[SampledCase]) -> set[CaseKey]:
        """Find the cases of each suite and tag whose pass rate could plausibly still block."""
        suites: dict[str, list[CaseCounts]] = defaultdict(list)
        floors: dict[str, float] = {}
        for case in cases:
            if case.pair and case.tries:
                counts = CaseCounts(
                    case.definition.tags, *case.pair, case.undrawn, case.key, case.acts
                )
                suites[case.key.suite].append(counts)
                floors[case.key.suite] = case.definition.min_pass_rate or 0
        groups = [own for own, level in groups_to_test(suites) if could_still_decline(own, level)]
        groups += (own for name, own in suites.items() if could_still_miss(own, floors[name]))
        return {case.key for own in groups for case in own if case.key}

    def _follow_ups(self, suspects: list[SampledCase], run: RunResult) -> Iterator[SampledCase]:
        """Yield the suspects to follow up: none whose suite or tag already blocks."""
        # A failure that cannot be accepted needs a fix, and so another run, in any case.
        needs_a_fix = {case.key.suite for case in run.cases if case.failed_critically}
        blocked = run.cases_of(*LOW_RATE_FINDINGS)
        fallen = _fallen_suites(run) if run.context.shard else set()
        confirmed = {case.key.suite for case in run.cases if case.regressed}
        for case in suspects:
            suite = case.key.suite
            is_certain = case.key in blocked or suite in needs_a_fix or suite in fallen & confirmed
            if not is_certain or (case.is_replayed and case.is_stored(len(case.tries) + 1)):
                yield replace(case, follow_up=self._follow_up_in(suite))
                # A shard cannot test its suite. Where its part fell, one suspect settles it.
                confirmed.add(suite)

    def _follow_up_in(self, suite: str) -> FollowUp:
        unsteady = [key for key, count in self._counts.items() if count.failed]
        own = [count for key, count in self._counts.items() if key.suite == suite]
        among = sum(self.selected is None or key in self.selected for key in unsteady)
        return FollowUp(case_level(self._counts.values()), among if is_steady(own) else None)

    @cached_property
    def _counts(self) -> dict[CaseKey, Count]:
        return {key: baseline.count.passes for key, baseline in self.baselines.items()}


def _goal(case: SampledCase, is_in_undecided_rate: bool) -> int:
    """Say how many samples a case should have after the next round, under `--stop-early`."""
    drawn, pair = len(case.tries), case.pair
    checks = (result for each in case.tries[:1] for result in each.attempt.asserts)
    if not case.held or case.definition.critical or any(each.critical for each in checks):
        return case.planned
    if not (drawn and pair):
        return min(case.planned, max(2, math.ceil(case.planned * _FIRST_ROUND_SHARE)))
    if case.looks_wrong or any(each.crash for each in case.tries):
        return case.planned
    may_be_a_suspect = any(
        after.rate < before.rate and fell_sharply(CountPair(before, after + Count(0, case.undrawn)))
        for before, after in (pair, case.acts or pair)
    )
    if is_in_undecided_rate or may_be_a_suspect:
        return min(case.planned, drawn + math.ceil(case.planned * _LATER_ROUNDS_SHARE))
    is_free = case.is_stored(drawn + 1) and (case.is_replayed or not case.is_live)
    return drawn + is_free


def _can_go_on(case: SampledCase) -> bool:
    """Say whether its next sample can be had. The replay of an early stop has no other."""
    return not case.tries or case.can_draw(Draw(len(case.tries) + 1))


def _fallen_suites(run: RunResult) -> set[str]:
    """Name the suites whose cases in this shard have fallen by more than chance."""
    suites: dict[str, list[CaseCounts]] = defaultdict(list)
    for case in run.cases:
        if case.sampling:
            suites[case.key.suite].append(
                CaseCounts((), case.sampling.baseline, case.count, acts=case.sampling.acts)
            )
    rates = pass_rates(suites)
    return {name for name, rate in rates.items() if rate.change and rate.change.declined}


def _at_best(case: Case) -> Case:
    """Finish a case with tries that pass, and that cost and take what its baseline did."""
    snapshot = case.baseline.snapshot if case.baseline else Snapshot(case.definition)
    attempt = Attempt(replace(snapshot, definition=case.definition, samples=None))
    if isinstance(case, SampledCase):
        before = case.before or (case.held.count if case.held else None)
        case = replace(case, goal=case.planned, before=before)
    while case.wanted:
        draw = case.wanted[0]
        passing = Sample(draw.number, attempt, Comparison() if case.baseline else None)
        case = case.after(draw, Drawn(passing))
    return case
