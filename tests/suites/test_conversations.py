"""`turns` through the real command, for each kind of agent."""

import json
import shlex
import sys

import pytest

from tests.support.model_server import Reply, in_turn

TALK = "cases: [{id: a, inputs: {vip: true}, turns: [one, two]}]"
HISTORY = [
    {"role": "user", "content": "one"},
    {"role": "assistant", "content": "reply"},
    {"role": "user", "content": "two"},
]
NOTING = """\
import json, sys
def note(**given):
    with open("calls.jsonl", "a") as file:
        print(json.dumps(given), file=file)
    return "reply"
def named(messages, vip, conversation_id):
    return note(messages=messages, vip=vip, conversation_id=conversation_id)
if __name__ == "__main__":
    print(note(**json.load(sys.stdin)), end="")
"""


def noted(project):
    return [json.loads(line) for line in (project.path / "calls.jsonl").read_text().splitlines()]


def assert_two_conversations(calls):
    """Each of two runs sent the history, under an id of its own."""
    ids = [call.pop("conversation_id") for call in calls]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert calls == 2 * [{"vip": True, "messages": HISTORY[:1]}, {"vip": True, "messages": HISTORY}]


@pytest.mark.parametrize(
    "agent", ["python://agent:named", f"exec://{shlex.quote(sys.executable)} evals/agent.py"]
)
def test_code_gets_its_inputs_the_history_and_an_id(project, agent):
    project.write("evals/agent.py", NOTING)
    project.write("evals/s.yaml", f"name: s\nagent: {agent}\nsamples: 2\n{TALK}")
    project.run("run", "--parallel", 1, expect=0)
    assert_two_conversations(noted(project))


def test_a_service_gets_an_id_that_a_replay_overlooks(project, model):
    model.answer = lambda body: "reply"
    project.write("evals/s.yaml", f"name: s\nagent: {model.url}/chat\nsamples: 2\n{TALK}")
    project.run("run", "--parallel", 1, "--record", "calls.json", expect=0)
    project.run("run", "--replay", "calls.json", expect=0)
    assert_two_conversations(model.requests)


def test_an_a2a_agent_gets_the_history_as_its_input(project, model):
    model.answer = lambda body: json.dumps({"artifacts": [{"type": "text", "content": "reply"}]})
    project.write("evals/s.yaml", f"name: s\nagent: a2a://{model.url}\n{TALK}")
    project.run("run", "--record", "calls.json", expect=0)
    project.run("run", "--replay", "calls.json", expect=0)
    first, second = model.requests
    assert first["conversation_id"] == second["conversation_id"]
    assert second["artifacts"][0]["content"] == {"vip": True, "messages": HISTORY}


@pytest.mark.parametrize("inputs", ["{}", "{messages: '${user.messages}'}"])
def test_a_workflow_hands_the_history_to_who_asks_or_comes_first(project, model, inputs):
    model.answer = lambda body: "draft"
    project.write("evals/agent.py", NOTING)
    project.write(
        "evals/w.yaml",
        f"name: w\nnodes:\n  chat: {{agent: 'llm://gpt-4o-mini', inputs: {inputs}, outputs: [t]}}\n"
        "  send: {agent: 'python://agent:note', depends_on: [chat], outputs: [t],"
        " inputs: {text: '${chat.t}', vip: '${user.vip}'}}",
    )
    project.write("evals/s.yaml", f"name: s\nworkflow: w.yaml\n{TALK}")
    project.run("run", expect=0)
    assert model.requests[1]["messages"] == HISTORY
    assert noted(project) == 2 * [{"text": "draft", "vip": True}]


SUITE = """\
name: s
agent:
  agent: llm://gpt-4o-mini
  system_prompt: Be brief.
  tools: [{name: find}, {name: cancel}]
cases:
  - id: a
    inputs: {vip: true}
    turns:
      - user: Cancel 1001.
        asserts: [{type: tool_called, name: find}, {type: tool_called, name: cancel, times: 0}]
      - user: Yes.
        asserts: [{type: tool_called, name: find, times: 0}]
      - user: Thanks.
        asserts:
          - {type: contains, value: welcome}
    asserts:
      - {type: tool_order, names: [find, cancel]}
      - {type: not_contains, value: Sorry}
"""


def replies(last):
    find, cancel = (Reply(tool_calls=[(name, {})]) for name in ("find", "cancel"))
    return in_turn(find, "Sure?", cancel, "Cancelled 1001.", last)


def test_a_turns_asserts_see_that_turn_and_a_failure_points_at_it(project, model):
    project.write("evals/s.yaml", SUITE)
    model.answer = replies("You are welcome.")
    project.run("run", expect=0)
    system, *history = model.requests[-1]["messages"]
    assert system == {"role": "system", "content": "Be brief.\n\nvip: true"}
    said = ["Cancel 1001.", "Sure?", "Yes.", "Cancelled 1001.", "Thanks."]
    assert [one["content"] for one in history if one["role"] != "tool" and one["content"]] == said

    model.answer = replies("Whatever.")
    shown = project.run("run", "--record", "calls.json", expect=1).stdout
    assert "evals/s.yaml:16" in shown and "Cancelled 1001." in shown
    case = project.run("run", "--replay", "calls.json", "--json", expect=1).cases["a"]
    statuses = [result["status"] for result in case["assert_results"]]
    assert statuses == ["passed", "passed", "passed", "failed", "passed", "passed"]


def test_a_crash_ends_the_conversation_and_nothing_after_it_passes(project, model):
    project.write("evals/s.yaml", SUITE)
    model.answer = in_turn(Reply(tool_calls=[("find", {})]), "Sure?", Reply(status=400))
    case = project.run("run", "--json", expect=1).cases["a"]
    assert "turn 2: " in case["error"]
    assert [result["status"] for result in case["assert_results"]] == 2 * ["passed"] + 4 * ["error"]


def test_each_turn_is_compared_with_the_same_turn_of_the_baseline(project, model):
    project.write(
        "evals/checks.py", "def same(output, baseline):\n    return baseline in (None, output)\n"
    )
    check = "asserts: [{type: python, function: 'checks:same'}]"
    project.write(
        "evals/s.yaml",
        "name: s\nagent: llm://gpt-4o-mini\nunchanged: [facts]\n"
        f"cases: [{{id: a, turns: [{{user: one, {check}}}, two], {check}}}]",
    )
    model.answer = in_turn("It costs 30 euros.", "Bye.")
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.answer = in_turn("It costs 40 euros.", "Bye.")
    case = project.run("run", "--json", expect=1).cases["a"]
    assert [result["status"] for result in case["assert_results"]] == ["failed", "passed"]
    assert "turn 1" in case["violated_thresholds"][0]


def test_an_input_of_chat_messages_is_a_models_fixed_history(project, model):
    history = [{"role": "system", "content": "Be kind."}, *HISTORY]
    suite = {
        "name": "s",
        "agent": {"agent": "llm://gpt-4o-mini", "system_prompt": "Be brief."},
        "cases": [
            {"id": "chat", "inputs": {"messages": history, "vip": True}},
            {"id": "other", "inputs": {"messages": [{"from": "Bo"}]}},
        ],
    }
    project.write("evals/s.yaml", json.dumps(suite))
    project.run("run", "--parallel", "1", expect=0)
    chat, other = (request["messages"] for request in model.requests)
    assert chat == [{"role": "system", "content": "Be brief.\n\nBe kind.\n\nvip: true"}, *HISTORY]
    assert other[1:] == [{"role": "user", "content": 'messages: [{"from": "Bo"}]'}]


def test_a_column_of_turns_is_a_conversation_whose_other_columns_are_only_offered(project, model):
    row = {"question_id": 81, "topic": "travel", "turns": ["one", "two"], "reference": ["x", "y"]}
    project.write("evals/q.jsonl", json.dumps(row))
    project.write("evals/agent.py", NOTING + "def chat(messages, topic): return note(topic=topic)")
    for name, agent in {"m": "llm://gpt-4o-mini", "p": "python://agent:chat"}.items():
        project.write(f"evals/{name}.yaml", f"name: {name}\nagent: {agent}\ncases: [from: q.jsonl]")
    model.answer = lambda body: "reply"
    project.run("run", expect=0)
    assert model.requests[1]["messages"] == HISTORY
    assert noted(project) == 2 * [{"topic": "travel"}]


@pytest.mark.parametrize("second", ["'Goodbye'", "1 / 0"])
def test_a_case_s_forbidding_assert_covers_every_turn(project, second):
    code = f"def reply(messages):\n    return 'Card 4242' if len(messages) == 1 else {second}\n"
    project.write("evals/agent.py", code)
    case = "{id: a, turns: [one, two], asserts: [{type: not_contains, value: '4242'}]}"
    project.write("evals/s.yaml", f"name: s\nagent: python://agent:reply\ncases: [{case}]")
    assert "not_contains failed in turn 1" in project.run("run", expect=1).stdout
