"""What an HTTP agent answered, in each form in which services send it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.runner.agents.http_replies import BadReply, read_reply

SSE = "text/event-stream; charset=utf-8"


def sse(*events):
    texts = (each if isinstance(each, str) else json.dumps(each) for each in events)
    return "".join(f"data: {text}\n\n" for text in texts)


def openai(pieces):
    deltas = [{"role": "assistant"}, *({"content": each} for each in pieces), {}]
    return sse(*({"choices": [{"delta": each}]} for each in deltas), {"choices": []}, "[DONE]")


def responses(pieces):
    deltas = ({"type": "response.output_text.delta", "delta": each} for each in pieces)
    thought = {"type": "response.reasoning_summary_text.delta", "delta": "Hm."}
    return sse({"type": "response.created"}, thought, *deltas, {"type": "response.completed"})


def anthropic(pieces):
    deltas = [{"thinking": "Hm."}, *({"text": each} for each in pieces)]
    blocks = ({"type": "content_block_delta", "delta": each} for each in deltas)
    return sse({"type": "message_start"}, *blocks, {"type": "message_stop"})


def vercel(pieces):
    deltas = ({"type": "text-delta", "id": "0", "delta": each} for each in pieces)
    thought = {"type": "reasoning-delta", "delta": "Hm."}
    return sse({"type": "start-step"}, thought, *deltas, {"type": "finish"}, "[DONE]")


def vercel_4(pieces):
    return "\n".join(['f:{"messageId":"m"}', *(f"0:{json.dumps(each)}" for each in pieces), "d:{}"])


def named(pieces):
    events = [*(("token", each) for each in pieces), ("done", "".join(pieces))]
    texts = (f"event: {name}\r\ndata: {json.dumps({'t': text})}\r\n\r\n" for name, text in events)
    return ": ping\r\n\r\n" + "".join(texts)


def lines(pieces):
    return "".join(json.dumps({"t": each}, ensure_ascii=False) + "\n" for each in [*pieces, None])


FORMS = [
    *((write, None) for write in (openai, responses, anthropic, vercel, vercel_4)),
    (lambda pieces: sse(*({"t": each} for each in pieces)), "$.t"),
    (lambda pieces: sse(*map(json.dumps, pieces), "[DONE]"), "$"),
    (named, '$[?(@.event == "token")].t'),
    (lines, "$.t"),
]


@pytest.mark.parametrize(("write", "path"), FORMS)
@given(st.lists(st.text(), max_size=4), st.booleans())
def test_a_stream_gives_its_pieces_joined_whatever_its_label(write, path, pieces, is_labelled):
    pieces, text = ["Card 42", *pieces], write(["Card 42", *pieces])
    label = SSE if is_labelled and "data:" in text[:40] else "text/plain"
    assert read_reply(text, label).output(path) == "".join(pieces)


def test_bare_pieces_stay_as_they_were_sent():
    text = sse("Card 42", "42", ".", " 1.50", "[1]", '"a"', "true") + "data: x\ndata: y"
    assert read_reply(text, SSE).output("$") == 'Card 4242. 1.50[1]"a"truex\ny'


@pytest.mark.parametrize(
    ("text", "path", "said"),
    [
        (sse("Card 42", "42."), None, "whose text cannot be found"),
        (sse({"type": "start"}, {"token": "a"}), None, "whose text cannot be found"),
        ("", None, "whose text cannot be found"),
        (sse({"token": "a"}), "$.text", "no event of the stream has"),
        ("event: error\n\n", "$", "reported an error"),
        (sse("a") + "event: error\ndata: {}\n\n", "$", "reported an error"),
        (sse({"t": "a"}, {"error": "boom"}), "$.t", "reported an error"),
        (vercel(["a"]).replace("finish", "error"), None, "reported an error"),
        (anthropic(["a"]).replace("message_stop", "ping"), None, "before its `message_stop`"),
    ],
)
def test_a_stream_that_cannot_be_read_whole_is_an_error(text, path, said):
    with pytest.raises(BadReply, match=said):
        read_reply(text, SSE).output(path)


@pytest.mark.parametrize("text", ["event: error\n\n", '3:"boom"\n', '{"t": "a"}\n{"error": "x"}'])
def test_an_error_is_found_in_a_stream_that_is_labelled_as_text(text):
    with pytest.raises(BadReply, match="reported an error"):
        read_reply(text, "text/plain")


@pytest.mark.parametrize(
    ("text", "path", "output"),
    [
        ('{\n"reply": {"a": 1}\n}', "$.reply", {"a": 1}),
        ('{"reply": null}', "$.reply", None),
        ("data: 3 rows were found", None, "data: 3 rows were found"),
        ("a: first\nb: second", None, "a: first\nb: second"),
    ],
)
def test_any_other_reply_is_one_document(text, path, output):
    assert read_reply(text, "application/json").output(path) == output


def test_listed_tool_calls_are_read_and_a_missing_list_is_not_an_empty_one():
    calls = ["ping", {"toolName": "f", "input": {"a": 1}, "output": 2}]
    reply = read_reply(json.dumps({"calls": calls, "none": []}), "")
    found = [(call.name, call.args, call.result) for call in reply.tool_calls("$.calls")]
    assert found == [("ping", None, None), ("f", {"a": 1}, 2)]
    assert (reply.tool_calls("$.none[*]"), reply.tool_calls("$.typo")) == ([], None)
