"""driftgate's own calls: what each provider is sent, and what its refusals lead to."""

import json
from contextlib import suppress

import pytest

from driftgate.core.redaction import Redactor
from driftgate.llm.gateway import Gateway
from driftgate.llm.turns import Endpoint, LLMError, Tool
from driftgate.results.snapshot import CaseKey
from tests.support.model_calls import BEDROCK_CLAUDE
from tests.support.model_requests import KEY, ask
from tests.support.model_server import Reply, in_turn

BEDROCK = f"bedrock/{BEDROCK_CLAUDE}"
DEPLOYED = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"


class Caller:
    def __init__(self, server, **variables):
        environment = {**server.env, **server.cloud_env, "OPENAI_API_KEY": KEY, **variables}
        gateway = Gateway({key: value for key, value in environment.items() if value}, Redactor({}))
        self.session = gateway.session(CaseKey("suite", "case"))

    def __call__(self, model="gpt-4o-mini", endpoint=None, **fields):
        return self.session.turn(ask(model=model, **fields), endpoint=endpoint or Endpoint())


def refusal(status, message, **error):
    return Reply(status=status, body=json.dumps({"error": {"message": message, **error}}).encode())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prefix", ["", "arn:aws:bedrock:us-east-1:1:inference-profile/"])
def test_a_call_to_bedrock_is_signed_read_and_priced(server, prefix, stream):
    server.answer = in_turn(Reply("Looking.", [("find", {"id": 7})]))
    tools = (Tool("find", params=("id",)),)
    result = Caller(server, AWS_SESSION_TOKEN="of-a-role")(
        f"bedrock/{prefix}{BEDROCK_CLAUDE}", tools=tools, max_tokens=9, stream=stream
    )
    assert (result.text, result.calls[0].args) == ("Looking.", {"id": 7})
    assert result.usage.cost > 0
    [seen] = server.seen
    assert seen.headers["x-amz-security-token"] == "of-a-role"
    assert seen.body["messages"] == [{"role": "user", "content": [{"text": "hi"}]}]
    assert seen.body["inferenceConfig"] == {"maxTokens": 9}
    assert seen.body["toolConfig"]["tools"][0]["toolSpec"].keys() == {"name", "inputSchema"}


def test_a_wrong_aws_key_stops_the_run_and_a_bedrock_key_needs_none(server):
    with pytest.raises(LLMError, match=r"AWS credentials.*signature"):
        Caller(server, AWS_SECRET_ACCESS_KEY="wrong")(BEDROCK)
    Caller(server, AWS_BEARER_TOKEN_BEDROCK=KEY)(BEDROCK)
    assert server.seen[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("model", "api_base", "variables", "path"),
    [
        ("azure/mine", None, {}, DEPLOYED),
        ("azure/mine", None, {"OPENAI_API_VERSION": ""}, "/openai/v1/chat/completions"),
        ("azure/mine", "/openai/v1/", {}, "/openai/v1/chat/completions"),
        ("azure/mine", DEPLOYED, {"OPENAI_API_VERSION": "1999"}, DEPLOYED),
        ("openai/mine", DEPLOYED.replace("/chat/completions", ""), {}, DEPLOYED),
    ],
)
def test_azure_is_called_at_its_path_and_priced_by_the_reply(
    server, model, api_base, variables, path
):
    server.answer = in_turn(Reply("ok", model="o3-mini-2025-01-31"))
    endpoint = Endpoint(api_base and server.url + api_base)
    assert Caller(server, **variables)(model, endpoint, max_tokens=9).usage.cost > 0
    [seen] = server.seen
    assert (seen.path, seen.body["max_completion_tokens"]) == (path, 9)
    assert seen.headers["api-key"]


def test_azure_has_embeddings(server):
    session = Caller(server).session
    session.embed("azure/text-embedding-3-small", ["a"])
    assert session.spend > 0
    assert server.seen[0].path.startswith("/openai/deployments/text-embedding-3-small/embeddings?")


@pytest.mark.parametrize(
    ("model", "said", "field"),
    [
        (
            "azure/old",
            "Unrecognized request argument supplied: max_completion_tokens",
            "max_tokens",
        ),
        ("openai/new", "Use 'max_completion_tokens' instead.", "max_completion_tokens"),
    ],
)
def test_the_token_limit_takes_the_name_that_the_server_asks_for(server, model, said, field):
    server.answer = lambda body: "ok" if field in body else refusal(400, said)
    assert (Caller(server)(model, max_tokens=9).text, len(server.seen)) == ("ok", 2)


def test_a_router_still_gets_a_clouds_model_by_its_whole_name(server):
    Caller(server, AZURE_OPENAI_ENDPOINT="")("azure/gpt-4o")
    assert (server.seen[0].path, server.requests[0]["model"]) == (
        "/v1/chat/completions",
        "azure/gpt-4o",
    )


def test_anthropics_token_is_sent_as_a_bearer(server):
    Caller(server, ANTHROPIC_AUTH_TOKEN=KEY)("claude-x")
    headers = server.seen[0].headers
    assert (headers["authorization"], headers.get("x-api-key")) == (f"Bearer {KEY}", None)


def test_any_field_is_merged_into_the_body(server):
    extra = {"seed": 1, "temperature": None, "output_config": {"budget": 2}}
    Caller(server)("claude-x", temperature=0, reasoning_effort="low", extra_body=extra)
    [body] = server.requests
    assert (body["seed"], "temperature" in body) == (1, False)
    assert body["output_config"] == {"effort": "low", "budget": 2}


def test_a_schema_is_asked_for_until_the_server_refuses_one(server):
    server.answer = lambda body: refusal(400, "no") if "response_format" in body else "ok"
    caller, endpoint = Caller(server), Endpoint(reply_schema={"type": "object"})
    assert [caller(endpoint=endpoint).text for _ in range(2)] == ["ok", "ok"]
    assert ["response_format" in body for body in server.requests] == [True, False, False]


def test_streamed_tokens_leave_out_the_reasoning(server):
    server.answer = in_turn("<think>Maybe Paris.</think>It is Lyon")
    events = []
    Caller(server).session.turn(ask(), on_stream=events.append)
    assert "".join(event.token for event in events) == "It is Lyon"


@pytest.mark.parametrize(
    ("model", "stream", "error"),
    [
        ("gpt-4o", False, {"code": 502}),
        ("claude-x", True, {"type": "overloaded_error"}),
        (BEDROCK, True, {"type": "throttlingException"}),
    ],
)
def test_an_outage_inside_a_success_is_tried_again(server, waits, model, stream, error):
    server.answer = in_turn(Reply("Some words", error={**error, "message": "busy"}), "ok")
    assert (Caller(server)(model, stream=stream).text, len(waits)) == ("ok", 1)


@pytest.mark.parametrize(
    ("reply", "tries"),
    [
        (Reply(status=409), 2),
        (Reply(status=408), 2),
        (Reply(status=400, headers={"x-should-retry": "true"}), 2),
        (Reply(status=503, headers={"x-should-retry": "false"}), 1),
        (Reply(status=422), 1),
    ],
)
def test_what_the_sdks_retry_is_retried(server, waits, reply, tries):
    server.answer = in_turn(reply, "ok")
    with suppress(LLMError):
        Caller(server)()
    assert len(server.seen) == tries


def test_a_silent_stream_is_not_paid_for_twice(server):
    server.answer = in_turn(Reply("Some words", fault="stall"))
    with pytest.raises(LLMError, match="no complete reply"):
        Caller(server).session.turn(ask(stream=True), timeout_s=1)
    assert len(server.seen) <= 1


def test_gemini_is_given_the_wait_that_it_asks_for(server, waits):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "59s"}]
    server.answer = in_turn(refusal(429, "You exceeded your current quota", details=details), "ok")
    assert Caller(server)().text == "ok"
    assert 59 <= waits[0] < 60


def test_a_busy_host_is_taken_for_dead_only_after_minutes(server, waits, monkeypatch):
    server.answer, caller = in_turn(Reply(status=429)), Caller(server)

    def tries():
        server.seen.clear()
        with pytest.raises(LLMError, match="429"):
            caller()
        return len(server.seen)

    assert [tries() for _ in range(4)] == [16] * 4
    assert sum(waits[:15]) > 60
    monkeypatch.setattr("driftgate.clients.retries._BUSY_SECONDS_OF_A_DEAD_HOST", 0)
    assert [tries() for _ in range(4)] == [16, 16, 16, 1]


@pytest.mark.parametrize(
    ("reply", "stops"),
    [
        (refusal(403, "Your chosen model requires moderation and your input was flagged"), False),
        (refusal(403, "No", metadata={"reasons": ["x"], "flagged_input": "y"}), False),
        (refusal(403, "This project may not use the model"), True),
        (refusal(400, "Invalid schema for 'login': the API key field has no type"), False),
        (refusal(400, "API key not valid. Please pass a valid API key."), True),
        (refusal(400, "Your credit balance is too low to access the Anthropic API."), True),
        (refusal(400, "Invalid value: 'Your credit balance is too low'"), False),
    ],
)
def test_only_a_refusal_that_every_call_would_meet_stops_the_run(server, reply, stops):
    server.answer = in_turn(reply)
    caller = Caller(server)
    with pytest.raises(LLMError):
        caller()
    assert (bool(caller.session.rejection), len(server.seen)) == (stops, 1)


def test_a_refused_loopback_address_in_the_container_gets_advice(
    server, dead_url, waits, monkeypatch
):
    monkeypatch.setenv("DRIFTGATE_CONTAINER", "1")
    with pytest.raises(LLMError, match="driftgate/host"):
        Caller(server, OPENAI_BASE_URL=dead_url)()
