"""What differs from the baseline beyond its wording: an action, a fact, a meaning or a tool."""

from dataclasses import dataclass, replace
from typing import Literal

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
