"""results.json, junit.xml and annotations."""

from xml.etree import ElementTree

import pytest

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.report.annotations import annotations, binex_annotations, command
from driftgate.report.junit import junit_xml
from driftgate.report.results_json import results_json
from driftgate.results.run import RunContext
from tests.report.reading import parse_annotation
from tests.support.results import case, check, eventful_run, finding, run, snapshot, stopped_run


def test_results_of_one_suite():
    results = results_json(run(case(asserts=(check(),), similarity=0.5)))
    assert (results["suite_name"], results["suite_path"]) == ("support", "evals/support.yaml")
    assert (results["schema_version"], results["verdict"]) == (1, "fail")
    assert results["cases"] == [
        {
            "suite": "support",
            "case_id": "greeting",
            "verdict": "fail",
            "run_id": "run-1",
            "baseline_run_id": "run-0",
            "similarity": 0.5,
            "cost_delta": 0.0,
            "latency_delta_ms": 0,
            "violated_thresholds": [],
            "assert_results": [
                {
                    "assert_index": 0,
                    "type": "contains",
                    "status": "failed",
                    "reason": '"refund" is not in the output',
                }
            ],
            "error": None,
            "flaky": False,
            "tries": 1,
            "tags": [],
            "changes": [],
            "samples": None,
            "cause": None,
        }
    ]


def test_results_of_several_suites():
    results = results_json(eventful_run())
    assert results["suite_name"] is results["suite_path"] is None
    counts = [results[key] for key in ("total", "passed", "failed", "no_baseline", "known_failure")]
    assert counts == [14, 7, 5, 1, 1]
    mismatch = results["findings"][-1]
    assert (mismatch["kind"], mismatch["line"]) == ("llm_replay_mismatch", 50)
    assert mismatch["details"]["case_id"] == "opening-hours"


@pytest.mark.parametrize(
    ("result", "failures", "errors"),
    [
        (run(case()), "0", "0"),
        (stopped_run(), "0", "1"),
        (run(verdict="error"), "0", "1"),
        (run(case(), verdict="error"), "0", "1"),
        (run(case(), findings=(finding("suite_declined", "error", "fell"),)), "1", "0"),
        (run(case(), findings=(finding("gate_weakened", "warning", "looser"),)), "0", "0"),
    ],
)
def test_junit_is_red_exactly_when_the_run_is(result, failures, errors):
    root = ElementTree.fromstring(junit_xml(result).encode())
    assert (root.get("failures"), root.get("errors")) == (failures, errors)


def test_a_command_is_escaped():
    assert command("error", "50%\nof a:b", Location("a,b.yaml", 3), "x:y") == (
        "::error file=a%2Cb.yaml,line=3,title=x%3Ay::50%25%0Aof a:b"
    )
    assert command("warning", "plain") == "::warning::plain"


def places(result):
    return [(item["file"], item["line"]) for item in map(parse_annotation, annotations(result))]


def test_paths_start_at_the_repository():
    result = run(case(asserts=(check(),)), context=RunContext(working_directory="services/bot"))
    assert places(result) == [("services/bot/evals/support.yaml", "14")]


def test_a_row_is_annotated_in_its_dataset():
    row = case(new=snapshot(path="evals/tickets.csv"), asserts=(check(),), line=7)
    assert places(run(row)) == [("evals/tickets.csv", "7")]


def test_a_crash_elsewhere_is_annotated_at_its_case():
    result = run(case(error=Diagnostic("boom", Location("../lib/client.py", 9))))
    assert places(result) == [("evals/support.yaml", "10")]
    assert annotations(result)[0].endswith("::../lib/client.py:9: boom")


def test_one_case_does_not_use_up_the_annotations():
    noisy = case("noisy", asserts=tuple(check(line=line) for line in range(100, 120)))
    lines = annotations(run(noisy, case("quiet", asserts=(check(),))))
    assert len(lines) == 10
    assert "title=quiet regressed" in lines[1]


def test_a_warning_is_left_for_the_action():
    findings = tuple(finding("gate_weakened", "warning", "looser", 3) for _ in range(30))
    lines = annotations(run(case(), findings=findings))
    assert len(lines) == 9
    assert "22 more warnings" in lines[-1]


def test_binex_format_annotates_a_run_that_is_red_though_no_case_fails():
    fell = run(case(), findings=(finding("suite_declined", "error", "it fell"),))
    (line,) = binex_annotations(fell)
    assert line.startswith("::error ") and "::it fell" in line


def test_binex_format():
    assert binex_annotations(
        run(case("a", asserts=(check(reason="no"),)), case("b", old=None))
    ) == [
        "::error file=evals/support.yaml,title=a::contains failed: no",
        "::warning file=evals/support.yaml,title=b::no baseline to compare with",
    ]
