"""Calls that reach a server. Each takes a turn that holds a request and returns it answered."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from driftgate.clients.http import HttpClient, HttpError, HttpReply, shown_url
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json
from driftgate.llm import failures, hosts
from driftgate.llm.providers import PROVIDERS, SDK_KEY, Provider, Route, route_model, route_provider
from driftgate.llm.reading import Pricing, result_of, result_without_wire
from driftgate.llm.relay import OnChunk, OnStart, Relay
from driftgate.llm.replay.turn import RawReply, Turn
from driftgate.llm.streams import is_event_stream, is_stream, without_events
from driftgate.llm.turns import Endpoint, LLMError, Request, Result, StreamEvent, Usage
from driftgate.llm.wires import wire_for
from driftgate.llm.wires.common import merged
from driftgate.llm.wires.wire import WRONG_SHAPE, Answer, Wire

_STALL_SECONDS = 30.0
_JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class HttpCall:
    """A request to a provider, whether an SDK's or our own."""

    provider: Provider
    method: str
    path: str
    headers: Mapping[str, str] = field(repr=False)
    """In lower case."""
    content: bytes


class Live:
    """Sends calls. Each method raises LLMError when it gets no answer."""

    def __init__(self, environment: Mapping[str, str], redactor: Redactor) -> None:
        self._environment, self._redactor = environment, redactor
        self._http = HttpClient(environment)
        self._without_schemas: set[tuple[str, str]] = set()

    def turn(self, asked: Turn, endpoint: Endpoint, timeout_s: float) -> Turn:
        """Ask a model, in its provider's wire format."""
        request, deadline = asked.request, time.monotonic() + timeout_s
        route = route_model(request.model, endpoint, self._environment)
        reply = self._ask_for_schema(route, request, endpoint.reply_schema, deadline)
        wire = route.provider.wire
        answer = self._answer(route, wire, wire.path_for(request, route), reply)
        result = result_of(answer, _pricing(route, endpoint), reply.latency_ms, request)
        return replace(asked, result=result, stream_events=_tokens(answer, result))

    def embed(self, asked: Turn, wire: Wire, texts: list[str], timeout_s: float) -> Turn:
        """Ask for the embeddings of some texts."""
        route = route_model(asked.request.model, Endpoint(), self._environment)
        if route.provider.wire.api != wire.api:
            raise LLMError("validation", f"driftgate has no embeddings from {route.provider.name}")
        call = HttpCall(route.provider, "POST", wire.path_for(asked.request, route), {}, b"")
        body = {"model": route.model, "input": texts}
        reply = self._exchange(route, wire, call, body, time.monotonic() + timeout_s, False)
        answer = self._answer(route, wire, call.path, reply)
        result = result_of(answer, _pricing(route, Endpoint()), reply.latency_ms)
        return replace(asked, result=result, raw_reply=_raw(reply, reply.body))

    def post(
        self, asked: Turn, url: str, payload: Json, headers: Mapping[str, str], timeout_s: float
    ) -> Turn:
        """Post JSON to a remote agent, once."""
        try:
            reply = self._http.request(
                "POST",
                url,
                headers={**_JSON, **headers},
                body=json.dumps(payload).encode(),
                timeout_s=timeout_s,
                tries=1,
                max_bytes=MAX_OUTPUT_BYTES,
                follow_redirects=False,  # to a login page, say, which would be taken for an answer
            )
            text = reply.body.decode("utf-8-sig", "strict" if reply.ok else "replace")
        except HttpError as error:
            raise LLMError(error.kind, str(error)) from None
        except UnicodeDecodeError:
            raise LLMError("provider", "the service's reply is not UTF-8; send that") from None
        raw = RawReply(reply.status, reply.headers.get("Content-Type", ""), text)
        return replace(
            asked, result=Result(usage=Usage(latency_ms=reply.latency_ms)), raw_reply=raw
        )

    def forward(
        self,
        asked: Turn,
        call: HttpCall,
        wire: Wire | None,
        body: Json,
        timeout_s: float,
        on_start: OnStart | None = None,
        on_chunk: OnChunk | None = None,
    ) -> Turn:
        """Pass on an SDK's call, and meter it if it has a `wire`. The SDK gets an error's reply.

        A stream goes to `on_start` and `on_chunk` as it arrives, and is then not tried again.
        """
        deadline, streams = time.monotonic() + timeout_s, asked.request.stream
        route = route_provider(call.provider, asked.request.model, Endpoint(), self._environment)
        if route.aws:  # The SDK signed for the proxy's address.
            call = replace(call, headers=_unsigned(call.headers))
        sent = next(filter(None, map(call.headers.get, call.provider.wire.key_headers)), "")
        route = route.with_sdk_key(sent)
        hides = wire.is_added if wire and body and wire.counted(body) else None
        relay = Relay(on_start, on_chunk, hides) if on_start and on_chunk else None
        if wire and body:
            reply = self._exchange(route, wire, call, body, deadline, streams, relay)
        else:
            reply = self._send(route, wire, call, deadline, streams, relay)
        if relay:
            relay.finish()
        content = reply.body
        if hides and is_event_stream(reply.headers.get("Content-Type", "")):
            content = without_events(reply.text, hides)
        answered = replace(asked, raw_reply=_raw(reply, content))
        pricing = _pricing(route, Endpoint())
        return self._metered(answered, route, wire, call.method, call.path, reply, pricing)

    def read(
        self, asked: Turn, method: str, url: str, body: Json, reply: RawReply, latency_ms: int
    ) -> Turn:
        """Meter a reply that an SDK fetched itself. Raises only a refusal of its key."""
        wire, model = wire_for(method, url, body), asked.request.model
        provider = next(iter(hosts.providers_at(url, self._environment)), PROVIDERS["openai"])
        route = Route(provider, model, shown_url(url), "", SDK_KEY, None)
        lists = hosts.price_lists(url, wire, self._environment) if wire else []
        fetched = HttpReply(
            reply.status, {"Content-Type": reply.content_type}, reply.content, latency_ms
        )
        answered = replace(asked, raw_reply=reply)
        return self._metered(answered, route, wire, method, url, fetched, Pricing(model, lists))

    def _ask_for_schema(
        self, route: Route, request: Request, schema: Json, deadline: float
    ) -> HttpReply:
        """Ask for a reply that fits a schema, or for any reply if the server takes no schema."""
        server = (route.base_url, route.model)
        has_format = request.response_format or "response_format" in request.extra_body
        if not schema or has_format or server in self._without_schemas:
            return self._ask(route, request, deadline)
        described = {"name": "reply", "schema": schema, "strict": True}
        wanted = {"type": "json_schema", "json_schema": described}
        reply = self._ask(route, replace(request, response_format=wanted), deadline)
        if failures.may_refuse_a_schema(reply):
            reply = self._ask(route, request, deadline)
            if reply.ok:
                self._without_schemas.add(server)
        return reply

    def _ask(self, route: Route, request: Request, deadline: float) -> HttpReply:
        wire = route.provider.wire
        call = HttpCall(route.provider, "POST", wire.path_for(request, route), {}, b"")
        body = merged(wire.write(request, route), request.extra_body)
        streams = wire.streams(call.path, body)
        reply = self._exchange(route, wire, call, body, deadline, streams)
        if amended := wire.amend(body, reply):
            return self._exchange(route, wire, call, amended, deadline, streams)
        return reply

    def _metered(
        self,
        turn: Turn,
        route: Route,
        wire: Wire | None,
        method: str,
        target: str,
        reply: HttpReply,
        pricing: Pricing,
    ) -> Turn:
        """Read the reply to an SDK's call, whose `target` is a URL or a path."""
        if reply.ok and not wire:
            return replace(turn, result=result_without_wire(method, target, reply.latency_ms))
        try:
            path = target.partition("?")[0] if target.startswith("/") else ""
            answer = self._answer(route, wire or route.provider.wire, path, reply)
            if method == "POST" and not answer.unread:  # It did not go to the background.
                answer = replace(answer, job="")
            return replace(turn, result=result_of(answer, pricing, reply.latency_ms))
        except failures.Rejected:
            raise
        except LLMError as error:
            # What the SDK accepts may have been billed, and may have asked for tools.
            usage = Usage(cost=None if reply.ok else 0.0, latency_ms=reply.latency_ms)
            is_only_an_error = error.status and not is_stream(reply.headers.get("Content-Type", ""))
            message = self._redactor.text(str(error))
            result = Result(
                usage=usage, unread=message if reply.ok and not is_only_an_error else ""
            )
            return replace(
                turn, result=result, error=message, error_kind=error.kind, error_status=error.status
            )

    def _exchange(
        self,
        route: Route,
        wire: Wire,
        call: HttpCall,
        body: Json,
        deadline: float,
        streams: bool,
        relay: Relay | None = None,
    ) -> HttpReply:
        """Send a body, asking a stream to count its tokens unless the server refuses that."""

        def send(payload: Json) -> HttpReply:
            # An SDK's own bytes go as they came, since it may have signed them.
            content = (payload is body and call.content) or json.dumps(payload).encode()
            sent = replace(call, headers={**call.headers, **_JSON}, content=content)
            return self._send(route, wire, sent, deadline, streams, relay)

        if counted := wire.counted(body):
            reply = send(counted)
            if not wire.refuses_counting(reply):
                return reply
        return send(body)

    def _send(
        self,
        route: Route,
        wire: Wire | None,
        call: HttpCall,
        deadline: float,
        streams: bool,
        relay: Relay | None,
    ) -> HttpReply:
        timeout_s = deadline - time.monotonic()
        try:
            return self._http.request(
                call.method,
                route.url(call.path),
                headers=_authorised(route, call),
                body=call.content,
                timeout_s=timeout_s,
                tries=failures.TRIES,
                follow_redirects=False,
                wait_for=failures.Patience(wire),
                # A stream is silent for as long as its model thinks.
                stall_s=math.inf if streams else min(_STALL_SECONDS, timeout_s / 4),
                listener=relay,
            )
        except HttpError as error:
            raise LLMError(error.kind, str(error)) from None

    def _answer(self, route: Route, wire: Wire, path: str, reply: HttpReply) -> Answer:
        if not reply.ok:
            raise failures.refusal(route, reply, self._redactor)
        try:
            return wire.read_reply(reply)
        except WRONG_SHAPE:
            said = failures.quote(reply, self._redactor)
            message = f"{shown_url(route.base_url)}{path} sent no answer that can be read: {said}"
            raise LLMError("provider", message) from None


def _authorised(route: Route, call: HttpCall) -> Mapping[str, str]:
    wire = route.provider.wire
    if not call.headers.keys().isdisjoint(wire.key_headers):  # An SDK's key goes as it came.
        return call.headers
    if route.lacks_key:
        raise failures.missing_key(route)
    try:
        return {**wire.auth_headers(route, call.method, call.path, call.content), **call.headers}
    except LLMError as error:
        fix = "set AWS credentials or AWS_BEARER_TOKEN_BEDROCK, or replay a fixture with --replay"
        raise failures.Rejected(Diagnostic(str(error), fix=fix), None) from None


def _unsigned(headers: Mapping[str, str]) -> Mapping[str, str]:
    if not headers.get("authorization", "").startswith("AWS4-"):
        return headers
    signature = ("authorization", "x-amz-")
    return {name: value for name, value in headers.items() if not name.startswith(signature)}


def _pricing(route: Route, endpoint: Endpoint) -> Pricing:
    lists = ["azure" if route.is_azure else route.price_list]
    if not route.host and hosts.is_public_provider(route.base_url):
        lists = [shown_url(route.base_url) + "/"]
    return Pricing(route.model, lists, endpoint.price)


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


def _raw(reply: HttpReply, content: bytes) -> RawReply:
    return RawReply.of(reply.status, reply.headers.get("Content-Type", ""), content)
