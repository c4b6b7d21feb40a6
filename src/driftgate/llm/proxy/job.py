"""A worker's address at the proxy, and the calls that its current job makes there."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from driftgate.clients.http import host_of, shown_url
from driftgate.core.values import Json
from driftgate.harness import messages
from driftgate.llm.gateway import Session
from driftgate.llm.gateway.exchange import Exchange
from driftgate.llm.gateway.sdk_calls import SdkRequest, ServiceCall, UnrecordedCall, error_reply
from driftgate.llm.gateway.transport import DirectTransport, Headers, HttpCall, OnChunk, OnStart
from driftgate.llm.hosts import is_provider_host
from driftgate.llm.prices import listed_rates
from driftgate.llm.providers import PROVIDERS, Provider
from driftgate.llm.proxy.hooks import HookLine, HookTransport
from driftgate.llm.proxy.variables import (
    BY_HOST,
    PLACEHOLDER_KEY,
    KeyVariables,
    base_path,
    redirected,
)
from driftgate.llm.replay.turn import RawReply, Turn
from driftgate.llm.turns import LLMError
from driftgate.llm.wires import wire_for

TOKEN_BYTES = 24
UNKNOWN_URL = LLMError("request", "this is not a base URL that driftgate gave to a worker", 404)
NO_JOB = LLMError("request", "a model was called while no case was running")
_LONGEST_HOLD_S = 5.0
_TOKEN_IN_A_URL = re.compile(rf"/[\w-]{{32}}/(?=(?:{'|'.join(PROVIDERS)}|{BY_HOST})\b)")


@dataclass(frozen=True)
class Upstream:
    """What all the workers' calls share."""

    origin: str
    """The proxy's own."""
    environment: Mapping[str, str]
    keys: KeyVariables


class WorkerAddress:
    """A worker's place at the proxy. Its URL holds a token, so no other process spends the key."""

    def __init__(self, upstream: Upstream, token: str) -> None:
        self.token, self.url = token, f"{upstream.origin}/{token}"
        self.job: ProxyJob | None = None
        """The one that runs, or else the last."""
        self.forks: dict[int, WorkerAddress] = {}
        """By process group. A fork may still use the URL that it inherited."""
        self._upstream = upstream
        self._next_job: threading.Event | None = None

    def hold_calls(self) -> None:
        """Make calls wait for the next job, which is about to begin."""
        self._next_job = threading.Event()

    def running_job(self) -> "ProxyJob | None":
        """Give the job that a call belongs to, if there is one."""
        if self._next_job:
            self._next_job.wait(_LONGEST_HOLD_S)
        job = self.job
        return None if job is None or job.is_over else job

    def redirect(
        self, environment: Mapping[str, str], session: Session, *, hooked: bool = True
    ) -> dict[str, str]:
        """Return an environment in which SDKs start without keys and call this address."""
        return redirected(self.url, environment, session, hooked=hooked)

    def capture_settings(self, variables: Mapping[str, str], session: Session) -> dict[str, Json]:
        """Give what the hooks need in a worker that has these variables."""
        return {
            "proxy": self.url,
            "placeholder": PLACEHOLDER_KEY,
            "added": [name for name in variables if not self._upstream.environment.get(name)],
            "has_stored_answers": session.has_stored_answers,
        }

    @contextmanager
    def serving(
        self, session: Session, node: str | None = None, timeout_s: float = 600
    ) -> Iterator[None]:
        """Send the worker's calls to a session, for as long as the block lasts."""
        job = self.job = ProxyJob(self._upstream, session, node, timeout_s)
        if self._next_job:
            self._next_job.set()
        try:
            yield
        finally:
            job.close()


class ProxyJob:
    """The calls of one job of a worker, which belong to one node of one try."""

    def __init__(
        self, upstream: Upstream, session: Session, node: str | None, timeout_s: float
    ) -> None:
        self.session, self.node = session, node
        self.is_importing = False
        self.is_over = False
        self.admits: Callable[[bytes], bool] = lambda _request: True
        """Says whether a request that came by a base URL may go on. If not, nothing is kept."""
        self._upstream, self._deadline = upstream, time.monotonic() + timeout_s
        self._in_flight: dict[object, Callable[[], object]] = {}
        """How to end each call, should the job end first."""

    @property
    def is_calling(self) -> bool:
        return bool(self._in_flight)

    def forward(self, request: HttpCall, on_start: OnStart, on_chunk: OnChunk) -> RawReply:
        """Answer a request that came to the proxy by a base URL. driftgate sends it on.

        Raises LLMError if a stream broke off after a part of it was passed on.
        """
        if not self.admits(request.content):
            return error_reply(NO_JOB)
        server_url = _named_server(request.url)
        if server_url and is_provider_host(server_url, self._upstream.environment):
            sdk = replace(self._aimed(replace(request, url=server_url)), is_redirected=True)
        elif not (sdk := self._aimed(request)).route:
            return error_reply(UNKNOWN_URL)
        if (outgoing := self.session.sdk_call(sdk)) is None:  # a tool, served beside the model
            self.session.note_request(sdk.http.url, self.node)
            outgoing = UnrecordedCall(sdk, self.session.redactor)
        transport = DirectTransport(self.session.http, on_start, on_chunk)
        exchange = self.session.exchange(outgoing, transport, self._deadline - time.monotonic())
        ended = threading.Event()

        def abandon() -> None:
            # A caller may leave a stream early, and what it was billed for is still to be read.
            if not (transport.has_passed_on and ended.wait(self._deadline - time.monotonic())):
                _cancel(exchange, sdk.http.url)

        with self._flying(exchange, abandon):
            try:
                turn = exchange.run()
            finally:
                ended.set()
        if transport.has_passed_on and turn.raw_reply is None:
            raise turn.failure
        return outgoing.reply_for(turn, is_stored=not exchange.has_sent)

    def answer(self, question: Any, content: bytes, line: HookLine) -> None:
        """Answer one question of a hook."""
        session, answer = self.session, None
        match question:
            case messages.Begin():
                return self._relay(question, content, line)
            case messages.Importing(now):
                self.is_importing = now
            case messages.Hooked():
                load_prices_for(session)
            case messages.IsCalling():
                answer = self.is_calling
            case messages.Watches(method, url):
                if not (answer := session.watches(method, url)):
                    session.note_request(url, self.node)
            case messages.Connects(host):
                answer = session.note_host(host, self.node)
            case messages.RealBase(url):
                return line.answer(messages.Said(self._bases(url)))
        return line.answer(messages.Said(answer))

    def close(self) -> None:
        self.is_over = True
        for abandon in list(self._in_flight.values()):
            abandon()

    def _relay(self, begun: messages.Begin, content: bytes, line: HookLine) -> None:
        """Answer a request that a hook has caught. The hook sends it on."""
        session, headers = self.session, [(name, value) for name, value in begun.headers]
        sdk = self._aimed(HttpCall(begun.method, begun.url, headers, content), begun.timeout_s)
        url = sdk.http.url
        if (outgoing := session.sdk_call(sdk)) is None:
            session.note_request(url, self.node)
            return line.answer(messages.NotOurs())
        if self.is_over:
            reply = error_reply(NO_JOB)
            return line.answer(messages.Reply(reply.status, reply.sendable_headers), reply.content)
        transport = HookTransport(
            line,
            content,
            isinstance(outgoing, ServiceCall),
            lambda: session.note_host(host_of(url), self.node),
        )
        exchange = session.exchange(outgoing, transport, self._deadline - time.monotonic())

        def abandon() -> object:
            reply = transport.streamed
            return exchange.finish(reply) if reply else _cancel(exchange, url)

        with self._flying(exchange, abandon):
            turn = exchange.run()
        reply = outgoing.reply_for(turn, is_stored=not exchange.has_sent)
        return transport.hand_back(turn, reply, is_at_proxy=sdk.route is not None)

    @contextmanager
    def _flying(self, call: object, abandon: Callable[[], object]) -> Iterator[None]:
        self._in_flight[call] = abandon
        try:
            yield
        except ConnectionError:  # the worker has gone
            abandon()
            raise
        finally:
            del self._in_flight[call]

    def _aimed(self, request: HttpCall, timeout_s: float | None = None) -> SdkRequest:
        """Drop the placeholder key, and aim a call to a base URL variable at the real server."""
        upstream, url = self._upstream, request.url
        headers = [(name, value) for name, value in request.headers if PLACEHOLDER_KEY not in value]
        provider, route = None, None
        if url.startswith(("/", f"{upstream.origin}/")):
            provider, path = provider_and_path(url.removeprefix(upstream.origin))
        if provider:
            route = self.session.route_to(provider)
            url = route.url(path)
            headers = _with(headers, "Host", urlsplit(url).netloc.rpartition("@")[2])
            if request.content and wire_for(request.method, url, None):
                headers = _with(headers, "Content-Type", "application/json")  # urllib says a form
        variables = upstream.keys.needed(url, [value for _, value in headers])
        aimed = HttpCall(request.method, url, headers, request.content)
        return SdkRequest(aimed, self.node, self.is_importing, route, variables, timeout_s)

    def _bases(self, url: str) -> tuple[str, str] | None:
        """Give the server's base URL and the proxy's, if the one can simply replace the other."""
        provider, path = provider_and_path(url.removeprefix(self._upstream.origin))
        if provider is None or not url.endswith(path):
            return None
        route = self.session.route_to(provider)
        is_plain = not route.query and "@" not in route.base_url
        return (route.base_url, url.removesuffix(path)) if is_plain else None


def provider_and_path(target: str) -> tuple[Provider | None, str]:
    """Split `/TOKEN/PROVIDER/v1/path` into the provider and what follows its base URL."""
    name, _, path = target.removeprefix("/").partition("/")[2].partition("/")
    provider = PROVIDERS.get(name)
    if provider:
        path = path.removeprefix(f"{base_path(provider)}/".removeprefix("/"))
    return provider, f"/{path}"


def _cancel(exchange: Exchange, url: str) -> Turn | None:
    """End a call that has outlived its job, unless it is still being looked up."""
    message = f"{shown_url(url)}: the call was cancelled (its case ended first)"
    return exchange.fail(LLMError("deadline", message)) if exchange.has_sent else None


def _named_server(target: str) -> str | None:
    """Give the URL that a path such as `/TOKEN/at/https/HOST/v1/path` stands for."""
    match = re.match(rf"/[^/]+/{BY_HOST}/(https?)/(.+)", target)
    return f"{match[1]}://{match[2]}" if match else None


def without_tokens(text: str) -> str:
    """Take the tokens out of the proxy's URLs, which SDKs quote in their exceptions."""
    return _TOKEN_IN_A_URL.sub("/driftgate/", text)


def load_prices_for(session: Session) -> None:
    """Load the table while a worker is still importing its SDK, not when its first reply waits."""
    if not session.has_stored_answers:
        _load_prices()


@cache
def _load_prices() -> None:
    threading.Thread(target=listed_rates, args=("openai", ""), daemon=True).start()


def _with(headers: Headers, name: str, value: str) -> list[tuple[str, str]]:
    return [(name, value), *(pair for pair in headers if pair[0].lower() != name.lower())]
