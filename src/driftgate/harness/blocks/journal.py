"""What happened in one run of a block, in the form that is sent to driftgate."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from driftgate.harness.asserts import AssertWatch
from driftgate.harness.blocks.api_types import LLMError
from driftgate.harness.faults import Misuse, describe_fault, print_traceback

Entry = dict[str, Any]
Place = tuple[str, int]

_TOO_SHORT_FOR_A_CALL_S = 0.0002


class BudgetExceeded(AssertionError):
    pass


class ReturnedFalse(Exception):
    """The function of a subcase did. The arguments: the place of its `ev.case`, and a message."""


class BlockEnded(BaseException):
    """Raised by `fail_if`. It is no Exception, so it passes through `except Exception`."""


class Journal:
    def __init__(self, count_calls: Callable[[], int]) -> None:
        self.asserts = AssertWatch()
        self.metrics: list[Entry] = []
        self.subcases: list[Entry] = []
        self.failures: list[Entry] = []
        self.unfinished: list[Entry] = []
        self.warnings: list[Entry] = []
        self.corpora: dict[str, int] = {}
        """The number of rows in each file that was loaded."""
        self.early_budget: Place | None = None
        """The latest `ev.budget`, if it came before any model call."""
        self._other_checks = 0
        """How many metrics, subcases and calls of `fail_if` and `budget` there have been."""
        self._count_calls = count_calls
        self._skips: dict[Place, tuple[str, int] | None] = {}
        self._noted: dict[int, BaseException] = {}  # kept, so that no id is used again
        self._open: list[None] = []
        self._overlapped: dict[int, list[bool]] = {}  # whether each passed, by depth
        self._pid = os.getpid()
        self._active: ContextVar[Entry | None] = ContextVar("subcase", default=None)

    @property
    def active_subcase(self) -> Entry | None:
        return self._active.get()

    def count_check(self) -> None:
        """Note that the script checks something. In a forked process, that would be lost."""
        if os.getpid() != self._pid:
            raise Misuse("`ev` works from threads and tasks, but not from another process")
        self._other_checks += 1

    def open_subcase(self, case_id: str) -> Entry:
        self.count_check()
        depth = outer["depth"] + 1 if (outer := self.active_subcase) else 0
        subcase: Entry = {"id": case_id, "started": time.time(), "metrics": [], "depth": depth}
        self.subcases.append(subcase)
        return subcase

    @contextlib.contextmanager
    def within(self, subcase: Entry) -> Iterator[None]:
        """Run the body as part of a subcase. An exception fails the subcase and goes no further."""
        token = self._active.set(subcase)
        self._open.append(None)
        try:
            yield
        except Exception as error:
            self.add_failure(error)
        except BlockEnded as ending:
            subcase.setdefault("failure", ending.args[0])
            raise
        else:
            subcase["finished"] = True
        finally:
            self._active.reset(token)
            self._open.pop()
            subcase["seconds"] = time.time() - subcase["started"]
        self._mark_calls(subcase)

    def _mark_calls(self, subcase: Entry) -> None:
        """Note how many model calls there have been, once no other subcase may be making one."""
        depth = subcase["depth"]
        passed = not {"failure", "skipped"} & subcase.keys()
        if len(self._open) != depth:
            self._overlapped.setdefault(depth, []).append(passed)
        elif depth in self._overlapped or subcase["seconds"] > _TOO_SHORT_FOR_A_CALL_S:
            if others := self._overlapped.pop(depth, None):
                subcase["passed_together"] = sum(others) + passed
            subcase["calls_until"] = self._count_calls()

    def add_failure(self, error: BaseException) -> Entry:
        """Note a failure, in the active subcase if there is one."""
        return self._add(error, self.active_subcase)

    def add_uncaught(self, error: BaseException) -> None:
        """Note what ended the block or a thread, and print the traceback of a crash."""
        if not isinstance(error, BlockEnded) and self.add_failure(error)["kind"] == "error":
            print_traceback(error)

    def add_unread(self, error: BaseException, subcase: Entry | None, started: Place) -> None:
        """Note a failure of some work that nobody asked for its result."""
        if not isinstance(error, BlockEnded) and id(error) not in self._noted:
            failure = self._add(error, subcase)
            if not failure["path"]:
                failure["path"], failure["line"] = started

    def add_unfinished(self, message: str, fix: str, path: str, line: int) -> None:
        self.unfinished.append({"message": message, "fix": fix, "path": path, "line": line})

    def add_warning(self, message: str, fix: str, place: Place) -> None:
        warning = {"message": message, "fix": fix, "path": place[0], "line": place[1]}
        if warning not in self.warnings:
            self.warnings.append(warning)

    def note_early_budget(self) -> None:
        """Warn of a budget that was checked before the calls that it was meant for."""
        if self.early_budget and self._count_calls():
            message = "ev.budget came before the block's model calls, so nothing limits them"
            self.add_warning(message, "call it after the work", self.early_budget)

    def is_a_check(self, error: BaseException) -> bool:
        """Say whether the error is a failed `assert` or budget."""
        return isinstance(error, BudgetExceeded) or self.asserts.has_failed(error)

    def add_skip(self, place: Place, reason: str | None) -> None:
        """Note a `skip_if` outside any subcase. It has a reason if its condition was true."""
        # One that was ever false passes over some rows of a loop, and not over the block.
        if reason is None or self._skips.get(place, ()) is None:
            self._skips[place] = None
        else:
            self._skips[place] = reason, self.checks

    def skips_of_the_rest(self) -> list[Entry]:
        """List each `skip_if` outside a subcase after which nothing was checked."""
        return [
            {"message": skip[0], "fix": None, "path": path, "line": line}
            for (path, line), skip in self._skips.items()
            if skip and skip[1] == self.checks
        ]

    @property
    def checks(self) -> int:
        """How many times the block has checked or measured something."""
        return self._other_checks + self.asserts.times_held

    def _add(self, error: BaseException, subcase: Entry | None) -> Entry:
        fault = describe_fault(error)
        failure: Entry = {name: getattr(fault, name) for name in ("message", "path", "line", "fix")}
        if isinstance(error, BlockEnded):
            failure.update(kind="fail_if", message=str(error))
        elif isinstance(error, BudgetExceeded):
            failure.update(kind="budget", message=str(error))
        elif isinstance(error, ReturnedFalse):
            (path, line), message = error.args
            failure.update(kind="subcase", message=message, path=path, line=line)
        elif isinstance(error, AssertionError):
            failure.update(kind="assert", **self.asserts.explain(error))
        elif subcase and not isinstance(error, (LLMError, Misuse)):
            failure.update(kind="subcase")
        else:
            failure.update(kind="error")
        if subcase:
            failure["subcase"] = subcase["id"]
            subcase.setdefault("failure", failure)
        self.failures.append(failure)
        self._noted[id(error)] = error
        return failure
