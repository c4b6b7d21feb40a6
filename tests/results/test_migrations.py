"""Findings and violations come back typed, also from format 1."""

import pytest

from driftgate.core.diagnostics import Diagnostic
from driftgate.results.changes import Comparison, Violation
from driftgate.results.codec import decode, encode, rebuild
from driftgate.results.findings import Finding
from driftgate.results.migrations import migrate_case, migrate_run


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("min_similarity: 0.2439 < 0.9", "min_similarity"),
        ("max_cost_delta: 0.020000 > 0.01", "max_cost_delta"),
        ("max_latency_delta_ms: 900 > 100", "max_latency_delta_ms"),
        ("metric min_similarity: no longer reported", "metric"),
        ("node plan: status changed from completed to skipped", "node"),
    ],
)
def test_a_violation_stored_as_text(text, limit):
    case = migrate_case({"attempts": [], "comparison": {"violations": [text]}})
    assert rebuild(Comparison, case["comparison"]).broken == (Violation(limit, text),)


@pytest.mark.parametrize(
    ("details", "cases", "index", "diff"),
    [
        ({"suite": "s", "case_id": "a", "case_ids": ["a", "b"]}, ["s:a", "s:b"], None, None),
        ({"suite": "s", "case_id": "a", "case_ids": ["a"], "assert_index": 0}, ["s:a"], 0, None),
        ({"suite": "s", "case_id": "a"}, ["s:a"], None, None),
        ({"suite": "s", "newly_failed": 9}, [], None, None),
        ({"turn": 1, "case_id": "a", "diff": "-x\n+y"}, [], None, "-x\n+y"),
    ],
)
def test_a_finding_stored_with_only_details(details, cases, index, diff):
    stored = {"kind": "notice", "severity": "info", "diagnostic": {"message": "m"}}
    finding = rebuild(
        Finding, migrate_run({"findings": [{**stored, "details": details}]})["findings"][0]
    )
    assert list(map(str, finding.cases)) == cases
    assert (finding.assert_index, finding.diff, finding.details) == (index, diff, details)


@pytest.mark.parametrize(
    "value",
    [
        Comparison(broken=(Violation("metric", "metric f1: mean fell", 0.5, 0.1, "f1"),)),
        Finding("gate_weakened", "error", Diagnostic("m"), cases=(("s", "a"),), assert_index=2),
    ],
)
def test_typed_fields_are_stored(value):
    assert decode(type(value), encode(value)) == value
