"""Reading recorded turns as a conversation."""

from collections import Counter
from collections.abc import Iterable, Iterator

from driftgate.core.values import as_text
from driftgate.llm.gateway.metered import tool_result
from driftgate.llm.replay.raw import described
from driftgate.llm.replay.turn import AGENT, SERVICE, Origin, Turn
from driftgate.llm.turns import Request
from driftgate.results.transcript import (
    USER_NODE,
    EntryKind,
    Transcript,
    TranscriptCall,
    TranscriptEntry,
)

_KIND_OF_ROLE: dict[str, EntryKind] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
}


def transcript_of(turns: Iterable[Turn]) -> Transcript:
    """Make the transcript of one try. Each call has only the messages that it adds."""
    seen: Counter[TranscriptEntry] = Counter()
    calls = []
    for turn in shown_turns(turns):
        request, answer = described(turn), answer_entries(turn)
        held: Counter[TranscriptEntry] = Counter()
        sent = []
        is_user = turn.case is not None and turn.case.node == USER_NODE
        for entry in request_entries(turn, request):
            if is_user and entry.kind != "system":
                continue  # The agent's own calls show the conversation, the right way round.
            held[entry] += 1
            sent += [entry] if held[entry] > seen[entry] else []
        seen.update((*sent, *answer))
        raw, result = turn.raw_request, turn.result
        calls.append(
            TranscriptCall(
                request.model or (raw.path if raw else ""),
                tuple(sent),
                answer,
                result.usage.cost,
                result.usage.latency_ms,
                node=turn.node,
                judge=turn.is_check,
                reused=(turn.origin or Origin()).reused,
                reasoning=result.reasoning,
                error=turn.error,
            )
        )
    return tuple(calls)


def shown_turns(turns: Iterable[Turn]) -> list[Turn]:
    """List the turns that a transcript shows: all but a tool's calls to services."""
    return [turn for turn in turns if turn.api != SERVICE]


def request_entries(turn: Turn, request: Request) -> Iterator[TranscriptEntry]:
    """Give the conversation that a turn sent, without the ids that differ from run to run."""
    if turn.raw_request and not request.messages:
        yield TranscriptEntry("user", as_text(turn.raw_request.body))
    tools: dict[str, str] = {}
    for message in request.messages:
        if message.role == "tool":
            name = tools.get(message.tool_use_id, "")
            yield TranscriptEntry("tool_result", as_text(tool_result(message)), name)
        elif message.text:
            yield TranscriptEntry(_KIND_OF_ROLE.get(message.role, "user"), message.text)
        if call := message.tool_call:
            tools[call.id] = call.tool
            yield TranscriptEntry("tool_call", as_text(call.args), call.tool)


def answer_entries(turn: Turn) -> tuple[TranscriptEntry, ...]:
    text = turn.raw_reply.body if turn.api == AGENT and turn.raw_reply else turn.result.text
    calls = (TranscriptEntry("tool_call", as_text(c.args), c.tool) for c in turn.result.calls)
    return (*([TranscriptEntry("assistant", text)] if text else []), *calls)
