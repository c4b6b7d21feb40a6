"""One run of one node: its agent and any retries, then its limits and assertions."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from driftgate.checks.checker import Checker
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.limits import MAX_NESTING, MAX_OUTPUT_BYTES
from driftgate.core.values import Json, as_text, nests_too_deep
from driftgate.results.attempt import AssertResult
from driftgate.results.snapshot import NodeRun, ToolCall
from driftgate.runner.agents import AGENTS
from driftgate.runner.budget import BudgetTracker
from driftgate.runner.model_calls import ModelCalls
from driftgate.runner.structured import SchemaMismatch, conform
from driftgate.runner.task import Artifact, Artifacts, NodeFailure, NodeTask
from driftgate.spec.workflow_nodes import PlannedNode

FIRST_BACKOFF_S = 0.1
LONGEST_BACKOFF_S = 10.0


@dataclass(frozen=True)
class NodeResult:
    run: NodeRun
    artifacts: Artifacts = ()
    """What its dependents receive."""
    asserts: tuple[AssertResult, ...] = ()
    error: Diagnostic | None = None
    warnings: tuple[Diagnostic, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    saw_model: bool = False
    log: str = ""
    gap: str | None = None
    """Why its model traffic is known to be partial."""
    lost: bool = False
    """It met an outage or an unclear judge."""
    crash: str | None = None
    """The kind of its `error`."""


def run_node(task: NodeTask, budget: BudgetTracker) -> NodeResult:
    node, runtime = task.node, task.case.runtime
    earlier = len(runtime.session.calls)
    artifacts: Artifacts = ()
    failure = None
    try:
        artifacts = _call_with_retries(task)
    except NodeFailure as error:
        failure = error
    calls = ModelCalls(task, earlier)
    cost = calls.cost()
    overspent = budget.charge(task, cost, calls.gap)
    failure = failure or calls.swallowed_failure()
    outputs = tuple(artifact.content for artifact in artifacts)
    terminal = node.terminal and node.foreach is None
    result = NodeResult(
        NodeRun(task.id, "completed", outputs, terminal, cost, task.latency_ms),
        artifacts,
        warnings=() if failure else tuple(calls.warnings()),
        tool_calls=task.listed_calls or calls.tool_calls(),
        saw_model=bool(calls.tried) or task.listed_calls is not None,
        log="".join(task.logs),
        gap=calls.gap,
        lost=failure is not None and (failure.lost or calls.met_outage),
    )
    if failure := failure or overspent:
        return failed(result, node, failure)
    return _with_assertions(result, task) if node.assertions else result


def failed(result: NodeResult, node: PlannedNode, failure: NodeFailure) -> NodeResult:
    cause = failure.diagnostic
    subject = "the agent" if node.is_suite_agent else f'node "{result.run.id}"'
    return replace(
        result,
        run=replace(result.run, status="failed", outputs=(), error=cause.message),
        artifacts=(),
        crash=failure.crash,
        error=Diagnostic(
            f"{subject} failed: {cause.message}", cause.location or node.location, cause.fix
        ),
    )


def require_within_limits(outputs: Iterable[Json]) -> None:
    for output in outputs:
        if not isinstance(output, str) and nests_too_deep(output):
            message = f"the output nests past the limit of {MAX_NESTING} levels"
            raise NodeFailure(message, final=True)
        if len(as_text(output).encode(errors="replace")) > MAX_OUTPUT_BYTES:
            message = f"the output is over the limit of {MAX_OUTPUT_BYTES // 1_000_000} MB"
            raise NodeFailure(message, final=True)


def _call_with_retries(task: NodeTask) -> Artifacts:
    policy = task.node.retry_policy
    received, pause = task.received, FIRST_BACKOFF_S
    for _ in range(policy.max_retries - 1 if policy else 0):
        try:
            return _call_agent(task)
        except NodeFailure as failure:
            if failure.final or task.case.cannot_go_on or task.case.seconds_left <= pause:
                raise
            task.logs.append(f"{task.id}: trying again after: {failure}\n")
            if isinstance(failure, SchemaMismatch) and task.node.agent.scheme in ("llm", "a2a"):
                feedback = Artifact(f"art_{task.id}_feedback", "feedback", failure.feedback)
                task.received = (*received, feedback)
        time.sleep(pause)
        if policy and policy.backoff == "exponential":
            pause = min(pause * 2, LONGEST_BACKOFF_S)
    return _call_agent(task)


def _call_agent(task: NodeTask) -> Artifacts:
    task.start_clock()
    if task.case.seconds_left <= 0:
        raise task.timed_out()
    artifacts = AGENTS[task.node.agent.scheme](task)
    require_within_limits(artifact.content for artifact in artifacts)
    schema = task.node.settings.output_schema
    if schema is None:
        return artifacts
    if not artifacts:
        raise SchemaMismatch(schema, "there is no output")
    first, *others = artifacts
    return (first._replace(content=conform(schema, first.content)), *others)


def _with_assertions(result: NodeResult, task: NodeTask) -> NodeResult:
    checker = Checker(task.case.runtime.session, task.case.deadline, task.id)
    asserts = tuple(checker.check_node(one, result.run, result.gap) for one in task.node.assertions)
    if all(one.status == "passed" for one in asserts):
        return replace(result, asserts=asserts)
    # A regression, not a crash: the output stays for the report, and there is no error.
    run = replace(result.run, status="failed")
    return replace(result, run=run, artifacts=(), asserts=asserts, lost=checker.lost)
