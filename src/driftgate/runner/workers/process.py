"""What every process of user code has: a group that ends with driftgate, variables and a log."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.files import display_path
from driftgate.core.values import Json

CHUNK_BYTES = 1 << 20
KEPT_BYTES = 16_000
"""Of a log, at each end: the start says what ran, and the end says how it failed."""

# Its input closes when driftgate dies, however that happens; it then kills the whole group.
_GUARD = ["/bin/sh", "-c", "trap '' TERM; read line; kill -9 0"]
_QUOTED_LINES = 8


@dataclass(frozen=True)
class WorkerResult:
    """What came of running user code."""

    value: Json = None
    error: Diagnostic | None = None
    log: str = ""
    timed_out: bool = False
    latency_ms: int = 0
    """Without the worker's start and the imports, so a first call is like any other."""
    crash: str | None = None
    """The kind of its `error`: an exception's class, or `exit`."""


class ProcessGroup:
    """Holds one piece of user code and all that it starts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            process_group=0,
        )
        self.id = self._guard.pid

    def terminate(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def _send(self, number: int) -> None:
        with self._lock, contextlib.suppress(ProcessLookupError, PermissionError):
            if self._guard.returncode is None:  # after that, the id may be another's
                os.killpg(self.id, number)

    def close(self) -> None:
        self.kill()
        with self._lock, self._guard:  # closes its input and waits
            pass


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


def ending(code: int) -> str:
    """Say how a process with this return code ended."""
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with code {code}"


def ends_of(log: str) -> str:
    """Shorten a log for a message. Node names its error first, and Python last."""
    lines = log.strip().splitlines()
    if len(lines) > 2 * _QUOTED_LINES:
        lines[_QUOTED_LINES:-_QUOTED_LINES] = ["…"]
    return "\n".join(lines)


def user_location(path: str | None, line: int | None) -> Location | None:
    """Locate a line that a worker named by its absolute path."""
    return Location(display_path(path), line) if path else None


def time_out(timeout_s: float, location: Location | None = None) -> Diagnostic:
    return Diagnostic(
        f"timed out after {round(timeout_s, 1):g} s",
        location,
        "end the loop or the wait, or raise the time limit (`--timeout`)",
    )


def without_action_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Drop the Action's inputs and runtime token, which user code and its build must not see."""
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith(("INPUT_", "ACTIONS_"))
    }


def worker_variables(python: str, environment: Mapping[str, str]) -> dict[str, str]:
    variables = without_action_variables(environment)
    variables.pop("PYTHONOPTIMIZE", None)  # it would switch off every assert
    # A prompt built from a set must come out the same on replay.
    variables.setdefault("PYTHONHASHSEED", "0")
    search_path = variables.get("PATH", os.defpath)
    variables["PATH"] = os.pathsep.join([str(Path(python).parent), search_path])
    return variables


def program_variables(python: str, environment: Mapping[str, str]) -> dict[str, str]:
    """As for a worker, but the programs beside driftgate's own Python come last on the PATH."""
    variables = worker_variables(python, environment)
    if python == sys.executable:
        search_path = environment.get("PATH", os.defpath)
        variables["PATH"] = os.pathsep.join([search_path, str(Path(python).parent)])
    return variables
