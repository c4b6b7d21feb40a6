"""A worker's life: take a job, run the user's code, send the outcome."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

from driftgate.harness import capture, messages, suite_functions, targets
from driftgate.harness.channel import Channel
from driftgate.harness.faults import describe_fault, print_traceback
from driftgate.harness.forking import obstacle_after, serve_forks
from driftgate.harness.messages import Outcome
from driftgate.harness.modules import UserModules
from driftgate.harness.values import finish_streams


def serve(descriptor: int) -> None:
    """Run the jobs that come over the socket, one at a time, until it closes."""
    channel = Channel(descriptor)
    # The hooks talk to the gateway, which listens only once there is a job.
    start, job = channel.next_job(), channel.next_job()
    os.environ.update(start.variables)
    capture.install(start.capture)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2, chain=True)  # sent on a time-out, to learn the line
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for the Pythons that user code starts
    worker = _Worker(channel)
    with suite_functions.torn_down_if_stopped():
        while True:
            job = worker.run(job)


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._modules = UserModules()
        self._streams = sys.stdout, sys.stderr
        self._working_directory = os.getcwd()  # noqa: PTH109
        self._report_variables()

    def run(self, job: messages.Job) -> Any:
        """Run a job, send its outcome, and wait for the next."""
        os.chdir(self._working_directory)
        if job.slot and os.environ.get("DRIFTGATE_SLOT") != str(job.slot):
            os.environ["DRIFTGATE_SLOT"] = str(job.slot)
        try:
            outcome = self._do(job.work)
        except suite_functions.Stopped:
            raise
        except BaseException as error:
            print_traceback(error)
            outcome = Outcome(fault=describe_fault(error))
        finish_streams()
        with contextlib.suppress(Exception):  # user code may have replaced or closed it
            sys.stdout.flush()
        is_import = isinstance(job.work, messages.Prepare)
        if any(stream.closed for stream in self._streams) or (
            not is_import and self._modules.state.has_changed()
        ):
            outcome = outcome._replace(reusable=False)
        self._channel.send(outcome)
        if is_import and not (outcome.value or outcome.fault):
            self._become_a_fork()
        return self._channel.next_job()

    def _do(self, work: Any) -> Outcome:
        if isinstance(work, messages.RunBlock):
            from driftgate.harness.blocks.run_block import run_block

            self._channel.allow_questions()
            return run_block(work, self._modules, self._channel)
        if isinstance(work, messages.TearDown):
            return suite_functions.tear_down()
        self._modules.use_folder(work.target.folder)
        self._modules.state.look_for(work.arguments if isinstance(work, messages.Call) else None)
        if isinstance(work, messages.Prepare):
            return self._prepare(work)
        if isinstance(work, messages.Call):
            return targets.call_target(work)
        if isinstance(work, messages.Check):
            return suite_functions.call_check(work, self._modules)
        if isinstance(work, messages.SetUp):
            return suite_functions.set_up(work)
        if isinstance(work, messages.ReadState):
            return suite_functions.read_state(work)
        return targets.describe_target(work.target.name)

    def _prepare(self, work: messages.Prepare) -> Outcome:
        def load() -> None:
            with _imports_never_collected():
                targets.import_all(work, self._modules)

        if work.may_fork:
            return Outcome(obstacle_after(load))
        load()
        return Outcome("it was not asked to")

    def _become_a_fork(self) -> None:
        """Fork on request. Only the forks return."""
        self._channel, request = serve_forks(self._channel)
        self._modules.state.is_fork = True
        capture.move_to(request.proxy)

    def _report_variables(self) -> None:
        """Tell driftgate of each variable that user code sets, so that it can mask a new key."""
        put = os.putenv

        def putenv(name: Any, value: Any, /) -> None:
            put(name, value)
            pair = os.fsdecode(name), os.fsdecode(value)
            if pair not in known and self._channel.is_open:
                known.add(pair)
                self._channel.send(messages.VariableSet(*pair))

        known = set(os.environ.items())
        os.putenv = putenv


@contextlib.contextmanager
def _imports_never_collected() -> Iterator[None]:
    """Keep the garbage collector off what imports create, nearly all of which stays alive.

    In a fork, each collection would also copy the pages that it shares with the others."""
    usual = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        if not gc.get_threshold()[0]:  # unless the user's code chose one
            gc.set_threshold(*usual)
