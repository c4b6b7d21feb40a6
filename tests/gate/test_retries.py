import pytest

from tests.gate.helpers import findings, record_base, scripted, verdicts, write_suite
from tests.support.model_server import Reply

PRICED = {"agent": "llm://openai/m", "config": {"price": {"input": 1000, "output": 0}}}
CALL_COSTS = 0.01  # ten input tokens


def test_a_case_fails_only_if_every_try_does_and_every_try_is_paid_and_kept(project, model):
    model.answer = scripted(
        shaky=["wrong", "wrong", "right"], broken=["wrong"], safety=["wrong", "right"]
    )
    cases = {"steady": {}, "shaky": {}, "broken": {}, "safety": {"confirm": 0}}
    write_suite(project, PRICED, cases, confirm=2)

    live = project.run("run", "--json", "--out", "out", "--parallel", 4, expect=1)

    def tries(outcome):
        return {k: (c["verdict"], c["tries"], c["flaky"]) for k, c in outcome.cases.items()}

    assert tries(live) == {
        "steady": ("no_baseline", 1, False),
        "shaky": ("no_baseline", 3, True),
        "broken": ("fail", 3, False),
        "safety": ("fail", 1, False),
    }
    assert len(model.requests) == 8
    assert live.json["total_cost"] == pytest.approx(8 * CALL_COSTS)
    summary = (project.path / "out/summary.md").read_text()
    assert "25% on the first try (1 of 4; 95% interval 4.6% to 69.9%)" in summary
    assert "failed all 3 tries" in summary

    assert tries(project.run("reproduce", "out", "--json", expect=1)) == tries(live)
    assert len(model.requests) == 8


def test_a_broken_threshold_and_a_crash_are_tried_again_too(project, model):
    write_suite(project, model.url, {"a": {}, "b": {}}, confirm=1, thresholds={"min_similarity": 1})
    model.answer = scripted()
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.answer = scripted(a=["right, mostly", "right"], b=[Reply(status=400), "right"])

    cases = project.run("run", "--json", expect=0).cases.values()

    assert [(c["verdict"], c["flaky"], c["similarity"]) for c in cases] == [("pass", True, 1)] * 2


def test_retries_cannot_hide_a_broad_decline_from_a_run_or_from_its_shards(project, model):
    names = [f"c{number}" for number in range(20)]
    write_suite(project, model.url, {name: {} for name in names}, confirm=1)
    record_base(project, {name: name not in names[-2:] for name in names}, confirm=1)

    def run(stumbling, *flags, expect):
        model.answer = scripted(**{name: ["wrong", "right"] for name in names[:stumbling]})
        return project.run("run", *flags, expect=expect)

    said = " ".join(run(6, expect=0).stdout.split())
    assert "6 cases newly failed, 2 newly passed; not enough to show an overall decline" in said

    whole = run(14, "--json", expect=1)
    (decline,) = findings(whole, "suite_declined")
    assert whole.json["failed"] == 0
    assert decline["message"] == (
        "s declined: 14 cases newly failed their first try, 2 newly passed; unlikely to be chance"
    )
    assert decline["details"]["p_value"] == pytest.approx((1 + 16 + 120 / 2) / 2**16)

    for index in 1, 2:
        run(14, "--shard", f"{index}/2", "--out", f"shard-{index}", expect=0)
    merged = project.run("merge", "shard-1", "shard-2", "--json", expect=1)
    assert findings(merged, "suite_declined") == [decline]


def test_many_retries_with_no_record_to_test_them_against_are_announced(project, model):
    names = [f"c{number}" for number in range(7)]
    write_suite(project, model.url, {name: {} for name in names}, confirm=1)
    model.answer = scripted(**{name: ["wrong", "right"] for name in names})

    (notice,) = findings(project.run("run", "--json", expect=0), "notice")

    assert notice["message"].startswith("7 cases of s passed only on a retry")


def test_a_known_failure_runs_once_and_blocks_only_by_an_error(project, model):
    cases = {"easy": {}, "hard": {}, "solved": {}}
    write_suite(project, model.url, cases, confirm=1, known_failing=["hard", "solved"])
    model.answer = scripted(hard=["wrong"])

    outcome = project.run("run", "--json", expect=0)

    assert verdicts(outcome) == {
        "easy": "no_baseline",
        "hard": "known_failure",
        "solved": "no_baseline",
    }
    assert outcome.cases["hard"]["tries"] == 1
    assert [f["details"]["case_id"] for f in findings(outcome, "now_passing")] == ["solved"]

    project.run("bless", expect=0)

    model.answer = scripted(hard=[Reply(status=400)], solved=["wrong"])
    outcome = project.run("run", "--json", "--weakened", "fail", expect=1)
    assert verdicts(outcome) == {"easy": "pass", "hard": "fail", "solved": "fail"}
    assert findings(outcome, "gate_weakened") == []
    assert outcome.cases["hard"]["baseline_run_id"] is None
