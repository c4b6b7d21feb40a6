"""HTTP with bounded retries under one deadline."""

import json as jsonlib
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from time import sleep
from typing import TYPE_CHECKING, Literal, Protocol
from urllib.parse import urljoin, urlsplit

from driftgate.clients.retries import HostHealth, NoReply, Retries, backoff, is_transient
from driftgate.core.limits import MAX_FILE_BYTES
from driftgate.core.redaction import looks_secret
from driftgate.core.values import Json

if TYPE_CHECKING:
    from driftgate.clients.transport import HttpSender

MAX_REDIRECTS = 5


class HttpError(Exception):
    """There was no reply. The message holds no credentials and no query string."""

    def __init__(self, kind: Literal["network", "deadline"], message: str) -> None:
        super().__init__(message)
        self.kind = kind


class ReplyHeaders(Mapping[str, str]):
    """A reply's headers, kept in lower case and found in any."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._values: dict[str, str] = {}
        for name, value in pairs:
            earlier = self._values.get(name.lower())
            self._values[name.lower()] = f"{earlier}, {value}" if earlier else value

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]
    """Names match in any letter case."""
    body: bytes
    latency_ms: int = 0
    """Of the try that gave this reply."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", errors="replace")

    def json(self) -> Json:
        """Parse the body. Raises ValueError."""
        try:
            return jsonlib.loads(self.body)
        except RecursionError as error:
            raise ValueError("the JSON is nested too deeply") from error


WaitRule = Callable[[HttpReply], float | None]


class Listener(Protocol):
    """Is given a reply's body as it arrives."""

    def start(self, status: int, headers: Mapping[str, str]) -> None: ...

    def take(self, chunk: bytes) -> None: ...


def retry_after(reply: HttpReply) -> float | None:
    """Read the seconds that a reply asks the client to wait."""
    for name, per_second in (("Retry-After-Ms", 1000), ("Retry-After", 1)):
        try:
            seconds = float(reply.headers[name]) / per_second
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(reply.headers.get("Retry-After", ""))
    return max(mktime_tz(date) - time.time(), 0.0) if date and date[0] < 10_000 else None


def shown_url(url: str) -> str:
    """Strip a URL of the parts that may hold credentials."""
    scheme, slashes, rest = url.partition("?")[0].partition("#")[0].rpartition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}{slashes}{host.rpartition('@')[2]}{slash}{path}"


@lru_cache(maxsize=256)
def host_of(url: str) -> str:
    """Give a URL's host, with its port unless that is the usual one."""
    host = shown_url(url).rpartition("://")[2].partition("/")[0].lower()
    return host.removesuffix(":443").removesuffix(":80")


class HttpClient:
    """Sends requests from any thread, with the proxies and certificates of `environment`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._transport: HttpSender | None = None
        self._health = HostHealth()

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        json: Json = None,
        timeout_s: float = 60,
        tries: int = 3,
        max_bytes: int = MAX_FILE_BYTES,
        follow_redirects: bool = True,
        wait_for: WaitRule | None = None,
        stall_s: float = math.inf,
    ) -> HttpReply:
        """Send a request and return its last reply, of any status, all within `timeout_s`.

        408, 429, 5xx and broken connections are tried again. `wait_for` replaces that rule for
        replies: it gives the seconds to wait, or None to return the reply. A body that is silent
        for `stall_s` counts as a broken connection.
        """
        sent = dict(headers or {})
        if json is not None:
            body = jsonlib.dumps(json).encode()
            sent = {"Content-Type": "application/json", **sent}
        deadline = time.monotonic() + timeout_s

        def send(wait_s: float) -> HttpReply:
            return self.send(method, url, sent, body, wait_s, deadline, stall_s, max_bytes)

        for _ in range(MAX_REDIRECTS + 1):
            reply = self.with_retries(url, send, tries, wait_for, deadline, timeout_s)
            redirected = reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers
            if not (redirected and follow_redirects):
                return reply
            url, sent = redirect(url, reply.headers["Location"], sent)
            if reply.status == 303 or (reply.status < 303 and method == "POST"):
                method, body = "GET", None
        raise HttpError("network", f"{shown_url(url)}: more than {MAX_REDIRECTS} redirects")

    def with_retries(
        self,
        url: str,
        send: Callable[[float], HttpReply],
        tries: int,
        wait_for: WaitRule | None,
        deadline: float,
        timeout_s: float,
    ) -> HttpReply:
        """Call `send` until a reply will do, or the tries or the time run out. Raises HttpError.

        `send` waits for the seconds that it is given, and then makes one try.
        """
        retries, wait_s = Retries(self._health, host_of(url), tries, deadline), 0.0
        while True:
            try:
                reply = send(wait_s)
            except NoReply as failure:
                if (next_wait_s := retries.after_no_reply(failure.fault)) is None:
                    raise _given_up(url, failure, deadline, timeout_s) from None
            else:
                wanted = wait_for(reply) if wait_for else _usual_wait(reply, retries.made + 1)
                if (next_wait_s := retries.after_reply(reply.status, wanted)) is None:
                    return reply
            wait_s = next_wait_s

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        wait_s: float,
        deadline: float,
        stall_s: float = math.inf,
        max_bytes: int = MAX_FILE_BYTES,
        listener: Listener | None = None,
    ) -> HttpReply:
        """Make one try, after a wait. Raises NoReply."""
        if wait_s > 0:
            sleep(wait_s)
        if not url.lower().startswith(("http://", "https://")):
            raise NoReply("it does not start with http:// or https://")
        transport, content = self._transport or self._load_transport(), bytearray()
        started = time.monotonic()
        with transport.open(method, url, headers, body, deadline, stall_s) as reply:
            status, received, chunks = reply
            if listener:
                listener.start(status, received)
            for chunk in chunks:
                content += chunk
                if len(content) > max_bytes:
                    raise NoReply(f"the reply is larger than the limit of {max_bytes / 1e6:g} MB")
                if listener:
                    listener.take(chunk)
        latency_ms = round((time.monotonic() - started) * 1000)
        return HttpReply(status, received, bytes(content), latency_ms)

    def _load_transport(self) -> "HttpSender":
        from driftgate.clients.transport import HttpSender  # `requests` is slow to import

        with self._lock:
            self._transport = self._transport or HttpSender(self._environment)
            return self._transport


def _given_up(url: str, failure: NoReply, deadline: float, timeout_s: float) -> HttpError:
    """Word the failure of a request's last try."""
    if time.monotonic() >= deadline:
        message = f"no complete reply within {timeout_s:.3g} s"
        return HttpError("deadline", f"{shown_url(url)}: {message}")
    kind: Literal["deadline", "network"] = "deadline" if failure.fault == "timeout" else "network"
    return HttpError(kind, f"{shown_url(url)}: {failure}")


def _usual_wait(reply: HttpReply, tried: int) -> float | None:
    if not is_transient(reply.status):
        return None
    asked = retry_after(reply)
    return backoff(tried, 0.5, 8.0) if asked is None else asked


def redirect(url: str, location: str, headers: dict[str, str]) -> tuple[str, dict[str, str]]:
    """Resolve a redirect, and keep credentials with the host that they were meant for."""
    try:
        target = urljoin(url, location)
        old, new = urlsplit(url), urlsplit(target)
    except ValueError:
        raise HttpError("network", f"{shown_url(url)}: it redirects to an invalid URL") from None
    if new.scheme not in ("https", old.scheme) or not new.netloc:
        raise HttpError("network", f"{shown_url(url)}: refused a redirect to {shown_url(target)}")
    if old.netloc != new.netloc:
        kept = (name for name in headers if not looks_secret(name) and name.lower() != "host")
        headers = {name: headers[name] for name in kept}
    return target, headers
