"""`run --json` and `results.json`: Binex's object, with driftgate's keys added."""

from collections.abc import Sequence
from dataclasses import asdict

from driftgate.core.values import Json
from driftgate.results.attempt import AssertResult, Sample, Sampling
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.findings import Finding
from driftgate.results.proof import Proof
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.samples import PassRate, RateChange
from driftgate.results.snapshot import CaseKey

SCHEMA_VERSION = 1


def results_json(run: RunResult) -> dict[str, Json]:
    suite = run.suites[0] if len(run.suites) == 1 else None
    findings = [_finding(finding) for finding in run.findings]
    findings += (_finding(finding, case) for case in run.cases for finding in case.findings)
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": run.verdict,
        "suite_name": suite and suite.name,
        "suite_path": suite and suite.path,
        "executed_at": run.executed_at,
        "total": len(run.cases),
        "passed": run.count("pass"),
        "failed": run.count("fail"),
        "no_baseline": run.count("no_baseline"),
        "known_failure": run.count("known_failure"),
        "total_cost": run.total_cost,
        "baseline_version": run.versions[0].id if run.versions else None,
        "base_commit": run.base_commit,
        "cases": [_case(case) for case in run.cases],
        "removed": [key._asdict() for key in run.removed],
        "findings": findings,
        "suites": [
            {"name": each.name, "path": each.path, "pass_rate": each.rate and rate_json(each.rate)}
            for each in run.suites
        ],
        "causes": [_cause_group(group) for group in run.causes],
        "proof": run.proof and proof_json(run.proof),
        "spending": run.spending and asdict(run.spending),
    }


def proof_json(proof: Proof) -> dict[str, Json]:
    def named(keys: Sequence[CaseKey]) -> list[Json]:
        return [key._asdict() for key in keys]

    culprits = [
        {
            "edits": [{**asdict(e.location), "old": e.old, "new": e.new} for e in each.edits],
            "cases": named(each.cases),
        }
        for each in proof.culprits
    ]
    return {
        **asdict(proof),
        "culprits": culprits,
        "not_the_change": named(proof.not_the_change),
        "by_chance": named(proof.by_chance),
        "unproven": named(proof.unproven),
    }


def rate_json(passes: PassRate) -> dict[str, Json]:
    return {
        **asdict(passes.count),
        "rate": passes.count.rate,
        "interval": list(passes.interval),
        "min_pass_rate": passes.floor,
        "gates_single_cases": passes.gates_single_cases,
        "change": _rate_change(passes.change),
        "tags": [
            {"name": tag.name, **asdict(tag.count), "change": _rate_change(tag.change)}
            for tag in passes.tags
        ],
    }


def single_run_json(run: RunResult) -> dict[str, Json]:
    """Build the object that `golden --json` prints."""
    (case,) = run.cases
    snapshot = case.attempt.snapshot
    return {
        "run_id": case.run_id,
        "run_status": snapshot.status,
        "baseline_run_id": case.baseline and case.baseline.run_id,
        "node_errors": [{"node": n.id, "error": n.error} for n in snapshot.nodes if n.error],
        "divergences": [violation.text for violation in case.changes.broken],
        "passed": run.verdict == "pass",
        "error": case.error and case.error.message,
        "outputs": {node.id: node.value for node in snapshot.nodes},
    }


def _case(case: CaseResult) -> dict[str, Json]:
    return {
        "suite": case.key.suite,
        "case_id": case.key.case_id,
        "verdict": case.verdict,
        "run_id": case.run_id,
        "baseline_run_id": case.baseline and case.baseline.run_id,
        "similarity": case.changes.similarity,
        "cost_delta": case.changes.cost_delta,
        "latency_delta_ms": case.changes.latency_delta_ms,
        "violated_thresholds": [violation.text for violation in case.changes.broken],
        "assert_results": [_assert(result) for result in case.attempt.asserts],
        "error": case.error and case.error.message,
        "flaky": case.flaky,
        "tries": len(case.attempts),
        "tags": list(case.definition.tags),
        **({"description": case.description} if case.description else {}),
        "changes": [asdict(change) for change in case.changes.changes],
        "samples": case.sampling and _sampling(case.sampling),
        "cause": case.cause and _cause(case.cause),
    }


def _assert(result: AssertResult) -> dict[str, Json]:
    optional = {"turn": result.turn, "score": result.score, "critical": result.critical or None}
    return {
        "assert_index": result.index,
        "type": result.type,
        "status": result.status,
        "reason": result.reason,
        **{key: value for key, value in optional.items() if value is not None},
    }


def _sampling(sampling: Sampling) -> dict[str, Json]:
    return {
        **asdict(sampling.count),
        "baseline": sampling.baseline and asdict(sampling.baseline),
        "further": asdict(sampling.further_count),
        "undrawn": sampling.undrawn,
        "faults": list(sampling.faults),
        "scores": [asdict(score) for score in sampling.scores],
        "failures": [_failed(s) for s in sampling.drawn if not s.passed],
    }


def _failed(sample: Sample) -> dict[str, Json]:
    attempt, comparison = sample.attempt, sample.comparison
    error = attempt.error or (comparison and comparison.error)
    return {
        "sample": sample.number,
        "assert_results": [_assert(each) for each in attempt.asserts if each.status != "passed"],
        "violated_thresholds": [each.text for each in comparison.broken] if comparison else [],
        "error": error and error.message,
    }


def _rate_change(change: RateChange | None) -> dict[str, Json] | None:
    if change is None:
        return None
    return {**asdict(change), "change": change.change, "interval": list(change.interval)}


def _cause(cause: Cause) -> dict[str, Json]:
    return {
        "kind": cause.kind,
        "part": cause.part,
        "name": cause.name or None,
        "path": cause.location and cause.location.path,
        "line": cause.location and cause.location.line,
        "other_places": list(cause.other_places),
        "call": None if cause.call is None else cause.call + 1,
    }


def _cause_group(group: CauseGroup) -> dict[str, Json]:
    return {
        **_cause(group.cause),
        "old": group.cause.old,
        "new": group.cause.new,
        "edits": [{"old": old, "new": new} for old, new in group.cause.edits],
        "regressed": [key._asdict() for key in group.regressed],
        "changed": [key._asdict() for key in group.changed],
    }


def _finding(finding: Finding, case: CaseResult | None = None) -> dict[str, Json]:
    diagnostic = finding.diagnostic
    location = diagnostic.location or (case.location if case else None)
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "message": diagnostic.message,
        "path": location and location.path,
        "line": location and location.line,
        "fix": diagnostic.fix,
        "details": {**finding.details, **(case.key._asdict() if case else {})},
    }
