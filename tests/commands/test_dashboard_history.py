"""Since when a case is as it is, over runs that went through SQLite."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.commands.dashboard.frame import LOCAL, Address, PageFrame, spent
from driftgate.commands.dashboard.run_pages import outline_page, runs_page
from driftgate.commands.dashboard.since import History
from driftgate.commands.dashboard.trends import trends
from driftgate.results.baselines import BaseCase, BaseRun
from driftgate.results.history import CaseOutcome, Outcomes, PastRun, outcomes_of, outline_of
from driftgate.results.samples import Count
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.store.database import Database
from driftgate.store.local_runs import LocalRuns, Scope
from tests.support.results import case, check, run, sampled, snapshot, stopped_run

KEY = CaseKey("support", "greeting")
GOOD, BAD = run(case()), run(case(asserts=(check(),)))
FRAME = PageFrame(Address.parse("/"), [LOCAL], LOCAL, [])


def history(letters):
    """A run for each letter. A space is a run without the case."""
    return History(
        [
            PastRun(str(n), outline_of(GOOD, ()), Outcomes({KEY: 0} if each != " " else {}, each))
            for n, each in enumerate(letters, 1)
        ]
    )


def breaks_of(past):
    return [each.first.id for each in past.stretches(KEY) if each.has_blocked]


@pytest.fixture
def runs(tmp_path):
    return LocalRuns(tmp_path / "runs.db")


def keep(runs, result, paths=("evals",), **selection):
    runs.add(result, number=runs.begin(stopped_run(), Scope(paths, **selection)))


@pytest.mark.parametrize(
    ("letters", "outcome", "since", "breaks"),
    [
        ("PPP", "passed", "1", []),
        ("PFF", "regressed", "2", ["2"]),
        ("PF F", "regressed", "2", ["2"]),
        ("PFEF", "regressed", "2", ["2"]),
        ("PEPF", "regressed", "4", ["4"]),
        ("PFEE", "errored", "3", ["2"]),
        ("PFPFF", "regressed", "4", ["4", "2"]),
        ("PF-P", "passed", "4", ["2"]),
        ("PSS", "partly", "2", []),
    ],
)
def test_since_when(letters, outcome, since, breaks):
    past = history(letters)
    latest = past.stretches(KEY)[0]
    assert (latest.outcome, latest.first.id) == (outcome, since)
    assert breaks_of(past) == breaks


@given(st.text("PFES-K ", max_size=20))
def test_every_failure_that_follows_another_result_is_a_break(letters):
    checked = [(str(n), each) for n, each in enumerate(letters, 1) if each not in "E "]
    expected = [
        n for at, (n, e) in enumerate(checked) if e == "F" and (not at or checked[at - 1][1] != e)
    ]
    assert breaks_of(history(letters))[::-1] == expected


def test_a_break_outlives_its_whole_run_and_what_is_dropped_is_announced(runs, monkeypatch):
    monkeypatch.setattr("driftgate.store.local_runs.OUTLINED_RUNS", 55)
    for result in [GOOD] * 3 + [BAD] * 54:
        runs.add(result)
    past = History(runs.history())
    broke = past.stretches(KEY)[0].first
    assert (broke.id, broke.is_kept, runs.get(4)) == ("4", False, None)
    assert broke.outcomes.of(KEY).reason == 'contains: "refund" is not in the output'
    assert "worse" in outline_page(FRAME, past.before(broke), broke)
    page = runs_page(FRAME, past)
    assert "5 older runs kept in outline" in page and "2 runs no longer kept" in page


def of_samples(*passes):
    """A run for each number of five samples that passed. The gate blocked a negative one."""
    results = (run(sampled("greeting", 5, abs(n), faults=("declined",) * (n < 0))) for n in passes)
    return History(
        [
            PastRun(str(n), outline_of(each, ()), outcomes_of(each))
            for n, each in enumerate(results, 1)
        ]
    )


@pytest.mark.parametrize(
    ("passes", "starts"),
    [
        ([5, 4, 5, 5, 3, 4, 5, 4], [1]),
        ([5, 4, 5, 5, 5, 5, 1, 2, 1, 3, 0, 2], [1, 7]),
        ([5, 5, 5, 5, 5, 2, -1, 3, 1, -1], [1, 6]),
        ([5, 5, -4, 5], [1, 3, 4]),
        ([5, 5, 5, 5, 0, 0, 0, 0, 5, 5, 5, 5], [1, 5, 9]),
        ([*[4] * 20, *[5] * 20], [1]),
    ],
)
def test_a_sampled_case_is_split_only_by_the_gates_test_or_verdict(passes, starts):
    assert [int(each.first.id) for each in of_samples(*passes).stretches(KEY)][::-1] == starts


def test_noise_alone_rarely_splits_a_history():
    rng = random.Random(1)
    runs = of_samples(*range(6)).runs
    noisy = (
        History([runs[sum(rng.random() < 0.8 for _ in range(5))] for _ in range(30)])
        for _ in range(200)
    )
    assert sum(len(each.stretches(KEY)) > 1 for each in noisy) <= 2


def test_a_case_stands_until_a_run_of_its_whole_suite_lacks_it(runs):
    other = run(case("other"))
    keep(runs, BAD)
    keep(runs, other, cases=("other",))
    keep(runs, stopped_run())
    keep(runs, run(case("far", suite="far")), paths=("elsewhere",))
    assert History(runs.history()).standing()[KEY].result.outcome == "regressed"
    keep(runs, other)
    assert KEY not in History(runs.history()).standing()


def test_sampled_cases_keep_their_counts(runs):
    runs.add(run(sampled("greeting", 5, 3), case("plain")))
    (local,) = runs.history()
    plain = CaseKey("support", "plain")
    base_runs = Database.in_memory().base_runs
    cases = [BaseCase(key, Definition("a.yaml"), True) for key in (KEY, plain)]
    summary = BaseRun("2026-01-01T00:00:00Z", "main", "c" * 40, "default", (), 6, 4, 0.0, 0)
    base_runs.add(summary, cases, {KEY: Count(3, 5)})
    (base,) = base_runs.history("default", "main")
    assert base_runs.cases(base.id) == cases
    for past in local, base:
        assert past.outcomes.of(KEY) == CaseOutcome("partly", Count(3, 5))
        assert past.outcomes.of(plain) == CaseOutcome("passed")


@pytest.mark.parametrize(
    ("cost", "spend", "said"),
    [
        (None, 0.0, "unknown"),
        (None, None, "unknown"),
        (None, 0.5, "at least $0.5000"),
        (0.0, 0.0, "nothing"),
        (2.0, 2.0, "$2.00"),
    ],
)
def test_an_unknown_cost_is_no_amount(cost, spend, said):
    assert spent(outline_of(run(case(new=snapshot(cost=cost), spend=spend)), ())) == said


def test_an_unknown_cost_breaks_the_line():
    past = [
        replace(each, outline=replace(each.outline, case_cost=cost))
        for each, cost in zip(history("PPPP").runs, (1.0, None, 2.0, None), strict=True)
    ]
    costs = trends(past)[1]
    assert [[dot.value for dot in line] for line in costs.lines] == [["$1.00"], ["$2.00"]]
    assert (costs.latest, costs.unknown) == ("unknown", 2)
