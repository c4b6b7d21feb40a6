"""The worker's end of its connection to driftgate."""

from __future__ import annotations

import itertools
import os
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

from driftgate.harness.messages import Answer, Question, decode, encode

_LONGEST_REQUEST = 1 << 16


class Channel:
    """Takes jobs in and sends outcomes out. Meanwhile any thread may ask a question."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        self._lines = self._socket.makefile("rb")
        self._jobs: queue.SimpleQueue[Any] | None = None
        self._serves_forks = False

    @property
    def is_open(self) -> bool:
        """Whether driftgate takes a message that it did not ask for, from this process."""
        return os.getpid() == self._pid and not self._serves_forks

    def next_job(self) -> Any:
        """Wait for a job. The process ends when driftgate hangs up."""
        return self._jobs.get() if self._jobs else _parsed(self._lines.readline())

    def wait_for_job(self) -> None:
        """Return once `next_job` has something to read."""
        self._lines.peek()

    def allow_questions(self) -> None:
        """Start the thread that `ask` needs. Until then the process has none, and can fork."""
        if not self._jobs:
            self._jobs = queue.SimpleQueue()
            threading.Thread(target=self._read, name="driftgate", daemon=True).start()

    def receive_with_files(self) -> tuple[Any, list[int]]:
        """Wait for one short message, and the file descriptors that come with it."""
        self._serves_forks = True
        line, descriptors, _, _ = socket.recv_fds(self._socket, _LONGEST_REQUEST, 2)
        return _parsed(line), descriptors

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def send(self, message: object) -> None:
        if os.getpid() != self._pid:
            raise RuntimeError("`ev` works from threads and tasks, but not from another process")
        line = encode(message)
        with self._lock:
            self._socket.sendall(line)

    def ask(self, question: Any, on_event: Callable[[Any], object] | None = None) -> Any:
        """Send a question and wait for its answer. Events on the way go to `on_event`."""
        number = next(self._ids)
        replies = self._waiting[number] = queue.SimpleQueue()
        try:
            self.send(Question(number, question))
            while (reply := replies.get()).is_event:
                if on_event:
                    on_event(reply.value)
            return reply.value
        finally:
            del self._waiting[number]

    def _read(self) -> None:
        try:
            for line in self._lines:
                message = decode(line)
                is_answer = isinstance(message, Answer)
                waiting = self._waiting.get(message.id) if is_answer else self._jobs
                if waiting:
                    waiting.put(message)
        finally:
            os._exit(1)


def _parsed(line: bytes) -> Any:
    if not line:
        os._exit(1)
    return decode(line)
