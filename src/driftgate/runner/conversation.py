"""Runs a workflow once for each turn of a conversation."""

import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.core.values import Json, as_text
from driftgate.runner.budget import BudgetTracker
from driftgate.runner.execute import WorkflowRun, run_in
from driftgate.runner.runtime import Runtime
from driftgate.runner.task import CaseContext
from driftgate.spec.workflow import Workflow

ChatMessage = dict[str, Json]


class TurnRun(NamedTuple):
    """One turn of a conversation, as it ran."""

    run: WorkflowRun
    messages: tuple[ChatMessage, ...]
    """The conversation so far, with this turn's reply if there is one."""
    state: Json = None
    """What the suite's `state` returned after it, if that was read."""


def run_conversation(
    workflow: Workflow,
    inputs: Mapping[str, Json],
    said: Sequence[str],
    spare: Collection[str],
    runtime: Runtime,
    read_state: Callable[[int], Json],
) -> list[TurnRun]:
    """Run the turns, under one time limit and budget, up to the first that does not complete."""
    # New on every try, so that a service that keeps histories never continues an earlier one.
    conversation_id = str(uuid.uuid4())
    deadline = time.monotonic() + runtime.timeout_s
    start = CaseContext(inputs, runtime, workflow.folder, deadline, conversation_id, spare)
    budget = BudgetTracker(workflow)
    turns: list[TurnRun] = []
    messages: list[ChatMessage] = []
    for number, text in enumerate(said, 1):
        messages.append({"role": "user", "content": text})
        run = run_in(workflow, replace(start, inputs={**inputs, "messages": [*messages]}), budget)
        if run.error is None:
            messages.append({"role": "assistant", "content": _reply(run)})
        turns.append(TurnRun(run, tuple(messages), None if run.error else read_state(number)))
        if run.status != "completed":
            break
    return turns


def _reply(run: WorkflowRun) -> str:
    return "\n".join(as_text(one) for node in run.nodes if node.terminal for one in node.outputs)
