"""One call to a model, in no provider's dialect."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from driftgate.core.values import Json, as_structure, as_text
from driftgate.llm.thinking import split_thinking
from driftgate.results.codec import added
from driftgate.results.spending import total_cost

Api = Literal["chat", "responses"]
NOTHING_TO_ECHO = "{}"
"""The `state` of a reply whose text and calls are all that the provider wants back."""
STOPS_FOR_A_TOOL = {"tool_calls", "tool_call", "tool_use", "function_call"}
# Stop reasons, in lower case. Any other one, even one never seen before, is no finished answer.
_FINISHED = {
    *("", "stop", "end_turn", "stop_sequence", "completed", "complete"),
    *("eos", "eos_token", "end", "end_of_turn"),
    *STOPS_FOR_A_TOOL,
}
_MOST_PAUSES = 10
_AT_TOKEN_LIMIT = {"length", "max_tokens", "max_output_tokens"}
_TOKEN_LIMIT_FIELD = re.compile(r"max\w*tokens", re.IGNORECASE)


@dataclass(frozen=True)
class Call:
    id: str = ""
    tool: str = ""
    args: Json = field(default_factory=dict)
    """An object, or the model's own text when that is not JSON."""
    hosted: bool = added(False)
    """The provider runs the tool itself."""


@dataclass(frozen=True)
class Message:
    role: str = ""
    text: str = ""
    tool_call: Call | None = None
    tool_use_id: str = ""
    value: Json = None
    error: str = ""
    state: str = added("")
    """The `Result.state` of the reply that this message repeats."""


@dataclass(frozen=True)
class Tool:
    name: str = ""
    description: str = ""
    params: tuple[str, ...] = ()
    """Without a schema, each is a required text argument."""
    requires: tuple[str, ...] = ()
    """Capabilities. They are matched on replay, and never sent."""
    schema: Json = None


@dataclass(frozen=True)
class Request:
    model: str = ""
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    force_tool: str = ""
    max_tokens: int = 0
    temperature: float | None = None
    top_p: float | None = None
    response_format: Json = None
    stream: bool = False
    stop: tuple[str, ...] = ()
    metadata: dict[str, Json] = field(default_factory=dict)
    reasoning_effort: str = added("")
    extra_body: dict[str, Json] = field(default_factory=dict)
    """Further fields of the request's body, in the provider's own names."""

    @property
    def conversation_key(self) -> int:
        """Hash what is asked: the system prompts and the user's last message.

        A retry, a fallback model and each round of a tool loop share the key. It is 0 when the
        messages are not known, and means nothing outside this process.
        """
        system = "\n\n".join(one.text for one in self.messages if one.role == "system")
        asked = next((one.text for one in reversed(self.messages) if one.role == "user"), "")
        return hash((system, asked)) if self.messages else 0

    @property
    def has_token_limit(self) -> bool:
        """Whether it limits the answer's length, under any provider's name for that."""
        limits = filter(_TOKEN_LIMIT_FIELD.fullmatch, self.extra_body)
        return bool(self.max_tokens) or any(map(self.extra_body.get, limits))


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """USD. None when the price is unknown."""
    latency_ms: int = 0
    cache_saving: float = added(0.0)
    """What the provider's prompt cache took off the cost. Writing to the cache may add to it."""


@dataclass(frozen=True)
class Result:
    status: str = ""
    """`final_answer`, `tool_calls`, or `stop` for an answer that was cut short."""
    text: str = ""
    calls: tuple[Call, ...] = ()
    reason: str = ""
    """Why the model stopped, in the provider's word."""
    usage: Usage = Usage()
    reasoning: str = added("")
    state: str = added("")
    """What the provider wants back when the reply is repeated to it. Only its wire reads it."""
    hosted_results: tuple[Message, ...] = added(())
    """The results of hosted tools, which may have been called in an earlier reply."""
    unread: str = added("")
    """Why the tools that this call asked for are not known."""
    job: str = added("")
    """The id of a background response, which the call that starts it shares with its polls."""

    @property
    def is_paused(self) -> bool:
        """Whether the provider asks to be sent the reply back, to go on with its hosted tools."""
        return self.reason == "pause_turn" and bool(self.state)

    @property
    def own_calls(self) -> tuple[Call, ...]:
        """The calls that the caller is to run."""
        return tuple(call for call in self.calls if not call.hosted)

    @property
    def hit_token_limit(self) -> bool:
        return self.reason.lower() in _AT_TOKEN_LIMIT

    @property
    def ending(self) -> Literal["finished", "cut", "unfinished"]:
        """Say how the reply ended. `cut` is the start of an answer, stopped at a token limit."""
        has_text = bool(self.text.strip())
        if self.reason.lower() in _FINISHED:
            only_thought = self.reasoning and not has_text and not self.calls
            return "unfinished" if only_thought else "finished"
        return "cut" if self.hit_token_limit and has_text and not self.own_calls else "unfinished"

    @property
    def shortfall(self) -> str:
        """Say what is missing from the reply, if anything is."""
        if self.ending == "finished":
            return ""
        if self.ending == "cut":
            what = "the model's answer was cut off at a token limit"
        elif self.text.strip() or self.calls:
            what = "the model did not finish its answer"
        else:
            what = f"the model gave {'reasoning but ' if self.reasoning else ''}no answer"
        return f"{what} (stop reason: {self.reason or 'none'})"

    def without_thinking(self, request: Request | None = None) -> "Result":
        """Move the reasoning that a model wrote in tags to `reasoning`."""
        prompt = (message.text for message in request.messages) if request else None
        text, thoughts = split_thinking(self.text, prompt)
        if not thoughts:
            return self
        reasoning = "\n\n".join(filter(None, map(str.strip, [self.reasoning, *thoughts])))
        return replace(self, text=text, reasoning=reasoning)


@dataclass(frozen=True)
class StreamEvent:
    type: str = ""
    token: str = ""
    text: str = ""
    status: str = ""
    reason: str = ""
    usage: Usage = Usage()


@dataclass(frozen=True)
class Price:
    """USD per million tokens."""

    input: float
    output: float


@dataclass(frozen=True)
class Endpoint:
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    price: Price | None = None
    reply_schema: Json = None
    """A JSON Schema asked for where the server takes one. No part of the recorded request."""
    api: Api | None = None
    """Which of OpenAI's APIs to speak. By default, the host decides."""
    may_drop_temperature: bool = False
    """The temperature is driftgate's own choice, so a model that refuses it gets none."""
    drops_token_limit: bool = False
    """The request's `max_tokens` only identifies it in fixtures, and is not sent."""
    sent_messages: tuple[Message, ...] = ()
    """Sent in place of the request's messages, which then only identify it in fixtures."""


class Posted(NamedTuple):
    status: int
    text: str
    latency_ms: int
    content_type: str = ""
    set_cookie: str = ""
    """The header, which is never recorded."""


class LLMError(Exception):
    """A call that got no answer.

    Its kind is validation, budget, deadline, network, auth, rate_limit, request or provider,
    or too_large for a recorded service's reply.
    """

    def __init__(self, kind: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status

    @property
    def is_outage(self) -> bool:
        """Whether the same request may well be answered another time."""
        return self.kind in ("network", "rate_limit", "provider", "deadline")


def through_pauses(ask: Callable[[Request], Result], request: Request) -> Result:
    """Ask, and go on for as long as the provider pauses. The parts come back as one reply."""
    result = ask(request)
    for _ in range(_MOST_PAUSES):
        if not result.is_paused:
            break
        so_far = Message("assistant", result.text, state=result.state)
        result = _joined(result, ask(replace(request, messages=(*request.messages, so_far))))
    return result


def _joined(first: Result, rest: Result) -> Result:
    blocks = as_structure(rest.state)
    if not isinstance(blocks, list):  # Only Anthropic pauses, and this is its plain text.
        blocks = [{"type": "text", "text": rest.text}] * bool(rest.text.strip())
    a, b = first.usage, rest.usage
    return replace(
        rest,
        text=first.text + rest.text,
        calls=first.calls + rest.calls,
        state=as_text([*as_structure(first.state), *blocks]),
        usage=Usage(
            a.input_tokens + b.input_tokens,
            a.output_tokens + b.output_tokens,
            total_cost([a.cost, b.cost]),
            a.latency_ms + b.latency_ms,
            a.cache_saving + b.cache_saving,
        ),
    )
