"""Each HTTP library, in a real worker. One worker serves all the libraries of a test."""

import json
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, Reply, in_turn
from tests.support.traffic_clients import CLIENTS

KEY = "own-key-0123456789abcdef"
BY_URL = [name for name in CLIENTS if name != "http.client"]
"""Those that are given a whole URL, such as one from a base URL variable."""
APP = """
    import json, os, resource
    from clients import CLIENTS, JSON

    def fetch(client, url, method="GET", content=None, headers={}, mark=None, **options):
        pieces = []
        def keep(piece):
            pieces.append(piece)
            if mark and b"Hello" in piece:
                open(mark, "w").close()
        content = content and content.encode()
        status = CLIENTS[client](method, url, content, headers, keep, **options)
        return [status, b"".join(pieces).decode()]

    def chat(client, base=None, stream=False, **options):
        body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "hi"}]}
        url = (base or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
        headers = {**JSON, "Authorization": "Bearer " + os.environ["TEAM_API_KEY"]}
        content = json.dumps({**body, "stream": stream})
        return fetch(client, url, "POST", content, headers, **options)

    def fails(**arguments):
        try:
            return chat(**arguments)
        except Exception as error:
            return type(error).__name__

    def download(client, url):
        sizes = []
        CLIENTS[client]("GET", url, None, {}, lambda piece: sizes.append(len(piece)))
        peak_kb = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        return [sum(sizes), peak_kb * 1000]
"""


def for_each(run, name, **arguments):
    """Call a function with each client, as a case of its own. Yields the values."""
    for client in CLIENTS:
        yield client, run.value(name, client, client=client, **arguments)


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_call_at_any_host_is_metered_recorded_and_replayed(start, server, dead_url, stream):
    cookie = {"Set-Cookie": "id=biscuit"}
    server.answer = lambda body: Reply("Grüße", [("find", {"id": 7})], gzip=True, headers=cookie)
    run, live = start(APP, TEAM_API_KEY=KEY), {}
    for client, value in for_each(run, "chat", base=f"{server.url}/v1", stream=stream):
        [call] = run.session.calls
        assert [(made.tool, made.args) for made in call.tool_calls] == [("find", {"id": 7})], client
        assert call.usage.cost == pytest.approx(10 * 0.15e-6 + 5 * 0.6e-6), client
        assert value[0] == 200 and ("prompt_tokens" in value[1]) != stream, client
        assert run.session.gaps() == [], client
        live[client] = value
    assert [seen.headers["authorization"] for seen in server.seen] == [f"Bearer {KEY}"] * len(live)
    written = run.save()
    assert not any(word in written for word in (KEY, "biscuit", "Bearer")) and not run.findings()

    replay = start(replay=True)
    assert dict(for_each(replay, "chat", base=f"{dead_url}/v1", stream=stream)) == live
    assert replay.traffic.unused_calls() == []


@pytest.mark.parametrize("by_variable", [False, True])
def test_a_stream_reaches_the_caller_as_it_arrives(start, server, eventually, by_variable):
    run = start(APP, TEAM_API_KEY=KEY, **server.env)
    base = None if by_variable else f"{server.url}/v1"
    for client in CLIENTS:
        reply = Reply("Hello there", gate=threading.Event())
        server.answer = in_turn(reply)
        with ThreadPoolExecutor() as threads:
            options = {"client": client, "base": base, "stream": True, "mark": f"{client}.mark"}
            called = threads.submit(run.value, "chat", client, **options)
            eventually(lambda: Path(options["mark"]).exists() or called.done())  # noqa: B023
            assert not called.done(), called.result()
            reply.gate.set()
            assert called.result()[1].endswith("data: [DONE]\n\n"), client
        assert [call.usage.output_tokens for call in run.session.calls] == [5], client


def test_a_busy_provider_is_tried_again_and_a_refused_key_is_noted(start, server):
    run = start(APP, TEAM_API_KEY=KEY)
    for client in CLIENTS:
        server.answer = in_turn(Reply(status=429, headers={"Retry-After": "0"}), Reply("fine"))
        assert run.value("chat", client=client, base=f"{server.url}/v1")[0] == 200, client
        assert [call.error for call in run.session.calls] == [None]
        server.answer = in_turn(Reply(f"wrong key {KEY[:12]}", status=401))
        status, said = run.value("chat", client=client, base=f"{server.url}/v1")
        assert (status, KEY[:12] in said) == (401, False)
        assert "rejected the key" in run.session.rejection.message


def test_a_refused_connection_raises_the_same_live_and_in_a_replay(start, dead_url):
    run = start(APP, TEAM_API_KEY=KEY)
    live = dict(for_each(run, "fails", base=f"{dead_url}/v1"))
    assert [call.error_kind for call in run.session.calls] == ["network"]
    assert (live["urllib"], live["requests"]) == ("URLError", "ConnectionError")
    run.save()
    assert dict(for_each(start(replay=True), "fails", base=f"{dead_url}/v1")) == live


def test_a_replay_sends_no_model_call(start, server):
    start(APP, TEAM_API_KEY=KEY).save()
    replay = start(replay=True, TEAM_API_KEY=KEY)
    for client, (status, said) in for_each(replay, "chat", base=f"{server.url}/v1"):
        assert (status, "driftgate: replay" in said) == (400, True), client
        assert [each.kind for each in replay.session.findings] == ["llm_replay_exhausted"]
    assert server.seen == []


def test_a_service_is_recorded_only_when_it_is_named(start, server):
    server.answer = lambda body: Reply(body=b"12 degrees" if not body else b"noted")
    host, url = server.url.removeprefix("http://"), f"{server.url}/weather?city=Bern"
    posted = {"url": url, "method": "POST", "content": "a=1"}
    run = start(APP)
    assert {json.dumps(value) for _, value in for_each(run, "fetch", url=url)} == {
        '[200, "12 degrees"]'
    }
    assert {json.dumps(value) for _, value in for_each(run, "fetch", **posted)} == {
        '[200, "noted"]'
    }
    assert [seen.body for seen in server.seen[len(CLIENTS) :]] == [b"a=1"] * len(CLIENTS)
    assert "degrees" not in run.save() and run.findings().count(host) >= 1

    run = start(hosts=[host])
    live = dict(for_each(run, "fetch", url=url))
    assert (run.session.calls, run.findings(), "degrees" in run.save()) == ([], "", True)
    server.seen.clear()
    assert dict(for_each(start(replay=True), "fetch", url=url)) == live
    assert server.seen == []


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_download_is_never_held_whole(start, server, is_recorded):
    size, host = 120_000_000, server.url.removeprefix("http://")
    server.answer = in_turn(Reply(body=b""))
    run = start(APP, hosts=[host] * is_recorded)
    clients = ("httpx-async", "requests", "aiohttp", "urllib")
    for client in clients:
        _, before = run.value("download", client=client, url=server.url)
    server.answer = in_turn(Reply(body=bytes(size)))
    for client in clients:
        received, peak = run.value("download", client=client, url=server.url)
        assert (received, peak - before < size / 1.5) == (size, True), client
    assert host in run.findings()


def test_the_agents_own_certificates_apply(start, tmp_path):
    certificate, key = tls = [str(tmp_path / name) for name in ("certificate.pem", "key.pem")]
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(*tls)
    context.verify_mode = ssl.CERT_REQUIRED
    server = ModelServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    base = f"{server.url.replace('http', 'https')}/v1"
    with server:
        run = start(APP, TEAM_API_KEY=KEY, OPENAI_BASE_URL=base)
        for client, (status, _) in for_each(run, "chat", base=base, tls=tls):
            assert (status, len(run.session.calls)) == (200, 1), client
        for client in BY_URL:
            assert run.value("chat", client=client, tls=tls)[0] == 200, client
            assert len(run.session.calls) == 1, client
        assert {seen.headers["host"] for seen in server.seen} == {server.url[len("http://") :]}
        assert run.value("fails", client="httpx2", base=base) == "ConnectError"


def test_the_agents_own_proxy_applies(start, server):
    base = "http://model.invalid/v1"
    run = start(APP, TEAM_API_KEY=KEY, OPENAI_BASE_URL=base)
    for client, (status, _) in for_each(run, "chat", base=base, proxy=server.url):
        assert (status, len(run.session.calls)) == (200, 1), client
    for client in BY_URL:
        assert run.value("chat", client=client, proxy=server.url)[0] == 200, client
    calls = len(CLIENTS) + len(BY_URL)
    assert [seen.path for seen in server.seen] == [f"{base}/chat/completions"] * calls
    assert not run.findings()


@pytest.mark.parametrize("how", ["by_stream", "by_socket"])
def test_a_raw_connection_under_uvloop_is_seen_and_a_replay_makes_none(start, server, how):
    app = f"""
        import asyncio, socket, uvloop
        ADDRESS = ("127.0.0.1", {server.server_address[1]})
        async def by_stream():
            (await asyncio.open_connection(*ADDRESS))[1].close()
        async def by_socket():
            with socket.socket() as plain:
                plain.setblocking(False)
                await asyncio.get_running_loop().sock_connect(plain, ADDRESS)
        def connect():
            try:
                return uvloop.run({how}())
            except ConnectionRefusedError as error:
                return str(error)
    """
    live = start(app, **server.env)
    assert (live.value("connect"), len(live.session.gaps())) == (None, 1)
    live.save()
    assert "a replay makes no connection" in start(replay=True, **server.env).value("connect")
