"""A suite's asserts and a workflow's node assertions, as they are written."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from driftgate.core.diagnostics import Location
from driftgate.core.patterns import only_forbids, regex_finds
from driftgate.core.values import Json
from driftgate.spec.document import Strict

JUDGE_MODEL_VARIABLES = ("DRIFTGATE_JUDGE_MODEL", "BINEX_JUDGE_MODEL")
_CRITICAL = (
    "One failure, in any sample, try or turn, fails the case and cannot be accepted. "
    "Default: true for an assert that forbids something."
)
_FUNCTION = re.compile(r"[^\W\d][\w-]*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*")


def _no_boolean(value: Json) -> Json:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _function_name(written: str) -> str:
    name = written.removeprefix("python://")
    if not _FUNCTION.fullmatch(name) or ".py:" in name:
        raise ValueError("must be module:function, with dots for folders and no .py")
    return name


def _is_cell(value: Json) -> bool:
    return isinstance(value, str) and re.fullmatch(r"\$\{\s*row\.[^{}]*\}", value) is not None


NotBoolean = BeforeValidator(_no_boolean)
Text = Annotated[str, Field(min_length=1)]
Function = Annotated[str, AfterValidator(_function_name)]
Count = Annotated[int, Field(ge=0), NotBoolean]
Dollars = Annotated[float, Field(ge=0), NotBoolean]
Texts = Annotated[
    Annotated[Text, Tag("one")] | Annotated[list[Text], Field(min_length=1), Tag("several")],
    Discriminator(lambda value: "several" if isinstance(value, list) else "one"),
]
Number = Annotated[
    Annotated[float, NotBoolean, Tag("number")]
    | Annotated[str, Field(pattern=r"^\$\{"), Tag("cell")],
    Discriminator(lambda value: "cell" if _is_cell(value) else "number"),
]
"""A number, or the cell that will give one."""
Arguments = Annotated[
    Annotated[dict[str, Json], Tag("mapping")]
    | Annotated[str, Field(pattern=r"^\$\{"), Tag("cell")],
    Discriminator(lambda value: "cell" if _is_cell(value) else "mapping"),
]


class PartOfOutput(Strict):
    """The part of a JSON output at this path."""

    path: Text = Field(description="A JSON path into the output, such as $.documents.")


Material = Annotated[
    Annotated[Text, Tag("text")] | Annotated[PartOfOutput, Tag("part")],
    Discriminator(lambda value: "part" if isinstance(value, dict | PartOfOutput) else "text"),
]


class _Assert(Strict):
    node: Text | None = Field(
        default=None, description="The node to check. Default: the last nodes."
    )
    critical: bool | None = Field(default=None, description=_CRITICAL)

    @property
    def forbids(self) -> bool:
        """Tell whether it passes by finding nothing."""
        return False

    @property
    def needs_an_answer(self) -> bool:
        """Tell whether a pass on an empty output would prove nothing."""
        return self.forbids

    @property
    def is_of_state(self) -> bool:
        return False

    @property
    def is_critical(self) -> bool:
        return self.forbids if self.critical is None else self.critical


class ValueAssert(_Assert):
    of: Literal["output", "state"] = Field(
        default="output", description="Check the agent's output, or what `state` returns."
    )

    @property
    def is_of_state(self) -> bool:
        return self.of == "state"

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if self.is_of_state and self.node:
            raise ValueError("the state belongs to no `node`")
        return self


class TextAssert(ValueAssert):
    path: Text | None = Field(default=None, description="Check only this part of a JSON output.")


class Bounded(_Assert):
    min: Number | None = Field(default=None, description="The lowest value that passes.")
    max: Number | None = Field(default=None, description="The highest value that passes.")

    @property
    def is_bounded(self) -> bool:
        return self.min is not None or self.max is not None

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


class Contains(TextAssert):
    """The output has all of these texts, or none of them."""

    type: Literal["contains", "not_contains"]
    value: Texts = Field(description="The text to look for, or a list of texts.")
    ignore_case: bool = Field(default=False, description="Match in any letter case.")
    any: bool = Field(default=False, description="For `contains`: one text of the list is enough.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.any and self.forbids:
            raise ValueError("only contains takes `any`; not_contains forbids each text by itself")
        return self

    @property
    def forbids(self) -> bool:
        return self.type == "not_contains"


class Regex(TextAssert):
    """This regular expression matches somewhere in the output."""

    type: Literal["regex"]
    pattern: Text = Field(description="A regular expression in Python's syntax.")

    @property
    def forbids(self) -> bool:
        return only_forbids(self.pattern)

    @property
    def needs_an_answer(self) -> bool:
        # /^$/ asks for an empty output, while /^.{0,80}$/ only lets one through.
        return self.forbids or all(regex_finds(self.pattern, text) for text in ("", "some words"))


class Equals(TextAssert):
    """The output is exactly this text or this JSON value."""

    type: Literal["equals"]
    value: Json = Field(description="Text, which must match exactly, or any other JSON value.")


class JsonPath(Bounded, ValueAssert):
    """The output is JSON in which this path exists, is absent, or has a value."""

    type: Literal["json_path"]
    path: Text = Field(description="A JSON path into the output, such as $.items[*].price.")
    exists: bool = Field(True, description="With false, the path must match nothing.")
    equals: Json = Field(default_factory=lambda: None, description="The value of every match.")
    tolerance: Number | None = Field(None, description="How far a match may be from `equals`.")

    @property
    def forbids(self) -> bool:
        return not self.exists

    @property
    def compares(self) -> bool:
        """Tell whether `equals` was written, since null is a value too."""
        return "equals" in self.model_fields_set

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if (self.compares or self.is_bounded) and not self.exists:
            key = "equals" if self.compares else "min" if self.min is not None else "max"
            raise ValueError(f"a path cannot have both `{key}` and `exists: false`")
        is_number = type(self.equals) in (int, float) or _is_cell(self.equals)
        if self.tolerance is not None and not is_number:
            raise ValueError("`tolerance` needs a number under `equals`")
        if isinstance(self.tolerance, float) and self.tolerance < 0:
            raise ValueError("`tolerance` must be at least 0")
        return self


class JsonSchema(ValueAssert):
    """The output is JSON that fits this JSON Schema."""

    type: Literal["json_schema"]
    shape: dict[str, Json] = Field(
        alias="schema", min_length=1, description="The JSON Schema, by default of draft 2020-12."
    )


class Judged(TextAssert):
    """A model finds that the output meets the prompt, or is no worse than the baseline's."""

    type: Literal["llm_judge", "no_worse"]
    prompt: Text = Field(description="What a good output does, in plain words.")
    model: Text = Field(description="The model that judges.")
    reference: Material | None = Field(default=None, description="A good answer, for llm_judge.")
    context: Material | None = Field(default=None, description="Sources, for llm_judge.")
    with_inputs: bool = Field(default=False, description="Show llm_judge the case's inputs.")
    extra_body: dict[str, Json] = Field(default={}, description="Fields added to the request.")

    @property
    def needs_an_answer(self) -> bool:
        return True

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "no_worse" and (self.reference or self.context or self.with_inputs):
            raise ValueError("only llm_judge takes `reference`, `context` and `with_inputs`")
        return self


class PythonCheck(Bounded):
    """Your function returns true, or a score within `min` and `max`."""

    type: Literal["python"]
    function: Function = Field(description="The function to call, as module:function.")
    allow_empty: bool = Field(default=False, description="Let it pass on an empty output.")


class ToolCalled(_Assert):
    """The agent called this tool."""

    type: Literal["tool_called"]
    name: Text = Field(description="The tool, with or without a namespace in front.")
    args: Arguments = Field({}, description="Arguments that the call includes, or a cell of them.")
    times: Count | None = Field(None, description="How often exactly. Default: at least once.")

    @property
    def forbids(self) -> bool:
        return self.times == 0


class ToolOrder(_Assert):
    """The agent first called these tools in this order. Other calls may come between."""

    type: Literal["tool_order"]
    names: list[Text] = Field(min_length=1, description="The tools, from first to last.")


class Todo(_Assert):
    """A check that is still to be written. Its case is red until it is replaced."""

    type: Literal["todo"]
    note: Text = Field(description="What is to be checked.")


OutputAssert = Contains | Regex | Equals | JsonPath | JsonSchema | Judged | PythonCheck | Todo
Assert = Annotated[OutputAssert | ToolCalled | ToolOrder, Field(discriminator="type")]


class Limit(_Assert):
    """A bound on a node's output, cost or time. Only a node assertion can set one."""

    type: Literal["min_length", "max_length", "cost_max", "latency_max_ms"]
    limit: int | float

    @property
    def needs_an_answer(self) -> bool:
        return self.type == "max_length" and self.limit > 0


class NodeAssertion(Strict):
    """Checks on a node's first output, tried in this order until one fails."""

    name: str | None = Field(None, description="A label for reports.")
    contains: Text | None = Field(None, description="Text that the output must have.")
    lacks: Text | None = Field(None, description="Text that the output must not have.")
    matches: Text | None = Field(None, description="A regular expression that must match.")
    equals: str | None = Field(None, description="The exact text of the output.")
    min_length: Count | None = Field(None, description="The fewest characters.")
    max_length: Count | None = Field(None, description="The most characters.")
    cost_max: Dollars | None = Field(None, description="The highest cost, in USD.")
    latency_max_ms: Count | None = Field(None, description="The longest time, in milliseconds.")
    judge: Text | None = Field(None, description="What a model must find the output to do.")
    judge_model: Text | None = Field(None, description="The model that judges.")
    critical: bool | None = Field(None, description=_CRITICAL)

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if self.judge_model and not self.judge:
            raise ValueError("judge_model needs a judge")
        if not any(self.as_asserts({})):
            options = ("name", "judge_model", "critical")
            checks = (key for key in type(self).model_fields if key not in options)
            raise ValueError(f"it checks nothing; give it one of {', '.join(checks)}")
        return self

    def as_asserts(self, environment: Mapping[str, str]) -> Iterator[Assert | Limit]:
        """Yield the assert that each written key stands for, with the paid one last."""
        for check in self._written(environment):
            yield check.model_copy(update={"critical": self.critical})

    def _written(self, environment: Mapping[str, str]) -> Iterator[Assert | Limit]:
        if self.contains:
            yield Contains(type="contains", value=self.contains)
        if self.lacks:
            yield Contains(type="not_contains", value=self.lacks)
        if self.matches:
            yield Regex(type="regex", pattern=self.matches)
        if self.equals is not None:
            yield Equals(type="equals", value=self.equals)
        for key in get_args(Limit.model_fields["type"].annotation):
            if (limit := getattr(self, key)) is not None:
                yield Limit(type=key, limit=limit)
        if self.judge:
            named = next(filter(None, map(environment.get, JUDGE_MODEL_VARIABLES)), None)
            model = self.judge_model or named or ""  # a node's judge need not name one
            yield Judged.model_construct(type="llm_judge", prompt=self.judge, model=model)


class AssertGroup(NamedTuple):
    """A node assertion once it is read: asserts that share one result."""

    name: str | None
    asserts: tuple[Assert | Limit, ...]
    location: Location
