"""A workflow file, as it is written."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag

from driftgate.core.values import Json
from driftgate.spec.assertions import Count, Dollars, NodeAssertion, NotBoolean, Text
from driftgate.spec.document import Strict

Positive = Annotated[int, Field(gt=0), NotBoolean]
CostLimit = Annotated[float, Field(gt=0), NotBoolean]


def _short_for(key: str, written: Any) -> BeforeValidator:
    """A lone value stands for a mapping with that one key."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | None) else {key: value},
        json_schema_input_type=written,
    )


class RetryPolicy(Strict):
    max_retries: Count = Field(1, description="Calls in all, the first included.")
    backoff: Literal["exponential", "fixed"] = "exponential"


class TokenPrice(Strict):
    """USD per million tokens."""

    input: Dollars
    output: Dollars


class Config(Strict):
    """An open mapping. These are the keys that driftgate reads."""

    model_config = ConfigDict(extra="allow")

    temperature: Annotated[float, Field(ge=0), NotBoolean] | None = None
    max_tokens: Positive | None = None
    top_p: Annotated[float, Field(ge=0, le=1), NotBoolean] | None = None
    stop: list[str] | str | None = None
    response_format: dict[str, Json] | None = None
    reasoning_effort: str | None = None
    extra_body: dict[str, Json] = Field({}, description="Fields added to the request's body.")
    api: Literal["chat", "responses"] | None = Field(
        None, description="Which of OpenAI's APIs to call. Default: Responses at OpenAI and Azure."
    )
    api_base: str | None = None
    api_key: str | None = Field(None, repr=False)
    max_tool_rounds: Count = 10
    price: TokenPrice | None = None
    headers: dict[str, str] = Field({}, repr=False)


class NodeBudget(Strict):
    max_cost: CostLimit


class Repair(Strict):
    max_attempts: Count = Field(1, description="How often a model is asked to correct its reply.")
    escalate: bool = Field(False, description="Then go on to the fallbacks.")


class InlineTool(Strict):
    """A tool that the model may call, and that nothing answers."""

    name: Text
    description: str = ""
    parameters: dict[str, Json] = {"type": "object", "properties": {}}  # noqa: RUF012


class PromptMessage(Strict):
    """One message of a `prompt`."""

    role: Literal["system", "user", "assistant"] = Field(description="Who says it.")
    content: str = Field(description="What is said, as a template over the inputs.")


Prompt = Annotated[
    Annotated[Text, Tag("text")] | Annotated[list[PromptMessage], Tag("messages")],
    Discriminator(lambda value: "messages" if isinstance(value, list) else "text"),
]


class AgentSpec(Strict):
    """One agent and its settings."""

    agent: Text = Field(description="A URI, such as python://app:answer or llm://gpt-4o-mini.")
    outputs: tuple[Text, ...] = ()
    system_prompt: str | None = Field(None, description="Text, or file://PATH.")
    prompt: Prompt | None = Field(
        None,
        description="For llm://: the user's message, or a list of messages, with each input as "
        "${user.NAME} or {{NAME}}; or a file:// that holds either.",
    )
    inputs: dict[str, Json] | None = None
    config: Config | None = None
    deadline_ms: Positive | None = None
    retry_policy: RetryPolicy | None = None
    budget: Annotated[NodeBudget | None, _short_for("max_cost", NodeBudget | CostLimit)] = None
    output_schema: dict[str, Json] | None = None
    repair: Repair | None = None
    fallbacks: tuple[Text, ...] = ()
    tools: tuple[Json, ...] = ()
    assertions: tuple[NodeAssertion, ...] = ()


class BackEdge(Strict):
    target: Text
    when: Text | bool
    max_iterations: Positive = 5


class CostHint(Strict):
    estimate: Dollars = 0.0


class NodeSpec(AgentSpec):
    outputs: tuple[Text, ...]
    depends_on: tuple[Text, ...] = ()
    when: Text | None = None
    back_edge: BackEdge | None = None
    foreach: Text | None = None
    item_key: Text | None = None
    max_items: Positive = 100
    max_parallel: Positive | None = None
    on_item_failure: Literal["continue", "fail_fast"] | None = None
    # Binex reads these; none of them changes a result.
    id: str | None = None
    cache: bool = False
    cost: CostHint | None = None
    heartbeat_timeout_ms: Positive | None = None


class Defaults(Strict):
    deadline_ms: Positive = 120_000
    retry_policy: RetryPolicy | None = None


class Budget(Strict):
    max_cost: CostLimit
    currency: Literal["USD"] = "USD"
    policy: Literal["warn", "stop"] = "warn"


class Webhook(Strict):
    url: str


class WorkflowFile(Strict):
    name: Text
    nodes: dict[str, NodeSpec] = Field(min_length=1)
    version: Literal[1] = 1
    defaults: Defaults | None = None
    budget: Budget | None = None
    concurrency: Annotated[dict[str, Positive] | None, _short_for("default", Json)] = None
    # None of these changes a result.
    description: str | None = None
    schedule: str | None = None
    webhook: Webhook | None = None
    source_path: str | None = None
