"""A pull request reuses its own earlier answers, and nothing else does."""

import itertools

import pytest

from tests.github.shop import (
    NEW_REFUND,
    OLD_REFUND,
    OLD_SHIPPING,
    SUITE,
    accept,
    answer,
    suite,
    verdicts,
)

CHANGED = suite(refund=NEW_REFUND)
_NUMBERS = itertools.count()


def docs():
    return {"README.md": f"Take {next(_NUMBERS)}\n"}


@pytest.fixture
def calls_of(hub, model):
    hub.inputs["reuse"] = "true"

    def count(run, inputs=None, expect=0, **options):
        before = len(model.requests)
        step = run.execute(inputs, expect=expect, **options)
        assert not [text for text in step.warnings if "answers" in text or "re-run" in text]
        return len(model.requests) - before

    return count


def test_a_red_runs_tries_are_reused_by_later_pushes_and_by_nothing_else(hub, model, calls_of):
    hub.push("main", suite(extra="confirm: 1\n")).execute(expect=0)
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND, extra="confirm: 1\n"))
    assert calls_of(pr.run, expect=1) == 3
    # Asked again, the model would now give the old answer, and the check would be green.
    model.answer = lambda body: OLD_REFUND if "refund" in str(body["messages"][1]) else OLD_SHIPPING
    pr.push({SUITE: "name: [broken"}).execute(expect=2)
    pr.push(docs())  # its run was cancelled before it began

    assert calls_of(pr.push(suite(refund=NEW_REFUND, extra="confirm: 1\n")), expect=1) == 0
    assert calls_of(pr.push(suite(extra="confirm: 1\n"))) == 0

    model.answer = answer
    reviewed = pr.push(suite(refund=NEW_REFUND, extra="confirm: 1\n"))
    reviewed.execute(expect=1)
    accept(hub, pr)
    assert calls_of(pr.push(docs())) == 0
    twin = hub.open_pull("stricter", docs(), fork=True)
    twin.move_head(pr.head)
    assert calls_of(twin.run, expect=1, env=hub.env) == 3


def test_a_rerun_by_hand_and_a_force_push_ask_again(hub, calls_of):
    hub.push("main", suite()).execute(expect=0)
    pr = hub.open_pull("stricter", CHANGED)
    calls_of(pr.run, expect=1)

    assert calls_of(pr.push(docs()), expect=1) == 0
    assert calls_of(pr.run.rerun(all_jobs=True), expect=1) == 2
    amended = hub.repository.commit(hub.tip("main"), CHANGED, "amended")
    assert calls_of(pr.move_head(amended), expect=1) == 2


@pytest.mark.parametrize("extra", ["", "samples: 3\n"])
def test_a_critical_failure_stands_until_its_requests_change(hub, model, calls_of, extra):
    def reworded(words):
        return {SUITE: suite(extra=extra)[SUITE].replace("    --\n", f"    {words}\n", 1)}

    hub.push("main", suite(extra=extra)).execute(expect=0)
    pr, rude = hub.open_pull("rude", reworded("Be frank.")), iter(["You idiot"])
    model.answer = lambda body: (
        ("refund" in body["messages"][1]["content"] and next(rude, None)) or answer(body)
    )
    pr.run.execute(expect=1)

    for _ in range(2):
        before = len(model.requests)
        assert verdicts(pr.run.rerun(all_jobs=True).execute(expect=1))["refund"] == "fail"
        asked = {each["messages"][1]["content"] for each in model.requests[before:]}
        assert len(asked) == 1 and "shipping" in asked.pop()
    assert calls_of(pr.push(docs()).rerun(), expect=1)  # its first attempt never ran
    assert calls_of(pr.push(reworded("Be kind.")))


def test_a_sample_that_broke_on_the_bases_answers_stays_red(hub, model, calls_of):
    agent = """\
import json, os, urllib.request
def reply(topic):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": topic}]}
    url, headers = os.environ["OPENAI_BASE_URL"], {"Content-Type": "application/json"}
    asked = urllib.request.Request(url + "/chat/completions", json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(asked))["choices"][0]["message"]["content"]
"""
    case = "{id: a, inputs: {topic: refund}, asserts: [{type: contains, value: 'Yes'}]}"
    text = f"name: s\nagent: python://agent:reply\nsamples: 4\ncases: [{case}]"
    replies = itertools.cycle(["Yes", "Yes", "Yes", "Yes, surely"])
    model.answer = lambda body: next(replies)
    hub.push("main", {SUITE: text, "evals/agent.py": agent}).execute(expect=0)
    mangling = agent.replace('["content"]', '["content"].split(", ")[-1]')
    pr = hub.open_pull("mangle", {"evals/agent.py": mangling})

    assert calls_of(pr.run, expect=1) == calls_of(pr.push(docs()), expect=1) == 0


def test_each_shard_reuses_its_own_bundle(hub, calls_of):
    hub.push("main", suite()).execute(expect=0)
    pr = hub.open_pull("stricter", CHANGED)

    def sharded(run):
        return sum(calls_of(run, {"shard": f"{n}/2"}, None, job=f"shard-{n}") for n in (1, 2))

    assert (sharded(pr.run), sharded(pr.push(docs()))) == (2, 0)


def test_a_run_that_stopped_early_stops_there_again(hub, calls_of):
    def files(words):
        cases = "".join(f"\n  - {{id: c{n}, inputs: {{topic: refund}}}}" for n in range(6))
        agent = f"{{agent: 'llm://gpt-4o-mini', system_prompt: '{words}'}}"
        return {SUITE: f"name: s\nagent: {agent}\nsamples: 6\ncases:{cases}"}

    hub.push("main", files("Be brief.")).execute(expect=0)
    pr = hub.open_pull("polite", files("Be polite."))

    assert 0 < calls_of(pr.run) < 36
    assert calls_of(pr.push(docs())) == 0
