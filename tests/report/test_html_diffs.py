"""The diffs of a real run's report, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from driftgate.report.html import anchor
from driftgate.results.snapshot import CaseKey
from tests.support.browser import visit
from tests.support.process import Project
from tests.support.results import case, check, run, snapshot

BODY = " ".join(f"Point {number} of the claim was reviewed." for number in range(700))
HEBREW = "ההזמנה {} נשלחה היום"
TOKEN = "{}".join(["q7w8e9r0" * 1000] * 4)
OUTPUTS = {
    "long": (f"Hello. {BODY} APPROVED", f"Good morning. {BODY} REJECTED"),
    "field": ({"city": "Lisbon", "sum": 10}, {"city": "Lisbon", "sum": 12}),
    "format": ('{"sum":10}', '{"sum": 10}'),
    "list": (list(range(1, 26)), list(range(26))),
    "newline": ("One\nTwo", "One\r\nTwo"),
    "ignored": ({"at": "Monday", "sum": 1}, {"at": "Friday", "sum": 2}),
    "hebrew": (HEBREW.format("A1001"), HEBREW.format("A1002")),
    "token": (TOKEN.format("a", "b", "c"), TOKEN.format("X", "Y", "Z")),
    "verdict": ({"status": "אושר"}, {"status": "נדחה"}),
    "moved": (["red", "green", "blue", "black"], ["black", "red", "green", "blue"]),
    "empty": ("Hello", ""),
}
SUITE = {
    "name": "s",
    "agent": "python://agent:answer",
    "text_similarity": "indel",
    "thresholds": {"min_similarity": 1},
    "ignore": {"paths": ["$.at"]},
    "cases": [{"id": name, "inputs": {"name": name}} for name in OUTPUTS],
}


@pytest.fixture(scope="module")
def real(browser, tmp_path_factory):
    """What the terminal showed, and a function that opens a case of the report."""
    project = Project(tmp_path_factory.mktemp("diffs"))
    project.write("evals/s.yaml", json.dumps(SUITE))
    for side in 0, 1:
        outputs = {name: pair[side] for name, pair in OUTPUTS.items()}
        project.write("evals/agent.py", f"def answer(name):\n    return {outputs!a}[name]\n")
        terminal = project.run("run", "--out", "out", expect=side).stdout
        if not side:
            project.run("bless", expect=0)
    with visit(browser, (project.path / "out/report.html").as_uri()) as page:

        def open_case(name):
            page.evaluate("(id) => location.hash = id", anchor(CaseKey("s", name)))
            expect(page.locator(":focus > b")).to_have_text(name)
            return page.locator(".case:has(:focus) .diff")

        yield terminal, open_case


@pytest.mark.parametrize(
    ("name", "dropped", "added"),
    [
        ("long", ["Hello", "APPROVED"], ["Good morning", "REJECTED"]),
        ("field", ["10"], ["12"]),
        ("format", [], ["·"]),
        ("list", [], ["0"]),
        ("newline", ["↵\n"], ["\\r↵\n"]),
        ("ignored", ["1"], ["2"]),
        ("token", ["a", "b", "c"], ["X", "Y", "Z"]),
    ],
)
def test_only_the_change_is_marked(real, name, dropped, added):
    diff = real[1](name)
    assert [diff.locator(tag).all_text_contents() for tag in ("del", "ins")] == [dropped, added]


def test_the_terminal_shows_the_far_end_too(real):
    assert "REJECTED" in real[0]


def test_unchanged_fields_can_be_read_and_searched(real):
    diff = real[1]("field")
    expect(diff.get_by_text("Lisbon")).to_be_visible()
    diff.page.fill("#search", "lisbon")
    expect(diff.page.locator(".case:visible > summary > b")).to_have_text(["field"])


def test_an_ignored_field_says_so(real):
    expect(real[1]("ignored").locator(".new.ignored")).to_have_text("Fridayignored")


def test_the_chips_of_a_moved_item_agree_with_its_diff(real):
    diff = real[1]("moved")
    assert diff.locator("del, ins").all_inner_texts() == ['"black"'] * 2
    (chip,) = diff.page.locator(".case:has(:focus) .facts li").all_inner_texts()
    assert "black" in chip and "red" not in chip


def test_an_empty_text_is_shown_as_that(real):
    expect(real[1]("empty").locator("pre.new")).to_have_text('""')


def test_hebrew_reads_from_the_right(real):
    lefts = (
        real[1]("hebrew")
        .locator("pre.new")
        .evaluate(
            """(pre) => [...pre.childNodes].map((node) => {
            const range = new Range();
            range.selectNode(node);
            return range.getBoundingClientRect().left;
        })"""
        )
    )
    assert len(lefts) == 3
    assert lefts == sorted(lefts, reverse=True)


def test_the_old_side_of_a_right_to_left_fact_is_on_the_left_of_its_arrow(real):
    chip = real[1]("verdict").page.locator(".case:has(:focus) .facts li")
    lefts = chip.evaluate(
        """(chip) => ["אושר", "→", "נדחה"].map((word) => {
        const range = new Range(), at = chip.textContent.indexOf(word);
        range.setStart(chip.firstChild, at);
        range.setEnd(chip.firstChild, at + word.length);
        return range.getBoundingClientRect().left;
    })"""
    )
    assert lefts == sorted(lefts)


def test_the_end_of_a_long_output_is_shown_in_each_of_many_failures(report):
    old, new = (text[: text.index("Point 95 ")] + text[-8:] for text in OUTPUTS["long"])
    cases = [case(f"c{number}", old=old, new=new, asserts=(check(),)) for number in range(300)]
    with report(run(*cases), f"#{anchor(cases[-1].key)}") as page:
        expect(page.locator(".case:has(:focus) ins").last).to_have_text("REJECTED")


def test_tool_calls_get_the_same_diff(report):
    def calls(sum, sure, *others):
        mail = ("mail", {"text": f"{BODY} Pay {sum} euros.", "sure": sure})
        return snapshot(tools=[mail, *((name, {}) for name in others)])

    old, new = calls(10, 1, "find", "pay"), calls(1000, True, "pay", "find", "log")
    with report(run(case(old=old, new=new, asserts=(check(),)))) as page:
        marked = [page.locator(f".diff {tag}").all_inner_texts() for tag in ("del", "ins")]
        assert marked == [["10", "1", "pay({})"], ["1000", "true", "pay({})", "log({})"]]
        expect(page.get_by_role("heading", name="Tool calls")).to_have_text("Tool calls")
