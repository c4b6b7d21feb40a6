"""How one try of a call travels. driftgate sends it, or a worker does (`llm/proxy/hooks.py`)."""

import codecs
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from driftgate.clients.http import HttpClient, HttpReply
from driftgate.clients.retries import NoReply
from driftgate.core.limits import MAX_FILE_BYTES
from driftgate.llm.failures import may_report_an_error
from driftgate.llm.streams import is_event_stream, is_stream, split_events, without_events
from driftgate.llm.wires.wire import Wire

Headers = Sequence[tuple[str, str]]
OnStart = Callable[[int, str], None]
OnChunk = Callable[[bytes], None]
EventFilter = Callable[[bytes], bool]

_STALL_SECONDS = 30.0


@dataclass(frozen=True)
class HttpCall:
    """A request as it travels."""

    method: str
    url: str
    headers: Headers = field(repr=False)
    content: bytes
    wire: Wire | None = None
    may_pause: bool = True
    """Its reply may fall silent midway, as a stream does while its model thinks."""
    hides: EventFilter | None = None
    """Picks the events of its stream that only driftgate asked for."""
    max_bytes: int = MAX_FILE_BYTES

    @cached_property
    def named(self) -> dict[str, str]:
        """The headers, by their names in lower case."""
        return {name.lower(): value for name, value in self.headers}


class Transport(Protocol):
    @property
    def has_passed_on(self) -> bool:
        """Whether a part of a reply has reached the caller, which rules out another try."""

    def send(self, call: HttpCall, wait_s: float, deadline: float, timeout_s: float) -> HttpReply:
        """Wait, and then make one try. Raises NoReply."""


class DirectTransport:
    """Sends from this process. A stream goes to `on_start` and `on_chunk` as it arrives."""

    def __init__(
        self, http: HttpClient, on_start: OnStart | None = None, on_chunk: OnChunk | None = None
    ) -> None:
        self._http, self._on_start, self._on_chunk = http, on_start, on_chunk
        self._relay: StreamRelay | None = None

    @property
    def has_passed_on(self) -> bool:
        return bool(self._relay and self._relay.has_passed_on)

    def send(self, call: HttpCall, wait_s: float, deadline: float, timeout_s: float) -> HttpReply:
        if self._on_start and self._on_chunk:
            self._relay = StreamRelay(self._on_start, self._on_chunk, call.hides)
        stall_s = math.inf if call.may_pause else min(_STALL_SECONDS, timeout_s / 4)
        request = (call.method, call.url, call.named, call.content)
        try:
            reply = self._http.send(
                *request, wait_s, deadline, stall_s, call.max_bytes, self._relay
            )
        except NoReply as failure:
            raise NoReply(str(failure)) if self.has_passed_on else failure from None
        if self._relay:
            self._relay.finish()
        return reply


class StreamRelay:
    """Passes a stream on as it arrives, without the events that `hides` picks.

    A stream that opens with an error is kept back, so that the call can be tried again.
    """

    def __init__(self, on_start: OnStart, on_chunk: OnChunk, hides: EventFilter | None) -> None:
        self.has_passed_on = False
        self._on_start, self._on_chunk = on_start, on_chunk
        self._hides = hides or (lambda event: False)
        self.start(0, {})

    def start(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._content_type = status, headers.get("Content-Type", "")
        self._relays = 200 <= status < 300 and is_stream(self._content_type)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""

    def take(self, chunk: bytes) -> None:
        if not self._relays:
            return
        if is_event_stream(self._content_type):
            events = split_events(self._unfinished + self._decoder.decode(chunk))
            is_whole = not events or events[-1].endswith(("\n\n", "\n\r\n"))
            self._unfinished = "" if is_whole else events.pop()
            chunk = without_events("".join(events), self._hides)
        if not self.has_passed_on and may_report_an_error(chunk):
            self._relays = False
        elif chunk:
            self._pass_on(chunk)

    def finish(self) -> None:
        """Pass on a last event that no blank line ended."""
        if self.has_passed_on and (last := without_events(self._unfinished, self._hides)):
            self._pass_on(last)

    def _pass_on(self, chunk: bytes) -> None:
        if not self.has_passed_on:
            self.has_passed_on = True
            self._on_start(self._status, self._content_type)
        self._on_chunk(chunk)
