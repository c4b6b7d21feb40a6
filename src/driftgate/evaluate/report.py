"""Builds the JSON report of `driftgate evaluate`, version 1."""

import platform
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from driftgate import __version__
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json
from driftgate.evaluate.inputs import Input, case_id
from driftgate.llm.gateway import Metered
from driftgate.results.findings import EvaluateKind, Finding
from driftgate.results.snapshot import Metric
from driftgate.scripts.blocks import BlockRun, Failure, SubcaseRun
from driftgate.scripts.metrics import Measurement, summarize
from driftgate.scripts.questions import total_usage
from driftgate.scripts.syntax import Block, Check

Report = dict[str, Json]

_NO_RANGE = {"start_line": 0, "start_column": 0}


@dataclass(frozen=True)
class CaseRun:
    """A block, and what running it gave."""

    block: Block
    run: BlockRun | None = None
    """None when the case was only listed, or the run stopped first."""
    started: float = 0.0
    duration_ms: int = 0
    calls: tuple[Metered, ...] = ()
    replay_faults: tuple[Finding, ...] = ()
    has_gaps: bool = False
    """Some of its model calls went unseen, so its cost is unknown."""
    record_path: str | None = None
    live_metrics: tuple[Metric, ...] = ()
    """Those that were worse when recorded, on an answer whose secret a replay lacks."""

    @property
    def status(self) -> str:
        if self.run is None:
            return "listed"
        return "failed" if self.run.failures else "passed"


def build_report(
    started: float,
    inputs: Sequence[Input],
    cases: Sequence[CaseRun],
    fixture: Report,
    run_findings: Sequence[Finding],
    notes: Sequence[str],
) -> Report:
    """Build the report. `fixture` holds the keys of `llm` that describe a replay or recording."""
    runs = [(case.block, case.run) for case in cases if case.run]
    findings = [
        *(finding for each in inputs for finding in each.findings),
        *(_failure_finding(block, run) for block, run in runs if run.failures),
        *(_at(case.block, fault) for case in cases for fault in case.replay_faults),
        *run_findings,
        *(Finding("notice", "warning", each) for _, run in runs for each in run.warnings),
    ]
    errors = [finding for finding in findings if finding.severity == "error"]
    broken = {error.diagnostic.location.path for error in errors if error.diagnostic.location}
    has_calls = any(case.calls or case.has_gaps for case in cases)
    llm = {"mode": "live", **fixture, **_totals(cases, "tool_calls")}
    return {
        "schema_version": 1,
        "phase": "runtime-minimal",
        "status": "failed" if errors else "ok",
        "started_at": _timestamp(started),
        "runtime": {
            "leia_version": f"driftgate {__version__}",
            "go_version": f"python{platform.python_version()}",
            "goos": sys.platform,
            "goarch": platform.machine(),
        },
        "summary": _summary(inputs, cases, findings),
        **({"llm": llm} if fixture or has_calls else {}),
        "inputs": [
            {"path": each.path, "status": "error" if each.path in broken else "ok"}
            for each in inputs
        ],
        "cases": [_case(case) for case in cases],
        "metrics": summarize(each for _, run in runs for each in run.counted_measurements),
        "findings": [finding_json(finding) for finding in findings],
        "notes": list(notes),
    }


def finding_json(finding: Finding) -> Report:
    """Write a finding under the report's keys."""
    diagnostic, details = finding.diagnostic, dict(finding.details)
    optional = {
        "fix": diagnostic.fix,
        "path": diagnostic.location and diagnostic.location.path,
        "line": diagnostic.location and diagnostic.location.line,
        "column": details.pop("column", None),
        "details": details,
    }
    head = {"kind": finding.kind, "severity": finding.severity, "message": diagnostic.message}
    return head | {key: value for key, value in optional.items() if value}


def _summary(inputs: Sequence[Input], cases: Sequence[CaseRun], findings: list[Finding]) -> Report:
    blocks = sum(len(each.blocks) for each in inputs)
    count = Counter(case.status for case in cases)
    ran = count["passed"] + count["failed"]
    return {
        "files": len(inputs),
        "parsed_files": sum(each.parsed for each in inputs),
        "evaluate_blocks": blocks,
        "cases_selected": len(cases),
        "cases_passed": count["passed"],
        "cases_failed": count["failed"],
        "cases_listed": count["listed"],
        "cases_skipped": blocks - len(cases),
        "assertions": sum(check.kind == "assert" for case in cases for check in case.block.checks),
        "duration_ms": sum(case.duration_ms for case in cases),
        "pass_rate": count["passed"] / ran if ran else 0,
        **dict.fromkeys(("agents", "tools", "models", "budgets"), 0),
        "todos": sum(finding.kind == "todo" for finding in findings),
    }


def _case(case: CaseRun) -> Report:
    block, run = case.block, case.run
    where = {"start_line": block.line, "start_column": 1}
    report: Report = {
        "case_id": case_id(block),
        "name": block.name,
        "source_path": block.path,
        "range": where,
        "status": case.status,
    }
    assertions = [_assertion(check, run) for check in block.checks if check.kind == "assert"]
    if run is None:
        return report | _filled(assertions=assertions)
    report |= {"started_at": _timestamp(case.started), "duration_ms": case.duration_ms}
    return report | _filled(
        llm=case.calls and _case_llm(case),
        metrics=_measurements(run.measurements),
        live_metrics=[
            {"name": each.name, "type": each.type, "value": each.value}
            for each in case.live_metrics
        ],
        subcases=[_subcase(subcase) for subcase in run.subcases],
        assertions=assertions,
        diagnostics=[_diagnostic(each.diagnostic, where) for each in _block_failures(run)],
        output=run.log,
    )


def _assertion(check: Check, run: BlockRun | None) -> Report:
    status = run.status_of(check) if run else "pending"
    failures = (each for each in run.failures if each.check == check) if run else ()
    return {
        "id": f"assert:{check.line}:{check.column}",
        "status": "unknown" if status == "skipped" else status,
        "range": {"start_line": check.line, "start_column": check.column},
    } | _filled(message=next((each.diagnostic.message for each in failures), check.message))


def _subcase(subcase: SubcaseRun) -> Report:
    why = subcase.diagnostic
    return {
        "case_id": subcase.id,
        "status": subcase.status,
        "started_at": _timestamp(subcase.started),
        "duration_ms": subcase.duration_ms,
    } | _filled(
        metrics=_measurements(subcase.measurements),
        diagnostics=why and [_diagnostic(why, _NO_RANGE, skipped=subcase.status == "skipped")],
    )


def _measurements(measurements: Sequence[Measurement]) -> list[Report]:
    return [
        {"name": each.name, "type": each.type, "value": each.value}
        | ({"better": each.better, "tolerance": each.tolerance} if each.better else {})
        for each in measurements
    ]


def _diagnostic(diagnostic: Diagnostic, where: Report, *, skipped: bool = False) -> Report:
    kind, severity = ("skipped", "info") if skipped else ("runtime_error", "error")
    return {"kind": kind, "severity": severity, "message": str(diagnostic), "range": where}


def _block_failures(run: BlockRun) -> list[Failure]:
    return [each for each in run.failures if each.subcase is None or each.kind == "fail_if"]


def _failure_finding(block: Block, run: BlockRun) -> Finding:
    kind: EvaluateKind
    if own := _block_failures(run):
        kind, cause, lead = "case_runtime_error", own[0].diagnostic, ""
    else:
        first, failed = run.failures[0], sum(each.status == "failed" for each in run.subcases)
        kind, cause = "eval_subcase_failure", first.diagnostic
        lead = f"{failed} of {len(run.subcases)} subcases failed, first {first.subcase}: "
    diagnostic = Diagnostic(f"{lead}{replace(cause, fix=None)}", fix=cause.fix)
    return _at(block, Finding(kind, "error", diagnostic))


def _at(block: Block, finding: Finding) -> Finding:
    """Place a finding at a block."""
    diagnostic = replace(finding.diagnostic, location=block.location)
    about = {"column": 1, "case_id": case_id(block), "case_name": block.name}
    return replace(finding, diagnostic=diagnostic, details=finding.details | about)


def _case_llm(case: CaseRun) -> Report:
    trace = f"case:{case_id(case.block)}"
    events = [
        {"type": kind, "trace_id": trace, "turn_id": f"turn:{number}", "model": call.model, **more}
        for number, call in enumerate(case.calls, 1)
        for kind, more in _events(call)
    ]
    for sequence, event in enumerate(events, 1):
        event.update(event_id=f"event:{sequence}", sequence=sequence)
    head = {"trace_ref": trace} | _filled(record_path=case.record_path)
    return head | _totals([case]) | {"events": events}


def _events(call: Metered) -> Iterator[tuple[str, Report]]:
    source = {"replay_mode": "replay" if call.replayed else "live", "provider_free": call.replayed}
    yield "turn_start", source | _filled(request_hash=call.request_hash)
    for _ in range(call.stream_events):
        yield "turn_stream", {}
    if call.error_kind:
        yield "turn_error", {"error_kind": call.error_kind}
    else:
        status = "tool_calls" if call.tool_calls else "final_answer"
        ending = {"status": status, "usage": asdict(call.usage)}
        yield "turn_end", ending | _filled(response_hash=call.response_hash)


def _totals(cases: Sequence[CaseRun], *left_out: str) -> Report:
    usage = total_usage([call for case in cases for call in case.calls])
    if any(case.has_gaps for case in cases):
        usage["cost"] = None
    return {key: value for key, value in usage.items() if key not in ("tokens", *left_out)}


def _filled(**values: Json) -> Report:
    return {key: value for key, value in values.items() if value}


def _timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
