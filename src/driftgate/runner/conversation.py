"""Runs a workflow once for each turn of a conversation."""

import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.core.values import Json, as_text
from driftgate.results.spending import total_cost
from driftgate.runner.budget import BudgetTracker
from driftgate.runner.execute import WorkflowRun, run_in
from driftgate.runner.runtime import Runtime
from driftgate.runner.simulated_user import UserFailure, UserMove, UserSimulator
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


class Conversation(NamedTuple):
    turns: list[TurnRun]
    failure: UserFailure | None = None
    """Why the simulated user did not see it through."""
    hit_max_turns: bool = False


def run_conversation(
    workflow: Workflow,
    inputs: Mapping[str, Json],
    opening: Sequence[str],
    spare: Collection[str],
    runtime: Runtime,
    simulator: UserSimulator | None,
    read_state: Callable[[int], Json],
) -> Conversation:
    """Run the opening turns and then the simulated user's, under one time limit and budget.

    A turn that does not complete is the last. `read_state` gives the state of one that does.
    """
    # New on every try, so that a service that keeps histories never continues an earlier one.
    conversation_id = str(uuid.uuid4())
    deadline = time.monotonic() + runtime.timeout_s
    start = CaseContext(inputs, runtime, workflow.folder, deadline, conversation_id, spare)
    budget = BudgetTracker(workflow)
    turns: list[TurnRun] = []
    messages: list[ChatMessage] = []
    moves: dict[tuple[str, ...], UserMove | UserFailure] = {}

    def move_after(history: Sequence[ChatMessage]) -> UserMove | UserFailure:
        """Ask the user once: a service's turn may need the move before the loop does."""
        if simulator and (key := _texts(history)) not in moves:
            try:
                moves[key] = simulator.answer(history, start.seconds_left)
            except UserFailure as failure:
                moves[key] = failure
        return moves.get(_texts(history), UserMove())

    def user_answers(reply: str) -> bool:
        if not simulator or len(turns) < len(opening) or is_last:
            return False
        move = move_after([*messages, {"role": "assistant", "content": reply}])
        has_a_turn = len(turns) + 1 < simulator.user.max_turns
        return isinstance(move, UserMove) and bool(move.text) and has_a_turn

    start = replace(start, user_answers=user_answers)
    while True:
        said = UserMove(opening[len(turns)]) if len(turns) < len(opening) else move_after(messages)
        if isinstance(said, UserFailure):
            return Conversation(turns, said)
        is_last = said.is_last
        if not said.text:
            return Conversation(turns)
        if simulator and len(turns) == simulator.user.max_turns:
            return Conversation(turns, hit_max_turns=True)
        messages.append({"role": "user", "content": said.text})
        run = run_in(workflow, replace(start, inputs={**inputs, "messages": [*messages]}), budget)
        if run.error is None:
            messages.append({"role": "assistant", "content": _reply(run)})
        state = None if run.error else read_state(len(turns) + 1)
        turns.append(TurnRun(run, tuple(messages), state))
        if is_last or run.status != "completed":
            return Conversation(turns)


def joined(runs: Sequence[WorkflowRun]) -> WorkflowRun:
    """Make one run of a conversation's turns. Each turn's nodes are named after it."""
    numbered, last = list(enumerate(runs, 1)), runs[-1]
    error = last.error and replace(last.error, message=f"turn {len(runs)}: {last.error.message}")
    return replace(
        last,
        nodes=tuple(
            replace(node, id=node.id + turn_label(number), terminal=node.terminal and run is last)
            for number, run in numbered
            for node in run.nodes
        ),
        tool_calls=tuple(replace(call, turn=n) for n, run in numbered for call in run.tool_calls),
        observed=frozenset(node for run in runs for node in run.observed),
        gaps={node: gap for run in runs for node, gap in run.gaps.items()},
        cost=total_cost(run.cost for run in runs),
        latency_ms=sum(run.latency_ms for run in runs),
        asserts=tuple(replace(one, turn=number) for number, run in numbered for one in run.asserts),
        error=error,
        log="".join(run.log for run in runs),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
    )


def turn_label(number: int) -> str:
    """Give what follows a node's id in a conversation."""
    return f" (turn {number})"


def _texts(messages: Sequence[ChatMessage]) -> tuple[str, ...]:
    return tuple(message["content"] for message in messages)


def _reply(run: WorkflowRun) -> str:
    return "\n".join(as_text(one) for node in run.nodes if node.terminal for one in node.outputs)
