"""Holds a sample against a baseline's passing samples, under `min_similarity` and `unchanged`."""

from collections.abc import Sequence

from driftgate.compare.cases import compare_outputs
from driftgate.compare.similarity import Embed
from driftgate.core.values import Json, same_value
from driftgate.results.run import Comparison
from driftgate.results.snapshot import Definition, PassingSample, Snapshot

FEWEST_TO_MATCH = 2
"""One passing sample has no other to be scored against, so the baseline would have no count."""


def asks_for_a_match(definition: Definition) -> bool:
    """Whether a sample must be like one of the baseline's in order to pass."""
    return bool(definition.unchanged) or definition.thresholds.min_similarity is not None


def match(current: Snapshot, passing: Sequence[PassingSample], embed: Embed) -> Comparison:
    """Compare a sample with one of `passing` that it matches, or else with the first."""
    comparisons = []
    for other in sorted(passing, key=lambda other: not is_same_sample(other, current)):
        comparison = compare_outputs(_as_snapshot(other, current.definition), current, embed)
        if not comparison.broken and not comparison.error:
            return comparison
        comparisons.append(comparison)
    # One that could not be compared might have been the match.
    return next((each for each in comparisons if each.error), comparisons[0])


def match_each_other(
    passing: Sequence[PassingSample], definition: Definition, embed: Embed
) -> list[Comparison]:
    """Score each of a baseline's passing samples against the others, as a new one would be."""
    return [
        match(_as_snapshot(sample, definition), [*passing[:at], *passing[at + 1 :]], embed)
        for at, sample in enumerate(passing)
    ]


def is_same_sample(one: PassingSample, other: Snapshot) -> bool:
    """Whether two samples gave the same outputs and called the same tools."""
    return same_value(_behaviour(one), _behaviour(other))


def _behaviour(sample: PassingSample | Snapshot) -> Json:
    outputs = [[node.id, node.value] for node in sample.nodes]
    return [outputs, [[call.name, call.args] for call in sample.tool_calls], sample.state]


def _as_snapshot(sample: PassingSample, definition: Definition) -> Snapshot:
    return Snapshot(
        definition, nodes=sample.nodes, tool_calls=sample.tool_calls, state=sample.state
    )
