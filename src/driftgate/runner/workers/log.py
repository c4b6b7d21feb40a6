"""What user code prints, kept up to a cap."""

import re

KEPT_BYTES = 16_000
"""At each end: the start says what ran, and the end says how it failed."""


class CappedLog:
    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self._size = 0

    def add(self, chunk: bytes) -> None:
        room = KEPT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]
        self._size += len(chunk)

    def text(self) -> str:
        head, tail = self._head, self._tail
        if len(head) + len(tail) < self._size:
            # Words that the cut split are dropped: half a secret would escape redaction.
            head = re.sub(rb"\A\S*", b"", head[::-1])[::-1]
            tail = re.sub(rb"\A\S*", b"", tail)
            head += f"\n[{self._size - len(head) - len(tail):,} bytes left out]\n".encode()
        return (head + tail).decode(errors="replace")
