"""The calls that driftgate writes: for `llm://` agents, judges, embeddings and remote agents."""

import json
from collections.abc import Mapping
from functools import lru_cache, partial

from driftgate.clients.http import HttpReply, host_of, shown_url
from driftgate.core.copying import replace
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json, content_id
from driftgate.llm import hosts
from driftgate.llm.gateway.call_log import OpenCall
from driftgate.llm.gateway.exchange import Outgoing, Send, read_answer, send_to_model
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.negotiation import Negotiator
from driftgate.llm.providers import Route, route_model
from driftgate.llm.reading import Pricing, result_of
from driftgate.llm.replay.raw import stored_reply
from driftgate.llm.replay.turn import Origin, RawReply, Turn
from driftgate.llm.turns import Endpoint, LLMError, Result, StreamEvent, Usage
from driftgate.llm.wires import wire_of
from driftgate.llm.wires.openai import Embeddings
from driftgate.llm.wires.responses import Responses
from driftgate.llm.wires.wire import Answer, Wire
from driftgate.results.codec import encode

_JSON = (("content-type", "application/json"),)


class ModelCall(Outgoing):
    """A request to a model, in its provider's wire format."""

    def __init__(
        self,
        asked: Turn,
        endpoint: Endpoint,
        node: str | None,
        judge: bool,
        environment: Mapping[str, str],
        redactor: Redactor,
        negotiator: Negotiator,
    ) -> None:
        self._endpoint, self._redactor = endpoint, redactor
        self._negotiator = negotiator
        self._found: Route | LLMError
        try:
            self._found = route = route_model(asked.request.model, endpoint, environment)
        except LLMError as error:  # a replay needs no route
            self._found, origin = error, Origin(judge=judge)
        else:
            key = _reuse_key(asked, route, endpoint)
            origin = Origin(judge=judge, host=host_of(route.base_url), reuse_key=key)
        self.call = OpenCall(asked, asked.request, origin, node)

    def send(self, send: Send) -> HttpReply:
        request, post = self.call.described, partial(self._post, send)
        return self._negotiator.ask(self._route, request, self._endpoint, post)

    def read(self, reply: HttpReply) -> Turn:
        route = self._route
        answer = read_answer(reply, self._wire, self._request, route, self._redactor)
        pricing = pricing_of(route, self._endpoint)
        result = result_of(answer, pricing, reply.latency_ms, self.call.described)
        return replace(self.call.asked, result=result, stream_events=_tokens(answer, result))

    @property
    def _route(self) -> Route:
        if isinstance(self._found, LLMError):
            raise self._found
        return self._found

    def _post(self, send: Send, wire: Wire, path: str, body: Json) -> HttpReply:
        """Send a body, and note the wire that its reply is to be read with."""
        url, content = self._route.url(path), json.dumps(body).encode()
        request = HttpCall("POST", url, _JSON, content, wire, may_pause=wire.streams(path, body))
        self._wire, self._request = wire, request
        return send_to_model(send, request, body, self._route)


class EmbeddingCall(ModelCall):
    """A request for the embeddings of the texts in its turn's raw request."""

    wire = Embeddings()

    def send(self, send: Send) -> HttpReply:
        route, asked = self._route, self.call.asked
        if route.provider.api != self.wire.api:
            raise LLMError("validation", f"driftgate has no embeddings from {route.provider.name}")
        assert asked.raw_request
        body = {**asked.raw_request.body, "model": route.model}
        return self._post(send, self.wire, self.wire.path_for(asked.request, route), body)

    def read(self, reply: HttpReply) -> Turn:
        return replace(super().read(reply), raw_reply=stored_reply(reply))


class AgentCall(Outgoing):
    """A post of JSON to a remote agent. It may change something there, so it is sent once."""

    tries = 1
    set_cookie = ""

    def __init__(self, call: OpenCall, url: str, payload: Json, headers: Mapping[str, str]) -> None:
        self.call, content = call, json.dumps(payload).encode()
        sent = (*_JSON, *headers.items())
        self._request = HttpCall("POST", url, sent, content, max_bytes=MAX_OUTPUT_BYTES)

    def send(self, send: Send) -> HttpReply:
        return send(self._request)

    def read(self, reply: HttpReply) -> Turn:
        try:
            text = reply.body.decode("utf-8-sig", "strict" if reply.ok else "replace")
        except UnicodeDecodeError:
            raise LLMError("provider", "the service's reply is not UTF-8; send that") from None
        self.set_cookie = reply.headers.get("Set-Cookie", "")
        raw = RawReply(reply.status, reply.headers.get("Content-Type", ""), text)
        result = Result(usage=Usage(latency_ms=reply.latency_ms))
        return replace(self.call.asked, result=result, raw_reply=raw)


def pricing_of(route: Route, endpoint: Endpoint) -> Pricing:
    """Say where the price of a call on a route is found."""
    lists = ["azure" if route.is_azure else route.price_list]
    if not route.host and hosts.is_public_provider(route.base_url):
        lists = [shown_url(route.base_url) + "/"]
    return Pricing(route.model, lists, endpoint.price)


def _reuse_key(asked: Turn, route: Route, endpoint: Endpoint) -> str:
    if _leans_on_state(wire_of(route.provider), route.model, json.dumps(asked.request.extra_body)):
        return ""
    asked_for = (asked.request, asked.raw_request, endpoint.price, endpoint.reply_schema)
    return content_id(encode((route.base_url, *asked_for, *filter(None, [endpoint.api]))))


@lru_cache(maxsize=256)
def _leans_on_state(own: Wire, model: str, extra_body: str) -> bool:
    options = {"model": model, **json.loads(extra_body)}
    wires = (own, Responses()) if own.api == Responses.api else (own,)
    return any(wire.depends_on_provider_state(options, f"/model/{model}") for wire in wires)


def _tokens(answer: Answer, result: Result) -> tuple[StreamEvent, ...]:
    """Give the streamed pieces of the answer, without its reasoning."""
    if answer.pieces and not answer.text.endswith(result.text):
        return (StreamEvent("token", result.text, result.text),)
    skipped, events = len(answer.text) - len(result.text), []
    for piece in answer.pieces:
        if rest := piece[skipped:]:
            events.append(StreamEvent("token", rest, rest))
        skipped = max(skipped - len(piece), 0)
    return tuple(events)
