"""One case's verdict: a try against its baseline, and when to try again."""

from collections.abc import Sequence
from dataclasses import replace

from driftgate.compare.metrics import compare_metrics, dropped, flipped_subcases
from driftgate.compare.similarity import Embed, Unscorable, run_similarity
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import same_value
from driftgate.results.changes import Change
from driftgate.results.run import Attempt, CaseVerdict, Comparison, Violation
from driftgate.results.snapshot import Definition, Snapshot


def compare(
    baseline: Snapshot, current: Snapshot, regression_threshold: float, embed: Embed
) -> Comparison:
    """Compare a try with its baseline, under the thresholds that the case has now."""
    comparison = with_spending(compare_outputs(baseline, current, embed), baseline, current)
    metrics, regressions = compare_metrics(baseline, current, regression_threshold)
    return replace(
        comparison,
        broken=(*comparison.broken, *regressions),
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


def with_spending(comparison: Comparison, baseline: Snapshot, current: Snapshot) -> Comparison:
    """Add the changes in cost and latency to a comparison, with the limits that they break."""
    limits = current.definition.thresholds
    broken, error, cost_delta = list(comparison.broken), comparison.error, None
    if baseline.cost is not None and current.cost is not None:
        cost_delta = round(current.cost - baseline.cost, 10)
        if limits.max_cost_delta is not None and dropped(-cost_delta, limits.max_cost_delta):
            text = f"max_cost_delta: {cost_delta:.6f} > {limits.max_cost_delta:.12g}"
            broken.append(Violation("max_cost_delta", text, cost_delta, limits.max_cost_delta))
    elif limits.max_cost_delta is not None:
        error = _unknown_cost(of_baseline=current.cost is not None)

    latency_delta = _latency_delta(baseline, current)
    if (most := limits.max_latency_delta_ms) is not None and latency_delta > most:
        text = f"max_latency_delta_ms: {latency_delta} > {most}"
        broken.append(Violation("max_latency_delta_ms", text, latency_delta, most))
    return replace(
        comparison,
        cost_delta=cost_delta,
        latency_delta_ms=latency_delta,
        broken=tuple(broken),
        error=error,
    )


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


def _latency_delta(baseline: Snapshot, current: Snapshot) -> int:
    if not current.nodes:
        return current.latency_ms - baseline.latency_ms
    before = {node.id: node.latency_ms for node in baseline.nodes if node.ran}
    return sum(
        node.latency_ms - before[node.id]
        for node in current.nodes
        if node.ran and node.id in before
    )


def verdict_of(attempt: Attempt, comparison: Comparison | None) -> CaseVerdict:
    """Give a try its verdict. `comparison` is None without a baseline or a finished run."""
    if attempt.errored or (comparison and comparison.error):
        return "fail"
    if attempt.failed_asserts:
        return "known_failure" if attempt.snapshot.definition.known_failing else "fail"
    if comparison is None:
        return "no_baseline"
    return "fail" if comparison.broken else "pass"


def wants_another_try(definition: Definition, verdicts: Sequence[CaseVerdict]) -> bool:
    """Tell whether the last try failed and `confirm` allows one more."""
    return verdicts[-1] == "fail" and len(verdicts) <= definition.confirm
