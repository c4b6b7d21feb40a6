"""The report of a real, red, sampled conversation, in Chromium."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from driftgate.report.html import anchor
from driftgate.report.transcript_view import Column, Focus, transcript_view
from driftgate.results.attempt import Sample
from driftgate.results.changes import Change, Violation
from driftgate.results.snapshot import BaselineSamples, CaseKey, PassingSample
from driftgate.results.transcript import TranscriptCall, TranscriptEntry
from tests.report.airline import Airline
from tests.report.reading import on_every_page, rendered
from tests.support.browser import PHONE, scrolls_sideways, visit
from tests.support.model_server import ModelServer
from tests.support.results import case, run, sampled, snapshot

BOOK = "book", "1"
BOSTON = f"#{anchor(CaseKey('airline', 'to-Boston'))}"


@pytest.fixture(scope="module")
def red(browser, tmp_path_factory):
    with ModelServer() as model:
        airline = Airline(tmp_path_factory.mktemp("airline"), model, ("Boston", "Denver"))
        terminal = airline.red_run().stdout
    summary = rendered((airline.path / "out/summary.md").read_text()).text
    with visit(browser, (airline.path / "out/report.html").as_uri()) as page:
        yield SimpleNamespace(page=page, texts=(terminal, summary))


@pytest.mark.parametrize("size", [{"width": 1280, "height": 720}, PHONE], ids=str)
def test_the_first_screen_has_the_action_the_edit_and_the_command(red, size):
    page = red.page
    page.set_viewport_size(size)
    for selector, text in [
        (".actions code", "HAT136 → HAT039"),
        (".cause h2 code:last-of-type", "evals/prompt.md:3"),
        (".cause ins:last-of-type", "cheapest"),
        (".next pre", "driftgate bless"),
    ]:
        expect(page.locator(selector).first).to_contain_text(text)
        expect(page.locator(selector).first).to_be_in_viewport(ratio=1)
    assert not scrolls_sideways(page)


def test_the_action_and_the_edit_come_before_any_case(red):
    for text in red.texts:
        assert text.index("HAT039") < text.index("cheapest") < text.index("passed 5 of 5")


def test_a_passing_and_a_failing_sample_open_where_they_act_differently(red):
    opened = red.page.locator(f"{BOSTON} .sample:visible .transcript details[open]")
    expect(opened.locator("summary")).to_contain_text("book_flight · they part here")
    passed, failed = opened.locator(".diff > i").all_inner_texts()[:2]
    assert passed.endswith("(passed)") and failed.endswith("(failed)")
    expect(opened.locator("del")).to_have_text("HAT136")
    expect(opened.locator("ins")).to_have_text("HAT039")


def test_any_sample_is_one_click_away(red):
    card = red.page.locator(BOSTON)
    ticks = card.locator(".samples button")
    assert ticks.count() >= 5 and not card.locator(".samples button:disabled").count()
    for tick in ticks.all()[:6]:
        tick.click()
        flight = "HAT136" if tick.get_attribute("class") == "passed" else "HAT039"
        expect(card.locator(".sample:visible .talk")).to_contain_text(f"booked you on {flight}")
        expect(card.locator(".sample:visible .parting")).to_contain_text("book_flight")


@on_every_page
def test_actions_are_summed_up_by_tool_and_diffed_against_the_nearest_sample(read):
    def cancelling(name, order):
        lookup, refused = (
            ("find", {"query": "noise"}),
            ("cancel", {"id": "refused"}, None, 1, "Error"),
        )
        far, near = (snapshot(tools=[("cancel", {"id": each})]) for each in ("far", "near"))
        held = BaselineSamples(2, tuple(map(PassingSample.of, (far, near))))
        now = snapshot(
            tools=[lookup, refused, ("cancel", {"id": "near"}), ("cancel", {"id": order})]
        )
        change = Change("action", None, f"cancel(id: {order})", tool="cancel")
        broken = (Violation("unchanged", "", name="actions", changes=(change,)),)
        return case(name, old=replace(far, samples=held), new=now, broken=broken, baseline_sample=1)

    text = read(run(cancelling("a", "A1"), cancelling("b", "B2")))
    assert "2 cases act differently" in text and "now does cancel" in text and "A1" in text
    assert not re.search("noise|refused|far", text)


def asks(tool, args="{}"):
    return TranscriptCall("m", (), (TranscriptEntry("tool_call", args, tool),))


def says(text):
    return TranscriptCall("m", (), (TranscriptEntry("assistant", text),))


@pytest.mark.parametrize(
    ("failing", "focus", "parting"),
    [
        ([says("Hey"), asks("find"), asks("book"), says("No")], Focus(), 4),
        ([says("Hey"), asks("find"), asks("book"), says("No")], Focus(turn=1), 1),
        ([says("Hey"), asks("find", "1"), asks("book", "1"), says("No")], Focus(), 2),
        ([says("Hey"), asks("find", "1"), asks("book", "1"), says("No")], Focus(None, [BOOK]), 3),
        ([says("Hi"), asks("find"), says("Done")], Focus(), 3),
    ],
)
def test_deeds_come_before_words_and_a_checked_reply_before_others(failing, focus, parting):
    passing = Column("a", (says("Hi"), asks("find"), asks("book"), says("Done")))
    assert transcript_view(passing, Column("b", tuple(failing)), 9000, focus).parting == parting


@on_every_page
def test_a_sampled_case_shows_the_means_that_the_gate_compares(read):
    one = sampled("refund", 5, 0, faults=("declined",), cost_delta=-0.0045)
    samples = tuple(
        Sample(s.number, replace(s.attempt, snapshot=replace(s.attempt.snapshot, **usage)))
        for s in one.sampling.samples
        for usage in [{"cost": 0.1 * s.number, "latency_ms": 1000 * s.number}]
    )
    one = replace(one, attempts=(samples[-1].attempt,))
    text = read(run(replace(one, sampling=replace(one.sampling, samples=samples))))
    assert "3.0 s" in text and "5.0 s" not in text and "$0.5000" not in text
