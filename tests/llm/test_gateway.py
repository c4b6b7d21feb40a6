import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.llm.turns import Call, Endpoint, LLMError, Message, Request, Tool
from tests.support.model_requests import KEY, ask
from tests.support.model_server import Reply, in_turn

BOTH = pytest.mark.parametrize("model", ["gpt-4o-mini", "claude-sonnet-4-5"])
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
CONVERSATION = {
    "messages": (
        Message("system", "Be brief."),
        Message("user", "Find both."),
        Message("assistant", "Looking.", Call("a", "find", {"id": "1"})),
        Message("assistant", tool_call=Call("b", "find", {"id": "2"})),
        Message("tool", tool_use_id="a", value={"found": True}),
        Message("tool", tool_use_id="b", error="no such order"),
    ),
    "tools": (Tool("find", "Finds an order.", ("id",), ("orders.read",)),),
    "force_tool": "find",
    "max_tokens": 50,
    "stop": ("END",),
    "metadata": {"team": "support"},
}


def failure(session, request=None, **options):
    with pytest.raises(LLMError) as raised:
        session.turn(request or ask(), **options)
    return raised.value


def test_the_request_to_an_openai_server(start, server):
    start({"OPENAI_API_KEY": KEY}).session().turn(Request("o3", temperature=1, **CONVERSATION))
    [seen] = server.seen
    calls = [
        {"id": id, "type": "function", "function": {"name": "find", "arguments": arguments}}
        for id, arguments in (("a", '{"id": "1"}'), ("b", '{"id": "2"}'))
    ]
    function = {"name": "find", "description": "Finds an order.", "parameters": SCHEMA}
    assert (seen.path, seen.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert seen.body == {
        "model": "o3",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Find both."},
            {"role": "assistant", "content": "Looking.", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "a", "content": '{"found": true}'},
            {"role": "tool", "tool_call_id": "b", "content": "Error: no such order"},
        ],
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "max_completion_tokens": 50,
        "temperature": 1,
        "stop": ["END"],
    }


def test_the_request_to_anthropic(start, server):
    wanted = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}
    run = start({"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": "sk-the-other-one"})
    run.session().turn(Request("claude-x", response_format=wanted, **CONVERSATION))
    [seen] = server.seen
    uses = [
        {"type": "tool_use", "id": id, "name": "find", "input": {"id": order}}
        for id, order in ("a1", "b2")
    ]
    results = [
        {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": id == "b"}
        for id, text in (("a", '{"found": true}'), ("b", "Error: no such order"))
    ]
    assert (seen.path, seen.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert "anthropic-version" in seen.headers and "authorization" not in seen.headers
    assert seen.body == {
        "model": "claude-x",
        "max_tokens": 50,
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": "Find both."},
            {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, *uses]},
            {"role": "user", "content": results},
        ],
        "tools": [{"name": "find", "description": "Finds an order.", "input_schema": SCHEMA}],
        "tool_choice": {"type": "tool", "name": "find"},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "stop_sequences": ["END"],
    }


@BOTH
@pytest.mark.parametrize("stream", [False, True])
def test_text_tools_and_usage(start, server, model, stream):
    text, calls = "Grüße\u2028\n\n世界 data: x", [("find", {"city": "Zürich"}), ("ping", {})]
    server.answer = lambda body: Reply(text, calls, input_tokens=70, output_tokens=8, gzip=True)
    session, events = start().session(), []
    result = session.turn(ask(model=model), node="n", on_stream=events.append if stream else None)
    assert (result.status, result.text) == ("tool_calls", text)
    assert [(call.tool, call.args) for call in result.calls] == calls
    assert (result.usage.input_tokens, result.usage.output_tokens) == (70, 8)
    assert "".join(event.token for event in events) == (text if stream else "")
    [metered] = session.calls
    assert (metered.node, metered.tool_calls) == ("n", result.calls)
    assert metered.stream_events == len(events) == (4 if stream else 0)
    assert session.spend == result.usage.cost > 0


def test_an_answer_cut_off_by_the_token_limit_says_so(start, server):
    body = {"choices": [{"message": {"content": "Once"}, "finish_reason": "length"}]}
    server.answer = lambda _: Reply(body=json.dumps(body).encode())
    result = start().session().turn(ask())
    assert (result.status, result.reason, result.usage.cost) == ("stop", "length", None)


def test_a_server_that_refuses_stream_options_is_asked_without(start, server):
    refused = Reply("stream_options: extra inputs are not permitted", status=422)
    server.answer = lambda body: refused if "stream_options" in body else "fine"
    assert start().session().turn(ask(stream=True)).text == "fine"


def test_embeddings_are_judge_spend(start, server):
    session = start().session()
    assert [v[:2] for v in session.embed("text-embedding-3-small", ["aa", "b"])] == [[2, 0], [0, 1]]
    assert session.calls[0].judge and session.spend > 0
    server.answer = lambda body: Reply(vectors=[[1.0]])
    with pytest.raises(LLMError, match="does not hold 2 embeddings"):
        session.embed("text-embedding-3-small", ["a", "b"])


@BOTH
def test_a_missing_key_is_a_rejection_before_any_call(start, server, model):
    session = start({"OPENAI_BASE_URL": "", "ANTHROPIC_BASE_URL": ""}).session()
    assert failure(session, ask(model=model)).kind == "auth"
    variable = "OPENAI_API_KEY" if "gpt" in model else "ANTHROPIC_API_KEY"
    assert f"{variable} is not set" in session.rejection.message
    assert "--replay" in session.rejection.fix


@pytest.mark.parametrize(
    ("status", "text", "said"),
    [
        (401, f"Incorrect API key {KEY[:12]}***", "rejected the key in OPENAI_API_KEY (HTTP 401)"),
        (403, f"{KEY} may not use it", "(HTTP 403: [redacted:OPENAI_API_KEY] may not use it)"),
        (400, "API key not valid", "rejected the key"),
        (429, "insufficient_quota", "no credit left"),
    ],
)
def test_a_refused_key_is_a_rejection_with_no_retry(start, server, status, text, said):
    server.answer = lambda body: Reply(text, status=status)
    session = start({"OPENAI_API_KEY": KEY}).session()
    error = failure(session)
    assert said in session.rejection.message
    assert KEY[:12] not in f"{error} {session.rejection}"
    assert (error.status, len(server.seen)) == (status, 1)


def test_a_nodes_own_key_is_redacted_and_named(start, server):
    server.answer = lambda body: Reply(f"no: {KEY}", status=403)
    error = failure(start().session(), endpoint=Endpoint(api_key=KEY))
    assert "the api_key setting" in str(error) and KEY not in str(error)


@pytest.mark.parametrize(
    ("status", "kind", "tries"),
    [(400, "request", 1), (404, "request", 1), (500, "provider", 5), (429, "rate_limit", 16)],
)
def test_other_refusals_are_errors_after_bounded_retries(start, server, waits, status, kind, tries):
    server.answer = lambda body: Reply("because", status=status)
    session = start().session()
    error = failure(session)
    assert (error.kind, error.status, len(server.seen)) == (kind, status, tries)
    assert str(error).endswith(f"answered HTTP {status}: because")
    assert (session.rejection, session.spend, session.calls[0].error_kind) == (None, 0, kind)


@pytest.mark.parametrize("fault", [Reply(status=429), Reply(fault="reset")])
def test_a_fault_in_a_third_of_the_calls_loses_and_doubles_no_case(start, server, waits, fault):
    dice = random.Random(8)
    server.answer = lambda body: fault if dice.random() < 1 / 3 else body["messages"][0]["content"]
    run = start()
    sessions = [run.session(str(number)) for number in range(1000)]
    with ThreadPoolExecutor(16) as pool:
        texts = pool.map(lambda n: sessions[n].turn(ask(str(n))).text, range(1000))
    assert list(texts) == [str(number) for number in range(1000)]
    assert {len(session.calls) for session in sessions} == {1}
    assert len(server.seen) > 1300


def test_a_stalled_body_is_asked_for_again_within_the_deadline(start, server):
    session = start().session()
    server.answer = in_turn("warm", Reply("half", fault="stall"), "whole")
    session.turn(ask())
    assert session.turn(ask(), timeout_s=3).text == "whole"


def test_a_dead_server_costs_little_waiting(start, dead_url, waits):
    error = failure(start({"OPENAI_BASE_URL": dead_url}).session())
    assert (error.kind, sum(waits) < 2) == ("network", True)


@BOTH
@pytest.mark.parametrize(
    ("content_type", "body", "said"),
    [
        ("text/html", b"<h1>Sign in</h1>", "no answer that can be read: <h1>Sign in"),
        ("application/json", b'{"choices": []}', "no answer that can be read"),
        ("application/json", b'{"error": {"message": "overloaded"}}', "error: overloaded"),
        ("application/json", b"[" * 100_000, "no answer that can be read"),
        ("text/event-stream", b'data: {"type": "ping"}\r\n\r\n', "stream ended before"),
        ("text/event-stream", b'data: {"error": {"message": "overloaded"}}\n\n', "overloaded"),
    ],
    ids=["html", "empty", "error", "deep", "cut stream", "error in stream"],
)
def test_a_200_without_an_answer_is_an_error(start, server, model, content_type, body, said):
    server.answer = lambda _: Reply(body=body, headers={"Content-Type": content_type})
    assert said in str(failure(start().session(), ask(model=model)))


def test_a_huge_answer_names_the_limit(start, server):
    server.answer = lambda body: "x" * 10_000_001
    assert "limit of 10 MB" in str(failure(start().session()))


def test_any_json_from_a_server_is_a_result_or_an_error(start, server):
    names = "choices message content usage prompt_tokens tool_calls function name type text delta"
    values = st.recursive(
        st.none() | st.booleans() | st.floats() | st.text(max_size=2),
        lambda inner: (
            st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(names.split()), inner)
        ),
        max_leaves=8,
    )
    session = start(record=True).session()

    @given(values, values, st.sampled_from(["gpt-4o-mini", "claude-sonnet-4-5"]))
    def check(message, usage, model):
        body = {"choices": [{"message": message}], "content": message, "usage": usage}
        server.answer = lambda _: Reply(body=json.dumps(body).encode())
        try:
            assert isinstance(session.turn(ask(model=model)).text, str)
        except LLMError as error:
            assert error.kind == "provider"

    check()
