"""Runs user code in worker processes, and programs and services beside them."""

import itertools
import os
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from driftgate.core.diagnostics import Diagnostic, no_verdict
from driftgate.core.limits import MAX_NESTING, MAX_OUTPUT_BYTES
from driftgate.core.values import Json, nests_too_deep
from driftgate.harness import messages
from driftgate.harness.messages import Target as Target
from driftgate.llm.gateway import Session
from driftgate.runner.workers.lease import NO_NEEDS, Lease, Needs
from driftgate.runner.workers.process import WorkerResult

if TYPE_CHECKING:
    from driftgate.runner.workers.supervisor import Supervisor
    from driftgate.runner.workers.worker import Answerer
    from driftgate.spec.service import Service

_NOTHING: Mapping[str, Json] = {}
_STOPPED = WorkerResult(error=Diagnostic("the run was stopped"))


class WorkerPool:
    """Starts and imports nothing until it is used."""

    def __init__(self, python: str, environment: Mapping[str, str]) -> None:
        self._python, self._environment = python, environment
        self._lock = threading.Lock()
        self._slots = _Slots()
        self._leases: dict[Session, Lease] = {}
        self._supervisor: Supervisor | None = None
        self._closed = False

    @contextmanager
    def holding(self, session: Session, needs: Needs = NO_NEEDS) -> Iterator[Lease]:
        """Give the try of this session a slot, and keep its workers for it. May wait its turn."""
        with self._slots.take(first=needs.world == "shared") as slot:
            lease = self._leases[session] = Lease(needs, slot)
            try:
                yield lease
            finally:
                del self._leases[session]
                self._release(lease)

    def call(
        self,
        target: Target,
        arguments: Json,
        *,
        session: Session,
        timeout_s: float,
        node: str | None = None,
        optional: Mapping[str, Json] = _NOTHING,
        spare: Collection[str] = (),
    ) -> WorkerResult:
        """Call a function or an agent.

        A function gets the `optional` arguments that it names, and the `spare` ones that it takes.
        """
        work = messages.Call(target, arguments, dict(optional), list(spare), MAX_OUTPUT_BYTES)
        return self.run(work, session=session, timeout_s=timeout_s, node=node)

    def describe(self, target: Target, *, session: Session, timeout_s: float) -> WorkerResult:
        """Ask a worker for a function's `name`, `description` and `parameters` as a tool."""
        return self.run(messages.Describe(target), session=session, timeout_s=timeout_s)

    def run(
        self,
        work: Any,
        *,
        session: Session,
        timeout_s: float,
        node: str | None = None,
        answerer: "Answerer | None" = None,
    ) -> WorkerResult:
        """Run the work of a `messages.Job`. A fault of user code is in the result."""
        if not (supervisor := self._open()):
            return _STOPPED
        lease = self.lease_of(session)
        if target := getattr(work, "target", None):
            folder = "\0".join(lease.needs.folders) or os.path.abspath(target.folder)  # noqa: PTH100
            work = work._replace(target=target._replace(folder=folder))
        try:
            result = supervisor.run(work, lease, session, timeout_s, node, answerer)
        finally:
            if lease.slot is None:
                self._release(lease)
        if nests_too_deep(result.value):
            error = Diagnostic(f"the result nests past the limit of {MAX_NESTING} levels")
            return replace(result, value=None, error=error)
        return result

    def run_program(
        self,
        command: Sequence[str],
        given: bytes,
        *,
        session: Session,
        timeout_s: float,
        node: str | None = None,
    ) -> WorkerResult:
        """Run a program with `given` on its stdin. The value is the text of its stdout."""
        if supervisor := self._open():
            slot = self.lease_of(session).slot or 1
            return supervisor.run_program(command, given, slot, session, timeout_s, node)
        return _STOPPED

    def start_service(
        self, service: "Service", url: str, *, session: Session, timeout_s: float
    ) -> None:
        """Give a try its slot's service, as its lease's `server`. Raises NoVerdict."""
        if not (supervisor := self._open()):
            raise no_verdict("the run was stopped")
        lease = self.lease_of(session)
        lease.server = supervisor.server(service, url, lease.slot or 1, session, timeout_s)

    def lease_of(self, session: Session) -> Lease:
        """Give what a try holds. Outside `holding`, that is nothing."""
        return self._leases.get(session) or Lease()

    def _open(self) -> "Supervisor | None":
        """Give what keeps the processes, or None once the pool is closed."""
        with self._lock:
            if not (self._supervisor or self._closed):
                from driftgate.runner.workers.supervisor import Supervisor

                self._supervisor = Supervisor(self._python, self._environment)
            return None if self._closed else self._supervisor

    def close(self) -> None:
        """Kill every process and its children. Calls in progress return an error."""
        with self._lock:
            was_closed, self._closed = self._closed, True
        if self._supervisor and not was_closed:
            self._supervisor.close()

    def _release(self, lease: Lease) -> None:
        if self._supervisor:
            self._supervisor.release(lease)


class _Slots:
    """Numbers the tries that run at once, from 1."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: set[int] = set()
        self._waiting_for_first = 0

    @contextmanager
    def take(self, *, first: bool) -> Iterator[int]:
        """Take the lowest free slot, or wait for the `first`."""
        with self._changed:
            if first:
                self._waiting_for_first += 1
                self._changed.wait_for(lambda: 1 not in self._taken)
                self._waiting_for_first -= 1
            lowest = 2 if self._waiting_for_first and not first else 1
            slot = next(each for each in itertools.count(lowest) if each not in self._taken)
            self._taken.add(slot)
        try:
            yield slot
        finally:
            with self._changed:
                self._taken.remove(slot)
                self._changed.notify_all()
