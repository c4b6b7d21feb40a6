"""`foreach`: one run of a node for each item of a list, and their aggregate."""

import json
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from driftgate.checks.outcome import quote
from driftgate.core.parallel import run_jobs
from driftgate.core.patterns import PatternError, json_path_matches
from driftgate.core.values import Json, as_structure, as_text, content_id
from driftgate.results.snapshot import NodeRun
from driftgate.runner.node import NodeResult, failed, require_within_limits
from driftgate.runner.task import Artifact, Artifacts, CaseContext, NodeFailure
from driftgate.spec.workflow_nodes import Foreach, PlannedNode

AGGREGATE = "aggregate"
_TOLERATE = "to go on without a failed item, write `on_item_failure: continue`"


def run_foreach(
    case: CaseContext,
    node: PlannedNode,
    foreach: Foreach,
    source: Artifacts,
    run_item: Callable[[str, Artifact], NodeResult],
    width: int,
) -> list[NodeResult]:
    """Run a node for each item. Return their results in order, and last the aggregate."""
    try:
        keyed = _keyed(_items(foreach, source), foreach.item_key)
    except NodeFailure as failure:
        return [failed(NodeResult(NodeRun(node.id, "failed", (), node.terminal)), node, failure)]
    items = {f"{node.id}::{key}": item for key, item in keyed.items()}

    def job(name: str, item: Json) -> NodeResult:
        result = run_item(name, Artifact(f"art_{name}_item", "item", item))
        if result.run.status == "failed" and foreach.on_item_failure == "fail_fast":
            waiting.clear()
        return result

    waiting = deque[Callable[[], NodeResult]](partial(job, *pair) for pair in items.items())
    width = min(width, foreach.max_parallel or width)
    finished = {result.run.id: result for result in run_jobs(waiting, width)}
    results = [
        finished.get(name) or NodeResult(NodeRun(name, "skipped", terminal=False)) for name in items
    ]
    aggregate = _aggregate(node, foreach, results)
    return [*(_tolerated(case, foreach, aggregate, result) for result in results), aggregate]


def _items(foreach: Foreach, source: Artifacts) -> list[Json]:
    if not source:
        raise NodeFailure(f'"{foreach.source}" gave no output to go through')
    items = as_structure(source[0].content)
    if not isinstance(items, list):
        raise NodeFailure(
            f'"{foreach.source}" must give a list, but gave {quote(items)}',
            fix="give that node `output_schema: {type: array}`, which also drops fences and prose",
        )
    if len(items) > foreach.max_items:
        message = (
            f'"{foreach.source}" gave {len(items)} items, over `max_items` ({foreach.max_items})'
        )
        raise NodeFailure(message, fix="raise `max_items`")
    return items


def _keyed(items: Sequence[Json], item_key: str | None) -> dict[str, Json]:
    """By content and not by position, so that an item is compared with itself after a move."""
    keyed = {AGGREGATE: None}
    repeats: Counter[str] = Counter()
    for item in items:
        key = stem = _key(item, item_key)
        while key in keyed:
            repeats[stem] += 1
            key = f"{stem}-{repeats[stem] + 1}"
        keyed[key] = item
    del keyed[AGGREGATE]
    return keyed


def _key(item: Json, item_key: str | None) -> str:
    try:
        matches = json_path_matches(item_key, item) if item_key else []
    except PatternError as error:
        raise NodeFailure(str(error)) from error
    named = as_text(matches[0].value) if matches else ""
    return named or content_id(json.dumps(item, sort_keys=True).encode())[:8]


def _aggregate(node: PlannedNode, foreach: Foreach, results: Sequence[NodeResult]) -> NodeResult:
    run = NodeRun(f"{node.id}::{AGGREGATE}", "blocked", terminal=node.terminal)
    succeeded = [result.run for result in results if result.run.status == "completed"]
    failures = [result.run.id for result in results if result.run.status == "failed"]
    if failures and (foreach.on_item_failure == "fail_fast" or not succeeded):
        return NodeResult(run)
    if len(succeeded) + len(failures) < len(results):
        return NodeResult(replace(run, status="skipped"))  # the budget ran out
    summary = {
        "results": [one.value for one in succeeded],
        "total": len(results),
        "succeeded": len(succeeded),
        "failed": failures,
    }
    try:
        require_within_limits([summary])
    except NodeFailure as failure:
        return failed(NodeResult(run), node, failure)
    artifact = Artifact(f"art_{run.id}", "result", summary)
    return NodeResult(replace(run, status="completed", outputs=(summary,)), (artifact,))


def _tolerated(
    case: CaseContext, foreach: Foreach, aggregate: NodeResult, item: NodeResult
) -> NodeResult:
    """A crashed item fails the case, unless the workflow says outright that it need not."""
    if item.error is None or aggregate.run.status != "completed" or case.cannot_go_on:
        return item
    if foreach.on_item_failure == "continue":
        return replace(item, error=None, warnings=(*item.warnings, item.error), lost=False)
    return replace(item, error=replace(item.error, fix=item.error.fix or _TOLERATE))
