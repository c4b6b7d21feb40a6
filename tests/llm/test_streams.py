"""Streams are redacted in every framing, and reach an SDK as they arrive."""

import json
import threading
from dataclasses import replace

import pytest
from botocore.eventstream import EventStreamBuffer

from driftgate.core.redaction import Redactor
from driftgate.llm.gateway import Gateway
from driftgate.llm.gateway.sdk_calls import SdkRequest
from driftgate.llm.gateway.transport import DirectTransport, HttpCall
from driftgate.llm.providers import PROVIDERS, route_provider
from driftgate.llm.replay.turn import RawReply
from driftgate.llm.streams import redact_stream
from driftgate.llm.turns import Endpoint
from driftgate.results.snapshot import CaseKey
from tests.support.model_calls import CALLS, call, read_raw
from tests.support.model_replies import render
from tests.support.model_server import Reply, in_turn

SECRET = "sk-0123456789abcdef"
PROVIDER_OF = {"chat": "openai", "messages": "anthropic", "gemini": "google", "converse": "bedrock"}


@pytest.mark.parametrize("api", CALLS)
def test_a_secret_that_deltas_spell_is_redacted(api):
    path, body = call(api, stream=True)
    reply = Reply(f"It is {SECRET}.", [("send", {"key": SECRET})], reasoning=f"Use {SECRET}?")
    content_type, parts = render(path, body, reply)
    content = b"".join(parts)
    assert redact_stream(content_type, content, lambda text: text) == content
    clean = redact_stream(content_type, content, lambda text: text.replace(SECRET, "***"))
    result = read_raw("POST", path, body, RawReply.of(200, content_type, clean)).result
    assert (result.text, result.reasoning) == ("It is ***.", "Use ***?")
    assert (result.calls[0].args, SECRET.encode() in clean) == ({"key": "***"}, False)
    if "amazon" in content_type:
        frames = EventStreamBuffer()
        frames.add_data(clean)
        assert len(list(frames)) == len(parts)


def forward(server, api, on_chunk):
    path, body = call(api, stream=True)
    body = {key: value for key, value in body.items() if key != "stream_options"}
    environment, starts = {**server.env, **server.cloud_env, "OPENAI_BASE_URL": server.url}, []
    session = Gateway(environment, Redactor({})).session(CaseKey("suite", "case"))
    route = route_provider(PROVIDERS[PROVIDER_OF[api]], "", Endpoint(), environment)
    headers = [("content-type", "application/json")]
    request = HttpCall("POST", route.url(path), headers, json.dumps(body).encode())
    outgoing = session.sdk_call(SdkRequest(request, route=route))
    transport = DirectTransport(session.http, lambda *head: starts.append(head), on_chunk)
    turn = session.exchange(outgoing, transport, 20).run()
    assert [status for status, _ in starts] == [200]
    return replace(turn, raw_reply=outgoing.reply_for(turn, is_stored=False))


@pytest.mark.parametrize("api", PROVIDER_OF)
def test_a_stream_is_passed_on_before_it_ends(server, api):
    gate, chunks = threading.Event(), []
    server.answer = lambda body: Reply("Hello, wörld", gate=gate)

    def on_chunk(chunk):
        chunks.append(chunk)
        if b"Hello" in b"".join(chunks):
            gate.set()

    turn = forward(server, api, on_chunk)
    assert b"".join(chunks) == turn.raw_reply.content
    assert (turn.result.text, turn.result.usage.output_tokens) == ("Hello, wörld", 5)
    assert b"prompt_tokens" not in turn.raw_reply.content


def test_a_stream_that_opens_with_an_error_is_asked_for_again(server, waits):
    overloaded = {"type": "error", "error": {"type": "overloaded_error"}}
    server.answer, chunks = in_turn(Reply(events=[overloaded]), "Fine"), []
    assert forward(server, "messages", chunks.append).result.text == "Fine"
    assert b"overloaded" not in b"".join(chunks)


def test_a_stream_that_was_passed_on_is_not_sent_twice(server):
    server.answer = lambda body: Reply("Hello, world", pace=0.001, fault="truncate")
    assert "connection broke" in forward(server, "chat", lambda chunk: None).error
    assert len(server.seen) == 1
