"""A try's model calls, as a reader follows them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from driftgate.results.codec import added

USER_NODE = "simulated user"
"""The node that the calls of a simulated user are filed under."""
EntryKind = Literal["system", "user", "assistant", "tool_call", "tool_result"]


@dataclass(frozen=True)
class TranscriptEntry:
    """One message, tool call or tool result."""

    kind: EntryKind
    text: str
    """A tool call's arguments, and a result that is a structure, are JSON."""
    tool: str = added("")


@dataclass(frozen=True)
class TranscriptCall:
    """One call to a model or a remote agent."""

    model: str
    """For a remote agent, its path."""
    sent: tuple[TranscriptEntry, ...]
    """What the request adds to the transcript. The history that it repeats is left out."""
    answer: tuple[TranscriptEntry, ...]
    cost: float | None = 0.0
    latency_ms: int = 0
    node: str | None = added(None)
    judge: bool = added(False)
    reused: bool = added(False)
    reasoning: str = added("")
    error: str = added("")

    @property
    def is_the_agents(self) -> bool:
        return not self.judge and self.node != USER_NODE


Transcript: TypeAlias = tuple[TranscriptCall, ...]
