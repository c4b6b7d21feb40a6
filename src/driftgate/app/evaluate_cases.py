"""Runs the cases of `driftgate evaluate`, and stops early when there is no point in going on."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from driftgate.app.evaluate_inputs import Case
from driftgate.app.evaluate_report import CaseRun
from driftgate.llm.gateway import Gateway
from driftgate.model.diagnostics import Diagnostic, Finding
from driftgate.model.redaction import Redactor
from driftgate.runner.workers.pool import WorkerPool
from driftgate.scripts.blocks import run_block


def run_cases(
    cases: Sequence[Case],
    *,
    workers: WorkerPool,
    gateway: Gateway,
    redactor: Redactor,
    parallel: int,
    timeout_s: float,
) -> tuple[list[CaseRun], Finding | None]:
    """Each case's run, in order, and why the run stopped if it did. Closes the workers."""

    def run(case: Case) -> tuple[CaseRun, Diagnostic | None]:
        session = gateway.session(case.key)
        started, clock = time.time(), time.monotonic()
        block = run_block(
            case.script,
            case.block,
            workers=workers,
            session=session,
            redactor=redactor,
            timeout_s=timeout_s,
        )
        duration_ms = round((time.monotonic() - clock) * 1000)
        calls, faults = tuple(session.calls), tuple(session.findings)
        rejection = session.rejection if block.failures else None
        return CaseRun(case, block, started, duration_ms, calls, faults), rejection

    runs = [CaseRun(case) for case in cases]
    stop = None
    threads = ThreadPoolExecutor(parallel)
    try:
        positions = {threads.submit(run, case): position for position, case in enumerate(cases)}
        for future in as_completed(positions):
            runs[positions[future]], rejection = future.result()
            if rejection:
                stop = Finding("key_rejected", "error", rejection)
                break
    except KeyboardInterrupt:
        finished = sum(each.block is not None for each in runs)
        message = f"the run was interrupted after {finished} of {len(runs)} cases"
        stop = Finding("interrupted", "error", Diagnostic(message))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        workers.close()
    return runs, stop
