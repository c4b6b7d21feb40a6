"""Waits for the threads and tasks that a function leaves running, whose calls are its case's."""

from __future__ import annotations

import sys
import threading
import time
import traceback

from driftgate.harness import messages
from driftgate.harness.capture.link import gateway
from driftgate.harness.modules import is_user_file
from driftgate.harness.values import event_loop

# Work that neither ends nor calls a model for so long is taken to run for ever.
_PATIENCE_S = 1.0
_PAUSE_S = 0.01


def running_user_code() -> set[object]:
    """List the other threads, and the tasks of the worker's event loop, that run user code."""
    frames, current = sys._current_frames(), threading.current_thread()
    running: set[object] = set()
    for thread in set(threading.enumerate()) - {current}:
        frame = frames.get(thread.ident or 0)
        codes = [each.f_code for each, _ in traceback.walk_stack(frame)] if frame else []
        # It may not have reached its function yet.
        function = getattr(thread, "_target", None) or getattr(thread, "function", None)
        if any(map(_is_users, [*codes, getattr(function, "__code__", None)])):
            running.add(thread)
    if event_loop.cache_info().currsize:
        import asyncio

        tasks = asyncio.all_tasks(event_loop())
        running.update(each for each in tasks if _is_users(getattr(each.get_coro(), "cr_code", 0)))
    return running


def wait_for_all_but(earlier: set[object]) -> bool:
    """Let what has started since `earlier` finish. False if some of it does not."""
    since = time.monotonic()
    while running_user_code() - earlier:
        if gateway.ask(messages.IsCalling()):
            since = time.monotonic()
        elif time.monotonic() - since > _PATIENCE_S:
            return False
        if event_loop.cache_info().currsize:
            import asyncio

            event_loop().run_until_complete(asyncio.sleep(_PAUSE_S))
        else:
            time.sleep(_PAUSE_S)
    return True


def _is_users(code: object) -> bool:
    return is_user_file(getattr(code, "co_filename", ""))
