"""One call in each wire format, as its SDK sends it, and a reply to it as driftgate reads it."""

import json

from driftgate.clients.http import HttpReply
from driftgate.core.redaction import Redactor
from driftgate.llm.gateway.sdk_calls import SdkModelCall, SdkRequest
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.replay.turn import RawReply
from tests.support import model_replies

CLAUDE = "claude-sonnet-4-5"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
_HI = [{"role": "user", "content": "hi"}]
_VERTEX = "/v1/projects/p/locations/global/publishers"
_BEDROCK = f"/model/{BEDROCK_CLAUDE.replace(':', '%3A')}"
_CONTENTS = {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
_HOSTED = {"anthropic_version": "1", "messages": _HI}

# The path, the path of a stream if it has another, and the body.
CALLS = {
    "chat": ("/v1/chat/completions", None, {"model": "gpt-4o-mini", "messages": _HI}),
    "azure": (
        "/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21",
        None,
        {"messages": _HI},
    ),
    "responses": ("/v1/responses", None, {"model": "gpt-4o-mini", "input": "hi"}),
    "messages": ("/v1/messages?beta=true", None, {"model": CLAUDE, "messages": _HI}),
    "invoke": (f"{_BEDROCK}/invoke", f"{_BEDROCK}/invoke-with-response-stream", _HOSTED),
    "vertex": (
        f"{_VERTEX}/anthropic/models/{CLAUDE}@20250929:rawPredict",
        f"{_VERTEX}/anthropic/models/{CLAUDE}@20250929:streamRawPredict",
        _HOSTED,
    ),
    "gemini": (
        "/v1beta/models/gemini-2.5-flash:generateContent",
        "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse",
        _CONTENTS,
    ),
    "gemini-array": (
        f"{_VERTEX}/google/models/gemini-2.5-flash:generateContent",
        f"{_VERTEX}/google/models/gemini-2.5-flash:streamGenerateContent",
        _CONTENTS,
    ),
    "converse": (
        f"{_BEDROCK}/converse",
        f"{_BEDROCK}/converse-stream",
        {"messages": [{"role": "user", "content": [{"text": "hi"}]}]},
    ),
}


def call(api, stream=False):
    """The path and the body."""
    path, stream_path, body = CALLS[api]
    if stream and not stream_path:
        return path, {**body, "stream": True, "stream_options": {"include_usage": True}}
    return stream_path if stream else path, body


def read(api, reply, stream=False, host="http://models.invalid", environment=None, keep=None):
    """The turn of a scripted reply, or of a body. `keep` is how many of its events arrive."""
    path, body = call(api, stream)
    if isinstance(reply, dict):
        content_type, parts = "application/json", [json.dumps(reply).encode()]
    else:
        content_type, parts = model_replies.render(path, body, reply)
    raw = RawReply.of(getattr(reply, "status", 200), content_type, b"".join(parts[:keep]))
    return read_raw("POST", host + path, body, raw, environment)


def read_raw(method, url, body, raw, environment=None):
    sdk = SdkRequest(HttpCall(method, url, (), json.dumps(body).encode()))
    call = SdkModelCall(sdk, body, None, None, environment or {}, Redactor({}))
    return call.read(HttpReply(raw.status, {"Content-Type": raw.content_type}, raw.content))
