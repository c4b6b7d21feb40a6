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
from driftgate.results.attempt import Sample
from driftgate.results.changes import Comparison
from driftgate.results.samples import Count
from driftgate.results.snapshot import BaselineSamples, Definition, PassingSample, Snapshot

_CHECKS_OF_ACTS = ("actions", "state", "tools", "tool_args")


class BaselineCount(NamedTuple):
    """How many of a baseline's samples pass under today's rules."""

    passes: Count
    error: Diagnostic | None = None
    """Why some could not be scored. They count as failed."""
    acts: Count | None = None
    """The passes by what the agent did alone, if its wording is checked too."""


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

    @cached_property
    def of_acts(self) -> "SampledBaseline | None":
        """Itself under only the checks of what the agent does, if it has others too. Wording
        varies far more, and its noise would hide a change in what was steady."""
        definition, limits = self.definition, self.definition.thresholds
        checks = tuple(each for each in definition.unchanged if each in _CHECKS_OF_ACTS)
        if not checks or (checks == definition.unchanged and limits.min_similarity is None):
            return None
        limits = replace(limits, min_similarity=None)
        narrowed = replace(definition, unchanged=checks, thresholds=limits, text_similarity="indel")
        return SampledBaseline(self.snapshot, narrowed)

    def scored(self, sample: Sample, embed: Embed) -> Sample:
        """Give a sample that passed its asserts its comparison."""
        current = sample.attempt.snapshot
        sample = replace(sample, comparison=self.compare(current, embed, sample.number))
        if sample.passed or not self.of_acts:
            return replace(sample, is_only_reworded=False)
        current = replace(current, definition=self.of_acts.definition)
        found = self.of_acts.compare(current, embed, sample.number) or Comparison()
        return replace(sample, is_only_reworded=not (found.broken or found.error))

    def compare(self, current: Snapshot, embed: Embed, number: int = 0) -> Comparison | None:
        """Compare the sample of this number, as far as that decides whether it passes."""
        nodes = [node for each in self.samples.passing for node in each.nodes]
        if emptied := emptied_outputs(nodes, current.nodes):
            return Comparison(broken=emptied)
        if not self.is_matched:
            return None
        return self._nearest(current, self._to_match(current, number), embed)

    def differences(self, current: Snapshot, embed: Embed) -> Comparison:
        """Compare a sample for the report alone."""
        return replace(self._nearest(current, self.passing, embed), broken=(), error=None)

    def _to_match(self, current: Snapshot, number: int) -> Sequence[PassingSample]:
        """Leave one of `passing` out, as each of them is scored without itself. With one more to
        match, new samples would show a gain that cancels real falls.

        Of two, both stay: they pass or fail together, which a fair count would mistake for falls.
        """
        passing, at = self.passing, (number - 1) % self.samples.total
        is_fair = number and max(at, 2) < len(passing) and not self.definition.critical
        if not is_fair or is_same_sample(passing[at], current):
            return passing
        return passing[:at] + passing[at + 1 :]

    def _nearest(
        self, current: Snapshot, among: Sequence[PassingSample], embed: Embed
    ) -> Comparison:
        found = match(current, among or (self._shown,), embed)
        if not (among and self.snapshot.samples):
            return replace(found, baseline_sample=None)
        nearest = among[found.baseline_sample or 0]
        return replace(found, baseline_sample=self.samples.passing.index(nearest))

    def count_beside(self, samples: Sequence[Sample], embed: Embed) -> BaselineCount:
        """Count the passes that these new samples are held against."""
        passed = [each.attempt.snapshot for each in samples if each.attempt.passed]
        own = self.samples.passing
        # The baseline's own samples each match themselves, which is no gain.
        if len(passed) == len(own) and all(map(is_same_sample, own, passed)):
            count = Count(len(self.passing), self.samples.total)
            return BaselineCount(count, acts=count if self.of_acts else None)
        return self._scored(embed) if self.count.error else self.count

    @cached_property
    def count(self) -> BaselineCount:
        """Its passes, as far as they can be scored with no call to a model."""
        return self._scored(_no_embeddings)

    @property
    def _shown(self) -> PassingSample:
        return PassingSample.of(self.snapshot)

    def _scored(self, embed: Embed) -> BaselineCount:
        total, acts = self.samples.total, self.of_acts.count.passes if self.of_acts else None
        if not self.is_matched or total == 1:
            return BaselineCount(Count(len(self.passing), total), acts=acts)
        scored = match_each_other(self.passing, self.definition, embed)
        passed = sum(not (each.broken or each.error) for each in scored)
        error = next((each.error for each in scored if each.error), None)
        return BaselineCount(Count(passed, total), error, acts)


def _no_embeddings(_model: str, _texts: Sequence[str]) -> Sequence[Sequence[float]]:
    raise Unscorable("no embedding model was asked")
