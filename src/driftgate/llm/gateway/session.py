"""The ways in which a case calls out: to a model, a remote agent or a recorded service."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from driftgate.clients.http import host_of
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json, as_structure, content_id
from driftgate.llm.exchange import Exchange, SdkCall
from driftgate.llm.failures import Rejected
from driftgate.llm.gateway.calls import Calls, ImportCalls, OpenCall, Sources
from driftgate.llm.gateway.metered import ToolResults, stream_events_of
from driftgate.llm.hosts import is_provider_call, is_provider_host, is_public_provider
from driftgate.llm.live import HttpCall, Live
from driftgate.llm.providers import PROVIDERS, Provider, route_model, route_provider
from driftgate.llm.replay import raw
from driftgate.llm.replay.turn import (
    AGENT,
    PROVIDER,
    SERVICE,
    Caller,
    Origin,
    RawReply,
    RawRequest,
    Turn,
)
from driftgate.llm.turns import Endpoint, LLMError, Posted, Request, Result, StreamEvent, Usage
from driftgate.llm.wires import FEATURE_HEADERS, chat, wire_for
from driftgate.llm.wires.wire import Wire
from driftgate.results.codec import encode
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending, total_cost

_DEFAULT_ENDPOINT = Endpoint()


class Gateway:
    """Sends a run's calls, unless one of its `sources` answers them."""

    def __init__(
        self, environment: Mapping[str, str], redactor: Redactor, sources: Sources | None = None
    ) -> None:
        self.environment, self.redactor = environment, redactor
        self.live = Live(environment, redactor)
        self.sources = sources = sources or Sources()
        self.imports = ImportCalls(sources.reuser)
        stored = sources.replayer or sources.reuser
        turns = stored.turns if stored else ()
        self.key_variables = frozenset(name for turn in turns for name in turn.key_variables)

    def session(
        self,
        key: CaseKey,
        attempt: int = 1,
        *,
        sample: int | None = None,
        volatile: Sequence[str] = (),
    ) -> "Session":
        """Start the calls of one try of a case. Only the first try of a `sample` reuses answers."""
        return Session(self, Caller(*key, attempt), sample, volatile)


class Session(Calls):
    """The ways in which one try of one case calls out. Thread-safe."""

    def __init__(
        self, gateway: Gateway, caller: Caller, sample: int | None, volatile: Sequence[str]
    ) -> None:
        sources = gateway.sources
        super().__init__(sources, gateway.imports, gateway.redactor, caller, sample, volatile)
        self._live, self._environment = gateway.live, gateway.environment
        self.replaying = sources.replayer is not None
        self.has_stored_answers = self.replaying or sources.reuser is not None
        self.key_variables = gateway.key_variables
        """The variables that authorised the stored calls. SDKs need them set, to any value."""
        self.in_order = bool(sources.replayer and sources.replayer.in_order)
        """A plain Leia fixture is replayed, so calls must be made one at a time."""
        self._gaps: dict[tuple[str | None, str], None] = {}
        self._tool_results = ToolResults()

    @property
    def spend(self) -> float | None:
        """The cost in USD of the calls that were not reused. None when a price is unknown."""
        costs = (call.usage.cost for call in self.calls if not call.reused)
        return None if self._gaps else total_cost(costs)

    def gaps(self, node: str | None = None) -> list[str]:
        """Say why the model calls of a node, or of the whole try, are known to be partial."""
        unread = ((call.node, call.unread) for call in self.calls if call.unread and not call.judge)
        found = (why for whose, why in (*self._gaps, *unread) if node in (None, whose))
        return list(dict.fromkeys(found))

    def tool_results(self) -> list[list[Json]]:
        """List what was sent back for each tool call of each of `calls`, or None."""
        return self._tool_results.of(self.calls)

    def note_gap(self, reason: str, node: str | None = None) -> None:
        """Note that a model call may have gone unseen."""
        self._gaps[node, reason] = None
        if not self.replaying:
            self._sources.ledger.add(Spending(spent=None), "a call that was not seen")

    def note_host(self, host: str, node: str | None = None) -> bool:
        """Note a connection that is not recorded. Returns False if a replay must not make it."""
        services, is_provider = self._sources.services, is_provider_host(host, self._environment)
        if self.replaying and (is_provider or services.has_host(host)):
            message = f"the case tried to reach {host} in a way that cannot be replayed"
            fix = "call it with an HTTP client that driftgate sees, or run without a replay"
            self._add_finding(
                Finding("llm_replay_exhausted", "error", Diagnostic(message, fix=fix))
            )
            return False
        if is_provider:
            self.note_gap(f"{host} was reached in a way that driftgate cannot read", node)
        else:
            services.note_unrecorded(host)
        return True

    def note_request(self, url: str) -> None:
        """Note an HTTP request that was seen to be no model call, and is not recorded."""
        self._sources.services.note_unrecorded(host_of(url))

    def turn(
        self,
        request: Request,
        *,
        endpoint: Endpoint = _DEFAULT_ENDPOINT,
        timeout_s: float = 600,
        node: str | None = None,
        judge: bool = False,
        on_stream: Callable[[StreamEvent], None] | None = None,
        optional: bool = False,
    ) -> Result:
        """Ask a model, or raise LLMError. Only some baselines lead to an `optional` call."""
        if endpoint.api_key:
            raw.learn_from_headers({"api_key": endpoint.api_key}, self.redactor)
        asked = Turn(replace(request, stream=True) if on_stream else request, optional=optional)
        if len(request.messages) > 2:
            asked = self._shared(asked)
            self._tool_results.note(node, asked.request.messages, self.calls)
        call = self._open_own(asked, endpoint, node, judge)
        turn = self._answered(call, lambda: self._live.turn(asked, endpoint, timeout_s))
        _raise_failure(turn)
        if on_stream:
            for event in stream_events_of(turn):
                on_stream(event)
        result = turn.result
        usual = "tool_calls" if result.calls else "final_answer"
        return result if result.status else replace(result, status=usual)

    def embed(
        self, model: str, texts: Sequence[str], *, timeout_s: float = 600
    ) -> list[list[float]]:
        """Return a vector for each text, as a judge's spending. Raises LLMError."""
        wire, given = chat.Embeddings(), list(texts)
        request = RawRequest(wire.api, "POST", wire.path, {"model": model, "input": given})
        asked = Turn(Request(model), raw_request=request, optional=True)
        call = self._open_own(asked, _DEFAULT_ENDPOINT, None, judge=True)
        turn = self._answered(call, lambda: self._live.embed(asked, wire, given, timeout_s))
        _raise_failure(turn)
        return wire.read_vectors(as_structure(_reply(turn).body), len(texts))

    def post(
        self,
        url: str,
        payload: Json,
        *,
        headers: Mapping[str, str] | None = None,
        timeout_s: float,
        node: str | None = None,
        volatile: Collection[str] = (),
    ) -> Posted:
        """Call a remote agent once. A replay ignores the payload's `volatile` top-level keys."""
        sent_headers = headers or {}
        raw.learn_from_headers(sent_headers, self.redactor)
        steady = payload
        if isinstance(payload, dict):
            steady = {key: value for key, value in payload.items() if key not in volatile}
        asked = self._shared(
            Turn(raw_request=RawRequest(AGENT, "POST", raw.target_of(url), steady))
        )
        turn = self._answered(
            self._open(asked, node, Origin()),
            lambda: self._live.post(asked, url, payload, sent_headers, timeout_s),
        )
        _raise_failure(turn)
        reply = _reply(turn)
        return Posted(reply.status, reply.body, turn.result.usage.latency_ms)

    def forward(
        self,
        call: HttpCall,
        *,
        timeout_s: float,
        node: str | None = None,
        importing: bool = False,
        on_start: Callable[[int, str], None] | None = None,
        on_chunk: Callable[[bytes], None] | None = None,
    ) -> RawReply:
        """Answer an SDK's call as the provider did. Raises LLMError when there is no reply."""
        url = self._base_url(call.provider) + call.path
        sent = SdkCall(call.method, url, call.headers, call.content, call.provider.name)
        body = raw.body_of(call.content, call.headers)
        if _is_token_exchange(call.path):
            reply = _reply(self._live.forward(Turn(), call, None, body, timeout_s))
            raw.learn_from_text(reply.body, self.redactor)
            return reply
        opened, wire = self._open_sdk_call(sent, body, node, importing)
        turn = self._answered(
            opened,
            lambda: self._live.forward(
                opened.asked, call, wire, body, timeout_s, on_start, on_chunk
            ),
        )
        if turn.raw_reply is None:
            _raise_failure(turn)
        return _reply(turn)

    def watches(self, method: str, url: str) -> bool:
        """Tell by its URL whether a request may be a model's, a provider's or a recorded host's."""
        if method == "POST" or self._sources.services.has_url(url):  # a POST's body will tell
            return True
        return is_provider_call(method, url, None, self._environment)

    def begin(
        self, call: SdkCall, node: str | None = None, importing: bool = False
    ) -> Exchange | None:
        """Begin a call that the worker will send itself. Returns None if it is none of ours."""
        body = raw.body_of(call.content, call.headers)
        is_model_call = not _is_token_exchange(call.url) and bool(
            call.provider or is_provider_call(call.method, call.url, body, self._environment)
        )
        wire = None
        if is_model_call:
            opened, wire = self._open_sdk_call(call, body, node, importing)
        elif self._sources.services.has_url(call.url):
            opened = self._open_service_call(call, node, importing)
        else:
            return None

        def finish(reply: RawReply, latency_ms: int) -> LLMError | None:
            asked, reply = opened.asked, raw.with_safe_headers(reply)
            raw.learn_from_text(" ".join(reply.headers.values()), self.redactor)
            if not is_model_call:
                raw.learn_from_text("" if reply.base64 else reply.body, self.redactor)
                result = Result(usage=Usage(latency_ms=latency_ms))
                self._close(opened, replace(asked, result=result, raw_reply=reply))
                return None
            try:
                turn = self._live.read(asked, call.method, call.url, body, reply, latency_ms)
            except Rejected as error:
                self._fail(opened, error)
                return error
            self._close(opened, turn)
            return None

        def fail(error: LLMError) -> None:
            self._fail(opened, error)

        answer = (opened.turn.raw_reply or _failure(opened.turn)) if opened.turn else None
        return Exchange(answer, wire, not is_model_call, finish, fail)

    def _open_own(self, asked: Turn, endpoint: Endpoint, node: str | None, judge: bool) -> OpenCall:
        """Begin a call that driftgate itself writes."""
        try:
            route = route_model(asked.request.model, endpoint, self._environment)
        except LLMError:  # a replay needs no route, and a live call will say what is wrong
            return self._open(asked, node, Origin(judge=judge))
        url, key = route.base_url, ""
        options = {"model": route.model, **asked.request.extra_body}
        if not route.provider.wire.leans_on_state(options, f"/model/{route.model}"):
            whole = (url, asked.request, asked.raw_request, endpoint.price, endpoint.reply_schema)
            key = content_id(encode(whole))
        origin = Origin(judge=judge, host=host_of(url), reuse_key=key)
        return self._open(asked, node, origin, may_reuse=self._may_reuse(url))

    def _open_sdk_call(
        self, call: SdkCall, body: Json, node: str | None, importing: bool
    ) -> tuple[OpenCall, Wire | None]:
        raw.learn_from_headers(call.headers, self.redactor)
        raw.learn_from_text(call.url, self.redactor)
        wire, target = wire_for(call.method, call.url, body), raw.target_of(call.url)
        api, path = wire.api if wire else PROVIDER, target
        if call.provider:
            provider = PROVIDERS[call.provider]
            base_path = raw.target_of(self._base_url(provider)).partition("?")[0].rstrip("/")
            api, path = provider.wire.api, target.removeprefix(base_path)
        request = RawRequest(api, call.method, path, body)
        asked = self._shared(Turn(raw_request=request, key_variables=call.key_variables))
        host, key = host_of(call.url), ""
        features = {name: call.headers[name] for name in FEATURE_HEADERS if name in call.headers}
        if wire and asked.raw_request:
            described = wire.describe(call.url, asked.raw_request.body)
            self._tool_results.note(node, described.messages, self.calls)
            brief = Request(
                described.model, max_tokens=described.max_tokens, stream=described.stream
            )
            asked = replace(asked, request=brief)
            if not wire.leans_on_state(body, call.url):
                head = json.dumps([call.method, host, target, features]).encode()
                key = content_id(head + call.content)
        shown = ", ".join(f"{name}: {value}" for name, value in sorted(features.items()))
        origin = Origin(host=host, features=shown, reuse_key=key)
        may_reuse = self._may_reuse(call.url)
        return self._open(asked, node, origin, may_reuse=may_reuse, importing=importing), wire

    def _open_service_call(self, call: SdkCall, node: str | None, importing: bool) -> OpenCall:
        body = raw.body_of(call.content, call.headers, keep_text=True)
        raw.learn_from_headers(call.headers, self.redactor)
        raw.learn_from_text(f"{call.url} {call.content.decode(errors='replace')}", self.redactor)
        target, host = raw.service_target_of(call.url), host_of(call.url)
        request = RawRequest(SERVICE, call.method, target, body, host)
        asked = self._shared(Turn(raw_request=request, key_variables=call.key_variables))
        return self._open(asked, node, Origin(host=host), importing=importing)

    def _answered(self, call: OpenCall, send: Callable[[], Turn]) -> Turn:
        if call.turn is None:
            try:
                self._close(call, send())
            except LLMError as error:
                self._fail(call, error)
        assert call.turn
        return call.turn

    def _shared(self, turn: Turn) -> Turn:
        recorder = self._sources.recorder
        return recorder.parts.share(turn) if recorder else turn

    def _may_reuse(self, url: str) -> bool:
        sources = self._sources
        return sources.reuser is not None and (sources.reuses_any_host or is_public_provider(url))

    def _base_url(self, provider: Provider) -> str:
        return route_provider(provider, "", _DEFAULT_ENDPOINT, self._environment).base_url


def _is_token_exchange(url: str) -> bool:
    return url.partition("?")[0].endswith("/oauth/token")


def _failure(turn: Turn) -> LLMError:
    message = turn.error or "the recorded turn has no RawReply; record it again"
    return LLMError(turn.error_kind or "provider", message, turn.error_status)


def _raise_failure(turn: Turn) -> None:
    if turn.error:
        raise _failure(turn)


def _reply(turn: Turn) -> RawReply:
    if turn.raw_reply is None:
        raise _failure(turn)
    return turn.raw_reply
