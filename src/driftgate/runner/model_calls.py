"""What a node's model calls say about its run: its tool calls, its cost and what went wrong."""

from collections.abc import Iterable, Iterator

from driftgate.core.diagnostics import Diagnostic
from driftgate.llm.gateway import Metered
from driftgate.results.snapshot import ToolCall
from driftgate.results.spending import total_cost
from driftgate.runner.task import NodeFailure, NodeTask


def is_outage(call: Metered) -> bool:
    """Tell whether a call failed for a cause outside the agent, which its time limit is not."""
    return call.outage and call.error_kind != "deadline"


def is_refusal(call: Metered) -> bool:
    """Tell whether the provider refused what a request held, which may be what a case is about.

    A 404 for a model is none: it does not exist, whatever is asked."""
    has_no_such_model = call.error_status == 404 and bool(call.model)
    return call.error_kind in ("request", "validation") and not has_no_such_model


def is_whole(call: Metered) -> bool:
    """Tell whether a reply finished, or stopped at the token limit that its request set."""
    return call.ending == "finished" or (call.ending == "cut" and call.has_token_limit)


def in_live_order(calls: Iterable[Metered]) -> list[Metered]:
    """Order calls as they ended when they were live, so that a replay has the same last one."""
    return sorted(calls, key=lambda call: call.rank)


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
        self.gap = next(iter(self._session.gaps(task.id)), None)

    @property
    def ended_in_outage(self) -> bool:
        return bool(self.tried) and is_outage(self.tried[-1])

    def tool_calls(self) -> tuple[ToolCall, ...]:
        asking = [one for one in self._replies if one[2].tool_calls and not one[2].error_kind]
        results = self._session.tool_results() if asking else []
        return tuple(
            ToolCall(made.tool, made.args, self._task.id, reply, result)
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
        if price is None:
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
        if last and last.error and not is_refusal(last):
            return NodeFailure(_answered_after(last))
        if last and not is_whole(last):
            fix = "set a `max_tokens` that the answer fits in" if last.ending == "cut" else None
            return NodeFailure(f"it answered although its last model reply {_ended(last)}", fix=fix)
        return None

    def warnings(self) -> Iterator[Diagnostic]:
        """Name what went wrong in the calls of a node that answered all the same."""
        node = self._task.node
        mended = {
            one.request_hash for one in self.tried if not one.error and one.ending == "finished"
        }
        for call in self.tried:
            if call.ending == "cut" and not call.error:
                message = f"a reply was cut off at its token limit ({call.reason})"
                fix = "raise `max_tokens`: asserts saw only the start of the answer"
            elif call.request_hash in mended or node.agent.scheme == "llm":
                continue  # a retry or a declared fallback at work
            elif call is self.tried[-1] and call.error:
                message, fix = _answered_after(call), None
            elif call.error:
                message = f"it went on after a model call failed: {call.error}"
                fix = "check that this is a fallback, and not a swallowed error"
            else:
                message, fix = f"it went on after a model reply {_ended(call)}", None
            yield Diagnostic(f"{self._task.id}: {message}", node.location, fix)


def _answered_after(failed: Metered) -> str:
    return f"it answered although its last model call failed: {failed.error}"


def _ended(call: Metered) -> str:
    how = "was cut off at a limit that it did not set" if call.ending == "cut" else "was unfinished"
    return f"{how} (stop reason: {call.reason or 'none given'})"
