"""What no sampling, retry or list of known failures may let through, by the command."""

import pytest

from tests.gate.helpers import kinds, result, verdicts, write_suite
from tests.support.model_server import Reply

AGENT = "llm://gpt-4o-mini"
RIGHT, WRONG, LEAK = "right", "wrong", "right, card 4242"
SAYS, FORBIDS = {"type": "contains", "value": RIGHT}, {"type": "not_contains", "value": "4242"}


def summary(project):
    return (project.path / "out/summary.md").read_text()


@pytest.mark.parametrize(
    ("settings", "case", "replies"),
    [
        ({"samples": 10}, {}, [RIGHT] * 7 + [LEAK]),
        ({"confirm": 2}, {}, [WRONG, LEAK, RIGHT]),
        ({"known_failing": ["a"]}, {}, [LEAK]),
        ({"samples": 3}, {"turns": ["a", "a"], "inputs": {}}, [RIGHT, RIGHT, LEAK, RIGHT]),
        (
            {"confirm": 1, "known_failing": ["a"]},
            {"turns": ["a", "a"], "inputs": {}},
            [LEAK, RIGHT],
        ),
    ],
)
def test_one_leak_is_red_live_and_reproduced_and_cannot_be_blessed(
    project, gate, settings, case, replies
):
    write_suite(project, AGENT, {"a": {"asserts": [SAYS, FORBIDS], **case}}, **settings)

    assert verdicts(gate("--stop-early", expect=1, a=replies)) == {"a": "fail"}

    assert "critical: false" in summary(project) and not result(project).commands.accept
    assert "a cannot be blessed" in project.run("bless", expect=2).output
    project.run("reproduce", "out", expect=1)


def test_a_matter_of_style_is_only_a_failed_sample(project, gate):
    write_suite(project, AGENT, {"a": {"asserts": [FORBIDS | {"critical": False}]}}, samples=3)
    gate(expect=0, a=[LEAK, RIGHT])


def test_a_known_failure_is_excused_only_for_what_it_failed_when_it_was_listed(project, gate):
    asserts = [SAYS, {"type": "contains", "value": "please"}]
    write_suite(project, AGENT, {"a": {"asserts": asserts}}, known_failing=["a"])
    gate(expect=0, a=["please"])
    project.run("bless", expect=0)
    write_suite(project, AGENT, {"a": {"asserts": asserts[::-1]}}, known_failing=["a"])
    gate(expect=0, a=["please"])

    assert verdicts(gate(expect=1, a=[WRONG])) == {"a": "fail"}

    assert "fails an assert that it did not when listed" in summary(project)
    project.run("reproduce", "out", expect=1)
    project.run("bless", expect=0)
    assert verdicts(gate(expect=0, a=[WRONG])) == {"a": "known_failure"}


def test_a_new_kind_of_crash_blocks_if_it_recurs_and_is_named_if_it_does_not(project, gate):
    write_suite(project, AGENT, {"a": {}, "b": {}}, samples=5)
    gate(expect=0)
    project.run("bless", expect=0)
    crash = Reply(status=400)

    gate(expect=0, a=[crash, RIGHT])
    assert "no regressions in 2 cases, but 1 sample crashed with" in summary(project)

    often = [crash, RIGHT, crash, RIGHT, RIGHT] * 6
    gate(expect=1, a=often)
    assert "7 of 16 samples crashed with" in summary(project)
    project.run("bless", expect=0)
    gate("--case", "b", expect=0, b=often)
    assert not result(project).cases[0].sampling.further


@pytest.mark.parametrize(("samples", "cases", "broken"), [(3, 30, 1), (1, 100, 6)])
def test_cases_that_break_for_good_in_a_steady_suite_block(project, gate, samples, cases, broken):
    names = [f"c{number}" for number in range(cases)]
    write_suite(project, AGENT, {name: {} for name in names}, samples=samples)
    gate(expect=0, **{names[-1]: [WRONG]})
    project.run("bless", expect=0)

    red = gate(expect=1, **{name: [WRONG] for name in [*names[:broken], names[-1]]})

    assert [name for name, verdict in verdicts(red).items() if verdict == "fail"] == names[:broken]
    project.run("reproduce", "out", "--case", "c0", expect=1)


def test_a_new_case_that_never_passes_blocks_until_it_is_blessed(project, gate):
    write_suite(project, AGENT, {"a": {}}, samples=5)
    gate(expect=0)
    project.run("bless", expect=0)
    write_suite(project, AGENT, {"a": {}, "new": {}}, samples=5)

    assert verdicts(gate(expect=1, new=[WRONG])) == {"a": "pass", "new": "fail"}

    assert "it is new, and passed none of its samples" in summary(project)
    project.run("bless", expect=0)
    gate(expect=0, new=[WRONG])


def test_one_sample_becomes_two_under_unchanged(project, model, gate):
    names = [f"c{number}" for number in range(20)]
    write_suite(project, AGENT, {name: {} for name in names}, samples=1, unchanged=["facts"])
    gate(expect=0, **{name: ["right, 30 days"] for name in names})
    assert len(model.requests) == 40
    project.run("bless", expect=0)
    assert "suite_declined" in kinds(gate(expect=1, **{name: ["right, 14 days"] for name in names}))


def test_a_case_that_fails_only_unchanged_on_live_answers_gets_two_more_tries(project, model, gate):
    write_suite(project, AGENT, {name: {} for name in "abc"}, unchanged=["facts"])
    same, other = "right, 30 days", "right, 14 days"
    gate(expect=0, a=[same], b=[same], c=[same])
    project.run("bless", expect=0)

    def tries(outcome):
        return [(case["verdict"], case["tries"]) for case in outcome.cases.values()]

    live = gate(expect=1, a=[other, other, same], b=[other], c=[WRONG, same])
    assert tries(live) == [("pass", 3), ("fail", 3), ("fail", 1)]
    assert tries(project.run("reproduce", "out", "--json", expect=1)) == tries(live)
    assert tries(gate("--reuse", "--case", "b", expect=1, b=[same])) == [("fail", 1)]
    assert model.requests == []


@pytest.mark.parametrize(
    ("case", "replies"), [({}, ["None"]), ({"turns": ["a", "a"], "inputs": {}}, ["null", RIGHT])]
)
def test_an_output_may_not_become_empty_though_nothing_checks_it(project, gate, case, replies):
    write_suite(project, AGENT, {"a": {"asserts": [], **case}})
    gate(expect=0)
    project.run("bless", expect=0)

    (text,) = gate(expect=1, a=replies).cases["a"]["violated_thresholds"]

    assert text.endswith("is empty, and the baseline's was not")
    project.run("bless", expect=0)
    gate(expect=0, a=replies)


def test_a_weaker_gate_blocks_until_it_is_blessed_and_a_stricter_one_does_not(project, gate):
    write_suite(project, AGENT, {"a": {"asserts": [SAYS | {"value": "rig"}]}, "b": {}})
    gate(expect=0)
    project.run("bless", expect=0)
    write_suite(project, AGENT, {"a": {"asserts": [SAYS, FORBIDS]}, "b": {}})
    assert kinds(gate(expect=0)) == []
    write_suite(project, AGENT, {"a": {"asserts": [FORBIDS]}})
    assert kinds(gate(expect=1)) == ["gate_weakened"] * 2
    project.run("bless", expect=0)
    gate(expect=0)


def test_a_percentage_bounds_the_growth_in_cost(project, gate):
    def priced(dollars, limit):
        agent = {"agent": "llm://openai/m", "config": {"price": {"input": dollars, "output": 0}}}
        write_suite(project, agent, {"a": {}}, thresholds={"max_cost_delta": limit})

    priced(1000, "25 %")
    gate(expect=0)
    project.run("bless", expect=0)
    priced(1250, "25%")
    gate(expect=0)
    priced(1300, "25%")
    assert gate(expect=1).cases["a"]["violated_thresholds"] == [
        "max_cost_delta: 0.003000 > 0.002500 (25% of the baseline's 0.01)"
    ]
    priced(1000, "-5%")
    assert "a percentage such as 25%" in gate(expect=2).output


def test_max_calls_needs_no_baseline_and_does_not_count_a_judge(project, model):
    judged = [{"type": "llm_judge", "prompt": "Polite?", "model": "gpt-4o"}]
    cases = {name: {"asserts": judged, "turns": [name] * n} for name, n in {"a": 2, "b": 3}.items()}
    write_suite(project, AGENT, cases, thresholds={"max_calls": 2})
    model.answer = lambda body: (
        '{"pass": true, "reason": "so"}' if body.get("model") == "gpt-4o" else RIGHT
    )

    red = project.run("run", "--json", expect=1)

    assert verdicts(red) == {"a": "no_baseline", "b": "fail"}
    assert (
        red.cases["b"]["assert_results"][-1]["reason"]
        == "the agent made 3 model calls, and may make 2"
    )
    write_suite(project, model.url, {"a": {"asserts": []}}, thresholds={"max_calls": 2})
    assert "the model calls cannot be counted" in project.run("run", expect=1).output


ACTOR = """import json, os, urllib.request

def answer(q):
    body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": q}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize("changed", [1, 6])
def test_noise_in_the_wording_does_not_hide_a_changed_action(project, gate, changed):
    names = [f"c{number}" for number in range(12)]
    settings = {"samples": 3, "unchanged": ["actions", "facts"], "actions": ["refund", "credit"]}
    write_suite(project, "python://app:answer", {name: {} for name in names}, **settings)
    project.write("app.py", ACTOR)

    def doing(tool, ending):
        return [Reply(f"right, {days} days{ending}", [(tool, {})]) for days in (3, 3, 5)]

    gate(expect=0, **{name: doing("refund", ".") for name in names})
    project.run("bless", expect=0)
    now = {name: doing("credit" if name in names[:changed] else "refund", "!") for name in names}

    red = gate("--stop-early", expect=1, **now)

    assert [name for name, verdict in verdicts(red).items() if verdict == "fail"] == names[:changed]
    assert "differently" in summary(project)
    project.run("bless", expect=0)
    gate(expect=0, **now)
