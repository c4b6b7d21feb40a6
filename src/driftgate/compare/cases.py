"""Compares one try with its baseline, and gives it its verdict."""

import json
from collections.abc import Iterable

from driftgate.compare.metrics import compare_metrics, dropped, flipped_subcases
from driftgate.compare.similarity import Embed, Unscorable, outputs_by_node, run_similarity
from driftgate.core.copying import replace
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.emptiness import has_lost_its_reply, is_empty
from driftgate.core.values import as_text, content_id, same_value
from driftgate.results.attempt import Attempt
from driftgate.results.changes import Change, Comparison, Limit, Violation
from driftgate.results.run import CaseVerdict
from driftgate.results.snapshot import Definition, NodeRun, Snapshot, percentage

_LATENCY_JITTER_MS = 100
"""What a percentage allows at least: a quarter of a few milliseconds is the machine's noise."""
_MOST_DESCRIBED_CHARACTERS = 200_000
"""Larger outputs are compared only as far as a threshold or `unchanged` asks for it."""


def compare(
    baseline: Snapshot, current: Snapshot, regression_threshold: float, embed: Embed
) -> Comparison:
    """Compare a try with its baseline, under the thresholds that the case has now."""
    comparison = with_spending(compare_outputs(baseline, current, embed), baseline, current)
    metrics, regressions = compare_metrics(baseline, current, regression_threshold)
    return replace(
        comparison,
        broken=(*emptied_outputs(baseline.nodes, current.nodes), *comparison.broken, *regressions),
        metrics=metrics,
        flips=tuple(flipped_subcases(baseline, current)),
        inputs_changed=inputs_differ(baseline.definition, current.definition),
    )


def inputs_differ(old: Definition, new: Definition) -> bool:
    """Whether the agent is asked something else, in the inputs or by a conversation's user."""
    is_asked_the_same = same_value([old.inputs, list(old.turns)], [new.inputs, list(new.turns)])
    return not is_asked_the_same or old.user != new.user


def compare_outputs(baseline: Snapshot, current: Snapshot, embed: Embed) -> Comparison:
    """Compare what a try said and which tools it called, under `min_similarity` and `unchanged`."""
    definition = current.definition
    least = definition.thresholds.min_similarity
    broken: list[Violation] = []
    similarity = error = None
    if (
        least is None
        and not definition.unchanged
        and max(map(_size, (baseline, current))) > _MOST_DESCRIBED_CHARACTERS
    ):
        is_same = same_value(outputs_by_node(baseline), outputs_by_node(current))
        return Comparison(1.0 if is_same else None)
    try:
        if baseline.nodes or current.nodes:
            similarity = run_similarity(baseline, current, embed)
    except Unscorable as problem:
        if least is not None:
            error = Diagnostic(f"min_similarity cannot be checked: {problem}", fix=problem.fix)
    if similarity is not None and similarity < (least or 0):
        text = f"min_similarity: {similarity:.4f} < {least:.12g}"
        broken.append(Violation("min_similarity", text, similarity, least))

    changes: tuple[Change, ...] = ()
    has_acted = baseline.tool_calls or current.tool_calls or current.state is not None
    if definition.kind == "case" and (similarity != 1 or has_acted):
        from driftgate.compare import unchanged  # slow to import, and equal outputs need none

        try:
            changes = unchanged.changes(baseline, current)
        except Unscorable as problem:
            if definition.unchanged:
                error = Diagnostic(f"unchanged cannot be checked: {problem}", fix=problem.fix)
        broken[:0] = unchanged.violations(changes, definition.unchanged)
    return Comparison(similarity, broken=tuple(broken), error=error, changes=changes)


def _size(snapshot: Snapshot) -> int:
    return sum(len(as_text(output)) for node in snapshot.nodes for output in node.outputs)


def with_spending(comparison: Comparison, baseline: Snapshot, current: Snapshot) -> Comparison:
    """Add the changes in cost and latency to a comparison, with the limits that they break."""
    limits = current.definition.thresholds
    broken, error, cost_delta = list(comparison.broken), comparison.error, None
    if baseline.cost is not None and current.cost is not None:
        cost_delta = round(current.cost - baseline.cost, 10)
        rise = round(cost_delta - _lost_cache_savings(baseline, current), 10)
        broken += _overrun("max_cost_delta", limits.max_cost_delta, rise, baseline.cost)
    elif limits.max_cost_delta is not None:
        error = _unknown_cost(of_baseline=current.cost is not None)
    before, after = _latencies(baseline, current)
    latency_delta = after - before
    broken += _overrun("max_latency_delta_ms", limits.max_latency_delta_ms, latency_delta, before)
    return replace(
        comparison,
        cost_delta=cost_delta,
        latency_delta_ms=latency_delta,
        broken=tuple(broken),
        error=error,
    )


def _lost_cache_savings(baseline: Snapshot, current: Snapshot) -> float:
    """Add up what equal requests cost more, only because the provider's cache was colder."""
    before = dict(baseline.cache_savings)
    return sum(before[each] - saved for each, saved in current.cache_savings if each in before)


def _unknown_cost(*, of_baseline: bool) -> Diagnostic:
    if of_baseline:
        return Diagnostic(
            "max_cost_delta cannot be checked: the baseline's cost is unknown",
            fix="bless or accept the case again, now that its model has a price",
        )
    return Diagnostic(
        "max_cost_delta cannot be checked: this run's cost is unknown",
        fix="set `config.price` (USD per million `input` and `output` tokens) on the node",
    )


def _overrun(
    name: Limit, limit: float | str | None, growth: float, before: float
) -> list[Violation]:
    """Hold a growth against its limit, which is an amount or a percentage of what it was."""
    if limit is None:
        return []
    is_cost = name == "max_cost_delta"
    if isinstance(limit, str):
        allowed = max(percentage(limit) * before, 0 if is_cost else _LATENCY_JITTER_MS)
        shown = f"{allowed:.6f}" if is_cost else f"{allowed:.0f}"
        shown += f" ({limit} of the baseline's {before:.12g})"
    else:
        allowed, shown = limit, f"{limit:.12g}"
    text = f"{name}: {growth:.{6 if is_cost else 0}f} > {shown}"
    return [Violation(name, text, growth, allowed)] if dropped(-growth, allowed) else []


def _latencies(baseline: Snapshot, current: Snapshot) -> tuple[int, int]:
    """Give the time before and after, of the nodes that ran in both."""
    if not current.nodes:
        return baseline.latency_ms, current.latency_ms
    before = {node.id: node.latency_ms for node in baseline.nodes if node.ran}
    shared = [node for node in current.nodes if node.ran and node.id in before]
    return sum(before[node.id] for node in shared), sum(node.latency_ms for node in shared)


def emptied_outputs(before: Iterable[NodeRun], after: Iterable[NodeRun]) -> tuple[Violation, ...]:
    """Find the outputs, of any node or turn, that were not empty and now are.

    One that `before` lacks, as after a rename, counts if it is a final one and none was empty.
    """
    earlier = {node.id: node.value for node in before if node.status == "completed"}
    empty = [
        node
        for node in after
        if node.status == "completed"
        and (is_empty(node.value) or has_lost_its_reply(earlier.get(node.id), node.value))
    ]
    if not empty:
        return ()
    completed = [(name, is_empty(value)) for name, value in earlier.items()]
    said = {name for name, was_empty in completed if not was_empty}
    was_never_empty = bool(completed) and not any(was_empty for _, was_empty in completed)
    return tuple(
        Violation("empty", f"the output of {node.id} is empty, and the baseline's was not")
        for node in empty
        if node.id in said or (node.terminal and was_never_empty)
    )


def verdict_of(attempt: Attempt, comparison: Comparison | None) -> CaseVerdict:
    """Give a try its verdict. `comparison` is None without a baseline or a finished run."""
    if attempt.errored or attempt.failed_critically or (comparison and comparison.error):
        return "fail"
    if attempt.failed_asserts:
        is_known = attempt.snapshot.definition.known_failing and not unexcused(attempt)
        return "known_failure" if is_known else "fail"
    if comparison is None:
        return "no_baseline"
    return "fail" if comparison.broken else "pass"


def with_excuses(attempt: Attempt, definition: Definition) -> Attempt:
    """Say in a known failure's try which asserts are excused: those that `definition` has kept,
    or else those that fail now."""
    if not definition.known_failing:
        return attempt
    excused = definition.excused
    if excused is None and not (attempt.errored or attempt.failed_critically):
        excused = tuple(sorted(_failed_by_id(attempt)))
    own = replace(attempt.snapshot.definition, excused=excused)
    return replace(attempt, snapshot=replace(attempt.snapshot, definition=own))


def unexcused(attempt: Attempt) -> list[str]:
    """List the ids of a known failure's failed asserts that did not fail when it was listed."""
    excused = attempt.snapshot.definition.excused
    return [] if excused is None else sorted(_failed_by_id(attempt).difference(excused))


def _failed_by_id(attempt: Attempt) -> set[str]:
    """Name the failed asserts by what they say. A node assertion has only its position."""
    written = attempt.snapshot.definition.asserts
    of_nodes = (each for each in attempt.asserts if each.index is None)
    ids = {f"node {at}" for at, each in enumerate(of_nodes) if each.status == "failed"}
    for each in attempt.failed_asserts:
        if each.index is not None:
            ids.add(content_id(json.dumps(written[each.index], sort_keys=True).encode())[:12])
    return ids
