"""The loopback server that SDKs reach by their base URL, and that a worker's hooks talk to."""

import os
import secrets
import socket
import socketserver
import sys
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from driftgate.core.limits import MAX_FILE_BYTES
from driftgate.llm.gateway.sdk_calls import error_reply
from driftgate.llm.gateway.transport import Headers, HttpCall
from driftgate.llm.proxy.hooks import HookLine
from driftgate.llm.proxy.job import (
    NO_JOB,
    TOKEN_BYTES,
    UNKNOWN_URL,
    Upstream,
    WorkerAddress,
)
from driftgate.llm.proxy.variables import KeyVariables
from driftgate.llm.replay.turn import RawReply
from driftgate.llm.turns import LLMError

_CONNECTION_HEADERS = ("host", "connection", "keep-alive", "expect")
_NOT_FORWARDED = (*_CONNECTION_HEADERS, "content-length", "transfer-encoding", "accept-encoding")


class Proxy(socketserver.ThreadingTCPServer):
    """The server behind all workers' addresses. It serves until it is closed."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, environment: Mapping[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._port = self.server_address[1]
        origin = f"http://127.0.0.1:{self._port}"
        self._upstream = Upstream(origin, environment, KeyVariables(environment))
        self._addresses: dict[str, WorkerAddress] = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def new_address(self) -> WorkerAddress:
        """Give a worker an address of its own."""
        token = secrets.token_urlsafe(TOKEN_BYTES)
        self._addresses[token] = WorkerAddress(self._upstream, token)
        return self._addresses[token]

    def forget(self, address: WorkerAddress) -> None:
        self._addresses.pop(address.token, None)

    def address_of(self, target: str, peer_port: int) -> WorkerAddress | None:
        """Find whose a request is, by the token in its path."""
        address = self._addresses.get(target.removeprefix("/").partition("/")[0])
        if address and address.forks:
            return address.forks.get(_group_of_peer(peer_port, self._port, address.forks) or 0)
        return address

    def close(self) -> None:
        self._addresses.clear()
        with suppress(OSError):  # wakes the loop at once, where the system allows it
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A worker that was stopped mid-call.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    _known: tuple[str, WorkerAddress | None] = ("", None)
    _is_streaming = False

    def do_CONNECT(self) -> None:
        """Answer a worker's hooks, until they hang up."""
        self.close_connection = True
        address, line = self._address(), HookLine(self.rfile, self.wfile)
        while address and address.job:
            question, content = line.receive()
            job = address.job
            try:
                job.answer(question, content, line)
            except ConnectionError:
                raise
            except Exception as bug:  # user code might swallow the broken connection
                job.session.note_gap(f"driftgate failed on a call: {bug!r}", job.node)
                raise

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            self.send_error(411, "driftgate needs a Content-Length")
        elif int(length) > MAX_FILE_BYTES:
            self.send_error(413, f"driftgate takes requests up to {MAX_FILE_BYTES // 10**6} MB")
        elif len(content := self.rfile.read(int(length))) == int(length):
            self._answer(headers, content)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def _address(self) -> WorkerAddress | None:
        token = self.path.removeprefix("/").partition("/")[0]
        if self._known[0] != token:
            self._known = token, self.server.address_of(self.path, self.client_address[1])
        return self._known[1]

    def _answer(self, headers: Mapping[str, str], content: bytes) -> None:
        self._is_streaming = False
        try:
            reply = self._forward(headers, content)
        except LLMError as error:
            reply = error_reply(error)
            self.close_connection |= self._is_streaming  # the SDK must see that it broke off
            if self._is_streaming:
                return
        if self._is_streaming:
            self.wfile.write(b"0\r\n\r\n")
        else:
            length = ("Content-Length", str(len(reply.content)))
            self._send_head(reply.status, [*reply.sendable_headers, length])
            self.wfile.write(reply.content)

    def _forward(self, headers: Mapping[str, str], content: bytes) -> RawReply:
        address = self._address()
        if address is None:
            return error_reply(UNKNOWN_URL)
        if (job := address.running_job()) is None:
            return error_reply(NO_JOB)
        forwarded = [pair for pair in headers.items() if pair[0] not in _NOT_FORWARDED]
        request = HttpCall(self.command, self.path, forwarded, content)
        return job.forward(request, self._start_stream, self._send_chunk)

    def _start_stream(self, status: int, content_type: str) -> None:
        self._is_streaming = True
        with suppress(OSError):
            headers = RawReply(status, content_type).sendable_headers
            self._send_head(status, [*headers, ("Transfer-Encoding", "chunked")])

    def _send_chunk(self, chunk: bytes) -> None:
        with suppress(OSError):  # the caller has left, and the rest is still to be metered
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _send_head(self, status: int, headers: Headers) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: the request line holds the worker's token."""


def _group_of_peer(peer_port: int, own_port: int, groups: Collection[int]) -> int | None:
    """Say which of these process groups holds the connection between two ports."""
    sockets = set(_sockets(f":{peer_port:04X}", f":{own_port:04X}"))
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            group = os.getpgid(int(process.name))
            if group in groups and not sockets.isdisjoint(_open_files(process)):
                return group
    return None


def _sockets(local: str, remote: str) -> list[str]:
    tables = (table for name in ("tcp", "tcp6") if (table := Path("/proc/net", name)).exists())
    rows = (line.split() for table in tables for line in table.read_text().splitlines())
    return [f"socket:[{row[9]}]" for row in rows if (row[1][-5:], row[2][-5:]) == (local, remote)]


def _open_files(process: Path) -> list[str]:
    names = []
    for link in (process / "fd").iterdir():
        with suppress(OSError):  # it was closed meanwhile
            names.append(str(link.readlink()))
    return names
