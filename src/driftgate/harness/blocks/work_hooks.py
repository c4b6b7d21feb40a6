"""Hooks the standard library's ways of starting work, for as long as a block runs.

Python only prints a failure that nobody reads, or drops it, and has no public way to ask for one.
The private names used here are the same from 3.9 on.
"""

from __future__ import annotations

import asyncio
import contextlib
import gc
import inspect
import multiprocessing.pool
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import wraps
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import CoroutineType
from typing import Any

from driftgate.harness.blocks.work import BlockWork, Work, code_of, may_check
from driftgate.harness.faults import Misuse
from driftgate.harness.modules import is_user_file

Call = Callable[..., Any]

_ORIGIN_FRAMES = 3


@contextlib.contextmanager
def work_watched(block: BlockWork) -> Iterator[None]:
    """Tell `block` of the work that starts within, and of coroutines that are never awaited."""
    hooks: list[tuple[Any, str, Call]] = [
        (threading, "excepthook", _thread_failed),
        (sys, "unraisablehook", _unraisable),
        (threading.Thread, "start", _start_thread),
        (ThreadPoolExecutor, "submit", _submit),
        (ProcessPoolExecutor, "submit", _submit),
        (BaseProcess, "start", _start_process),
        (multiprocessing.pool.Pool, "apply_async", _pool_call),
        (multiprocessing.pool.Pool, "map_async", _pool_call),
        (multiprocessing.pool.Pool, "starmap_async", _pool_call),
        (multiprocessing.pool.IMapIterator, "__init__", _pool_iterator),
        (asyncio.BaseEventLoop, "create_task", _create_task),
        (asyncio.BaseEventLoop, "run_in_executor", _run_in_executor),
        (asyncio.BaseEventLoop, "call_exception_handler", _callback_failed),
        (asyncio, "gather", _gather),
        (asyncio, "wait", _wait),
        (asyncio, "run_coroutine_threadsafe", _run_in_other_thread),
        (asyncio.runners, "_cancel_all_tasks", _before_run_ends),
        (warnings, "_warn_unawaited_coroutine", _never_awaited),
    ]
    with contextlib.ExitStack() as undo:
        for owner, name, hook in hooks:
            original = getattr(owner, name)
            setattr(owner, name, _hooked(hook, block, original))
            undo.callback(setattr, owner, name, original)
        undo.callback(sys.set_coroutine_origin_tracking_depth, 0)
        sys.set_coroutine_origin_tracking_depth(_ORIGIN_FRAMES)
        yield


def note_kept_coroutines(block: BlockWork) -> None:
    """Find the coroutines that were never started, and that Python has not freed yet."""
    for each in gc.get_objects():
        is_new = type(each) is CoroutineType and inspect.getcoroutinestate(each) == "CORO_CREATED"
        if is_new and _note_coroutine(block, each):
            each.close()


def _hooked(hook: Call, block: BlockWork, original: Call) -> Call:
    @wraps(original)
    def call(*args: Any, **options: Any) -> Any:
        return hook(block, original, *args, **options)

    return call


def _reading_noted(work: Work, result: object, *methods: str) -> None:
    """Mark the work as read when one of these methods of its result is called."""

    def noting(method: Call) -> Call:
        def call(*args: Any, **options: Any) -> Any:
            # `concurrent.futures.wait` peeks at exceptions, and tells nobody.
            module = sys._getframe(1).f_globals.get("__name__")
            work.was_read |= (module, method.__name__) != ("concurrent.futures._base", "exception")
            return method(*args, **options)

        return call

    for name in methods:
        setattr(result, name, noting(getattr(result, name)))


def _thread_failed(block: BlockWork, _: Call, raised: threading.ExceptHookArgs, /) -> None:
    error = raised.exc_value
    if not error or (isinstance(error, SystemExit) and not (error.code and block.raised(error))):
        return
    block.journal.add_uncaught(error)


def _unraisable(block: BlockWork, handle: Call, raised: Any, /) -> None:
    if raised.exc_value and block.journal.is_a_check(raised.exc_value):
        block.journal.add_uncaught(raised.exc_value)
    else:
        handle(raised)


def _start_thread(block: BlockWork, start: Call, thread: Any, /) -> None:
    target = getattr(thread, "_target", None) or getattr(thread, "function", thread.run)
    code = code_of(target)
    start(thread)
    # A library's own loop, such as a server's, checks nothing.
    if code and is_user_file(code.co_filename) and (work := block.start("thread", target)):
        work.is_running = thread.is_alive
        work.may_go_on = thread.daemon and not may_check(target)


def _submit(block: BlockWork, submit: Call, pool: Any, job: Any, /, *args: Any, **more: Any) -> Any:
    return _follow_across_threads(block.start("pool's job", job), submit(pool, job, *args, **more))


def _run_in_other_thread(block: BlockWork, run: Call, /, coro: Any, loop: Any) -> Any:
    return _follow_across_threads(block.start("task", coro), run(coro, loop))


def _follow_across_threads(work: Work | None, future: Any) -> Any:
    if work:
        exception = future.exception
        work.is_running = lambda: not future.done()
        work.failures = lambda: [] if future.cancelled() or not exception() else [exception()]
        _reading_noted(work, future, "result", "exception", "cancel")
    return future


def _start_process(block: BlockWork, start: Call, process: Any, /) -> None:
    target = process._target or process.run
    code = code_of(target)
    start(process)
    if code and is_user_file(code.co_filename) and (work := block.start("process", target)):
        poll = process._popen.poll
        work.is_running = lambda: poll() is None
        work.may_go_on = process.daemon and not may_check(target)
        # A script that names `exitcode` is taken to read it.
        work.failures = lambda: (
            [Misuse(f"the process that starts here exited with code {poll()}")]
            if poll() > 0 and b"exitcode" not in Path(work.path).read_bytes()
            else []
        )


def _pool_call(block: BlockWork, call: Call, pool: Any, /, *args: Any, **more: Any) -> Any:
    result = call(pool, *args, **more)
    if work := block.start("pool's job", args[0] if args else None):
        work.is_running = lambda: not result.ready()
        work.failures = lambda: [] if result._error_callback or result._success else [result._value]
        _reading_noted(work, result, "get", "successful")
    return result


def _pool_iterator(block: BlockWork, initialize: Call, source: Any, pool: Any, /) -> None:
    initialize(source, pool)
    if work := block.start("pool's job"):

        def is_untouched() -> bool:
            return bool(len(source._items) == source._index)

        work.is_running = lambda: is_untouched() and source._index != source._length
        work.failures = lambda: [value for ok, value in source._items if not ok and is_untouched()]


def _follow(work: Work | None, future: Any) -> Any:
    if work:
        work.loop = future.get_loop()
        work.is_running = lambda: not future.done()
        work.failures = lambda: [future.exception()] if future._log_traceback else []
    return future


def _create_task(block: BlockWork, create: Call, loop: Any, /, coro: Any, **more: Any) -> Any:
    return _follow(block.start("task", coro), create(loop, coro, **more))


def _run_in_executor(block: BlockWork, run: Call, loop: Any, /, *args: Any) -> Any:
    return _follow(block.start("pool's job", args[1]), run(loop, *args))


class _Gathered(list):  # type: ignore[type-arg]
    """The results of a `gather`, which know whether the script looked at them."""

    was_read = False

    def __iter__(self) -> Iterator[Any]:
        self.was_read = True
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return super().__getitem__(index)


def _gather(block: BlockWork, gather: Call, /, *jobs: Any, **options: Any) -> Any:
    future = gather(*jobs, **options)
    work = block.start("gather", jobs[0]) if jobs else None
    _follow(work, future)
    if work and options.get("return_exceptions") and not future.done():
        results, set_result = _Gathered(), future.set_result
        errors: list[BaseException] = []

        def keep(values: list[Any]) -> None:
            errors.extend(value for value in values if isinstance(value, Exception))
            results.extend(values)
            set_result(results)

        future.set_result = keep
        work.failures = lambda: [
            error for error in errors if not results.was_read or block.journal.is_a_check(error)
        ]
    return future


def _wait(block: BlockWork, wait: Call, /, *args: Any, **options: Any) -> Any:
    """To wait for the first exception is to peek at it, so its task would count as read."""
    peeks = options.get("return_when") == asyncio.FIRST_EXCEPTION
    work = block.start("wait") if peeks else None

    async def note_failed_checks(work: Work) -> Any:
        done, pending = await wait(*args, **options)
        errors = (task.exception() for task in done if not task.cancelled())
        checks = [each for each in errors if each and block.journal.is_a_check(each)]
        work.failures = lambda: checks
        return done, pending

    return note_failed_checks(work) if work else wait(*args, **options)


def _callback_failed(block: BlockWork, handle: Call, loop: Any, context: Any, /) -> None:
    error = context.get("exception")
    if error and "handle" in context and block.raised(error):
        block.journal.add_uncaught(error)
    else:
        handle(loop, context)


def _before_run_ends(block: BlockWork, cancel_all: Call, loop: Any, /) -> None:
    """`asyncio.run` cancels the tasks that are left, without a word."""
    if sys.exc_info()[1] is None:
        block.wait(loop)
    cancel_all(loop)


def _never_awaited(block: BlockWork, warn: Call, coroutine: Any, /) -> None:
    if not _note_coroutine(block, coroutine):
        warn(coroutine)


def _note_coroutine(block: BlockWork, coroutine: Any) -> bool:
    code = coroutine.cr_code
    # A library's decorator may stand between the script and the coroutine.
    made = [*(coroutine.cr_origin or ()), (code.co_filename, code.co_firstlineno)]
    path, line, *_ = next((each for each in made if is_user_file(each[0])), made[-1])
    if is_own := path == block.script or block.is_own(code):
        message = f"{coroutine.__name__}() was never awaited, so it did not run"
        block.journal.add_unfinished(message, "await it, in an `async def` block", path, line)
    return is_own
