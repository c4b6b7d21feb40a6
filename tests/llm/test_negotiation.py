"""driftgate's own calls reach each model through an API, and in a form, that it accepts."""

import json

import pytest

from driftgate.clients.http import HttpClient
from driftgate.llm.negotiation import Negotiator
from driftgate.llm.providers import route_model
from driftgate.llm.turns import Endpoint, LLMError, Message, Request, Tool
from driftgate.llm.wires.wire import path_of
from tests.support.model_requests import KEY, ask
from tests.support.model_server import Reply, in_turn

FIND = Tool("find", "Finds.", params=("id",))
JUDGE = Endpoint(reply_schema={"type": "object"}, may_drop_temperature=True)
RESPONSES = Endpoint(api="responses")
OPENAI = "https://api.openai.com/v1"
AZURE = "https://shop.openai.azure.com"


@pytest.fixture
def session(start, server):
    names = ("DEEPSEEK", "GEMINI", "MISTRAL", "OPENROUTER")
    return start(
        {**server.cloud_env, **{f"{name}_BASE_URL": server.url for name in names}}
    ).session()


def negotiate(server, request, endpoint):
    """Writes a call for the endpoint's host, and posts it to the test's server."""
    route = route_model(request.model, endpoint, server.env)

    def send(wire, path, body):
        url = server.url + path_of(route.url(path)) + f"?{route.query}"
        headers = {"content-type": "application/json", "api-key": KEY}
        return HttpClient({}).request("POST", url, headers=headers, body=json.dumps(body).encode())

    return Negotiator().ask(route, request, endpoint, send)


@pytest.mark.parametrize(
    ("model", "base", "api", "options", "path"),
    [
        ("gpt-6-luna", OPENAI, None, {}, "/v1/responses"),
        ("gpt-6-luna", OPENAI, "chat", {}, "/v1/chat/completions"),
        ("gpt-6-luna", None, None, {}, "/v1/chat/completions"),
        ("gpt-6-luna", None, "responses", {}, "/v1/responses"),
        ("gpt-4o", OPENAI, None, {"stop": ("x",)}, "/v1/chat/completions"),
        ("gpt-4o", OPENAI, None, {"max_tokens": 5}, "/v1/chat/completions"),
        ("gpt-4o", OPENAI, None, {"extra_body": {"seed": 1}}, "/v1/chat/completions"),
        ("azure/d", AZURE, None, {}, "/openai/v1/responses"),
        ("azure/d", f"{AZURE}?api-version=2025-04-01-preview", None, {}, "/openai/responses"),
        ("azure/d", f"{AZURE}?api-version=2024-10-21", None, {}, "/deployments/d/chat/completions"),
        ("claude-haiku-5-5", None, "responses", {}, "/v1/messages"),
    ],
)
def test_the_host_decides_the_api(server, model, base, api, options, path):
    assert negotiate(server, ask(model=model, **options), Endpoint(base, api=api)).ok
    [seen] = server.seen
    assert seen.path.partition("?")[0].endswith(path)
    assert seen.body.get("store") is (False if "responses" in path else None)


def test_the_options_of_a_response(server):
    wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": {}, "strict": True}}
    options = {"max_tokens": 99, "reasoning_effort": "low", "response_format": wanted}
    messages = (Message("system", "Be kind."), Message("user", "hi"))
    request = Request("gpt-6-luna", messages, (FIND,), "find", **options)
    negotiate(server, request, Endpoint(OPENAI))
    [tool] = server.requests[0].pop("tools")
    assert (tool["name"], tool["strict"], tool["parameters"]["required"]) == ("find", False, ["id"])
    assert server.requests[0] == {
        "model": "gpt-6-luna",
        "input": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "hi"}],
        "store": False,
        "tool_choice": {"type": "function", "name": "find"},
        "max_output_tokens": 99,
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", "name": "n", "schema": {}, "strict": True}},
    }


@pytest.mark.parametrize("model", ["gpt-6-luna", "claude-opus-5-5", "bedrock/claude-opus-5-5"])
def test_a_judges_temperature_is_refused_once_and_an_agents_always(session, server, model):
    for text in "ab":
        session.turn(ask(text, model, temperature=0), endpoint=JUDGE)
    assert ["temperature" in json.dumps(body) for body in server.requests] == [True, False, False]
    assert [call.error for call in session.calls] == [None, None]
    with pytest.raises(LLMError, match="temperature"):
        session.turn(ask("c", model, temperature=0))


@pytest.mark.parametrize("model", ["claude-opus-5-5", "bedrock/claude-opus-5-5"])
def test_a_tool_that_cannot_be_forced_is_asked_for(session, server, model):
    server.answer = in_turn(Reply(tool_calls=[("find", {})]))
    assert session.turn(ask(model=model, tools=(FIND,), force_tool="find")).calls
    assert "by calling the tool find" in json.dumps(server.requests[-1]["messages"])


@pytest.mark.parametrize(
    "asked", [ask(model="gpt-6-luna", tools=(FIND,)), ask(model="gpt-5.5-pro")]
)
def test_a_gateway_that_asks_for_responses_gets_them(session, server, asked):
    assert session.turn(asked).text and session.turn(asked).text
    assert [seen.path for seen in server.seen] == ["/v1/chat/completions", *["/v1/responses"] * 2]


def test_a_deployment_without_responses_gets_chat(server):
    refused = Reply("The requested operation is unsupported. OperationNotSupported", status=400)
    server.answer = lambda body: refused if "input" in body else "Hi"
    assert negotiate(server, ask(model="azure/llama"), Endpoint(AZURE)).ok


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kept", [1, 2])
@pytest.mark.parametrize(
    ("model", "endpoint", "echoed"),
    [
        ("gpt-6-luna", RESPONSES, '"encrypted_content": "c2ln'),
        ("deepseek/deepseek-v4", Endpoint(), '"reasoning_content": "Look it up."'),
        ("gemini/gemini-3-pro", Endpoint(), '"thought_signature": "c2ln'),
        ("openrouter/google/gemini", Endpoint(), '"text": "Look it up.", "format": "v1"'),
        ("mistral/magistral", Endpoint(), '"thinking": [{"type": "text", "text": "Look it up."}]'),
        ("claude-opus-5-5", Endpoint(), '"thinking": "Look it up.", "signature": "c2ln'),
        ("bedrock/claude", Endpoint(), '"text": "Look it up.", "signature": "c2ln'),
    ],
)
def test_reasoning_goes_back_with_the_calls(session, server, model, endpoint, echoed, kept, stream):
    made = [("find", {"id": "7"}), ("find", {"id": "8"})]
    server.answer = in_turn(Reply("Looking.", made, reasoning="Look it up."), "Sent.")
    first = ask(model=model, tools=(FIND,), stream=stream)
    reply = session.turn(first, endpoint=endpoint)
    calls = reply.calls[:kept]
    messages = (
        *first.messages,
        Message("assistant", reply.text, calls[0], state=reply.state),
        *(Message("assistant", tool_call=call) for call in calls[1:]),
        *(Message("tool", tool_use_id=call.id, value="ok") for call in calls),
    )
    second = Request(model, messages, (FIND,), stream=stream)
    assert session.turn(second, endpoint=endpoint).text == "Sent."
    sent = json.dumps(server.requests[1].get("messages") or server.requests[1]["input"])
    assert (sent.count(echoed), sent.count("Looking."), sent.count('"find"')) == (1, 1, kept)


def test_a_streamed_field_that_nobody_knows_goes_back_whole(session, server):
    deltas = [{"memo": {"text": piece}} for piece in ("ab", "cd")] + [{"content": "Hi"}]
    server.answer = in_turn(
        Reply(events=[*({"choices": [{"delta": d}]} for d in deltas), "[DONE]"])
    )
    reply = session.turn(ask(stream=True))
    said = Message("assistant", reply.text, state=reply.state)
    session.turn(Request("gpt-4o-mini", (*ask().messages, said, Message("user", "And?"))))
    assert server.requests[1]["messages"][1]["memo"] == {"text": "abcd"}
