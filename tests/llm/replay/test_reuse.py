"""An answer is reused for the very same request, and for no other."""

import json
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.core.redaction import Redactor
from driftgate.gate.causes.live_calls import why_not_reused
from driftgate.llm.gateway import Gateway, Sources
from driftgate.llm.gateway.ledger import Ledger
from driftgate.llm.replay.recorder import Recorder
from driftgate.llm.replay.recording import RecordedOutcome, RecordedRun, Recording, read_recording
from driftgate.llm.replay.replayer import Replayer
from driftgate.llm.replay.reuser import Reuser
from driftgate.llm.replay.turn import RawReply
from driftgate.llm.turns import Endpoint, LLMError
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending
from tests.llm.replay.sdk import CHAT, begin, call, chat, completion, say, user
from tests.support.model_requests import KEY, ask
from tests.support.model_server import Reply

CASE = CaseKey("suite", "case")
COST = 0.00021
TOOL = {"type": "function", "function": {"name": "find", "description": "Finds an order."}}
ASKED = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find"}}]}
BODY = chat(
    {"role": "system", "content": "Be kind."},
    "Where is it?",
    ASKED,
    {"role": "tool", "tool_call_id": "1", "content": "shipped"},
    tools=[TOOL],
    temperature=1,
)


class Run:
    def __init__(
        self,
        earlier=None,
        passed=(),
        environment=None,
        replay=None,
        any_host=True,
        own=(),
        **sources,
    ):
        redactor = Redactor(environment or {})
        self.recorder = Recorder(redactor)
        run = RecordedRun(outcomes=(RecordedOutcome(CASE, tuple(passed)),))
        own = [Recording(each.stored()) for each in own]
        reuser = earlier and Reuser(Recording(earlier.stored(), run), own, any_host=any_host)
        replayer = replay and Replayer(replay.stored(), redactor, "traffic.json")
        self.sources = Sources(replayer, self.recorder, reuser, **sources)
        self.gateway = Gateway(environment or {}, redactor, self.sources)

    def sample(self, number=1, key=CASE, attempt=None, **options):
        return self.gateway.session(key, attempt or number, sample=number, **options)

    def stored(self):
        return read_recording(Recording(self.recorder.turns()).to_bytes(), "answers").turns


def base_with(body, reply="stored", **options):
    base = Run()
    call(base.sample(), body, reply, **options)
    return base


def with_message(index, **fields):
    messages = [*BODY["messages"]]
    messages[index] = {**messages[index], **fields}
    return {**BODY, "messages": messages}


def test_an_equal_request_gets_the_answer_with_its_cost_and_latency():
    run = Run(base_with(BODY), passed=[1])
    session = run.sample()
    assert say(session, BODY, headers={"authorization": "Bearer another-key"}) == "stored"
    [metered] = session.calls
    assert (metered.usage.cost, metered.usage.latency_ms, metered.reused) == (COST, 200, True)
    assert (session.spend, session.wholly_reused, session.passed_before) == (0, True, True)
    assert say(session, BODY) == "live"
    assert (session.wholly_reused, session.passed_before) == (False, None)
    assert run.sources.ledger.total == Spending(made=1, reused=1, spent=COST, saved=COST)


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (with_message(0, content="Be kind. "), {}),
        (with_message(1, content="Where is it!"), {}),
        (with_message(3, content="lost"), {}),
        ({**BODY, "model": "gpt-4o"}, {}),
        ({**BODY, "temperature": 0}, {}),
        ({**BODY, "temperature": True}, {}),
        ({**BODY, "user": "someone"}, {}),
        ({**BODY, "tools": [{**TOOL, "function": {"name": "find", "description": "Finds."}}]}, {}),
        (dict(reversed(BODY.items())), {}),
        (BODY, {"url": CHAT.replace("api.openai.com/v1", "api.mistral.ai/v1")}),
        (BODY, {"url": CHAT.replace(".com", ".com:8443")}),
        (BODY, {"url": CHAT.replace("/v1", "/v2")}),
        (BODY, {"url": f"{CHAT}?api-version=2"}),
        (BODY, {"headers": {"openai-beta": "new"}}),
        (BODY, {"headers": {"OpenAI-Project": "proj_other"}}),
        (BODY, {"headers": {"x-portkey-config": "pc-other"}}),
        (BODY, {"headers": {"x-a-header-never-seen": "1"}}),
        (BODY, {"headers": {"x-stainless-read-timeout": "0.1"}}),
        (BODY, {"timeout_s": 0.1}),
    ],
)
def test_any_change_goes_live_even_if_it_is_volatile(body, options):
    assert say(Run(base_with(BODY)).sample(volatile=[".*"]), body, **options) == "live"


def test_what_only_carries_or_traces_a_request_may_change():
    headers = {
        "User-Agent": "OpenAI/Python 9",
        "X-Stainless-Retry-Count": "1",
        "x-stainless-read-timeout": "600",
        "traceparent": "00-1-2-01",
        "X-Client-Request-Id": "7",
        "Idempotency-Key": "8",
        "x-portkey-api-key": "another",
    }
    assert say(Run(base_with(BODY, timeout_s=5)).sample(), BODY, headers=headers) == "stored"


def test_a_header_is_stored_only_as_a_digest_as_it_may_hold_a_key():
    [turn] = base_with(BODY, headers={"x-config": "hunter2", "anthropic-beta": "a"}).stored()
    assert re.fullmatch(r"anthropic-beta: a, x-config: \w{6}", turn.origin.features)


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"type": "image_url", "image_url": {"url": "https://shop.invalid/a.png"}}, "live"),
        ({"type": "input_image", "image_url": "https://shop.invalid/a.png"}, "live"),
        ({"type": "image", "source": {"type": "url", "url": "https://shop.invalid/a"}}, "live"),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, "stored"),
        ({"type": "tool_use", "input": {"url": "https://shop.invalid/a"}}, "stored"),
    ],
)
def test_a_file_that_the_provider_fetches_may_have_changed(part, expected):
    body = chat(user([part]))
    assert say(Run(base_with(body)).sample(), body) == expected


@pytest.mark.parametrize(
    "follow_up",
    [{"input": [{"type": "item_reference", "id": "msg_1"}]}, {"previous_response_id": "resp_1"}],
)
def test_a_reference_to_an_answer_is_reused_if_that_answer_was(follow_up):
    item = {"id": "msg_1", "type": "message", "content": [{"type": "output_text", "text": "a"}]}
    answer = {"id": "resp_1", "status": "completed", "output": [item]}
    reply = RawReply(200, "application/json", json.dumps(answer))

    def reused(run, question):
        session = run.sample()
        for fields in ({"input": question}, follow_up):
            call(session, {"model": "gpt-4o", **fields}, reply, url=RESPONSES)
        return [each.reused for each in session.calls]

    reused(base := Run(), "a")
    assert (reused(Run(base), "a"), reused(Run(base), "b")) == ([True, True], [False, False])


def test_a_call_that_holds_a_masked_value_is_reused_with_it_and_only_with_it():
    tenant, other = "7f3c9a1e5b2d4f6a8c0e1b3d", "0e1b3d7f3c9a1e5b2d4f6a8c"

    def said(run, value, reply):
        return say(run.sample(), chat(f"You serve {value}."), f"{reply} for {value}")

    said(run := Run(environment={"TENANT": tenant}), tenant, "stored")
    for _ in range(2):
        assert tenant not in repr(run.stored())
        assert said(Run(run, environment={"TENANT": other}), other, "live") == f"live for {other}"
        run = Run(run, environment={"TENANT": tenant})
        assert said(run, tenant, "live") == f"stored for {tenant}"


def test_a_short_secret_leaves_no_digest_to_guess_it_by():
    base = Run(environment={"DB_PASSWORD": "Tr0ub4dor3"})
    say(base.sample(), chat("Log in with Tr0ub4dor3."))
    assert base.stored()[0].origin.reuse_key == ""


def test_a_pull_requests_earlier_run_answers_each_try_that_the_base_does_not():
    base, earlier = base_with(BODY), Run()
    for text in ("own", "own again"):
        say(earlier.sample() if text == "own" else earlier.gateway.session(CASE, 2), BODY, text)
    say(earlier.sample(2, attempt=1002), BODY, "redrawn")
    run = Run(base, passed=[1], own=[earlier])
    assert say(run.sample(), BODY) == "stored"
    assert say(retry := run.gateway.session(CASE, 2), BODY) == "own again"
    assert say(run.sample(2, attempt=1002), BODY) == "redrawn"
    assert (retry.passed_before, run.gateway.has_stored(CASE, 2)) == (False, True)


DATED = chat({"role": "system", "content": "Today is 2026-12-29."}, "Where is it?")
NEXT_DAY = chat({"role": "system", "content": "Today is 2026-12-30."}, "Where is it?")


@pytest.mark.parametrize(
    ("body", "options", "sample", "reason"),
    [
        (NEXT_DAY, {}, 1, "the system prompt differs (2026-12-29 → 2026-12-30)"),
        ({**DATED, "model": "gpt-4o"}, {}, 1, "the model differs (gpt-4o-mini → gpt-4o)"),
        ({**DATED, "user": "u-1"}, {}, 1, "the field `user` differs"),
        (
            DATED,
            {"headers": {"openai-beta": "b"}},
            1,
            "the header openai-beta differs (nothing → openai-beta: b)",
        ),
        (DATED, {"timeout_s": 1}, 1, "the client's timeout is shorter than it was"),
        (DATED, {}, 2, "no answer is stored for the case or sample"),
    ],
)
def test_live_calls_are_counted_under_the_first_reason_of_their_try(body, options, sample, reason):
    run = Run(base_with(DATED))
    say(session := run.sample(sample), body, **options)
    say(session, chat("And then?"))
    assert why_not_reused(run.stored(), run.sources.reuser) == ((reason, 2),)


calls = st.lists(st.sampled_from("abc"), max_size=5)


@given(st.lists(calls, min_size=1, max_size=3), st.data())
def test_a_sample_gets_only_its_own_answers_each_once_and_in_their_order(samples, data):
    base = Run()
    for number, texts in enumerate(samples, 1):
        session = base.sample(number)
        for at, text in enumerate(texts):
            say(session, chat(text), f"{number} {text} {at}")
    for number, texts in enumerate(samples, 1):
        session = Run(base).sample(number)
        assert [say(session, chat(text)) for text in texts] == [
            f"{number} {text} {at}" for at, text in enumerate(texts)
        ]
        changed, session = data.draw(calls | st.permutations(texts)), Run(base).sample(number)
        said = [(text, say(session, chat(text)).split()) for text in changed]
        reused = [(text, words) for text, words in said if words != ["live"]]
        assert all(words[:2] == [str(number), text] for text, words in reused)
        places = [int(words[2]) for _, words in reused]
        assert places == sorted(set(places))
        assert session.wholly_reused == (bool(changed) and changed == texts[: len(changed)])


@pytest.mark.parametrize(
    ("now", "live"), [("bac", "ba"), ("xabc", "x"), ("xbc", "x"), ("bc", "b"), ("abxc", "x")]
)
def test_only_new_and_misplaced_calls_are_paid_for(now, live):
    base = Run()
    session = base.sample()
    for text in "abc":
        say(session, chat(text), "stored")
    session = Run(base).sample()
    assert "".join(text for text in now if say(session, chat(text)) == "live") == live


def test_calls_that_overlapped_have_no_order_however_often_they_are_handed_on():
    run = Run()
    session = run.sample()
    for exchange in [begin(session, chat(text)) for text in "ab"]:
        exchange.finish(completion("stored"), 1)
    for order in ("ba", "ab", "ba"):
        session = (run := Run(run)).sample()
        assert [say(session, chat(text)) for text in order] == ["stored", "stored"]


def test_other_cases_retries_and_redraws_go_live_and_a_redraw_is_kept():
    base = base_with(BODY)
    assert say(Run(base).sample(key=CaseKey("suite", "other")), BODY) == "live"
    assert say(Run(base).sample(key=CaseKey("other", "case")), BODY) == "live"
    assert say(Run(base).gateway.session(CASE, 2), BODY) == "live"
    run = Run(base)
    assert say(run.sample(), BODY) == "stored"
    assert say(run.sample(attempt=1001), BODY, "drawn again") == "drawn again"
    assert say(Run(run).sample(), BODY) == "drawn again"


RESPONSES = "https://api.openai.com/v1/responses"
RESPONSE = RawReply(200, "application/json", '{"status": "completed", "output": []}')


@pytest.mark.parametrize(
    ("body", "reply", "url"),
    [
        (BODY, RawReply(500, "application/json", '{"error": "down"}'), CHAT),
        (BODY, RawReply(400, "application/json", '{"error": "too long"}'), CHAT),
        (BODY, completion("", "length"), CHAT),
        (BODY, completion("It is in", "length"), CHAT),
        ({"model": "gpt-4o", "input": "a", "previous_response_id": "r"}, RESPONSE, RESPONSES),
        ({"model": "gpt-4o", "prompt": {"id": "pmpt_1"}}, RESPONSE, RESPONSES),
        ({"model": "gpt-4o", "input": "a", "tools": [{"type": "web_search"}]}, RESPONSE, RESPONSES),
        ({"prompt": "a cat"}, RESPONSE, "https://api.openai.com/v1/images/generations"),
        (BODY, completion(f"It is {KEY}."), CHAT),
    ],
)
def test_what_is_never_reused(body, reply, url):
    base = Run(environment={"A_KEY": KEY})
    call(base.sample(), body, reply, url=url)
    assert begin(Run(base).sample(), body, url).answer is None


@pytest.mark.parametrize(
    ("options", "judge", "reused"),
    [
        ({"max_tokens": 3}, False, True),
        ({"extra_body": {"max_new_tokens": 3}}, False, True),
        ({"extra_body": {"max_tokens": None}}, False, False),
        ({}, False, False),
        ({"max_tokens": 3}, True, False),
    ],
)
def test_a_cut_answer_is_reused_only_at_the_agents_own_limit(server, options, judge, reused):
    server.answer, run = lambda body: Reply("It is in", stop="length"), None
    for _ in range(2):
        session = (run := Run(run, environment=server.env)).sample()
        session.turn(ask(**options), judge=judge)
    assert session.wholly_reused == reused


def test_an_answer_ages_from_when_it_was_first_given(monkeypatch):
    run, first = base_with(BODY), time.time()
    for days, expected in ((7, "stored"), (13.9, "stored"), (14.1, "live")):
        monkeypatch.setattr(time, "time", lambda days=days: first + days * 86400)
        assert say((run := Run(run)).sample(), BODY) == expected


@pytest.mark.parametrize(
    ("url", "expected"), [(CHAT, "stored"), ("http://models.internal/v1/chat/completions", "live")]
)
def test_auto_reuses_only_public_hosts(url, expected):
    run = Run(base_with(BODY, url=url), any_host=False)
    assert say(run.sample(), BODY, url=url) == expected


def test_having_passed_is_handed_on_and_reproduced_but_a_replay_gives_nothing_to_reuse():
    red = Run(base_with(BODY), passed=[1])
    say(red.sample(), BODY)
    for run in (Run(red), reproduced := Run(replay=red)):
        say(session := run.sample(), BODY)
        assert session.passed_before is True
    assert say(Run(reproduced).sample(), BODY) == "live"
    say(session := Run(base_with(BODY)).sample(), BODY)
    assert session.passed_before is False


def test_own_calls_and_judges_are_reused_at_the_same_server_only(server):
    def asked(run, **options):
        session = run.sample()
        session.turn(ask("a"), node="agent", **options)
        session.turn(ask("b"), judge=True)
        session.embed("text-embedding-3-small", ["c"])
        session.post(f"{server.url}/agent", {"q": 1}, timeout_s=9)
        return [each.reused for each in session.calls], session.wholly_reused

    asked(base := Run(environment=server.env))
    assert asked(Run(base, environment=server.env)) == ([True, True, True], False)
    moved = Endpoint(api_base=f"{server.url}/other/v1")
    assert asked(Run(base, environment=server.env), endpoint=moved)[0] == [False, True, True]
    assert [each.path for each in server.seen].count("/agent") == 3


def test_no_call_starts_past_the_limit_but_answers_are_still_reused():
    run = Run(base_with(BODY), ledger=Ledger(COST * 1.5))
    other = run.sample(2)
    assert [say(other, chat(text)) for text in "ab"] == ["live", "live"]
    assert other.stop is None
    with pytest.raises(LLMError, match="--max-cost"):
        say(other, chat("c"))
    assert "having spent $0.00042" in other.stop.message
    assert say(run.sample(), BODY) == "stored"


def test_an_unknown_price_stops_a_run_with_a_limit():
    session = Run(ledger=Ledger(100)).sample()
    say(session, {**chat(user("a")), "model": "homemade"})
    with pytest.raises(LLMError, match="cost of a call to homemade is unknown"):
        say(session, BODY)


def test_a_check_that_goes_live_does_not_hide_that_the_agents_answers_passed():
    run = Run(base_with(BODY), passed=[1])
    for _ in range(2):
        say(session := run.sample(), BODY)
        say(session, chat("Is the mangled text right?"), node="python check")
        assert session.agent_passed_before and not session.passed_before
        assert [each.is_check for each in session.calls] == [False, True]
        run = Run(run)


def test_reused_calls_that_overlapped_count_their_time_once(monkeypatch):
    base, clock = Run(), [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    session = base.sample()
    slow, quick = (begin(session, chat(text)) for text in "ab")
    for exchange, seconds in ((quick, 2), (slow, 3)):
        clock[0] = seconds
        exchange.finish(completion("stored"), seconds * 1000)
    say(session, chat("c"))
    for run in (Run(base), Run(replay=base)):
        session = run.sample()
        for text in "abc":
            say(session, chat(text))
        assert sum(each.waited_ms for each in session.calls) == 3000 + 200


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("model", "api"),
    [
        ("gpt-6-luna", "responses"),
        ("gpt-6-luna", "chat"),
        ("claude-opus-5-6", None),
        ("bedrock/anthropic.claude-opus-5-6", None),
    ],
)
def test_an_own_call_is_reused_on_every_wire_without_its_refusal(server, model, api, stream):
    environment = {**server.env, **server.cloud_env}
    request = ask(model=model, temperature=0, stream=stream)
    endpoint = Endpoint(api=api, may_drop_temperature=True)
    base = Run(environment=environment)
    first = base.sample().turn(request, endpoint=endpoint)
    again = Run(base, environment=environment).sample().turn(request, endpoint=endpoint)
    assert (again.text, len(server.seen)) == (first.text, 2)
