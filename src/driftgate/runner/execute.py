"""Runs a workflow for one case, and sums up what happened."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from driftgate.core.copying import replace
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.results.attempt import AssertResult
from driftgate.results.snapshot import NodeRun, RunStatus, ToolCall
from driftgate.results.spending import total_cost
from driftgate.runner.budget import BudgetTracker
from driftgate.runner.node import NodeResult
from driftgate.runner.runtime import Runtime
from driftgate.runner.scheduler import NodeVisit, Scheduler
from driftgate.runner.task import CaseContext
from driftgate.spec.workflow import Workflow


@dataclass(frozen=True)
class WorkflowRun:
    status: RunStatus
    nodes: tuple[NodeRun, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    observed: frozenset[str] = frozenset()
    """The nodes whose model calls were seen. A tool assert on any other is an error."""
    cost: float | None = 0.0
    latency_ms: int = 0
    asserts: tuple[AssertResult, ...] = ()
    """The nodes' own. One that fails is a regression, and sets no `error`."""
    error: Diagnostic | None = None
    log: str = ""
    warnings: tuple[Diagnostic, ...] = ()
    gaps: Mapping[str, str] = field(default_factory=dict)
    """By node: why its model traffic is known to be partial."""
    offered: tuple[str, ...] = ()
    """The tools that its models were offered."""
    unseen: tuple[str, ...] = ()
    """The hosts and remote nodes that it reached, whose own model calls nobody saw."""
    lost: bool = False
    """It errored only through an outage or an unclear judge."""
    crash: str | None = None
    """The kind of its `error`, if a node raised that."""


def run_workflow(workflow: Workflow, inputs: Mapping[str, Json], runtime: Runtime) -> WorkflowRun:
    """Run a workflow on a case's inputs. It never raises, and returns within the time limit."""
    case = CaseContext(inputs, runtime, workflow.folder, time.monotonic() + runtime.timeout_s)
    return run_in(workflow, case, BudgetTracker(workflow))


def run_in(workflow: Workflow, case: CaseContext, budget: BudgetTracker) -> WorkflowRun:
    """Run a workflow within a case's time limit and budget, which earlier turns may have used."""
    session = case.runtime.session
    if missing := workflow.missing_inputs(case.named_inputs):
        return WorkflowRun("failed", error=missing[0])
    if workflow.unset_credential and not session.has_stored_answers:
        session.rejection = workflow.unset_credential
        return WorkflowRun("failed", error=workflow.unset_credential)
    workflow = workflow.for_case(case.named_inputs)
    try:
        return _sum_up(Scheduler(workflow, case, budget).run(), budget)
    except Exception as bug:  # it costs this case, and the others still run
        import traceback

        error = Diagnostic(f"driftgate failed: {bug!r}", Location(workflow.path), "report this bug")
        return WorkflowRun("failed", cost=None, error=error, log=traceback.format_exc())


def _sum_up(visits: Sequence[NodeVisit], budget: BudgetTracker) -> WorkflowRun:
    every = [result for one in visits for result in one.results]
    last_visits = {one.position: one.results for one in visits}
    final = [result for position in sorted(last_visits) for result in last_visits[position]]
    asserts = tuple(one for result in final for one in result.asserts)
    error = next((result.error for result in every if result.error), None)
    breach = budget.breach()
    warnings = [*budget.warnings, *(one for result in every for one in result.warnings)]
    errored = [one for one in every if one.error or one.lost]
    status: RunStatus = "completed"
    if error or any(one.status != "passed" for one in asserts):
        status = "failed"
    if breach and budget.only_warns:
        warnings.append(breach)
    elif breach and not error:
        status, error = "over_budget" if budget.overspent else "failed", breach
    return WorkflowRun(
        status,
        nodes=_with_all_visits(final, every),
        tool_calls=tuple(call for result in every for call in result.tool_calls),
        observed=frozenset(one.run.id.partition("::")[0] for one in every if one.saw_model),
        cost=total_cost(result.run.cost for result in every),
        latency_ms=sum(result.run.latency_ms for result in every),
        asserts=asserts,
        error=error,
        log="".join(result.log for result in every),
        warnings=tuple(dict.fromkeys(warnings)),
        gaps={one.run.id.partition("::")[0]: one.gap for one in every if one.gap},
        crash=next((result.crash for result in every if result.error), None),
        lost=bool(errored) and all(one.lost for one in errored),
    )


def _with_all_visits(
    final: Sequence[NodeResult], every: Sequence[NodeResult]
) -> tuple[NodeRun, ...]:
    """Give a looped node the output of its last visit, and the cost and latency of them all."""
    runs: defaultdict[str, list[NodeRun]] = defaultdict(list)
    for result in every:
        runs[result.run.id].append(result.run)
    return tuple(
        replace(
            result.run,
            cost=total_cost(run.cost for run in runs[result.run.id]),
            latency_ms=sum(run.latency_ms for run in runs[result.run.id]),
        )
        for result in final
    )
