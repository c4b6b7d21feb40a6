"""Real SDKs in a worker: their credentials, their imports, and what no hook can read."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model_server import Reply, in_turn
from tests.support.process import DUMMY_KEY

NO_KEYS = dict.fromkeys(
    ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
)
CHAT = '{"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "hi"}]}'
POST = f"""
    import json, os, urllib.request
    CHAT = {CHAT}
    def post(url, body):
        headers = {{"Content-Type": "application/json"}}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        return json.load(urllib.request.urlopen(request))
"""


def test_azure_and_bedrock_are_signed_as_they_were_and_replay_with_no_key(start, server):
    app = f"""
        import boto3, openai, os
        NEVER_SENT = os.environ["GEMINI_API_KEY"]
        azure, bedrock = openai.AzureOpenAI(), boto3.client("bedrock-runtime")
        CLAUDE = dict(
            modelId="anthropic.claude-sonnet-4-5-20250929-v1:0",
            messages=[{{"role": "user", "content": [{{"text": "hi"}}]}}],
        )
        def ask():
            events = bedrock.converse_stream(**CLAUDE)["stream"]
            deltas = (event.get("contentBlockDelta", {{}}).get("delta", {{}}) for event in events)
            return [
                "".join(delta.get("text", "") for delta in deltas),
                bedrock.converse(**CLAUDE)["output"]["message"]["content"][0]["text"],
                azure.chat.completions.create(**{CHAT}).choices[0].message.content,
            ]
    """
    server.answer = in_turn(Reply("Grüße", [("find", {"id": 7})]))
    run = start(app, **server.cloud_env)
    assert run.value("ask") == ["Grüße"] * 3
    assert [call.tool_calls[0].args for call in run.session.calls] == [{"id": 7}] * 3
    assert all(call.usage.cost for call in run.session.calls)
    secrets = [server.cloud_env[name] for name in ("AZURE_OPENAI_API_KEY", "AWS_ACCESS_KEY_ID")]
    written = run.save()
    assert not any(word in written for word in (*secrets, "Signature"))

    keyless = {**server.cloud_env, **NO_KEYS, "AZURE_OPENAI_API_KEY": None, "GEMINI_API_KEY": None}
    replay = start(replay=True, **keyless)
    assert replay.value("ask") == ["Grüße"] * 3
    assert (replay.session.spend, len(server.seen)) == (run.session.spend, 3)

    models = ("anthropic.claude-sonnet-4-5-20250929-v1:0=amazon.nova-pro-v1:0", "gpt-4o-mini=next")
    assert start(models=models, **server.cloud_env).value("ask") == ["Grüße"] * 3  # signed anew
    assert [seen.path.partition("?")[0] for seen in server.seen[3:]] == [
        "/model/amazon.nova-pro-v1%3A0/converse-stream",
        "/model/amazon.nova-pro-v1%3A0/converse",
        "/openai/deployments/next/chat/completions",
    ]


def test_an_sdk_at_its_base_url_variable(start, server):
    app = f"""
        import asyncio, openai
        client = openai.AsyncOpenAI()
        async def first_word():
            async for chunk in await client.chat.completions.create(**{CHAT}, stream=True):
                return chunk.choices[0].delta.role
        async def refused():
            try:
                await client.chat.completions.create(**{CHAT})
            except openai.APIStatusError as error:
                return [error.status_code, error.message, str(error.request.url)]
        async def impatient():
            hasty = client.with_options(timeout=0.2, max_retries=0)
            try:
                await hasty.chat.completions.create(**{CHAT})
            except openai.APITimeoutError:
                return "gave up"
        def says_where():
            raise ValueError(client.base_url)
    """
    run = start(app, **server.env)
    server.answer = in_turn(Reply("Hello there", [("refund", {})], pace=0.01))
    assert run.value("first_word", "early") == "assistant"
    [call] = run.session.calls
    assert (call.tool_calls[0].tool, call.usage.output_tokens) == ("refund", 5)

    server.answer = in_turn(Reply("still down", status=503, headers={"Retry-After-Ms": "1"}))
    status, _, url = run.value("refused", "down")
    assert (status, len(server.seen), len(run.session.calls)) == (503, 1 + 3 * 5, 3)
    assert url.endswith("/driftgate/openai/v1/chat/completions")

    server.answer = in_turn(Reply(status=401))
    assert "rejected the key in OPENAI_API_KEY" in run.value("refused", "key")[1]
    assert "OPENAI_API_KEY" in run.session.rejection.message

    server.answer = in_turn(Reply(delay=60))
    assert run.value("impatient", "slow") == "gave up"
    told = run.call("says_where")
    assert told.error.message.endswith("/driftgate/openai/v1/") and "/driftgate/" in told.log
    run.save()
    assert start(replay=True, **NO_KEYS).value("impatient", "slow") == "gave up"


@pytest.mark.parametrize("override", [False, True])
def test_a_dotenv_file_gives_the_key_and_the_address(start, project, server, override):
    app = f"""{POST}
    import dotenv
    dotenv.load_dotenv(".env", override={override})
    def ask():
        post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", CHAT)
        return os.environ["OPENAI_API_KEY"]
    """
    project.write(".env", f"OPENAI_API_KEY={DUMMY_KEY}\nOPENAI_BASE_URL={server.url}/v1\n")
    run = start(app, OPENAI_API_KEY=None, OPENAI_BASE_URL=None, ALL_PROXY=server.url)
    assert run.value("ask") == DUMMY_KEY
    assert (len(run.session.calls), len(server.seen)) == (1, 1)


def test_a_token_that_the_sdk_exchanges_is_used_and_never_recorded(start, server):
    app = """
        import anthropic
        def ask():
            reply = anthropic.Anthropic().messages.create(
                model="claude-haiku-4-5", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
            )
            return reply.content[0].text
    """
    token = b'{"access_token": "exchanged-0123456789abcdef", "expires_in": 3600}'
    server.answer = in_turn(Reply(body=token), Reply("hello"))
    federation = {
        "ANTHROPIC_FEDERATION_RULE_ID": "rule",
        "ANTHROPIC_ORGANIZATION_ID": "00000000-0000-0000-0000-000000000000",
        "ANTHROPIC_IDENTITY_TOKEN": "identity-0123456789abcdef",
    }
    run = start(app, **server.env, **NO_KEYS, **federation)
    assert run.value("ask") == "hello"
    assert server.seen[1].headers["authorization"] == "Bearer exchanged-0123456789abcdef"
    assert "0123456789abcdef" not in run.save() and run.session.spend > 0
    assert start(replay=True, **server.env, **NO_KEYS, **federation).value("ask") == "hello"
    assert len(server.seen) == 2


@pytest.mark.parametrize("base", ["OPENAI_BASE_URL", "OWN_URL"])
def test_calls_at_import_belong_to_no_case_and_answer_every_worker(start, server, base):
    app = f"""{POST}
    import threading, time
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # so each worker imports
    TEXTS = {{"model": "text-embedding-3-small", "input": ["ab"]}}
    INDEX = post(os.environ["{base}"] + "/embeddings", TEXTS)
    def ask(me):
        open(me, "w").close()
        while not all(map(os.path.exists, "ab")):
            time.sleep(0.01)
        return INDEX["data"][0]["embedding"][:3]
    """
    variables = {**server.env, "OWN_URL": f"{server.url}/v1"}
    run = start(app, **variables)
    with ThreadPoolExecutor() as threads:
        values = list(threads.map(lambda me: run.value("ask", me, me=me), "ab"))
    assert (values, len(server.seen), run.session.calls) == ([[1, 1, 0]] * 2, 1, [])
    run.save()
    assert start(replay=True, **variables).value("ask", "other", me="b") == [1, 1, 0]
    assert len(server.seen) == 1


def test_a_forked_childs_call_is_seen(start, server):
    app = f"""{POST}
    import multiprocessing
    def ask(url):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return len(pool.starmap(post, [(url, CHAT)] * 2))
    """
    run = start(app)
    assert run.value("ask", url=f"{server.url}/v1/chat/completions") == len(run.session.calls) == 2


def test_a_plain_socket_is_named_and_one_to_a_provider_is_a_gap(start, server):
    app = """
        import socket
        def connect(host, port):
            socket.create_connection((host, port)).close()
    """
    with socket.create_server(("127.0.0.1", 0)) as database:
        port, run = database.getsockname()[1], start(app, **server.env)
        run.value("connect", host="localhost", port=port)
        assert (f"localhost:{port}" in run.findings(), run.session.gaps()) == (True, [])
    provider = {"host": "127.0.0.1", "port": server.server_address[1]}
    run.value("connect", **provider)
    assert run.session.gaps() and run.session.spend is None
    run.save()
    replay = start(replay=True, **server.env)
    assert "a replay makes no connection" in replay.call("connect", **provider).error.message
    assert replay.session.findings


def test_no_library_is_imported_for_the_hooks(start):
    run = start("import sys\ndef modules(): return list(sys.modules)")
    assert not {"httpx", "urllib3", "aiohttp", "http.client", "ssl", "asyncio"} & set(
        run.value("modules")
    )


def test_a_websocket_goes_out_untouched_and_its_host_is_named(start):
    app = """
        import aiohttp, aiohttp.web
        async def echo(request):
            socket = aiohttp.web.WebSocketResponse()
            await socket.prepare(request)
            await socket.send_str((await socket.receive_str()).upper())
            return socket
        async def talk():
            server = aiohttp.web.ServerRunner(aiohttp.web.Server(echo))
            await server.setup()
            await aiohttp.web.TCPSite(server, "127.0.0.1", 0).start()
            host = f"127.0.0.1:{server.addresses[0][1]}"
            async with aiohttp.ClientSession() as client, client.ws_connect(f"ws://{host}") as ws:
                await ws.send_str("hi")
                return [host, await ws.receive_str()]
    """
    run = start(app)
    host, said = run.value("talk")
    assert (said, host in run.findings(), run.session.gaps()) == ("HI", True, [])


def test_a_stream_left_unread_in_a_closed_event_loop_is_no_answer(start, server):
    app = f"""
        import asyncio, httpx
        async def open_stream(url):
            client = httpx.AsyncClient()
            body = {{**{CHAT}, "stream": True}}
            return await client.send(client.build_request("POST", url, json=body), stream=True)
        def ask(url):
            return asyncio.run(open_stream(url)).status_code
    """
    server.answer = in_turn(Reply("Hello", [("refund", {})], pace=0.5))
    run = start(app)
    assert run.value("ask", url=f"{server.url}/v1/chat/completions") == 200
    assert [bool(call.error) for call in run.session.calls] == [True]


def test_a_call_after_its_case_has_ended_is_refused(start, project, server, eventually):
    app = f"""{POST}
    import pathlib, threading, time
    def late(url):
        while not os.path.exists("go"):
            time.sleep(0.01)
        try:
            post(url, CHAT)
        except urllib.error.HTTPError as error:
            pathlib.Path("said").write_bytes(error.read())
    threading.Thread(target=late, args=[os.environ["OWN_URL"]]).start()
    def ask():
        pass
    """
    start(app, OWN_URL=f"{server.url}/own/chat/completions").value("ask")
    project.write("go", "")
    said = project.path / "said"
    eventually(lambda: server.seen or (said.exists() and said.read_text()))
    assert server.seen == [] and "while no case was running" in said.read_text()


def test_work_that_a_function_leaves_running_counts_for_its_own_case(start, server):
    app = f"""{POST}
    import asyncio, concurrent.futures, threading, time
    pool = concurrent.futures.ThreadPoolExecutor()
    def late():
        time.sleep(0.1)
        post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", CHAT)
    async def later():
        await asyncio.sleep(0.1)
        late()
    def in_a_thread():
        threading.Thread(target=late).start()
    def in_a_pool():
        pool.submit(late)
        time.sleep(0.05)
    async def in_a_task():
        asyncio.ensure_future(later())
    def for_ever():
        threading.Thread(target=lambda: time.sleep(600)).start()
        return os.getpid()
    """
    run = start(app, **server.env)
    for name in ("in_a_thread", "in_a_pool", "in_a_task"):
        run.value(name)
        assert len(run.session.calls) == 1, name
    assert run.value("for_ever") != run.value("for_ever")
