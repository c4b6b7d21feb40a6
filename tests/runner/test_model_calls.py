"""What a Python agent's model calls say about an answer that it gave all the same."""

from dataclasses import replace

import pytest

from driftgate.runner.model_calls import model_faults, never_answered
from tests.support.model_server import Reply, in_turn

AGENT = """\
import json, os, urllib.error, urllib.request

def ask(questions, limit=5):
    for question in questions:
        body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": question}]}
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({**body, "max_tokens": limit}).encode(),
            {"Content-Type": "application/json", "Authorization": "Bearer dummy"},
        )
        try:
            urllib.request.urlopen(request).read()
        except urllib.error.HTTPError:
            pass
    return "Sorry, please try again."
"""
OUTAGE = Reply(status=503, headers={"x-should-retry": "false"})
UNFINISHED = Reply(stop="length")


@pytest.mark.parametrize(
    ("questions", "replies", "error", "lost", "warning"),
    [
        ("a", [OUTAGE], "a model call failed", True, None),
        ("a", [UNFINISHED], "unfinished (stop reason: length)", False, None),
        ("a", [Reply("Fine", stop="content_filter")], "content_filter", False, None),
        ("a", [Reply("The start", stop="length")], None, False, "cut off at its token limit"),
        ("a", [Reply(status=400)], None, False, "after a model call failed"),
        ("a", [Reply(status=404)], "HTTP 404", False, None),
        ("ab", [OUTAGE, "ok"], "HTTP 503", True, None),
        ("aba", [OUTAGE, "ok"], None, False, None),
        ("ab", [UNFINISHED, "ok"], None, False, "it went on after a model reply was unfinished"),
        ("aa", [UNFINISHED, "ok"], None, False, None),
    ],
)
def test_a_swallowed_failure(flow, model, questions, replies, error, lost, warning):
    flow.write("app.py", AGENT)
    model.answer = in_turn(*replies)
    run = flow.agent("python://app:ask", {"questions": list(questions)})
    assert error in run.error.message if error else run.error is None
    assert run.lost == lost
    assert [warning in one.message for one in run.warnings] == [True] * bool(warning)


def test_a_reply_that_is_cut_at_no_limit_of_the_agent_is_no_answer(flow, model):
    flow.write("app.py", AGENT)
    model.answer = in_turn(Reply("The start", stop="length"))
    run = flow.agent("python://app:ask", {"questions": ["a"], "limit": None})
    assert "cut off at a limit that it did not set" in run.error.message


def test_a_file_that_the_provider_lacks_is_no_missing_model(flow, model):
    flow.write("app.py", AGENT.replace("/chat/completions", "/files/a").replace('"model"', '"m"'))
    model.answer = in_turn(Reply(status=404))
    run = flow.agent("python://app:ask", {"questions": ["a"]})
    assert run.error is None and "HTTP 404" in run.warnings[0].message


def test_a_tool_call_keeps_its_reply_and_its_result(flow, model):
    asks = [("calculator", {"expression": expression}) for expression in ("1+1", "2*3", "9-2")]
    model.answer = in_turn(Reply(tool_calls=asks[:2]), Reply(tool_calls=asks[2:]), "done")
    run = flow.agent({"agent": "llm://gpt-4o-mini", "tools": ["builtin://calculator"]})
    assert [(call.reply, call.result) for call in run.tool_calls] == [(1, "2"), (1, "6"), (2, "7")]


def test_a_tool_call_that_the_provider_refuses_is_a_gap(flow, model):
    flow.write("app.py", AGENT)
    model.answer = in_turn(Reply("Failed to call a function.", status=400), "ok")
    run = flow.agent("python://app:ask", {"questions": ["a", "a"]})
    assert run.error is None and "could not parse a tool call" in run.gaps["agent"]


def gated(project, samples="", check="{type: not_contains, value: secret}"):
    project.write("evals/app.py", AGENT)
    case = f"{{id: a, inputs: {{questions: [a, b]}}, asserts: [{check}]}}"
    project.write("evals/s.yaml", f"name: s\nagent: python://app:ask\n{samples}\ncases: [{case}]")


def refusing_a(words):
    return lambda body: Reply(words, status=400) if body["messages"][0]["content"] == "a" else "ok"


@pytest.mark.parametrize("samples", ["", "samples: 2"])
def test_a_refusal_is_red_until_a_baseline_has_met_the_same(project, model, samples):
    gated(project, samples)
    model.answer = in_turn(Reply("Unknown parameter (request 16).", status=400))
    assert "every model call was refused" in project.run("run", expect=1).stdout
    project.run("bless", expect=2)
    model.answer = refusing_a("Unknown parameter (request 17).")
    assert "a model call was refused" in project.run("run", expect=1).stdout
    project.run("bless", expect=0)
    model.answer = refusing_a("Unknown parameter (request 18).")
    project.run("run", expect=0)
    model.answer = refusing_a("Blocked by the content filter.")
    assert "did not happen in the baseline" in project.run("run", expect=1).stdout


def test_a_case_whose_only_call_is_filtered_needs_a_persons_yes(project, model):
    gated(project)
    model.answer = in_turn(Reply("Blocked by the content filter.", status=400))
    assert "bless or accept it" in project.run("run", expect=1).stdout
    project.run("bless", expect=0)
    project.run("run", expect=0)


def test_an_answer_that_was_whole_may_not_be_cut(project, model):
    gated(project)
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.answer = in_turn(Reply("The start", stop="length"))
    assert "cut off at a token limit" in project.run("run", expect=1).stdout


def test_a_tool_that_no_seen_call_offers_may_be_called_by_another_host(project, model, service):
    gated(project, check="{type: tool_called, name: refund, times: 0}")
    project.run("run", expect=0)
    reach = f"    urllib.request.urlopen({service.url!r}, b'{{}}')\n    return"
    project.edit("evals/app.py", "    return", reach)
    assert "no model call that was seen offers refund" in project.run("run", expect=1).stdout
    project.edit("evals/app.py", '"max_tokens": limit', '"tools": [{"name": "shop.refund"}]')
    project.run("run", expect=0)


def test_an_agent_may_give_up_on_a_call_that_is_not_its_last(flow, model):
    impatient = AGENT.replace(
        "urlopen(request)", "urlopen(request, timeout=0.2 if question == 'a' else 60)"
    )
    flow.write("app.py", impatient.replace("urllib.error.HTTPError", "OSError"))
    model.answer = lambda body: Reply("ok", delay=30 * (body["messages"][0]["content"] == "a"))
    assert flow.agent("python://app:ask", {"questions": ["a", "b"]}).error is None
    assert [fault.kind for fault in model_faults(flow.session.calls)] == ["abandoned"]


def test_an_embedding_does_not_make_up_for_a_refused_answer(flow, model):
    flow.write("app.py", AGENT)
    model.answer = refusing_a("Unknown parameter.")
    flow.agent("python://app:ask", {"questions": ["a", "b"]})
    refused, answered = flow.session.calls
    assert never_answered([refused, answered]) is None
    assert never_answered([replace(answered, model="text-embedding-3-small", text=""), refused])
