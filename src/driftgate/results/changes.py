"""What differs from the baseline beyond its wording: a fact, a name, a tool or its argument."""

from dataclasses import dataclass
from typing import Literal

ChangeKind = Literal[
    "number",
    "amount",
    "date",
    "time",
    "id",
    "url",
    "address",
    "negation",
    "value",
    "name",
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

    def __str__(self) -> str:
        return f"{self.where}: {self._what()}" if self.where else self._what()

    def _what(self) -> str:
        if self.kind == "tool":
            return f"{self.new} is now called" if self.new else f"{self.old} is no longer called"
        if self.old is not None and self.new is not None:
            return f"{self.old} → {self.new}"
        verb, text = ("added", self.new) if self.old is None else ("dropped", self.old)
        if self.kind == "negation":
            return f"a negation was {verb}: {text}"
        return f"{text} was {verb}"
