"""Whether a request is sent again, and after how long."""

import random
import time
from collections import Counter
from typing import Literal

BUSY_STATUSES = (429, 529)

_CONNECT_TRIES = 4
_LOST_CALLS_OF_A_DEAD_HOST = 3
# A busy host is alive, and quotas start again each minute. One that stays busy is as good as dead.
_BUSY_SECONDS_OF_A_DEAD_HOST = 150

Fault = Literal["unreachable", "dropped", "timeout", "lasting"]
"""No connection was made; it broke or stalled; the caller's time ran out; no retry would help."""


class NoReply(Exception):
    """One try of a request got no whole reply."""

    def __init__(self, message: str, fault: Fault = "lasting") -> None:
        super().__init__(message)
        self.fault = fault


class HostHealth:
    """Counts the calls in a row that each host has lost, so that a run ends soon on a dead one."""

    def __init__(self) -> None:
        self._lost: Counter[str] = Counter()
        self._busy_since: dict[str, float] = {}

    def is_dead(self, host: str) -> bool:
        return self._lost[host] >= _LOST_CALLS_OF_A_DEAD_HOST

    def note_lost(self, host: str) -> None:
        self._lost[host] += 1

    def note_busy(self, host: str) -> None:
        now = time.monotonic()
        busy_s = now - self._busy_since.setdefault(host, now)
        self._lost[host] = self._lost[host] + 1 if busy_s > _BUSY_SECONDS_OF_A_DEAD_HOST else 0

    def note_answered(self, host: str) -> None:
        self._lost.pop(host, None)
        self._busy_since.pop(host, None)


class Retries:
    """The tries of one request. Each method gives the seconds until the next, or None to stop.

    A request to a dead host gets one try, until the host answers again.
    """

    def __init__(self, health: HostHealth, host: str, tries: int, deadline: float) -> None:
        self._health, self._host, self._deadline = health, host, deadline
        self._tries = 1 if health.is_dead(host) else tries
        self.made = 0

    def after_reply(self, status: int, wait_s: float | None) -> float | None:
        """Count a try that got a reply, which calls for a wait of `wait_s`, or for no retry."""
        if self._may_try_again(wait_s):
            return wait_s
        if status in BUSY_STATUSES:
            self._health.note_busy(self._host)
        elif not is_transient(status):
            self._health.note_answered(self._host)
        elif self.made > 1:
            self._health.note_lost(self._host)
        return None

    def after_no_reply(self, fault: Fault) -> float | None:
        """Count a try that got no reply."""
        wait_s = None
        if fault == "dropped":
            wait_s = backoff(self.made + 1, 0.02, 0.25)
        elif fault == "unreachable" and self.made + 1 < _CONNECT_TRIES:
            wait_s = backoff(self.made + 1, 0.2, 1.0)
        if self._may_try_again(wait_s):
            return wait_s
        if self.made > 1 or fault == "unreachable":
            self._health.note_lost(self._host)
        return None

    def _may_try_again(self, wait_s: float | None) -> bool:
        self.made += 1
        has_time = wait_s is not None and time.monotonic() + wait_s < self._deadline
        return has_time and self.made < self._tries


def is_transient(status: int) -> bool:
    """Say whether a status may go away when the same request is sent again."""
    return status in (408, 429) or status >= 500


def backoff(failures: int, first_s: float, longest_s: float) -> float:
    """Give a wait that doubles, with jitter so that threads do not all return together."""
    return min(first_s * 2.0 ** (failures - 1), longest_s) * random.uniform(0.5, 1.0)
