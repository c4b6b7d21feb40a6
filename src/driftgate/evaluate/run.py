"""`driftgate evaluate`: finds scripts, runs their blocks in the gate's loop, and reports."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.evaluate import shape
from driftgate.evaluate.inputs import case_id, find_inputs, slug
from driftgate.evaluate.report import CaseRun, Report, build_report
from driftgate.gate.recording.fixture_file import write_fixture
from driftgate.gate.recording.traffic import Traffic, open_traffic
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.loop import run_cases
from driftgate.results.findings import Finding, StopKind
from driftgate.results.run import CaseResult
from driftgate.runner.runtime import Runtime
from driftgate.scripts.blocks import BlockRun, Failure, run_block
from driftgate.scripts.metrics import as_metric, summarize
from driftgate.scripts.plan import plan_block
from driftgate.scripts.syntax import Block

_MAX_SLUG = 100  # a file's name has a limit; its number keeps it distinct


class Evaluation:
    """The blocks whose name, path or id holds `filter`. They are only listed until `run`."""

    def __init__(self, settings: RunSettings, host: Host, filter: str, *, list_only: bool) -> None:
        self._settings, self._host, self._filter = settings, host, filter
        self._started = time.time()
        self._inputs = find_inputs(settings.paths)
        self._cases = [
            CaseRun(block)
            for each in self._inputs
            for block in each.blocks
            if any(filter in name for name in (block.name, block.path, case_id(block)))
        ]
        self._findings = [] if self._cases else [self._no_cases()]
        self._results: list[CaseResult] = []
        self._traffic: Traffic | None = None  # stays so when nothing is to run
        if self._cases and not list_only:
            self._traffic = open_traffic(
                settings,
                host.redactor,
                partial=bool(filter),
                command="evaluate",
                suite_files={each.path: each.path for each in self._inputs if each.blocks},
            )

    def selects(self, case: shape.Case) -> bool:
        """Say whether a case of an earlier report is within this run's paths and filter.

        A script that is gone was not passed over, wherever it was.
        """
        path = Path(case.source_path)
        named = (Path(each).resolve() for each in self._settings.paths)
        is_within = not path.is_file() or any(map(path.resolve().is_relative_to, named))
        names = case.name, case.source_path, case.case_id
        return is_within and any(self._filter in name for name in names)

    def run(self) -> None:
        """Try each case once, with no baseline. Raises NoVerdict when there is no usable Python."""
        if self._traffic is None:
            return
        tried: dict[int, CaseRun] = {}

        def observe(position: int, block: Block, runtime: Runtime) -> BlockRun:
            started, clock, session = time.time(), time.monotonic(), runtime.session
            run = run_block(block, runtime)
            duration_ms = round((time.monotonic() - clock) * 1000)
            calls, faults = tuple(session.calls), tuple(session.findings)
            tried[position] = CaseRun(
                block, run, started, duration_ms, calls, faults, bool(session.gaps())
            )
            if session.rejection:  # the case that stops the run gets no result from the loop
                self._cases[position] = tried[position]
            return run

        finished = run_cases(
            [plan_block(case.block, partial(observe, n)) for n, case in enumerate(self._cases)],
            self._settings,
            self._host,
            self._traffic,
            show_progress=False,
        )
        for position, result in finished.results.items():
            self._results.append(result)
            case = _with_error(tried.get(position, self._cases[position]), result)
            self._cases[position] = _with_live_metrics(case, result)
        if finished.stop:
            kind: StopKind = "interrupted" if finished.interrupted else "key_rejected"
            self._findings.append(Finding(kind, "error", finished.stop))

    def finish(self, *, update_golden: bool) -> Report:
        """Save what was recorded, and build the report. Raises NoVerdict if a write fails."""
        traffic, replay, record = self._traffic, self._settings.replay, self._settings.record
        notes = [f"only cases that match {self._filter!r}"] if self._filter else []
        fixture: Report = {}
        if traffic is None:
            notes.append("nothing was run, and no fixture or baseline was touched")
        elif replayer := traffic.replayer:
            self._findings = self._findings or traffic.unused_calls()
            notes.append(f"replayed {replay}")
            fixture = {
                "mode": "replay",
                "replay_path": replay,
                "loaded_turns": replayer.loaded,
                "replayed_turns": replayer.replayed,
                "remaining_turns": replayer.remaining,
            }
        elif record and self._findings:
            notes.append(f"the run stopped early, so {record} was left as it was")
        elif record:
            self._save_recording(Path(record), traffic)
            notes.append(f"recorded {record}")
            fixture = {
                "mode": "update_golden" if update_golden else "record",
                "record_path": record,
                "golden_updated": update_golden,
                "recorded_turns": len(traffic.recorded()),
            }
        findings = [*self._findings, *(traffic.findings() if traffic else ())]
        return build_report(self._started, self._inputs, self._cases, fixture, findings, notes)

    def _no_cases(self) -> Finding:
        if any(each.blocks for each in self._inputs):
            message = f"no case matches the filter {self._filter!r}"
            fix = "`driftgate evaluate --list` shows the names, paths and ids"
        else:
            message = f"no case was found in {', '.join(self._settings.paths)}"
            fix = 'put `@evaluate("a name")` on a function that takes `ev`, in a .py file'
        return Finding("no_cases", "error", Diagnostic(message, fix=fix))

    def _save_recording(self, path: Path, traffic: Traffic) -> None:
        """Write the fixture, and a copy of each case's own turns in place of the older copies."""
        ran = {case.block.key for case in self._cases} if self._filter else None
        self._findings = traffic.save(str(path), ran, self._results, leia=True)
        if errors := [each for each in self._findings if each.severity == "error"]:
            raise NoVerdict(errors[0].diagnostic)
        folder = path.with_suffix(".cases")
        try:
            for older in folder.glob("[0-9][0-9][0-9]*-*.records.json"):
                older.unlink()
        except OSError as error:
            message = f"cannot replace the per-case copies: {error.strerror}"
            raise no_verdict(message, Location(str(folder))) from error
        for position, case in enumerate(self._cases):
            if case.calls:
                copy = folder / f"{position + 1:03}-{slug(case.block)[:_MAX_SLUG]}.records.json"
                write_fixture(copy, traffic.recorded(case.block.key))
                self._cases[position] = replace(case, record_path=copy.as_posix())


def _with_live_metrics(case: CaseRun, result: CaseResult) -> CaseRun:
    """Keep the metrics for which the loop took a recording's value over the replay's own."""
    summaries = summarize(case.run.counted_measurements if case.run else ())
    own = {(each.name, each.type): each.value for each in map(as_metric, summaries)}
    settled = result.attempt.snapshot.metrics
    live = (each for each in settled if own.get((each.name, each.type), each.value) != each.value)
    return replace(case, live_metrics=tuple(live))


def _with_error(case: CaseRun, result: CaseResult) -> CaseRun:
    """Fail a case for an error that only the loop saw, such as a bug in driftgate."""
    error = result.attempt.error
    if not error or case.status == "failed" or (case.run and case.replay_faults):
        return case  # a replay fault is a finding of its own
    return replace(case, run=replace(case.run or BlockRun(), failures=(Failure("error", error),)))
