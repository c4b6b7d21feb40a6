"""Large runs stay within what GitHub takes and what a person reads."""

import re
from dataclasses import replace

import pytest

from driftgate.report import outline
from driftgate.report.annotations import annotations
from driftgate.report.html import html_report
from driftgate.report.markdown import job_summary, pr_comment
from tests.report.reading import parse_annotation, rendered, terminal_text
from tests.support.results import case, large_run, run, run_saying

LIMITS = [(pr_comment, 65_536 - 300), (job_summary, 1024 * 1024)]


@pytest.fixture(scope="module")
def regressions():
    return large_run(
        2000, 2000, words=("返金できません😀" * 20, "注文を確認します🎉" * 20), length=20
    )


@pytest.mark.parametrize(("write", "limit"), LIMITS)
def test_2000_regressions(regressions, write, limit):
    text = write(regressions)
    page = rendered(text)
    assert len(text.encode()) <= limit
    assert not page.open
    shown = re.findall(r"ticket-(\d+)", page.text)
    assert shown == [f"{1999 - place:05}" for place in range(len(shown))]
    rest = re.search(r"and ([\d,]+) more in the full report", page.text)[1]
    assert len(shown) + int(rest.replace(",", "")) == 2000
    for phrase in "```diff", "reproduce bundle", "5d41402abc4b", "Cost":
        assert phrase in text


@pytest.mark.parametrize("filler", ["😀", "`", "\x00", "* ", "😀\n"])
@pytest.mark.parametrize(("write", "limit"), LIMITS)
def test_every_section_overflowing_at_once(write, limit, filler, monkeypatch):
    one = run_saying(filler * 3000)
    lines = {id(each): outline.edits_line(each) for each in one.cases}  # not 60 times each
    monkeypatch.setattr(outline, "edits_line", lambda each: lines[id(each)])
    many = replace(one, cases=one.cases * 60, findings=one.findings * 60, removed=one.removed * 60)
    text = write(many)
    assert len(text.encode()) <= limit
    assert text.count("<details>") == text.count("</details>")
    assert "contains failed" in text


def test_annotations_keep_the_worst_and_count_the_rest(regressions):
    *worst, rest = map(parse_annotation, annotations(regressions))
    assert [item["line"] for item in worst] == [str(2000 - place) for place in range(9)]
    assert rest["text"].startswith("1,991 more errors")
    assert all(len(item["text"].encode("utf-16-le")) <= 2 * 4096 for item in worst)


def test_the_terminal_counts_what_it_leaves_out(regressions):
    text = terminal_text(regressions)
    assert "1,990 more cases" in text
    assert len(text.splitlines()) < 150


def test_the_terminal_is_short_for_many_passes():
    text = terminal_text(run(*(case(f"case-{number}") for number in range(10_000))))
    assert text.startswith("Passed: no regressions in 10,000 cases\n")
    assert len(text.splitlines()) < 10


def test_a_report_of_10000_cases_holds_them_all_in_10_mb():
    html = html_report(
        large_run(10_000, 500, words=("注文を確認します", "返金できません"), length=50)
    )
    assert len(html.encode()) < 10_000_000
    assert html.count('<details class="case"') == 10_000
    assert html.count("Reproduce this case</span>") == 500
