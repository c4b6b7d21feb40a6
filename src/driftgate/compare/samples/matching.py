"""Holds a sample against a baseline's passing samples, under `min_similarity` and `unchanged`."""

from collections.abc import Sequence
from dataclasses import replace

from driftgate.compare.cases import compare_outputs
from driftgate.compare.similarity import Embed
from driftgate.core.values import Json, same_value
from driftgate.results.changes import Comparison
from driftgate.results.snapshot import Definition, PassingSample, Snapshot


def asks_for_a_match(definition: Definition) -> bool:
    """Whether a sample must be like one of the baseline's in order to pass."""
    return bool(definition.unchanged) or definition.thresholds.min_similarity is not None


def match(
    current: Snapshot, passing: Sequence[PassingSample], embed: Embed, *, of_several: bool = False
) -> Comparison:
    """Compare a sample with one of `passing` that it matches, or else with the nearest.

    `of_several` says that the baseline has more samples than these."""
    comparisons = []
    in_order = sorted(range(len(passing)), key=lambda at: not is_same_sample(passing[at], current))
    samples = [_as_snapshot(passing[at], current.definition) for at in in_order]
    for at, sample in zip(in_order, samples, strict=True):
        comparison = replace(compare_outputs(sample, current, embed), baseline_sample=at)
        if not comparison.broken and not comparison.error:
            if of_several or len(samples) > 1:
                return _holding_common_facts(comparison, sample, samples)
            return comparison
        comparisons.append(comparison)
    # One that could not be compared might have been the match.
    return min(comparisons, key=lambda each: (not each.error, _distance(each)))


def _distance(comparison: Comparison) -> tuple[int, int]:
    changes = [change for violation in comparison.broken for change in violation.changes]
    return sum(change.kind == "action" for change in changes), len(changes)


def _holding_common_facts(
    comparison: Comparison, matched: Snapshot, samples: Sequence[Snapshot]
) -> Comparison:
    checks = matched.definition.unchanged
    if "facts" not in checks or not comparison.changes:
        return comparison
    from driftgate.compare.unchanged import stated_by_all, violations

    changes = stated_by_all(comparison.changes, matched, samples)
    return replace(comparison, changes=changes, broken=tuple(violations(changes, checks)))


def match_each_other(
    passing: Sequence[PassingSample], definition: Definition, embed: Embed
) -> list[Comparison]:
    """Score each of a baseline's passing samples against the others, as a new one would be."""
    return [
        match(
            _as_snapshot(own, definition),
            [*passing[:at], *passing[at + 1 :]],
            embed,
            of_several=True,
        )
        for at, own in enumerate(passing)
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
