"""Runs a suite's own functions: its `setup`, its `state` and its Python checks."""

from __future__ import annotations

import contextlib
import faulthandler
import inspect
import json
import math
import os
import reprlib
import signal
import traceback
from collections.abc import Iterator
from typing import Any

from driftgate.harness.asserts import AssertWatch
from driftgate.harness.capture.link import accounted_for
from driftgate.harness.faults import Misuse, describe_fault, print_traceback
from driftgate.harness.messages import Check, Checked, Fault, Outcome, ReadState, SetUp
from driftgate.harness.modules import UserModules
from driftgate.harness.targets import call_with_offered, named_arguments, resolve_function
from driftgate.harness.values import awaited, checked_json

_to_tear_down: list[Any] = []
"""The context manager that `setup` has entered, if any."""
_SHOWN_CHARACTERS = 200


class Stopped(BaseException):
    """driftgate is stopping this worker, which still has a `setup` to tear down."""


def set_up(job: SetUp) -> Outcome:
    with accounted_for():  # its connections are not the agent's
        result, _ = call_with_offered(job.target.name, job.offered)
        manager = _as_manager(result)
        if manager is None:
            return Outcome(False)
        awaited(manager.__aenter__()) if _is_async(manager) else manager.__enter__()
    _to_tear_down.append(manager)
    faulthandler.unregister(signal.SIGUSR2)
    signal.signal(signal.SIGUSR2, _stop)
    faulthandler.register(signal.SIGUSR2, chain=True)
    return Outcome(True)


def read_state(job: ReadState) -> Outcome:
    with accounted_for():
        state, _ = call_with_offered(job.target.name, job.offered)
    if state is None:
        raise Misuse("it returned None", "return what the agent may change, as a dict or a list")
    state = checked_json(state, job.max_bytes)
    try:
        json.dumps(state, allow_nan=False)
    except ValueError:
        raise Misuse("NaN or infinity cannot be written as JSON", "return None for it") from None
    return Outcome(state)


def tear_down() -> Outcome:
    with accounted_for():
        while _to_tear_down:
            manager = _to_tear_down.pop()
            leave = manager.__aexit__ if _is_async(manager) else manager.__exit__
            awaited(leave(None, None, None))
    return Outcome()


@contextlib.contextmanager
def torn_down_if_stopped() -> Iterator[None]:
    """End the process with code 0 once it has been stopped and has torn down."""
    try:
        yield
    except Stopped:
        try:
            tear_down()
        except Exception as error:
            print_traceback(error)
        os._exit(0)


def _as_manager(result: Any) -> Any:
    """Give the context manager that a `setup` amounts to, or None if it has run to its end."""
    if inspect.isgenerator(result):
        return contextlib.contextmanager(lambda: result)()
    if inspect.isasyncgen(result):
        return contextlib.asynccontextmanager(lambda: result)()
    return result if hasattr(result, "__enter__") or hasattr(result, "__aenter__") else None


def _is_async(manager: Any) -> bool:
    return not hasattr(manager, "__enter__")


def _stop(*_: object) -> None:
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    raise Stopped


def call_check(job: Check, modules: UserModules) -> Outcome:
    """Call the function that a job names with those of the offered arguments that it names."""
    name, watch = job.target.name, AssertWatch()
    with modules.watching_asserts():
        function = resolve_function(name)
    try:
        result, took = call_with_offered(name, job.offered)
    except AssertionError as error:
        took = list(named_arguments(function, job.offered, catch_all=True))
        return Outcome(Checked(False, took, _failure(error, watch)))
    return Outcome(Checked(_answer(name, result), took))


def _failure(error: AssertionError, watch: AssertWatch) -> Fault:
    fault, explained = describe_fault(error), watch.explain(error)
    values = [
        f"{source} = {_clipped(shown)}"
        for source, shown in dict(
            [*explained.get("values", ()), *explained.get("parts", ())]
        ).items()
        if source != shown
    ]
    # An assert in a module that the agent imported is not watched, so only its line is known.
    line = not error.args and traceback.extract_tb(error.__traceback__)[-1].line
    message = explained.get("message", line or fault.message)
    return fault._replace(message=f"{message} ({', '.join(values)})" if values else message)


def _clipped(text: str) -> str:
    # Redaction recognises a secret that is cut right beside the ellipsis.
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}…"


def _answer(name: str, result: Any) -> Any:
    if getattr(result, "shape", None) == ():  # NumPy's scalars
        result = result.item()
    if isinstance(result, int) or (isinstance(result, float) and math.isfinite(result)):
        return result
    shown = reprlib.repr(result) if result is None or isinstance(result, float) else None
    raise Misuse(
        f"{name} returned {shown or f'a {type(result).__name__}'}",
        "return True, False or a score; after the last `assert`, return True",
    )
