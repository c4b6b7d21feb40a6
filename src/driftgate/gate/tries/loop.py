"""The loop over cases that `run`, `golden` and `evaluate` share."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext

from driftgate.core.parallel import Finished, IdleSlots, in_parallel
from driftgate.gate.recording.traffic import Traffic
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.case import CaseRunner
from driftgate.report.progress import Progress
from driftgate.results.run import CaseResult
from driftgate.runner.runtime import PlannedCase
from driftgate.runner.workers.interpreter import choose_python
from driftgate.runner.workers.pool import WorkerPool


def run_cases(
    cases: Sequence[PlannedCase],
    result_of: Callable[[CaseRunner, PlannedCase], CaseResult],
    settings: RunSettings,
    host: Host,
    traffic: Traffic,
    *,
    show_progress: bool = True,
) -> Finished[CaseResult]:
    """Get each case's result in parallel. An interrupt or a rejected key stops the rest.

    Raises NoVerdict when there is no Python for the user's code.
    """
    python = sys.executable
    if any(case.has_user_code for case in cases):
        python = choose_python(settings.python, settings.install, host.environment, host.announce)
    progress = Progress(len(cases), sys.stderr, host.environment) if show_progress else None
    with closing(WorkerPool(python, host.environment)) as workers, progress or nullcontext():
        width = 1 if traffic.in_order else settings.parallel
        gateway = traffic.gateway(host.environment, host.redactor)
        runner = CaseRunner(settings, host, gateway, workers, IdleSlots(width, len(cases)))

        def work(case: PlannedCase) -> CaseResult:
            result = result_of(runner, case)
            runner.slots.finish_item()
            if progress:
                progress.advance(result)
            return result

        return in_parallel(cases, work, width)
