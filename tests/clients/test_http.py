import gzip
import select
import socket
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import certifi
import pytest
import urllib3

from driftgate.clients.http import HttpClient, HttpError, HttpReply, retry_after
from driftgate.clients.transport import HttpSender
from tests.support.model_server import ModelServer, Reply, in_turn


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def get(url, environment=None, **options):
    return HttpClient(environment or {}).request("GET", url, **options)


def test_threads_keep_their_connections(server):
    client = HttpClient({})
    server.answer = lambda body: str(body["n"])
    with ThreadPoolExecutor(32) as pool:
        texts = pool.map(
            lambda n: client.request("POST", server.url, json={"n": n}).text, range(320)
        )
    assert list(texts) == [str(n) for n in range(320)]
    assert len({seen.port for seen in server.seen}) <= 32


def test_retries_are_bounded_and_honour_retry_after(server, waits):
    server.answer = lambda body: Reply(status=503, headers={"retry-after": "7"})
    assert get(server.url, tries=3).status == 503
    assert (len(server.seen), waits) == (3, [7, 7])


def test_a_wait_past_the_deadline_returns_the_reply_at_once(server, waits):
    server.answer = lambda body: Reply(status=429, headers={"Retry-After": "3600"})
    assert (get(server.url).status, waits) == (429, [])


def test_wait_for_replaces_the_rule(server, waits):
    server.answer = in_turn(Reply(status=403), Reply(status=500))
    reply = get(server.url, wait_for=lambda reply: 2 if reply.status == 403 else None)
    assert (reply.status, waits) == (500, [2])


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "9", "Retry-After-Ms": "250"}, 0.25),
        ({"Retry-After": "-4"}, 0),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(HttpReply(429, headers, b"")) == seconds


def test_retry_after_as_a_date():
    headers = {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}
    assert retry_after(HttpReply(429, headers, b"")) == pytest.approx(3600, abs=600)


@pytest.mark.parametrize("fault", ["reset", "truncate", "stall"])
def test_a_broken_reply_is_tried_again(server, waits, fault):
    server.answer = in_turn(Reply("half an answer", fault=fault), "whole")
    assert get(server.url, stall_s=0.3).text == "whole"


@pytest.mark.parametrize("fault", ["stall", "drip", "drip_headers"])
def test_the_deadline_covers_a_slow_sender(server, fault):
    server.answer = lambda body: Reply("x" * 100_000, fault=fault)
    with pytest.raises(HttpError, match=r"no complete reply within 0\.3 s") as raised:
        get(server.url, timeout_s=0.3)
    assert raised.value.kind == "deadline"


@pytest.mark.parametrize("is_packed", [False, True])
def test_the_size_cap_counts_what_is_unpacked(server, is_packed):
    server.answer = lambda body: Reply("x" * 2_000_000, gzip=is_packed)
    with pytest.raises(HttpError, match="limit of 1 MB"):
        get(server.url, max_bytes=1_000_000)
    assert len(server.seen) == 1


def test_a_dead_server_is_given_up_on_and_its_url_shows_no_secret(dead_url, waits):
    client = HttpClient({})
    url = dead_url.replace("://", "://me:hunter2@") + "/path?sig=hunter2"
    for _ in range(200):
        with pytest.raises(HttpError) as raised:
            client.request("GET", url, tries=16)
    assert str(raised.value) == f"{dead_url}/path: cannot connect (Connection refused)"
    assert 0 < sum(waits) < 5


def test_a_host_that_answers_again_gets_its_retries_back(server, waits):
    client = HttpClient({})
    server.answer = lambda body: Reply(status=500)
    for _ in range(5):
        client.request("GET", server.url)
    assert len(server.seen) == 3 * 3 + 2
    server.answer = in_turn("up", Reply(status=500), "still up")
    assert [client.request("GET", server.url).text for _ in range(2)] == ["up", "still up"]


def test_credentials_do_not_follow_a_redirect_to_another_origin(server):
    headers = {"Authorization": "Bearer abc", "X-Api-Key": "abc", "Accept": "text/plain"}
    with ModelServer(lambda body: "moved") as other:
        server.answer = in_turn(
            Reply(status=307, headers={"Location": "/again"}),
            Reply(status=302, headers={"Location": other.url}),
        )
        assert get(server.url, headers=headers).text == "moved"
    assert server.seen[1].headers["authorization"] == "Bearer abc"
    assert "abc" not in str(other.seen[0].headers)
    assert other.seen[0].headers["accept"] == "text/plain"


def test_redirects_end(server):
    server.answer = lambda body: Reply(status=302, headers={"Location": "/loop"})
    assert get(server.url, follow_redirects=False).status == 302
    with pytest.raises(HttpError, match="more than 5 redirects"):
        get(server.url)


def test_the_process_environment_netrc_and_cookies_play_no_part(
    server, dead_url, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTP_PROXY", dead_url)
    server.answer = lambda body: Reply(headers={"Set-Cookie": "id=1"})
    client = HttpClient({})
    assert client.request("GET", server.url).ok and client.request("GET", server.url).ok
    assert not {"authorization", "cookie"} & set(server.seen[1].headers)


def test_a_proxy_is_used_except_for_loopback(server):
    with ModelServer(lambda body: "by proxy") as proxy:
        environment = {"HTTP_PROXY": proxy.url}
        assert get("http://model.invalid/x", environment).text == "by proxy"
        assert get(server.url, environment).text != "by proxy"
    assert [seen.path for seen in proxy.seen] == ["http://model.invalid/x"]


@pytest.mark.parametrize("url", ["", "model/v1", "ftp://model.invalid", "http://", "http://[x"])
def test_a_bad_url_is_an_error_with_no_retry(url, waits):
    with pytest.raises(HttpError, match=r"start with http|not a valid URL"):
        get(url)
    assert waits == []


@pytest.mark.parametrize("value", ["hunter2\nX: y", "hunter2é"])
def test_a_bad_header_is_named_but_not_quoted(server, value):
    with pytest.raises(HttpError, match="header 'X-Key'") as raised:
        get(server.url, headers={"X-Key": value})
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = [
        "-addext",
        "subjectAltName=IP:127.0.0.1,DNS:model.invalid",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ModelServer(in_turn("private", Reply("x" * 100_000, fault="drip")))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server, certificate


def test_tls_is_verified_and_keeps_the_deadline(tls, tmp_path, waits):
    server, certificate = tls
    url, trusting = server.url.replace("http", "https"), {"SSL_CERT_FILE": str(certificate)}
    with server:
        with pytest.raises(HttpError, match="certificate is not trusted"):
            get(url)
        with pytest.raises(HttpError, match=r"missing\.pem"):
            get(url, {"REQUESTS_CA_BUNDLE": str(tmp_path / "missing.pem")})
        assert (get(url, trusting).text, waits) == ("private", [])
        with pytest.raises(HttpError, match="no complete reply"):
            get(url, trusting, timeout_s=0.3)


def test_credentials_in_a_url_and_in_a_proxys_become_headers(server):
    environment = {"HTTP_PROXY": server.url.replace("http://", "proxy:p%40ss@")}
    assert get("http://me:secret@model.invalid/x#part", environment).ok
    [seen] = server.seen
    sent = [seen.headers[name] for name in ("authorization", "proxy-authorization")]
    assert sent == [f"Basic {b64encode(pair).decode()}" for pair in (b"me:secret", b"proxy:p@ss")]
    assert (seen.path, seen.headers["host"]) == ("http://model.invalid/x", "model.invalid")


@pytest.mark.parametrize("scheme", ["", "https://"])
def test_https_passes_a_proxy_in_a_tunnel(tls, scheme):
    server, certificate = tls

    def tunnel(listener):
        if scheme:
            listener = server.socket.context.wrap_socket(listener.dup(), server_side=True)
        with (
            listener,
            listener.accept()[0] as client,
            socket.create_connection(server.server_address) as far,
        ):
            asked = client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while ready := select.select([client, far], [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                (far if ready[0] is client else client).sendall(data)
            return asked

    with server, socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        spare = None if scheme else listener.dup()
        asked = pool.submit(tunnel, listener)
        proxy = f"{scheme}127.0.0.1:{listener.getsockname()[1]}"
        environment = {"HTTPS_PROXY": proxy, "SSL_CERT_FILE": str(certificate)}
        assert (
            get("https://model.invalid/x", environment, headers={"Connection": "close"}).text
            == "private"
        )
        if not scheme:
            pool.submit(tunnel, spare)
            with pytest.raises(HttpError, match="certificate is not trusted"):
                get("https://model.invalid/x", {"HTTPS_PROXY": proxy})
    assert asked.result().startswith(b"CONNECT model.invalid:443 ")


def test_a_kept_connection_that_the_server_closed_costs_no_try():
    def serve_twice(listener):
        for _ in range(2):
            with listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
            closed.release()

    closed, client = threading.Semaphore(0), HttpClient({})
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        pool.submit(serve_twice, listener)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        for _ in range(2):
            assert client.request("GET", url, tries=1).text == "ok"
            assert closed.acquire(timeout=30)


def test_a_path_is_encoded_once(server):
    get(f"{server.url}/a b/é%3A?q=a b")
    assert server.seen[0].path == "/a%20b/%C3%A9%3A?q=a%20b"


def test_a_connection_that_timed_out_is_tried_again(server, waits, monkeypatch):
    connect, faults = urllib3.util.connection.create_connection, [TimeoutError()]

    def slow_at_first(*args, **options):
        if faults:
            raise faults.pop()
        return connect(*args, **options)

    monkeypatch.setattr(urllib3.util.connection, "create_connection", slow_at_first)
    assert (get(server.url).status, len(waits)) == (200, 1)


def test_connections_are_kept_alive(server, monkeypatch):
    connect, made = urllib3.util.connection.create_connection, []

    def noted(*args, **options):
        made.append(connect(*args, **options))
        return made[-1]

    monkeypatch.setattr(urllib3.util.connection, "create_connection", noted)
    client = HttpClient({})
    client.request("GET", server.url)
    assert made[0].getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    assert made[0].getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 60


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("192.0.2.7", "example.invalid, 192.0.2.0/24", True),
        ("192.0.2.7", "192.0.3.0/24", False),
        ("[2001:db8::7]:8000", "2001:db8::7", True),
        ("[2001:db8::7]", "[2001:db8::7]", True),
        ("[2001:db8::7]", "2001:db8::/32", True),
        ("[2001:db9::7]", "2001:db8::/32", False),
        ("api.model.invalid:8000", ".model.invalid", True),
        ("othermodel.invalid", "model.invalid", False),
        ("model.invalid", "*", True),
        ("[::1]:8000", "", True),
    ],
)
def test_no_proxy_takes_names_addresses_and_networks(host, no_proxy, is_direct):
    transport = HttpSender({"HTTP_PROXY": "http://proxy.invalid", "NO_PROXY": no_proxy})
    assert (transport._proxies_for(f"http://{host}/x") == {}) == is_direct


def test_a_folder_of_certificate_authorities_is_trusted(tls, tmp_path):
    server, certificate = tls
    digest = subprocess.check_output(["openssl", "x509", "-noout", "-hash", "-in", certificate])
    certificate.rename(tmp_path / f"{digest.decode().strip()}.0")
    with server:
        url = server.url.replace("http", "https")
        folders = {"SSL_CERT_DIR": f"{tmp_path / 'missing'}:{certificate.parent}"}
        assert get(url, {**folders, "SSL_CERT_FILE": certifi.where()}).text == "private"


def test_a_socks_proxy_is_used():
    def serve(listener):
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"\5\0")
            target = client.recv(4096)
            client.sendall(b"\5\0\0\1\0\0\0\0\0\0")
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
            return target

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        target = pool.submit(serve, listener)
        environment = {"ALL_PROXY": f"socks5h://127.0.0.1:{listener.getsockname()[1]}"}
        assert get("http://model.invalid/x", environment).text == "ok"
    assert b"model.invalid" in target.result()


def test_gzip_of_two_members_is_read_whole(server):
    body = gzip.compress(b"first, ") + gzip.compress(b"second")
    server.answer = lambda _: Reply(body=body, headers={"Content-Encoding": "gzip"})
    assert get(server.url).text == "first, second"


def test_a_proxy_that_wants_a_password_says_so(waits):
    def refuse(listener):
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        pool.submit(refuse, listener)
        environment = {"HTTPS_PROXY": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        with pytest.raises(HttpError, match=r"proxy answered HTTP 407 .* password in HTTPS_PROXY"):
            get("https://model.invalid/x", environment)
    assert waits == []
