"""`llm://` nodes: messages, retries, fallbacks, structured output, tools and budgets."""

import json

import pytest

from driftgate.gate.recording.fixture_file import write_fixture
from driftgate.llm.turns import Call
from driftgate.llm.wires import wire_for
from tests.runner.shorthand import LLM, calls, echo, last_message, statuses, values
from tests.support.model_replies import SIGNATURE
from tests.support.model_server import Reply, in_turn
from tests.support.process import DUMMY_KEY

SCORE = {"type": "object", "required": ["score"], "properties": {"score": {"type": "integer"}}}
COSTLY = {"agent": LLM, "config": {"price": {"input": 1e6, "output": 1e6}}}


def refused(status):
    return Reply(status=status, headers={"Retry-After": "0"})


def test_the_message_holds_inputs_then_artifacts(flow, model):
    node = {
        "agent": LLM,
        "depends_on": ["a"],
        "system_prompt": "Be brief",
        "inputs": {"topic": "${user.q}", "tags": ["é", 1]},
        "config": {"temperature": 0, "max_tokens": 9, "unread": True},
    }
    model.answer = in_turn("done")
    run = flow.run({"a": echo(), "b": node}, {"q": "owls"})
    assert model.requests[0]["messages"] == [
        {"role": "system", "content": "Be brief"},
        {
            "role": "user",
            "content": 'topic: owls\ntags: ["é", 1]\n\nInput (result):\n{"msg": "no input"}',
        },
    ]
    assert model.requests[0]["temperature"] == 0
    assert (values(run)["b"], bool(run.observed)) == ("done", True)
    assert run.cost == flow.session.spend > 0


def test_a_suites_model_gets_the_cases_inputs(flow, model):
    flow.agent(LLM, {"question": "Why?", "tone": "dry"})
    flow.agent(LLM)
    assert list(map(last_message, model.requests)) == [
        "question: Why?\ntone: dry",
        "No input was given.",
    ]


def test_a_judge_is_not_part_of_the_cost(flow, model):
    model.answer = in_turn("fine", '{"pass": true, "reason": "ok"}')
    run = flow.agent({"agent": LLM, "assertions": [{"judge": "Is it polite?"}]})
    assert run.status == "completed"
    assert 0 < run.cost < flow.session.spend


@pytest.mark.parametrize(("status", "requests"), [(400, 3), (401, 1)])
def test_max_retries_counts_attempts_and_a_rejected_key_gets_one(flow, model, status, requests):
    model.answer = in_turn(refused(status))
    defaults = {"retry_policy": {"max_retries": 3, "backoff": "fixed"}}
    run = flow.run({"a": {"agent": LLM}}, defaults=defaults)
    assert (run.status, len(model.requests)) == ("failed", requests)
    assert str(status) in run.error.message


def test_a_replay_fault_is_neither_retried_nor_passed_to_a_fallback(flow, model, tmp_path):
    agent = {"agent": LLM, "retry_policy": {"max_retries": 3}, "fallbacks": ["gpt-4o"]}
    recording = flow.recording()
    live = flow.agent(agent, {"q": "a"}, traffic=recording)
    write_fixture(tmp_path / "fixture.json", recording.recorded())
    replayed = flow.agent(agent, {"q": "a"}, traffic=flow.replaying(tmp_path / "fixture.json"))
    assert replayed == live
    run = flow.agent(agent, {"q": "b"}, traffic=flow.replaying(tmp_path / "fixture.json"))
    assert (run.status, len(flow.session.findings), len(model.requests)) == ("failed", 1, 1)


@pytest.mark.parametrize(
    ("status", "falls_back"), [(401, True), (404, True), (429, True), (503, True), (400, False)]
)
def test_fallbacks(flow, model, status, falls_back):
    model.answer = lambda body: "spare" if body["model"] == "gpt-4o" else refused(status)
    run = flow.agent({"agent": LLM, "fallbacks": ["gpt-4.1", "llm://gpt-4o"]})
    assert values(run)["agent"] == ("spare" if falls_back else None)
    assert flow.session.rejection is None


def test_a_fallback_follows_a_time_out_and_never_gets_another_providers_key(flow, model, service):
    service.answer = service.hang
    model.answer = in_turn("spare")
    config = {"api_base": service.url, "api_key": "only-for-the-first"}
    agent = {"agent": LLM, "config": config, "deadline_ms": 1500, "fallbacks": ["claude-haiku-4-5"]}
    assert values(flow.agent(agent))["agent"] == "spare"
    assert [body["model"] for body in service.bodies] == ["gpt-4o-mini"]
    assert model.seen[0].headers["x-api-key"] == DUMMY_KEY


def test_a_mismatch_is_retried_with_feedback(flow, model):
    model.answer = in_turn('{"score": "high"}', 'Sure!\n```json\n{"score": 3,}\n```')
    run = flow.agent({"agent": LLM, "output_schema": SCORE, "retry_policy": {"max_retries": 2}})
    assert values(run)["agent"] == {"score": 3}
    assert "$.score" in last_message(model.requests[1])


@pytest.mark.parametrize(
    ("escalate", "asked", "value"),
    [(True, ["gpt-4o-mini"] * 3 + ["gpt-4o"], {"score": 1}), (False, ["gpt-4o-mini"] * 3, None)],
)
def test_repair_asks_again_then_escalates(flow, model, escalate, asked, value):
    model.answer = lambda body: '{"score": 1}' if body["model"] == "gpt-4o" else "no idea"
    repair = {"max_attempts": 2, "escalate": escalate}
    run = flow.agent(
        {"agent": LLM, "output_schema": SCORE, "repair": repair, "fallbacks": ["gpt-4o"]}
    )
    assert [body["model"] for body in model.requests] == asked
    assert model.requests[1]["messages"][1] == {"role": "assistant", "content": "no idea"}
    assert values(run)["agent"] == value
    assert escalate or "does not fit `output_schema`" in run.error.message


def test_each_kind_of_tool_answers_the_model(flow, model):
    flow.write(
        "shop.py",
        '''
        def find(order: int, verbose: bool = False):
            """Look an order up."""
            return {"status": {7: "sent"}[order]}
        ''',
    )
    made = [
        ("find", {"order": 7}),
        ("find", {"order": 8}),
        ("calculator", {"expression": "6 * 7"}),
        ("page", {}),
        ("invented", {}),
    ]
    model.answer = in_turn(Reply(tool_calls=made), "done")
    run = flow.agent(
        {"agent": LLM, "tools": ["python://shop.find", "builtin://calculator", {"name": "page"}]}
    )
    offered = model.requests[0]["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == (
        "Look an order up.",
        ["order"],
    )
    assert [one["content"] for one in model.requests[1]["messages"] if one["role"] == "tool"] == [
        '{"status": "sent"}',
        "Error: KeyError: 8",
        "42",
        "Error: the tool page has no handler",
        "Error: there is no tool named invented",
    ]
    assert [(call.name, call.args) for call in run.tool_calls] == made
    assert values(run)["agent"] == "done"


def test_a_tool_that_does_not_import_fails_the_node(flow, model):
    run = flow.agent({"agent": LLM, "tools": ["python://absent.find"]})
    assert 'the tool "find" cannot be loaded' in run.error.message
    assert model.requests == []


def test_tool_rounds_are_limited_and_zero_offers_no_tools(flow, model):
    model.answer = lambda body: calls("calculator", expression="1") if "tools" in body else "plain"
    agent = {"agent": LLM, "tools": ["builtin://calculator"]}
    run = flow.agent({**agent, "config": {"max_tool_rounds": 2}})
    assert "still calls tools after 2 rounds" in run.error.message
    assert len(model.requests) == 3
    assert values(flow.agent({**agent, "config": {"max_tool_rounds": 0}}))["agent"] == "plain"


def test_a_stop_budget_skips_what_has_not_started(flow, model):
    run = flow.run({"a": COSTLY, "b": echo("a")}, budget={"max_cost": 0.5, "policy": "stop"})
    assert (run.status, statuses(run)) == ("over_budget", {"a": "completed", "b": "skipped"})
    assert "over its budget of $0.5" in run.error.message
    assert run.error.location.line


@pytest.mark.parametrize(
    ("node", "budget", "status", "said"),
    [
        (COSTLY, {"max_cost": 0.5, "policy": "stop"}, "over_budget", "the run spent"),
        (COSTLY, {"max_cost": 0.5}, "completed", "the run spent"),
        ({**COSTLY, "budget": 0.5}, None, "failed", "it spent"),
        ({**COSTLY, "budget": {"max_cost": 0.5}}, {"max_cost": 1e9}, "completed", "it spent"),
        ({"agent": "llm://openai/unpriced", "budget": 1}, None, "failed", "config.price"),
        (
            {"agent": "llm://openai/unpriced"},
            {"max_cost": 1, "policy": "stop"},
            "failed",
            "config.price",
        ),
    ],
)
def test_budgets(flow, model, node, budget, status, said):
    run = flow.run({"a": node}, budget=budget)
    assert run.status == status
    assert said in str(run.warnings[0] if status == "completed" else run.error)


def test_a_fixture_that_matches_in_order_gets_one_node_at_a_time(flow):
    turns = [
        {
            "Request": {"Model": "m", "Messages": [{"Role": "user", "Text": f"n: {n}"}]},
            "Result": {"Text": f"reply {n}"},
        }
        for n in range(20)
    ]
    traffic = flow.replaying(flow.write("fixture.json", json.dumps(turns)))
    run = flow.run(
        {f"n{n}": {"agent": "llm://m", "inputs": {"n": n}} for n in range(20)}, traffic=traffic
    )
    assert [node.value for node in run.nodes] == [f"reply {n}" for n in range(20)]


@pytest.mark.parametrize(
    ("reply", "config", "output"),
    [
        (Reply(stop="length"), {"max_tokens": 9}, None),
        (Reply(reasoning="Hm.", stop="length"), {"max_tokens": 9}, None),
        (Reply("It is", stop="length"), {}, None),
        (Reply("It is", stop="insufficient_system_resource"), {"max_tokens": 9}, None),
        (Reply("It is", stop="length"), {"max_tokens": 9}, "It is"),
    ],
)
def test_only_the_nodes_own_limit_may_cut_an_answer(flow, model, reply, config, output):
    model.answer = in_turn(reply)
    run = flow.agent({"agent": LLM, "config": config})
    if output:
        assert values(run) == {"agent": output}
    else:
        assert f"stop reason: {reply.stop}" in run.error.message


def test_a_draft_inside_the_reasoning_is_not_the_output(flow, model):
    model.answer = in_turn('<think>{"score": 1}</think>{"score": 2}')
    assert values(flow.agent({"agent": LLM, "output_schema": SCORE})) == {"agent": {"score": 2}}


def test_the_calls_of_one_reply_go_back_together(flow, model):
    sums = [("calculator", {"expression": one}) for one in ("1+1", "2+2")]
    model.answer = in_turn(Reply(tool_calls=sums), "6")
    flow.agent({"agent": LLM, "tools": ["builtin://calculator"]})
    roles = [one["role"] for one in model.requests[1]["messages"]]
    assert roles == ["user", "assistant", "tool", "tool"]


def test_a_hosted_tool_is_not_run_again_here(flow, model):
    used = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    model.answer = in_turn(Reply(fields={"content": [used, {"type": "text", "text": "Lyon"}]}))
    config = {"extra_body": {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}}
    assert values(flow.agent({"agent": "llm://claude-x", "config": config})) == {"agent": "Lyon"}


@pytest.mark.parametrize("prompt", ["Think in <thinking> tags.", "Answer."])
@pytest.mark.parametrize("start", ["", "Well. "])
def test_only_the_answer_is_the_output(flow, model, prompt, start):
    model.answer = in_turn(f"{start}<thinking>Is it 30 days? No.</thinking>You have 14 days.")
    run = flow.agent({"agent": LLM, "system_prompt": prompt})
    assert values(run) == {"agent": f"{start}You have 14 days."}


FIND = {"name": "find", "arguments": '{"id": 7}'}
HISTORIES = {
    "openai": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": FIND}]},
        {"role": "tool", "tool_call_id": "a", "content": "sent"},
        {"role": "user", "content": "And?"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {"id": 7}}],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "sent"},
                {"type": "text", "text": "And?"},
            ],
        },
    ],
}


@pytest.mark.parametrize("form", HISTORIES)
@pytest.mark.parametrize("name", ["gpt-4o-mini", "claude-x", "bedrock/claude"])
def test_a_history_with_tool_messages_is_sent_as_a_history(flow, model, form, name):
    flow.environment.update(model.cloud_env)
    empty = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": ""}]
    history = [*empty, {"role": "user", "content": "Where is 7?"}, *HISTORIES[form]]
    assert flow.agent(f"llm://{name}", {"messages": history}).error is None
    [seen] = model.seen
    sent = wire_for("POST", seen.path, seen.body).describe(seen.path, seen.body).messages
    assert {one.text for one in sent} == {"Hi", "(empty)", "Where is 7?", "", "And?"}
    assert [one.tool_call for one in sent if one.tool_call] == [Call("a", "find", {"id": 7})]
    assert [(one.tool_use_id, one.value) for one in sent if one.role == "tool"] == [("a", "sent")]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"role": "user", "content": [{"type": "image_url"}]}, '"image_url", which llm://'),
        ({"role": "tool", "content": "sent"}, "no chat message"),
        ({"role": "robot", "content": "Hi"}, "no chat message"),
    ],
)
def test_a_history_that_cannot_be_sent_whole_is_an_error(flow, model, entry, said):
    run = flow.agent(LLM, {"messages": [{"role": "user", "content": "Hi"}, entry]})
    assert (said in run.error.message, model.requests) == (True, [])


def test_a_paused_reply_is_continued(flow, model):
    used = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "q"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"url": "u"}]}
    paused = [{"type": "text", "text": "Looking. "}, used]
    model.answer = in_turn(
        Reply(fields={"content": paused, "stop_reason": "pause_turn"}),
        Reply(fields={"content": [found, {"type": "text", "text": "Lyon"}]}),
    )
    run = flow.agent("llm://claude-x")
    assert values(run) == {"agent": "Looking. Lyon"}
    assert model.requests[1]["messages"][-1] == {"role": "assistant", "content": paused}
    assert [(call.name, call.result) for call in run.tool_calls] == [("web_search", [{"url": "u"}])]


def test_options_reach_the_request(flow, model):
    options = {"top_p": 0.5, "reasoning_effort": "low", "response_format": {"type": "json_object"}}
    flow.agent({"agent": LLM, "config": {**options, "stop": "END", "extra_body": {"seed": 7}}})
    assert model.requests[0].items() >= {**options, "stop": ["END"], "seed": 7}.items()


@pytest.mark.parametrize(
    ("name", "echoed"),
    [
        ("deepseek/deepseek-reasoner", '"reasoning_content": "Add them."'),
        (
            "gemini/gemini-3-pro",
            f'"extra_content": {{"google": {{"thought_signature": "{SIGNATURE}',
        ),
        ("claude-x", f'[{{"type": "thinking", "thinking": "Add them.", "signature": "{SIGNATURE}'),
        ("bedrock/claude", '[{"reasoningContent": {"reasoningText": {"text": "Add them.", "sig'),
        ("mistral/magistral", '"thinking": [{"type": "text", "text": "Add them."}]'),
    ],
)
def test_a_tool_loop_gives_the_provider_its_reasoning_back(flow, model, tmp_path, name, echoed):
    redirects = {f"{one}_BASE_URL": model.url for one in ("DEEPSEEK", "GEMINI", "MISTRAL")}
    flow.environment.update(model.cloud_env, **redirects)
    sums = [("calculator", {"expression": one}) for one in ("1+1", "2+2")]
    model.answer = in_turn(Reply("Adding.", sums, reasoning="Add them."), "6")
    agent, recording = (
        {"agent": f"llm://{name}", "tools": ["builtin://calculator"]},
        flow.recording(),
    )
    assert values(flow.agent(agent, traffic=recording)) == {"agent": "6"}
    [asked] = [
        json.dumps(one) for one in model.requests[1]["messages"] if one["role"] == "assistant"
    ]
    assert (asked.count("calculator"), asked.count("Adding.")) == (2, 1)
    assert asked.count(echoed) == 1
    write_fixture(tmp_path / "fixture.json", recording.recorded())
    replayed = flow.agent(agent, traffic=flow.replaying(tmp_path / "fixture.json"))
    assert (values(replayed), len(model.requests)) == ({"agent": "6"}, 2)


@pytest.mark.parametrize(
    ("own", "fallback", "goes_to"),
    [
        ("qwen3-8b", "gpt-4o-mini", "/v1/"),
        ("openai/qwen3-8b", "openai/gpt-4o-mini", "/v1/"),
        ("qwen3-8b", "qwen3-4b", "/own/"),
        ("gpt-4o", "gpt-4o-mini", "/own/"),
    ],
)
def test_a_fallback_goes_to_the_server_that_has_it(flow, model, waits, own, fallback, goes_to):
    model.answer = in_turn(*[Reply(error={"code": 502, "message": "down"})] * 5, "ok")
    config = {"api_base": f"{model.url}/own"}
    run = flow.agent({"agent": f"llm://{own}", "config": config, "fallbacks": [fallback]})
    assert (values(run), model.seen[-1].path) == ({"agent": "ok"}, f"{goes_to}chat/completions")
