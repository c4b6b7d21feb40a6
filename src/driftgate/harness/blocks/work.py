"""The threads, tasks and processes that a block starts: each must end, and be heard if it fails."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType

from driftgate.harness import real_seconds
from driftgate.harness.asserts import has_asserts
from driftgate.harness.blocks.journal import Entry, Journal
from driftgate.harness.modules import is_user_file

_PASSES_WORK_ON = ("asyncio", "concurrent", "multiprocessing", "threading", "driftgate")
_POOLS = ("concurrent.futures.thread", "multiprocessing.pool")
_CHECKS = frozenset(["case", "fail_if", "budget", "metric"])
_POLL_S = 0.005
_SHARE_FOR_DAEMONS = 0.2


@dataclass
class Work:
    noun: str
    path: str
    line: int
    subcase: Entry | None
    is_running: Callable[[], bool] = bool
    failures: Callable[[], list[BaseException]] = list
    """What it raised, once it has ended."""
    was_read: bool = False
    """The script asked for its result, or called it off."""
    may_go_on: bool = False
    loop: asyncio.AbstractEventLoop | None = None


class BlockWork:
    """The work that is the script's own. What the agent or a library starts is their affair."""

    def __init__(self, journal: Journal, script: str, grace_s: float) -> None:
        self.journal = journal
        self.script = script
        self._grace_s = grace_s
        self._started: list[Work] = []

    def is_own(self, code: CodeType | None) -> bool:
        """Say whether code is in the script, or is a helper's function that asserts."""
        return code is not None and (code.co_filename == self.script or has_asserts(code))

    def raised(self, error: BaseException) -> bool:
        """Say whether an exception passed through the script's own code."""
        return any(self.is_own(frame.f_code) for frame, _ in traceback.walk_tb(error.__traceback__))

    def start(self, noun: str, function: object = None) -> Work | None:
        """Note the work that the caller is starting, if it or its function is the script's."""
        frame = _starter()
        if frame is None or not is_user_file(frame.f_code.co_filename):
            return None
        if not (self.is_own(frame.f_code) or self.is_own(code_of(function))):
            return None
        work = Work(noun, frame.f_code.co_filename, frame.f_lineno, self.journal.active_subcase)
        self._started.append(work)
        return work

    def wait(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """Give what still runs, or only a loop's tasks, a little time. The rest is unfinished."""
        began = real_seconds()
        while running := [work for work in self._started[:] if _holds_up(work, loop)]:
            needed = [work for work in running if not work.may_go_on]
            if real_seconds() - began > self._grace_s * (1 if needed else _SHARE_FOR_DAEMONS):
                for work in needed:
                    work.was_read = True
                    self.journal.add_unfinished(
                        f"the {work.noun} that starts here was left unfinished",
                        "wait for it with join(), result() or await, or cancel it",
                        work.path,
                        work.line,
                    )
                return
            for each in {work.loop for work in running}:
                if each and not each.is_running() and not each.is_closed():
                    each.run_until_complete(asyncio.sleep(_POLL_S))
                else:
                    time.sleep(_POLL_S)

    def note_unread_failures(self) -> None:
        """Fail the block for each exception that nobody read, and each assert a library caught."""
        for work in self._started[:]:
            if not work.was_read and not work.is_running():
                for error in work.failures():
                    self.journal.add_unread(error, work.subcase, (work.path, work.line))
        for error, catcher, place, was_retried in self.journal.asserts.caught():
            is_scripts = place[0] == self.script and not was_retried
            name, code = catcher.f_globals.get("__name__"), catcher.f_code
            if name in _POOLS or (is_scripts and not is_user_file(code.co_filename)):
                self.journal.add_unread(error, None, place)
            elif is_scripts and not self.is_own(code) and "AssertionError" not in code.co_names:
                message = f"this assert failed, and {name}.{code.co_name} caught the error"
                self.journal.add_warning(message, "use `ev.fail_if`, which cannot be lost", place)


def code_of(function: object) -> CodeType | None:
    """Find the code of a function, a method, a partial or a coroutine."""
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__code__", None) or getattr(function, "cr_code", None)


def may_check(function: object) -> bool:
    """Say whether a function, or one of the user's that it names, has a check or a metric."""
    waiting, seen = [function], set()
    while waiting:
        each = waiting.pop()
        code = each if isinstance(each, CodeType) else code_of(each)
        if not code or code in seen or not is_user_file(code.co_filename):
            continue
        if has_asserts(code) or not _CHECKS.isdisjoint(code.co_names):
            return True
        seen.add(code)
        names = getattr(each, "__globals__", {})
        waiting += [name for name in map(names.get, code.co_names) if inspect.isfunction(name)]
        waiting += [part for part in code.co_consts if isinstance(part, CodeType)]
        for cell in getattr(each, "__closure__", None) or ():
            with contextlib.suppress(ValueError):  # not set yet
                waiting += filter(inspect.isfunction, [cell.cell_contents])
    return False


def _holds_up(work: Work, loop: asyncio.AbstractEventLoop | None) -> bool:
    return not work.was_read and loop in (None, work.loop) and work.is_running()


def _starter() -> FrameType | None:
    """Find the frame that asked for the work. There is none if an event loop did so itself."""
    frame: FrameType | None = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _PASSES_WORK_ON:
            break
        if module in ("asyncio.events", "driftgate.harness.blocks.run_block"):
            return None
        frame = frame.f_back
    return frame
