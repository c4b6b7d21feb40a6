"""Runs the gate's own rules on tries whose outcomes are made up, with no agent and no store.

Which tries are drawn, the baselines, the tests, merging and the verdict are the product's code.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from driftgate.baselines.entries import snapshot_of
from driftgate.compare.cases import with_excuses
from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.gate.bundle.contents import Bundle, Manifest
from driftgate.gate.conclusion import UnconcludedRun, conclude
from driftgate.gate.merge import merge
from driftgate.gate.planning.plan import is_in_shard
from driftgate.gate.settings import RunSettings
from driftgate.gate.tries.case_rules import Draw, Drawn, SingleCase
from driftgate.gate.tries.run_rule import RunRule
from driftgate.gate.tries.sampled_case import Case, SampledCase
from driftgate.results.attempt import AssertResult, Attempt, Sample
from driftgate.results.baselines import Baseline, BaseState
from driftgate.results.changes import Comparison, Violation
from driftgate.results.run import CaseResult, RunContext, RunResult, Shard
from driftgate.results.snapshot import CaseKey, Definition, Snapshot

PASS, DIFFER, FAIL, CRASH, LEAK = "pass", "differ", "fail", "crash", "leak"
BROKEN_ON_REUSE = "broken on reuse"
"""It fails on the answers with which it passed."""

Outcomes = Callable[[CaseKey, Draw], str]
"""Says how a try comes out. It must say the same whenever it is asked."""

ASSERTS = ({"type": "contains", "value": "right"}, {"type": "not_contains", "value": "4242"})
_DIFFERS = Comparison(broken=(Violation("unchanged", "30 days became 14 days"),))


@dataclass(frozen=True)
class SimulatedCase:
    """A case with its baseline. It remembers what the rules made of each series of outcomes."""

    key: CaseKey
    definition: Definition
    baseline: Baseline | None = None
    has_critical_assert: bool = False
    _known: dict[object, Case] = field(default_factory=dict, init=False)

    def blessed(self, result: CaseResult) -> "SimulatedCase":
        """Return this case with a result of its own as its baseline."""
        baseline = Baseline(self.key, snapshot_of(result), "", "", result.run_id, "branch")
        return replace(self, baseline=baseline)

    @cached_property
    def held(self) -> SampledBaseline | None:
        is_held = self.baseline and self.definition.samples
        return SampledBaseline(self.baseline.snapshot, self.definition) if is_held else None

    def start(self, known_crashes: frozenset[str] | None) -> Case:
        if (case := self._known.get(known_crashes)) is None:
            common = (self.key, Location("suite"), self.definition, "", self.baseline)
            case = self._known[known_crashes] = (
                SampledCase(*common, held=self.held, known_crashes=known_crashes)
                if self.definition.samples
                else SingleCase(*common, 1 + self.definition.confirm)
            )
        return case

    def draw(self, case: Case, outcomes: Outcomes) -> Case:
        """Draw until the case wants no more, as the gate's loop does."""
        if isinstance(case, SampledCase) and not case.follow_up:
            seen = tuple(outcomes(self.key, Draw(number)) for number in range(1, case.goal + 1))
            name = (case.known_crashes, seen)
            if name not in self._known:
                self._known[name] = self._drawn(case, outcomes)
            return self._known[name]
        if isinstance(case, SingleCase) and outcomes(self.key, Draw(1)) == PASS:
            if PASS not in self._known:
                self._known[PASS] = self._drawn(case, outcomes)
            return self._known[PASS]
        return self._drawn(case, outcomes)

    def _drawn(self, case: Case, outcomes: Outcomes) -> Case:
        while case.wanted:
            for draw in case.wanted:
                case = case.after(draw, Drawn(self._sample(draw, outcomes(self.key, draw))))
        if isinstance(case, SampledCase) and self.held and not case.before:
            return replace(case, before=self.held.count)
        return case

    def _sample(self, draw: Draw, outcome: str) -> Sample:
        def checked(index: int, has_failed: bool) -> AssertResult:
            status = "failed" if has_failed else "passed"
            return AssertResult(index, ASSERTS[index]["type"], status, "", critical=bool(index))

        results = [checked(0, outcome in (FAIL, BROKEN_ON_REUSE, LEAK))]
        results += [checked(1, outcome == LEAK)] if self.has_critical_assert else []
        attempt = Attempt(Snapshot(self.definition), tuple(results))
        if outcome == CRASH:
            attempt = Attempt(attempt.snapshot, error=Diagnostic("it raised"), crash="KeyError")
        comparison = None
        if self.baseline and outcome != CRASH:
            comparison = _DIFFERS if outcome == DIFFER else Comparison()
        answers_id = str(draw.number) if outcome == BROKEN_ON_REUSE else None
        return Sample(draw.number, with_excuses(attempt, self.definition), comparison, answers_id)


def simulate_run(
    cases: Sequence[SimulatedCase],
    outcomes: Outcomes,
    settings: RunSettings = RunSettings(),  # noqa: B008  it is frozen
    base_state: BaseState = BaseState(),  # noqa: B008  it is frozen
    shards: int = 0,
) -> RunResult:
    """Run the cases, as a whole or in so many shards, and give the verdict."""
    by_key = {case.key: case for case in cases}
    if not shards:
        return _run(by_key, outcomes, settings, base_state).run
    parts = (Shard(index, shards) for index in range(1, shards + 1))
    bundles = [
        (str(part), _run(by_key, outcomes, replace(settings, shard=part), base_state))
        for part in parts
    ]
    return merge(bundles).run


def samples_drawn(run: RunResult) -> int:
    """Count a run's tries, further samples and retries included."""
    return sum(
        len(case.sampling.samples + case.sampling.further) if case.sampling else len(case.attempts)
        for case in run.cases
    )


def _run(
    simulated: Mapping[CaseKey, SimulatedCase],
    outcomes: Outcomes,
    settings: RunSettings,
    base_state: BaseState,
) -> Bundle:
    shard = settings.shard
    baselines = {key: case.held for key, case in simulated.items() if case.held}
    crashes: dict[str, frozenset[str]] = defaultdict(frozenset)
    for key, held in baselines.items():
        crashes[key.suite] |= set(held.samples.crashes)
    cases = {
        key: case.start(crashes.get(key.suite))
        for key, case in simulated.items()
        if not shard or is_in_shard(shard, key)
    }
    manifest = Manifest(settings, order=tuple(simulated) if shard else ())
    run = UnconcludedRun("", RunContext(shard=shard), manifest, (), base_state)
    rule = RunRule(run, baselines)
    while drawing := rule.next_round(list(cases.values())):
        cases.update((case.key, simulated[case.key].draw(case, outcomes)) for case in drawing)
    return conclude(replace(run, cases=tuple(case.result for case in cases.values())))
