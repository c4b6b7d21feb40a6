"""Runs jobs side by side, with no thread for a job that has no company."""

from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Jobs(Generic[K, V]):
    """Jobs start in the order they were added. The threads are daemons, so that a cancelled
    run does not wait for a model."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._waiting: deque[tuple[K, Callable[[], V]]] = deque()
        self._running = 0
        self._finished: SimpleQueue[tuple[K, V | BaseException]] = SimpleQueue()

    def __bool__(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, key: K, job: Callable[[], V]) -> None:
        self._waiting.append((key, job))

    def drop_waiting(self) -> None:
        self._waiting.clear()

    def next_finished(self) -> tuple[K, V]:
        if not self._running and (self._width == 1 or len(self._waiting) == 1):
            key, job = self._waiting.popleft()
            return key, job()
        while self._waiting and self._running < self._width:
            Thread(target=self._run, args=self._waiting.popleft(), daemon=True).start()
            self._running += 1
        key, outcome = self._finished.get()
        self._running -= 1
        if isinstance(outcome, BaseException):
            raise outcome
        return key, outcome

    def _run(self, key: K, job: Callable[[], V]) -> None:
        try:
            self._finished.put((key, job()))
        except BaseException as error:  # raised again in the thread that waits for it
            self._finished.put((key, error))
