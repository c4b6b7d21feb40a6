import json

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.llm.turns import Call, LLMError, Message, Request, Usage
from tests.support.model_requests import ask


def turn(question, answer="", **fields):
    request = {"Model": "gpt-4o-mini", "Messages": [{"Role": "user", "Text": question}]}
    return {"Request": request, "Result": {"Text": answer}, **fields}


@pytest.fixture
def plain(start, fixture):
    def replay(*turns, **options):
        fixture.write_text(json.dumps(turns))
        return start(replay=fixture, **options)

    return replay


def test_one_cursor_serves_every_case_and_a_mismatch_moves_it(plain):
    run = plain(turn("a", "A"), turn("b", "B"), turn("c", "C"), turn("d", "D"))
    first, second = run.session("first"), run.session("second")
    result = first.turn(ask("a"))
    assert (result.status, result.text, result.usage) == ("final_answer", "A", Usage(cost=0))
    with pytest.raises(LLMError):
        second.turn(ask("c"))
    assert second.turn(ask("c")).text == "C"
    [finding] = second.findings
    assert (finding.details["turn"], finding.details["case_id"]) == (1, "second")
    assert (first.in_order, run.traffic.replayer.remaining) == (True, 1)
    assert run.traffic.unused_calls()[0].details == {"remaining_turns": 1}


def test_under_a_filter_other_cases_turns_are_skipped(plain):
    run = plain(turn("a"), turn("b", "B"), turn("c"), partial=True)
    assert (run.session().turn(ask("b")).text, run.traffic.unused_calls()) == ("B", [])


def test_errors_and_streams(plain):
    streamed = turn("b", "whole")
    streamed["Request"]["Stream"] = True
    session, events = plain(turn("a", Error="it broke"), streamed).session(), []
    with pytest.raises(LLMError, match="it broke") as raised:
        session.turn(ask("a"))
    session.turn(ask("b"), on_stream=events.append)
    assert (raised.value.kind, session.findings) == ("provider", [])
    assert [(event.type, event.token) for event in events] == [("token", "whole")]


@pytest.mark.parametrize(
    ("recorded", "made", "equal"),
    [
        ({"temperature": 0}, {"temperature": 0.0}, True),
        ({"TOPP": None, "Stop": None, "Tools": [], "Novel": 1}, {}, True),
        ({"Temperature": 0}, {}, False),
        ({}, {"top_p": 0}, False),
        ({"ResponseFormat": {"a": 2.0, "b": {}}}, {"response_format": {"b": [], "a": 2}}, True),
        ({"ResponseFormat": {"a": 1}}, {"response_format": {"a": True}}, False),
        ({"ResponseFormat": {"A": 1}}, {"response_format": {"a": 1}}, False),
        ({"Stop": ["a", "b"]}, {"stop": ("b", "a")}, False),
        ({"Metadata": {"a": "1"}}, {"metadata": {"a": "2"}}, False),
        ({"Messages": [{"Value": False}]}, {"messages": (Message(),)}, False),
        ({"MaxTokens": 5.0}, {"max_tokens": 5}, True),
    ],
)
def test_what_counts_as_the_same_request(plain, recorded, made, equal):
    session = plain({"request": recorded}).session()
    try:
        session.turn(Request(**made))
    except LLMError:
        assert session.findings[0].details["diff"]
    assert (session.findings == []) == equal


def test_every_key_of_leias_is_written(start, fixture):
    run = start(record=True)
    run.session().turn(Request("gpt-4o", (Message("assistant", tool_call=Call("1", "f")),)))
    run.traffic.save(fixture.name, leia=True)
    [written] = json.loads(fixture.read_text())
    assert list(written) == ["Request", "Result", "StreamEvents", "Error", "Case"]
    assert written["Case"] == {"Suite": "suite", "ID": "case", "Attempt": 1, "Node": None}
    call = {"ID": "1", "Tool": "f", "Args": {}}
    message = {"Role": "assistant", "Text": "", "ToolCall": call, "ToolUseID": ""}
    assert written["Request"] == {
        "Model": "gpt-4o",
        "Messages": [{**message, "Value": None, "Error": ""}],
        **dict.fromkeys(["Tools", "Temperature", "TopP", "ResponseFormat", "Stop", "Metadata"]),
        "ForceTool": "",
        "MaxTokens": 0,
        "Stream": False,
    }
    assert written["Result"]["Calls"] == []
    assert list(written["Result"]["Usage"]) == ["InputTokens", "OutputTokens", "Cost", "LatencyMS"]
    assert fixture.read_text() == json.dumps([written], indent=2) + "\n"


def test_a_fixture_saved_on_windows(start, fixture):
    text = json.dumps([turn("Größe?\n", "groß")], indent=2, ensure_ascii=False)
    fixture.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert start(replay=fixture).session().turn(ask("Größe?\n")).text == "groß"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "calls.json:1: the fixture is not valid JSON"),
        (b'[\n{"Request": {}\n', "calls.json:3: the fixture is not valid JSON"),
        ("[]".encode("utf-16"), "not UTF-8"),
        (b"{}", "must be a JSON array of turns"),
        (b'{"Format": 2}', "must have an object Messages and a list Turns"),
        (b'{"Format": 2, "Turns": [{"Shared": {"Messages": {"Add": ["a"]}}}]}', "is not there"),
        (b'{"Format": 2, "Turns": [{"Shared": {"Tools": {"Keep": 1, "Back": 1}}}]}', "not there"),
        (b'{"Format": 4, "Turns": []}', "format 4, which is newer than this driftgate reads"),
        (b'[{"Result": {"Usage": {"LatencyMS": 1e30}}}]', "LatencyMS must be a number"),
        (b'[{"Request": {"Stop": "a"}}]', "turn 0.Request.Stop must be a list"),
        (b"[{}, 7]", "turn 1 must be an object"),
        (b'[{"Request": {"Messages": [{"Text": 1}]}}]', "Request.Messages[0].Text must be text"),
        (b'[{"Request": {"MaxTokens": 1.5}}]', "MaxTokens must be a whole number"),
        (b'[{"Result": {"Usage": {"Cost": 1e999}}}]', "Cost must be a number"),
        (b'[{"RawReply": {"Base64": true, "Body": "x"}}]', "Body must be base64"),
        (b'[{"Case": {"ID": "a"}}, {}]', "some turns have a Case and some have none"),
        pytest.param(b"[" * 102 + b"]" * 102, "limit of 100 levels", id="deep"),
        pytest.param(b"[" * 100_000, "limit of 100 levels", id="very deep"),
    ],
)
def test_a_bad_fixture_is_refused_with_the_cause(start, fixture, content, said):
    fixture.write_bytes(content)
    with pytest.raises(NoVerdict) as raised:
        start(replay=fixture)
    assert said in str(raised.value)


def test_a_missing_or_huge_fixture(start, fixture):
    with pytest.raises(NoVerdict, match=r"create it with --record calls\.json"):
        start(replay=fixture)
    with fixture.open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(NoVerdict, match="limit of 100 MB"):
        start(replay=fixture)
