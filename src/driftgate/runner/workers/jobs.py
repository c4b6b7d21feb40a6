"""Runs one job in a worker, and words what came of it."""

import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from driftgate.core.container import refused_advice
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.files import display_path
from driftgate.core.values import Json
from driftgate.runner.workers.log import CappedLog
from driftgate.runner.workers.process import WorkerLost, WorkerProcess
from driftgate.runner.workers.result import WorkerResult, fault_location, time_out

Answerer = Callable[[Json, Callable[[Json], None]], Json]
"""Answers a worker's question. It may send events through its second argument first."""

_STACK_FRAME = re.compile(r'^  File "(.+)", line (\d+) in ', re.MULTILINE)


def run_job(
    process: WorkerProcess,
    job: Json,
    timeout_s: float,
    deadline: float,
    answerer: Answerer | None = None,
) -> tuple[WorkerResult, bool]:
    """Return a job's result, and whether the worker can take another."""

    def answer(question: Json) -> None:
        def send(kind: str, value: Json) -> None:
            process.send({"id": question["id"], "kind": kind, "value": value})

        if answerer:
            send("answer", answerer(question["question"], lambda event: send("event", event)))

    def on_question(question: Json) -> None:
        threading.Thread(target=answer, args=(question,), daemon=True).start()

    log = CappedLog()
    started = time.monotonic()
    try:
        outcome = process.exchange(job, log, deadline - started, on_question)
    except (TimeoutError, WorkerLost) as ending:
        latency_ms = round((time.monotonic() - started) * 1000)
        timed_out = isinstance(ending, TimeoutError)
        process.read_output(log)
        if timed_out:
            error = time_out(timeout_s, _stuck_at(process))
        else:
            error = Diagnostic(f"the Python process {ending} before the code finished")
        return WorkerResult(None, error, log.text(), timed_out, latency_ms), False
    fault = outcome.get("fault")
    advice = refused_advice("localhost") if fault and fault["was_refused"] else ""
    raised = fault and Diagnostic(fault["message"] + advice, fault_location(fault), fault["fix"])
    result = WorkerResult(
        outcome.get("value"), raised, log.text(), False, outcome.get("latency_ms", 0)
    )
    return result, outcome.get("reusable", True)


def _stuck_at(process: WorkerProcess) -> Location | None:
    """The innermost line of the user's own code in the worker's main thread."""
    stacks = CappedLog()
    process.dump_stacks()
    process.read_output(stacks)
    main_thread = stacks.text().rpartition("(most recent call first)")[2]
    for name, line in _STACK_FRAME.findall(main_thread):
        path = Path(name.encode().decode("unicode_escape", errors="replace"))
        if path.is_relative_to(Path.cwd()) and not {"site-packages", "harness"} & set(path.parts):
            return Location(display_path(path), int(line))
    return None
