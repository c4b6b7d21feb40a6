"""Finding one's way in the report: search, filters, the address and the keyboard."""

from playwright.sync_api import expect

from driftgate.report.html import anchor
from driftgate.results.attempt import Attempt
from driftgate.results.snapshot import CaseKey
from tests.report.reading import listed
from tests.support.browser import PHONE
from tests.support.results import COMMANDS, case, check, eventful_run, large_run, run, snapshot


def focused(page):
    return page.locator(":focus > b").inner_text()


def test_the_search_reads_what_was_written_as_a_phrase(report):
    start, end = "alpha beta gamma " * 60, " delta epsilon" * 60
    cases = (
        case("asks", old="What does it cost?"),
        case("apart", old="A refund is not full."),
        case("edited", old="A partial refund is due.", new="A full refund is due."),
        case("long", old=f"{start}yes{end}", new=f"{start}no{end}"),
    )
    with report(run(*cases)) as page:
        for phrase, names in {
            "cost": ["asks"],
            "baseline": [],
            "FULL  refund": ["edited"],
            "a partial refund": ["edited"],
            f"{start}no{end}": ["long"],
        }.items():
            page.fill("#search", phrase)
            assert listed(page) == names


def test_filters_and_the_open_case_survive_a_reload_and_going_back(report):
    with report(eventful_run(), viewport={"width": 1200, "height": 500}) as page:
        page.get_by_label("Suite", exact=True).select_option(label="support")
        page.fill("#search", "faq")
        page.get_by_role("link", name="support:faq-5: pass").click()
        before = listed(page)
        page.reload()
        assert (listed(page), focused(page)) == (before, "support:faq-5")
        expect(page.locator(":focus")).to_be_in_viewport()

        page.get_by_role("link", name="refund classifier", exact=False).first.click()
        expect(page.locator("#search")).to_have_value("")
        page.go_back()
        expect(page.locator("#search")).to_have_value("faq")
        assert (listed(page), focused(page)) == (before, "support:faq-5")


def test_headings_count_what_matches(report):
    with report(eventful_run()) as page:
        page.fill("#search", "faq-2")
        assert page.locator(".group:visible > summary").all_inner_texts() == ["Passed 1"]


def test_j_goes_on_from_wherever_the_reader_is(report):
    with report(eventful_run()) as page:
        page.get_by_label("Suite", exact=True).focus()
        page.get_by_label("Suite", exact=True).select_option(label="evals/refunds.py")
        page.keyboard.press("j")
        assert focused(page) == "evals/refunds.py:refund classifier"
        assert page.locator(".suite > h2:visible").all_inner_texts() == ["evals/refunds.py"]

        page.get_by_label("Suite", exact=True).select_option(label="All suites")
        page.fill("#search", "faq")
        page.keyboard.press("Enter")
        page.keyboard.press("j")
        assert focused(page) == "support:faq-2"

        page.locator(".case:has(:focus)").get_by_role("link", name="Link").click()
        page.keyboard.press("j")
        assert focused(page) == "support:faq-3"


def test_j_passes_the_end_of_a_page_of_cases(report):
    cases = [case(f"case-{number}", asserts=(check(),)) for number in range(1, 61)]
    with report(run(*cases), f"#{anchor(CaseKey('support', 'case-50'))}") as page:
        page.keyboard.press("j")
        assert focused(page) == "case-51"
        page.keyboard.press("k")
        assert focused(page) == "case-50"


def test_the_failed_try_of_a_flaky_case_can_be_read(report):
    failed = Attempt(snapshot("I do not know."), (check(),))
    with report(run(case("shaky", earlier=(failed,)))) as page:
        page.get_by_text("shaky").click()
        expect(page.locator(".try")).to_contain_text('"refund" is not in the output')
        expect(page.locator(".try ins")).to_have_text("I do not know.")


def test_the_theme_is_kept_from_page_to_page(report):
    with report(large_run(3, 1, length=20), color_scheme="light") as page:
        page.get_by_role("button", name="Dark theme").click()
        page.goto(page.url + "?q=ticket")
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
        expect(page.get_by_role("button", name="Light theme")).to_be_visible()


def test_j_goes_on_from_the_case_that_tab_reached(report):
    with report(eventful_run(), f"#{anchor(CaseKey('support', 'faq-5'))}") as page:
        page.locator(".case > summary", has_text="faq-6").click()
        page.locator(".case > summary", has_text="faq-2").focus()
        page.keyboard.press("j")
        assert focused(page) == "support:faq-3"
        page.fill("#search", "faq")
        page.keyboard.press("Tab")
        page.keyboard.press("j")
        assert focused(page) == "support:faq-1"


def test_a_slash_starts_a_new_search(report):
    with report(eventful_run(), "?q=faq") as page:
        page.keyboard.type("/gift")
        assert listed(page) == ["support:gift-card"]


def test_a_link_to_an_unknown_case_says_so(report):
    with report(eventful_run(), "#c-000000000000") as page:
        expect(page.get_by_role("alert")).to_contain_text("not on this page")
        page.get_by_role("link", name="1 removed").click()
        expect(page.get_by_role("alert")).to_have_count(0)


def test_text_that_was_cut_is_searched_or_said_not_to_be(report, monkeypatch):
    result = run(case("long", old=f"{'Lorem ipsum. ' * 3000}The <code> is 4711. Bye"), case())
    with report(result) as page:
        page.fill("#search", "<code> is 4711")
        page.keyboard.press("Enter")
        assert listed(page) == ["long"]
        expect(page.locator(".match")).to_contain_text("The <code> is 4711. Bye")
    monkeypatch.setattr("driftgate.report.html._BYTES", 30_000)
    with report(result) as page:
        page.fill("#search", "is 4711")
        expect(page.get_by_role("status")).to_contain_text("only the text that is shown")


def test_on_a_phone_the_next_step_is_in_view_and_a_reason_can_be_read(report):
    cases = (case(f"a-long-name-of-a-case-{n}", asserts=(check(),)) for n in range(40))
    with report(run(*cases, commands=COMMANDS), viewport=PHONE) as page:
        expect(page.locator(".next pre").first).to_be_in_viewport()
        reason = page.locator(".case:not([open]) > summary small").first
        assert reason.evaluate("(text) => text.clientWidth > 250 && text.scrollWidth < 375")
