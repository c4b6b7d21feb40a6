"""Turns a worker that has imported the user's module into the parent of many, if that is safe.

SDKs import much of themselves on their first call. So the first fork tells the parent what it
imports, and the parent imports that too before it makes the others.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import random
import select
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from driftgate.harness.capture.link import gateway
from driftgate.harness.channel import Channel
from driftgate.harness.messages import Fork, Forked, Poll, Polled
from driftgate.harness.modules import is_user_file

# The first fork is taken to be waiting for a reply once it sleeps, and has been quiet for so long.
_QUIET_S = 0.05
_MOST_QUIET_SPELLS = 10
_LONGEST_START_S = 1
_PIPE_BYTES = 1 << 16
# Each has random state or device handles of its own, which every fork would share.
_UNSAFE_LIBRARIES = ("torch", "tensorflow", "jax", "grpc")
# What gives each process a value of its own: a seed, an id.
_DISTINCT_VALUES = (
    (os, "urandom"),
    (os, "getpid"),
    (random, "_urandom"),
    (random.Random, "seed"),
)
_STANDARD_LIBRARY = str(Path(os.__file__).parent)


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
        gc.freeze()  # or each collection in a fork would copy the pages that it shares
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


def obstacle_after(load: Callable[[], object], *, forks_of_its_own: bool = False) -> str | None:
    """Import the user's code with `load`, and say why it is not safe to fork, if it is not."""
    if sys.platform != "linux" or not Path("/proc/net/tcp").exists():
        load()
        return "only Linux forks safely"
    files, random_state = _open_files(), random.getstate()
    with _distinct_values_noted() as taken:
        load()
    gateway.hang_up()  # or it would count as a connection that the code keeps
    if taken or random.getstate() != random_state:
        return "it took a random value, its process id or a temporary file"
    if library := next((name for name in _UNSAFE_LIBRARIES if name in sys.modules), None):
        return f"it uses {library}"
    if _open_files() - files or " rw-s " in Path("/proc/self/maps").read_text(errors="replace"):
        return "it keeps a file or a connection open"
    if not forks_of_its_own and _has_children():
        return "it started a process"
    return "it started a thread" if _has_threads() else None


@contextlib.contextmanager
def _distinct_values_noted() -> Iterator[list[str]]:
    """List what the user's own code takes that must differ from one worker to the next."""
    taken: list[str] = []
    watching = True

    def noting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            if watching and _is_users_call(sys._getframe(1)):
                taken.append(name)
            return function(*args, **options)

        return call

    originals = [(owner, name, getattr(owner, name)) for owner, name in _DISTINCT_VALUES]
    for owner, name, function in originals:
        setattr(owner, name, noting(name, function))
    try:
        yield taken
    finally:
        watching = False  # a module that imported one of them by name keeps the wrapper
        for owner, name, function in originals:
            setattr(owner, name, function)


def _is_users_call(frame: FrameType | None) -> bool:
    while frame:
        name = frame.f_code.co_filename
        if is_user_file(name):
            return True
        if frame.f_code.co_name == "<module>" or not _only_passes_on(name):
            return False
        frame = frame.f_back
    return False


def _only_passes_on(file: str) -> bool:
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
    return is_standard or file == __file__ or "numpy" in file


def _open_files() -> set[tuple[str, str]]:
    """List the open files but for logs, to which many processes can append."""
    import fcntl

    found = set()
    for link in list(Path("/proc/self/fd").iterdir()):
        with contextlib.suppress(OSError):  # the listing's own descriptor
            if not fcntl.fcntl(int(link.name), fcntl.F_GETFL) & os.O_APPEND:
                found.add((link.name, str(link.readlink())))
    return found


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _has_threads() -> bool:
    def count() -> int:
        return len(list(Path("/proc/self/task").iterdir()))

    if count() > 1 and len(sys._current_frames()) == 1:
        # A library that is made for forking, such as NumPy's BLAS, stops its threads for a fork.
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    return count() > 1
