"""One call that a worker sends itself: what to send, whether to try again, what to hand back."""

import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from driftgate.clients.http import HttpReply, ReplyHeaders, shown_url
from driftgate.clients.retries import BUSY_STATUSES, backoff
from driftgate.core.container import refused_advice
from driftgate.core.limits import MAX_FILE_BYTES, MAX_OUTPUT_BYTES
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json, as_structure
from driftgate.llm import failures
from driftgate.llm.exchange import Exchange, SdkCall
from driftgate.llm.providers import Route
from driftgate.llm.proxy.refusals import refusal
from driftgate.llm.relay import Relay
from driftgate.llm.replay.turn import TOO_LARGE, RawReply
from driftgate.llm.streams import is_event_stream, without_events
from driftgate.llm.turns import LLMError

Order = tuple[dict[str, Json], bytes]
"""What a hook is told to do next, as `harness/capture/relay.py` reads it."""
Headers = list[tuple[str, str]]

_FRAMING = ("content-length", "transfer-encoding", "expect")
_TRIES_OF_FAULT = {"refused": 4, "dropped": failures.TRIES}
_WORDS_OF_FAULT = {
    "refused": "cannot connect",
    "dropped": "the connection broke",
    "tls": "no secure connection could be made",
    "timeout": "the client's own time limit passed",
    "cancelled": "the call was cancelled",
}
# A busy host is alive, unless it stays busy for longer than this.
_QUOTA_WINDOW_S = 60
LOST_CALLS_OF_A_DEAD_HOST = 3
# The gateway has done the retrying, and a replay would give the same answer again.
_NO_RETRY = ("x-should-retry", "false")


@dataclass(frozen=True)
class Outgoing:
    """A request as it is to go out."""

    call: SdkCall
    headers: Headers
    route: Route | None
    """Known when the SDK was aimed at a base URL variable."""


class HookedCall:
    """Each method takes what the hook reports, and gives its next order."""

    def __init__(
        self,
        number: int,
        outgoing: Outgoing,
        exchange: Exchange,
        redactor: Redactor,
        deadline: float,
        lost: Counter[str],
    ) -> None:
        self._number, self._exchange, self._redactor = number, exchange, redactor
        self._call, self._headers, self._route = outgoing.call, outgoing.headers, outgoing.route
        self._deadline, self._lost = deadline, lost
        self.host = self._call.url.split("/", 3)[2].rpartition("@")[2]
        self._patience = failures.Patience(exchange.wire)
        self._tries = 0
        self._counted = self._counting_body()
        self._head: tuple[int, ReplyHeaders] | None = None
        self._received = bytearray()
        self._passed: list[bytes] = []
        self._filter: Relay | None = None
        self._started = time.monotonic()
        self.is_open = exchange.answer is None

    def start(self) -> Order:
        """Hand back a stored answer, or have the request sent."""
        answer = self._exchange.answer
        if isinstance(answer, RawReply):
            return self._deliver(answer)
        if answer:
            return self._deliver_failure(answer)
        if self._route and self._route.lacks_key:
            return self._deliver(refusal(self._fail(failures.missing_key(self._route))))
        return self._send(0)

    def settle(self, status: int, headers: Headers, content: bytes, latency_ms: int) -> Order:
        """Take a whole reply."""
        named, wire = ReplyHeaders(headers), self._exchange.wire
        reply = HttpReply(status, named, content, latency_ms)
        if self._counted and wire and wire.refuses_counting(reply):
            self._counted = b""
            return self._send(0)
        if not self._exchange.is_service:
            wait = self._patience(reply)
            if wait is not None and self._may_wait(wait, failures.TRIES):
                return self._send(wait)
            self._count_if_lost(status)
        raw = _raw(status, named, content)
        if rejected := self._rejection(reply):
            return self._deliver(refusal(self._fail(rejected)))
        self.is_open = False
        if error := self._exchange.finish(raw, latency_ms):
            return self._deliver(refusal(error))
        return self._deliver(raw, headers)

    def broke(self, fault: str, detail: str) -> Order:
        """Take a try that got no reply. Only a call to a base URL variable is tried again."""
        wait = backoff(self._tries, *((0.2, 1.0) if fault == "refused" else (0.02, 0.25)))
        if self._route and self._may_wait(wait, _TRIES_OF_FAULT.get(fault, 0)):
            return self._send(wait)
        self._lost[self.host] += fault in _TRIES_OF_FAULT
        return self._deliver_failure(self._fail(self._failure(fault, detail)))

    def stream(self, status: int, headers: Headers) -> Order:
        """Take the head of a reply that comes in pieces."""
        self._head, wire = (status, ReplyHeaders(headers)), self._exchange.wire
        if self._counted and wire:
            self._filter = Relay(lambda *_: None, self._passed.append, wire.is_added)
            self._filter.start(*self._head)
            self._filter.has_passed_on = True  # the caller has the head, so nothing is kept back
        # A service's stream of events may never end.
        is_endless = self._exchange.is_service and is_event_stream(_content_type(self._head[1]))
        return {"followed": True, "read_to_the_end": not is_endless}, b""

    def piece(self, content: bytes) -> Order:
        """Take a piece of a stream, and give what of it the caller is to see."""
        self._received += content
        is_service = self._exchange.is_service
        limit, kind = (MAX_OUTPUT_BYTES, TOO_LARGE) if is_service else (MAX_FILE_BYTES, "provider")
        if len(self._received) > limit:
            what = f"the reply is larger than the {limit // 10**6} MB that can be recorded"
            self._fail(LLMError(kind, f"{shown_url(self._call.url)}: {what}"))
        if self._filter and self._head and is_event_stream(_content_type(self._head[1])):
            self._filter.take(content)
            content = self._take_passed()
        return {"followed": self.is_open}, content

    def end(self, latency_ms: int, fault: str = "", detail: str = "") -> Order:
        """Take the end of a stream. If the caller left early, the wire says what is missing."""
        if self._head is None or fault not in ("", "cancelled"):
            self._fail(self._failure(fault, detail))
            return {}, b""
        self.is_open = False
        self._exchange.finish(_raw(*self._head, bytes(self._received)), latency_ms)
        if self._filter:
            self._filter.finish()
        return {}, self._take_passed()

    def abandon(self) -> None:
        """End a call that outlived its case."""
        latency_ms = round((time.monotonic() - self._started) * 1000)
        self.end(latency_ms, "cancelled", "its case ended first")

    def _counting_body(self) -> bytes:
        """Write the body that makes a stream count its tokens. A signed one cannot change."""
        call, wire = self._call, self._exchange.wire
        is_signed = call.headers.get("authorization", "").startswith("AWS4-")
        if wire is None or is_signed or b'"stream"' not in call.content:
            return b""
        counted = wire.counted(as_structure(call.content.decode(errors="replace")))
        return json.dumps(counted).encode() if counted else b""

    def _send(self, wait_s: float) -> Order:
        self._tries += 1
        url, content = self._call.url, self._counted or self._call.content
        headers = [pair for pair in self._headers if pair[0].lower() not in _FRAMING]
        if content or "content-length" in self._call.headers:
            headers.append(("Content-Length", str(len(content))))
        order = {"do": "send", "call": self._number, "url": url, "headers": headers}
        return {**order, "wait_s": wait_s, "streams": "stream" in url.lower()}, self._counted

    def _may_wait(self, wait_s: float, tries: int) -> bool:
        is_dead = self._lost[self.host] >= LOST_CALLS_OF_A_DEAD_HOST
        return not is_dead and self._tries < tries and time.monotonic() + wait_s < self._deadline

    def _count_if_lost(self, status: int) -> None:
        if status in BUSY_STATUSES:
            self._lost[self.host] += time.monotonic() - self._started > _QUOTA_WINDOW_S
        else:
            self._lost[self.host] = self._lost[self.host] + 1 if status >= 500 else 0

    def _rejection(self, reply: HttpReply) -> LLMError | None:
        """Word a refused key by the variable that holds it."""
        if reply.ok or self._route is None:
            return None
        error = failures.refusal(self._route, reply, self._redactor)
        return error if isinstance(error, failures.Rejected) else None

    def _failure(self, fault: str, detail: str) -> LLMError:
        kind = "deadline" if fault in ("timeout", "cancelled") else "network"
        advice = refused_advice(urlsplit(self._call.url).hostname or "") * (fault == "refused")
        what = f"{_WORDS_OF_FAULT[fault]} ({detail}){advice}"
        return LLMError(kind, f"{shown_url(self._call.url)}: {what}")

    def _fail(self, error: LLMError) -> LLMError:
        self.is_open = False
        self._exchange.fail(error)
        return error

    def _deliver_failure(self, error: LLMError) -> Order:
        """Have the client raise as it would by itself, live and in a replay alike."""
        is_clients = error.kind == "deadline" or (error.kind == "network" and not self._route)
        if is_clients and not error.status:
            timed_out = error.kind == "deadline"
            return {"do": "raise", "message": str(error), "timed_out": timed_out}, b""
        return self._deliver(refusal(error))

    def _deliver(self, reply: RawReply, headers: Headers | None = None) -> Order:
        wire = self._exchange.wire
        if self._counted and wire and is_event_stream(reply.content_type):
            reply = replace(reply, body=without_events(reply.body, wire.is_added).decode())
        return reply_order(reply, headers, may_retry=self._exchange.is_service)

    def _take_passed(self) -> bytes:
        passed = b"".join(self._passed)
        self._passed.clear()
        return passed


def reply_order(reply: RawReply, headers: Headers | None = None, may_retry: bool = False) -> Order:
    """Order a hook to hand back a reply, with the server's own headers or else the stored ones."""
    if headers is None:
        stored = {**reply.headers, "content-type": reply.content_type}.items()
        headers = [pair for pair in stored if _is_plain("".join(pair))]
    if not may_retry:
        headers = [*(pair for pair in headers if pair[0].lower() != _NO_RETRY[0]), _NO_RETRY]
    return {"do": "reply", "status": reply.status, "headers": headers}, reply.content


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _content_type(headers: ReplyHeaders) -> str:
    return headers.get("content-type", "")


def _raw(status: int, headers: ReplyHeaders, content: bytes) -> RawReply:
    return RawReply.of(status, _content_type(headers), content, dict(headers))
