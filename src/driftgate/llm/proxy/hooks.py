"""The transport of a call that a worker's hook sends. `harness/capture/relay.py` is its other end.

A request then goes out by the agent's own client, so its signature, proxy and certificates hold.
"""

import time
from base64 import b64encode
from collections.abc import Callable
from io import BufferedIOBase
from typing import Any
from urllib.parse import unquote, urlsplit

from driftgate.clients.http import HttpReply, ReplyHeaders, shown_url
from driftgate.clients.retries import Fault, NoReply
from driftgate.core.container import refused_advice
from driftgate.harness import messages
from driftgate.llm.gateway.transport import Headers, HttpCall, StreamRelay
from driftgate.llm.replay.turn import TOO_LARGE, RawReply, Turn
from driftgate.llm.streams import is_event_stream
from driftgate.llm.turns import LLMError

_FRAMING = ("content-length", "transfer-encoding", "expect")
_FAULTS: dict[str, tuple[str, Fault]] = {
    "refused": ("cannot connect", "unreachable"),
    "dropped": ("the connection broke", "dropped"),
    "tls": ("no secure connection could be made", "lasting"),
    "timeout": ("the client's own time limit passed", "timeout"),
    "cancelled": ("the call was cancelled", "timeout"),
}


class HookLine:
    """A hook's connection. The hook asks and driftgate answers, each with a message and bytes."""

    def __init__(self, reader: BufferedIOBase, writer: BufferedIOBase) -> None:
        self._reader, self._writer = reader, writer

    def receive(self) -> tuple[Any, bytes]:
        """Raises ConnectionError when the worker has gone."""
        return messages.read_with_bytes(self._reader)

    def answer(self, message: Any, content: bytes = b"") -> None:
        self._writer.write(messages.with_bytes(message, content))


class HookTransport:
    """Has a hook send each try of one call, and then hands it the outcome.

    `on_too_large` is called when a stream outgrows what can be kept, and goes on unseen.
    """

    def __init__(
        self, line: HookLine, content: bytes, is_service: bool, on_too_large: Callable[[], object]
    ) -> None:
        self._line, self._content = line, content
        self._is_service, self._on_too_large = is_service, on_too_large
        self._head: messages.Streaming | messages.Replied | None = None
        self._received, self._unsent = bytearray(), bytearray()
        self._started = time.monotonic()
        self.has_passed_on = False

    @property
    def streamed(self) -> HttpReply | None:
        """What has arrived of a stream that is being passed on."""
        if not (self._head and self.has_passed_on):
            return None
        latency_ms = round((time.monotonic() - self._started) * 1000)
        headers = ReplyHeaders(self._head.headers)
        return HttpReply(self._head.status, headers, bytes(self._received), latency_ms)

    def send(self, call: HttpCall, wait_s: float, deadline: float, timeout_s: float) -> HttpReply:
        headers = [pair for pair in call.headers if pair[0].lower() not in _FRAMING]
        if call.content or "content-length" in call.named:
            headers.append(("Content-Length", str(len(call.content))))
        credentials = urlsplit(call.url).netloc.rpartition("@")[0]
        if credentials and "authorization" not in call.named:
            basic = b64encode(unquote(credentials).encode()).decode()
            headers.append(("Authorization", f"Basic {basic}"))
        self._started, self._head = time.monotonic() + wait_s, None
        order = messages.Send(call.url, headers, wait_s)
        self._line.answer(order, b"" if call.content is self._content else call.content)
        message, content = self._line.receive()
        if isinstance(message, messages.Broke):
            raise _no_reply(message, call.url)
        self._head = message
        if isinstance(message, messages.Replied):
            return HttpReply(
                message.status, ReplyHeaders(message.headers), content, message.latency_ms
            )
        return self._follow_stream(call, message)

    def hand_back(self, turn: Turn, reply: RawReply, is_at_proxy: bool) -> None:
        """End the call in the worker, in the same way live and in a replay.

        A client that got no reply raises its own exception. But one that thinks it is calling the
        proxy gets a reply that says what could not be reached.
        """
        is_timed_out = turn.error_kind == "deadline"
        is_unreached = turn.error_kind == "network" and not is_at_proxy
        if self.has_passed_on:
            self._line.answer(messages.Pass(is_followed=False), bytes(self._unsent))
        elif (is_timed_out or is_unreached) and not (turn.raw_reply or turn.error_status):
            self._line.answer(messages.Raise(turn.error, is_timed_out))
        else:
            self._line.answer(
                messages.Reply(reply.status, list(self._headers(turn, reply))), reply.content
            )

    def _headers(self, turn: Turn, reply: RawReply) -> Headers:
        """Give all the server's headers if it answered just now, and else the stored ones."""
        if not (self._head and turn.raw_reply):
            return reply.sendable_headers
        advice = [pair for pair in reply.headers.items() if pair[0] == "x-should-retry"]
        return [
            *(pair for pair in self._head.headers if pair[0].lower() != "x-should-retry"),
            *advice,
        ]

    def _follow_stream(self, call: HttpCall, head: messages.Streaming) -> HttpReply:
        """Take each piece of a stream, and answer with what of it the caller is to see."""
        headers, relay = ReplyHeaders(head.headers), None
        has_events = is_event_stream(headers.get("content-type", ""))
        if call.hides and has_events:
            relay = StreamRelay(lambda *_: None, self._unsent.extend, call.hides)
            relay.start(head.status, headers)
            relay.has_passed_on = True  # the caller has the head, so nothing is kept back
        self.has_passed_on = True
        # A service's stream of events may never end.
        self._line.answer(messages.Follow(to_the_end=not (self._is_service and has_events)))
        message, piece = self._line.receive()
        while isinstance(message, messages.Piece):
            self._received += piece
            (relay.take if relay else self._unsent.extend)(piece)
            if len(self._received) > call.max_bytes:
                self._on_too_large()
                limit = f"the {call.max_bytes // 10**6} MB that can be recorded"
                kind = TOO_LARGE if self._is_service else "provider"
                raise LLMError(kind, f"{shown_url(call.url)}: the reply is larger than {limit}")
            self._line.answer(messages.Pass(is_followed=True), bytes(self._unsent))
            self._unsent.clear()
            message, piece = self._line.receive()
        # If the caller only left early, the wire says what is missing.
        if isinstance(message, messages.Broke) and message.fault != "cancelled":
            failure = _no_reply(message, call.url)
            raise failure if failure.fault == "timeout" else NoReply(str(failure))
        if relay:
            relay.finish()
        assert self.streamed
        return self.streamed


def _no_reply(broke: messages.Broke, url: str) -> NoReply:
    words, fault = _FAULTS[broke.fault]
    advice = refused_advice(urlsplit(url).hostname or "") if fault == "unreachable" else ""
    return NoReply(f"{words} ({broke.detail}){advice}", fault)
