"""Every wire knows its calls, and describes a request in the same terms."""

import pytest

from driftgate.llm.turns import Call, Message, Tool
from driftgate.llm.wires import wire_for
from tests.support.model_calls import BEDROCK_CLAUDE, CALLS, call

SCHEMA = {"type": "object"}
FUNCTION = {"name": "find", "description": "Finds.", "parameters": SCHEMA}
ARGUMENTS = {"name": "find", "arguments": '{"id": 7}'}
FOUND = [{"type": "text", "text": "found"}]
SAME_REQUEST = {
    "chat": {
        "messages": [
            {"role": "developer", "content": "Be kind."},
            {"role": "assistant", "tool_calls": [{"id": "find", "function": ARGUMENTS}]},
            {"role": "tool", "tool_call_id": "find", "content": "found"},
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
        "max_completion_tokens": 9,
    },
    "azure": {
        "messages": [
            {"role": "system", "content": "Be kind."},
            {"role": "assistant", "function_call": ARGUMENTS},
            {"role": "function", "name": "find", "content": "found"},
        ],
        "functions": [FUNCTION],
        "max_tokens": 9,
    },
    "responses": {
        "instructions": "Be kind.",
        "input": [
            {"type": "function_call", "call_id": "find", **ARGUMENTS},
            {"type": "function_call_output", "call_id": "find", "output": "found"},
        ],
        "tools": [{"type": "function", **FUNCTION}],
        "max_output_tokens": 9,
    },
    "messages": {
        "system": "Be kind.",
        "messages": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "find", "name": "find", "input": {"id": 7}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "find", "content": FOUND}],
            },
        ],
        "tools": [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}],
        "max_tokens": 9,
    },
    "gemini": {
        "system_instruction": {"parts": {"text": "Be kind."}},
        "contents": [
            {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"id": 7}}}]},
            {"parts": [{"function_response": {"name": "find", "response": "found"}}]},
        ],
        "tools": [{"functionDeclarations": [FUNCTION]}],
        "generationConfig": {"maxOutputTokens": 9},
    },
    "converse": {
        "system": [{"text": "Be kind."}],
        "messages": [
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "find", "name": "find", "input": {"id": 7}}}],
            },
            {"role": "user", "content": [{"toolResult": {"toolUseId": "find", "content": FOUND}}]},
        ],
        "toolConfig": {
            "tools": [
                {
                    "toolSpec": {
                        "name": "find",
                        "description": "Finds.",
                        "inputSchema": {"json": SCHEMA},
                    }
                }
            ]
        },
        "inferenceConfig": {"maxTokens": 9},
    },
}


@pytest.mark.parametrize("api", SAME_REQUEST)
def test_every_wire_describes_the_same_request_alike(api):
    path, body = call(api)
    body = {**body, **SAME_REQUEST[api], "seed": 1}
    request = wire_for("POST", path, body).describe(path, body)
    assert request.messages == (
        Message("system", "Be kind."),
        Message("assistant", tool_call=Call("find", "find", {"id": 7})),
        Message("tool", tool_use_id="find", value="found"),
    )
    assert request.tools == (Tool("find", "Finds.", schema=SCHEMA),)
    assert (request.max_tokens, request.extra_body) == (9, {"seed": 1})


@pytest.mark.parametrize(
    ("api", "model"),
    [("azure", "gpt-4o"), ("gemini", "gemini-2.5-flash"), ("invoke", BEDROCK_CLAUDE)],
)
def test_the_model_may_be_in_the_path(api, model):
    path, body = call(api)
    url = f"https://models.invalid{path}"
    assert wire_for("POST", url, None).describe(url, body).model == model


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/surveys/7/responses", {"input": "5 stars"}),
        ("GET", "/surveys/7/responses/12", None),
        ("POST", "/v1/messages", {"to": "+1555", "messages": ["hi"]}),
        ("POST", "/v1/embeddings", {"input": "a"}),
        ("POST", "/v1/messages/count_tokens", {"model": "m", "messages": []}),
        ("POST", "/model/meta.llama3/invoke", {"prompt": "hi"}),
        ("GET", "/v1/chat/completions", None),
    ],
)
def test_other_requests_have_no_wire(method, path, body):
    assert wire_for(method, f"https://shop.invalid{path}", body) is None


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat", {"web_search_options": {}}),
        ("chat", {"model": "openai/gpt-4o:online"}),
        ("azure", {"data_sources": [{}]}),
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"prompt": {"id": "pmpt_1"}}),
        ("responses", {"tools": [{"type": "file_search"}]}),
        ("responses", {"input": [{"content": [{"file_id": "file-1"}]}]}),
        ("messages", {"tools": [{"type": "web_search_20250305"}]}),
        ("messages", {"mcp_servers": [{}]}),
        ("gemini", {"cachedContent": "cachedContents/1"}),
        ("gemini", {"tools": [{"googleSearch": {}}]}),
        ("converse", {"guardrailConfig": {"guardrailVersion": "DRAFT"}}),
    ],
)
def test_a_request_may_lean_on_the_providers_state(api, fields):
    path, body = call(api)
    wire = wire_for("POST", path, body)
    assert wire.depends_on_provider_state({**body, **fields}, path)
    assert not wire.depends_on_provider_state({**body, **SAME_REQUEST[api]}, path)
    assert not wire.depends_on_provider_state({})


@pytest.mark.parametrize("api", CALLS)
def test_a_malformed_request_is_still_described(api):
    path, body = call(api)
    broken = {**body, "messages": 7, "input": 7, "contents": 7, "tools": 7}
    assert wire_for("POST", path, broken).describe(path, broken).model


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        (
            "messages",
            {"type": "tool_result", "tool_use_id": "1", "content": "no", "is_error": True},
        ),
        (
            "converse",
            {"toolResult": {"toolUseId": "1", "content": [{"text": "no"}], "status": "error"}},
        ),
        (
            "responses",
            {"type": "mcp_approval_response", "approval_request_id": "1", "reason": "no"},
        ),
    ],
)
def test_a_result_that_is_marked_as_failed_stays_so(api, fields):
    path, body = call(api)
    body = {**body, "messages": [{"role": "user", "content": [fields]}]}
    if api == "responses":
        body = {"model": "m", "input": [fields]}
    [result] = wire_for("POST", path, body).describe(path, body).messages
    assert (result.tool_use_id, result.error[-2:]) == ("1", "no")
