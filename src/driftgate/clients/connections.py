"""Kept connections on requests' transport, with a deadline that no slow sender can stretch.

A socket's time-out starts again with every byte, so a reply that drips would never reach it.
"""

import http.client
import io
import ipaddress
import socket
import ssl
import time
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from urllib3.connection import HTTPConnection, HTTPSConnection

from driftgate.clients.faults import Dropped, NoReply, Unreachable

_CONNECT_SECONDS = 5.0
_KEPT_PER_HOST = 256
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_DEFAULT_HEADERS = {"User-Agent": "driftgate", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}

# The deadline of this thread's request, and the longest silence it allows.
_patience: ContextVar[tuple[float, float]] = ContextVar("patience")


class _TimedReader(io.RawIOBase):
    def __init__(self, sock: socket.socket, raw: Any) -> None:
        self._sock, self._raw = sock, raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        deadline, silence_s = _patience.get()
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        self._sock.settimeout(min(left, silence_s))
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp = io.BufferedReader(_TimedReader(sock, self.fp.detach()))


class _Connection(HTTPConnection):
    response_class = _TimedResponse

    def connect(self) -> None:
        # urllib3 has one time-out for connecting and for sending, and an upload needs longer.
        allowed: Any = self.timeout
        self.timeout = min(allowed, _CONNECT_SECONDS)
        try:
            super().connect()
        finally:
            self.timeout = allowed
        self.sock.settimeout(allowed)


class _TlsConnection(_Connection, HTTPSConnection):
    pass


class _Route(NamedTuple):
    pool: urllib3.HTTPConnectionPool
    target: str
    headers: Mapping[str, str]


class Connections:
    """Goes past `requests.Session`, which keeps cookies and reads .netrc on every call."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._adapter = HTTPAdapter(pool_connections=32, pool_maxsize=_KEPT_PER_HOST)
        # Finding the route takes as long as the call itself, and a run calls few URLs.
        self._route = lru_cache(maxsize=32)(self._find_route)
        self._authorities = next(filter(None, map(environment.get, _CA_VARIABLES)), True)
        self._proxies = {
            scheme: value
            for scheme in ("http", "https", "all", "no")
            if (
                value := environment.get(f"{scheme}_proxy")
                or environment.get(f"{scheme.upper()}_PROXY")
            )
        }

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        deadline: float,
        stall_s: float,
        max_bytes: int,
    ) -> tuple[int, Mapping[str, str], bytes]:
        """One try."""
        _check_headers(headers)
        left = max(deadline - time.monotonic(), 0.001)
        _patience.set((deadline, left))
        try:
            route = self._route(url)
            response = route.pool.urlopen(
                method,
                route.target,
                body or None,
                dict(CaseInsensitiveDict([*route.headers.items(), *headers.items()])),
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=left,
                preload_content=False,
            )
            _patience.set((deadline, stall_s))
            with response:
                content = _read(response.stream(decode_content=True), max_bytes)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _classify(error) from error
        return response.status, response.headers, content

    def _find_route(self, url: str) -> _Route:
        request, proxies = _prepare(url), self._proxies_for(url)
        adapter: Any = self._adapter
        pool = adapter.get_connection_with_tls_context(request, self._authorities, proxies)
        pool.ConnectionCls = _TlsConnection if pool.scheme == "https" else _Connection
        adapter.cert_verify(pool, request.url, self._authorities, None)
        return _Route(pool, adapter.request_url(request, proxies), dict(request.headers))

    def _proxies_for(self, url: str) -> dict[str, str]:
        if not self._proxies:
            return {}
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        direct = _is_loopback(parts.hostname) or proxy_bypass_environment(host, self._proxies)
        return {} if direct else self._proxies


def _check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise NoReply(f"the header {name!r} holds a line break or a character outside ASCII")


def _prepare(url: str) -> requests.PreparedRequest:
    request = requests.PreparedRequest()
    request.headers = CaseInsensitiveDict(_DEFAULT_HEADERS)
    try:
        request.prepare_url(url, None)
    except (requests.RequestException, ValueError) as error:
        raise NoReply("it is not a valid URL") from error
    if "@" in url:
        request.prepare_auth(None)
    return request


def _read(chunks: Iterable[bytes], max_bytes: int) -> bytes:
    content = io.BytesIO()
    for chunk in chunks:
        if content.tell() + len(chunk) > max_bytes:
            raise NoReply(f"the reply is larger than the limit of {max_bytes / 1e6:g} MB")
        content.write(chunk)
    return content.getvalue()


def _classify(error: BaseException) -> NoReply:
    """By the innermost cause, because the outer messages quote the whole URL."""
    chain = [error]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(cause)
    innermost = chain[-1]
    detail = getattr(innermost, "strerror", None) or type(innermost).__name__

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(link, kinds) for link in chain)

    timed_out = caused_by(TimeoutError)
    if caused_by(ssl.SSLCertVerificationError):
        return NoReply(f"its certificate is not trusted ({detail}); see REQUESTS_CA_BUNDLE")
    if caused_by(urllib3.exceptions.ProxyError):
        return Unreachable(f"cannot connect through the proxy ({detail})", timed_out=timed_out)
    if caused_by(urllib3.exceptions.ConnectTimeoutError):
        return Unreachable(f"cannot connect ({detail})", timed_out=timed_out)
    if timed_out:
        return Dropped("the reply stalled")
    if caused_by(urllib3.exceptions.HTTPError) and not isinstance(error, ValueError):
        return Dropped(f"the connection broke ({detail})")
    if type(error) is OSError:
        return NoReply(str(error))  # The file of certificate authorities is missing.
    return NoReply(f"the request is not valid ({detail})")


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
