"""Checks a case's asserts, each on the turn of the conversation that it is about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, takewhile

from driftgate.checks.checker import Checker
from driftgate.checks.evidence import Evidence
from driftgate.core.values import Json
from driftgate.results.attempt import AssertResult, AssertStatus
from driftgate.results.snapshot import Definition, NodeRun, Snapshot
from driftgate.runner.conversation import Conversation, turn_label
from driftgate.runner.execute import WorkflowRun
from driftgate.spec.assertions import Assert, Contains, Judged, Regex
from driftgate.spec.case import CaseAssert


@dataclass(frozen=True)
class CaseAsserts:
    """A case without turns counts as a conversation of one."""

    asserts: Sequence[CaseAssert]
    definition: Definition
    row: Mapping[str, Json] | None
    checker: Checker
    conversation: Conversation
    whole: WorkflowRun
    """All the turns as one run."""
    baseline: Snapshot | None

    def results(self) -> Iterator[AssertResult]:
        """Check each turn's asserts, then the case's own. Those that forbid cover every turn."""
        turns = self.conversation.turns
        last = max(len(self.definition.turns), len(turns))
        for index, placed in sorted(
            enumerate(self.asserts), key=lambda one: one[1].turn or last + 1
        ):
            # What a conversation has not reached when its user fails is not the agent's fault.
            if self.conversation.failure and not (placed.turn or placed.check.forbids):
                continue
            check = partial(self._check_turn, index)
            result = check(placed.turn or last)
            if placed.check.forbids and not (placed.turn or placed.check.is_of_state):
                # Tool calls are those of the whole conversation, and belong to no one turn.
                is_of_turn = placed.check.type != "tool_called"
                for number in range(1, min(last, len(turns) + 1)):
                    earlier = replace(check(number), turn=number if is_of_turn else None)
                    result = min(result, earlier, key=_mildness)
            yield result

    def _check_turn(self, index: int, number: int) -> AssertResult:
        turns, whole, baseline = self.conversation.turns, self.whole, self.baseline
        placed = self.asserts[index]
        if number > len(turns):
            status: AssertStatus = "error" if whole.error else "skipped"
            reason = f"not checked, because the conversation ended in turn {len(turns)}"
            result = AssertResult(index, placed.check.type, status, reason, placed.location)
            return replace(result, turn=placed.turn, critical=placed.check.is_critical)
        turn = turns[number - 1]
        run = turn.run
        traffic = run if placed.turn else whole
        evidence = Evidence(
            run.nodes,
            traffic.tool_calls,
            crashed=run.error is not None,
            # A turn that needs no model shows no traffic of its own.
            observed=whole.observed,
            baseline=baseline and _at_turn(baseline, placed.turn, run.nodes),
            gaps=traffic.gaps,
            offered=whole.offered,
            unseen=whole.unseen,
            inputs=self.definition.inputs,
            row=self.row,
            messages=turn.messages,
            state=turn.state,
        )
        if self.definition.user and not placed.turn and _reads_all_replies(placed.check):
            evidence = _with_all_replies(evidence, placed.check, whole, baseline)
        return self.checker.check_assert(index, placed, evidence)


def _reads_all_replies(check: Assert) -> bool:
    """Say whether an assert is about what was said, in whichever turn."""
    is_about_text = isinstance(check, Contains | Regex | Judged) and not check.path
    return is_about_text and not (check.forbids or check.node)


def _with_all_replies(
    evidence: Evidence, check: Assert, whole: WorkflowRun, baseline: Snapshot | None
) -> Evidence:
    """Put all the replies of a simulated conversation in the place of its last one.

    Nobody knows beforehand in which turn the agent will say a thing.
    """
    replying = {node.id for node in evidence.nodes if node.terminal}

    def replies(nodes: Sequence[NodeRun]) -> tuple[NodeRun, ...]:
        ids = {id + turn_label(turn) for id in replying for turn in _turns_of(nodes)}
        own = (node for node in nodes if node.id in ids)
        return tuple(replace(node, terminal=True) for node in own)

    nodes = replies(whole.nodes)
    if check.type == "llm_judge" and not evidence.crashed and not evidence.missing("output", None):
        dialogue = "\n\n".join(f"{one['role']}: {one['content']}" for one in evidence.messages)
        nodes = (NodeRun("conversation", "completed", (dialogue,)),)
    before = baseline and replace(baseline, nodes=replies(baseline.nodes))
    return replace(evidence, nodes=nodes, baseline=before)


def _mildness(result: AssertResult) -> tuple[int, bool]:
    return ("failed", "error", "skipped", "passed").index(result.status), result.bad_output


def _at_turn(baseline: Snapshot, turn: int | None, nodes: Sequence[NodeRun]) -> Snapshot:
    """Keep the nodes that a conversation's baseline has for a turn, or for its last one."""
    numbers = _turns_of(baseline.nodes)
    if not numbers:
        return baseline
    label = turn_label(turn or max(numbers))
    terminal = {node.id + label for node in nodes if node.terminal}
    kept = tuple(
        replace(node, id=node.id.removesuffix(label), terminal=node.id in terminal)
        for node in baseline.nodes
        if node.id.endswith(label)
    )
    return replace(baseline, nodes=kept)


def _turns_of(nodes: Sequence[NodeRun]) -> list[int]:
    """List the numbers of the turns that these nodes ran in."""

    def has_turn(number: int) -> bool:
        return any(node.id.endswith(turn_label(number)) for node in nodes)

    return list(takewhile(has_turn, count(1)))
