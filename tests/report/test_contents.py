"""Pass rates, causes, spending and conversations on every surface, and what is left unsaid."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from driftgate.checks.text import mismatch
from driftgate.core.diagnostics import Diagnostic
from driftgate.report.annotations import annotations
from driftgate.report.junit import junit_xml
from driftgate.report.markdown import job_summary, pr_comment
from driftgate.report.results_json import results_json
from driftgate.report.sections import Sections
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.changes import Change, Violation
from driftgate.results.run import PairedTest, RunContext, Shard
from driftgate.results.samples import Count
from driftgate.results.snapshot import Thresholds
from driftgate.results.spending import Spending
from tests.report.reading import on_every_page, parse_annotation, rendered, terminal_text
from tests.support.results import (
    COMMANDS,
    PROMPT_EDIT,
    case,
    check,
    declined_run,
    finding,
    rate_change,
    run,
    sampled,
    sampled_run,
    snapshot,
)

FALL = "42% → 31% (\N{MINUS SIGN}11 points, 95% interval \N{MINUS SIGN}17 to \N{MINUS SIGN}5)"


def following(cause, count=47):
    cases = [case(f"c{number}", asserts=(check(),), cause=cause) for number in range(count)]
    return run(*cases, causes=(CauseGroup(cause, tuple(each.key for each in cases)),))


@on_every_page
def test_a_decline_leads_with_the_rate_then_the_cause_then_the_cases(read):
    text = read(declined_run())
    position = 0
    for phrase in (
        "Failed: the pass rate fell",
        FALL,
        "2 lower pass rates follow one change in prompts/policy.md:12",
        "passed 5 of 5 → 1 of 5",
        "I have refunded it.",
        "I can offer store credit.",
        "passed 4 of 5 → 3 of 5",
    ):
        position = text.index(phrase, position)
    assert text.count(FALL) == 1
    for phrase in "80% → 20%", "100 made", "150 reused", "$1.20 spent", "$1.80 saved", "0.9 → 0.7":
        assert phrase in text


@on_every_page
def test_a_cause_counts_its_cases_as_the_run_does(read):
    crashed = case("crashed", error=Diagnostic("it raised"))
    cases = case("worse", asserts=(check(),)), crashed, case("reworded", new="Hi.")
    keys = tuple(each.key for each in cases)
    text = read(run(*cases, causes=(CauseGroup(PROMPT_EDIT, keys[:2], keys[2:]),)))
    assert "1 regression, 1 error and 1 changed output follow one change" in text


@on_every_page
def test_a_call_that_a_crash_cut_off_is_no_cause(read):
    def result(**outcome):
        only = case(**outcome)
        return run(only, causes=(CauseGroup(Cause("request", "calls", old="x"), (only.key,)),))

    assert "the calls that are made" in read(result(asserts=(check(),)))
    assert "the calls that are made" not in read(result(error=Diagnostic("it raised")))


def test_a_green_shard_says_that_its_pass_rates_are_not_judged_yet():
    whole = sampled_run(None)
    shard = replace(whole, context=RunContext(shard=Shard(1, 2)))
    assert "judged when the shards are merged" in terminal_text(shard)
    assert "shards" not in terminal_text(whole)


def test_that_an_assert_could_not_be_checked_is_said_once():
    unchecked = check("error", "the output is empty")
    text = terminal_text(run(case(asserts=(unchecked,))))
    assert "contains could not be checked: the output is empty" in text


def test_a_changed_answer_is_the_last_cause_to_be_named():
    cases = [case(name, asserts=(check(),)) for name in "abc"]
    a, b, c = (each.key for each in cases)
    groups = CauseGroup(Cause("answer"), (a, b)), CauseGroup(Cause("code"), (c,))
    text = pr_comment(run(*cases, causes=groups))
    assert text.index("1 regression follows") < text.index("2 regressions follow")


@on_every_page
def test_a_green_run_says_that_it_was_accepted(read):
    result = sampled_run(rate_change(0.4, 0.4, (-0.1, 0.1)))
    first = result.cases[-1]
    accepted = replace(first, baseline=replace(first.baseline, source="accepted"))
    text = read(replace(result, cases=(*result.cases[:-1], accepted), spending=None))
    assert "cases, with 1 accepted on this pull request" in text
    assert "could have been missed" not in text
    assert "accepted on this pull request" not in read(result)


@on_every_page
def test_a_green_run_says_what_it_could_have_missed(read):
    result = sampled_run(rate_change(0.42, 0.40, (-0.08, 0.04)))
    (suite,) = result.suites
    ungated = replace(suite, rate=replace(suite.rate, gates_single_cases=False))
    assert "A fall of up to 12 points could have been missed" in read(result)
    assert "single cases are not gated" not in read(result)
    assert "single cases are not gated" in read(replace(result, suites=(ungated,)))


@on_every_page
@pytest.mark.parametrize(("made", "said"), [(0, False), (1, True)])
def test_nothing_is_missed_by_chance_when_every_answer_was_reused(read, made, said):
    result = sampled_run(rate_change(0.4, 0.4, (-0.1, 0.1)), spending=Spending(made, reused=60))
    assert ("could have been missed" in read(result)) == said


@on_every_page
def test_a_gain_comes_with_the_command_that_keeps_it(read):
    gain = rate_change(0.31, 0.42, (0.05, 0.17), gained=True)
    text = read(sampled_run(gain, findings=(finding("suite_improved", "info", "improved"),)))
    for phrase in "a clear gain", "To keep the gain", COMMANDS.accept_comment:
        assert phrase in text


def test_a_decline_for_programs():
    results = results_json(declined_run())
    change = results["suites"][0]["pass_rate"]["change"]
    assert (change["before"], change["after"], change["interval"]) == (0.42, 0.31, [-0.17, -0.05])
    assert results["causes"][0]["edits"] == [{"old": "30", "new": "14"}]
    assert results["spending"]["reused"] == 150
    samples = results["cases"][1]["samples"]
    assert Count(**samples["baseline"]) == Count(4, 5)
    assert [failure["sample"] for failure in samples["failures"]] == [4, 5]

    root = ElementTree.fromstring(junit_xml(declined_run()).encode())
    assert root.find("testsuite/properties/property").get("value") == FALL
    assert "prompts/policy.md:12" in root.find(".//failure").text


@on_every_page
def test_a_cause_is_told_once(read):
    text = read(following(PROMPT_EDIT))
    text = text.partition("\n\nFailed: ")[0]  # a long terminal page ends with a recap
    assert text.count("47 regressions follow one change in prompts/policy.md:12") == 1
    assert text.count("Refund within") <= 2


def test_a_cause_is_annotated_once_at_its_line():
    first, *others = map(parse_annotation, annotations(following(PROMPT_EDIT)))
    assert (first["file"], first["line"], first["level"]) == ("prompts/policy.md", "12", "error")
    assert "+ Refund within 14 days." in first["text"]
    assert all(each.get("file") != "prompts/policy.md" for each in others)


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        ("Refund within 30 days.", "Refund within 14 days.", "Refund within ~~30~~ **14** days."),
        ("Refund up to $30.", "Refund up to $14.", "Refund up to \\$~~30~~ **14**."),
        ("You must refund it.", "You must not refund it.", "You must **not** refund it."),
    ],
)
def test_a_short_edit_is_written_within_its_line(old, new, written):
    comment = pr_comment(following(replace(PROMPT_EDIT, old=old, new=new)))
    assert f"`prompts/policy.md:12`:** {written}\n" in comment
    assert comment.count("```diff") == 1


@on_every_page
@pytest.mark.parametrize(
    ("kind", "words"),
    [("answer", "model answered differently"), ("code", "gave the same answers")],
)
def test_a_cause_outside_the_requests(read, kind, words):
    assert words in read(following(Cause(kind), 2))


@on_every_page
def test_a_passing_case_with_changed_facts_is_listed(read):
    changes = (Change("number", "30", "14"),)
    text = read(run(case("window", old="30 days", new="14 days", changes=changes), case()))
    assert "1 changed" in text
    assert "changed: 30 → 14" in text


@on_every_page
def test_a_failure_in_a_turn_shows_the_conversation_so_far(read):
    said = ["Cancel it.", "Cancelled.", "No, keep it.", "It is gone.", "Why?", "Sorry."]
    conversation = tuple(
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)
    )
    failure = replace(check(), turn=2)
    text = read(run(case(asserts=(failure,), conversation=conversation)))
    assert "contains failed in turn 2" in text
    assert sorted(said[:4], key=text.index) == said[:4]
    assert "Why?" not in text


@pytest.mark.parametrize("read", [terminal_text, lambda result: rendered(pr_comment(result)).text])
def test_a_steady_suite_is_told_once_and_without_noise(read):
    reply = "I am sorry, but your rain jacket is past our return window."
    old, new = (snapshot(text, cost=None, latency_ms=0) for text in ("Refunded.", reply))
    outcome = mismatch('expected the output to contain "refund"', reply, "the output")
    failing = case(
        old=old,
        new=new,
        asserts=(replace(check(), reason=outcome.reason, brief=outcome.brief),),
        broken=(Violation("min_similarity", "min_similarity: 0.1000 < 0.9"),),
    )
    text = read(run(failing, case("b", old=old), paired=PairedTest(1, 0, 0.5, declined=False)))
    assert text.count("rain jacket") == 1
    for noise in "min_similarity", "p =", "unknown", " ms", "interval":
        assert noise not in text


def test_why_there_is_no_verdict_is_annotated_before_a_cause():
    stop = finding("cannot_judge", "error", "the store refused")
    result = replace(following(PROMPT_EDIT), verdict="error", findings=(stop,))
    assert parse_annotation(annotations(result)[0])["text"] == "the store refused"


@pytest.mark.parametrize("write", [pr_comment, job_summary, lambda r: "".join(annotations(r))])
@pytest.mark.parametrize("cause", [None, PROMPT_EDIT])
def test_a_case_that_gets_one_line_still_shows_a_change_at_the_end(write, cause):
    terms = "The borrower keeps to the plan. " * 120
    cases = [
        case(
            f"c{number}",
            old=f"Hello. {terms}APPROVED",
            new=f"Good day. {terms}REJECTED_{letter}",
            asserts=(check(),),
            cause=cause,
        )
        for number, letter in enumerate("ABCDEFGH")
    ]
    text = write(run(*cases)).replace("\\", "")
    assert [letter for letter in "ABCDEFGH" if f"REJECTED_{letter}" not in text] == []


def outage(**options):
    down = {"error": Diagnostic("Error code: 503"), "log": "Traceback in the SDK", "lost": True}
    old = snapshot(tools=[("find_order", {})])
    cases = (case(name, old=old, new=snapshot(nodes=()), **down | options) for name in "abcd")
    return run(*cases, commands=COMMANDS)


@on_every_page
def test_an_outage_says_to_run_again_and_blames_nothing_else(read):
    text = read(outage())
    assert "run again when it is back" in text
    assert "Reproduce" not in text
    assert "find_order" not in text
    for other in outage(lost=False), outage(error=Diagnostic("a bug", fix="please report this")):
        assert "run again" not in read(other)
        assert "Reproduce" in read(other)


@pytest.mark.parametrize("read", [terminal_text, pr_comment])
def test_an_error_that_cases_share_is_told_once(read):
    text = read(outage(lost=False))
    assert (text.count("Error code"), text.count("Traceback in the SDK")) == (1, 1)
    assert "Traceback" not in read(outage())


@pytest.mark.parametrize("read", [terminal_text, pr_comment])
def test_a_prompt_keeps_its_lines(read):
    edit = replace(PROMPT_EDIT, old="Say hello.\nApprove 650.", new="Say hi.\nApprove 700.")
    lines = [line.strip() for line in read(following(edit, 1)).split("\n")]
    start = lines.index("- Say hello.")
    assert lines[start + 1 : start + 4] == ["- Approve 650.", "+ Say hi.", "+ Approve 700."]


@on_every_page
def test_further_samples_are_explained(read):
    broken = sampled("broken", 5, 0, faults=("declined",))
    further = replace(broken.sampling, further=broken.sampling.samples[:3])
    text = read(run(replace(broken, sampling=further)))
    assert "to rule out chance, it ran 3 more times, and none passed" in text


def test_a_similarity_is_shown_only_where_it_is_gated():
    new = snapshot("Bye.")
    gated = replace(new, definition=replace(new.definition, thresholds=Thresholds(0.5)))
    assert "0.97" not in terminal_text(run(case(new=new, similarity=0.97, asserts=(check(),))))
    assert "0.97" in terminal_text(run(case(new=gated, similarity=0.97, asserts=(check(),))))


@pytest.mark.parametrize(("failures", "times"), [(1, 1), (10, 2)])
def test_the_verdict_is_repeated_only_once_it_has_scrolled_away(failures, times):
    cases = (case(f"c{number}", asserts=(check(),)) for number in range(failures))
    assert terminal_text(run(*cases)).count("Failed: ") == times


def test_a_case_that_fails_as_often_as_before_is_not_among_the_worst():
    cases = sampled("broke", 5, 0, faults=("declined",)), sampled("as-before", 3, 3)
    fall = replace(finding("suite_declined", "error", "fell"), cases=tuple(c.key for c in cases))
    assert Sections(run(*cases, findings=(fall,))).worst == [cases[0]]
