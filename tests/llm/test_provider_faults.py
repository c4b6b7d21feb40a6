"""A provider that is busy, broken or refuses the key."""

import json
import random
from collections import Counter

import pytest

from driftgate.llm.replay.recording import load_fixture
from tests.support.faults import MODEL, asked, write_suite
from tests.support.model_aws import ACCESS_KEY, SECRET_KEY
from tests.support.model_server import Reply
from tests.support.process import DUMMY_KEY

BROKEN = Reply(status=503, headers={"Retry-After": 0})
FAULTS = {
    "429": Reply(status=429),
    "reset": Reply(fault="reset"),
    "truncate": Reply("lost", fault="truncate"),
    "stall": Reply("lost", fault="stall"),
}
POSTING_AGENT = """
import json, os, urllib.request

def answer(q):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": f"q: {q}"}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize(
    ("kinds", "count", "agent"),
    [
        (["429"], 90, MODEL),
        (["reset", "truncate"], 90, MODEL),
        (["stall"], 4, MODEL),
        (["429", "reset", "truncate"], 12, "python://agent:answer"),
        (["429", "reset", "truncate"], 300, MODEL),
    ],
)
def test_a_third_of_the_calls_fail_and_no_case_is_lost_or_doubled(
    project, model, kinds, count, agent
):
    chances = [random.Random(number) for number in range(count)]
    answered = Counter()

    def answer(body):
        number = asked(body)
        if chances[number].random() < 1 / 3:
            return FAULTS[chances[number].choice(kinds)]
        answered[number] += 1
        return f"answer {number}"

    model.answer = answer
    write_suite(project, count, agent)
    project.write("agent.py", POSTING_AGENT)
    flags = ("--parallel", 16 if agent is MODEL else 2, "--timeout", 12 if "stall" in kinds else 99)
    outcome = project.run("run", "--json", "--record", "calls.json", *flags, expect=0)

    assert len(model.requests) > count
    assert answered == Counter(range(count))
    assert [case["case_id"] for case in outcome.json["cases"]] == [f"c{n}" for n in range(count)]
    turns = load_fixture(project.path / "calls.json")
    assert sorted((turn.case.id, turn.result.text) for turn in turns) == sorted(
        (f"c{n}", f"answer {n}") for n in range(count)
    )
    assert outcome.json["total_cost"] == pytest.approx(count * turns[0].result.usage.cost)


@pytest.mark.parametrize(
    ("reply", "said"), [(BROKEN, "answered HTTP 503"), (FAULTS["reset"], "the connection broke")]
)
def test_a_provider_that_never_recovers_gets_few_tries(project, model, reply, said):
    model.answer = lambda body: reply
    write_suite(project, 30)
    outcome = project.run("run", "--json", "--parallel", 4)
    assert outcome.code != 0
    assert [said in case["error"] for case in outcome.json["cases"]] == [True] * 30
    tries = Counter(map(asked, model.requests))
    assert (max(tries.values()), tries[29]) == (5 if reply is BROKEN else 16, 1)


def test_a_reply_that_drips_ends_at_the_time_limit(project, model):
    model.answer = lambda body: Reply("slow" * 5000, fault="drip" if asked(body) else None)
    write_suite(project, 2)
    cases = project.run("run", "--json", "--timeout", 2).cases
    assert cases["c0"]["verdict"] == "no_baseline"
    assert "timed out at the case's limit of 2 s" in cases["c1"]["error"]


@pytest.mark.parametrize("agent", [MODEL, "python://agent:answer"], ids=["llm", "python"])
def test_a_wrong_key_stops_the_run_with_one_message(project, model, agent):
    refusal = json.dumps({"error": {"message": f"Incorrect API key: {DUMMY_KEY}"}})
    model.answer = lambda body: Reply(status=401, body=refusal.encode())
    write_suite(project, 1000, agent, confirm=3)
    project.write("agent.py", POSTING_AGENT)
    outcome = project.run("run", "--parallel", 4, expect=2)
    assert outcome.output.count("rejected the key in OPENAI_API_KEY") == 1
    assert len(outcome.output.splitlines()) < 5
    assert DUMMY_KEY not in outcome.output
    assert len(model.requests) <= 4


def test_bedrock_takes_a_profile_and_without_credentials_stops_the_run(project, model):
    write_suite(project, 3, {**MODEL, "agent": "llm://bedrock/amazon.nova-lite-v1:0"})
    unset = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"])
    config = project.write("aws-config", "[default]\nregion = eu-west-3\n")
    env = {**model.cloud_env, **unset, "AWS_CONFIG_FILE": config}
    outcome = project.run("run", env=env, expect=2, fresh=True)
    assert (outcome.output.count("cannot be signed"), model.seen) == (1, [])
    keys = f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    project.write("aws-config", config.read_text() + keys)
    project.run("run", env=env, expect=0, fresh=True)
    assert "/eu-west-3/bedrock/" in model.seen[0].headers["authorization"]
