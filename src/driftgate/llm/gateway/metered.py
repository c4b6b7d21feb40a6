"""What checks and reports know of each model call of a try."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from driftgate.core.values import Json
from driftgate.llm.replay.matching import fingerprint
from driftgate.llm.replay.turn import Origin, Turn
from driftgate.llm.streams import count_events, is_stream
from driftgate.llm.turns import Call, Message, Request, StreamEvent, Usage
from driftgate.results.spending import Spending
from driftgate.results.transcript import USER_NODE


@dataclass(frozen=True)
class Metered:
    """One model call, as its try keeps it: without its messages."""

    model: str
    node: str | None
    judge: bool
    usage: Usage
    tool_calls: tuple[Call, ...]
    error_kind: str | None
    stream_events: int
    replayed: bool
    """No model was asked, so its latency is a recorded one. A reused call is such a call too."""
    request_hash: str
    text: str
    error: str | None = None
    ending: str = "finished"
    reason: str = ""
    shortfall: str = ""
    """What is wrong with an answer that did not finish."""
    reasoning: str = ""
    unread: str = ""
    """Why its tool calls and its cost are not known."""
    job: str = ""
    reused: bool = False
    has_token_limit: bool = False
    """The request limited the answer's length."""
    error_status: int | None = None
    is_check: bool = False
    """A judge or a `python` assert made it."""
    waited_ms: int = 0
    """Its latency, or its share of the time that overlapping calls took together."""
    rank: int = 0
    """Its place in the order in which the calls ended when they were live."""
    outage: bool = False
    """It failed for a reason that was not in its request."""
    offered_tools: tuple[str, ...] = ()
    max_tokens: int = 0
    conversation_key: int = 0
    hosted_results: tuple[Message, ...] = ()

    @property
    def is_agents(self) -> bool:
        """Whether the agent made it, and not a check or a simulated user."""
        return not self.is_check and self.node != USER_NODE

    @property
    def response_hash(self) -> str:
        return fingerprint((self.text, self.tool_calls, self.error or ""))

    @classmethod
    def of(
        cls, turn: Turn, asked: Request, request_hash: str, rank: int, *, replayed: bool
    ) -> "Metered":
        result, reply, origin = turn.result, turn.raw_reply, turn.origin or Origin()
        events = len(stream_events_of(turn))
        if reply and is_stream(reply.content_type):
            events = count_events(reply.content_type, reply.content)
        return cls(
            model=turn.request.model,
            node=turn.node,
            judge=origin.judge,
            usage=result.usage,
            tool_calls=result.calls,
            error_kind=(turn.error_kind or "provider") if turn.error else None,
            stream_events=events,
            replayed=replayed or origin.reused,
            request_hash=request_hash,
            text=result.text,
            error=turn.error or None,
            ending="finished" if turn.error else result.ending,
            reason=result.reason,
            shortfall="" if turn.error else result.shortfall,
            reasoning=result.reasoning,
            unread=result.unread,
            job=result.job,
            reused=origin.reused,
            has_token_limit=asked.has_token_limit,
            error_status=turn.error_status,
            is_check=turn.is_check,
            waited_ms=turn.waited_ms or result.usage.latency_ms,
            rank=rank,
            outage=bool(turn.error) and turn.met_outage,
            offered_tools=tuple(tool.name for tool in asked.tools),
            max_tokens=asked.max_tokens,
            conversation_key=asked.conversation_key,
            hosted_results=result.hosted_results,
        )


def spending_of(usage: Usage, *, replayed: bool, reused: bool) -> Spending:
    if replayed:
        return Spending(replayed=1)
    return Spending(reused=1, saved=usage.cost) if reused else Spending(made=1, spent=usage.cost)


def stream_events_of(turn: Turn) -> Sequence[StreamEvent]:
    """Give the events of a streamed turn. One that was recorded without any has a single one."""
    if not turn.request.stream:
        return ()
    text = turn.result.text
    return turn.stream_events or ((StreamEvent("token", text, text),) if text else ())


class ToolResults:
    """The results that an agent has sent back to its models, by the id of the tool call."""

    def __init__(self) -> None:
        self._results: dict[tuple[str | None, str], list[Json]] = defaultdict(list)

    def note(self, node: str | None, messages: Iterable[Message], calls: Sequence[Metered]) -> None:
        """Take the results out of a request, for the `calls` that were made before it."""
        sent: dict[str, list[Message]] = defaultdict(list)
        for message in messages:
            if message.role == "tool":
                sent[message.tool_use_id].append(message)
        if not sent:
            return
        asked = Counter(each.id for call in calls if call.node == node for each in call.tool_calls)
        for id, count in asked.items():
            known = self._results[node, id]
            # Ids repeat at some providers, where the newest results are those of the newest calls.
            if waiting := count - len(known):
                known += map(tool_result, sent[id][-waiting:])

    def of(self, calls: Sequence[Metered]) -> list[list[Json]]:
        """List the result of each tool call of each call, or None where none is known."""
        sent = {key: deque(results) for key, results in self._results.items()}
        hosted: dict[tuple[str | None, str], deque[Json]] = defaultdict(deque)
        for call in calls:
            for message in call.hosted_results:
                hosted[call.node, message.tool_use_id].append(tool_result(message))

        def take(node: str | None, made: Call) -> Json:
            left = (made.hosted and hosted[node, made.id]) or sent.get((node, made.id))
            return left.popleft() if left else None

        return [[take(call.node, made) for made in call.tool_calls] for call in calls]


def tool_result(message: Message) -> Json:
    if message.error:
        return f"Error: {message.error}"
    return message.text if message.value is None else message.value
