"""The options of `ev.turn` and `ev.judge`, checked and made into a request."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, TypeAdapter, ValidationError

from driftgate.core.values import Json
from driftgate.llm.turns import Api, Endpoint, LLMError, Message, Price, Request
from driftgate.spec.document import Strict
from driftgate.spec.explain import explain
from driftgate.spec.workflow_format import TokenPrice

_REQUEST = TypeAdapter(Request)


class _GivenCall(Strict):
    id: str = ""
    tool: str
    args: dict[str, Json] = Field(default_factory=dict)


class _GivenMessage(Strict):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    tool_call: _GivenCall | None = None
    tool_use_id: str = ""
    value: Json = None
    error: str = ""


class _GivenTool(Strict):
    name: str
    description: str = ""
    params: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    json_schema: Json = Field(None, alias="schema")


class _TurnBudget(Strict):
    """Limits checked before the call, when nothing is spent: only one of 0 is used up."""

    tokens: NonNegativeInt | None = None
    turns: NonNegativeInt | None = None
    calls: NonNegativeInt | None = None
    time: NonNegativeFloat | None = None

    def time_allowed(self, left_s: float) -> float:
        if self.turns == 0 or self.tokens == 0:
            raise LLMError("budget", "the turn's budget allows no call")
        allowed_s = left_s if self.time is None else min(left_s, self.time)
        if allowed_s <= 0:
            raise LLMError("deadline", "no time is left for the call")
        return allowed_s


class TurnOptions(Strict):
    model: str = ""
    user: str | None = None
    system: str = ""
    messages: tuple[_GivenMessage, ...] = ()
    tools: tuple[_GivenTool, ...] = ()
    force_tool: str = ""
    max_tokens: NonNegativeInt = 0
    temperature: float | None = None
    top_p: float | None = None
    response_format: Json = None
    output: Json = None
    reasoning_effort: str = ""
    extra_body: dict[str, Json] = Field(default_factory=dict)
    stream: bool = False
    stop: tuple[str, ...] = ()
    metadata: dict[str, str] = Field(default_factory=dict)
    budget: _TurnBudget = Field(default_factory=_TurnBudget)
    api: Api | None = None
    api_base: str | None = None
    api_key: str | None = Field(None, repr=False)
    price: TokenPrice | None = None

    def request(self) -> Request:
        """Make the request of the options that share a name with its fields."""
        fields = self.model_dump(by_alias=True)
        if not self.messages:
            if self.user is None:
                raise LLMError("validation", "a turn needs `user` or `messages`")
            system = [Message("system", self.system)] if self.system else []
            fields["messages"] = [*system, Message("user", self.user)]
        if self.response_format is None and self.output is not None:
            fields["response_format"] = {"type": "json_object"}
        return _REQUEST.validate_python(fields)

    def endpoint(self) -> Endpoint:
        price = Price(self.price.input, self.price.output) if self.price else None
        return Endpoint(self.api_base, self.api_key, price, api=self.api)


def read_turn_options(options: dict[str, Json]) -> TurnOptions:
    """Check a turn's options, of which None is not given. Raises LLMError of kind `validation`."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return TurnOptions.model_validate(given)
    except ValidationError as error:
        problems = (
            f"{message} ({fix})" if fix else message
            for _, message, fix in explain(TurnOptions, error, ())
        )
        raise LLMError("validation", f"invalid turn: {'; '.join(problems)}") from error
