"""One worker process, from driftgate's side: how it is started or forked, and runs a job."""

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from driftgate import harness
from driftgate.core.container import refused_advice
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.limits import MAX_FILE_BYTES
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json
from driftgate.harness import messages
from driftgate.runner.workers.process import (
    CHUNK_BYTES,
    CappedLog,
    ProcessGroup,
    WorkerResult,
    ending,
    time_out,
    user_location,
)

Answerer = Callable[[Any, Callable[[Json], None]], Json]
"""Answers what a `Question` asks. It may send events through its second argument first."""

Starter = Callable[[int, int, int], "subprocess.Popen[bytes] | _Fork"]
"""Starts a process, given the descriptors of its connection and its output, and its group."""

_BOOT = str(Path(harness.__file__).with_name("boot.py"))
_STACK_FRAME = re.compile(r'^  File "(.+)", line (\d+) in ', re.MULTILINE)
_POLL_S = 1.0
_LONGEST_SEND_S = 3600
_LONGEST_DUMP_S = 2
_LONGEST_TEARDOWN_S = 5
_LONGEST_FORK_S = 60
_FIRST_PAUSE_S = 0.001
_LONGEST_PAUSE_S = 0.05


class WorkerLost(Exception):
    """The process can take no more jobs. The message says what became of it."""


def new_python(python: str, variables: Mapping[str, str], *early: str) -> Starter:
    """Start workers as interpreters of their own. `early` is a folder and libraries to preload."""
    return lambda connection, output, group: subprocess.Popen(
        [python, "-u", "-X", "utf8", _BOOT, str(connection), *early],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env=variables,
        pass_fds=[connection],
        process_group=group,
    )


def fork_of(parent: "WorkerProcess", proxy: str) -> Starter:
    """Start workers as forks of one that has imported the user's modules."""

    def start(connection: int, output: int, group: int) -> _Fork:
        pid = parent.request(messages.Fork(proxy, group), [connection, output]).pid
        if pid is None:
            raise WorkerLost("it is no longer safe to fork")
        return _Fork(parent, pid)

    return start


class WorkerProcess:
    """Used by one thread at a time, but for `send`, `request`, `stop` and `kill`."""

    def __init__(self, start: Starter) -> None:
        self.is_lost = False
        """It can take no more jobs."""
        self.is_reusable = True
        """It can serve another try."""
        self.owes_teardown = False
        """A `setup` in it waits at its `yield`."""
        self._lock = threading.Lock()
        self._send_lock = threading.Lock()
        self._killed = False
        self._received = bytearray()
        self.group = ProcessGroup()
        self._socket, theirs = socket.socketpair()
        self._output, their_output = os.pipe()
        try:
            self._process = start(theirs.fileno(), their_output, self.group.id)
        except (OSError, ValueError, WorkerLost):
            self._close_handles()
            raise
        finally:
            theirs.close()
            os.close(their_output)
        os.set_blocking(self._output, False)

    @property
    def alive(self) -> bool:
        """Whether an idle worker can take a job. It has nothing to say, unless it hung up."""
        hung_up = select.poll()
        hung_up.register(self._socket, select.POLLIN)
        return not self._killed and not hung_up.poll(0)

    def run(
        self,
        job: messages.Job,
        timeout_s: float,
        deadline: float,
        redactor: Redactor,
        answerer: Answerer | None = None,
    ) -> WorkerResult:
        """Run a job. A fault of user code is in the result."""
        log, started = CappedLog(), time.monotonic()
        try:
            outcome = self._exchange(job, log, deadline, redactor, answerer)
        except (TimeoutError, WorkerLost) as end:
            self.is_lost, timed_out = True, isinstance(end, TimeoutError)
            latency_ms = round((time.monotonic() - started) * 1000)
            self._read_output(log)
            if timed_out:
                error = time_out(timeout_s, self._stuck_at())
            else:
                error = Diagnostic(f"the Python process {end} before the code finished")
            return WorkerResult(None, error, log.text(), timed_out, latency_ms, "exit")
        self.is_reusable &= outcome.reusable
        if not (fault := outcome.fault):
            return WorkerResult(outcome.value, None, log.text(), False, outcome.latency_ms)
        message = fault.message + (refused_advice("localhost") if fault.was_refused else "")
        error = Diagnostic(message, user_location(fault.path, fault.line), fault.fix)
        return WorkerResult(None, error, log.text(), crash=fault.kind)

    def request(self, message: messages.Fork | messages.Poll, files: Sequence[int] = ()) -> Any:
        """Ask a prepared worker to fork, or about a fork. Raises WorkerLost."""
        with self._send_lock:
            try:
                self._socket.settimeout(_LONGEST_FORK_S)
                socket.send_fds(self._socket, [messages.encode(message)], files)
                return messages.decode(self._socket.recv(CHUNK_BYTES))
            except (OSError, ValueError):
                raise WorkerLost("the process that it is forked from has ended") from None

    def send(self, message: messages.Start | messages.Job | messages.Answer) -> None:
        """Send a message to the worker. If it is dead, `run` reports that."""
        with self._send_lock, contextlib.suppress(OSError):
            self._socket.sendall(messages.encode(message))

    def stop(self) -> None:
        """Have the worker print where it is, tear down its `setup` and end."""
        self._process.send_signal(signal.SIGUSR2)
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = self._process.wait(
                _LONGEST_TEARDOWN_S if self.owes_teardown else _LONGEST_DUMP_S
            )
            self.owes_teardown &= code != 0

    def kill(self) -> None:
        with self._lock:
            if not self._killed:
                self._killed = True
                self.group.kill()
                self._process.send_signal(signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._close_handles()

    def _exchange(
        self,
        job: messages.Job,
        log: CappedLog,
        deadline: float,
        redactor: Redactor,
        answerer: Answerer | None,
    ) -> messages.Outcome:
        """Send a job and wait for its outcome. Raises TimeoutError or WorkerLost."""
        self._socket.settimeout(min(max(deadline - time.monotonic(), _POLL_S), _LONGEST_SEND_S))
        self.send(job)
        events, connection = select.poll(), self._socket.fileno()
        events.register(connection, select.POLLIN)
        events.register(self._output, select.POLLIN)
        next_poll = time.monotonic() + _POLL_S
        while (left := deadline - time.monotonic()) > 0:
            exited = False
            if time.monotonic() >= next_poll:
                exited = self._process.poll() is not None
                next_poll = time.monotonic() + _POLL_S
            ready = dict(events.poll(min(left, _POLL_S) * 1000))
            if self._output in ready and not self._read_output(log):
                events.unregister(self._output)
            if connection not in ready and exited:  # a child that it forked still holds the socket
                raise WorkerLost(self._ending())
            for message in self._receive() if connection in ready else ():
                if isinstance(message, messages.Outcome):
                    self._read_output(log)
                    return message
                if isinstance(message, messages.VariableSet):
                    redactor.add_from({message.name: message.value})
                elif answerer:
                    arguments = answerer, message
                    threading.Thread(target=self._answer, args=arguments, daemon=True).start()
        raise TimeoutError

    def _answer(self, answerer: Answerer, question: messages.Question) -> None:
        def send_event(event: Json) -> None:
            self.send(messages.Answer(question.id, event, is_event=True))

        self.send(messages.Answer(question.id, answerer(question.asked, send_event)))

    def _receive(self) -> list[Any]:
        try:
            chunk = self._socket.recv(CHUNK_BYTES)
        except OSError:
            chunk = b""
        if not chunk:
            raise WorkerLost(self._ending())
        self._received += chunk
        if len(self._received) > MAX_FILE_BYTES:
            raise WorkerLost(f"sent a result past the limit of {MAX_FILE_BYTES // 10**6} MB")
        if b"\n" not in chunk:
            return []
        *lines, self._received = self._received.split(b"\n")
        try:
            return [messages.decode(line) for line in lines]
        except ValueError:
            raise WorkerLost("wrote to driftgate's own connection") from None

    def _read_output(self, log: CappedLog) -> bool:
        """Take what was printed so far. False once the output is closed."""
        try:
            chunk = os.read(self._output, CHUNK_BYTES)
        except BlockingIOError:
            return True
        log.add(chunk)
        return bool(chunk)

    def _stuck_at(self) -> Location | None:
        """Stop the worker, and find the innermost line of the user's code in its main thread."""
        stacks = CappedLog()
        self.stop()
        self._read_output(stacks)
        main_thread = stacks.text().rpartition("(most recent call first)")[2]
        for name, line in _STACK_FRAME.findall(main_thread):
            path = Path(name.encode().decode("unicode_escape", errors="replace"))
            is_library = {"site-packages", "harness"} & set(path.parts)
            if path.is_relative_to(Path.cwd()) and not is_library:
                return user_location(str(path), int(line))
        return None

    def _ending(self) -> str:
        try:
            return ending(self._process.wait(1))
        except subprocess.TimeoutExpired:
            return "closed its connection to driftgate"

    def _close_handles(self) -> None:
        self._socket.close()
        os.close(self._output)
        self.group.close()


class _Fork:
    """Stands in for `Popen`. Only the parent can learn how its fork ended, so it is asked."""

    def __init__(self, parent: WorkerProcess, pid: int) -> None:
        self._parent = parent
        self._pid = pid
        self._lock = threading.Lock()
        self._code: int | None = None

    def poll(self) -> int | None:
        with self._lock:  # the parent can tell it only once
            if self._code is None:
                try:
                    self._code = self._parent.request(messages.Poll(self._pid)).exit_code
                except WorkerLost:
                    self._code = -signal.SIGKILL
            return self._code

    def wait(self, timeout: float | None = None) -> int:
        started, pause = time.monotonic(), _FIRST_PAUSE_S
        while (code := self.poll()) is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired("a worker", timeout)
            time.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_S)
        return code

    def send_signal(self, sig: int, /) -> None:
        if self._code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, sig)
