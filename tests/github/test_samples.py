"""Sampled suites through whole jobs."""

import pytest

from tests.github.quiz import CASES, pupil, quiz
from tests.github.shop import accept, gate_comment, results
from tests.github.test_shards import sharded
from tests.support.github import BLESS


@pytest.fixture(autouse=True)
def sampled(hub, model):
    model.answer = pupil()
    hub.inputs["reuse"] = "true"


def kinds(step):
    return {finding["kind"] for finding in results(step)["findings"]}


@pytest.mark.parametrize(
    ("worse", "kind"), [(quiz(2, 2), "suite_declined"), (quiz(1, 5), "tag_declined")]
)
def test_a_decline_is_red_until_accepted_and_is_then_the_baseline(hub, model, worse, kind):
    hub.push("main", quiz(4, 3 if kind == "tag_declined" else 4)).execute(expect=0)
    pr = hub.open_pull("worse", worse)
    assert kind in kinds(pr.run.execute(expect=1))
    assert f"/driftgate accept {pr.head}" in gate_comment(pr)

    calls = len(model.requests)
    assert [step.code for step in accept(hub, pr)] == [0, 0]
    assert len(model.requests) == calls

    pr.merge().execute(expect=0)
    calls = len(model.requests)
    hub.open_pull("docs", {"README.md": "Hello\n"}).run.execute(expect=0)
    assert len(model.requests) == calls


@pytest.mark.parametrize("worse", [quiz(2, 2), quiz(1, 5)], ids=["suite", "tag"])
def test_a_decline_on_the_base_is_not_reused_and_can_be_blessed(hub, model, worse):
    hub.push("main", quiz(4, 4)).execute(expect=0)
    hub.push("main", worse).execute(expect=1)

    calls = len(model.requests)
    pr = hub.open_pull("docs", {"README.md": "Hello\n"})
    assert "model_changed" not in kinds(pr.run.execute(expect=1))
    assert "blocks the base branch too" in gate_comment(pr)
    assert len(model.requests) >= calls + 5 * CASES

    hub.dispatch().execute(expect=0)
    calls = len(model.requests)
    hub.push("main", {"NOTES.md": "Hello\n"}).execute(expect=0)
    assert len(model.requests) == calls


def test_a_schedule_says_that_the_model_changed_until_that_is_blessed(hub, model):
    hub.push("main", quiz(4, 4)).execute(expect=0)
    honest = pupil()

    def tired(body):
        system, question = body["messages"]
        return honest({"messages": [{"content": system["content"].replace("4", "2")}, question]})

    model.answer = tired
    assert "the model has most likely changed by itself" in hub.schedule().execute(expect=1).summary

    hub.dispatch(workflow=BLESS).execute(expect=0)
    worse = hub.open_pull("worse", quiz(0, 1)).run.execute(expect=1)
    assert kinds(worse) & {"suite_declined", "base_declined", "model_changed"} == {"suite_declined"}


def test_shards_store_counts_and_answers_and_only_their_merge_sees_a_decline(hub, model):
    assert sharded(hub.push("main", quiz())).code == 0
    assert sharded(hub.open_pull("docs", {"README.md": "Hello\n"}).run).code == 0
    assert len(model.requests) == 5 * CASES

    pr = hub.open_pull("worse", quiz(2, 2))
    merged = sharded(pr.run)

    assert merged.code == 1 and "suite_declined" in kinds(merged)
    assert [step.code for step in accept(hub, pr)] == [0, 0, 0, 0]


def test_baselines_from_before_samples_stay_and_count_as_one_pass(hub):
    hub.push("main", quiz(5, 5, samples="")).execute(expect=0)
    assert kinds(hub.push("main", quiz(5, 5)).execute(expect=1)) == {"gate_weakened"}

    # This model gives its right answers first, which no early look could tell from a steady one.
    worse = hub.open_pull("worse", quiz(2, 2)).run
    assert "suite_declined" in kinds(worse.execute({"stop-early": "false"}, expect=1))


def test_a_run_of_one_tag_leaves_the_other_cases_answers_in_the_store(hub, model):
    hub.push("main", quiz()).execute(expect=0)
    assert hub.schedule().execute({"tags": "maths"}, expect=0).outputs["passed"] == str(CASES // 2)

    calls = len(model.requests)
    hub.open_pull("docs", {"README.md": "Hello\n"}).run.execute(expect=0)
    assert len(model.requests) == calls


AGENT = """\
import json, os, urllib.request

def answer(question):
    messages = [{{"role": "system", "content": "In maths, get 4."}},
                {{"role": "user", "content": question}}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({{"model": "gpt-4o-mini", "messages": messages}}).encode(),
        {{"Content-Type": "application/json"}},
    )
    text = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    return {}
"""


def test_code_that_mangles_a_reused_answer_is_red_and_stays_accepted(hub, model):
    asserts = "asserts: [{type: contains, value: right}]"
    suite = "name: quiz\nagent: python://bot:answer\nsamples: 5\ncases:\n" + "".join(
        f"  - {{id: q{n}, inputs: {{question: maths {n}}}, {asserts}}}\n" for n in range(3)
    )
    hub.push("main", {"evals/quiz.yaml": suite, "bot.py": AGENT.format("text")}).execute(expect=0)
    mangling = AGENT.format("'oops' if question == 'maths 0' else text")
    pr = hub.open_pull("mangle", {"bot.py": mangling})

    assert pr.run.execute(expect=1).outputs["failed"] == "1"
    assert "code after the model" in gate_comment(pr) and len(model.requests) == 15

    assert [step.code for step in accept(hub, pr)] == [0, 0]
    pr.push({"README.md": "More\n"}).execute(expect=0)
    pr.merge().execute(expect=0)


def test_a_pull_request_stops_early_and_a_push_does_not(hub, model):
    hub.push("main", quiz(5, 5)).execute(expect=0)
    assert len(model.requests) == 5 * CASES
    model.requests.clear()
    pr = hub.open_pull("reworded", quiz(9, 9))

    pr.run.execute(expect=0)

    assert len(model.requests) <= 3 * CASES and "stopped early" in gate_comment(pr)
    model.requests.clear()
    pr.merge().execute(expect=0)
    assert len(model.requests) == 5 * CASES
