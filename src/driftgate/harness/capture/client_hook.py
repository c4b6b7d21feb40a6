"""Hooks `http.client`, and so `urllib`, by holding a request's bytes back until it is whole."""

from __future__ import annotations

import io
import socket
import zlib
from collections.abc import Iterator
from typing import Any

from driftgate.harness.capture.link import accounted_for, gateway, is_accounted_for
from driftgate.harness.capture.raw import (
    LAST_CHUNK,
    ReplySocket,
    is_capturable,
    origin,
    read_request,
    request_bytes,
    seconds,
)
from driftgate.harness.capture.relay import (
    BlockingSource,
    Headers,
    Reply,
    Request,
    Source,
    Transport,
    relay,
    run_now,
)

_HELD = "_driftgate_held"
_STATE = "_HTTPConnection__state"
_PIECE_BYTES = 1 << 16


def install(client: Any) -> None:
    connection = client.HTTPConnection
    put_request, send = connection.putrequest, connection.send
    get_response, connect = connection.getresponse, connection.connect

    def hooked_put_request(self: Any, method: str, url: str, *args: Any, **options: Any) -> None:
        put_request(self, method, url, *args, **options)
        whole_url = _whole_url(self, url)
        is_held = not gateway.is_proxy(whole_url) and gateway.watches(method, whole_url)
        setattr(self, _HELD, _Held(client, self, method, whole_url) if is_held else None)

    def hooked_send(self: Any, data: Any) -> None:
        held = None if is_accounted_for() else getattr(self, _HELD, None)
        if not held or not held.add(data):
            send(self, data)

    def hooked_get_response(self: Any) -> Any:
        held = None if is_accounted_for() else getattr(self, _HELD, None)
        if not held or not (reply := held.reply()):
            return get_response(self)
        response = client.HTTPResponse(ReplySocket(reply), method=held.method)
        setattr(self, _HELD, None)
        setattr(self, _STATE, client._CS_IDLE)
        response.begin()
        return response

    def hooked_connect(self: Any) -> None:
        # The host is noted, if need be, when a request is put on this connection.
        with accounted_for():
            connect(self)

    connection.putrequest, connection.send = hooked_put_request, hooked_send
    connection.getresponse, connection.connect = hooked_get_response, hooked_connect


class _Held(Transport):
    """One request that was written to a connection, and has not gone out."""

    def __init__(self, client: Any, connection: Any, method: str, url: str) -> None:
        self._client, self._connection, self.method, self._url = client, connection, method, url
        self._written = io.BytesIO()
        self._size: int | None = None
        self._first_line = b""
        self._reply: Reply | None = None
        self.timeout_s = seconds(connection, "timeout")

    def add(self, data: Any) -> bool:
        """Hold back what is written, if its head allows, and relay the request once it is whole."""
        if not self._written.tell() and not self._take_head(data):
            setattr(self._connection, _HELD, None)
            return False
        data = data.read() if hasattr(data, "read") else data
        try:
            self._written.write(data.encode("latin-1") if isinstance(data, str) else data)
        except TypeError:
            self._written.writelines(data)
        if data == LAST_CHUNK if self._size is None else self._written.tell() >= self._size:
            self.reply()  # now, because callers expect a refused connection while they send
        return True

    def reply(self) -> Reply | None:
        """Get the reply, or send the request as it was written if it is none of the gateway's."""
        self._reply = self._reply or run_now(self._relay())
        if not self._reply:
            setattr(self._connection, _HELD, None)
            self._connection.send(self._written.getvalue())
        return self._reply

    def _take_head(self, data: bytes) -> bool:
        head = data.partition(b"\r\n\r\n")[0]
        lines = (line.partition(": ") for line in head.decode("latin-1").split("\r\n")[1:])
        headers = {name.lower(): value for name, _, value in lines}
        if "transfer-encoding" not in headers:
            self._size = len(head) + 4 + int(headers.get("content-length", 0))
        return is_capturable(self._url, headers.items())

    async def _relay(self) -> Reply | None:
        async def read_line() -> bytes:
            return self._written.readline()

        async def read(size: int) -> bytes:
            return self._written.read(size)

        self._written.seek(0)
        request, self._first_line = await read_request(self._url, read_line, read)
        return await relay(request, self)

    async def send(self, request: Request) -> tuple[int, Headers, Source]:
        connection = self._connection
        try:
            connection.send(request_bytes(self._first_line, request))
            setattr(connection, _STATE, self._client._CS_REQ_SENT)
            response = self._client.HTTPConnection.getresponse(connection)
        except BaseException:
            connection.close()
            raise
        pieces = self._pieces(response)
        return response.status, response.getheaders(), BlockingSource(pieces, response.close)

    def error(self, message: str, timed_out: bool) -> BaseException:
        return socket.timeout(message) if timed_out else ConnectionRefusedError(message)  # noqa: UP041

    def _pieces(self, response: Any) -> Iterator[bytes]:
        is_compressed = response.getheader("content-encoding") in ("gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        while piece := response.read1(_PIECE_BYTES):
            yield inflater.decompress(piece) if is_compressed else piece
        if response.length:
            raise self._client.IncompleteRead(b"", response.length)


def _whole_url(connection: Any, target: str) -> str:
    if target.startswith(("http://", "https://")):  # as it is told to a proxy
        return target
    scheme = "https" if connection.default_port == 443 else "http"
    host, port = connection.host, connection.port
    if connection._tunnel_host:
        host, port = connection._tunnel_host, connection._tunnel_port
    return origin(scheme, host, port) + target
