"""How a try differs from its baseline: each change, and the limits that the changes break."""

from dataclasses import dataclass, replace
from typing import Literal

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import arrow, clip_pair
from driftgate.results.codec import added

ChangeKind = Literal[
    "action",
    "state",
    "number",
    "amount",
    "date",
    "time",
    "id",
    "url",
    "address",
    "negation",
    "opposite",
    "unrelated",
    "value",
    "name",
    "meaning",
    "tool",
    "tool_args",
]
Limit = Literal[
    "min_similarity",
    "unchanged",
    "max_cost_delta",
    "max_latency_delta_ms",
    "metric",
    "node",
    "empty",
]


@dataclass(frozen=True)
class Change:
    """One difference. `old` is None for what was added, and `new` for what was dropped."""

    kind: ChangeKind
    old: str | None
    new: str | None
    where: str = ""
    """The node, the JSON path or the tool, where there is more than one place it could be."""
    minor: bool = added(False)
    """A detail that a rewording may leave out or add. It is listed, and fails nothing."""
    tool: str = added("")
    """Of an action."""

    def __str__(self) -> str:
        return f"{self.where}: {self._what()}" if self.where else self._what()

    def brief(self, limit: int) -> str:
        """Write it with each side cut to `limit` characters, from near their first difference."""
        old, new = clip_pair(self.old, self.new, limit)
        return str(replace(self, old=old, new=new))

    def _what(self) -> str:
        if self.kind == "meaning":
            return f'"{self.new}" contradicts "{self.old}"'
        if self.kind == "unrelated":
            return f'"{self.new}" has nothing in common with "{self.old}"'
        if self.old is not None and self.new is not None:
            return arrow(self.old, self.new)
        if self.kind == "tool":
            return f"{self.new} is now called" if self.new else f"{self.old} is no longer called"
        if self.kind == "action" and self.new:
            return f"did {self.new}, which the baseline did not"
        if self.kind == "action":
            return f"no longer does {self.old}"
        verb, text = ("added", self.new) if self.old is None else ("dropped", self.old)
        if self.kind == "negation":
            return f"a negation was {verb}: {text}"
        return f"{text} was {verb}"


@dataclass(frozen=True)
class MetricChange:
    name: str
    type: str
    baseline: float | None
    current: float | None
    regressed: bool


@dataclass(frozen=True)
class Flip:
    """A subcase whose status, or one of whose bool metrics, changed."""

    subcase: str
    metric: str | None
    now_passes: bool


@dataclass(frozen=True)
class Violation:
    """A broken threshold, a regressed metric, or a node whose status changed."""

    limit: Limit
    text: str
    """As `results.json` gives it: `min_similarity: 0.5000 < 0.85`."""
    measured: float | None = None
    allowed: float | None = None
    name: str | None = None
    """Of the metric or node."""
    changes: tuple[Change, ...] = added(())
    """Those that `unchanged` forbids."""


@dataclass(frozen=True)
class Comparison:
    """A try against its baseline. Deltas are candidate minus baseline."""

    similarity: float | None = None
    cost_delta: float | None = None
    latency_delta_ms: int | None = None
    broken: tuple[Violation, ...] = ()
    error: Diagnostic | None = None
    """A threshold that could not be checked."""
    metrics: tuple[MetricChange, ...] = ()
    flips: tuple[Flip, ...] = ()
    inputs_changed: bool = False
    changes: tuple[Change, ...] = added(())
    """Changed facts, names and tools, whether or not `unchanged` forbids them."""
    baseline_sample: int | None = added(None)
    """The position, among the baseline's passing samples, of the one that it was compared with."""
