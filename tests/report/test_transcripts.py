from dataclasses import replace

from playwright.sync_api import expect

from driftgate.report.html import html_report
from driftgate.report.transcript_view import Column, Focus, transcript_view
from tests.support.results import PROMPT_EDIT, case, check, run, transcript


def beside_the_base(calls, base, room, cause=None):
    return transcript_view(Column("Base", base), Column("Now", calls), room, Focus(cause))


def test_it_opens_at_the_first_difference_with_each_calls_cost(report):
    base = transcript(turns=4)
    calls = (*base[:2], *transcript(turns=4, result="lost", reasoning="It is lost.")[2:])
    with report(run(case(asserts=(check(),), transcript=calls, base_transcript=base))) as page:
        opened = page.locator(".transcript details[open]")
        expect(opened.locator("summary")).to_contain_text("find_order · they part here$0.0012")
        expect(opened.locator("del")).to_have_text("delivered")
        expect(opened.locator("ins")).to_have_text("lost")
        page.get_by_text("$0.0034 · 1.2 s").click()
        expect(page.get_by_text("It is lost.")).to_be_visible()


def test_with_little_room_the_calls_around_the_difference_are_kept():
    base = transcript(turns=30)
    calls = (*base[:20], *transcript(turns=25, result="lost")[20:])
    view = beside_the_base(calls, base, 2000)
    assert (view.total, view.parting) == (30, 21)
    assert [call.number for call in view.calls if call.is_open] == [21]
    assert len(view.calls) < 10


def test_a_result_that_both_tries_got_is_no_difference_in_a_call_that_only_one_made():
    short, long = transcript(turns=2), transcript(turns=3)
    for calls, base in (long, short), (short, long):
        result, asked = beside_the_base(calls, base, 9000).calls[1].rows
        assert (result.text, result.diff) == ("1: delivered", None)
        assert asked.diff


def test_a_changed_option_is_shown_in_its_call():
    cause = replace(PROMPT_EDIT, part="option", name="temperature", old="0", new="1", call=1)
    (_, call) = beside_the_base(transcript(), transcript(), 9000, cause).calls
    assert (call.is_open, call.rows[0].role) == (True, "the option temperature")


def test_a_long_message_in_a_later_call_is_shown_from_its_first_difference():
    base, calls = (
        transcript(turns=3, result=f"{'same ' * 2000}{word}{' same' * 2000}")
        for word in ("APPROVED", "REJECTED")
    )
    for call in beside_the_base(calls, base, 2000).calls[1:]:
        (hunk,) = call.rows[0].diff.hunks
        assert [span.text for span in hunk.new if span.kind == "changed"] == ["REJECTED"]


def test_long_conversations_stay_within_their_share(monkeypatch):
    for bound in "LEAST", "MOST":
        monkeypatch.setattr(f"driftgate.report.html._{bound}_FOR_SAMPLES", 90_000)
    base, calls = (transcript(turns=30, result=word * 500) for word in ('<p>ab "', '<p>cd "'))
    plain = [case(f"case-{number}", asserts=(check(),)) for number in range(6)]
    told = [
        replace(each, attempts=(replace(each.attempt, transcript=calls),), base_transcript=base)
        for each in plain
    ]
    with_them, without = (html_report(run(*cases)) for cases in (told, plain))
    assert with_them.count('class="transcript"') == 6
    assert len(with_them.encode()) - len(without.encode()) < 120_000
