"""The types that scripts give to the harness and get back from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from driftgate.harness.faults import Misuse


class LLMError(Exception):
    """A model call failed. `kind` is `validation`, `budget`, `deadline`, `network`, `auth`,
    `rate_limit`, `request` or `provider`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class ToolCall:
    id: str
    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class TurnUsage:
    input_tokens: int
    output_tokens: int
    cost: float | None
    """USD. None when the model's price is unknown."""
    latency_ms: int


@dataclass(frozen=True)
class TurnResult:
    status: Literal["final_answer", "tool_calls", "stop"]
    text: str
    reason: str
    calls: list[ToolCall]
    usage: TurnUsage
    reasoning: str = ""


@dataclass(frozen=True)
class JudgeResult(TurnResult):
    verdict: bool | None = None
    """None when the reply is no clear pass or fail."""

    @property
    def passed(self) -> bool:
        """The verdict, read as a suite's judge is. Raises LLMError when there is none."""
        if self.verdict is None:
            raise LLMError("provider", f"the judge gave no clear verdict; it replied {self.text!r}")
        return self.verdict


@dataclass(frozen=True)
class StreamEvent:
    type: str
    token: str
    text: str
    status: str
    reason: str
    usage: TurnUsage


class Usage(TypedDict):
    turns: int
    input_tokens: int
    output_tokens: int
    tokens: int
    latency_ms: int
    cost: float | None
    tool_calls: int
    stream_events: int
    errors: int


class LowerBound(int):
    """A total of `Usage` that lacks some calls. A comparison which those could turn raises."""

    _doubt: str

    def __new__(cls, seen: int, name: str = "the total", gap: str = "") -> LowerBound:
        total = super().__new__(cls, seen)
        total._doubt = f"{name} cannot be checked: {gap}"
        return total

    def _exceeds(self, other: Any) -> bool:
        if isinstance(other, (int, float)) and int(self) <= +other:
            raise Misuse(self._doubt)
        return True

    def __gt__(self, other: Any) -> bool:
        return self._exceeds(other)

    def __ge__(self, other: Any) -> bool:
        return bool(int(self) >= other) or self._exceeds(other)

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __le__(self, other: Any) -> bool:
        return not self._exceeds(other)

    def __eq__(self, other: object) -> bool:
        return not self._exceeds(other)

    def __ne__(self, other: object) -> bool:
        return self._exceeds(other)

    def __bool__(self) -> bool:
        return self._exceeds(0)

    __hash__ = int.__hash__


class Limits(TypedDict, total=False):
    turns: int
    tokens: int
    input_tokens: int
    output_tokens: int
    latency_ms: int
    cost: float
    money: float


class Message(TypedDict, total=False):
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    tool_call: ToolCall | Mapping[str, Any]
    tool_use_id: str
    value: Any
    error: str


class Tool(TypedDict, total=False):
    name: str
    description: str
    params: Sequence[str]
    requires: Sequence[str]
    schema: Mapping[str, Any]


class TurnBudget(TypedDict, total=False):
    tokens: int
    turns: int
    calls: int
    time: float


class Price(TypedDict):
    """USD for a million tokens."""

    input: float
    output: float


class TurnOptions(TypedDict, total=False):
    model: str
    user: str
    system: str
    messages: Sequence[Message]
    tools: Sequence[Tool]
    force_tool: str
    max_tokens: int
    temperature: float
    top_p: float
    response_format: Any
    output: Any
    reasoning_effort: str
    extra_body: Mapping[str, Any]
    stream: bool
    on_stream: Callable[[StreamEvent], object]
    stop: Sequence[str]
    metadata: Mapping[str, str]
    budget: TurnBudget
    api_base: str
    api_key: str
    price: Price
