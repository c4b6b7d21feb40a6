"""A service that driftgate starts. It answers one try at a time, so each model call has a case."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from driftgate.clients.http import HttpClient, HttpError, HttpReply
from driftgate.core.diagnostics import Diagnostic, NoVerdict, no_verdict
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.core.values import Json, as_structure, leaves
from driftgate.llm.gateway import Session
from driftgate.llm.proxy.job import WorkerAddress, without_tokens
from driftgate.runner.workers.process import CHUNK_BYTES, CappedLog, ProcessGroup, ending, ends_of
from driftgate.runner.workers.program import cannot_start
from driftgate.spec.service import Service, has_free_port, with_numbers

LONGEST_START_S = 120.0
_LONGEST_STOP_S = 2.0
_LONGEST_PROBE_S = 5.0
_PAUSE_S = 0.025
_SHORTEST_QUIET_S = 0.05
_EXIT_NOTICED_S = 0.5
_SHORTEST_TEXT = 4

_ports_given: set[int] = set()


class HistoryWatch:
    """Notices a service that shows its model what an earlier case said.

    It looks at the first model call of each try, before that is paid for or recorded."""

    def __init__(self) -> None:
        self.has_leaked = False
        self._texts: set[str] | None = None
        self._counts: dict[str, int] = {}
        """How often each text of the last case was in that case's own first call."""

    def begin_turn(self, inputs: Json, *, is_first: bool) -> None:
        """Only a first turn is watched: a new start would lose the conversation of a later one."""
        values = (value for path, value in leaves(inputs).items() if path[-1:] != ("role",))
        texts = {one for one in values if isinstance(one, str) and len(one) >= _SHORTEST_TEXT}
        self._texts = texts if is_first else None

    def admits(self, request: bytes) -> bool:
        texts, self._texts = self._texts, None
        if texts is not None:
            body = as_structure(request.decode(errors="replace"))
            said = "\n".join(part for part in leaves(body).values() if isinstance(part, str))
            self.has_leaked = any(
                said.count(text) > (count if text in texts else 0)
                for text, count in self._counts.items()
            )
            self._counts = {text: said.count(text) for text in texts}
        return not self.has_leaked


class Server:
    def __init__(self, service: Service, url: str, slot: int, address: WorkerAddress) -> None:
        self.service, self.url, self.address, self._slot = service, url, address, slot
        self.port = _free_port() if has_free_port(url) else None
        parts = urlsplit(with_numbers(url, slot=slot, port=self.port))
        self.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._socket_address = parts.hostname or "", parts.port or 80
        self.history = HistoryWatch()
        self.is_settled = True
        self._works_late = False
        self._turn = contextlib.ExitStack()
        self._group = ProcessGroup()
        self._process: subprocess.Popen[bytes] | None = None
        self._reader: threading.Thread | None = None
        self._log, self._log_lock = CappedLog(), threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def is_in_turn(self) -> bool:
        return bool(self.address.job and not self.address.job.is_over)

    def start(self, variables: Mapping[str, str], session: Session, timeout_s: float) -> None:
        """Start the service, and wait until it is ready. Raises NoVerdict."""
        port, location = self._socket_address[1], self.service.location
        if self._accepts():  # the cases would reach whatever listens there
            fix = "stop what listens there, or write ${port} in the agent's URL and in `start`"
            raise no_verdict(f"the service's port {port} is taken", location, fix=fix)
        command = [with_numbers(word, slot=self._slot, port=port) for word in self.service.command]
        timeout_s = min(timeout_s, LONGEST_START_S)
        with self.address.serving(session, None, timeout_s):
            assert self.address.job
            self.address.job.is_importing = True  # a call made now belongs to no case
            self._spawn(command, {**variables, "PORT": str(port), "PYTHONUNBUFFERED": "1"})
            problem = self._wait_until_ready(timeout_s)
        if problem:
            self.kill()
            log = ends_of(self.take_log(session))
            message = problem.message + (f". Its log:\n{log}" if log else ", and printed nothing")
            raise no_verdict(message, location, fix=problem.fix)

    def post(
        self, url: str, payload: Json, headers: Mapping[str, str], timeout_s: float
    ) -> HttpReply:
        """Raises HttpError."""
        sent = {"Content-Type": "application/json", **headers}
        return _request("POST", url, sent, json.dumps(payload).encode(), timeout_s)

    def begin_turn(self, session: Session, node: str, timeout_s: float) -> None:
        """Give the service's model calls to a node, until `end_turn`."""
        self._turn.enter_context(self.address.serving(session, node, timeout_s))
        assert self.address.job
        self.address.job.admits = self.history.admits

    def end_turn(self, settle_s: float, deadline: float, *, goes_on: bool = False) -> bool:
        """Wait until it has settled. False if the deadline came first.

        If the conversation `goes_on`, the next turn takes over the work that has not yet begun."""
        job = self.address.job
        assert job
        goes_on = goes_on and not self._works_late  # its calls then keep their order, for reuse
        quiet_s, was_quiet = max(0 if goes_on else settle_s, _SHORTEST_QUIET_S), False
        with self._turn:
            quiet_since, calls = time.monotonic(), len(job.session.calls)
            while self.is_running:
                now = time.monotonic()
                if job.is_calling or calls != len(job.session.calls):
                    quiet_since, calls = now, len(job.session.calls)
                    self._works_late |= was_quiet
                elif now - quiet_since >= quiet_s:
                    break
                else:
                    was_quiet = True
                if now >= deadline:
                    return False
                time.sleep(_PAUSE_S)
            self.is_settled = not goes_on
            if goes_on:
                self.address.hold_calls()
        return True

    def ending(self) -> str | None:
        """Say how it ended, if it has or is about to."""
        assert self._process
        try:
            return ending(self._process.wait(_EXIT_NOTICED_S))
        except subprocess.TimeoutExpired:
            return None

    def take_log(self, session: Session) -> str:
        """Give what it has printed since this was last called."""
        if self._reader and not self.is_running:
            self._reader.join(_EXIT_NOTICED_S)
        with self._log_lock:
            log, self._log = self._log, CappedLog()
        return session.redactor.error(without_tokens(log.text()))

    def kill(self) -> None:
        self._group.kill()
        if self._process:
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        """Let it shut down in its own way, as `docker run` must to stop its container, or kill."""
        self._group.terminate()
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_LONGEST_STOP_S)
        self.kill()
        self._group.close()

    def _spawn(self, command: list[str], variables: Mapping[str, str]) -> None:
        output, their_output = os.pipe()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=their_output,
                stderr=their_output,
                env=variables,
                process_group=self._group.id,
            )
        except (OSError, ValueError) as error:
            os.close(output)
            problem = cannot_start(command[0], error)
            raise NoVerdict(
                Diagnostic(problem.message, self.service.location, problem.fix)
            ) from None
        finally:
            os.close(their_output)
        self._reader = threading.Thread(target=self._read_log, args=(output,), daemon=True)
        self._reader.start()

    def _read_log(self, output: int) -> None:
        while chunk := os.read(output, CHUNK_BYTES):
            with self._log_lock:
                self._log.add(chunk)
        os.close(output)

    def _wait_until_ready(self, timeout_s: float) -> Diagnostic | None:
        deadline = time.monotonic() + timeout_s
        while waiting_for := self._not_ready():
            if not self.is_running:
                fix = "`start` must keep running, and not leave the service in the background"
                how = self.ending()
                message = f"the service {how} before it was ready"
                return Diagnostic(message, fix=fix if how == ending(0) else None)
            if time.monotonic() > deadline:
                message = f"the service was not ready after {timeout_s:g} s: {waiting_for}"
                return Diagnostic(message, fix="check `start`, its ${port} and `ready`")
            time.sleep(2 * _PAUSE_S)
        return None

    def _not_ready(self) -> str | None:
        if not self._accepts():
            return f"nothing listens at {self.origin}"
        if not (path := self.service.ready):
            return None
        try:
            reply = _request("GET", self.origin + path, {}, None, _LONGEST_PROBE_S)
        except HttpError as error:
            return str(error)
        return None if reply.ok else f"{path} answers HTTP {reply.status}"

    def _accepts(self) -> bool:
        try:
            socket.create_connection(self._socket_address, _LONGEST_PROBE_S).close()
        except OSError:
            return False
        return True


def _request(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, timeout_s: float
) -> HttpReply:
    """Send once, past any proxy, on a new connection: a service may just be closing an idle one."""
    return HttpClient({}).request(
        method,
        url,
        headers={"Connection": "close", **headers},
        body=body,
        timeout_s=timeout_s,
        tries=1,
        max_bytes=MAX_OUTPUT_BYTES,
        follow_redirects=method == "GET",
    )


def _free_port() -> int:
    """Find a port that is free, and that no service which is still starting was given."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
            if port not in _ports_given:
                _ports_given.add(port)
                return port
