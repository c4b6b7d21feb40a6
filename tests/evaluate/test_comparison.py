import json

import pytest

from driftgate.compare.metrics import compare_metrics
from driftgate.core.diagnostics import NoVerdict
from driftgate.evaluate.baseline_report import load_report, with_comparison
from driftgate.evaluate.views import evaluate_html, evaluate_text
from driftgate.results.block_run import Measurement
from driftgate.results.codec import encode, rebuild
from driftgate.results.migrations import migrate_snapshot
from driftgate.results.snapshot import Definition, Metric, Snapshot, Subcase
from driftgate.scripts.measurements import as_metric, summarize


def cases(pass_rate):
    return {"summary": {"pass_rate": pass_rate}}


def rate(pass_rate):
    return {"metrics": [{"name": "m", "type": "bool", "count": 20, "pass_rate": pass_rate}]}


def mean(value, **direction):
    return {"metrics": [{"name": "m", "type": "number", "count": 1, "mean": value, **direction}]}


@pytest.mark.parametrize(
    ("old", "new", "threshold", "kinds"),
    [
        (cases(1), cases(0.95), 0.05, []),
        (cases(1), cases(0.94), 0.05, ["evaluate_regression"]),
        (cases(1), {}, 0, ["evaluate_regression"]),
        (rate(1), rate(0.95), 0.05, []),
        (rate(1), rate(0.95), 0, ["evaluate_metric_regression"]),
        (rate(0), {}, 0, ["evaluate_metric_regression"]),
        (rate(1), {}, 0, ["evaluate_metric_regression"]),
        ({"metrics": None, "summary": None}, rate(0), 0, []),
        (mean(9), mean(1), 0, []),
        (mean(9), mean(8, better="higher", tolerance=1), 0, []),
        (mean(9), mean(7, better="higher", tolerance=1), 5, ["evaluate_metric_regression"]),
        (mean(9), mean(10, better="lower"), 0, ["evaluate_metric_regression"]),
        (mean(9, better="lower"), {}, 0, ["evaluate_metric_regression"]),
        ({}, mean(9, better="lower"), 0, []),
    ],
)
def test_what_regresses(old, new, threshold, kinds):
    report = with_comparison(new, old, "old.json", threshold)
    assert [finding["kind"] for finding in report["findings"]] == kinds
    assert report["status"] == ("failed" if kinds else "ok")
    for render in (evaluate_text, evaluate_html):
        assert ("evaluate_" in render(report)) == bool(kinds)


def measurements(kind, *values, **direction):
    return [Measurement("m", kind, value, **direction) for value in values]


TEN = measurements("bool", *[True] * 10)
[LOW] = measurements("number", 1, better="lower")


@pytest.mark.parametrize(
    ("old", "new", "regressed"),
    [
        (measurements("bool", True), measurements("bool", True, True, True, False), False),
        (measurements("bool", True), measurements("bool", True, False), True),
        (measurements("bool", True), [], True),
        (measurements("bool", True), measurements("string", "yes"), True),
        (measurements("bool", False), [], True),
        (TEN, TEN[:1] + measurements("nil", *[None] * 9), True),
        (TEN, TEN[:1] + measurements("string", *[""] * 9), True),
        (TEN, TEN[:8] + measurements("nil", None, None), False),
        (TEN, TEN[:1], False),
        (TEN, TEN + measurements("nil", *[None] * 9), False),
        (TEN + measurements("nil", *[None] * 9), TEN[:5] + measurements("nil", *[None] * 9), False),
        (measurements("number", 1, 1, better="lower"), [LOW, *measurements("nil", None)], True),
        ([], measurements("bool", False), False),
        (measurements("number", 9), measurements("number", 1), False),
        (measurements("number", 9), [], False),
        (measurements("number", 9), measurements("number", 8, better="higher", tolerance=1), False),
        (measurements("number", 9), measurements("number", 8.9, better="higher"), True),
        (measurements("number", 9), measurements("number", 9.1, better="lower"), True),
        (measurements("number", 9, better="higher"), measurements("number", 1), False),
        (measurements("number", 0, better="lower"), [], True),
        (measurements("string", "a"), [], False),
    ],
)
def test_run_and_evaluate_agree_on_a_metric(old, new, regressed):
    old, new = summarize(old), summarize(new)
    report = with_comparison({"metrics": new}, {"metrics": old}, "old.json", 0.25)
    snapshots = (
        Snapshot(Definition("s.py"), metrics=tuple(map(as_metric, side))) for side in (old, new)
    )
    _, violations = compare_metrics(*snapshots, 0.25)
    assert len(report["findings"]) == len(violations) == regressed


def test_the_comparison_has_every_figure():
    report = with_comparison(rate(0.5) | cases(1), rate(1), "old.json", 0.1)
    figures = {"name": "m", "type": "bool", "baseline": 1, "current": 0.5, "delta": -0.5}
    assert report["comparison"] == {
        "baseline_path": "old.json",
        "regression_threshold": 0.1,
        "summary": {
            **{"baseline_pass_rate": 0, "current_pass_rate": 1},
            **{"delta_pass_rate": 1, "regressed": False},
        },
        "metrics": [figures | {"baseline_count": 20, "current_count": 20, "regressed": True}],
    }
    assert report["findings"][0]["details"] == figures | {"threshold": 0.1}


def test_the_threshold_never_rescues_a_failed_report():
    assert with_comparison({"status": "failed"}, cases(1), "old.json", 1)["status"] == "failed"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "schema_version"),
        ([], "schema_version"),
        ({"schema_version": 2}, "schema_version"),
        ({"schema_version": 1, "summary": {"pass_rate": "high"}}, "pass_rate"),
        ({"schema_version": 1, "metrics": [{"type": "bool"}]}, "name"),
    ],
)
def test_other_json_is_no_report(project, content, message):
    with pytest.raises(NoVerdict, match=message):
        load_report(str(project.write("old.json", json.dumps(content))))


def test_a_report_as_windows_saves_it(project):
    file = project.write("old.json", '\ufeff{\r\n"schema_version": 1\r\n}\r\n')
    assert load_report(str(file)) == {"schema_version": 1}


def report_of(skipped=0, **blocks):
    """Each block has a subcase for each value, which it reports as `correct`."""
    kinds = {bool: "bool", str: "string", type(None): "nil"}
    reported = {
        name: [Measurement("correct", kinds[type(value)], value) for value in values]
        for name, values in blocks.items()
    }
    return {
        "status": "ok",
        "summary": {"pass_rate": 1, "cases_skipped": skipped},
        "cases": [
            {"case_id": f"s/{name}", "name": name, "source_path": "s.py", "status": "passed"}
            | {
                "subcases": [
                    {"case_id": f"row{n}", "status": "passed", "metrics": [vars(each)]}
                    for n, each in enumerate(values)
                ]
            }
            for name, values in reported.items()
        ],
        "metrics": summarize(each for values in reported.values() for each in values),
    }


def messages(new, old):
    report = with_comparison(new, old, "old.json", 0)
    return report["status"], [finding["message"] for finding in report["findings"]]


def test_a_block_that_fell_fails_though_another_rose():
    old, new = (
        report_of(a=[True, True], b=[False, True]),
        report_of(a=[True, False], b=[True, True]),
    )
    assert messages(new, old) == (
        "failed",
        ["a: metric correct went from 100% to 50% (allowed: 0); no longer true in row1"],
    )
    [row] = with_comparison(new, old, "old.json", 0)["comparison"]["metrics"]
    assert (row["baseline"], row["current"], row["regressed"]) == (0.75, 0.75, False)


def test_a_row_that_changed_type_is_found_among_new_rows():
    assert messages(report_of(a=[True, None, True, True]), report_of(a=[True, True])) == (
        "failed",
        ["metric correct: 1 of its 4 values is no longer a bool; no longer true in row1"],
    )


def test_a_rate_over_fewer_rows_says_so():
    assert messages(report_of(a=[True]), report_of(a=[True] * 3)) == (
        "ok",
        [
            "a: metric correct covers fewer values than in the baseline: 1, down from 3",
            "a: subcases no longer run: row1, row2",
        ],
    )


def test_only_the_cases_that_both_runs_selected_are_pooled():
    whole = report_of(a=[True, False], b=[True, True])
    assert messages(report_of(skipped=1, a=[True, False]), whole) == ("ok", [])
    assert messages(whole, report_of(skipped=1, b=[True, True])) == ("ok", [])
    assert messages(report_of(skipped=1, a=[False, False]), whole)[0] == "failed"


def test_an_earlier_comparison_leaves_nothing_behind():
    new = report_of(a=[False])
    compared = with_comparison(new, report_of(a=[True, True]), "first.json", 0)
    assert with_comparison(compared, new, "old.json", 0) == with_comparison(new, new, "old.json", 0)
    compared["findings"].append({"kind": "parse_error", "severity": "error", "message": "own"})
    assert messages(compared, new) == ("failed", ["own"])


def test_a_baseline_without_counts_of_other_types_is_read_by_its_subcases():
    def snapshot(trues, nones, others):
        values = [True] * trues + [None] * nones
        subcases = tuple(Subcase(str(n), "passed", {"m": v}) for n, v in enumerate(values[::-1]))
        metric = Metric("m", "bool", trues, 1, others=others)
        stored = encode(Snapshot(Definition("s.py"), metrics=(metric,), subcases=subcases))
        return rebuild(Snapshot, migrate_snapshot(json.loads(stored)))

    assert not compare_metrics(snapshot(5, 5, 0), snapshot(4, 5, 5), 0)[1]
    assert compare_metrics(snapshot(5, 5, 0), snapshot(4, 6, 6), 0)[1]
