"""HTTP/1.1 as bytes, for the libraries that are hooked where they write and read it."""

from __future__ import annotations

import io
from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from driftgate.harness.capture.link import gateway
from driftgate.harness.capture.relay import Reply, Request, Source, run_now
from driftgate.harness.capture.sockets import note_host

_LONGEST_REQUEST = 50_000_000
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
LAST_CHUNK = b"0\r\n\r\n"


def is_capturable(url: str, headers: Iterable[tuple[str, str]]) -> bool:
    """A websocket or a large upload goes out untouched, and only its host is noted."""
    named = {name.lower(): value for name, value in headers}
    is_endless = "transfer-encoding" in named and "json" not in named.get("content-type", "")
    if is_endless or "upgrade" in named or int(named.get("content-length", 0)) > _LONGEST_REQUEST:
        if not gateway.is_proxy(url):
            parts = urlsplit(url)
            note_host(parts.hostname or "", parts.port or 80)
        return False
    return True


async def read_request(
    url: str, read_line: Callable[[], Awaitable[bytes]], read: Callable[[int], Awaitable[bytes]]
) -> tuple[Request, bytes]:
    """Read a request, and its first line as it was written."""
    first, headers = await read_line(), []
    while line := (await read_line()).decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers.append((name, value.strip()))
    named = {name.lower(): value for name, value in headers}
    pieces = [await read(int(named.get("content-length", 0)))]
    while "transfer-encoding" in named and (size := int((await read_line()).split(b";")[0], 16)):
        pieces.append((await read(size + 2))[:-2])
    return Request(first.split()[0].decode(), url, headers, b"".join(pieces)), first


def request_bytes(first_line: bytes, request: Request) -> bytes:
    """Write a request, with its target in the form that the library's own first line has."""
    method, target, version = first_line.decode("latin-1").split()
    lines = [f"{method} {target_like(target, request.url)} {version}"]
    lines += [f"{name}: {value}" for name, value in request.headers]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + request.content


def target_like(written: str, url: str) -> str:
    """Give a URL's path and query, or all of it if the `written` target is meant for a proxy."""
    return "/" + "".join(url.split("/", 3)[3:]) if written.startswith("/") else url


def seconds(limits: Any, name: str) -> float | None:
    """Read a time limit that is a number, or a field of a library's object."""
    value = getattr(limits, name, limits)
    return value if isinstance(value, (int, float)) else None


def reply_head(reply: Reply) -> bytes:
    lines = [f"HTTP/1.1 {reply.status} {_PHRASES.get(reply.status, '')}"]
    lines += [f"{name}: {value}" for name, value in reply.headers]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def chunk(piece: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(piece), piece) if piece else LAST_CHUNK


class ReplySocket(io.RawIOBase):
    """Stands in for the socket that `http.client` reads a reply from."""

    def __init__(self, reply: Reply) -> None:
        self._source = reply.body if isinstance(reply.body, Source) else None
        whole = b"" if isinstance(reply.body, Source) else reply.body
        self._ready = io.BytesIO(reply_head(reply) + whole)

    def makefile(self, *_: Any) -> io.BufferedReader[ReplySocket]:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._ready.readinto(buffer)
        if not size and self._source:
            piece = run_now(self._source.read())
            self._ready, self._source = io.BytesIO(chunk(piece)), self._source if piece else None
            size = self._ready.readinto(buffer)
        return size

    def close(self) -> None:
        source, self._source = self._source, None
        if source:
            run_now(source.close())
        super().close()


def origin(scheme: str, host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host and not host.startswith("[") else host
    is_usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{name}" if is_usual else f"{scheme}://{name}:{port}"
