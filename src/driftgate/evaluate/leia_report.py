"""Renders a run of scripts as version 1 of Leia's JSON report."""

import platform
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from driftgate import __version__
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json
from driftgate.evaluate.selection import Selection, case_id
from driftgate.results.block_run import BlockCall, BlockFailure, BlockRun, Measurement, SubcaseRun
from driftgate.results.findings import EvaluateKind, Finding, StopCause, StopKind
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import total_cost
from driftgate.scripts.measurements import as_metric, summarize
from driftgate.scripts.syntax import Block

Report = dict[str, Json]

_STOPS: dict[StopCause, StopKind] = {"signal": "interrupted", "refusal": "key_rejected"}
_NO_RANGE = {"start_line": 0, "start_column": 0}
_TOKEN_KEYS = "input_tokens", "output_tokens"
_COUNTED_KEYS = "turns", *_TOKEN_KEYS, "latency_ms", "tool_calls", "stream_events", "errors"


@dataclass(frozen=True)
class FixtureUse:
    """What the report says of a replay or a recording."""

    keys: Report = field(default_factory=dict)
    """Of `llm`."""
    notes: Sequence[str] = ()
    copies: Mapping[CaseKey, str] = field(default_factory=dict)
    """The file of each case's own turns."""


def leia_report(run: RunResult, selection: Selection, fixture: FixtureUse) -> Report:
    """Render a run. A selected block that it has no result for is `listed`."""
    inputs, blocks = selection.inputs, selection.blocks
    results = {case.key: case for case in run.cases}
    runs = {case.key: _block_run(case) for case in run.cases}
    findings = [
        *(finding for each in inputs for finding in each.findings),
        *(_failure_finding(blocks[key], each) for key, each in runs.items() if each.failures),
        *(_at(blocks[case.key], fault) for case in run.cases for fault in case.findings),
        *(replace(each, kind=_STOPS[each.stop]) if each.stop else each for each in run.findings),
    ]
    errors = [finding for finding in findings if finding.severity == "error"]
    broken = {error.diagnostic.location.path for error in errors if error.diagnostic.location}
    has_calls = any(each.calls or each.has_unseen_calls for each in runs.values())
    llm = {"mode": "live", **fixture.keys, **_totals(list(runs.values()))}
    del llm["tool_calls"]
    cases = [
        _case(block, results.get(key), fixture.copies.get(key)) for key, block in blocks.items()
    ]
    notes = [f"only cases that match {selection.filter!r}"] if selection.filter else []
    return {
        "schema_version": 1,
        "phase": "runtime-minimal",
        "status": "failed" if errors else "ok",
        "started_at": _timestamp(datetime.fromisoformat(run.executed_at).timestamp()),
        "runtime": {
            "leia_version": f"driftgate {__version__}",
            "go_version": f"python{platform.python_version()}",
            "goos": sys.platform,
            "goarch": platform.machine(),
        },
        "summary": _summary(selection, cases, findings),
        **({"llm": llm} if fixture.keys or has_calls else {}),
        "inputs": [
            {"path": each.path, "status": "error" if each.path in broken else "ok"}
            for each in inputs
        ],
        "cases": cases,
        "metrics": summarize(each for own in runs.values() for each in own.counted_measurements),
        "findings": [finding_json(finding) for finding in findings],
        "notes": [*notes, *fixture.notes],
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


def _block_run(case: CaseResult) -> BlockRun:
    """Give a case's run, with any error that only the gate saw, such as a bug in driftgate."""
    run, error = case.attempt.block or BlockRun(), case.attempt.error
    if error and not run.failures and not case.findings:  # a replay fault is a finding of its own
        return replace(run, failures=(BlockFailure("error", error),))
    return run


def _summary(selection: Selection, cases: Sequence[Report], findings: list[Finding]) -> Report:
    inputs = selection.inputs
    blocks = sum(len(each.blocks) for each in inputs)
    count = Counter(case["status"] for case in cases)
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
        "assertions": sum(len(case.get("assertions", ())) for case in cases),
        "duration_ms": sum(case.get("duration_ms", 0) for case in cases),
        "pass_rate": count["passed"] / ran if ran else 0,
        **dict.fromkeys(("agents", "tools", "models", "budgets"), 0),
        "todos": sum(finding.kind == "todo" for finding in findings),
    }


def _case(block: Block, result: CaseResult | None, record_path: str | None) -> Report:
    run = _block_run(result) if result else None
    where = {"start_line": block.line, "start_column": 1}
    report: Report = {
        "case_id": case_id(block),
        "name": block.name,
        "source_path": block.path,
        "range": where,
        "status": "listed" if run is None else "failed" if run.failures else "passed",
    }
    assertions = list(_assertions(block, run))
    if result is None or run is None:
        return report | _filled(assertions=assertions)
    report |= {"started_at": _timestamp(run.started), "duration_ms": run.duration_ms}
    # The gate takes a recording's metric where it is worse, as a replay may lack a secret.
    own = set(map(as_metric, summarize(run.counted_measurements)))
    live = (each for each in result.attempt.snapshot.metrics if each not in own)
    return report | _filled(
        llm=run.calls and _case_llm(block, run, record_path),
        metrics=_measurements(run.measurements),
        live_metrics=[{"name": m.name, "type": m.type, "value": m.value} for m in live],
        subcases=[_subcase(subcase) for subcase in run.subcases],
        assertions=assertions,
        diagnostics=[_diagnostic(each.diagnostic, where) for each in _block_failures(run)],
        output=result.attempt.log,
    )


def _assertions(block: Block, run: BlockRun | None) -> Iterator[Report]:
    for position, check in enumerate(block.checks):
        if check.kind == "assert":
            status = run.status_of(position) if run else "pending"
            failures = (each for each in run.failures if each.check == position) if run else ()
            yield {
                "id": f"assert:{check.line}:{check.column}",
                "status": "unknown" if status == "skipped" else status,
                "range": {"start_line": check.line, "start_column": check.column},
            } | _filled(message=next((e.diagnostic.message for e in failures), check.message))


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


def _block_failures(run: BlockRun) -> list[BlockFailure]:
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
    where = cause.location or block.location
    details = {"cause": {"message": lead + cause.message, "path": where.path, "line": where.line}}
    return _at(block, Finding(kind, "error", diagnostic, details))


def _at(block: Block, finding: Finding) -> Finding:
    """Place a finding at a block."""
    diagnostic = replace(finding.diagnostic, location=block.location)
    about = {"column": 1, "case_id": case_id(block), "case_name": block.name}
    return replace(finding, diagnostic=diagnostic, details=finding.details | about)


def _case_llm(block: Block, run: BlockRun, record_path: str | None) -> Report:
    trace = f"case:{case_id(block)}"
    events = [
        {"type": kind, "trace_id": trace, "turn_id": f"turn:{number}", "model": call.model, **more}
        for number, call in enumerate(run.calls, 1)
        for kind, more in _events(call)
    ]
    for sequence, event in enumerate(events, 1):
        event.update(event_id=f"event:{sequence}", sequence=sequence)
    head = {"trace_ref": trace} | _filled(record_path=record_path)
    return head | _totals([run]) | {"events": events}


def _events(call: BlockCall) -> Iterator[tuple[str, Report]]:
    source = {"replay_mode": "replay" if call.replayed else "live", "provider_free": call.replayed}
    yield "turn_start", source | _filled(request_hash=call.request_hash)
    for _ in range(call.usage["stream_events"]):
        yield "turn_stream", {}
    if call.error_kind:
        yield "turn_error", {"error_kind": call.error_kind}
    else:
        status = "tool_calls" if call.usage["tool_calls"] else "final_answer"
        usage = {key: call.usage[key] for key in (*_TOKEN_KEYS, "cost", "latency_ms")}
        ending = {"status": status, "usage": usage}
        yield "turn_end", ending | _filled(response_hash=call.response_hash)


def _totals(runs: Sequence[BlockRun]) -> Report:
    usages = [call.usage for run in runs for call in run.calls]
    is_known = not any(run.has_unseen_calls for run in runs)
    cost = total_cost(each["cost"] for each in usages) if is_known else None
    return {key: sum(each[key] for each in usages) for key in _COUNTED_KEYS} | {"cost": cost}


def _filled(**values: Json) -> Report:
    return {key: value for key, value in values.items() if value}


def _timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
