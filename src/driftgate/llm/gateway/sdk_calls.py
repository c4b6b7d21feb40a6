"""The requests that user code writes: an SDK's to a model, and a tool's to a recorded service."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from driftgate.clients.http import (
    MAX_REDIRECTS,
    HttpError,
    HttpReply,
    ReplyHeaders,
    host_of,
    redirect,
    retry_after,
    shown_url,
)
from driftgate.core.copying import replace
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json
from driftgate.llm import failures, hosts
from driftgate.llm.gateway.call_log import OpenCall
from driftgate.llm.gateway.exchange import Outgoing, Send, read_answer, send_to_model
from driftgate.llm.gateway.swaps import ModelSwaps
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.providers import PROVIDERS, SDK_KEY, Route, route_provider
from driftgate.llm.reading import Pricing, result_of, result_without_wire
from driftgate.llm.replay import raw
from driftgate.llm.replay.parts import SharedParts
from driftgate.llm.replay.reuse_key import client_timeout_s, references, reuse_key, shown_headers
from driftgate.llm.replay.turn import (
    PROVIDER,
    SERVICE,
    Origin,
    RawReply,
    RawRequest,
    Turn,
)
from driftgate.llm.streams import is_event_stream, is_stream, without_events
from driftgate.llm.turns import Endpoint, LLMError, Request, Result, Usage
from driftgate.llm.wires import wire_for, wire_of

_STATUS_OF_KIND = {"auth": 401, "network": 502, "deadline": 504}
# The SDKs give up on a reply that asks for a much longer wait.
_LONGEST_SDK_WAIT_S = 60


@dataclass(frozen=True)
class SdkRequest:
    """An HTTP request of user code, aimed at the real server."""

    http: HttpCall
    node: str | None = None
    is_at_import: bool = False
    route: Route | None = None
    """Set when the SDK was aimed at the proxy, by a provider's base URL variable."""
    key_variables: tuple[str, ...] = ()
    """The names of the variables whose values the request carries."""
    timeout_s: float | None = None
    """The client's, if a hook could see it."""
    is_redirected: bool = False
    """It came to the proxy by a variable of the program's own."""


class SdkCall(Outgoing):
    """A request of user code, which gets an HTTP reply whatever happens."""

    def reply_for(self, turn: Turn, is_stored: bool) -> RawReply:
        """Give the reply that the code gets for the call's outcome."""
        return turn.raw_reply or error_reply(turn.failure)


class SdkModelCall(SdkCall):
    """An SDK's call to a provider. It is metered if a wire reads it."""

    def __init__(
        self,
        sdk: SdkRequest,
        body: Json,
        swaps: ModelSwaps | None,
        parts: SharedParts | None,
        environment: Mapping[str, str],
        redactor: Redactor,
    ) -> None:
        self._environment, self._redactor, self._route = environment, redactor, sdk.route
        request, wire = sdk.http, wire_for(sdk.http.method, sdk.http.url, body)
        raw.learn_from_headers(request.named, redactor)
        raw.learn_from_text(request.url, redactor)
        if swaps and wire:
            request, body = swaps.of_request(request, body, wire.describe(request.url, body).model)
        self._request, self._body, self._wire = request, body, wire
        self._is_edited = sdk.is_redirected or request is not sdk.http
        self._is_at_proxy = sdk.is_redirected or sdk.route is not None
        api, path = wire.api if wire else PROVIDER, raw.target_of(request.url)
        if route := sdk.route:
            base_path = raw.target_of(route.base_url).rstrip("/")
            api, path = route.provider.api, path.removeprefix(base_path)
        recorded = RawRequest(api, request.method, path, body)
        asked = Turn(raw_request=recorded, key_variables=sdk.key_variables)
        asked, described = parts.share(asked) if parts else asked, Request()
        if wire and asked.raw_request:
            described = wire.describe(request.url, asked.raw_request.body)
            brief = Request(
                described.model, max_tokens=described.max_tokens, stream=described.stream
            )
            asked = replace(asked, request=brief)
        origin = Origin(
            host=host_of(request.url),
            features=shown_headers(request.named),
            timeout_s=client_timeout_s(request.named, sdk.timeout_s),
        )
        if wire:
            key = reuse_key(wire, request.method, request.url, request.named, request.content, body)
            origin = replace(origin, reuse_key=key)
        self.call = OpenCall(asked, described, origin, sdk.node, sdk.is_at_import, references(body))

    def send(self, send: Send) -> HttpReply:
        request, route, body = self._request, self._route, self._body
        if request.named.get("authorization", "").startswith("AWS4-"):
            if route is None and self._is_edited:
                server = Endpoint("/".join(request.url.split("/")[:3]))
                route = route_provider(PROVIDERS["bedrock"], "", server, self._environment)
            if route:  # the SDK signed another address or another model
                signature = ("authorization", "x-amz-")
                kept = [
                    pair for pair in request.headers if not pair[0].lower().startswith(signature)
                ]
                request = replace(request, headers=kept)
            else:
                body = None  # what is signed cannot be made to count its tokens
        may_pause = self.call.described.stream or not self._wire
        request = replace(request, wire=self._wire, may_pause=may_pause)
        # A client that followed a redirect from the proxy would get lost there, or go on unseen.
        sending = partial(_through_redirects, send) if self._is_at_proxy else send
        return send_to_model(sending, request, body, route)

    def read(self, reply: HttpReply) -> Turn:
        """Only a refusal of the key raises. The SDK gets any other reply as it came."""
        stored = raw.stored_reply(reply)
        raw.learn_from_text(" ".join(stored.headers.values()), self._redactor)
        turn = replace(self.call.asked, raw_reply=stored, sdk_may_retry=not reply.ok)
        try:
            return replace(turn, result=self._result(reply))
        except failures.Rejected:
            raise
        except LLMError as error:
            # What the SDK accepts may have been billed, and may have asked for tools.
            usage = Usage(cost=None if reply.ok else 0.0, latency_ms=reply.latency_ms)
            is_only_an_error = error.status and not is_stream(stored.content_type)
            message = self._redactor.text(str(error))
            unread = message if reply.ok and not is_only_an_error else ""
            turn = replace(turn, result=Result(usage=usage, unread=unread), error=message)
            return replace(turn, error_kind=error.kind, error_status=error.status)

    def failed(self, message: str, error: LLMError) -> Turn:
        may_pass = error.kind in ("network", "deadline")
        return replace(super().failed(message, error), sdk_may_retry=may_pass)

    def reply_for(self, turn: Turn, is_stored: bool) -> RawReply:
        """Hide the events that only driftgate asked for, and say whether the SDK may retry."""
        reply, wire = super().reply_for(turn, is_stored), self._wire
        if (
            wire
            and self._body
            and is_event_stream(reply.content_type)
            and wire.with_usage(self._body)
        ):
            reply = replace(reply, body=without_events(reply.body, wire.is_usage_event).decode())
        if not turn.sdk_may_retry:
            return replace(reply, headers={**reply.headers, "x-should-retry": "false"})
        asked_s = retry_after(HttpReply(reply.status, ReplyHeaders(reply.headers.items()), b""))
        if is_stored and (asked_s or 0) <= _LONGEST_SDK_WAIT_S:  # a replay has nothing to wait for
            return replace(reply, headers={**reply.headers, "retry-after-ms": "1"})
        return reply

    def _result(self, reply: HttpReply) -> Result:
        request, wire, model = self._request, self._wire, self.call.described.model
        if reply.ok and not wire:
            return result_without_wire(request.method, request.url, reply.latency_ms)
        route = self._whose_key()
        answer = read_answer(reply, wire or wire_of(route.provider), request, route, self._redactor)
        assert wire
        pricing = Pricing(model, hosts.price_lists(request.url, wire, self._environment))
        return result_of(answer, pricing, reply.latency_ms)

    def _whose_key(self) -> Route:
        """Give the route by which a refusal names the server and the key."""
        request = self._request
        if route := self._route:
            sent = filter(None, map(request.named.get, wire_of(route.provider).key_headers))
            return route.with_sdk_key("" if route.aws and not route.key else next(sent, ""))
        known = hosts.providers_at(request.url, self._environment) or [PROVIDERS["openai"]]
        return Route(known[0], "", shown_url(request.url), "", SDK_KEY, None)


class ServiceCall(SdkCall):
    """A request to a service that `--record-host` names. It may change something there."""

    tries = 1

    def __init__(self, sdk: SdkRequest, parts: SharedParts | None, redactor: Redactor) -> None:
        request = self._request = replace(sdk.http, max_bytes=MAX_OUTPUT_BYTES)
        self._redactor, host = redactor, host_of(request.url)
        raw.learn_from_headers(request.named, redactor)
        raw.learn_from_text(f"{request.url} {request.content.decode(errors='replace')}", redactor)
        body = raw.body_of(request.content, request.named, keep_text=True)
        target = raw.service_target_of(request.url)
        recorded = RawRequest(SERVICE, request.method, target, body, host)
        asked = Turn(raw_request=recorded, key_variables=sdk.key_variables)
        asked = parts.share(asked) if parts else asked
        self.call = OpenCall(asked, Request(), Origin(host=host), sdk.node, sdk.is_at_import)

    def send(self, send: Send) -> HttpReply:
        return send(self._request)

    def read(self, reply: HttpReply) -> Turn:
        stored = raw.stored_reply(reply)
        texts = (*stored.headers.values(), "" if stored.base64 else stored.body)
        raw.learn_from_text(" ".join(texts), self._redactor)
        result = Result(usage=Usage(latency_ms=reply.latency_ms))
        return replace(self.call.asked, result=result, raw_reply=stored)


class UnrecordedCall(SdkCall):
    """A request that only passes through the proxy, such as an SDK's for an access token."""

    tries, is_logged = 1, False

    def __init__(self, sdk: SdkRequest, redactor: Redactor) -> None:
        self._request, self._redactor = sdk.http, redactor
        self.call = OpenCall(Turn(), Request(), Origin(), sdk.node)

    def send(self, send: Send) -> HttpReply:
        return send(self._request)

    def read(self, reply: HttpReply) -> Turn:
        raw.learn_from_text(reply.text, self._redactor)
        return Turn(raw_reply=raw.stored_reply(reply))


def _through_redirects(send: Send, request: HttpCall) -> HttpReply:
    """Send a request, and again wherever the server says that it has moved."""
    reply = send(request)
    for _ in range(MAX_REDIRECTS):
        if reply.status not in (307, 308) or "Location" not in reply.headers:
            break
        try:
            url, headers = redirect(request.url, reply.headers["Location"], dict(request.headers))
        except HttpError as error:
            raise LLMError("request", str(error)) from None
        request = replace(request, url=url, headers=[*headers.items()])
        reply = send(request)
    return reply


def error_reply(error: LLMError) -> RawReply:
    """Write an error as a reply that the SDKs turn into an exception with its message."""
    status, message = error.status or _STATUS_OF_KIND.get(error.kind, 400), f"driftgate: {error}"
    inner = {"type": "driftgate_error", "code": status, "message": message}
    body = {"type": "error", "error": inner, "message": message}  # botocore reads the last
    return RawReply(status, "application/json", json.dumps(body))
