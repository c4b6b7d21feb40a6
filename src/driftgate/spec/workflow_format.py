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
    """How often a failed call of an agent is made again."""

    max_retries: Count = Field(1, description="Calls in all, the first included.")
    backoff: Literal["exponential", "fixed"] = Field(
        default="exponential", description="How the wait between calls grows."
    )


class TokenPrice(Strict):
    """USD per million tokens."""

    input: Dollars = Field(description="The price of input tokens.")
    output: Dollars = Field(description="The price of output tokens.")


class Config(Strict):
    """An open mapping. These are the keys that driftgate reads."""

    model_config = ConfigDict(extra="allow")

    temperature: Annotated[float, Field(ge=0), NotBoolean] | None = Field(
        default=None, description="The sampling temperature, for a model that takes one."
    )
    max_tokens: Positive | None = Field(
        default=None, description="The most tokens that a reply may have."
    )
    top_p: Annotated[float, Field(ge=0, le=1), NotBoolean] | None = Field(
        default=None, description="The share of likely tokens to sample from."
    )
    stop: list[str] | str | None = Field(default=None, description="Text at which a reply ends.")
    response_format: dict[str, Json] | None = Field(
        default=None, description="The form of the reply, as in OpenAI's API."
    )
    reasoning_effort: str | None = Field(
        default=None, description="How long the model thinks, such as low."
    )
    extra_body: dict[str, Json] = Field({}, description="Fields added to the request's body.")
    api: Literal["chat", "responses"] | None = Field(
        None, description="Which of OpenAI's APIs to call. Default: Responses at OpenAI and Azure."
    )
    api_base: str | None = Field(
        default=None, description="The server's address, in place of the provider's own."
    )
    api_key: str | None = Field(
        None, repr=False, description="The key, as ${env.NAME}. Default: the provider's variable."
    )
    max_tool_rounds: Count = Field(
        default=10, description="How often the model may call tools before it answers."
    )
    price: TokenPrice | None = Field(
        default=None, description="The model's price, where driftgate knows none."
    )
    headers: dict[str, str] = Field({}, repr=False, description="Headers for a service.")


class NodeBudget(Strict):
    """A limit on what one agent spends."""

    max_cost: CostLimit = Field(description="The most that the agent may spend in one try, in USD.")


class Repair(Strict):
    """How a reply that does not fit its schema is corrected."""

    max_attempts: Count = Field(1, description="How often a model is asked to correct its reply.")
    escalate: bool = Field(False, description="Then go on to the fallbacks.")


class InlineTool(Strict):
    """A tool that the model may call, and that nothing answers."""

    name: Text = Field(description="What the model calls it.")
    description: str = Field(default="", description="What the model is told of it.")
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

    agent: Text = Field(description="A URI, such as python://app:answer or llm://gpt-6-luna.")
    outputs: tuple[Text, ...] = Field(
        default=(), description="Names by which other nodes of a workflow read the output."
    )
    system_prompt: str | None = Field(
        None, description="The model's instructions, as text or file://PATH."
    )
    prompt: Prompt | None = Field(
        None,
        description="For llm://: the user's message, or a list of messages, with each input as "
        "${user.NAME} or {{NAME}}; or a file:// that holds either.",
    )
    inputs: dict[str, Json] | None = Field(
        default=None,
        description="What the agent is sent in place of the inputs, which are ${user.NAME}.",
    )
    config: Config | None = Field(default=None, description="Settings of the model or the service.")
    deadline_ms: Positive | None = Field(
        default=None, description="How long one call of the agent may take."
    )
    retry_policy: RetryPolicy | None = Field(
        default=None, description="Whether a call that failed is made again."
    )
    budget: Annotated[NodeBudget | None, _short_for("max_cost", NodeBudget | CostLimit)] = Field(
        default=None, description="The most that the agent may spend in one try, in USD."
    )
    output_schema: dict[str, Json] | None = Field(
        default=None, description="A JSON Schema that the output must fit."
    )
    repair: Repair | None = Field(
        default=None,
        description="For llm://: what to do when a reply does not fit `output_schema`.",
    )
    fallbacks: tuple[Text, ...] = Field(
        default=(), description="For llm://: models to ask in turn when one fails."
    )
    tools: tuple[Json, ...] = Field(
        default=(),
        description="For llm://: python:// or builtin:// tools, or mappings that declare one.",
    )
    assertions: tuple[NodeAssertion, ...] = Field(
        default=(), description="Checks on the agent's output, cost and time in every case."
    )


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
