"""The hooks' connection to the gateway. `llm/proxy/job.py` is the other end."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator
from contextvars import ContextVar
from io import BufferedRWPair
from typing import Any

from driftgate.harness import messages

_accounted_for = ContextVar("accounted_for", default=False)
_aimed: ContextVar[tuple[str, str] | None] = ContextVar("aimed", default=None)
"""A server's base URL, and the one at the proxy that user code gave for it."""


@contextlib.contextmanager
def accounted_for() -> Iterator[None]:
    """Keep the hooks further down from seeing a request that the gateway already knows of."""
    token = _accounted_for.set(True)
    try:
        yield
    finally:
        _accounted_for.reset(token)


def is_accounted_for() -> bool:
    return _accounted_for.get()


class Line:
    """One connection to the gateway."""

    def __init__(self, file: BufferedRWPair) -> None:
        self._file, self.close = file, file.close

    def say(self, message: Any, content: bytes = b"") -> tuple[Any, bytes]:
        """Send a message and some bytes, and read an answer of the same form."""
        self._file.write(messages.with_bytes(message, content))
        self._file.flush()
        return messages.read_with_bytes(self._file)


class Link:
    """Any thread or forked child may ask. It takes no lock, since a finalizer may ask too."""

    def __init__(self) -> None:
        self.url = self.origin = ""
        self.port = 0
        self._token = ""
        self._free: list[Line] = []
        self._watched: set[tuple[str, str]] = set()
        os.register_at_fork(after_in_child=self.hang_up)

    def move_to(self, url: str) -> None:
        """Use this worker's address at the proxy."""
        self.url = url
        self.origin, _, self._token = url.rpartition("/")
        self.port = int(self.origin.rpartition(":")[2])

    def hang_up(self) -> None:
        while self._free:
            self._free.pop().close()

    def is_proxy(self, url: str) -> bool:
        return url.startswith(f"{self.origin}/")

    @contextlib.contextmanager
    def aimed_at_the_server(self, url: Any) -> Iterator[Any]:
        """Give the real URL for one at the proxy, and any other as it is."""
        is_ours = self.is_proxy(str(url))
        bases = is_ours and self.ask(messages.RealBase(str(url)))
        if not bases:
            yield url
            return
        real, given = bases
        token = _aimed.set((real, given))
        try:
            yield real + str(url).removeprefix(given)
        finally:
            _aimed.reset(token)

    def as_given(self, url: str) -> str:
        """Undo `aimed_at_the_server`, so that the gateway knows whose key and server it is."""
        real, given = _aimed.get() or ("", "")
        return given + url.removeprefix(real) if real and url.startswith(f"{real}/") else url

    def watches(self, method: str, url: str) -> bool:
        """Say whether a request may be the gateway's. If not, the gateway notes its host."""
        if is_accounted_for():
            return False
        if self.as_given(url) != url:
            return True
        request = method, url.partition("?")[0]
        if request not in self._watched:
            if not self.ask(messages.Watches(method, url)):
                return False
            self._watched.add(request)
        return True

    def ask(self, question: Any) -> Any:
        """Ask a question that has one answer."""
        line = self.take_line()
        answer = line.say(question)[0]
        self.give_back(line)
        return answer.value

    def take_line(self) -> Line:
        try:
            return self._free.pop()
        except IndexError:
            return Line(self._connect())

    def give_back(self, line: Line) -> None:
        self._free.append(line)

    def _connect(self) -> BufferedRWPair:
        with accounted_for(), socket.socket() as plain:  # its file keeps it open
            plain.settimeout(None)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.connect(("127.0.0.1", self.port))
            plain.sendall(f"CONNECT /{self._token} HTTP/1.1\r\n\r\n".encode())
            return plain.makefile("rwb")


gateway = Link()
