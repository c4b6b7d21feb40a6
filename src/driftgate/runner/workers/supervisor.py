"""Starts, keeps and stops the processes of a pool."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json
from driftgate.llm.gateway import Session
from driftgate.llm.proxy.job import WorkerAddress, load_prices_for, without_tokens
from driftgate.llm.proxy.server import Proxy
from driftgate.runner.workers.forks import fork_of
from driftgate.runner.workers.group import ProcessGroup
from driftgate.runner.workers.head_start import take_started
from driftgate.runner.workers.jobs import Answerer, run_job
from driftgate.runner.workers.process import WorkerLost, WorkerProcess, new_python
from driftgate.runner.workers.result import WorkerResult, time_out
from driftgate.runner.workers.variables import program_variables, worker_variables


@dataclass(frozen=True, eq=False)
class _Worker:
    process: WorkerProcess
    address: WorkerAddress
    targets: set[tuple[Json, ...]] = field(default_factory=set)
    """Those that it has imported."""


@dataclass
class _Template:
    """The worker that imports a target first. The others are its forks, if that is safe."""

    ready: threading.Event = field(default_factory=threading.Event)
    worker: _Worker | None = None


class _NotStarted(Exception):
    """Holds the result of a job that never reached a worker."""


class Supervisor:
    """Keeps one worker for each concurrent caller, and the proxy that they call."""

    def __init__(self, python: str, environment: Mapping[str, str]) -> None:
        self._python = python
        self._environment = environment
        self._lock = threading.Lock()
        self._proxy = Proxy(environment)
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._held: dict[Session, dict[str | None, _Worker]] = {}
        self._templates: dict[tuple[Json, ...], _Template] = {}
        self._programs: set[ProcessGroup] = set()
        self._closed = False

    def run(
        self,
        job: Json,
        session: Session,
        timeout_s: float,
        node: str | None,
        answerer: Answerer | None,
    ) -> WorkerResult:
        deadline = time.monotonic() + timeout_s
        try:
            worker, log = self._take(job, session, node, timeout_s)
        except _NotStarted as failure:
            return _without_tokens(failure.args[0])
        except (OSError, ValueError, WorkerLost) as error:
            return WorkerResult(error=Diagnostic(f"cannot start {self._python}: {error}"))
        reusable = False
        try:
            with worker.address.serving(session, node, timeout_s):
                result, reusable = run_job(worker.process, job, timeout_s, deadline, answerer)
            worker.targets.add(_target_of(job))
            return _without_tokens(replace(result, log=log + result.log))
        finally:
            self._give_back(worker, reusable, session, node)

    def run_program(
        self,
        command: Sequence[str],
        given: bytes,
        session: Session,
        timeout_s: float,
        node: str | None,
    ) -> WorkerResult:
        from driftgate.runner.workers.program import run_program

        with self._lock:
            if self._closed:
                return WorkerResult(error=Diagnostic("the run was stopped"))
            address, group = self._proxy.new_address(), ProcessGroup()
            self._programs.add(group)
        try:
            own = program_variables(self._python, self._environment)
            variables = address.redirect(own, session, hooked=False)
            with address.serving(session, node, timeout_s):
                return _without_tokens(run_program(command, given, variables, group, timeout_s))
        finally:
            group.close()
            with self._lock:
                self._programs.remove(group)
            self._proxy.forget(address)

    @contextmanager
    def holding(self, session: Session) -> Iterator[None]:
        with self._lock:
            self._held[session] = {}
        try:
            yield
        finally:
            with self._lock:
                held = self._held.pop(session)
            for node, worker in held.items():
                self._give_back(worker, True, session, node)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
            busy, programs = list(self._busy), list(self._programs)
            templates = [each.worker for each in self._templates.values() if each.worker]
            self._templates.clear()
        for group in programs:
            group.kill()
        for worker in (*busy, *idle):
            worker.process.kill()  # a busy one's caller closes it
        for worker in (*idle, *templates):
            worker.process.close()
        self._proxy.close()

    def _take(
        self, job: Json, session: Session, node: str | None, timeout_s: float
    ) -> tuple[_Worker, str]:
        """Find or start a worker for a job. Returns what it printed while it was prepared, too."""
        target = _target_of(job)
        with self._lock:
            if worker := self._held.get(session, {}).pop(node, None) or self._take_idle(target):
                return worker, ""
            if not target or self._environment.get("DRIFTGATE_FORK") == "0":
                return self._start(session), ""
            is_first = target not in self._templates
            template = self._templates.setdefault(target, _Template())
        log = ""
        if is_first:
            try:
                worker, log = self._prepare(template, job, session, node, timeout_s)
            finally:
                template.ready.set()
        elif not template.ready.wait(timeout_s):
            raise _NotStarted(WorkerResult(error=time_out(timeout_s), timed_out=True))
        if worker := worker or (template.worker and self._fork(template.worker)):
            return worker, log
        with self._lock:
            return self._start(session), log

    def _take_idle(self, target: tuple[Json, ...]) -> _Worker | None:
        while self._idle:
            fitting = (each for each in reversed(self._idle) if target in each.targets)
            worker = next(fitting, self._idle[-1])
            self._idle.remove(worker)
            if worker.process.alive:
                self._busy.add(worker)
                return worker
            worker.process.close()
        return None

    def _prepare(
        self, template: _Template, job: Json, session: Session, node: str | None, timeout_s: float
    ) -> tuple[_Worker | None, str]:
        """Have a new worker import a job's target. It is returned if it cannot be forked."""
        with self._lock:
            worker = self._start(session, job["folder"], job["name"])
        prepare = {name: job[name] for name in ("name", "folder", "is_check")} | {"job": "prepare"}
        with worker.address.serving(session, node, timeout_s):
            deadline = time.monotonic() + timeout_s
            result, reusable = run_job(worker.process, prepare, timeout_s, deadline)
        if result.error:
            self._give_back(worker, reusable, session, node)
            raise _NotStarted(result)
        with self._lock:
            if result.value["obstacle"] or self._closed:
                return worker, result.log
            self._busy.remove(worker)
            template.worker = worker
        return None, result.log

    def _start(self, session: Session, folder: str = "", name: str = "") -> _Worker:
        if self._closed:
            raise WorkerLost("the run was stopped")
        address = self._proxy.new_address()
        variables = address.redirect(worker_variables(self._python, self._environment), session)
        if process := take_started(self._python, self._environment, folder, name):
            load_prices_for(session)  # its hooks would ask for that too late
        else:
            process = WorkerProcess(new_python(self._python, variables))
        process.send({"job": "start", **address.capture_settings(variables, session)})
        worker = _Worker(process, address)
        self._busy.add(worker)
        return worker

    def _fork(self, parent: _Worker) -> _Worker | None:
        """Fork a worker, if that can be done. No lock is held, so running cases go on meanwhile."""
        address = self._proxy.new_address()
        try:
            process = WorkerProcess(fork_of(parent.process, {"proxy": address.url}))
        except WorkerLost:
            return None
        worker = _Worker(process, address)
        with self._lock:
            if not self._closed:
                parent.address.forks[process.group.id] = address
                self._busy.add(worker)
                return worker
        process.close()
        return None

    def _give_back(
        self, worker: _Worker, reusable: bool, session: Session, node: str | None
    ) -> None:
        with self._lock:
            held = self._held.get(session)
            if reusable and held is not None and held.setdefault(node, worker) is worker:
                return
            self._busy.remove(worker)
            if reusable and not self._closed:
                self._idle.append(worker)
                return
        worker.process.close()


def _without_tokens(result: WorkerResult) -> WorkerResult:
    value = without_tokens(result.value) if isinstance(result.value, str) else result.value
    error = result.error and replace(result.error, message=without_tokens(result.error.message))
    return replace(result, value=value, error=error, log=without_tokens(result.log))


def _target_of(job: Json) -> tuple[Json, ...]:
    """Name what a job imports. A block has nothing to keep, since it imports afresh."""
    return () if job["job"] == "block" else (job["folder"], job["name"], job["is_check"])
