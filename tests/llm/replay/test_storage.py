"""What a fixture holds, and what it never does."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.core.diagnostics import NoVerdict
from driftgate.llm.replay.recording import Recording, load_fixture, read_recording
from driftgate.llm.replay.turn import Caller, RawReply, RawRequest, Turn
from driftgate.llm.turns import LLMError, Message, Request, Result, Usage
from tests.llm.replay.sdk import begin, call, chat, completion, say
from tests.support.strategies import json_values

ORDERS = "http://orders.internal:8000"
DOWN = RawReply(503, "application/json", '{"error": "down"}')


def service(session, url, reply="live", body=b"", method="GET", **options):
    reply = RawReply(200, "application/json", reply) if isinstance(reply, str) else reply
    return call(session, body, reply, url=url, method=method, **options)


@pytest.fixture
def record(start, fixture):
    def recorded(calls, **settings):
        run = start(record=True, **settings)
        calls(run)
        return run.traffic.save(fixture.name)

    return recorded


parts = st.lists(st.sampled_from([{"a": 1}, {"a": True}, {"b": "é"}, {"b": "x" * 300}]), max_size=5)
bodies = json_values(st.text(max_size=3)) | st.dictionaries(
    st.sampled_from(["messages", "tools", "Shared", "system"]), parts | st.just("long " * 50)
)
turns = st.builds(
    Turn,
    st.builds(
        Request, messages=st.lists(st.builds(Message, text=st.sampled_from("ab"))).map(tuple)
    ),
    st.builds(Result, usage=st.builds(Usage, cost=st.sampled_from([None, 0.0, 0.5]))),
    case=st.builds(Caller, id=st.sampled_from(["", "a"])),
    raw_request=st.none() | st.builds(RawRequest, body=bodies),
)


@given(st.lists(turns, max_size=6))
def test_any_turns_are_read_back_exactly(written):
    read = read_recording(Recording(written).to_bytes(), "calls.json").turns
    assert repr(read) == repr(written)


@pytest.mark.parametrize("conversations", [1, 3])
def test_size_is_linear_in_the_length_of_a_conversation(record, fixture, conversations):
    def size(length):
        def talk(run):
            session = run.session()
            histories = [[f"question {number}"] for number in range(conversations)]
            for turn in range(length):
                for history in histories:
                    say(session, chat(*history))
                    history += [f"{history[0]}, result {turn:03} " * 20, "Go on."]

        fixture.unlink(missing_ok=True)
        record(talk)
        assert fixture.read_text().count("question 0, result 001 " * 20) == 1
        return fixture.stat().st_size

    assert size(50) < 11.5 * size(5)


def test_a_named_service_is_recorded_and_replays_at_another_port_with_no_flag(
    record, start, fixture
):
    def calls(run):
        session = run.session()
        for key in ("red", "blue"):
            service(session, f"{ORDERS}/orders?key={key}", key)
        assert begin(session, b"", "http://other.internal/", method="GET") is None
        assert (session.calls, session.spend) == ([], 0)

    record(calls, record_hosts=("orders.internal",))
    session = start(replay=fixture).session()
    assert service(session, "http://orders.internal:9000/orders?key=blue").body == "blue"
    with pytest.raises(LLMError, match="replay mismatch"):
        service(session, f"{ORDERS}/customers")
    assert session.note_host("orders.internal:8000") is False


def test_no_credential_reaches_a_fixture_and_it_still_replays(record, start, fixture):
    def calls(run, secret, client_secret):
        session, token = run.session(), f"ya29.{secret}"
        form = f"grant_type=client_credentials&client_secret={client_secret}".encode()
        granted = service(
            session, f"{ORDERS}/login", f'{{"access_token": "{token}"}}', form, "POST"
        )
        headers = {"set-cookie": f"id={secret}3", "location": f"/f?X-Amz-Signature={secret}4"}
        signed = f"{ORDERS}/file?v=2&X-Amz-Date={secret}&X-Amz-Signature={secret}1"
        bearer = {"authorization": f"Bearer {json.loads(granted.body)['access_token']}"}
        reply = RawReply(200, "text/plain", "the file", headers=headers)
        url = f"https://api.openai.com/v1/chat/completions?key={secret}2"
        say(session, chat("a"), url=url, headers={"api-key": f"{secret}5"})
        return service(session, signed, reply, headers=bearer).body, session.findings

    record(lambda run: calls(run, "0d9f8e7c6b5a4d3e", "s3cr3t/v%2B9"), record_hosts=(ORDERS[7:],))
    assert "0d9f8e7c" not in fixture.read_text() and "s3cr3t" not in fixture.read_text()
    assert calls(start(replay=fixture), "1111aaaa2222bbbb", "placeholder") == ("the file", [])


def test_hosts_that_are_not_recorded_are_named_once_and_a_provider_is_a_gap(record, start, fixture):
    record(lambda run: None)
    for run, severity in ((start(), "info"), (start(replay=fixture), "warning")):
        assert all(run.session(case).note_host("db.internal:5432") for case in "ab")
        [finding] = run.traffic.findings()
        assert finding.severity == severity
        assert "--record-host db.internal:5432" in finding.diagnostic.fix
    live, replayed = start().session(), start(replay=fixture).session()
    assert live.note_host("api.openai.com", "agent") and not replayed.note_host("api.openai.com")
    assert (len(live.gaps("agent")), live.gaps("other"), live.spend) == (1, [], None)
    assert replayed.findings[0].severity == "error"


def test_a_call_at_import_is_made_once_and_answers_every_worker(record, start, fixture):
    def calls(run):
        first, waiting = run.session("a"), threading.Event()
        exchange = begin(first, chat("warm up"), importing=True)

        def other_worker():
            waiting.set()
            return say(run.session("b"), chat("warm up"), importing=True)

        with ThreadPoolExecutor() as pool:
            second = pool.submit(other_worker)
            waiting.wait(30)
            exchange.finish(completion("first"), 1)
        assert (second.result(), first.calls, run.traffic.spending.made) == ("first", [], 1)

    record(calls)
    run = start(replay=fixture)
    assert [say(run.session(case), chat("warm up"), importing=True) for case in "xyz"] == [
        "first"
    ] * 3
    assert start(replay=fixture).traffic.unused_calls() == run.traffic.unused_calls() == []


def test_format_1_has_a_call_at_import_under_the_first_case_of_each_worker(start, fixture):
    run = start(record=True)
    for case in "ab":
        say(run.session(case), chat("warm up"), "stored")
    run.traffic.save(fixture.name, leia=True)
    run = start(replay=fixture)
    assert say(run.session("c"), chat("warm up"), importing=True) == "stored"
    assert run.traffic.unused_calls() == []


def test_volatile_text_may_differ_and_nothing_else(record, start, fixture):
    record(lambda run: say(run.session(), chat("On 2026-01-05, 30 days"), "stored"))
    date = r"\d{4}-\d\d-\d\d"
    sessions = (
        start(replay=fixture).session(volatile=[date]),
        start(replay=fixture, volatile=(date,)).session(),
    )
    for session in sessions:
        with pytest.raises(LLMError):
            say(session, chat("On 2026-02-06, 14 days"))
        assert "2026" not in session.findings[0].diff
        assert say(session, chat("On 2026-02-06, 30 days")) == "stored"


def test_a_sample_never_gets_the_answers_of_another(record, start, fixture):
    record(lambda run: [say(run.session("case", n, sample=n), chat("a"), str(n)) for n in (1, 2)])
    run = start(replay=fixture)
    assert [say(run.session("case", n, sample=n), chat("a")) for n in (2, 1)] == ["2", "1"]
    with pytest.raises(LLMError, match="sample 3"):
        say(run.session("case", 3, sample=3), chat("a"))


@pytest.mark.parametrize(
    ("replies", "kept"),
    [([DOWN], True), (["new", DOWN], True), ([DOWN, "new"], False), (["new"], False)],
)
def test_an_outage_does_not_replace_good_turns(record, fixture, replies, kept):
    record(lambda run: say(run.session(), chat("0"), "old"))

    def calls(run):
        session = run.session()
        for at, reply in enumerate(replies):
            call(session, chat(str(at * (reply is DOWN))), reply)
        say(run.session("other"), chat("b"))

    findings = record(calls)
    texts = [turn.result.text for turn in load_fixture(fixture)]
    assert ("old" in texts, len(findings), texts[-1]) == (kept, kept, "live")


@pytest.mark.parametrize(
    "content", ['[{"q": "a", "error": "b"}]', '["a"]', '{"cases": []}', "name: s"]
)
def test_a_dataset_or_a_suite_is_never_recorded_over(start, fixture, content):
    fixture.write_text(content)
    [finding] = start(record=True).traffic.save(fixture.name)
    assert "no fixture" in finding.diagnostic.message and fixture.read_text() == content


def test_a_fixture_with_a_lost_message_is_refused(record, fixture):
    record(lambda run: say(run.session(), chat("a")))
    fixture.write_text(json.dumps({**json.loads(fixture.read_text()), "Messages": {}}))
    with pytest.raises(NoVerdict, match="names a message that is not there"):
        load_fixture(fixture)


def test_each_tool_call_gets_the_result_that_was_sent_back_even_if_ids_repeat(start):
    session, history = start().session(), ["a"]
    asked = {"tool_calls": [{"id": "find", "function": {"name": "find", "arguments": "{}"}}]}
    for result in ("first", "second", "never sent"):
        call(session, chat(*history), completion(None, "tool_calls", **asked))
        history += [
            {"role": "assistant", **asked},
            {"role": "tool", "tool_call_id": "find", "content": result},
        ]
    assert session.tool_results() == [["first"], ["second"], [None]]


def test_a_secret_in_a_reply_that_is_no_utf_8(start, fixture):
    run = start({"A_KEY": "sk-12345678"}, record=True, record_hosts=("orders.internal",))
    service(run.session(), ORDERS, RawReply.of(200, "text/html", b"Gr\xf6\xdfe sk-12345678"))
    assert run.traffic.recorded()[0].raw_reply.content == b"Gr\xf6\xdfe [redacted:A_KEY]"


def test_a_replay_knows_which_of_two_overlapping_calls_ended_last(record, start, fixture):
    def calls(run):
        session = run.session()
        failing, good = (begin(session, chat(text)) for text in "ab")
        good.finish(completion("fine"), 1)
        failing.finish(DOWN, 2)

    record(calls)
    session = start(replay=fixture).session()
    for text in "ab":
        call(session, chat(text))
    assert [(bool(each.error), each.rank) for each in session.calls] == [(True, 2), (False, 1)]
