"""Runs a suite's own functions for one try: its `setup`, its `state` and its Python checks."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from driftgate.checks.outcome import Uncheckable
from driftgate.checks.python import Returned
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.core.values import Json
from driftgate.harness import messages
from driftgate.llm.replay.turn import CHECK_NODE
from driftgate.llm.turns import LLMError
from driftgate.results.attempt import AssertResult
from driftgate.runner.model_calls import in_live_order, is_outage
from driftgate.runner.runtime import Runtime
from driftgate.runner.workers.lease import Lease, Needs
from driftgate.runner.workers.process import WorkerResult, user_location

_LEAST_TIME_S = 10.0
"""For a teardown, which also runs after the case has used up its time."""


class Fixture(NamedTuple):
    """A suite's `setup` or `state`."""

    key: Literal["setup", "state"]
    function: str
    location: Location


class SuiteCode(NamedTuple):
    """The functions that a suite names, and what its tries need of the workers."""

    needs: Needs = Needs()
    setup: Fixture | None = None
    state: Fixture | None = None
    is_remote: bool = False
    """The agent runs elsewhere. A replay does not call it, so its state is recorded too."""


@dataclass
class UserCode:
    """They run in the try's own worker, so they see the modules as its agent leaves them."""

    code: SuiteCode
    runtime: Runtime
    lease: Lease
    folder: str
    offered: Callable[[], dict[str, Json]]
    """What `setup` and `state` may name."""
    deadline: float
    """On the monotonic clock."""
    log: str = ""
    errors: list[AssertResult] = field(default_factory=list)
    """Of `setup` and `state`. They say nothing of the agent, so none is a failed sample."""
    _reads: int = 0

    def set_up(self) -> bool:
        """Run `setup` up to its `yield`. False if it failed."""
        if self.code.is_remote and self.runtime.session.replaying:
            return True
        if setup := self.code.setup:
            work = messages.SetUp(self._target(setup.function), self.offered())
            return self._run_fixture(setup, work) is not None
        return True

    def tear_down(self) -> None:
        """Run what follows the `yield` of `setup`, if that is still to do."""
        owing = [each.process for each in self.lease.workers if each.process.owes_teardown]
        if not (owing and self.code.setup):
            return
        self.deadline = max(self.deadline, time.monotonic() + _LEAST_TIME_S)
        # If the agent crashed its worker, a new one must first reach the `yield`.
        if not owing[0].is_lost or self.set_up():
            self._run_fixture(self.code.setup, messages.TearDown())

    def read_state(self) -> Json:
        """Return the state. None if the suite has none, or it cannot be read."""
        fixture = self.code.state or self.code.setup
        if fixture and any(worker.process.is_lost for worker in self.lease.workers):
            # After a retry or a crashed tool, a new process would show a world that nobody touched.
            self._note_error(fixture, f"the process that ran {fixture.function} ended in mid-try")
            return None
        if not (state := self.code.state):
            return None
        target = self._target(state.function)
        work = messages.ReadState(target, self.offered(), MAX_OUTPUT_BYTES)
        if not self.code.is_remote:
            return self._run_fixture(state, work)
        self._reads += 1
        read, found = partial(self._run_fixture, state, work), None
        with suppress(LLMError):  # the replay reports what it lacks
            found = self.runtime.session.recorded("state", self._reads, read)
        if found is None and not self.errors:
            self._note_error(state, f"{state.function} gave no state when this was recorded")
        return found

    def check(self, function: str, offered: dict[str, Json]) -> Returned:
        """Call `module:function` with those arguments that it names. Raises Uncheckable."""
        calls = self.runtime.session.calls
        earlier = len(calls)
        result = self._run(messages.Check(self._target(function), offered))
        if outage := next(filter(is_outage, in_live_order(calls[earlier:])[-1:]), None):
            message = f"the last model call of {function} failed: {outage.error}"
            raise Uncheckable(message, lost=True)
        if result.error:
            raise Uncheckable(f"{function} gave no verdict: {_in_a_line(result.error)}")
        checked: messages.Checked = result.value
        fault = checked.failed_assert
        failure = fault and Diagnostic(fault.message, user_location(fault.path, fault.line))
        return Returned(checked.result, checked.took, _in_a_line(failure) if failure else None)

    def _run_fixture(self, fixture: Fixture, work: Any) -> Json:
        result = self._run(work)
        if result.error:
            when = " after its `yield`" if isinstance(work, messages.TearDown) else ""
            self._note_error(
                fixture, f"{fixture.function} failed{when}: {_in_a_line(result.error)}"
            )
        return result.value

    def _note_error(self, fixture: Fixture, reason: str) -> None:
        self.errors.append(AssertResult(None, fixture.key, "error", reason, fixture.location))

    def _run(self, work: Any) -> WorkerResult:
        runtime, left = self.runtime, self.deadline - time.monotonic()
        if left <= 0:
            return WorkerResult(error=Diagnostic("the case ran out of time before it was called"))
        session, server = runtime.session, self.lease.server
        # What the function asks of the service may make that call a model.
        with server.address.serving(session, CHECK_NODE, left) if server else nullcontext():
            result = runtime.workers.run(work, session=session, timeout_s=left, node=CHECK_NODE)
        self.log += result.log
        return result

    def _target(self, function: str) -> messages.Target:
        return messages.Target("function", function, self.folder)


def _in_a_line(error: Diagnostic) -> str:
    place = f" (at {error.location})" if error.location else ""
    return error.message + place + (f"; {error.fix}" if error.fix else "")
