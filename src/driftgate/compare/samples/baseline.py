"""A sampled case's baseline: what a new sample is compared with, and how often it passed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from driftgate.compare.cases import emptied_outputs
from driftgate.compare.samples.matching import (
    asks_for_a_match,
    is_same_sample,
    match,
    match_each_other,
)
from driftgate.compare.similarity import Embed, Unscorable
from driftgate.core.diagnostics import Diagnostic
from driftgate.results.run import Comparison, Sample
from driftgate.results.samples import Count
from driftgate.results.snapshot import BaselineSamples, Definition, PassingSample, Snapshot


class BaselineCount(NamedTuple):
    """How many of a baseline's samples pass under today's rules."""

    passes: Count
    error: Diagnostic | None = None
    """Why some could not be scored. They count as failed."""


@dataclass(frozen=True)
class SampledBaseline:
    """A baseline under the definition that its case has now."""

    snapshot: Snapshot
    definition: Definition

    @cached_property
    def samples(self) -> BaselineSamples:
        """Its samples. A baseline from before `samples` is one sample, which passed."""
        return self.snapshot.samples or BaselineSamples(1, (self._shown,))

    @cached_property
    def passing(self) -> tuple[PassingSample, ...]:
        """The samples that passed their asserts, and lack no output that another one has."""
        passing = self.samples.passing
        nodes = [node for each in passing for node in each.nodes]
        return tuple(each for each in passing if not emptied_outputs(nodes, each.nodes))

    @property
    def is_matched(self) -> bool:
        """Whether a new sample must be like one of `passing`. A lone pass among failures has no
        other to be scored against, so nothing says how often samples are alike."""
        enough = min(2, self.samples.total)
        return asks_for_a_match(self.definition) and len(self.passing) >= enough

    @property
    def is_matching_skipped(self) -> bool:
        return asks_for_a_match(self.definition) and not self.is_matched

    def compare(self, current: Snapshot, embed: Embed) -> Comparison | None:
        """Compare a sample that passed its asserts, as far as that decides whether it passes."""
        nodes = [node for each in self.samples.passing for node in each.nodes]
        if emptied := emptied_outputs(nodes, current.nodes):
            return Comparison(broken=emptied)
        return self._nearest(current, embed) if self.is_matched else None

    def differences(self, current: Snapshot, embed: Embed) -> Comparison:
        """Compare a sample for the report alone."""
        return replace(self._nearest(current, embed), broken=(), error=None)

    def _nearest(self, current: Snapshot, embed: Embed) -> Comparison:
        found = match(current, self.passing or (self._shown,), embed)
        if not (self.passing and self.snapshot.samples):
            return replace(found, baseline_sample=None)
        nearest = self.passing[found.baseline_sample or 0]
        return replace(found, baseline_sample=self.samples.passing.index(nearest))

    def count_beside(self, samples: Sequence[Sample], embed: Embed) -> BaselineCount:
        """Count the passes that these new samples are held against."""
        passed = [each.attempt.snapshot for each in samples if each.attempt.passed]
        own = self.samples.passing
        # The baseline's own samples each match themselves, which is no gain.
        if len(passed) == len(own) and all(map(is_same_sample, own, passed)):
            return BaselineCount(Count(len(self.passing), self.samples.total))
        return self._scored(embed) if self.count.error else self.count

    @cached_property
    def count(self) -> BaselineCount:
        """Its passes, as far as they can be scored with no call to a model."""
        return self._scored(_no_embeddings)

    @property
    def _shown(self) -> PassingSample:
        return PassingSample.of(self.snapshot)

    def _scored(self, embed: Embed) -> BaselineCount:
        total = self.samples.total
        if not self.is_matched or total == 1:
            return BaselineCount(Count(len(self.passing), total))
        scored = match_each_other(self.passing, self.definition, embed)
        passed = sum(not (each.broken or each.error) for each in scored)
        return BaselineCount(Count(passed, total), next((s.error for s in scored if s.error), None))


def _no_embeddings(_model: str, _texts: Sequence[str]) -> Sequence[Sequence[float]]:
    raise Unscorable("no embedding model was asked")
