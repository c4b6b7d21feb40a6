"""The ways in which a case calls out: to a model, a remote agent or a recorded service."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from driftgate.clients.http import HttpClient, host_of
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json, as_structure
from driftgate.llm.gateway.call_log import CallLog, ImportCalls, OpenCall, Sources
from driftgate.llm.gateway.exchange import Exchange, Outgoing
from driftgate.llm.gateway.metered import ToolResults, stream_events_of
from driftgate.llm.gateway.own_calls import AgentCall, EmbeddingCall, ModelCall
from driftgate.llm.gateway.sdk_calls import (
    SdkCall,
    SdkModelCall,
    SdkRequest,
    ServiceCall,
    UnrecordedCall,
)
from driftgate.llm.gateway.transport import DirectTransport, Transport
from driftgate.llm.hosts import is_provider_call, is_provider_host
from driftgate.llm.negotiation import Negotiator
from driftgate.llm.providers import Provider, Route, route_provider
from driftgate.llm.replay import raw
from driftgate.llm.replay.turn import (
    AGENT,
    CHECK_NODE,
    NO_CASE,
    Caller,
    Origin,
    RawReply,
    RawRequest,
    Turn,
)
from driftgate.llm.turns import Endpoint, Posted, Request, Result, StreamEvent
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending, total_cost
from driftgate.results.transcript import USER_NODE

_DEFAULT_ENDPOINT = Endpoint()
_NOT_THE_AGENT = (CHECK_NODE, USER_NODE)


class Gateway:
    """What the calls of one run share."""

    def __init__(
        self, environment: Mapping[str, str], redactor: Redactor, sources: Sources | None = None
    ) -> None:
        self.environment, self.redactor = environment, redactor
        self.http = HttpClient(environment)
        self.negotiator = Negotiator()
        self.routes: dict[str, Route] = {}
        self.sources = sources = sources or Sources()
        self.imports = ImportCalls(sources.reuser)
        stored = sources.replayer or sources.reuser
        turns = stored.turns if stored else ()
        self.key_variables = frozenset(name for turn in turns for name in turn.key_variables)
        self._replayed_tries = {(each.key, each.case.attempt) for each in turns if each.case}
        self.replayed_by_case: dict[CaseKey, list[Turn]] = defaultdict(list)
        for turn in turns if sources.replayer else ():
            self.replayed_by_case[turn.key].append(turn)

    def has_stored(self, key: CaseKey, number: int) -> bool:
        """Say whether the replay or the reusable answers hold calls of a case's try."""
        reuser = self.sources.reuser
        return reuser.has_try(key, number) if reuser else (key, number) in self._replayed_tries

    def session(
        self,
        key: CaseKey,
        attempt: int = 1,
        *,
        sample: int | None = None,
        repeats: int | None = None,
        volatile: Sequence[str] = (),
    ) -> "Session":
        """Start the calls of one try of a case.

        The first try of a `sample` reuses that sample's answers, and its own are stored for it.
        A try that `repeats` a sample reuses its answers, and stores none.
        """
        return Session(self, Caller(*key, attempt), sample, repeats, volatile)


class Session(CallLog):
    """The ways in which one try of one case calls out. Each is an `Exchange`. Thread-safe."""

    def __init__(
        self,
        gateway: Gateway,
        caller: Caller,
        sample: int | None,
        repeats: int | None,
        volatile: Sequence[str],
    ) -> None:
        sources, redactor = gateway.sources, gateway.redactor
        super().__init__(sources, gateway.imports, redactor, caller, sample, repeats, volatile)
        self._gateway, self._environment, self.http = gateway, gateway.environment, gateway.http
        self._parts = sources.recorder.parts if sources.recorder else None
        self.swaps = sources.swaps
        self.replaying = sources.replayer is not None
        self.has_stored_answers = self.replaying or bool(sources.reuser and sources.reuser.turns)
        self.key_variables = gateway.key_variables
        """The variables that authorised the stored calls. SDKs need them set, to any value."""
        self.in_order = bool(sources.replayer and sources.replayer.in_order)
        """A plain Leia fixture is replayed, so calls must be made one at a time."""
        self._gaps: dict[tuple[str | None, str], None] = {}
        self._other_hosts: dict[tuple[str | None, str], None] = {}
        self._tool_results = ToolResults()

    # Calls that driftgate writes.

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
        if self._swaps_for(node) and not judge:
            model, endpoint = self.swaps.of_own_call(request.model, endpoint)
            request = replace(request, model=model)
        asked = Turn(replace(request, stream=True) if on_stream else request, optional=optional)
        if len(request.messages) > 2:
            asked = self._shared(asked)
            self._tool_results.note(node, asked.request.messages, self.calls)
        turn = self._answered(self._model_call(ModelCall, asked, endpoint, node, judge), timeout_s)
        if on_stream:
            for event in stream_events_of(turn):
                on_stream(event)
        result = turn.result
        usual = "tool_calls" if result.own_calls else "final_answer"
        return result if result.status else replace(result, status=usual)

    def recorded_requests(self, node: str | None) -> list[Request]:
        """List what a node of this case asked in the recording that is replayed, if one is."""
        turns = self._gateway.replayed_by_case.get(NO_CASE if self.in_order else self._caller.key)
        return [turn.request for turn in turns or () if not turn.case or turn.case.node == node]

    def embed(
        self, model: str, texts: Sequence[str], *, timeout_s: float = 600
    ) -> list[list[float]]:
        """Return a vector for each text, as a judge's spending. Raises LLMError."""
        wire = EmbeddingCall.wire
        request = RawRequest(wire.api, "POST", wire.path, {"model": model, "input": list(texts)})
        asked = Turn(Request(model), raw_request=request, optional=True)
        call = self._model_call(EmbeddingCall, asked, _DEFAULT_ENDPOINT, None, judge=True)
        reply = _reply(self._answered(call, timeout_s))
        return wire.read_vectors(as_structure(reply.body), len(texts))

    def post(
        self,
        url: str,
        payload: Json,
        *,
        headers: Mapping[str, str] | None = None,
        timeout_s: float,
        node: str | None = None,
        recorded_as: tuple[str, Json] | None = None,
    ) -> Posted:
        """Call a remote agent once. Raises LLMError.

        A replay matches the URL and the payload of `recorded_as`, or else the real ones.
        """
        raw.learn_from_headers(headers or {}, self.redactor)
        matched_url, matched = recorded_as or (url, payload)
        call = self._agent_call(raw.target_of(matched_url), matched, node)
        outgoing = AgentCall(call, url, payload, headers or {})
        turn = self._answered(outgoing, timeout_s)
        reply, latency_ms = _reply(turn), turn.result.usage.latency_ms
        return Posted(reply.status, reply.body, latency_ms, reply.content_type, outgoing.set_cookie)

    def recorded(self, name: str, request: Json, produce: Callable[[], Json]) -> Json:
        """Give a value that depends on a remote agent, and that a replay must therefore hold.

        It is kept as a post of `request` to `/name`. Raises LLMError if a replay lacks it.
        """
        call = self._agent_call(f"/{name}", request, None)
        if not (turn := self.look_up(call)):
            reply = RawReply(200, "application/json", json.dumps(produce()))
            turn = self.keep(call, replace(call.asked, raw_reply=reply))
        return json.loads(_reply(turn).body)

    # Requests of user code, which `llm/proxy/` brings.

    def route_to(self, provider: Provider) -> Route:
        """Give the server and the key that a provider's base URL variable stands for."""
        routes = self._gateway.routes
        if provider.name not in routes:
            routes[provider.name] = route_provider(provider, "", Endpoint(), self._environment)
        return routes[provider.name]

    def watches(self, method: str, url: str) -> bool:
        """Tell by its URL whether a request may be a model's, a provider's or a recorded host's."""
        if method == "POST" or self._sources.services.has_url(url):  # a POST's body will tell
            return True
        return is_provider_call(method, url, None, self._environment)

    def sdk_call(self, sdk: SdkRequest) -> SdkCall | None:
        """Say what kind of call a request is, or None if it is none of the gateway's."""
        request, environment = sdk.http, self._environment
        body = raw.body_of(request.content, request.named)
        if request.url.partition("?")[0].endswith("/oauth/token"):
            if sdk.route:
                return UnrecordedCall(sdk, self.redactor)
        elif sdk.route or is_provider_call(request.method, request.url, body, environment):
            swaps = self.swaps if self._swaps_for(sdk.node) else None
            outgoing = SdkModelCall(sdk, body, swaps, self._parts, environment, self.redactor)
            self._tool_results.note(sdk.node, outgoing.call.described.messages, self.calls)
            return outgoing
        if not self._sources.services.has_url(request.url):
            return None
        self._other_hosts[sdk.node, host_of(request.url)] = None
        return ServiceCall(sdk, self._parts, self.redactor)

    def exchange(self, outgoing: Outgoing, transport: Transport, timeout_s: float) -> Exchange:
        return Exchange(outgoing, transport, self, self.http, timeout_s)

    def note_gap(self, reason: str, node: str | None = None) -> None:
        """Note that a model call may have gone unseen."""
        self._gaps[node, reason] = None
        if not self.replaying:
            self._sources.ledger.add(Spending(spent=None), "a call that was not seen")

    def note_host(self, host: str, node: str | None = None) -> bool:
        """Note a connection that is not recorded. Returns False if a replay must not make it."""
        is_provider = is_provider_host(host, self._environment)
        if self.replaying and (is_provider or self._sources.services.has_host(host)):
            message = f"the case tried to reach {host} in a way that cannot be replayed"
            fix = "call it with an HTTP client that driftgate sees, or run without a replay"
            self.add_finding(Finding("llm_replay_exhausted", "error", Diagnostic(message, fix=fix)))
            return False
        if is_provider:
            self.note_gap(f"{host} was reached in a way that driftgate cannot read", node)
        else:
            self.note_request(f"http://{host}", node)
        return True

    def note_request(self, url: str, node: str | None = None) -> None:
        """Note an HTTP request that was seen to be no model call, and is not recorded."""
        self._other_hosts[node, host_of(url)] = None
        self._sources.services.note_unrecorded(host_of(url))

    # What the calls came to.

    @property
    def spend(self) -> float | None:
        """The cost in USD of the calls that were not reused. None when a price is unknown."""
        costs = (call.usage.cost for call in self.calls if not call.reused)
        return None if self._gaps else total_cost(costs)

    def cache_savings(self) -> dict[str, float]:
        """Give what the prompt cache took off the cost of each of the agent's requests."""
        savings: dict[str, float] = defaultdict(float)
        for call in self.calls:
            if call.is_agents and not call.error:
                savings[call.request_hash[:8]] += call.usage.cache_saving
        return savings

    def gaps(self, node: str | None = None) -> list[str]:
        """Say why the model calls of a node, or of the whole try, are known to be partial."""
        unread = ((call.node, call.unread) for call in self.calls if call.unread and not call.judge)
        found = (why for whose, why in (*self._gaps, *unread) if node in (None, whose))
        return list(dict.fromkeys(found))

    def other_hosts(self) -> tuple[str, ...]:
        """List the hosts that the agent reached and that are no model's, recorded or not."""
        reached = (host for node, host in list(self._other_hosts) if node not in _NOT_THE_AGENT)
        return tuple(sorted(set(reached)))

    def tool_results(self) -> list[list[Json]]:
        """List what was sent back for each tool call of each of `calls`, or None."""
        return self._tool_results.of(self.calls)

    def _answered(self, outgoing: Outgoing, timeout_s: float) -> Turn:
        turn = self.exchange(outgoing, DirectTransport(self.http), timeout_s).run()
        if turn.error:
            raise turn.failure
        return turn

    def _model_call(
        self, kind: type[ModelCall], asked: Turn, endpoint: Endpoint, node: str | None, judge: bool
    ) -> ModelCall:
        shared = (self._environment, self.redactor, self._gateway.negotiator)
        return kind(asked, endpoint, node, judge, *shared)

    def _agent_call(self, target: str, payload: Json, node: str | None) -> OpenCall:
        asked = self._shared(Turn(raw_request=RawRequest(AGENT, "POST", target, payload)))
        return OpenCall(asked, asked.request, Origin(), node)

    def _shared(self, turn: Turn) -> Turn:
        return self._parts.share(turn) if self._parts else turn

    def _swaps_for(self, node: str | None) -> bool:
        """Say whether --model applies. Checks and simulated users keep their models."""
        return bool(self.swaps) and node not in _NOT_THE_AGENT


def _reply(turn: Turn) -> RawReply:
    if turn.raw_reply is None:
        raise turn.failure
    return turn.raw_reply
