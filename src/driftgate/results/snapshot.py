"""What a case demands and what it did: the two halves of a baseline."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from driftgate.core.values import Json, as_structure
from driftgate.results.codec import added
from driftgate.results.samples import Count, Score

TextSimilarity = Literal["difflib", "indel", "embedding"]
Unchanged = Literal["actions", "facts", "meaning", "state", "tools", "tool_args"]
NodeStatus = Literal["completed", "failed", "skipped", "blocked"]
RunStatus = Literal["completed", "failed", "over_budget"]
# A hyphen ends one only before a name in snake case, as in `Shop-delete_account`.
_NAMESPACE_END = re.compile(r"__+|[.:/]+|-(?=[^-]*_[^-]*$)")
# The second is what the OpenAI Agents SDK sends for a tool that raised.
_ERROR_TEXT = re.compile(
    r"\s*(?:error\b|[\w.]*(?:error|exception)[:(]|traceback \(|an error occurred)", re.I
)


class CaseKey(NamedTuple):
    """A script is a suite named by its path, and each of its blocks is a case."""

    suite: str
    case_id: str

    def __str__(self) -> str:
        return f"{self.suite}:{self.case_id}"


@dataclass(frozen=True)
class Thresholds:
    min_similarity: float | None = None
    max_cost_delta: float | str | None = None
    """In USD, or a percentage of the baseline's, such as "25%". So may the next be."""
    max_latency_delta_ms: int | str | None = None
    max_calls: int | None = added(None)


def percentage(written: str) -> float:
    """Read "25%" as 0.25."""
    return float(written.removesuffix("%")) / 100


@dataclass(frozen=True)
class Ignore:
    paths: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class SimulatedUser:
    """Who answers the agent back: a model with a goal, or a function."""

    model: str | None = None
    goal: str | None = None
    function: str | None = None
    max_turns: int = 20
    code: str | None = None
    """Digests of the function's source, and of the dataset's row if it reads that."""


@dataclass(frozen=True)
class Definition:
    """Everything that decides how strict a case is. It holds no line numbers, so moving a
    case within its file changes nothing."""

    path: str
    """The suite file or script, relative to the working directory."""
    kind: Literal["case", "block"] = "case"
    inputs: dict[str, Json] = field(default_factory=dict)
    asserts: tuple[dict[str, Json], ...] = ()
    """Each has a `type` and the fields that were written. A workflow's checks have the type
    `node_assertion`; a block's are `{"type": "assert", "source": ...}`."""
    thresholds: Thresholds = Thresholds()
    text_similarity: TextSimilarity = "difflib"
    embedding_model: str | None = None
    ignore: Ignore = Ignore()
    confirm: int = 0
    known_failing: bool = False
    excused: tuple[str, ...] | None = added(None, compare=False)
    """Of a known failure: the ids of the asserts that failed when it was listed. They come from
    its first result, and not from its file."""
    samples: int | None = added(None)
    """How many times the case runs. None: it passes or fails as a whole."""
    min_pass_rate: float | None = added(None)
    """The floor of its suite."""
    critical: bool = added(False)
    tags: tuple[str, ...] = added(())
    unchanged: tuple[Unchanged, ...] = added(())
    turns: tuple[Json, ...] = added(())
    """What the user says in each turn. A turn's asserts are in `asserts`, each with its `turn`."""
    volatile: tuple[str, ...] = added(())
    actions: tuple[str, ...] | None = added(None)
    """Patterns for the names of the tools that change something. None: the suite does not say."""
    meaning_model: str | None = added(None)
    user: SimulatedUser | None = added(None)
    """It goes on after `turns`, so the turns of two tries do not line up."""
    setup: dict[str, Json] | None = added(None)
    """Its `function`, with digests of its `code` and of the `row` that it reads."""
    state: dict[str, Json] | None = added(None)


def tool_names(name: str) -> list[str]:
    """List a tool's name, and what is left behind each namespace, as in `mcp__shop__refund`."""
    return [name, *(name[mark.end() :] for mark in _NAMESPACE_END.finditer(name))]


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: Json = None
    node: str | None = None
    reply: int | None = added(None)
    """The number of the model reply that asked for it."""
    result: Json = added(None)
    """What the agent sent back to the model, or what a hosted tool gave."""
    turn: int | None = added(None)
    """In a conversation: the turn in which it was made, from 1."""

    @property
    def names(self) -> list[str]:
        return tool_names(self.name)

    @property
    def has_failed(self) -> bool:
        """Whether its result is an error. An unknown result is none."""
        return _is_error(self.result)


def _is_error(result: Json) -> bool:
    result = as_structure(result)
    if isinstance(result, str):
        return _ERROR_TEXT.match(result) is not None
    if not isinstance(result, dict):
        return False
    if result.keys() in ({"result"}, {"output"}):  # Gemini takes only objects, so SDKs wrap text
        return _is_error(*result.values())
    return (
        any(result.get(key) for key in ("error", "is_error", "isError"))
        or any(result.get(key) is False for key in ("ok", "success"))
        or result.get("status") == "error"
    )


@dataclass(frozen=True)
class NodeRun:
    id: str
    status: NodeStatus
    outputs: tuple[Json, ...] = ()
    terminal: bool = True
    """Nothing depends on it, so asserts see it by default."""
    cost: float | None = 0.0
    latency_ms: int = 0
    error: str | None = None

    @property
    def ran(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def value(self) -> Json:
        """The one non-empty output, a list if there are several, else None."""
        outputs = [output for output in self.outputs if output is not None and output != ""]
        return outputs[0] if len(outputs) == 1 else outputs or None


@dataclass(frozen=True)
class Metric:
    """One metric of a block, summed up over its subcases."""

    name: str
    type: Literal["bool", "number", "string", "table"]
    count: int
    value: float | None = None
    """The pass rate of a bool, the mean of a number."""
    better: Literal["higher", "lower"] | None = None
    tolerance: float = 0.0
    others: int = added(0)
    """How many values of another type, None included, were reported under its name."""


@dataclass(frozen=True)
class Subcase:
    id: str
    status: Literal["passed", "failed", "skipped"]
    metrics: dict[str, Json] = field(default_factory=dict)
    message: str | None = None


@dataclass(frozen=True)
class PassingSample:
    """What one passing sample of a baseline did."""

    nodes: tuple[NodeRun, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    state: Json = added(None)

    @classmethod
    def of(cls, snapshot: "Snapshot") -> "PassingSample":
        return cls(snapshot.nodes, snapshot.tool_calls, snapshot.state)


@dataclass(frozen=True)
class BaselineSamples:
    """What a baseline keeps of a case's samples."""

    total: int
    passing: tuple[PassingSample, ...]
    """Those that passed their asserts."""
    scores: tuple[Score, ...] = ()
    accepted_failures: tuple[str, ...] = ()
    """The `answers_id` of each sample that had broken on reused answers, and was approved."""
    crashes: tuple[str, ...] = added(())
    """The kinds of crash among its samples."""

    @property
    def count(self) -> Count:
        return Count(len(self.passing), self.total)


@dataclass(frozen=True)
class Snapshot:
    definition: Definition
    status: RunStatus = "completed"
    nodes: tuple[NodeRun, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    metrics: tuple[Metric, ...] = ()
    subcases: tuple[Subcase, ...] = ()
    cost: float | None = 0.0
    """USD, judges excluded. None when a price is unknown."""
    latency_ms: int = 0
    model_faults: tuple[str, ...] = added(())
    """The kinds of refused or incomplete model call that the agent went on from."""
    samples: BaselineSamples | None = added(None)
    """In the baseline of a sampled case. The outputs above are then one sample's, a passing one
    if there is any, and costs and latencies are means."""
    state: Json = added(None)
    """What the suite's `state` returned after the agent."""
    cache_savings: tuple[tuple[str, float], ...] = added(())
    """For the digest of each request, what the provider's prompt cache took off its cost."""
