"""Writes driftgate's own calls in a way that their model accepts.

No table can keep up with which model takes which option. So a call is sent as it was asked, and
a refusal that names something optional is met with a concession. The run remembers those that
worked, and the refused request is no part of a recording.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from driftgate.clients.http import HttpReply
from driftgate.core.values import Json
from driftgate.llm import failures
from driftgate.llm.providers import Route
from driftgate.llm.turns import Endpoint, Message, Request
from driftgate.llm.wires import wire_of
from driftgate.llm.wires.chat import Chat
from driftgate.llm.wires.common import merged
from driftgate.llm.wires.responses import Responses
from driftgate.llm.wires.wire import Wire, renamed

Concession = Literal["temperature", "forced tool", "limit's name", "include", "API", "schema"]
Send = Callable[[Wire, str, Json], HttpReply]
"""Posts a body to a path, and tries again as an outage calls for."""

_CHAT, _RESPONSES = Chat(), Responses()
_FIRST_AZURE_RESPONSES = "api-version=2025-03-01"
_FORCED_TOOL = re.compile(r"tool_?choice", re.IGNORECASE)
# Of an Azure deployment or region, a chat model, or a key that is limited to chat completions.
_NO_RESPONSES = re.compile(
    r"(not supported|unsupported).*responses|responses.*(not (supported|enabled)|unsupported)"
    r"|operation ?not ?supported|model.{0,40}not supported|api\.responses",
    re.IGNORECASE,
)


class Negotiator:
    """Sends the calls of one run. Thread-safe."""

    def __init__(self) -> None:
        self._conceded: dict[tuple[object, ...], frozenset[Concession]] = {}

    def ask(self, route: Route, request: Request, endpoint: Endpoint, send: Send) -> HttpReply:
        """Send a request until it is answered, or refused for what cannot be conceded."""
        usual = _usual_wire(route, request, endpoint)
        kind = (route.base_url, route.model, usual, bool(request.tools), *request.extra_body)
        conceded = self._conceded.get(kind, frozenset())
        at_usual_api = None
        while True:
            wire = (_RESPONSES if usual is _CHAT else _CHAT) if "API" in conceded else usual
            body = _body(wire, route, request, endpoint, conceded)
            reply = send(wire, wire.path_for(request, route), body)
            if reply.ok:
                self._conceded[kind] = conceded
                return reply
            at_usual_api = reply if wire is usual else at_usual_api
            offers = _concessions(reply, wire, body, request, endpoint)
            if not (offer := next((one for one in offers if one not in conceded), None)):
                # Where the other API does not exist, the first refusal says more.
                return at_usual_api if at_usual_api and reply.status == 404 else reply
            conceded |= {offer}


def _usual_wire(route: Route, request: Request, endpoint: Endpoint) -> Wire:
    """Choose Responses at OpenAI's and Azure's own hosts, if it can carry the request."""
    if route.provider.api != _CHAT.api:
        return wire_of(route.provider)
    if endpoint.api:
        return _RESPONSES if endpoint.api == "responses" else _CHAT
    version = re.search(r"api-version=\d[\d-]*", route.query)
    has_responses = (
        route.host is not None
        and route.host.name in ("openai", "azure")
        and "/deployments/" not in route.base_url
        and (not version or version[0] >= _FIRST_AZURE_RESPONSES)
    )
    return _RESPONSES if has_responses and _RESPONSES.can_write(request) else _CHAT


def _body(
    wire: Wire, route: Route, request: Request, endpoint: Endpoint, conceded: frozenset[Concession]
) -> Json:
    if endpoint.drops_token_limit:
        request = replace(request, max_tokens=0)
    if endpoint.sent_messages:
        request = replace(request, messages=endpoint.sent_messages)
    if endpoint.may_drop_temperature and "temperature" in conceded:
        request = replace(request, temperature=None)
    if request.force_tool and "forced tool" in conceded:
        order = Message("user", f"Answer by calling the tool {request.force_tool}.")
        request = replace(request, force_tool="", messages=(*request.messages, order))
    if _wants_schema(request, endpoint) and "schema" not in conceded:
        described = {"name": "reply", "schema": endpoint.reply_schema, "strict": True}
        wanted = {"type": "json_schema", "json_schema": described}
        request = replace(request, response_format=wanted)
    body = wire.write(request, route)
    if "include" in conceded:
        body.pop("include", None)
    body = merged(body, request.extra_body)
    if "limit's name" in conceded:
        return renamed(body, max_tokens="max_completion_tokens", max_completion_tokens="max_tokens")
    return body


def _concessions(
    reply: HttpReply, wire: Wire, body: Json, request: Request, endpoint: Endpoint
) -> Iterator[Concession]:
    """Yield what a refusal may be about, the likeliest first."""
    status, said = reply.status, reply.text
    if status in (400, 422):
        if endpoint.may_drop_temperature and "temperature" in said.lower():
            yield "temperature"
        if request.force_tool and _FORCED_TOOL.search(said):
            yield "forced tool"
        if "max_completion_tokens" in said and {"max_tokens", "max_completion_tokens"} & {*body}:
            yield "limit's name"
        if "include" in body and re.search(r"encrypted.content|'include'", said, re.IGNORECASE):
            yield "include"
    if not endpoint.api and status in (400, 401, 403, 404):
        lacks_responses = _NO_RESPONSES.search(said) or (status == 404 and "model" not in said)
        needs_responses = wire is _CHAT and "v1/responses" in said
        if needs_responses or (wire is _RESPONSES and lacks_responses):
            yield "API"
    if _wants_schema(request, endpoint) and failures.may_refuse_a_schema(reply):
        yield "schema"


def _wants_schema(request: Request, endpoint: Endpoint) -> bool:
    has_format = request.response_format or "response_format" in request.extra_body
    return bool(endpoint.reply_schema) and not has_format
