"""A suite file, as it is written."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from driftgate.core.limits import MAX_SAMPLES
from driftgate.core.patterns import compile_json_path, compile_regex
from driftgate.core.values import Json
from driftgate.results.snapshot import TextSimilarity, Unchanged
from driftgate.spec.assertions import Assert, Count, Dollars, Function, NotBoolean, Text, Texts
from driftgate.spec.document import Strict
from driftgate.spec.explain import suggest
from driftgate.spec.service import ServiceSpec
from driftgate.spec.workflow_format import AgentSpec

MAX_TURNS = 1000


def _valid_regex(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


def _valid_json_path(path: str) -> str:
    compile_json_path(path)
    return path


def _not_blank(name: str) -> str:
    if name.isspace():
        raise ValueError("must not be blank")
    return name


Name = Annotated[Text, AfterValidator(_not_blank)]
Share = Annotated[float, Field(ge=0, le=1), NotBoolean]
Pattern = Annotated[Text, AfterValidator(_valid_regex)]


def _percentage(written: str) -> str:
    if not (match := re.fullmatch(r"\s*([0-9]{1,9}(\.[0-9]{1,9})?)\s*%\s*", written)):
        raise ValueError("must be a number, or a percentage such as 25% or 2.5%")
    return f"{match[1]}%"


Percentage = Annotated[str, AfterValidator(_percentage), Tag("percentage")]
_AMOUNT_OR_PERCENTAGE = Discriminator(lambda value: "percentage" if "%" in str(value) else "amount")
CostGrowth = Annotated[Annotated[Dollars, Tag("amount")] | Percentage, _AMOUNT_OR_PERCENTAGE]
LatencyGrowth = Annotated[Annotated[Count, Tag("amount")] | Percentage, _AMOUNT_OR_PERCENTAGE]


class ThresholdsSpec(Strict):
    """How far a case may move from its baseline. One that is not set is not checked."""

    min_similarity: Share | None = Field(None, description="From 0 to 1, where 1 is unchanged.")
    max_cost_delta: CostGrowth | None = Field(
        None,
        description="Growth in cost: in USD, or as a percentage of the baseline's, such as 25%.",
    )
    max_latency_delta_ms: LatencyGrowth | None = Field(
        None,
        description="Growth in latency: in milliseconds, or as a percentage, such as 25%.",
    )
    max_calls: Count | None = Field(
        None, description="The most model calls that the agent may make in one try."
    )


class IgnoreSpec(Strict):
    """What is left out of similarity and `unchanged`. Asserts still see it."""

    paths: list[Annotated[Text, AfterValidator(_valid_json_path)]] | None = Field(
        None, description="JSON paths of fields."
    )
    patterns: list[Pattern] | None = Field(None, description="Regular expressions for text.")


class UserSpec(Strict):
    """A simulated user: a model with a goal, or a function."""

    model: Name | None = Field(None, description="The model that plays the user.")
    goal: Name | None = Field(None, description="What the user wants. The agent never sees it.")
    function: Function | None = Field(
        None, description="A `module:function` that returns the next message, or None to end."
    )
    max_turns: Annotated[int, Field(ge=1, le=MAX_TURNS), NotBoolean] | None = Field(
        None, description="How many times the agent replies at most. Default: 20."
    )


class Settings(Strict):
    """What a suite sets for all its cases, and a case may replace."""

    thresholds: ThresholdsSpec | None = Field(
        None, description="How far a case may move from its baseline."
    )
    unchanged: list[Unchanged] | None = Field(
        None, description="What must stay as in the baseline, however the output is worded."
    )
    user: UserSpec | None = Field(
        None, description="A simulated user, who answers the agent back after any `turns`."
    )
    ignore: IgnoreSpec | None = Field(
        None, description="What is left out of the comparison with the baseline."
    )
    text_similarity: TextSimilarity | None = Field(
        None, description="How text is compared with the baseline's. Default: difflib."
    )
    confirm: Count | None = Field(
        None, description="How many more tries a failed case gets. Default: 0."
    )


class TurnSpec(Strict):
    """What the user says, and what must hold for the reply."""

    user: Name = Field(description="The user's message.")
    asserts: list[Assert] | None = Field(None, description="What must hold for the reply to it.")


def _as_turns(written: Json) -> Json:
    turns = [written] if isinstance(written, str) else written
    if not isinstance(turns, list):
        return written
    if any(isinstance(turn, dict) and {"role", "assistant"} & turn.keys() for turn in turns):
        raise ValueError(
            "must list what the user says, as in [Hello, Goodbye]; "
            "to give the agent a fixed history, put it under `inputs` as `messages`"
        )
    return [turn if isinstance(turn, dict | list) else {"user": turn} for turn in turns]


Turns = Annotated[
    Annotated[list[TurnSpec], Field(min_length=1)] | None,
    BeforeValidator(_as_turns, json_schema_input_type=list[TurnSpec | str] | str | None),
]


class EntrySpec(Settings):
    """What a case and a dataset have in common."""

    description: str | None = Field(None, description="What the case is about. Reports show it.")
    inputs: dict[str, Json] | None = Field(
        None,
        description="What the agent is sent. A dataset's default: the columns no assert reads.",
    )
    turns: Turns = Field(None, description="A conversation: the agent is called once a turn.")
    asserts: list[Assert] | None = Field(None, description="What must hold for the output.")
    tags: list[Name] | None = Field(
        None, description="For `--tag`. Under `samples`, each tag's pass rate is gated."
    )
    critical: bool = Field(False, description="With `samples`: one failed sample blocks.")


class CaseSpec(EntrySpec):
    """One case."""

    id: Name = Field(description="Unique in the suite. The case's baseline is kept under it.")
    baseline_run_id: str | None = Field(None, description="Ignored; use `driftgate bless`.")


class DatasetSpec(EntrySpec):
    """One case for each row of a file. `${row.COLUMN}` stands for a cell."""

    source: Text = Field(
        alias="from", description="A CSV, JSONL or JSON file, relative to the suite."
    )
    id_column: Texts = Field("id", description="Without such a column, ids come from the inputs.")
    rows: Annotated[Text, AfterValidator(_valid_json_path)] | None = Field(
        None, description="The path of the rows in a JSON file, such as $.eval_cases."
    )
    typed: bool | None = Field(
        None, description="Whether inputs have JSON's types. Default: true for JSON, not for CSV."
    )

    @property
    def id_columns(self) -> list[str]:
        return [self.id_column] if isinstance(self.id_column, str) else self.id_column


def _kind_of_entry(entry: Json) -> str:
    if not isinstance(entry, dict) or ("id" in entry and "from" not in entry):
        return "case"
    return "dataset" if any(suggest(key, ("from", "id_column")) for key in entry) else "case"


Entry = Annotated[
    Annotated[CaseSpec, Tag("case")] | Annotated[DatasetSpec, Tag("dataset")],
    Discriminator(_kind_of_entry),
]


class SuiteSpec(Settings):
    """A driftgate suite: an agent, its cases, and what must hold for each."""

    name: Name = Field(description="Baselines are kept under this name and each case's id.")
    description: str | None = Field(None, description="What the suite is about, for its readers.")
    workflow: Text | None = Field(None, description="A workflow file, relative to the suite.")
    service: ServiceSpec | None = Field(
        None, description="How an HTTP agent is started, asked and read."
    )
    setup: Function | None = Field(
        None, description="A `module:function` to run before each try, and after it past a `yield`."
    )
    state: Function | None = Field(
        None, description="A `module:function` that returns, as JSON, what the agent may change."
    )
    isolated: bool = Field(
        False, description="Tries with `setup` or `state` may run at once, each in its own slot."
    )
    actions: list[Name] | None = Field(
        None, description="The tools that change something, by name or as in `book_*`."
    )
    agent: Json = Field(None, description="The agent to run: its URI, or a mapping of settings.")
    meaning_model: Name | None = Field(
        None,
        description="For `unchanged: [meaning]`: an entailment model, as its name on the Hugging "
        "Face hub or a folder relative to the suite.",
    )
    embedding_model: Text | None = Field(None, description="For `text_similarity: embedding`.")
    known_failing: list[Text] | None = Field(
        None, description="Ids of cases whose failed asserts do not block."
    )
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES), NotBoolean] | None = Field(
        None, description="How many times each case runs. Pass rates are then compared."
    )
    min_pass_rate: Share | None = Field(
        None, description="With `samples`: the suite's lowest pass rate, from 0 to 1."
    )
    volatile: list[Pattern] | None = Field(
        None, description="Regular expressions for dates and ids that a replay overlooks."
    )
    asserts: list[Assert] | None = Field(None, description="What must hold in every case.")
    cases: list[Entry] = Field(min_length=1, description="Cases, and datasets that make cases.")


def suite_schema() -> Json:
    """Give the JSON Schema of a suite file, for editors."""
    schema = SuiteSpec.model_json_schema()
    agent = AgentSpec.model_json_schema()
    schema["$defs"].update(agent.pop("$defs"))
    schema["properties"]["agent"] = {
        "description": SuiteSpec.model_fields["agent"].description,
        "anyOf": [agent["properties"]["agent"], agent],
    }
    for definition in schema["$defs"].values():
        if kind := definition.get("properties", {}).get("type"):
            kind["description"] = definition["description"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "driftgate suite",
        "oneOf": [{"required": ["agent"]}, {"required": ["workflow"]}],
    }
