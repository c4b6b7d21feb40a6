"""One try of a request, sent by `requests` under a deadline that no slow sender can stretch.

It uses the adapter and no `Session`, which would add cookies, `.netrc` and the process's own
variables to each request, and cost more than the rest of a call.
"""

import http.client
import io
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import requests
import urllib3
from requests.adapters import HTTPAdapter

from driftgate.clients.retries import NoReply
from driftgate.core.container import refused_advice

_CONNECT_SECONDS = 5.0
_CHUNK_BYTES = 2**16
_KEPT_CONNECTIONS = 1000
_TIMEOUT_SLACK_S = 0.02
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_DEFAULT_HEADERS = {"User-Agent": "driftgate", "Accept": "*/*", "Accept-Encoding": "gzip"}
# A model may think for minutes, and a NAT drops a connection that is silent for that long.
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), 60)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
        if hasattr(socket, name)
    ),
]

# The deadline of this thread's request, and the longest silence that it allows.
_time_limits: ContextVar[tuple[float, float]] = ContextVar("time_limits")


class HttpSender:
    """Sends requests through the proxies, and with the certificates, that `environment` names."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._adapter = _Adapter(environment.get("SSL_CERT_DIR"))
        self._authorities = next(filter(None, map(environment.get, _CA_VARIABLES)), None)
        self._proxies: dict[str, dict[str, str]] = {}

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        deadline: float,
        stall_s: float,
    ) -> Iterator[tuple[int, Mapping[str, str], Iterator[bytes]]]:
        """Give a reply's status, its headers, and its body as it arrives. Raises NoReply."""
        request = _prepared(method, url, headers, body)
        left = max(deadline - time.monotonic(), 0.001)
        _time_limits.set((deadline, left))
        try:
            response: Any = self._adapter.send(
                request,
                timeout=(min(left, _CONNECT_SECONDS), left),
                verify=self._authorities or True,
                proxies=self._proxies_for(url),
            )
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _no_reply(error, url) from error
        _time_limits.set((deadline, stall_s))
        try:
            yield response.status, response.headers, _chunks(response, url)
        finally:
            response.close()  # a connection whose reply was read whole is already back in its pool
            response.release_conn()

    def _proxies_for(self, url: str) -> dict[str, str]:
        if (origin := _origin_of(url)) not in self._proxies:
            scheme = origin.partition(":")[0]
            proxy = self._variable(f"{scheme}_proxy") or self._variable("all_proxy")
            is_direct = not proxy or _goes_direct(url, self._variable("no_proxy"))
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            self._proxies[origin] = {} if is_direct else {"all": proxy}
        return self._proxies[origin]

    def _variable(self, name: str) -> str:
        return self._environment.get(name) or self._environment.get(name.upper(), "")


def _prepared(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None
) -> requests.PreparedRequest:
    for name, value in headers.items():  # requests would quote the value, which may be a key
        if not (name + value).isascii() or not (name + value).isprintable():
            raise NoReply(f"the header {name!r} holds a line break or a character outside ASCII")
    request = _request_to(url).copy()
    request.method, request.body = method, body or None
    request.prepare_content_length(request.body)
    request.headers.update(headers)
    return request


@lru_cache(maxsize=64)
def _request_to(url: str) -> requests.PreparedRequest:
    request = requests.PreparedRequest()
    try:
        request.prepare_url(url, None)
        request.prepare_headers(_DEFAULT_HEADERS)
        request.method = "GET"
        request.prepare_auth(None, url)
    except ValueError:
        raise NoReply("it is not a valid URL") from None
    return request


def _origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3]).lower()


def _chunks(response: Any, url: str) -> Iterator[bytes]:
    try:
        while chunk := response.read1(_CHUNK_BYTES, decode_content=True):
            yield chunk
    except urllib3.exceptions.HTTPError as error:
        raise _no_reply(error, url) from error


def _goes_direct(url: str, no_proxy: str) -> bool:
    """Say whether a URL is on loopback, or `no_proxy` has its name, its address or its network."""
    parts = urlsplit(url)
    with suppress(ValueError):
        address = ip_address(parts.hostname or "")
        for entry in ("127.0.0.0/8", "::1", *no_proxy.split(",")):
            with suppress(ValueError):
                if address in ip_network(entry.strip(" []"), strict=False):
                    return True
    host = parts.netloc.rpartition("@")[2]
    return parts.hostname == "localhost" or bool(proxy_bypass_environment(host, {"no": no_proxy}))


def _no_reply(error: BaseException, url: str) -> NoReply:
    """Word a failure by its innermost cause, since the outer messages quote the whole URL."""
    chain = [error]
    while type(chain[-1]).__module__.startswith(("requests", "urllib3")):
        wrapped = next(iter(chain[-1].args), None)
        cause = chain[-1].__cause__ or chain[-1].__context__ or wrapped
        if not isinstance(cause, BaseException):
            break
        chain.append(cause)
    detail = getattr(chain[-1], "strerror", None) or type(chain[-1]).__name__

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(each, kinds) for each in chain)

    if caused_by(ssl.SSLCertVerificationError):
        return NoReply(f"its certificate is not trusted ({detail}); see REQUESTS_CA_BUNDLE")
    if (status := str(chain[-1]).partition("Tunnel connection failed: ")[2]) != "":
        fix = "; put its user and password in HTTPS_PROXY" if status.startswith("407") else ""
        message = f"the proxy answered HTTP {status}{fix}"
        return NoReply(message, "unreachable" if status.startswith("5") else "lasting")
    if isinstance(error, ValueError):
        return NoReply("the proxy's address is not an http://, https:// or socks5:// URL")
    if type(error) is OSError:  # requests found no certificate authorities, and names their path
        return NoReply(str(error))
    if caused_by(urllib3.exceptions.ProxyError):
        return NoReply(f"cannot connect through the proxy ({detail})", "unreachable")
    if caused_by(urllib3.exceptions.ConnectTimeoutError, requests.exceptions.SSLError):
        advice = refused_advice(urlsplit(url).hostname or "")
        return NoReply(f"cannot connect ({detail}){advice}", "unreachable")
    if caused_by(TimeoutError):
        return NoReply("the reply stalled", "dropped")
    return NoReply(f"the connection broke ({detail})", "dropped")


class _Adapter(HTTPAdapter):
    """Finds each origin's pool once, and gives urllib3's response as it is, with no cookie jar."""

    def __init__(self, authority_folders: str | None) -> None:
        super().__init__(pool_connections=_KEPT_CONNECTIONS, pool_maxsize=_KEPT_CONNECTIONS)
        self._pools: dict[str, Any] = {}
        self._authority_folders = authority_folders

    def get_connection_with_tls_context(self, request: Any, *args: Any, **options: Any) -> Any:
        if (origin := _origin_of(request.url)) not in self._pools:
            pool: Any = super().get_connection_with_tls_context(request, *args, **options)
            pool.ConnectionCls = _timed(type(pool).ConnectionCls)
            pool.conn_kw["socket_options"] = _SOCKET_OPTIONS
            if pool.scheme == "https" and self._authority_folders:
                pool.ca_cert_dir = self._authority_folders  # OpenSSL adds them to the file's
            self._pools[origin] = pool
        return self._pools[origin]

    def request_url(self, request: Any, proxies: Any) -> str:
        if proxies:
            return super().request_url(request, proxies)
        return str(request.path_url)

    def build_response(self, req: Any, resp: Any) -> Any:
        return resp


@cache
def _timed(connection: type) -> type:
    return type(connection.__name__, (_OneWrite, connection), {"response_class": _TimedResponse})


class _OneWrite(http.client.HTTPConnection):
    """Sends a request's head and body together. Each write lets the other threads take over."""

    _held: list[bytes] | None = None

    def request(self, *args: Any, **options: Any) -> None:
        held = self._held = []
        try:
            super().request(*args, **options)
        finally:
            self._held = None
        self.send(b"".join(held))

    def send(self, data: Any) -> None:
        if self._held is None:
            super().send(data)
        else:
            self._held.append(data)


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_TimedReader(sock, self.fp.detach()))


class _TimedReader(io.RawIOBase):
    """Keeps to the deadline. A socket's own time-out starts again with every byte."""

    def __init__(self, sock: socket.socket, raw: Any) -> None:
        self._sock, self._raw = sock, raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        deadline, silence_s = _time_limits.get()
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        # Setting it lets other threads run, which is dear when there are many.
        if abs((self._sock.gettimeout() or 0) - min(left, silence_s)) > _TIMEOUT_SLACK_S:
            self._sock.settimeout(min(left, silence_s))
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()
