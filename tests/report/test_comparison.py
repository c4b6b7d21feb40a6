"""Two runs side by side, in the terminal, as JSON and as a page."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from driftgate.compare.runs import compare_runs
from driftgate.core.diagnostics import Diagnostic
from driftgate.report.escaping import json_text
from driftgate.report.two_runs import comparison_html, comparison_json, comparison_text
from driftgate.results.attempt import Attempt
from driftgate.results.snapshot import Metric
from driftgate.results.transcript import TranscriptCall
from tests.report.reading import Markup, commands_in
from tests.support.browser import PHONE, scrolls_sideways, serious_violations, visit
from tests.support.results import case, run, sampled, snapshot


def comparison(passes=1, labels=("large", "mini")):
    a = run(*(sampled(f"c{number}", 5, 5) for number in range(12)), case("only-in-a"))
    b = run(*(sampled(f"c{number}", 5, passes) for number in range(12)))
    return compare_runs(a, b, labels)


on_both = pytest.mark.parametrize(
    "read",
    [lambda c: comparison_text(c, color=False), lambda c: Markup(comparison_html(c)).text],
    ids=["terminal", "page"],
)


@on_both
def test_a_regressed_metric_is_not_called_more_than_chance(read):
    def block(value):
        metric = Metric("score", "number", count=1, value=value, better="higher")
        return run(case(old=snapshot(inputs={"topic": "tides"}, metrics=(metric,))))

    text = read(compare_runs(block(5), block(4), ("large", "mini")))
    assert "mini is worse than large: a metric regressed" in text
    assert "tides" in text
    assert "more than chance" not in text


@on_both
def test_what_it_says(read):
    text = read(comparison())
    for phrase in (
        "mini is worse than large, by more than chance",
        "100% → 20% (",
        "passed 5 of 5 → 1 of 5",
        "I can offer store credit.",
        "Only in large, and left out: 1 case (only-in-a)",
    ):
        assert phrase in text
    assert "No clear difference between large and mini" in read(comparison(passes=5))


def with_samples(result, change):
    """Changes each sample's attempt, given its number."""

    def changed(each):
        samples = tuple(
            replace(s, attempt=change(s.number, s.attempt)) for s in each.sampling.samples
        )
        sampling = replace(each.sampling, samples=samples)
        return replace(each, attempts=(samples[0].attempt,), sampling=sampling)

    return replace(result, cases=tuple(map(changed, result.cases)))


def test_crashes_are_counted_and_not_timed_and_the_models_are_named(browser, tmp_path):
    def of(model, crashes):
        def change(number, attempt):
            if number not in crashes:
                return replace(attempt, transcript=(TranscriptCall(model, (), ()),))
            return Attempt(snapshot(cost=None, latency_ms=0), error=Diagnostic("KeyError"))

        return with_samples(run(sampled("one", 5, 5)), change)

    file = tmp_path / "compare.html"
    file.write_text(comparison_html(compare_runs(of("big", ()), of("tiny", (4, 5)), ("a", "b"))))
    with visit(browser, file.as_uri()) as page:
        expect(page.locator("h1.fail")).to_contain_text(
            "b (tiny) is worse than a (big): it crashes"
        )
        rows = [row.split("\t") for row in page.locator(".tile tr").all_inner_texts()]
    assert [row[1:] for row in rows[1:]] == [
        ["big", "tiny"],
        ["5 of 5", "3 of 5"],
        ["0 of 5", "2 of 5"],
        ["$0.0020", "$0.0020"],
        ["800 ms", "800 ms"],
    ]


@on_both
def test_an_interval_without_zero_never_stands_beside_no_difference(read):
    a, b = (run(*(sampled(f"c{n}", 5, 5 - (n < fewer)) for n in range(20))) for fewer in (6, 0))
    text = read(compare_runs(a, b, ("a", "b")))
    assert "95% interval +1 to" in text and "b leans better than a, short of proof" in text


def test_json():
    found = json.loads(json_text(comparison_json(comparison())))
    assert (found["verdict"], found["a"]["rate"], found["b"]["rate"]) == ("fail", 1, 0.2)
    assert found["pass_rate"]["change"]["change"] == pytest.approx(-0.8)
    assert [each["b"] for each in found["cases"]] == [{"passed": 1, "total": 5}] * 12


def test_the_page_in_a_browser_and_labels_that_stay_text(browser, tmp_path):
    result = comparison(labels=("<img src=x>", "::error::x"))
    assert not commands_in(comparison_text(result, color=False))
    file = tmp_path / "compare.html"
    file.write_text(comparison_html(result), encoding="utf-8")
    with visit(browser, file.as_uri(), viewport=PHONE) as page:
        expect(page.locator("h1")).to_contain_text("is worse than <img src=x>")
        expect(page.locator(".diff ins").first).to_contain_text("store credit")
        assert serious_violations(page) == []
        assert not scrolls_sideways(page)
