"""What all surfaces say, and in which order."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from driftgate.core.diagnostics import Diagnostic
from driftgate.report import case_text, figures, formats
from driftgate.report.annotations import annotations
from driftgate.report.html import html_report
from driftgate.report.junit import junit_xml
from driftgate.report.listings import version_summary
from driftgate.report.markdown import job_summary, pr_comment
from driftgate.report.sections import Sections
from driftgate.results.attempt import Attempt
from driftgate.results.baselines import Version
from driftgate.results.changes import Violation
from driftgate.results.run import Commands, PairedTest
from driftgate.results.snapshot import Snapshot
from driftgate.results.spending import Spending
from tests.report.reading import on_every_page, terminal_text
from tests.support.results import (
    VERSION,
    case,
    check,
    eventful_run,
    finding,
    run,
    snapshot,
    stopped_run,
)

DRIFTED = {"broken": (Violation("min_similarity", "min_similarity: 0.5000 < 0.85", 0.5, 0.85),)}
CRASHED = {"error": Diagnostic("boom")}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("terminal.txt", terminal_text),
        ("comment.md", lambda result: pr_comment(result, report_url="https://example.com/report")),
        ("annotations.txt", lambda result: "\n".join(annotations(result)) + "\n"),
        ("junit.xml", junit_xml),
    ],
)
def test_the_whole_text(name, write):
    """After a change that is meant, run with UPDATE_EXPECTED=1 and review the files."""
    expected = Path(__file__).parent / "expected" / name
    if os.environ.get("UPDATE_EXPECTED"):
        expected.write_text(write(eventful_run()), encoding="utf-8")
    assert write(eventful_run()) == expected.read_text(encoding="utf-8")


@on_every_page
def test_reading_order(read):
    text = read(eventful_run())
    position = 0
    for phrase in (
        "Failed: 3 of 14 cases regressed",
        "2 errored",
        "It offers credit, not the money back.",
        "no longer calls find_order",
        "a full refund",
        "store credit",
        "newly failing: T-17 (correct), T-42 (correct)",
        "looking up cart 77",
        "the request differs from the recorded one",
        "min_similarity fell from 0.9 to 0.85",
        "92% → 88%",
        "5d41402abc4b, blessed by tester on 2026-03-01 09:30 UTC (main, commit b0b0b0b)",
    ):
        position = text.index(phrase, position)
    for phrase in (
        *("warranty", "7 of 13; 95% interval", "/driftgate accept a1b2c3d", "now passes"),
        *("also fails on the base", "inputs changed", "renamed from routing", "$0.0274"),
        "first try: contains failed",
    ):
        assert phrase in text


@on_every_page
def test_a_run_that_stopped_early(read):
    text = read(stopped_run())
    for phrase in "No verdict", 'unknown key "treshold"', "support.yaml:3", '"thresholds"':
        assert phrase in text
    for phrase in "Passed", "Cost", "/driftgate accept":
        assert phrase not in text


@on_every_page
def test_a_new_store_comes_before_any_case(read):
    findings = (finding("x", "error", "other trouble"), finding("store_new", "info", "a new store"))
    text = read(run(case("first-case", old=None), findings=findings))
    assert text.index("a new store") < text.index("other trouble") < text.index("first-case")


@pytest.mark.parametrize(
    ("result", "headline"),
    [
        (run(case()), "Passed: no regressions in 1 case"),
        (run(case(old=None)), "Passed: 1 case, no baseline to compare with yet"),
        (run(), "Passed: no case ran"),
        (run(case(**CRASHED), case("b")), "Failed: 1 of 2 cases errored"),
        (run(case(), verdict="error"), "No verdict: 1 case ran, but the run cannot be judged"),
        (run(case(), verdict="fail"), "Failed: see below"),
        (
            run(case(), findings=(finding("gate_weakened", "error", "x"),)),
            "Failed: the gate was weakened",
        ),
        (
            run(case(), findings=(finding("suite_declined", "error", "x"),)),
            "Failed: the pass rate fell",
        ),
    ],
)
def test_headlines(result, headline):
    assert Sections(result).headline == headline


def test_worst_first():
    result = run(
        case("crash", **CRASHED),
        case("broken on the base too", asserts=(check(), check()), fails_on_base=True),
        case("drifted", similarity=0.8, **DRIFTED),
        case("drifted far", similarity=0.0, **DRIFTED),
        case("one assert", asserts=(check(),)),
        case("two asserts", asserts=(check(), check())),
    )
    assert [failure.key.case_id for failure in Sections(result).failures] == [
        "two asserts",
        "one assert",
        "drifted far",
        "drifted",
        "broken on the base too",
        "crash",
    ]


@pytest.mark.parametrize(
    ("cases", "commands"),
    [
        ([case()], []),
        ([case(old=None)], ["bless"]),
        ([case("it's", asserts=(check(),))], ["run --case 'it'\"'\"'s'"]),
        ([case(**DRIFTED), case(suite="other")], ["bless", "run --case support:greeting"]),
        ([case(**DRIFTED), case("b", **CRASHED)], ["run", "bless"]),
    ],
)
def test_only_commands_that_would_help_are_offered(cases, commands):
    sections = Sections(run(*cases, commands=Commands(reproduce="run", accept="bless")))
    assert [step.command for step in sections.next_commands] == commands


def test_a_crash_is_not_told_as_a_change_of_tools():
    crash = case(old=snapshot(tools=[("find", {})]), new="", asserts=(check("error"),), **CRASHED)
    assert (case_text.problems(crash), case_text.behaviour(crash)) == ([Diagnostic("boom")], [])


def test_tries_are_counted():
    failed = Attempt(snapshot(), (check(),))
    assert case_text.labels(case(earlier=(failed,) * 2)) == ["passed on try 3"]
    assert case_text.labels(case(earlier=(failed,) * 4, asserts=(check(),))) == [
        "failed all 5 tries"
    ]


def test_a_first_try_that_only_drifted_is_still_explained():
    flaky = case(earlier=(Attempt(snapshot("Bye.")),))
    assert case_text.summary(flaky) == "first try: outside the thresholds of its baseline"


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (PairedTest(14, 2, 0.0021, True), "unlikely to be chance (p = 0.0021)"),
        (PairedTest(40, 0, 1e-12, True), "unlikely to be chance (p < 0.001)"),
        (PairedTest(3, 1, 0.31, False), "not enough to show an overall decline (p = 0.31)"),
        (PairedTest(2, 5, 0.94, False), "no overall decline"),
    ],
)
def test_the_paired_test_in_words(test, words):
    counts = f"{test.newly_failed} cases newly failed, {test.newly_passed} newly passed"
    assert figures.paired_test(test) == f"{counts}; {words}"


@pytest.mark.parametrize(
    ("spends", "spending", "text"),
    [
        ([None], None, "None"),
        ([0.0], Spending(), "None"),
        ([None, 0.002], None, "at least $0.0020, unknown for 1 case"),
        ([None], Spending(made=1, spent=None), "unknown, since a call has no known price"),
        ([0.5], Spending(1, 9, spent=0.5, saved=4.5), "$0.50 spent, $4.50 saved"),
    ],
)
def test_an_unknown_cost_is_not_zero(spends, spending, text):
    cases = (replace(case(), spend=spend) for spend in spends)
    assert str(figures.cost(run(*cases, spending=spending))) == text


def test_an_empty_version_is_put_in_words():
    assert version_summary(Version("abc", VERSION.blessing, ())) == "no case as version abc"


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formats.money, 0, "$0.00"),
        (formats.money, 0.0000001, "<$0.000001"),
        (formats.money, 0.00012, "$0.00012"),
        (formats.money, 1234.5, "$1,234.50"),
        (formats.percent, 0.99999, "99.9%"),
        (formats.percent, 0.00001, "0.1%"),
        (formats.percent, 1, "100%"),
        (formats.score, 0.9999, "0.99"),
        (formats.duration_change, -1500, "-1.5 s"),
        (formats.moment, "2026-03-01T10:30:00+01:00", "2026-03-01 09:30 UTC"),
    ],
)
def test_rounding_hides_nothing(write, value, text):
    assert write(value) == text


def crashed(result):
    attempt = Attempt(Snapshot(result.definition, "failed"), error=Diagnostic("boom"))
    return replace(result, verdict="fail", attempts=(attempt,), comparison=None)


@pytest.mark.parametrize(
    "change",
    [
        lambda result: replace(result, baseline=None, comparison=None),
        lambda result: replace(result, comparison=None),
        crashed,
    ],
    ids=["no baseline", "not compared", "crashed"],
)
def test_every_kind_of_case_is_shown_without_a_comparison(change):
    whole = eventful_run()
    result = replace(whole, cases=tuple(map(change, whole.cases)))
    for render in html_report, junit_xml, job_summary, pr_comment, terminal_text:
        assert "refund classifier" in render(result)
