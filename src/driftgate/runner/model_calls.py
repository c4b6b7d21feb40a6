"""What a node's model calls say about its run: its tool calls, its cost and what went wrong."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from driftgate.core.diagnostics import Diagnostic
from driftgate.llm.gateway import Metered
from driftgate.results.attempt import AssertResult
from driftgate.results.snapshot import Snapshot, ToolCall
from driftgate.results.spending import total_cost
from driftgate.runner.task import NodeFailure, NodeTask
from driftgate.spec.workflow_format import InlineTool

_WITH_A_DIGIT = re.compile(r"\S*\d\S*")
_ABOUT_THE_CONTENT = re.compile(
    r"moderat|flagged|guardrail|safety|content[ _](management )?(policy|filter)|usage polic"
    r"|context[ _](length|window)|(prompt|input) is too long",
    re.IGNORECASE,
)
# How Groq, Bedrock, Ollama and llama.cpp refuse a model's own tool call.
_UNPARSED_CALL = re.compile(
    r"tool_use_failed|failed to call a function|tool call validation failed|invalid sequence"
    r"|pars(e|ing) (the )?tool call",
    re.IGNORECASE,
)


def is_outage(call: Metered) -> bool:
    """Tell whether a call failed for a cause outside the agent, which its time limit is not."""
    return call.outage and call.error_kind != "deadline"


def is_refusal(call: Metered) -> bool:
    """Tell whether the provider refused what a request held, which may be what a case is about.

    A 404 for a model is none: it does not exist, whatever is asked."""
    has_no_such_model = call.error_status == 404 and bool(call.model)
    return call.error_kind in ("request", "validation") and not has_no_such_model


def is_abandoned(call: Metered) -> bool:
    """Tell whether the agent may have left a call itself, by a time limit or in mid-stream."""
    return call.error_kind == "deadline" or (call.error_kind == "network" and bool(call.unread))


def is_whole(call: Metered) -> bool:
    """Tell whether a reply finished, or stopped at the token limit that its request set."""
    return call.ending == "finished" or (call.ending == "cut" and call.has_token_limit)


def in_live_order(calls: Iterable[Metered]) -> list[Metered]:
    """Order calls as they ended when they were live, so that a replay has the same last one."""
    return sorted(calls, key=lambda call: call.rank)


def unanswered(calls: Iterable[Metered]) -> list[Metered]:
    """List the calls that failed or stopped short, and whose conversation no later call answered.

    A retry or a fallback model answers it. A later call about something else does not.
    """
    left: list[Metered] = []
    for call in in_live_order(calls):
        if call.error or call.ending != "finished":
            left.append(call)
        elif left:
            left = [earlier for earlier in left if _conversation(earlier) != _conversation(call)]
    return left


def _conversation(call: Metered) -> int | str:
    return call.conversation_key or call.request_hash


def never_answered(calls: Sequence[Metered]) -> Diagnostic | None:
    """Give the error of a try whose every question to a model was refused.

    Its output is only an apology, so no baseline may excuse it, unless a filter refused what the
    case is about, such as a jailbreak.
    """
    refusals = (call for call in calls if call.model and is_refusal(call))
    refused = next((call for call in refusals if not _is_about_the_content(call)), None)
    if not refused or _is_beside_an_answer(refused, calls):
        return None
    message = f"it answered although every model call was refused: {refused.error}"
    return Diagnostic(message, fix="mend the request: no model wrote this output")


def _is_about_the_content(refused: Metered) -> bool:
    return bool(_ABOUT_THE_CONTENT.search(refused.error or ""))


def _is_beside_an_answer(refused: Metered, calls: Sequence[Metered]) -> bool:
    """Tell whether a model answered another call of the try. An embedding is no answer."""
    answers = (call for call in calls if not call.error)
    return any(one.text or one.tool_calls or one.model == refused.model for one in answers)


class ModelFault(NamedTuple):
    """A refused or incomplete call that an agent went on from, which its case may be about."""

    kind: str
    """What a baseline keeps. It is equal for the same fault in another run."""
    message: str
    needs_approval: bool
    """It is no expected outcome even in a case that has no baseline."""


def model_faults(calls: Sequence[Metered]) -> list[ModelFault]:
    """List each kind of fault among an agent's calls. An outage is an error, and not listed."""
    faults = {}
    for call in unanswered(calls):
        if not call.error:
            limit = f" at {call.max_tokens} tokens" * bool(call.max_tokens and call.ending == "cut")
            kind = f"{call.ending}{limit}: {call.reason}"
            faults[kind] = ModelFault(kind, call.shortfall, needs_approval=False)
        elif is_abandoned(call):
            message = f"a model call was not read to its end: {call.error}"
            faults["abandoned"] = ModelFault("abandoned", message, needs_approval=False)
        elif is_refusal(call):
            # Without the server's address, and without ids and counts.
            kind = " ".join(_WITH_A_DIGIT.sub("", call.error.partition(" answered ")[2]).split())
            message = f"a model call was refused: {call.error}"
            is_usual = _is_about_the_content(call) and _is_beside_an_answer(call, calls)
            faults[kind] = ModelFault(kind, message, needs_approval=not is_usual)
    return list(faults.values())


def check_faults(faults: Iterable[ModelFault], baseline: Snapshot | None) -> Iterator[AssertResult]:
    """Fail each fault that the baseline did not meet. An apology passes many an assert."""
    for fault in faults:
        if baseline and fault.kind not in baseline.model_faults:
            reason = f"{fault.message}, which did not happen in the baseline"
            yield AssertResult(None, "model_calls", "failed", reason)
        elif not baseline and fault.needs_approval:
            reason = f"{fault.message}; if the case is meant to meet that, bless or accept it"
            yield AssertResult(None, "model_calls", "failed", reason)


class ModelCalls:
    """The calls of one run of a node: those of the session from position `start` on."""

    def __init__(self, task: NodeTask, start: int) -> None:
        self._task, self._session = task, task.case.runtime.session
        own = [
            (position, call)
            for position, call in enumerate(self._session.calls)
            if call.node == task.id and not call.judge
        ]
        # Counted by node, since the session's own order is a race between nodes.
        self._replies = [
            (reply, at, call) for reply, (at, call) in enumerate(own, 1) if at >= start
        ]
        self.tried = in_live_order(call for _, _, call in self._replies)
        self._unanswered = unanswered(self.tried)
        unparsed = (
            f"the provider could not parse a tool call: {call.error}"
            for call in self.tried
            if call.error and _UNPARSED_CALL.search(call.error)
        )
        self.gap = next(chain(self._session.gaps(task.id), unparsed), None)

    @property
    def met_outage(self) -> bool:
        """Whether an outage left a conversation without its answer."""
        return any(map(is_outage, self._unanswered))

    def tool_calls(self) -> tuple[ToolCall, ...]:
        asking = [one for one in self._replies if one[2].tool_calls and not one[2].error_kind]
        results = self._session.tool_results() if asking else []
        # Nothing runs a tool that is only declared, so the error that it gives is no failure.
        declared = {tool.name for tool in self._task.node.tools if isinstance(tool, InlineTool)}
        return tuple(
            ToolCall(
                made.tool,
                made.args,
                self._task.id,
                reply,
                None if made.tool in declared else result,
            )
            for reply, position, call in asking
            for made, result in zip(call.tool_calls, results[position], strict=True)
        )

    def cost(self) -> float | None:
        """None when it is not known, as for code whose model calls may have gone unseen."""
        task = self._task
        scheme, price = task.node.agent.scheme, task.node.config.price
        used = [call.usage for call in self.tried if not call.error_kind]
        if scheme in ("local", "human"):
            return 0.0
        if task.reported_costs:
            return float(sum(task.reported_costs))
        if price and price.input == price.output == 0:
            return 0.0
        if self.gap or not (self.tried or scheme == "llm"):
            return None
        if price is None or any(self._session.swaps.is_new(one.model) for one in self.tried):
            return total_cost(one.cost for one in used)
        if any(one.cost is None and not (one.input_tokens or one.output_tokens) for one in used):
            return None
        return (
            sum(price.input * one.input_tokens + price.output * one.output_tokens for one in used)
            / 1e6
        )

    def swallowed_failure(self) -> NodeFailure | None:
        """Fail an agent that answered without a whole reply: an apology passes many an assert."""
        last = self.tried[-1] if self.tried else None
        for call in self._unanswered:
            if call.error and not is_refusal(call) and (call is last or not is_abandoned(call)):
                return NodeFailure(f"it answered although a model call failed: {call.error}")
        if last and not is_whole(last):
            fix = "set a `max_tokens` that the answer fits in" if last.ending == "cut" else None
            return NodeFailure(f"it answered although its last model reply {_ended(last)}", fix=fix)
        return None

    def warnings(self) -> Iterator[Diagnostic]:
        """Name what went wrong in the calls of a node that answered all the same."""
        for call in self.tried:
            fix = None
            if call.ending == "cut" and not call.error:
                message = f"a reply was cut off at its token limit ({call.reason})"
                fix = "raise `max_tokens`: asserts saw only the start of the answer"
            elif not any(call is one for one in self._unanswered):
                continue
            elif call.error:
                message = f"it went on after a model call failed: {call.error}"
            else:
                message = f"it went on after a model reply {_ended(call)}"
            yield Diagnostic(f"{self._task.id}: {message}", self._task.node.location, fix)


def _ended(call: Metered) -> str:
    how = "was cut off at a limit that it did not set" if call.ending == "cut" else "was unfinished"
    return f"{how} (stop reason: {call.reason or 'none given'})"
