"""One sampled case's verdict, and which samples it takes to reach it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from driftgate.compare.cases import inputs_differ, with_spending
from driftgate.compare.samples.matching import (
    FEWEST_TO_MATCH,
    asks_for_a_match,
    is_same_sample,
    match,
    match_each_other,
)
from driftgate.compare.samples.summary import mean_scores, mean_snapshot, most_typical
from driftgate.compare.samples.suspects import can_gate_a_case, samples_still_needed, standing
from driftgate.compare.similarity import Embed
from driftgate.core.diagnostics import Diagnostic
from driftgate.results.run import Attempt, CaseVerdict, Comparison, Sample, SampleFault, Sampling
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import BaselineSamples, Definition, PassingSample, Snapshot

Draw = Callable[[int], Sample]
"""Gives the sample of that number, not yet compared."""
Foresee = Callable[[int], None]
"""Is told that the samples up to that number will be drawn, unless one cannot be checked."""
Align = Callable[[Sequence[PassingSample], Snapshot], Sequence[PassingSample]]
"""Spells the masks of a baseline's secrets as the sample that is compared with it does."""


class SampledVerdict(NamedTuple):
    verdict: CaseVerdict
    attempt: Attempt
    """The sample to show."""
    comparison: Comparison | None
    sampling: Sampling


@dataclass(frozen=True)
class SampledCase:
    """A case with `samples`, and what it is held against."""

    definition: Definition
    baseline: Snapshot | None
    level: float
    """Its share of the run's false-alarm budget."""
    embed: Embed
    align: Align = lambda passing, _current: passing

    def decide(self, draw: Draw, foresee: Foresee | None = None) -> SampledVerdict:
        """Draw the case's samples, and further ones while it is a suspect. Returns its verdict."""
        samples: list[Sample] = []
        total = self.definition.samples or 1
        if foresee:
            foresee(total)
        for number in range(1, total + 1):
            samples.append(self._matched(draw(number)))
            if _is_unchecked(samples[-1]):  # the case is an error, whatever the others would do
                break
        before, error = self._baseline_count(samples)
        faults = self._faults(samples, error)
        further: list[Sample] = []
        if before and not faults:
            further, has_declined = self._further_samples(samples, before, draw, foresee)
            faults = self._faults([*samples, *further]) if further else {}
            if has_declined:
                failed = [each for each in samples if not each.passed]
                faults["declined"] = failed[most_typical([each.attempt for each in failed])]
        shown = next(iter(faults.values()), None) or _most_telling(samples)
        comparison = self._comparison(samples, shown, error, is_to_blame=bool(faults))
        if comparison and comparison.error:
            faults.setdefault("errored", shown)
        sampling = Sampling(
            tuple(samples),
            tuple(further),
            baseline=before,
            faults=tuple(faults),
            broken_on_reuse=tuple(s.number for s in (*samples, *further) if self._has_broken(s)),
            shown=shown.number,
            scores=mean_scores(samples, self._held.scores if self._held else ()),
            matching_skipped=bool(before and asks_for_a_match(self.definition))
            and not self._to_match,
            is_gated=can_gate_a_case(
                before.total if before else len(samples), len(samples), self.level
            ),
        )
        verdict: CaseVerdict = "pass" if self.baseline else "no_baseline"
        if faults or (comparison and comparison.broken):
            verdict = "fail"
        return SampledVerdict(verdict, shown.attempt, comparison, sampling)

    @property
    def _held(self) -> BaselineSamples | None:
        return self.baseline.samples if self.baseline else None

    @cached_property
    def _to_match(self) -> Sequence[PassingSample]:
        passing = self._held.passing if self._held and asks_for_a_match(self.definition) else ()
        return passing if len(passing) >= FEWEST_TO_MATCH else ()

    def _matched(self, sample: Sample) -> Sample:
        if not (self._to_match and sample.attempt.passed):
            return sample
        return replace(sample, comparison=self._match(sample.attempt.snapshot, self._to_match))

    def _match(self, current: Snapshot, passing: Sequence[PassingSample]) -> Comparison:
        return match(current, self.align(passing, current), self.embed)

    def _baseline_count(self, samples: Sequence[Sample]) -> tuple[Count | None, Diagnostic | None]:
        """Count the baseline's passes under today's rules, or say why they cannot be scored."""
        if not self._held:
            return None, None
        passing = self._to_match
        if not passing or _are_the_same(passing, samples):
            return self._held.count, None
        scored = match_each_other(passing, self.definition, self.embed)
        error = next((each.error for each in scored if each.error), None)
        return Count(sum(not each.broken for each in scored), self._held.total), error

    def _further_samples(
        self, samples: Sequence[Sample], before: Count, draw: Draw, foresee: Foresee | None
    ) -> tuple[list[Sample], bool]:
        """Draw for as long as the case is a suspect. Also returns whether it has declined."""
        pair = CountPair(before, Count.of(sample.passed for sample in samples))
        further: list[Sample] = []
        while (now := standing(pair, self.level, Count.of(s.passed for s in further))) == "suspect":
            drawn, so_far = len(samples) + len(further), Count.of(s.passed for s in further)
            if foresee:
                foresee(drawn + samples_still_needed(pair, self.level, so_far))
            further.append(self._matched(draw(drawn + 1)))
            if _is_unchecked(further[-1]):
                break
        return further, now == "declined"

    def _faults(
        self, samples: Sequence[Sample], error: Diagnostic | None = None
    ) -> dict[SampleFault, Sample]:
        """Find the reasons to block that need no statistics, each with a sample that shows it."""
        if _is_unchecked(samples[-1]) or error or all(each.attempt.error for each in samples):
            return {"errored": samples[-1]}
        faults: dict[SampleFault, Sample] = {}
        failed = [sample for sample in samples if not sample.passed]
        if failed and self.definition.critical:
            faults["critical"] = min(failed, key=lambda sample: sample.attempt.blessable)
        if broken := next(filter(self._has_broken, failed), None):
            faults["broke_on_reuse"] = broken
        return faults

    def _has_broken(self, sample: Sample) -> bool:
        """Whether it fails on answers that made it pass, and nobody has approved of that."""
        accepted = self._held.accepted_failures if self._held else ()
        return sample.answers_id not in (None, *accepted) and not sample.passed

    def _comparison(
        self,
        samples: Sequence[Sample],
        shown: Sample,
        error: Diagnostic | None,
        *,
        is_to_blame: bool,
    ) -> Comparison | None:
        """Compare the sample to show, and the mean cost and latency, with the baseline."""
        baseline, current = self.baseline, shown.attempt.snapshot
        if baseline is None or all(sample.attempt.error for sample in samples):
            return None
        outputs = shown.comparison or Comparison()
        if not shown.comparison and not shown.attempt.error:  # for the report alone
            passing = self._held.passing if self._held else ()
            only = PassingSample(baseline.nodes, baseline.tool_calls, baseline.state)
            outputs = replace(self._match(current, passing or (only,)), broken=(), error=None)
        outputs = Comparison(
            outputs.similarity,
            broken=outputs.broken if is_to_blame and shown.comparison else (),
            error=outputs.error or error,
            inputs_changed=inputs_differ(baseline.definition, current.definition),
            changes=outputs.changes,
        )
        if _is_unchecked(samples[-1]):  # the means of a part of the samples prove nothing
            return outputs
        return with_spending(outputs, baseline, mean_snapshot(samples))


def _is_unchecked(sample: Sample) -> bool:
    """Whether it neither passed nor failed. A sample in which the agent raised has failed."""
    attempt = sample.attempt
    if attempt.error:
        return attempt.lost
    return attempt.errored or bool(sample.comparison and sample.comparison.error)


def _are_the_same(passing: Sequence[PassingSample], samples: Sequence[Sample]) -> bool:
    """Whether these are the baseline's own samples. Each then matches itself, which is no gain."""
    snapshots = [sample.attempt.snapshot for sample in samples if sample.attempt.passed]
    return len(snapshots) == len(passing) and all(map(is_same_sample, passing, snapshots))


def _most_telling(samples: Sequence[Sample]) -> Sample:
    """Pick a passing sample, or else one with an output."""
    return min(samples, key=lambda sample: (not sample.passed, bool(sample.attempt.error)))
