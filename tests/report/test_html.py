"""The report, opened as a file in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from driftgate.report.charts import charts
from driftgate.report.html import anchor, html_report
from driftgate.report.sections import PASSED, Sections
from driftgate.results.snapshot import CaseKey
from tests.report.reading import listed
from tests.support.browser import PHONE, scrolls_sideways, serious_violations
from tests.support.results import (
    COMMANDS,
    case,
    check,
    declined_run,
    eventful_run,
    large_run,
    run,
    run_saying,
    transcript,
    trend,
)


def test_from_the_grid_to_a_diff(report):
    with report(eventful_run()) as page:
        expect(page.locator("h1")).to_contain_text("Failed: 3 of 14 cases regressed")
        expect(page.locator(".case .diff").first).to_be_in_viewport()
        words = page.locator(".case .diff").first
        assert words.locator("ins").all_inner_texts() == ["store credit", "14"]
        assert "support:faq-1" not in listed(page)

        page.get_by_role("link", name="support:triage: fail").click()
        fields = page.locator(".case:target .diff")
        expect(fields).to_be_in_viewport()
        names = ["queue", "priority", "tags[0]", "tags[1]", "lang"]
        assert fields.locator("code").all_inner_texts() == names
        assert fields.locator("del").all_inner_texts() == ["billing"]

        page.get_by_role("link", name="support:faq-1: pass").click()
        expect(page.locator(".case:target pre")).to_be_in_viewport()


def test_search_and_filters(report):
    with report(eventful_run()) as page:
        page.get_by_label("Search cases").fill("NEVER expire")
        assert listed(page) == ["support:gift-card"]
        assert page.locator(".grid a").count() == 1
        assert page.get_by_role("status").inner_text() == "1 of 14 cases"
        page.get_by_label("Search cases").fill("")

        page.get_by_role("button", name="3 regressed").click()
        assert len(listed(page)) == 3
        page.get_by_label("Suite", exact=True).select_option(label="evals/refunds.py")
        assert listed(page) == ["evals/refunds.py:refund classifier"]


def test_the_keyboard_and_copying(report):
    with report(eventful_run(), permissions=["clipboard-read", "clipboard-write"]) as page:
        page.locator(".grid a").first.focus()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(page.locator(":focus")).to_contain_text("support:triage")
        page.keyboard.press("j")
        expect(page.locator(":focus")).to_contain_text("support:empty-cart")
        page.keyboard.press("/")
        expect(page.get_by_label("Search cases")).to_be_focused()

        button = page.locator(f"#{anchor(CaseKey('support', 'triage'))} [data-copy]")
        button.press("Enter")
        expect(button).to_have_text("Copied")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == f"{COMMANDS.reproduce} --case triage"


def test_a_link_opens_a_case_beyond_the_first_page(report):
    link = anchor(CaseKey("support", "ticket-00000"))
    with report(large_run(80, 2, length=20), f"#{link}") as page:
        expect(page.locator(f"#{link} footer")).to_be_in_viewport()
        assert len(listed(page)) == 2 + 50 + 1
        page.get_by_role("button", name="Show more").click()
        assert len(listed(page)) == 80


def test_markup_shows_as_text(report):
    text = '</pre><script>alert(1)</script><img src="x.png">'
    with report(run_saying(text)) as page:
        assert page.locator("img").count() == 0
        assert f"{text}:{text}" in listed(page)
        assert text in page.locator(".diff ins").all_inner_texts()


@pytest.mark.parametrize(
    "options", [{"color_scheme": "light"}, {"color_scheme": "dark", "viewport": PHONE}], ids=str
)
def test_accessibility(report, options):
    eventful, declined = eventful_run(), declined_run()
    told = case(
        "told", asserts=(check(),), transcript=transcript("a"), base_transcript=transcript()
    )
    everything = replace(
        declined,
        cases=(*eventful.cases, *declined.cases, told),
        findings=eventful.findings + declined.findings,
        trend=eventful.trend,
    )
    with report(everything, **options) as page:
        page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
        assert serious_violations(page) == []
        assert not scrolls_sideways(page)


def test_long_names_fit_a_phone_and_the_theme_can_be_switched(report):
    with report(run_saying("W" * 300), viewport=PHONE, color_scheme="dark") as page:
        assert not scrolls_sideways(page)
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
        page.get_by_role("button", name="Light theme").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_trends_end_with_this_run():
    found = {chart.title: chart for chart in charts(eventful_run())}
    assert {title: chart.now.label for title, chart in found.items()} == {
        "Pass rate": "58.3%",
        "Cost a case": "$0.0020",
        "Latency a case": "784 ms",
        "refund classifier/correct": "88%",
    }
    assert found["Pass rate"].now.y > max(point.y for point in found["Pass rate"].history)


def test_an_unknown_cost_is_not_drawn():
    _, cost, _ = charts(run(replace(case(), spend=None), trend=trend(5)))
    assert (len(cost.history), cost.now) == (4, None)


def test_a_case_that_is_built_late_is_found_by_its_text_and_stays_text(report):
    name = """</noscript><img src=x onerror=alert(1)> "R&D's\""""
    large = large_run(400, 2, length=20)
    plain = Sections(large).cases[PASSED][-1]
    last = replace(plain, key=plain.key._replace(case_id=name))
    result = replace(large, cases=tuple(last if each is plain else each for each in large.cases))

    with report(result) as page:
        assert page.locator(f"noscript#{anchor(last.key)}").count() == 1
        page.fill("#search", """alert(1)> "r&d's\"""")
        assert [shown.endswith(name) for shown in listed(page)] == [True]
    with report(result, java_script_enabled=False) as page:
        assert page.locator(".case").count() == 400


def test_only_the_dashboard_links_to_a_cases_history():
    result = run(case("a&b"))
    link = '<a href="/case?suite=support&amp;id=a%26b">History</a>'
    assert link in html_report(result, in_dashboard=True)
    assert "History" not in html_report(result)
