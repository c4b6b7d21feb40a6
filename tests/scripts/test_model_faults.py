"""A block that went on from a failed or unfinished model call."""

import pytest

from tests.support.model_server import Reply, in_turn

AGENT = """
import json, os, urllib.request
def ask(text):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}
    headers = {"Content-Type": "application/json"}
    headers["Authorization"] = "Bearer " + os.environ["OPENAI_API_KEY"]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        reply = urllib.request.urlopen(request)
        return json.load(reply)["choices"][0]["message"]["content"] or ""
    except OSError:
        return "Sorry."
"""
REPLIES = {
    "down": Reply(status=500, headers={"x-should-retry": "false"}),
    "bad key": Reply(status=401),
    "refused": Reply(status=400),
    "unsafe": Reply("The prompt triggered the content filter.", status=400),
    "no such model": Reply(status=404),
    "empty": Reply("", stop="length"),
    "filtered": Reply("Well", stop="content_filter"),
    "cut": Reply("PASS: it is", stop="length"),
    "uncounted": Reply("Fine", fields={"usage": None}),
    "think": Reply("<think>Maybe Paris.</think>Lyon"),
}


@pytest.fixture
def scripted(model):
    flaky = in_turn(REPLIES["down"], "Fine")

    def answer(body):
        text = body["messages"][-1]["content"]
        if text == "flaky":
            return flaky(body)
        return REPLIES.get(text, text.replace("say ", "").swapcase())

    model.answer = answer
    return model


def turn(text, more="", call="turn"):
    return f"ev.{call}(model='gpt-4o-mini', user={text!r}, {more})"


def caught(call):
    return f"try: {call}\nexcept LLMError: pass"


AT_ONCE = """
import threading
both = threading.Barrier(2)
def subcase(*questions):
    with ev.case(questions):
        both.wait(), [*map(ask, questions)], both.wait()
threading.Thread(target=subcase, args={}).start()
subcase(*{})
"""
OUTCOMES = {
    "ask('down')": "error: HTTP 500",
    f"ask('down'); {turn('ok', call='judge')}": "error: HTTP 500",
    "ev.case(1, lambda: ask('down')); ev.case(2, lambda: ask('ok'))": "error: subcase 1: ",
    "ask('empty')": "error: stop reason: length",
    "ask('filtered')": "error: stop reason: content_filter",
    turn("empty", "max_tokens=5"): "error: stop reason: length",
    turn("filtered"): "error: stop reason: content_filter",
    turn("cut"): "error: set a higher `max_tokens`",
    turn("cut", call="judge"): "error: set a higher `max_tokens`",
    turn("cut", "max_tokens=5", "judge") + ".passed": "error: no clear verdict",
    f"assert {turn('pASS CRITERIA ARE NOT MET', call='judge')}.passed": "error: no clear verdict",
    f"assert {turn('**pASS:** nO', call='judge')}.passed": "error: assert",
    f"ev.case(1, lambda: {turn('fail', call='judge')})": "error: it returned a judge's fail",
    f"r = {turn('pass', call='judge')}\nassert r\nassert r.passed": "fine: ",
    "ask('uncounted'); ev.budget(tokens=1)": "error: has no token counts",
    "ask('uncounted'); assert ev.usage()['output_tokens'] < 1": "error: has no token counts",
    "ask('uncounted'); ev.budget(turns=1)": "fine: ",
    "ev.budget(tokens=1); ask('ok')": "warning: came before the block's model calls",
    "ev.budget(tokens=99); ask('ok'); ev.budget(tokens=99)": "fine: ",
    "ask('down'); ask('ok')": "error: a model call failed",
    "ask('flaky'); ask('flaky')": "fine: ",
    AT_ONCE.format(["down"], ["ok"]): "error: HTTP 500",
    AT_ONCE.format(["down", "ok"], ["ok"]): "error: HTTP 500",
    "ask('refused')": "error: HTTP 400",
    "ask('unsafe')": "error: bless or accept it",
    "ask('unsafe'); ask('ok')": "warning: HTTP 400",
    caught(turn("refused")): "warning: HTTP 400",
    "ask('cut')": "error: cut off",
    "ask('cut'); ask('ok')": "warning: cut off",
    turn("cut", "extra_body={'max_tokens': 5}"): "warning: cut off",
    "ask('no such model')": "error: HTTP 404",
    "ask('empty'); ask('ok')": "warning: stop reason: length",
    "ev.case(1, print); ev.case(2, lambda: ev.skip_if(ask('down')))": "warning: HTTP 500",
    turn("cut", "max_tokens=5"): "warning: cut off",
    caught(turn("down")): "warning: HTTP 500",
    caught(turn("empty")): "warning: stop reason: length",
    f"r = {turn('think')}\nassert (r.text, r.reasoning) == ('Lyon', 'Maybe Paris.')": "fine: ",
    f"assert {turn('fINE.' + chr(10) + 'pass', call='judge')}.passed": "fine: ",
}


def test_what_each_fault_does_to_a_block(make_bench, scripted):
    bench = make_bench(**scripted.env)
    bench.write("agent.py", AGENT)
    wrong = {}
    for body, expected in OUTCOMES.items():
        attempt = bench.attempt(f"from agent import ask\n{body}")
        kind = "error" if not attempt.passed else "warning" if attempt.warnings else "fine"
        said = f"{attempt.error} {attempt.asserts} {attempt.warnings}"
        if kind != expected.partition(":")[0] or expected.partition(": ")[2] not in said:
            wrong[body] = kind, said
    assert wrong == {}


def test_a_swallowed_outage_is_red_live_and_reproduced_and_a_bad_key_stops(project, scripted):
    script = "from driftgate import evaluate\nfrom agent import ask\n@evaluate('b')\ndef b(ev):\n"
    project.write("agent.py", AGENT)
    project.write("evals/s.py", script + "    assert 'rude' not in ask('down')")
    assert "HTTP 500" in project.run("run", "evals", "--out", "out", expect=1).stdout
    assert "HTTP 500" in project.run("reproduce", "out", expect=1).stdout
    project.edit("evals/s.py", "down", "bad key")
    assert "rejected the key" in project.run("run", "evals", expect=2).stderr


def test_totals_that_lack_a_call_pass_no_check(make_bench, monkeypatch):
    monkeypatch.setattr("driftgate.llm.gateway.Session.gaps", lambda *_: ["a call went unseen"])
    bench = make_bench()
    for check in [
        "ev.budget(tokens=1)",
        "assert ev.usage()['tokens'] < 10",
        "assert not ev.usage()['tool_calls']",
        "ev.fail_if(ev.usage()['turns'] > 1)",
    ]:
        assert "cannot be checked: a call went unseen" in bench.attempt(check).error.message
    shown = bench.attempt(
        "print(ev.usage()); ev.metric('n', ev.usage()['turns']); ev.budget(cost=0)"
    )
    assert shown.passed and shown.snapshot.cost is None


def test_a_turn_sends_further_fields(make_bench, model):
    options = "reasoning_effort='low', extra_body={'seed': 7}"
    assert make_bench(**model.env).attempt(turn("hi", options, "judge")).passed
    assert (model.requests[0]["reasoning_effort"], model.requests[0]["seed"]) == ("low", 7)


def test_a_reply_goes_back_whole_though_a_script_pairs_calls_with_results(make_bench, model):
    asks = Reply(tool_calls=[("find", {"id": 7}), ("find", {"id": 8})], reasoning="Both.")
    model.answer = in_turn(asks, Reply("Found.", reasoning="Done."), "Bye.")
    attempt = make_bench(**model.env).attempt(
        """
        options = {"model": "deepseek-v4-pro", "tools": [{"name": "find"}]}
        messages = [{"role": "user", "text": "Orders 7 and 8?"}]
        for call in ev.turn(messages=messages, **options).calls:
            messages.append({"role": "assistant", "tool_call": call})
            messages.append({"role": "tool", "tool_use_id": call.id, "value": "sent"})
        messages.append({"role": "assistant", "text": ev.turn(messages=messages, **options).text})
        ev.turn(messages=[*messages, {"role": "user", "text": "Thanks."}], **options)
        """
    )
    assert attempt.passed
    sent = [(one["role"], one.get("reasoning_content")) for one in model.requests[2]["messages"]]
    assert sent[1:-1] == [("assistant", "Both."), *[("tool", None)] * 2, ("assistant", "Done.")]


def test_a_tool_loop_hands_the_providers_reasoning_back(make_bench, model):
    asks = Reply(tool_calls=[("find", {"id": 7})], reasoning="Look it up.")
    model.answer = lambda body: asks if len(body["messages"]) == 1 else "Found."
    attempt = make_bench(**model.env).attempt(
        """
        options = {"model": "claude-sonnet-4-5", "tools": [{"name": "find"}]}
        [call] = ev.turn(user="Order 7?", **options).calls
        messages = [
            {"role": "user", "text": "Order 7?"},
            {"role": "assistant", "tool_call": call},
            {"role": "tool", "tool_use_id": call.id, "value": "sent"},
        ]
        assert ev.turn(messages=messages, **options).text == "Found."
        """
    )
    assert attempt.passed
    assert model.requests[1]["messages"][1]["content"][0]["thinking"] == "Look it up."
