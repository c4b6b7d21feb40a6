"""Hooks httpx and httpx2, where a client picks the transport for a URL."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from driftgate.harness.capture.link import accounted_for, gateway, is_accounted_for
from driftgate.harness.capture.raw import is_capturable
from driftgate.harness.capture.relay import (
    BlockingSource,
    Headers,
    Reply,
    Request,
    Source,
    Stream,
    Transport,
    open_streams,
    relay,
    run_now,
)

# These reach code in this process, which may itself call a model.
_IN_PROCESS = ("MockTransport", "ASGITransport", "WSGITransport", "_TestClientTransport")


def install(httpx: Any) -> None:
    """The hook is above the transports, so that a URL at the proxy can go to the real server."""

    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, source: Source) -> None:
            self._source = source

        def __iter__(self) -> Iterator[bytes]:
            return iter(lambda: run_now(self._source.read()), b"")

        async def __aiter__(self) -> AsyncIterator[bytes]:
            while piece := await self._source.read():
                yield piece

        def close(self) -> None:
            run_now(self._source.close())

        async def aclose(self) -> None:
            await self._source.close()

    def hook(client_class: Any, transport_class: type[_Blocking]) -> None:
        pick = client_class._transport_for_url

        def transport_for_url(client: Any, url: Any) -> Any:
            own = pick(client, url)
            if is_accounted_for() or type(own).__name__ in _IN_PROCESS:
                return own
            return transport_class(httpx, Body, own, lambda other: pick(client, other))

        client_class._transport_for_url = transport_for_url

    hook(httpx.Client, _Blocking)
    hook(httpx.AsyncClient, _Async)


class _Blocking(Transport):
    """Stands in for the client's transport, for one request."""

    def __init__(self, httpx: Any, body: Any, own: Any, pick: Callable[[Any], Any]) -> None:
        self._httpx, self._body, self._own, self._pick = httpx, body, own, pick
        self._request: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def handle_request(self, request: Any) -> Any:
        if _is_captured(request):
            reply = run_now(relay(self._take(request, request.read()), self))
            if reply:
                return self._response(reply)
        with self._untouched(request) as transport:
            return transport.handle_request(request)

    async def send(self, request: Request) -> tuple[int, Headers, Source]:
        sent = self._outgoing(request)
        response = self._pick(sent.url).handle_request(sent)
        source = BlockingSource(response.iter_bytes(), response.close)
        return response.status_code, _pairs(response.headers), source

    def error(self, message: str, timed_out: bool) -> BaseException:
        kind = self._httpx.ReadTimeout if timed_out else self._httpx.ConnectError
        error: BaseException = kind(message)
        return error

    @contextlib.contextmanager
    def _untouched(self, request: Any) -> Iterator[Any]:
        """Give the transport for a request. One of the user's own may call a model for it."""
        transport = self._pick(request.url)
        is_the_librarys = type(transport).__module__.partition(".")[0] == self._httpx.__name__
        with accounted_for() if is_the_librarys else contextlib.nullcontext():
            yield transport

    def _take(self, request: Any, content: bytes) -> Request:
        self._request = request
        self.timeout_s = request.extensions.get("timeout", {}).get("read")
        return Request(request.method, str(request.url), _pairs(request.headers), content)

    def _outgoing(self, request: Request) -> Any:
        sent = self._httpx.Request(
            request.method,
            request.url,
            headers=_encoded(request.headers),
            stream=self._httpx.ByteStream(request.content),  # so no header is worked out again
            extensions=self._request.extensions,
        )
        sent.read()
        return sent

    def _response(self, reply: Reply) -> Any:
        url = self._request.url
        if reply.status >= 400 and gateway.is_proxy(str(url)):  # an exception will quote it
            path = url.raw_path.split(b"/", 2)[-1]
            self._request.url = url.copy_with(raw_path=b"/driftgate/" + path)
        body = self._httpx.ByteStream if isinstance(reply.body, bytes) else self._body
        headers = _encoded(reply.headers)
        return self._httpx.Response(reply.status, headers=headers, stream=body(reply.body))


class _Async(_Blocking):
    async def handle_async_request(self, request: Any) -> Any:
        if _is_captured(request):
            reply = await relay(self._take(request, await request.aread()), self)
            if reply:
                if isinstance(reply.body, Stream):
                    reply = reply._replace(body=_OneReaderAtATime(reply.body))
                return self._response(reply)
        with self._untouched(request) as transport:
            return await transport.handle_async_request(request)

    async def send(self, request: Request) -> tuple[int, Headers, Source]:
        sent = self._outgoing(request)
        response = await self._pick(sent.url).handle_async_request(sent)
        return response.status_code, _pairs(response.headers), _AsyncSource(response)

    async def sleep(self, seconds: float) -> None:
        import anyio

        await anyio.sleep(seconds)

    def keep(self, stream: Stream) -> None:
        """`_OneReaderAtATime` does."""


class _AsyncSource(Source):
    def __init__(self, response: Any) -> None:
        self._response = response
        self._pieces: AsyncIterator[bytes] = response.aiter_bytes()

    async def read(self) -> bytes:
        async for piece in self._pieces:
            if piece:
                return piece
        return b""

    async def close(self) -> None:
        await self._response.aclose()


class _OneReaderAtATime(Source):
    """An abandoned stream may be closed by its finalizer and by the job's end at once."""

    def __init__(self, stream: Stream) -> None:
        import asyncio

        import anyio

        self._stream, self._lock = stream, anyio.Lock()
        own_loop = asyncio._get_running_loop()
        open_streams[stream] = lambda loop: self.close() if loop and loop is own_loop else None

    async def read(self) -> bytes:
        async with self._lock:
            return await self._stream.read()

    async def close(self) -> None:
        async with self._lock:
            await self._stream.close()


def _is_captured(request: Any) -> bool:
    url = str(request.url)
    if not (gateway.is_proxy(url) or gateway.watches(request.method, url)):
        return False
    return is_capturable(url, request.headers.items())


def _pairs(headers: Any) -> Headers:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw]


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
