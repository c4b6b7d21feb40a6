"""Turns a worker that has imported the user's module into the parent of many workers.

SDKs import much of themselves on their first call. So the first fork tells the parent what it
imports, and the parent imports that too before it makes the others.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import select
import sys
from functools import partial
from pathlib import Path
from typing import Any

from driftgate.harness.channel import Channel
from driftgate.harness.fork_safety import obstacle_after
from driftgate.harness.messages import Fork, Forked, Poll, Polled
from driftgate.harness.modules import is_user_file

# The first fork is taken to be waiting for a reply once it sleeps, and has been quiet for so long.
_QUIET_S = 0.05
_MOST_QUIET_SPELLS = 10
_LONGEST_START_S = 1
_PIPE_BYTES = 1 << 16


def serve_forks(channel: Channel) -> tuple[Channel, Fork]:
    """Fork on request. Only a child returns, with its own channel and the request."""
    reading_end, writing_end = os.pipe()
    forks, obstacle, pid = 0, None, 0
    while True:
        request, descriptors = channel.receive_with_files()
        if isinstance(request, Poll):
            ended, status = os.waitpid(request.pid, os.WNOHANG)
            channel.send(Polled(os.waitstatus_to_exitcode(status) if ended else None))
            continue
        forks += 1
        if forks == 2:
            obstacle = obstacle_after(
                partial(_import_as_reported, reading_end, pid), forks_of_its_own=True
            )
        pid = -1 if obstacle else os.fork()
        if pid == 0:
            break
        if pid > 0:
            os.setpgid(pid, request.group)
        for descriptor in descriptors:
            os.close(descriptor)
        channel.send(Forked(None if obstacle else pid))
    connection, output = descriptors
    channel.close()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    channel = Channel(connection)
    if forks == 1:
        channel.wait_for_job()
        os.write(writing_end, b"\n")  # it has begun
        sys.meta_path.insert(0, _ImportReporter(writing_end))
    else:
        os.close(writing_end)
    os.close(reading_end)
    _reseed_numpy()
    return channel, request


class _ImportReporter:
    """Names each further module of a library that the parent has loaded too. It finds none."""

    def __init__(self, pipe: int) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._packages = set(sys.modules)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        is_library = path and not any(is_user_file(str(folder)) for folder in path)
        if is_library and name.partition(".")[0] in self._packages:
            with contextlib.suppress(OSError):  # the parent has stopped listening
                os.write(self._pipe, f"{name}\n".encode())


def _import_as_reported(pipe: int, fork: int) -> None:
    select.select([pipe], [], [], _LONGEST_START_S)
    for _ in range(_MOST_QUIET_SPELLS):
        while select.select([pipe], [], [], _QUIET_S)[0]:
            for name in os.read(pipe, _PIPE_BYTES).decode().split():
                with contextlib.suppress(Exception):  # a fork that needs it meets the same error
                    importlib.import_module(name)
        if not _is_running(fork):
            return


def _is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith((b"R", b"D"))
    except OSError:
        return False


def _reseed_numpy() -> None:
    """Do for NumPy what Python does for `random`, unless the user's code chose the seed."""
    module: Any = sys.modules.get("numpy.random")
    if module and module.mtrand._rand._bit_generator._seed_seq is not None:
        module.seed()
