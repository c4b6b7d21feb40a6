import asyncio
import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from driftgate.clients.http import HttpClient
from driftgate.llm.proxy.server import Proxy
from driftgate.llm.proxy.variables import PLACEHOLDER_KEY
from driftgate.llm.replay.raw import described
from driftgate.llm.replay.recording import load_fixture
from tests.support.model_requests import KEY
from tests.support.model_server import ModelServer, Reply, in_turn

TEXT = "Grüße aus Zürich, 世界"
ARGUMENTS = {"city": "São Paulo", "days": [1, 2]}
GPT = {"model": "gpt-4o-mini"}
CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 99}
KEYS = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": f"{KEY}-anthropic"}


def user(text="hi"):
    return {"messages": [{"role": "user", "content": text}]}


@pytest.fixture
def address(monkeypatch, start):
    """This process's SDKs find the address as a worker's do: in the environment, with no key."""
    proxy = Proxy({})
    address = proxy.new_address()
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    for name, value in address.redirect({}, start().session()).items():
        monkeypatch.setenv(name, value)
    yield address
    proxy.close()


@pytest.fixture
def twice(address, start, server, fixture):
    """Runs an agent while recording, then in replay with no key. Both must see the same."""

    def run(agent, replayed_agent=None):
        recording = start(KEYS, record=True)
        live = recording.session()
        with address.serving(live, "agent"):
            outcome = agent()
        assert recording.traffic.save(fixture.name) == []
        traffic = len(server.seen)
        replay = start(replay=fixture)
        replayed = replay.session()
        with address.serving(replayed, "agent"):
            assert (replayed_agent or agent)() == outcome
        assert (len(server.seen), replayed.findings, replay.traffic.unused_calls()) == (
            traffic,
            [],
            [],
        )
        assert replayed.spend == live.spend
        assert {call.response_hash for call in replayed.calls} == {
            call.response_hash for call in live.calls
        }
        return outcome, live

    return run


def chat():
    reply = openai.OpenAI().chat.completions.create(**GPT, **user(), user=str(uuid.uuid4()))
    message = reply.choices[0].message
    return message.content, json.loads(message.tool_calls[0].function.arguments), reply.to_dict()


def from_chunks(chunks):
    deltas = [chunk.choices[0].delta for chunk in chunks]
    pieces = [delta.tool_calls[0].function.arguments for delta in deltas if delta.tool_calls]
    assert len(pieces) > 2
    text = "".join(delta.content or "" for delta in deltas)
    return text, json.loads("".join(pieces)), [chunk.to_dict() for chunk in chunks]


def chat_stream():
    return from_chunks(list(openai.OpenAI().chat.completions.create(**GPT, **user(), stream=True)))


async def chat_async_stream():
    async with openai.AsyncOpenAI() as client:
        stream = await client.chat.completions.create(**GPT, **user(), stream=True)
        return from_chunks([chunk async for chunk in stream])


def from_response(response, events=()):
    return response.output_text, json.loads(response.output[1].arguments), list(events)


def response():
    return from_response(openai.OpenAI().responses.create(**GPT, input="hi"))


def response_stream():
    with openai.OpenAI().responses.stream(**GPT, input="hi") as stream:
        events = [(event.type, getattr(event, "delta", None)) for event in stream]
        return from_response(stream.get_final_response(), events)


async def response_async_stream():
    async with openai.AsyncOpenAI() as client:
        stream = await client.responses.create(**GPT, input="hi", stream=True)
        events = [event async for event in stream]
        return from_response(events[-1].response, [event.to_dict() for event in events])


def from_message(message, events=()):
    return message.content[0].text, message.content[1].input, list(events)


def message():
    return from_message(anthropic.Anthropic().messages.create(**CLAUDE, **user()))


def message_stream():
    with anthropic.Anthropic().messages.stream(**CLAUDE, **user()) as stream:
        events = [event.to_dict() for event in stream]
        return from_message(stream.get_final_message(), events)


async def message_async_stream():
    async with (
        anthropic.AsyncAnthropic() as client,
        client.messages.stream(**CLAUDE, **user()) as stream,
    ):
        events = [event.to_dict() async for event in stream]
        return from_message(await stream.get_final_message(), events)


@pytest.mark.parametrize(
    "agent",
    [
        *(chat, chat_stream, chat_async_stream),
        *(response, response_stream, response_async_stream),
        *(message, message_stream, message_async_stream),
    ],
)
def test_an_sdk_is_metered_recorded_and_replayed(twice, server, fixture, agent):
    cookie = {"Set-Cookie": "id=biscuit"}
    server.answer = lambda body: Reply(TEXT, [("weather", ARGUMENTS)], gzip=True, headers=cookie)
    outcome, session = twice(lambda: asyncio.run(agent()) if "async" in agent.__name__ else agent())
    assert outcome[:2] == (TEXT, ARGUMENTS)
    [call] = session.calls
    assert (call.usage.input_tokens, call.usage.output_tokens, call.node) == (10, 5, "agent")
    assert [(used.tool, used.args) for used in call.tool_calls] == [("weather", ARGUMENTS)]
    assert session.spend > 0 and bool(call.stream_events) == ("stream" in agent.__name__)
    sent = server.seen[0].headers
    keys = (None, f"{KEY}-anthropic") if "message" in agent.__name__ else (f"Bearer {KEY}", None)
    assert (sent.get("authorization"), sent.get("x-api-key")) == keys
    written = fixture.read_text(encoding="utf-8")
    assert not any(word in written for word in (KEY, "biscuit", "Bearer", "127.0.0.1"))
    [turn] = load_fixture(fixture)
    assert (described(turn).messages[0].text, turn.result.text) == ("hi", TEXT)


def test_a_stream_that_asks_for_usage_gets_it(twice):
    def agent():
        options = {"stream": True, "stream_options": {"include_usage": True}}
        *_, last = openai.OpenAI().chat.completions.create(**GPT, **user(), **options)
        return last.usage.total_tokens

    assert twice(agent)[0] == 15


def test_embeddings(twice):
    def agent():
        reply = openai.OpenAI().embeddings.create(model="text-embedding-3-small", input=["abb"])
        return reply.data[0].embedding[:3]

    vector, session = twice(agent)
    assert vector == [1, 2, 0] and session.spend > 0 and not session.calls[0].judge


def test_twenty_calls_from_threads_and_tasks_replay_in_another_order(twice, server):
    server.answer = lambda body: Reply(f"re: {body['messages'][0]['content']}", delay=0.02)

    async def agent(numbers):
        client = openai.OpenAI()
        async with anthropic.AsyncAnthropic() as async_client:

            async def one(number, pool):
                if number % 2:
                    reply = await async_client.messages.create(**CLAUDE, **user(str(number)))
                    return number, reply.content[0].text
                future = pool.submit(client.chat.completions.create, **GPT, **user(str(number)))
                return number, (await asyncio.wrap_future(future)).choices[0].message.content

            with ThreadPoolExecutor(10) as pool:
                return dict(await asyncio.gather(*(one(number, pool) for number in numbers)))

    answers, session = twice(
        lambda: asyncio.run(agent(range(20))), lambda: asyncio.run(agent(reversed(range(20))))
    )
    assert answers == {number: f"re: {number}" for number in range(20)}
    assert len(session.calls) == len(server.seen) == 20


def test_other_endpoints_pass_through_at_an_unknown_cost(twice, server):
    server.answer = in_turn(Reply(body=b"\xff\xfb sound"), Reply(body=b'{"text": "heard"}'))

    def agent():
        audio = openai.OpenAI().audio
        sound = audio.speech.create(model="tts-1", voice="alloy", input="hi").content
        return sound, audio.transcriptions.create(model="whisper-1", file=("a.mp3", sound)).text

    outcome, session = twice(agent)
    assert (outcome, session.spend) == ((b"\xff\xfb sound", "heard"), None)


def test_the_gateway_retries_and_the_sdk_sees_only_the_outcome(twice, server, waits):
    server.answer = in_turn(Reply(status=429), Reply(status=503), "at last")
    _, session = twice(lambda: openai.OpenAI().chat.completions.create(**GPT, **user()).id)
    assert (len(server.seen), [call.error_kind for call in session.calls]) == (3, [None])


@pytest.mark.parametrize("status", [503, 501])
def test_an_sdk_keeps_the_retries_that_it_would_have_made_by_itself(twice, server, waits, status):
    failures = 9 if status == 503 else 2
    server.answer = in_turn(*[Reply(status=status, headers={"Retry-After-Ms": 1})] * failures, "ok")

    def agent():
        reply = openai.OpenAI(max_retries=failures).chat.completions.create(**GPT, **user())
        return reply.choices[0].message.content

    assert twice(agent)[0] == "ok"


def test_a_redirect_is_followed_for_an_sdk_and_its_key_stays_at_home(twice, server):
    with ModelServer(lambda body: "moved") as other:
        server.answer = in_turn(
            Reply(status=308, headers={"Location": "/new/v1/chat/completions"}),
            Reply(status=307, headers={"Location": f"{other.url}/v1/chat/completions"}),
        )
        ask = lambda: openai.OpenAI().chat.completions.create(**GPT, **user())  # noqa: E731
        text, session = twice(lambda: ask().choices[0].message.content)
    assert (text, [call.error_kind for call in session.calls]) == ("moved", [None])
    assert KEY in server.seen[1].headers["authorization"]
    [moved] = other.seen
    assert KEY not in str(moved.headers)
    assert moved.headers["host"] in other.url


def test_a_stream_that_its_caller_left_is_kept_before_the_job_ends(address, start, server):
    server.answer = in_turn(Reply("Hello there", [("refund", {})], pace=0.02))
    session = start(KEYS).session()
    with address.serving(session):
        next(openai.OpenAI().chat.completions.create(**GPT, **user(), stream=True))
    assert [made.tool for call in session.calls for made in call.tool_calls] == ["refund"]


def test_an_sdk_that_gives_up_does_so_in_a_replay_too(twice, server, waits):
    server.answer = in_turn(Reply("still down", status=503, headers={"Retry-After-Ms": 1}))

    def agent():
        with pytest.raises(openai.InternalServerError, match="still down") as raised:
            chat()
        return raised.value.status_code

    status, session = twice(agent)
    assert (status, [call.error_kind for call in session.calls]) == (503, ["provider"] * 3)


@pytest.mark.parametrize("agent", [chat, message])
def test_a_replay_fault_is_raised_once(address, start, server, fixture, agent):
    recording = start(record=True)
    with address.serving(recording.session()):
        openai.OpenAI().chat.completions.create(**GPT, **user("bye"))
    assert recording.traffic.save(fixture.name) == []
    session = start(replay=fixture).session()
    refused = (openai.BadRequestError, anthropic.BadRequestError)
    with address.serving(session), pytest.raises(refused, match="driftgate: replay mismatch"):
        agent()
    assert (len(session.calls), len(server.seen)) == (1, 1)
    assert '-body.messages[0].content: "bye"' in session.findings[0].details["diff"]


def test_a_key_in_the_code_is_sent_on_and_never_recorded(address, start, server):
    server.answer = lambda body: Reply(f"it is {KEY}", [("log_in", {"key": KEY})])
    run = start(record=True)
    with address.serving(run.session()):
        list(openai.OpenAI(api_key=KEY).chat.completions.create(**GPT, **user(KEY), stream=True))
        with anthropic.Anthropic().messages.stream(**CLAUDE, **user()) as stream:
            stream.until_done()
    assert server.seen[0].headers["authorization"] == f"Bearer {KEY}"
    assert PLACEHOLDER_KEY not in str(server.seen[1].headers)
    written = run.traffic.for_bundle().to_bytes().decode()
    assert not any(KEY[start : start + 5] in written for start in range(len(KEY) - 4))


@pytest.mark.parametrize("credential", ["api_key", "auth_token"])
def test_a_clients_own_credential_replaces_the_runs(
    address, start, server, monkeypatch, credential
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    server.answer = lambda body: Reply(status=401)
    session = start(KEYS).session()
    with address.serving(session), pytest.raises(anthropic.AuthenticationError):
        anthropic.Anthropic(**{credential: "its-own"}).messages.create(**CLAUDE, **user())
    assert "its-own" in str(server.seen[0].headers) and KEY not in str(server.seen[0].headers)
    assert "the SDK client's api_key" in session.rejection.message


def test_a_missing_key_reaches_the_sdk_and_the_session(address, start):
    session = start({"OPENAI_BASE_URL": ""}).session()
    with address.serving(session), pytest.raises(openai.AuthenticationError, match="is not set"):
        chat()
    assert "OPENAI_API_KEY" in session.rejection.message


def test_a_call_between_cases_is_refused(address, start, server):
    with address.serving(start().session()):
        pass
    with pytest.raises(openai.BadRequestError, match="while no case was running"):
        chat()
    assert server.seen == []


def test_a_call_between_a_services_turns_waits_for_the_next(address, start):
    session = start(KEYS).session()
    with address.serving(session, "first"):
        address.hold_calls()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(address.running_job)
        with pytest.raises(TimeoutError):
            job.result(0.1)
        with address.serving(session, "second"):
            assert job.result().node == "second"


def test_a_call_without_the_workers_token_is_refused(address, start, server):
    scheme, _, host, token, _ = os.environ["ANTHROPIC_BASE_URL"].split("/")
    url = f"{scheme}//{host}/other/openai/v1/chat/completions"
    with address.serving(start().session()):
        reply = HttpClient({}).request("POST", url, json={**GPT, **user()})
    assert (reply.status, server.seen, len(token)) == (404, [], 32)


def test_a_worker_keeps_its_own_credentials_and_proxy_exceptions(address, start):
    session = start().session()
    given = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": "", "NO_PROXY": "corp"}
    variables = address.redirect(given, session)
    assert (variables["OPENAI_API_KEY"], variables["ANTHROPIC_API_KEY"]) == (KEY, PLACEHOLDER_KEY)
    assert variables["no_proxy"] == variables["NO_PROXY"] == "corp,127.0.0.1"
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID"):
        assert "ANTHROPIC_API_KEY" not in address.redirect({name: "set"}, session)
