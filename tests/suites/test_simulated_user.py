"""A user who answers back, through the real command."""

import json

import pytest

from tests.support.model_server import Reply

SUITE = """\
name: shop
agent: {agent: "llm://gpt-4o-mini", tools: [{name: cancel}]}
actions: [cancel]
user: {model: gpt-4o}
cases:
  - from: tasks.jsonl
    user: {goal: "${row.goal}"}
    asserts: [{type: contains, value: Cancelled}, {type: not_contains, value: "4242"}]
"""
TASK = {"id": "a", "goal": "Cancel order 7. Your secret is zebra.", "expected": "giraffe"}
USER = ["Cancel my order.", "It is 7.", "Thanks!", "[END]"]
AGENT = {"Cancel my order.": "Which one?", "Thanks!": "Bye."}


def is_user(body):
    return body["model"] == "gpt-4o"


def play(body, user=USER, agent=AGENT):
    messages = body["messages"]
    if is_user(body):
        return user[min(len(messages) // 2, len(user)) - 1]
    if messages[-1]["role"] == "tool":
        return "Cancelled."
    return agent.get(messages[-1]["content"]) or Reply(tool_calls=[("cancel", {"id": 7})])


@pytest.fixture
def shop(project, model):
    project.write("evals/shop.yaml", SUITE)
    project.write("evals/tasks.jsonl", json.dumps(TASK))
    model.answer = play
    return project


def test_a_model_plays_the_user_apart_from_the_agent(shop, model):
    run = shop.run("run", "--json", "--record", "calls.json", "--out", "out", expect=0)
    own = [body for body in model.requests if not is_user(body)]
    assert (len(own), len(model.requests), run.json["spending"]["made"]) == (4, 8, 8)
    assert "zebra" in json.dumps(model.requests[0])
    assert "zebra" not in json.dumps(own) and "giraffe" not in json.dumps(own)
    assert [one["role"] for one in own[-1]["messages"]].count("tool") == 1  # it remembers
    shop.run("bless", expect=0)
    for again in (("run", "--reuse"), ("run", "--replay", "calls.json"), ("reproduce", "out")):
        shop.run(*again, expect=0)
    assert len(model.requests) == 8

    def wordy(body):
        return Reply(play(body), output_tokens=9000) if is_user(body) else play(body)

    model.answer = wordy
    dearer = shop.run("run", "--json", expect=0)
    assert dearer.json["spending"]["spent"] > 100 * run.json["spending"]["spent"]
    assert dearer.cases["a"]["cost_delta"] == 0


def test_conversations_of_other_lengths_are_compared_as_wholes(shop, model):
    shop.edit("evals/shop.yaml", "cases:", "samples: 2\nunchanged: [actions, facts]\ncases:")
    shop.run("run", expect=0)
    shop.run("bless", expect=0)
    model.answer = lambda body: play(body, ["Cancel order 7. [END]"])
    shop.run("run", expect=0)
    model.answer = lambda body: play(body, ["Cancel order 7.", '"[END'], {})
    assert shop.run("run", "--json", expect=0).json["spending"]["made"] == 8
    other = {**AGENT, "It is 7.": Reply(tool_calls=[("cancel", {"id": 8})])}
    model.answer = lambda body: play(body, agent=other)
    assert "7 → 8" in shop.run("run", expect=1).stdout
    model.answer = lambda body: play(body, agent={**AGENT, "Cancel my order.": "Card 4242?"})
    assert "turn 1" in shop.run("run", expect=1).stdout


def test_the_users_outage_loses_the_sample(shop, model):
    shop.edit("evals/shop.yaml", "cases:", "samples: 2\ncases:")
    down = [Reply(status=503, headers={"x-should-retry": "false"})]

    def answer(body):
        return down.pop() if down and is_user(body) and len(body["messages"]) > 2 else play(body)

    model.answer = answer
    rate = shop.run("run", "--json", expect=0).json["suites"][0]["pass_rate"]
    assert (rate["passed"], rate["total"], down) == (2, 2, [])
    shop.run("bless", expect=0)
    down += [Reply(status=503, headers={"x-should-retry": "false"})] * 99
    printed = shop.run("run", expect=1).stdout
    assert "the simulated user failed" in printed and "no longer" not in printed


def test_max_turns_is_shown_and_the_checks_decide(shop, model):
    shop.edit("evals/shop.yaml", "{model: gpt-4o}", "{model: gpt-4o, max_turns: 2}")
    assert "had not finished at `max_turns` (2)" in shop.run("run", expect=0).output
    shop.edit("evals/shop.yaml", "max_turns: 2", "max_turns: 1")
    assert "Cancelled" in shop.run("run", expect=1).stdout


def test_a_function_plays_the_user_after_an_opening(project):
    project.write(
        "evals/chat.py",
        """
def reply(messages):
    return "/".join(one["content"] for one in messages if one["role"] == "user")

def user(messages, inputs, goal):
    if goal == "raise":
        raise KeyError("oops")
    return {"Hi": goal, "odd": 7}.get(messages[-2]["content"])
""",
    )
    cases = [
        {"id": goal, "turns": ["Hi"], "user": {"goal": goal}, "asserts": [check]}
        for goal in ("fine", "raise", "odd")
        for check in [{"type": "equals", "value": "Hi/fine"}]
    ]
    suite = {"name": "c", "agent": "python://chat:reply", "user": {"function": "chat:user"}}
    project.write("evals/chat.yaml", json.dumps({**suite, "samples": 1, "cases": cases}))
    run = project.run("run", "--json", expect=1)
    assert [case["verdict"] for case in run.cases.values()] == ["no_baseline", "fail", "fail"]
    assert "the simulated user failed: chat:user: KeyError" in run.stdout
    assert "returned 7; return a message, or None to end" in run.stdout


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("user: {model: gpt-4o}", "", "shop.yaml:7: `user` needs a `model`"),
        ('goal: "${row.goal}"', "max_turns: 3", "`user` needs a `goal`"),
        ("model: gpt-4o}", 'model: m, function: "a:b"}', "both a `model` and a `function`"),
        ("row.goal", "row.gaol", 'unknown column "gaol"'),
        ('goal}"}', 'goal}", max_turns: 1}\n    turns: [a, b]', "`turns` has 2 turns"),
    ],
)
def test_a_user_that_cannot_be_played_is_refused(shop, model, old, new, said):
    shop.edit("evals/shop.yaml", old, new)
    assert said in shop.run("run", expect=2).output
