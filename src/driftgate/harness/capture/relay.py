"""Takes one request through the gateway, for any transport.

It is written once, as coroutines. A blocking transport never suspends them, so `run_now` can
drive them without an event loop.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple, TypeVar

from driftgate.harness import messages, real_seconds
from driftgate.harness.capture.link import Line, accounted_for, gateway
from driftgate.harness.faults import causes

T = TypeVar("T")
Headers = list[tuple[str, str]]

# A longer reply is passed on piece by piece, so that memory stays bounded.
_LONGEST_WHOLE_REPLY = 10_000_000
_STREAM_TYPES = ("text/event-stream", "application/vnd.amazon.eventstream", "application/x-ndjson")
_ABOUT_THE_BYTES = ("content-length", "content-encoding", "transfer-encoding", "connection")

open_streams: dict[Stream, Callable[[Any], Any]] = {}
"""How to read to its end each stream that user code has neither finished nor closed.

Each is given the worker's event loop, and returns what to await there, if anything.
"""


class Request(NamedTuple):
    method: str
    url: str
    headers: Headers
    content: bytes


class Source:
    """A reply's decoded body, as a transport reads it."""

    async def read(self) -> bytes:
        """Give the next piece, or nothing at the end."""
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError


class BlockingSource(Source):
    def __init__(self, pieces: Iterator[bytes], close: Callable[[], object]) -> None:
        self._pieces, self._close = filter(None, pieces), close

    async def read(self) -> bytes:
        return next(self._pieces, b"")

    async def close(self) -> None:
        self._close()


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes | Source


class Transport:
    """Sends requests with the settings of the agent's own client."""

    timeout_s: float | None = None
    """How long that client waits for a reply."""

    async def send(self, request: Request) -> tuple[int, Headers, Source]:
        raise NotImplementedError

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def error(self, message: str, timed_out: bool) -> BaseException:
        """Make the library's own exception for a request that got no reply."""
        raise NotImplementedError

    def keep(self, stream: Stream) -> None:
        """Note how to finish a stream, should user code abandon it."""
        open_streams[stream] = lambda loop: run_now(stream.close())


def run_now(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a blocking transport was suspended")


async def relay(request: Request, transport: Transport) -> Reply | None:
    """Answer a request as the gateway says: from a stored reply, or by sending it.

    Gives None for one that turns out to be none of the gateway's, and is to be sent as it is.
    """
    line, url = gateway.take_line(), gateway.as_given(request.url)
    begin = messages.Begin(request.method, url, request.headers, transport.timeout_s)
    order, content = line.say(begin, request.content)
    while isinstance(order, messages.Send):
        sent = Request(request.method, order.url, order.headers, content or request.content)
        try:
            if order.wait_s:
                await transport.sleep(order.wait_s)
            started = real_seconds()
            with accounted_for():
                status, headers, source = await transport.send(sent)
            pieces, is_whole = await _read_unless_streamed(status, headers, source, sent.url)
        except BaseException as error:
            order, content = line.say(_broke(error))
            if isinstance(order, messages.Raise) or not isinstance(error, Exception):
                gateway.give_back(line)
                raise
            continue
        if not is_whole:
            follow = line.say(messages.Streaming(status, headers))[0]
            stream = Stream(line, source, b"".join(pieces), follow.to_the_end)
            transport.keep(stream)
            return streamed(status, headers, stream)
        latency_ms = round((real_seconds() - started) * 1000)
        order, content = line.say(messages.Replied(status, headers, latency_ms), b"".join(pieces))
    gateway.give_back(line)
    if isinstance(order, messages.NotOurs):
        return None
    if isinstance(order, messages.Raise):
        raise transport.error(order.message, order.timed_out)
    headers = [(name, value) for name, value in order.headers]
    if request.method != "HEAD":
        headers = _framed(headers, "content-length", str(len(content)))
    return Reply(order.status, headers, content)


class Stream(Source):
    """Passes each piece through the gateway to the caller, as it arrives."""

    def __init__(self, line: Line, source: Source, first: bytes, to_the_end: bool) -> None:
        self._line, self._source, self._first = line, source, first
        self._is_read_to_the_end = to_the_end
        self._is_followed, self._is_over = True, False

    async def read(self) -> bytes:
        while not self._is_over:
            try:
                piece, self._first = self._first or await self._source.read(), b""
            except BaseException as error:
                await self._end(_broke(error))
                raise
            if not piece:
                return await self._end(messages.Ended())
            if self._is_followed:
                piece = self._tell(messages.Piece(), piece)
            if piece:
                return piece
        return b""

    async def close(self) -> None:
        """Read the rest of a model's reply first, since it holds tool calls and token counts."""
        try:
            while self._is_followed and self._is_read_to_the_end and await self.read():
                pass
        except Exception:
            return  # the gateway knows of it, and the caller has stopped listening
        await self._end(messages.Ended())

    async def _end(self, how: messages.Ended | messages.Broke) -> bytes:
        if self._is_over:
            return b""
        self._is_over = True
        open_streams.pop(self, None)
        rest = self._tell(how) if self._is_followed else b""
        await self._source.close()
        return rest

    def _tell(self, message: Any, piece: bytes = b"") -> bytes:
        order, passed = self._line.say(message, piece)
        self._is_followed = order.is_followed
        if not order.is_followed:
            gateway.give_back(self._line)
        return passed


async def _read_unless_streamed(
    status: int, headers: Headers, source: Source, url: str
) -> tuple[list[bytes], bool]:
    """Read a reply, unless the caller may want it as it arrives. Tells whether that was all."""
    named = {name.lower(): value.lower() for name, value in headers}
    kind = named.get("content-type", "")
    is_open_ended = "content-length" not in named and (
        "stream" in url.lower() or "json" not in kind
    )
    if status == 200 and (kind.startswith(_STREAM_TYPES) or is_open_ended):
        return [], False
    pieces, size = [], 0
    try:
        while piece := await source.read():
            pieces.append(piece)
            size += len(piece)
            if size > _LONGEST_WHOLE_REPLY:
                return pieces, False
    except BaseException:
        await source.close()
        raise
    await source.close()
    return pieces, True


def streamed(status: int, headers: Headers, source: Source) -> Reply:
    return Reply(status, _framed(headers, "transfer-encoding", "chunked"), source)


def _framed(headers: Headers, name: str, value: str) -> Headers:
    return [*(pair for pair in headers if pair[0].lower() not in _ABOUT_THE_BYTES), (name, value)]


def _broke(error: BaseException) -> messages.Broke:
    """Describe a failure by its innermost cause, because the outer messages quote the URL."""
    chain = causes(error)
    names = " ".join(type(link).__name__ for link in chain).lower()
    if not isinstance(error, Exception):
        kind = "cancelled"
    elif "timeout" in names:
        kind = "timeout"
    elif "ssl" in names or "certificate" in names:
        kind = "tls"
    else:
        kind = "refused" if "refused" in names or "gaierror" in names else "dropped"
    return messages.Broke(kind, getattr(chain[-1], "strerror", None) or type(error).__name__)
