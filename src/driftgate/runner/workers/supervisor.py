"""Starts, keeps and stops the processes of a pool."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from driftgate.core.diagnostics import Diagnostic, no_verdict
from driftgate.harness import messages
from driftgate.llm.gateway import Session
from driftgate.llm.proxy.job import WorkerAddress, load_prices_for, without_tokens
from driftgate.llm.proxy.server import Proxy
from driftgate.runner.workers.head_start import take_started
from driftgate.runner.workers.lease import Imports, Lease, Needs, Worker
from driftgate.runner.workers.process import (
    ProcessGroup,
    WorkerResult,
    program_variables,
    time_out,
    worker_variables,
)
from driftgate.runner.workers.program import run_program
from driftgate.runner.workers.server import Server
from driftgate.runner.workers.worker import Answerer, WorkerLost, WorkerProcess, fork_of, new_python
from driftgate.spec.service import Service


@dataclass
class _Template:
    """The first worker with some imports. The others are its forks, if that is safe."""

    ready: threading.Event = field(default_factory=threading.Event)
    worker: Worker | None = None


class _NotStarted(Exception):
    """Holds the result of a job that never reached a worker."""


class Supervisor:
    """Keeps the workers, programs and services of a run, and the proxy that they call."""

    def __init__(self, python: str, environment: Mapping[str, str]) -> None:
        self._python = python
        self._environment = environment
        self._lock = threading.Lock()
        self._proxy = Proxy(environment)
        self._idle: list[Worker] = []
        self._leased: set[Worker] = set()
        self._templates: dict[Imports, _Template] = {}
        self._servers: dict[int, Server] = {}
        """By slot."""
        self._programs: set[ProcessGroup] = set()
        self._closed = False

    def run(
        self,
        work: Any,
        lease: Lease,
        session: Session,
        timeout_s: float,
        node: str | None,
        answerer: Answerer | None,
    ) -> WorkerResult:
        deadline = time.monotonic() + timeout_s
        try:
            worker, log = self._worker_for(work, lease, session, node, timeout_s)
        except _NotStarted as failure:
            return _fit_to_show(failure.args[0], session)
        except (OSError, ValueError, WorkerLost) as error:
            return WorkerResult(error=Diagnostic(f"cannot start {self._python}: {error}"))
        job, process = messages.Job(work, lease.slot), worker.process
        try:
            with worker.address.serving(session, node, timeout_s):
                result = process.run(job, timeout_s, deadline, session.redactor, answerer)
            if isinstance(work, messages.SetUp | messages.TearDown):
                process.owes_teardown = bool(result.value)
            if process.is_lost:
                process.kill()
        finally:
            worker.running.release()
        return _fit_to_show(replace(result, log=log + result.log), session)

    def run_program(
        self,
        command: Sequence[str],
        given: bytes,
        slot: int,
        session: Session,
        timeout_s: float,
        node: str | None,
    ) -> WorkerResult:
        with self._lock:
            if self._closed:
                return WorkerResult(error=Diagnostic("the run was stopped"))
            address, group = self._proxy.new_address(), ProcessGroup()
            self._programs.add(group)
        try:
            variables = self._program_variables(address, slot, session)
            with address.serving(session, node, timeout_s):
                result = run_program(command, given, variables, group, timeout_s)
            return _fit_to_show(result, session)
        finally:
            group.close()
            with self._lock:
                self._programs.remove(group)
            self._proxy.forget(address)

    def server(
        self, service: Service, url: str, slot: int, session: Session, timeout_s: float
    ) -> Server:
        """Give a slot's service, which is started unless it still runs. Raises NoVerdict."""
        if old := self._servers.get(slot):
            is_same = (old.service.command, old.url) == (service.command, url)
            if is_same and old.is_running and old.is_settled:
                return old
            old.close()
            self._proxy.forget(old.address)
        with self._lock:
            if self._closed:
                raise no_verdict("the run was stopped")
            server = self._servers[slot] = Server(service, url, slot, self._proxy.new_address())
        server.start(self._program_variables(server.address, slot, session), session, timeout_s)
        return server

    def release(self, lease: Lease) -> None:
        """Take back the workers of a try. One in which it left something behind is ended."""
        for worker in lease.workers:
            self._give_back(worker)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
            leased, programs = list(self._leased), list(self._programs)
            templates = [each.worker for each in self._templates.values() if each.worker]
            self._templates.clear()
        for group in programs:
            group.kill()
        _all_at_once(worker.process.stop for worker in leased if worker.process.owes_teardown)
        _all_at_once(server.close for server in list(self._servers.values()))
        for worker in (*leased, *idle):
            worker.process.kill()  # the try that has a leased one closes it
        for worker in (*idle, *templates):
            worker.process.close()
        self._proxy.close()

    def _program_variables(
        self, address: WorkerAddress, slot: int, session: Session
    ) -> dict[str, str]:
        own = program_variables(self._python, self._environment) | {"DRIFTGATE_SLOT": str(slot)}
        return address.redirect(own, session, hooked=False)

    def _worker_for(
        self, work: Any, lease: Lease, session: Session, node: str | None, timeout_s: float
    ) -> tuple[Worker, str]:
        """Lock a worker for a job, and give what it printed while it was started.

        A try stays in one worker, so that its agent, `setup`, `state` and checks share their
        modules. It gets more only for nodes that run at the same time."""
        if worker := lease.worker_of.get(node):
            worker.running.acquire()
            if not worker.process.is_lost:
                return worker, ""
            worker.running.release()
        for worker in list(lease.workers):
            if not worker.process.is_lost and worker.running.acquire(blocking=False):
                lease.worker_of[node] = worker
                return worker, ""
        worker, log = self._take(work, lease, session, node, timeout_s)
        worker.running.acquire()
        lease.workers.append(worker)
        lease.worker_of[node] = worker
        return worker, log

    def _take(
        self, work: Any, lease: Lease, session: Session, node: str | None, timeout_s: float
    ) -> tuple[Worker, str]:
        """Find an idle worker, or fork or start one."""
        imports = _imports_of(work, lease)
        with self._lock:
            if worker := self._take_idle(imports):
                return worker, ""
            if imports is None:
                return self._start(session, None), ""
            is_first = imports not in self._templates
            template = self._templates.setdefault(imports, _Template())
        if not is_first and not template.ready.wait(timeout_s):
            raise _NotStarted(WorkerResult(error=time_out(timeout_s), timed_out=True))
        log = ""
        try:
            while not (worker := template.worker and self._fork(template.worker)):
                may_fork = is_first and self._environment.get("DRIFTGATE_FORK") != "0"
                prepare = _prepare(work, lease.needs, may_fork)
                worker, obstacle, log = self._prepared(prepare, imports, session, node, timeout_s)
                with self._lock:
                    if obstacle or self._closed:
                        break
                    self._leased.remove(worker)
                    template.worker, is_first = worker, False
        finally:
            template.ready.set()
        return worker, log

    def _take_idle(self, imports: Imports | None) -> Worker | None:
        """Take one that has these imports. If none has, one that has others imports them too."""
        slot = imports and imports.slot
        while usable := [one for one in self._idle if (one.imports and one.imports.slot) == slot]:
            worker = next((one for one in reversed(usable) if one.imports == imports), usable[-1])
            self._idle.remove(worker)
            if worker.process.alive:
                self._leased.add(worker)
                return worker
            worker.process.close()
        return None

    def _prepared(
        self,
        prepare: messages.Prepare,
        imports: Imports,
        session: Session,
        node: str | None,
        timeout_s: float,
    ) -> tuple[Worker, str | None, str]:
        """Start a worker and have it import. Gives why it cannot be forked, and its log."""
        with self._lock:
            worker = self._start(session, imports, prepare.target.name)
        job, deadline = messages.Job(prepare, imports.slot), time.monotonic() + timeout_s
        with worker.address.serving(session, node, timeout_s):
            result = worker.process.run(job, timeout_s, deadline, session.redactor)
        if result.error:
            self._give_back(worker)
            raise _NotStarted(result)
        return worker, result.value, result.log

    def _start(self, session: Session, imports: Imports | None, name: str = "") -> Worker:
        if self._closed:
            raise WorkerLost("the run was stopped")
        address = self._proxy.new_address()
        variables = address.redirect(worker_variables(self._python, self._environment), session)
        process = imports and take_started(self._python, self._environment, imports.folder, name)
        if process:
            load_prices_for(session)  # its hooks would ask for that too late
        else:
            process = WorkerProcess(new_python(self._python, variables))
        process.send(messages.Start(address.capture_settings(variables, session), variables))
        worker = Worker(process, address, imports)
        self._leased.add(worker)
        return worker

    def _fork(self, parent: Worker) -> Worker | None:
        """Fork a worker, if that can be done. No lock is held, so running cases go on meanwhile."""
        address = self._proxy.new_address()
        try:
            process = WorkerProcess(fork_of(parent.process, address.url))
        except WorkerLost:
            return None
        worker = Worker(process, address, parent.imports)
        with self._lock:
            if not self._closed:
                parent.address.forks[process.group.id] = address
                self._leased.add(worker)
                return worker
        process.close()
        return None

    def _give_back(self, worker: Worker) -> None:
        process = worker.process
        with self._lock:
            self._leased.remove(worker)
            if process.is_reusable and not (process.is_lost or self._closed):
                self._idle.append(worker)
                return
        process.close()
        self._proxy.forget(worker.address)
        if (template := worker.imports and self._templates.get(worker.imports)) and template.worker:
            template.worker.address.forks.pop(process.group.id, None)


def _all_at_once(actions: Iterable[Callable[[], None]]) -> None:
    threads = [threading.Thread(target=action) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _imports_of(work: Any, lease: Lease) -> Imports | None:
    if not hasattr(work, "target"):
        return None
    functions = frozenset((work.target.name, *lease.needs.functions, *lease.needs.checks))
    slot = None if lease.needs.world == "none" else lease.slot
    return Imports(work.target.folder, functions, slot)


def _prepare(work: Any, needs: Needs, may_fork: bool) -> messages.Prepare:
    checks = [*needs.checks, work.target.name] if isinstance(work, messages.Check) else needs.checks
    return messages.Prepare(work.target, list(needs.functions), list(checks), may_fork)


def _fit_to_show(result: WorkerResult, session: Session) -> WorkerResult:
    """Take the proxy's tokens out of a result, and secrets out of its log."""
    value = without_tokens(result.value) if isinstance(result.value, str) else result.value
    error = result.error and replace(result.error, message=without_tokens(result.error.message))
    log = result.log and session.redactor.error(without_tokens(result.log))
    return replace(result, value=value, error=error, log=log)
