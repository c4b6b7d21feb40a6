"""Every wire reads a reply into the same answer, reasoning, calls, stop reason and usage."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.llm.gateway.metered import tool_result
from driftgate.llm.replay.turn import RawReply
from driftgate.llm.turns import Request, Result
from tests.support.model_calls import CALLS, call, read, read_raw
from tests.support.model_server import Reply

every_wire = pytest.mark.parametrize("api", CALLS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
AT_THE_LIMIT = {
    **dict.fromkeys(CALLS, "max_tokens"),
    **{"chat": "length", "azure": "length", "responses": "max_output_tokens"},
    **{"gemini": "MAX_TOKENS", "gemini-array": "MAX_TOKENS"},
}


def called(turn):
    assert not turn.error
    return [(one.tool, one.args) for one in turn.result.calls]


@every_wire
@streamed_or_not
def test_a_reply_is_read_whole(api, stream):
    calls = [("find", {"id": "é7"}), ("find", {"id": "8"}), ("close", {})]
    reply = Reply("Let me look.", calls, reasoning="Maybe Paris.", cached_tokens=4)
    turn = read(api, reply, stream)
    result = turn.result
    assert called(turn) == calls
    assert (result.text, result.reasoning, result.ending) == (
        reply.text,
        reply.reasoning,
        "finished",
    )
    assert (result.usage.input_tokens, result.usage.output_tokens) == (10, 5)
    assert result.usage.cost > 0
    assert (turn.request.stream, result.job, result.unread) == (stream, "", "")


@streamed_or_not
@pytest.mark.parametrize(
    ("api", "stop"),
    [
        ("chat", "tool_calls"),
        ("messages", "tool_use"),
        ("converse", "tool_use"),
        ("gemini", "MALFORMED_FUNCTION_CALL"),
        ("converse", "malformed_tool_use"),
    ],
)
def test_a_stop_for_a_tool_without_its_call_is_not_taken_for_no_call(api, stop, stream):
    assert "holds no tool call" in read(api, Reply("Let me look.", stop=stop), stream).result.unread


@every_wire
@streamed_or_not
@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ({"text": "It is"}, "cut"),
        ({}, "unfinished"),
        ({"text": " \n"}, "unfinished"),
        ({"reasoning": "Hm."}, "unfinished"),
        ({"text": "<think>Hm"}, "unfinished"),
        ({"text": "So", "tool_calls": [("refund", {})]}, "unfinished"),
        ({"text": "It is", "stop": "a_reason_of_tomorrow"}, "unfinished"),
    ],
)
def test_a_reply_that_stops_early_says_why(api, stream, reply, ending):
    scripted = Reply(**{"stop": AT_THE_LIMIT[api], **reply})
    result = read(api, scripted, stream).result
    assert result.ending == ending
    assert f"stop reason: {scripted.stop}" in result.shortfall


@pytest.mark.parametrize("api", sorted(CALLS.keys() - {"gemini-array"}))
def test_a_stream_that_breaks_off_is_an_error_and_a_gap(api):
    turn = read(api, Reply("A long answer.", [("refund", {})]), stream=True, keep=3)
    assert (turn.error_kind, turn.result.usage.cost) == ("network", None)
    assert "ended before" in turn.result.unread


@pytest.mark.parametrize(
    ("api", "stream", "error", "status"),
    [
        ("chat", False, {"code": 502}, 502),
        ("chat", True, {"code": "server_error"}, 500),
        ("responses", True, {"code": "rate_limit_exceeded"}, 429),
        ("messages", True, {"type": "overloaded_error"}, 529),
        ("messages", True, {"type": "invalid_request_error"}, None),
        ("gemini", True, {"code": 503}, 503),
        ("converse", True, {"type": "throttlingException"}, 429),
        ("invoke", True, {"type": "modelStreamErrorException"}, 503),
    ],
)
def test_an_error_inside_a_success_has_its_status(api, stream, error, status):
    turn = read(api, Reply("Some words here", error={**error, "message": "it broke"}), stream)
    assert ("it broke" in turn.error, turn.error_status) == (True, status)


def test_an_error_on_a_choice_is_an_error():
    choice = {"message": {"content": ""}, "error": {"code": 502, "message": "upstream"}}
    assert read("chat", {"choices": [choice]}).error_status == 502


@pytest.mark.parametrize(
    ("api", "body", "reason"),
    [
        ("chat", {"choices": [{"message": {"content": None}}]}, "none"),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "SAFETY"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "RECITATION"),
        ("responses", {"status": "cancelled", "output": []}, "cancelled"),
    ],
)
def test_a_reply_with_nothing_in_it_is_unfinished(api, body, reason):
    result = read(api, body).result
    assert (result.ending, result.reason) == ("unfinished", reason)


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        ("<think>Maybe Paris.</think>Lyon", "Lyon", "Maybe Paris."),
        ("\n<THINK>\na\n</THINK>\n\n<thinking>b</thinking> Lyon\n", "Lyon\n", "a\n\nb"),
        ("Maybe Paris.\n</think>\n\nLyon", "Lyon", "Maybe Paris."),
        ("[THINK]Paris?[/THINK]Lyon", "Lyon", "Paris?"),
        ("<seed:think>Paris?</seed:think>Lyon", "Lyon", "Paris?"),
        ("<think></think>Lyon", "Lyon", ""),
        ("<think>Maybe Paris", "", "Maybe Paris"),
        ("Write <think> and </think> around it.", None, ""),
        ("Close it with `</think>`.", None, ""),
        ("Maybe Paris. </think>Lyon", "Lyon", "Maybe Paris."),
        ('{"a": 1}</think>{"a": 2}', '{"a": 2}', '{"a": 1}'),
        ("<reasoning>Paris?</reasoning>Lyon", "Lyon", "Paris?"),
        ("<|channel>thought\nParis?<channel|>Lyon", "Lyon", "Paris?"),
        ("Well.\n<think>Paris?</think>\nLyon<think>Or", "Well.\nLyon", "Paris?\n\nOr"),
        ("As in:\n```\n<think>a</think>\n```", None, ""),
        ('{"tag": "a</think>"}', None, ""),
        ("```\n</think>\n``` closes it.", None, ""),
        ("  Lyon", None, ""),
    ],
)
def test_reasoning_in_tags_is_not_the_answer(text, answer, reasoning):
    result = Result(text=text).without_thinking(Request())
    assert (result.text, result.reasoning) == (text if answer is None else answer, reasoning)


def test_mistrals_thinking_chunks_are_reasoning():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Paris?"}]}
    message = {"content": [thought, {"type": "text", "text": "Lyon"}]}
    result = read("chat", {"choices": [{"message": message, "finish_reason": "stop"}]}).result
    assert (result.text, result.reasoning) == ("Lyon", "Paris?")


def function(name, arguments, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def chunks(*deltas):
    events = [{"choices": [{"index": one.pop("n", 0), "delta": one}]} for one in deltas]
    return Reply(events=[*events, "[DONE]"])


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([function("a", "{}", index=0, id="1"), function("b", "{}", index=0, id="2")], "ab"),
        ([function("a", "{}", index=0, id=""), function("b", "{}", index=0, id="")], "ab"),
        ([function("a", "{}", index=0, id=""), function("a", "{}", index=0, id="")], "aa"),
        ([function("a", "{}"), function("b", "{}")], "ab"),
        ([function("close_", "", index=0, id="1"), function("it", "{}", index=0)], ["close_it"]),
        ([function("a", "{", index=0, id="1"), function("a", "}", index=0, id="1")], "a"),
        ([function("a", "{", id="1"), function(None, "}")], "a"),
        (
            [function("a", "{", index=0), function("b", "{}", index=1), function("", "}", index=0)],
            "ab",
        ),
        ([{"index": 0, "id": "1", "custom": {"name": "a", "input": ""}}], "a"),
    ],
)
def test_streamed_calls_are_told_apart(parts, expected):
    reply = chunks(*({"tool_calls": [part]} for part in parts))
    assert called(read("chat", reply, stream=True)) == [(name, {}) for name in expected]


def test_legacy_calls_and_those_of_other_choices_are_seen():
    legacy = {"function_call": {"name": "a", "arguments": '{"x": 1}'}}
    other = {"tool_calls": [function("b", '{"x": ', id="1", index=0)]}
    expected = [("a", {"x": 1}), ("b", '{"x": ')]
    assert called(read("chat", {"choices": [{"message": legacy}, {"message": other}]})) == expected
    assert called(read("chat", chunks(legacy, {**other, "n": 1}), stream=True)) == expected


def test_hosted_and_custom_tools_are_seen():
    items = [
        {"type": "web_search_call", "action": {"query": "q"}},
        {"type": "custom_tool_call", "name": "sql", "input": "DROP"},
        {"type": "mcp_list_tools"},
        {"type": "mcp_approval_request", "name": "refund", "arguments": '{"id": 1}'},
        {"type": "mcp_call", "name": "find", "arguments": "{}"},
    ]
    assert called(read("responses", {"status": "completed", "output": items})) == [
        ("web_search", {"query": "q"}),
        ("sql", "DROP"),
        ("refund", {"id": 1}),
        ("find", {}),
    ]
    blocks = [{"type": f"{kind}_tool_use", "id": "1", "name": kind} for kind in ("server", "mcp")]
    assert called(read("messages", {"content": blocks})) == [("server", {}), ("mcp", {})]
    searched = {
        "content": {"parts": [{"executableCode": {"code": "1"}}]},
        "groundingMetadata": {"webSearchQueries": ["q"]},
    }
    other = {"index": 1, "content": {"parts": [{"functionCall": {"name": "refund"}}]}}
    names = [name for name, _ in called(read("gemini", {"candidates": [searched, other]}))]
    assert names == ["google_search", "code_execution", "refund"]


@pytest.mark.parametrize(("path", "args"), [("$.city", {"city": "Lyon"}), ("$.to.city", {})])
def test_geminis_arguments_in_pieces_are_joined_or_unread(path, args):
    pieces = [{"partialArgs": [{"jsonPath": path, "stringValue": text}]} for text in ("Ly", "on")]
    parts = [{"functionCall": one} for one in [{"name": "go", "willContinue": True}, *pieces, {}]]
    events = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    turn = read("gemini", Reply(events=[*events, {"candidates": [{"finishReason": "STOP"}]}]), True)
    assert (called(turn), bool(turn.result.unread)) == ([("go", args)], not args)


def test_a_background_response_is_unread_until_it_is_fetched():
    queued = read("responses", {"id": "resp_1", "status": "queued", "output": []}).result
    assert ("background" in queued.unread, queued.usage.cost) == (True, None)
    done = {
        "id": "resp_1",
        "model": "gpt-4o-mini",
        "status": "completed",
        "output": [{"type": "function_call", "name": "refund", "arguments": "{}"}],
        "usage": {"input_tokens": 9, "output_tokens": 9},
    }
    raw = RawReply(200, "application/json", json.dumps(done))
    fetched = read_raw("GET", "http://models.invalid/v1/responses/resp_1", None, raw)
    assert (called(fetched), fetched.result.job) == ([("refund", {})], queued.job)
    assert fetched.result.usage.cost > 0


@pytest.mark.parametrize(
    ("method", "path", "cost", "unread"),
    [
        ("POST", "/v1/batches", None, True),
        ("GET", "/v1/messages/batches/msgbatch_1/results", None, True),
        ("POST", "/v1/threads/thread_1/runs", None, True),
        ("POST", "/v1beta/interactions", None, True),
        ("POST", "/model/meta.llama3/invoke", None, True),
        ("POST", "/model/amazon.titan-embed-text-v2/invoke", None, False),
        ("POST", "/v1/audio/speech", None, False),
        ("POST", "/v1/moderations", 0, False),
        ("POST", "/v1beta/models/gemini:countTokens", 0, False),
        ("GET", "/v1/models", 0, False),
    ],
)
def test_a_call_that_no_wire_reads_is_a_gap_if_it_may_hold_tool_calls(method, path, cost, unread):
    result = read_raw(method, f"http://models.invalid{path}", {}, RawReply()).result
    assert (result.usage.cost, bool(result.unread)) == (cost, unread)


KEYS = st.sampled_from(
    [
        "choices",
        "message",
        "content",
        "tool_calls",
        "function",
        "name",
        "usage",
        "output",
        "type",
        "text",
        "candidates",
        "parts",
        "functionCall",
        "toolUse",
        "status",
        "iterations",
        "error",
        "code",
        "prompt_tokens",
        "finish_reason",
    ]
)
SHAPES = st.recursive(
    st.none() | st.integers() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.sampled_from(list(CALLS)), SHAPES, st.booleans())
def test_no_shape_of_reply_raises(api, shape, stream):
    path, body = call(api, stream)
    form = ("text/event-stream", "data: {}\n\n") if stream else ("application/json", "{}")
    turn = read_raw("POST", path, body, RawReply(200, form[0], form[1].format(json.dumps(shape))))
    assert turn.error or isinstance(turn.result.text, str)


def test_a_call_that_the_server_left_in_the_text_is_not_taken_for_no_call():
    assert read("chat", Reply('<tool_call>\n{"name": "refund", "argu')).result.unread
    assert not read("chat", Reply("Qwen writes a <tool_call> tag.")).result.unread


def test_deepseeks_cache_hits_are_priced_as_such():
    def cost(**usage):
        usage |= {"prompt_tokens": 1000, "completion_tokens": 0}
        return read("chat", Reply("Hi", fields={"usage": usage})).result.usage.cost

    assert cost(prompt_cache_hit_tokens=800) == cost(prompt_tokens_details={"cached_tokens": 800})
    assert cost(prompt_cache_hit_tokens=800) < cost()


def _mcp(**fields):
    return {"output": [{"type": "mcp_call", "id": "1", "name": "go", **fields}]}


def _claude(kind, **fields):
    used = {"type": "mcp_tool_use", "id": "1", "name": "go"}
    return {"content": [used, {"type": f"{kind}_tool_result", "tool_use_id": "1", **fields}]}


def _gemini(outcome):
    ran = {"codeExecutionResult": {"outcome": outcome, "output": "7"}}
    return {"candidates": [{"content": {"parts": [{"executableCode": {"code": "x"}}, ran]}}]}


def _nova(status):
    used = {"toolUse": {"toolUseId": "1", "name": "go", "type": "server_tool_use"}}
    result = {"toolResult": {"toolUseId": "1", "content": [{"text": "7"}], "status": status}}
    return {"output": {"message": {"content": [used, result]}}}


@pytest.mark.parametrize(
    ("api", "body", "result"),
    [
        ("responses", _mcp(output="7"), "7"),
        ("responses", _mcp(error={"message": "denied"}), "Error: denied"),
        ("responses", _mcp(status="failed"), "Error: the tool failed"),
        ("messages", _claude("mcp", content=[{"type": "text", "text": "7"}]), "7"),
        ("messages", _claude("mcp", content="no", is_error=True), "Error: no"),
        ("messages", _claude("web", content={"type": "x_error"}), 'Error: {"type": "x_error"}'),
        ("gemini", _gemini("OUTCOME_OK"), "7"),
        ("gemini", _gemini("OUTCOME_FAILED"), "Error: 7"),
        ("converse", _nova("success"), "7"),
        ("converse", _nova("error"), "Error: 7"),
        (
            "chat",
            {"choices": [{"message": {"executed_tools": [{"type": "go", "output": "7"}]}}]},
            "7",
        ),
    ],
)
def test_a_hosted_tools_result_is_read(api, body, result):
    reply = read(api, body).result
    [made], [given] = reply.calls, reply.hosted_results
    assert (made.hosted, given.tool_use_id, tool_result(given)) == (True, made.id, result)
