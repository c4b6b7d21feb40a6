import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.recording.fixture_file import write_fixture
from driftgate.llm.replay.recording import by_case
from driftgate.llm.turns import Call, LLMError, Message, Request, Tool
from driftgate.results.snapshot import CaseKey
from tests.support.model_requests import KEY, ask
from tests.support.model_server import Reply


@pytest.fixture
def record(start, server, fixture):
    """Records the calls that a function makes on a run. Answers count up from 0."""
    numbers = itertools.count()
    server.answer = lambda body: str(next(numbers))

    def recorded(calls, env=None):
        run = start(env, record=True)
        outcome = calls(run)
        assert run.traffic.save(fixture.name) == []
        server.seen.clear()
        return outcome

    yield recorded
    assert server.seen == [], "a replay reached the provider"


def miss(session, request, **options):
    with pytest.raises(LLMError, match="replay") as raised:
        session.turn(request, **options)
    assert raised.value.kind == "provider"
    return session.findings[-1]


def steady(fixture_bytes):
    return re.sub(rb',?"(Latency|Waited)MS":\d+', b"", fixture_bytes)


def test_calls_match_by_case_try_request_and_occurrence(record, start, fixture):
    def calls(run):
        for case, attempt, texts in (("a", 1, "xyx"), ("b", 1, "x"), ("a", 2, "x")):
            session = run.session(case, attempt)
            for text in texts:
                session.turn(ask(text))

    record(calls)
    run = start(replay=fixture)
    assert run.session("a", 2).turn(ask("x")).text == "4"
    assert run.session("b").turn(ask("x")).text == "3"
    session = run.session("a")
    assert [session.turn(ask(text)).text for text in "yxx"] == ["1", "0", "2"]
    replayer = run.traffic.replayer
    assert (replayer.in_order, replayer.loaded, replayer.replayed, replayer.unused_calls()) == (
        False,
        5,
        5,
        [],
    )
    assert miss(session, ask("x")).kind == "llm_replay_exhausted"


def test_parallel_nodes_that_ask_the_same_get_their_own_answers(record, start, fixture):
    record(lambda run: [run.session().turn(ask(), node=node) for node in "ab"])
    session = start(replay=fixture).session()
    assert [session.turn(ask(), node=node).text for node in ("b", "renamed")] == ["1", "0"]


def test_retries_need_not_be_as_many_as_recorded(record, start, fixture):
    record(lambda run: [run.session(*caller).turn(ask()) for caller in ("a", "b", ("b", 2))])
    run = start(replay=fixture)
    callers = ("a", ("a", 2), "b")
    assert [run.session(*caller).turn(ask()).text for caller in callers] == ["0", "0", "1"]
    assert run.traffic.unused_calls() == []


def test_cost_latency_and_events_are_the_recorded_ones(record, start, server, fixture):
    server.answer = lambda body: Reply("one two three", [("find", {"id": 7})], delay=0.02)

    def calls(run):
        session, events = run.session(), []
        models = ("gpt-4o", "claude-sonnet-4-5", "homemade")
        return [session.turn(ask(model=m), on_stream=events.append) for m in models], events

    results, events = record(calls)
    assert calls(start({"OPENAI_BASE_URL": ""}, replay=fixture)) == (results, events)
    assert results[0].usage.latency_ms >= 20 and results[2].usage.cost is None


def test_an_error_replays_and_stops_no_run(record, start, server, fixture):
    server.answer = lambda body: Reply(status=401)

    def calls(run):
        session = run.session()
        with pytest.raises(LLMError) as raised:
            session.turn(ask())
        return (raised.value.kind, raised.value.status, str(raised.value)), session

    error, _ = record(calls)
    again, session = calls(start(replay=fixture))
    assert (again, session.findings, session.rejection) == (error, [], None)


def test_a_mismatch_shows_the_nearest_request_and_the_command(record, start, fixture):
    texts = ("Name a colour.", "Be kind.\nRefund the whole order.", "Count to three.")
    record(lambda run: [run.session().turn(ask(text)) for text in texts])
    run = start(replay=fixture)
    session = run.session()
    finding = miss(session, ask("Be kind.\nRefund the first order."))
    assert (finding.kind, finding.severity) == ("llm_replay_mismatch", "error")
    assert finding.diagnostic.fix.endswith("driftgate run --record calls.json")
    assert finding.details["expected"]["messages"] == [{"role": "user", "text": texts[1]}]
    assert finding.details["diff"].splitlines()[2:] == [
        ' messages[0].role: "user"',
        ' messages[0].text: "Be kind.\\n"',
        '-messages[0].text: "Refund the whole order."',
        '+messages[0].text: "Refund the first order."',
        ' model: "gpt-4o-mini"',
    ]
    miss(session, ask("Be kind.\nRefund the first order."))
    assert (session.findings, run.traffic.unused_calls()) == ([finding], [])


@pytest.mark.parametrize("filler", ["word ", "line\n"])
def test_the_diff_of_a_long_prompt_is_short_and_shows_the_change(record, start, fixture, filler):
    record(lambda run: run.session().turn(ask(f"{filler * 20_000}yes {filler * 20_000}")))
    changed = ask(f"{filler * 20_000}never {filler * 20_000}")
    diff = miss(start(replay=fixture).session(), changed).details["diff"]
    assert "yes " in diff and "never " in diff and len(diff) < 1000


def test_calls_that_are_no_longer_made_are_a_finding(record, start, fixture):
    def calls(run):
        run.session("gone").turn(ask())
        run.session().turn(ask(), optional=True)
        run.session().embed("text-embedding-3-small", ["a"])

    record(calls)
    [finding] = start(replay=fixture).traffic.unused_calls()
    assert (finding.kind, finding.details) == ("llm_replay_unconsumed", {"remaining_turns": 1})
    assert "calls.json: 1 recorded call was never made (of suite:gone)" in str(finding.diagnostic)
    run = start(replay=fixture, partial=True)
    assert run.session().embed("text-embedding-3-small", ["a"])[0][0] == 1
    assert run.traffic.unused_calls() == []


def test_agents_replay_at_another_address_and_run_id(record, start, server, dead_url, fixture):
    server.answer = lambda body: Reply("naïve", status=201, headers={"Set-Cookie": "id=biscuit"})

    def post(run, base, run_id, question="hi"):
        url, payload = f"{base}/execute?v=2&token=t{run_id}0k3n", {"run": run_id, "q": question}
        headers = {"Authorization": "Bearer hunter2"}
        steady = url, {key: value for key, value in payload.items() if key != "run"}
        return run.session().post(url, payload, headers=headers, timeout_s=9, recorded_as=steady)

    posted = record(lambda run: post(run, server.url, 1))
    assert (posted.status, posted.text) == (201, "naïve")
    assert post(start(replay=fixture), dead_url, 2) == posted._replace(set_cookie="")
    assert not re.search(r"hunter2|biscuit|0k3n|127\.0", fixture.read_text())
    with pytest.raises(LLMError, match="replay mismatch"):
        post(start(replay=fixture), dead_url, 2, "bye")


def test_a_secret_is_not_recorded_and_its_request_still_matches(record, start, server, fixture):
    server.answer = lambda body: f"Your key is {KEY}."
    request = ask(f"Use {KEY} now.", stream=True)
    record(lambda run: run.session().turn(request), {"OPENAI_API_KEY": KEY})
    assert KEY[5:10] not in fixture.read_text() and KEY[3:8] not in fixture.read_text()
    mask = "[redacted:OPENAI_API_KEY]"
    for key, said in ((KEY, KEY), ("", mask), ("None", mask), ("other-key", "other-key")):
        session = start(replay=fixture).session()
        assert session.turn(ask(f"Use {key} now.", stream=True)).text == f"Your key is {said}."
    for text in (f"Use {KEY} later.", "Use no key at all now."):
        session = start({"OPENAI_API_KEY": KEY}, replay=fixture).session()
        finding = miss(session, ask(text, stream=True))
        assert finding.kind == "llm_replay_mismatch" and KEY not in str(finding)


def test_the_order_on_disk_does_not_depend_on_scheduling(start, server, fixture):
    def recorded(order):
        together = threading.Barrier(len(order))
        server.answer = lambda body: (together.wait(30), "ok")[1]
        run = start(record=True)
        sessions = {case: run.session(case) for case, _ in order}
        with ThreadPoolExecutor(len(order)) as pool:
            list(pool.map(lambda call: sessions[call[0]].turn(ask(call[1])), order))
        run.traffic.save(fixture.name)
        return steady(fixture.read_bytes())

    order = list(itertools.product("ab", "uvwxyz"))
    assert recorded(order) == recorded(order[::-1])


def test_a_serial_run_is_written_in_call_order(start):
    run = start(record=True)
    for case in "ba":
        session = run.session(case)
        for text in "zyxw":
            session.turn(ask(case + text))
    texts = [turn.request.messages[0].text for turn in run.traffic.recorded()]
    assert texts == [case + text for case in "ba" for text in "zyxw"]


def test_a_replay_can_be_recorded_and_shards_joined(record, start, fixture):
    record(lambda run: [run.session(case).turn(ask(case)) for case in "abc"])
    run = start(replay=fixture, record=True)
    for case in "cba":
        run.session(case).turn(ask(case))
    parts = [run.traffic.recorded(CaseKey("suite", case)) for case in ("b", "silent", "c", "a")]
    assert by_case(itertools.chain(*parts)) == run.traffic.for_bundle().turns
    run.traffic.save("again.json")
    assert fixture.with_name("again.json").read_bytes() == fixture.read_bytes()


def test_an_interrupted_save_leaves_the_old_fixture(start, fixture, monkeypatch):
    def interrupted(turns):
        yield b"["
        raise KeyboardInterrupt

    fixture.write_text("[ ]")
    monkeypatch.setattr("driftgate.gate.recording.fixture_file.encode_array", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_fixture(fixture, [])
    assert [file.read_text() for file in fixture.parent.iterdir()] == ["[ ]"]


def test_a_save_that_cannot_be_made_says_why(start, fixture):
    fixture.mkdir()
    with pytest.raises(NoVerdict, match=r"calls\.json: cannot write the fixture: Is a directory"):
        write_fixture(fixture, [])


def test_any_request_matches_its_own_recording(record, start, fixture):
    text = st.text(st.characters(), max_size=8) | st.just("\ud83d")
    values = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=5,
    )

    @given(text, values, st.none() | st.floats(0, 2))
    def check(words, value, temperature):
        call = Call("1", "tool", {"given": value})
        messages = (Message("assistant", words, call), Message("tool", value=value))
        request = Request(
            "gpt-4o", messages, (Tool("tool", schema=value),), temperature=temperature
        )
        result = record(lambda run: run.session().turn(request))
        assert start(replay=fixture).session().turn(request) == result

    check()
