"""Turns a provider's reply into a priced `Result`, whoever fetched it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from driftgate.core.copying import replace
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.core.values import as_text, nests_too_deep
from driftgate.llm.prices import Tokens, Variant, cost_of, flat_rates, listed_rates
from driftgate.llm.turns import (
    NOTHING_TO_ECHO,
    STOPS_FOR_A_TOOL,
    LLMError,
    Price,
    Request,
    Result,
    Usage,
)
from driftgate.llm.wires.wire import Answer, path_of
from driftgate.results.spending import total_cost

_FREE = re.compile(r"(/input_tokens|/moderations|/count[_-]tokens(:\w+)?|:(count|compute)Tokens)$")
# No reply at these paths asks for a tool.
_WITHOUT_TOOLS = re.compile(
    r"/(audio|images|videos|files|uploads|vector_stores|containers|conversations|rerank|ocr)\b"
    r"|(?i:embed)|/cachedContents|/guardrail|/(cancel|compact|retrieve)$"
)
_FETCHES_ANSWERS = re.compile(r"/batches/[^/]+|/threads/[^/]+/runs|/interactions/")
_LOST_CALL = "the model stopped to call a tool, and its reply holds no tool call"
_MALFORMED_CALL = re.compile(r"malformed|unexpected_tool|tool_call_error", re.IGNORECASE)
# How open models write a call. A server that cannot parse one leaves it in the text.
_CALL_AS_TEXT = re.compile(r"^\s?(<\|?tool_call|\[TOOL_CALLS]|<function=|<\|python_tag)", re.M)


class Pricing(NamedTuple):
    """Where a call's price is found."""

    model: str
    lists: Sequence[str]
    price: Price | None = None
    """The user's own, which overrides the lists."""

    def cost(self, tokens: Tokens | None, models: Sequence[str], variant: Variant) -> float | None:
        """Price tokens as the first of the models that a list has."""
        if self.price:
            return cost_of(tokens, flat_rates(self.price))
        listed = (
            # An ARN ends in its model's id.
            listed_rates(name, model.rpartition("/")[2] if name == "aws" else model, variant)
            for name in self.lists
            for model in models
            if model
        )
        return cost_of(tokens, next(filter(None, listed), None))


def result_of(
    answer: Answer, pricing: Pricing, latency_ms: int, request: Request | None = None
) -> Result:
    """Price an answer, and set its reasoning apart. Raises LLMError for one beyond the limits."""
    if len(answer.text.encode(errors="replace")) > MAX_OUTPUT_BYTES:
        limit = f"the limit of {MAX_OUTPUT_BYTES // 1_000_000} MB"
        raise LLMError("provider", f"the model's answer is larger than {limit}")
    if any(nests_too_deep(call.args) for call in answer.calls):
        raise LLMError("provider", "the arguments of a tool call are nested too deeply")
    # Some servers give no stop reason. Without an answer either, nothing says that they finished.
    reason = answer.reason or ("" if answer.text.strip() or answer.calls else "none")
    result = Result(
        text=answer.text,
        calls=answer.calls,
        reason=reason,
        usage=_usage(answer, pricing, latency_ms),
        reasoning=answer.reasoning,
        state=_state(answer, request) if request else "",
        hosted_results=answer.hosted_results,
        unread=_LOST_CALL if _has_lost_call(answer) else answer.unread,
        job=answer.job,
    ).without_thinking(request)
    ended = "final_answer" if result.ending == "finished" else "stop"
    return replace(result, status="tool_calls" if result.own_calls else ended)


def _state(answer: Answer, request: Request) -> str:
    """Keep what a later request must repeat. With tools on offer, one is likely to follow."""
    return as_text(answer.state or None) or NOTHING_TO_ECHO * bool(request.tools)


def _has_lost_call(answer: Answer) -> bool:
    """Say whether the model called a tool in a way that the provider could not parse."""
    if _MALFORMED_CALL.search(answer.reason) or _CALL_AS_TEXT.search(answer.text):
        return True
    return answer.reason.lower() in STOPS_FOR_A_TOOL and not answer.calls


def result_without_wire(method: str, url: str, latency_ms: int) -> Result:
    """Say what is known of a successful call to a provider that no wire reads."""
    path = path_of(url)
    is_free = method != "POST" or bool(_FREE.search(path))
    may_hold_calls = (
        bool(_FETCHES_ANSWERS.search(path)) if is_free else not _WITHOUT_TOOLS.search(path)
    )
    unread = f"driftgate cannot read the reply to {method} {path}" if may_hold_calls else ""
    cost = 0.0 if is_free and not unread else None
    return Result(usage=Usage(cost=cost, latency_ms=latency_ms), unread=unread)


def _usage(answer: Answer, pricing: Pricing, latency_ms: int) -> Usage:
    # A deployment can have any name, even another model's.
    named = (pricing.model, answer.model)
    models = named[::-1] if pricing.lists[0] == "azure" else named
    billed = answer.iterations or (("", answer.tokens),)

    def cost(parts: Iterable[tuple[str, Tokens | None]]) -> float | None:
        return total_cost(
            pricing.cost(tokens, models, answer.variant)
            if model in ("", answer.model)
            else pricing.cost(tokens, [model], ())
            for model, tokens in parts
        )

    paid = cost(billed)
    uncached = [(model, tokens and Tokens(tokens.input, tokens.output)) for model, tokens in billed]
    in_full = paid if uncached == list(billed) else cost(uncached)
    counted = [tokens for _, tokens in billed if tokens]
    return Usage(
        sum(tokens.input for tokens in counted),
        sum(tokens.output for tokens in counted),
        paid,
        latency_ms,
        round((in_full or 0) - (paid or 0), 12),
    )
