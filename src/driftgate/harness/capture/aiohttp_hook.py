"""Hooks aiohttp, by giving a request a connection that ends in this process."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from driftgate.harness.capture.link import accounted_for, gateway
from driftgate.harness.capture.raw import (
    LAST_CHUNK,
    chunk,
    is_capturable,
    read_request,
    reply_head,
    request_bytes,
    seconds,
)
from driftgate.harness.capture.relay import (
    Headers,
    Request,
    Source,
    Stream,
    Transport,
    open_streams,
    relay,
    streamed,
)

_serving: set[asyncio.Task[None]] = set()  # an event loop keeps no task alive by itself


def install(aiohttp: Any) -> None:
    connect = aiohttp.BaseConnector.connect

    async def hooked_connect(connector: Any, request: Any, *args: Any, **options: Any) -> Any:
        def open_connection() -> Any:
            return connect(connector, request, *args, **options)

        url = str(request.url)
        is_watched = not gateway.is_proxy(url) and gateway.watches(request.method, url)
        if is_watched and is_capturable(url, request.headers.items()):
            served = _Served(aiohttp, request, open_connection)
            limits = options.get("timeout", args[-1] if args else None)
            served.timeout_s = seconds(limits, "sock_read") or seconds(limits, "total")
            return await served.start(connector)
        with accounted_for():
            return await open_connection()

    aiohttp.BaseConnector.connect = hooked_connect


class _Served(Transport):
    """Reads the one request that aiohttp writes, and writes back the gateway's reply."""

    def __init__(self, aiohttp: Any, request: Any, connect: Callable[[], Awaitable[Any]]) -> None:
        self._aiohttp, self._request, self._connect = aiohttp, request, connect
        self._first_line = b""
        self._is_answered = False

    async def start(self, connector: Any) -> Any:
        loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours)
        protocol: Any = (await loop.create_connection(connector._factory, sock=theirs))[1]
        protocol.force_close()  # so that it is never put in the pool
        self._task = loop.create_task(self._serve(reader, writer, protocol))
        _serving.add(self._task)
        self._task.add_done_callback(_serving.discard)
        key = self._request.connection_key
        connection = self._aiohttp.connector.Connection(connector, key, protocol, loop)
        connection.add_callback(lambda: self._is_answered or self._task.cancel())
        return connection

    async def send(self, request: Request) -> tuple[int, Headers, Source]:
        connection = await self._connect()
        try:
            # Connecting through a proxy adds this header.
            if credentials := self._request.headers.get("Proxy-Authorization"):
                headers = [*request.headers, ("Proxy-Authorization", credentials)]
                request = request._replace(headers=list(dict(headers).items()))
            is_head = request.method == "HEAD"
            connection.protocol.set_response_params(skip_payload=is_head, read_until_eof=True)
            connection.transport.write(request_bytes(self._first_line, request))
            head, payload = await connection.protocol.read()
        except BaseException:
            connection.close()
            raise
        pairs = [(name.decode(), value.decode("latin-1")) for name, value in head.raw_headers]
        return head.code, pairs, _Payload(payload, connection)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def error(self, message: str, timed_out: bool) -> BaseException:
        if timed_out:
            error: BaseException = self._aiohttp.ServerTimeoutError(message)
        else:
            key = self._request.connection_key
            error = self._aiohttp.ClientConnectorError(key, OSError(0, message))
        return error

    def keep(self, stream: Stream) -> None:
        open_streams[stream] = lambda loop: self._task if self._task.get_loop() is loop else None

    async def _serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, protocol: Any
    ) -> None:
        try:
            url = str(self._request.url)
            request, self._first_line = await read_request(url, reader.readline, reader.readexactly)
            reply = await relay(request, self)
            if reply is None:
                with accounted_for():
                    reply = streamed(*await self.send(request))
            self._is_answered = True
            writer.write(reply_head(reply))
            if isinstance(reply.body, Source):
                await _pass_on(reply.body, writer)
            else:
                writer.write(reply.body)
        except Exception as error:
            if not self._is_answered:
                protocol.set_exception(error)
        finally:
            writer.close()


async def _pass_on(source: Source, writer: asyncio.StreamWriter) -> None:
    try:
        with contextlib.suppress(ConnectionError):  # the caller stopped reading
            while piece := await source.read():
                writer.write(chunk(piece))
                await writer.drain()
            writer.write(LAST_CHUNK)
    except Exception:
        await source.close()
        raise
    await source.close()


class _Payload(Source):
    def __init__(self, payload: Any, connection: Any) -> None:
        self._payload, self._connection = payload, connection

    async def read(self) -> bytes:
        piece: bytes = await self._payload.readany()
        return piece

    async def close(self) -> None:
        if self._payload.at_eof():
            self._connection.release()
        else:
            self._connection.close()
