"""What an agent is given for one run of one node, and how it reports back."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.llm.turns import Message
from driftgate.results.snapshot import ToolCall
from driftgate.runner.runtime import Runtime
from driftgate.spec.workflow_nodes import PlannedNode

if TYPE_CHECKING:
    from driftgate.runner.agents.http_replies import ServiceReply


class Artifact(NamedTuple):
    id: str
    type: str
    content: Json


Artifacts = tuple[Artifact, ...]


class NodeFailure(Exception):
    """Ends one call of an agent. A `final` one would only happen again, so it is not retried.

    One that is `lost` was an outage, and says nothing about the agent."""

    def __init__(
        self,
        message: str,
        location: Location | None = None,
        fix: str | None = None,
        *,
        final: bool = False,
        lost: bool = False,
        crash: str | None = None,
    ) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(message, location, fix)
        self.final = final
        self.lost = lost
        self.crash = crash
        """Its kind, such as an exception's class, to tell a new fault from a known one."""


@dataclass(frozen=True)
class CaseContext:
    """What all the nodes share in one try of a case."""

    inputs: Mapping[str, Json]
    runtime: Runtime
    folder: str
    deadline: float
    """On the monotonic clock."""
    conversation_id: str | None = None
    """Set in a conversation, whose history is the input `messages`."""
    spare: Collection[str] = ()
    transcripts: dict[tuple[str, str, int], list[Message]] = field(default_factory=dict)
    """What a model has said and been told so far, by node, model and length of the history."""
    replies: "list[ServiceReply]" = field(default_factory=list)
    """Those of an HTTP agent in earlier turns, for `${reply.PATH}`."""
    cookies: dict[str, dict[str, str]] = field(default_factory=dict)
    """By node: what its service has set in earlier turns."""
    user_answers: Callable[[str], bool] = lambda _reply: False
    """Tells whether a simulated user goes on with another turn after this reply."""

    @property
    def named_inputs(self) -> Mapping[str, Json]:
        """What `${user.NAME}` can stand for."""
        if self.conversation_id is None:
            return self.inputs
        return {**self.inputs, "conversation_id": self.conversation_id}

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def cannot_go_on(self) -> bool:
        """Tell whether a replay fault, a rejected key or the time limit rules out a retry."""
        session = self.runtime.session
        return bool(session.findings or session.rejection) or self.seconds_left <= 0


@dataclass
class NodeTask:
    case: CaseContext
    node: PlannedNode
    id: str
    """The node's, or `NODE::KEY` for one item of a `foreach`."""
    prompt: str
    inputs: dict[str, Json]
    received: Artifacts
    conversation_id: str | None = None
    """Set in a conversation. A model has it only when `inputs["messages"]` is the history."""
    spare: Collection[str] = ()
    """Inputs that nobody asked for by name. A function gets those it takes, and a model none."""
    latency_ms: int = 0
    """Time in the agent. A replayed call counts for as long as it took when it was recorded."""
    reported_costs: list[float] = field(default_factory=list)
    """What a service said that it spent."""
    listed_calls: tuple[ToolCall, ...] | None = None
    """The tool calls that a service said that it made."""
    logs: list[str] = field(default_factory=list)
    _deadline: float = 0.0
    _allowed_ms: int = 0

    @property
    def conversation(self) -> dict[str, str]:
        """What a service or a program gets beside the inputs. It differs on every try."""
        return {"conversation_id": self.conversation_id} if self.conversation_id else {}

    def emit(self, kind: str, content: Json) -> Artifacts:
        return (Artifact(f"art_{self.id}", kind, content),)

    def replayed_ms(self, start: int) -> int:
        """Add up how long its replayed calls took live, from a position in the session on."""
        calls = self.case.runtime.session.calls[start:]
        return sum(call.waited_ms for call in calls if call.replayed and call.node == self.id)

    def start_clock(self, default_ms: int | None = None) -> None:
        """Start the node's deadline afresh, for one call of its agent."""
        allowed_ms = self.node.deadline_ms or default_ms
        self._deadline = self.case.deadline
        if allowed_ms and allowed_ms < self.case.seconds_left * 1000:
            self._deadline = time.monotonic() + allowed_ms / 1000
            self._allowed_ms = allowed_ms

    def seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise self.timed_out()
        return left

    def timed_out(self, location: Location | None = None) -> NodeFailure:
        limit, setting = f"the case's limit of {self.case.runtime.timeout_s:g} s", "--timeout"
        if self._deadline < self.case.deadline:
            limit, setting = f"its deadline of {self._allowed_ms} ms", "deadline_ms"
        fix = f"make it faster, or raise `{setting}`"
        return NodeFailure(f"timed out at {limit}", location, fix, final=True, crash="timeout")
