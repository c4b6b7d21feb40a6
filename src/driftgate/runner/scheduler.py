"""Decides which nodes run, when, and with what."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from threading import Semaphore
from typing import NamedTuple

from driftgate.core.parallel import run_jobs
from driftgate.core.values import Json, as_text
from driftgate.llm.providers import provider_of
from driftgate.results.snapshot import NodeRun, NodeStatus
from driftgate.runner.budget import BudgetTracker
from driftgate.runner.foreach import run_foreach
from driftgate.runner.node import NodeResult, run_node
from driftgate.runner.task import Artifact, Artifacts, CaseContext, NodeTask
from driftgate.spec.references import CaseInput, NodeOutput, Reference, fill
from driftgate.spec.workflow import Workflow
from driftgate.spec.workflow_nodes import Condition, PlannedNode

# Enough that nodes waiting on one provider's cap do not hold up the others.
_THREADS_PER_SLOT = 8

Outputs = Mapping[str, Artifacts]


class NodeVisit(NamedTuple):
    """One visit to a node. Sorting by the first two fields gives an order that no race changes."""

    depth: int
    position: int
    results: Sequence[NodeResult]


class Scheduler:
    def __init__(self, workflow: Workflow, case: CaseContext, budget: BudgetTracker) -> None:
        self._nodes = workflow.nodes
        self._listens = workflow.listens
        self._case = case
        self._budget = budget
        one_at_a_time = case.runtime.session.in_order
        self._width = 1 if one_at_a_time else workflow.concurrency.get("default", 1)
        self._slots = {name: Semaphore(cap) for name, cap in workflow.concurrency.items()}
        self._pending = dict(enumerate(workflow.nodes))
        self._latest: dict[str, NodeVisit] = {}
        self._outputs: dict[str, Artifacts] = {}
        """The latest of each node. A loop's next visit still sees them."""
        self._feedback: dict[str, Artifacts] = {}
        self._reruns: Counter[str] = Counter()
        self._rerun_depth: dict[str, int] = {}
        self._visits: list[NodeVisit] = []

    def run(self) -> list[NodeVisit]:
        threads = self._width * _THREADS_PER_SLOT if self._width > 1 else 1
        waiting = deque(self._ready_jobs())
        for finished in run_jobs(waiting, threads):
            self._finish(finished)
            waiting.extend(self._ready_jobs())
        if self._pending:
            raise RuntimeError("some nodes wait for each other")
        return sorted(self._visits, key=lambda one: (one.depth, one.position))

    def _ready_jobs(self) -> Iterator[Callable[[], NodeVisit]]:
        for position, node in list(self._pending.items()):
            if all(name in self._latest for name in node.waits_for):
                del self._pending[position]
                yield self._job(position, node)

    def _job(self, position: int, node: PlannedNode) -> Callable[[], NodeVisit]:
        before = (self._latest[name].depth for name in node.waits_for)
        visit = partial(NodeVisit, 1 + max((self._rerun_depth.get(node.id, 0), *before)), position)
        statuses = {self._latest[name].results[-1].run.status for name in node.depends_on}
        if statuses & {"failed", "blocked"}:
            return lambda: visit([_not_run(node, "blocked")])
        if node.when and not self._holds(node.when):
            return lambda: visit([_not_run(node, "skipped")])
        outputs, feedback = dict(self._outputs), self._feedback.pop(node.id, ())
        return lambda: visit(self._run_visit(node, outputs, feedback))

    def _run_visit(
        self, node: PlannedNode, outputs: Outputs, feedback: Artifacts
    ) -> list[NodeResult]:
        foreach = node.foreach
        if foreach is None or self._budget.stopped:
            return [self._run_node(node, node.id, outputs, feedback)]

        def run_item(name: str, item: Artifact) -> NodeResult:
            return self._run_node(node, name, {**outputs, foreach.source: (item,)}, feedback)

        source = outputs[foreach.source]
        return run_foreach(self._case, node, foreach, source, run_item, self._width)

    def _run_node(
        self, node: PlannedNode, name: str, outputs: Outputs, feedback: Artifacts
    ) -> NodeResult:
        look_up = partial(self._look_up, outputs)
        inputs = dict(self._case.inputs) if node.inputs is None else fill(node.inputs, look_up)
        received = (*(one for source in node.depends_on for one in outputs[source]), *feedback)
        conversation_id = self._case.conversation_id
        if conversation_id and self._listens(node):
            inputs["messages"] = self._case.inputs["messages"]
        elif node.agent.scheme == "llm":
            conversation_id = None
        task = NodeTask(
            self._case,
            node,
            name,
            as_text(fill(node.prompt, look_up)),
            inputs,
            received,
            conversation_id,
            spare=self._case.spare if node.inputs is None else (),
        )
        provider = provider_of(node.agent.target) if node.agent.scheme == "llm" else ""
        with self._slots.get(provider, nullcontext()), self._slots.get("default", nullcontext()):
            if self._budget.stopped:
                return NodeResult(NodeRun(name, "skipped", (), node.terminal and name == node.id))
            return run_node(task, self._budget)

    def _finish(self, finished: NodeVisit) -> None:
        node, last = self._nodes[finished.position], finished.results[-1]
        self._visits.append(finished)
        self._latest[node.id] = finished
        self._outputs[node.id] = last.artifacts
        loop = node.loop
        if loop is None or last.run.status != "completed" or self._budget.stopped:
            return
        if self._reruns[node.id] < loop.max_iterations and self._holds(loop.when):
            self._reruns[node.id] += 1
            target = loop.members[0]
            self._feedback[target] = tuple(one for one in last.artifacts if one.type == "feedback")
            self._rerun_depth[target] = finished.depth
            for position, member in enumerate(self._nodes):
                if member.id in loop.members:
                    self._latest.pop(member.id, None)
                    self._pending[position] = member

    def _holds(self, condition: Condition | bool) -> bool:
        if isinstance(condition, bool):
            return condition
        artifact = _pick(self._outputs, condition.subject)
        if artifact is None:
            return False
        expected = fill(condition.text, partial(self._look_up, self._outputs))
        return (as_text(artifact.content) == as_text(expected)) == condition.equal

    def _look_up(self, outputs: Outputs, reference: Reference) -> Json:
        if isinstance(reference, CaseInput):
            return self._case.named_inputs[reference.name]
        artifact = _pick(outputs, reference)
        return artifact.content if artifact else None


def _pick(outputs: Outputs, reference: NodeOutput) -> Artifact | None:
    """Output names are labels: the artifact of that type if there is one, else the first."""
    artifacts = outputs.get(reference.node, ())
    named = (artifact for artifact in artifacts if artifact.type == reference.output)
    return next(named, artifacts[0] if artifacts else None)


def _not_run(node: PlannedNode, status: NodeStatus) -> NodeResult:
    return NodeResult(NodeRun(node.id, status, terminal=node.terminal))
