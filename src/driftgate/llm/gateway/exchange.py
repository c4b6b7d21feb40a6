"""One call from start to end: look up, send, retry, read, price, keep.

Every call takes this path. What is called decides how a request is written and its reply read
(`own_calls.py`, `sdk_calls.py`). Who called decides the transport.
"""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from driftgate.clients.http import HttpClient, HttpError, HttpReply, shown_url
from driftgate.core.copying import replace
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json
from driftgate.llm import failures
from driftgate.llm.gateway.call_log import CallLog, OpenCall
from driftgate.llm.gateway.transport import HttpCall, Transport
from driftgate.llm.providers import Route
from driftgate.llm.replay.turn import Turn
from driftgate.llm.turns import LLMError
from driftgate.llm.wires import wire_of
from driftgate.llm.wires.wire import WRONG_SHAPE, Answer, Wire

Send = Callable[[HttpCall], HttpReply]
"""Sends a request as often as it takes, and gives its last reply. Raises LLMError."""


class Outgoing(ABC):
    """One kind of call."""

    call: OpenCall
    """What it is looked up by and kept as."""
    tries = failures.TRIES
    is_logged = True

    @abstractmethod
    def send(self, send: Send) -> HttpReply:
        """Write the request and send it, and another form of it if the server refuses this one."""

    @abstractmethod
    def read(self, reply: HttpReply) -> Turn:
        """Read and price a reply. Raises LLMError."""

    def failed(self, message: str, error: LLMError) -> Turn:
        """Make the turn of a call that got no answer."""
        return replace(
            self.call.asked, error=message, error_kind=error.kind, error_status=error.status
        )


class Exchange:
    """Takes one call through the gateway."""

    def __init__(
        self,
        outgoing: Outgoing,
        transport: Transport,
        log: CallLog,
        http: HttpClient,
        timeout_s: float,
    ) -> None:
        self._outgoing, self._transport, self._log, self._http = outgoing, transport, log, http
        self._timeout_s, self._deadline = timeout_s, time.monotonic() + timeout_s
        self.has_sent = False

    def run(self) -> Turn:
        """Give the call's outcome, which may be an error."""
        if self._outgoing.is_logged and (stored := self._log.look_up(self._outgoing.call)):
            return stored
        self.has_sent = True
        try:
            reply = self._outgoing.send(self.send)
        except LLMError as error:
            return self.fail(error)
        return self.finish(reply)

    def send(self, request: HttpCall) -> HttpReply:
        """Send a request, and again for as long as the retry rule says."""
        transport, rule = self._transport, failures.RetryRule(request.wire)
        try:
            return self._http.with_retries(
                request.url,
                lambda wait_s: transport.send(request, wait_s, self._deadline, self._timeout_s),
                self._outgoing.tries,
                lambda reply: None if transport.has_passed_on else rule(reply),
                self._deadline,
                self._timeout_s,
            )
        except HttpError as error:
            raise LLMError(error.kind, str(error)) from None

    def finish(self, reply: HttpReply) -> Turn:
        """Read, price and keep the call's reply."""
        try:
            return self._keep(self._outgoing.read(reply))
        except LLMError as error:
            return self.fail(error)

    def fail(self, error: LLMError) -> Turn:
        """Keep the error that the call ended in."""
        redactor = self._log.redactor
        if isinstance(error, failures.Rejected):
            self._log.rejection = redactor.apply(error.diagnostic)
        return self._keep(self._outgoing.failed(redactor.text(str(error)), error))

    def _keep(self, turn: Turn) -> Turn:
        return self._log.keep(self._outgoing.call, turn) if self._outgoing.is_logged else turn


def send_to_model(send: Send, request: HttpCall, body: Json, route: Route | None) -> HttpReply:
    """Send a request with the route's key, and ask its stream to count tokens if the server can."""
    wire = request.wire
    if wire and body and (counted := wire.with_usage(body)):
        counting = replace(request, content=json.dumps(counted).encode(), hides=wire.is_usage_event)
        reply = send(_authorised(counting, route))
        if not wire.refuses_usage(reply):
            return reply
    return send(_authorised(request, route))


def read_answer(
    reply: HttpReply, wire: Wire, request: HttpCall, route: Route, redactor: Redactor
) -> Answer:
    """Read a model's reply. Raises LLMError for a refusal, and for what is no answer."""
    if not reply.ok:
        raise failures.refusal(route, reply, redactor)
    try:
        answer = wire.read_reply(reply)
    except WRONG_SHAPE:
        said = failures.quote(reply, redactor)
        message = f"{shown_url(request.url)} sent no answer that can be read: {said}"
        raise LLMError("provider", message) from None
    is_in_background = request.method != "POST" or answer.unread
    return answer if is_in_background else replace(answer, job="")


def _authorised(request: HttpCall, route: Route | None) -> HttpCall:
    """Add the route's key or signature. A key that an SDK sent goes as it came."""
    if route is None or not request.named.keys().isdisjoint(wire_of(route.provider).key_headers):
        return request
    if route.lacks_key:
        raise failures.missing_key(route)
    path = request.url.removeprefix(route.base_url)
    try:
        added = wire_of(route.provider).auth_headers(route, request.method, path, request.content)
    except LLMError as error:
        fix = "set AWS credentials or AWS_BEARER_TOKEN_BEDROCK, or replay a fixture with --replay"
        raise failures.Rejected(Diagnostic(str(error), fix=fix), None) from None
    missing = (pair for pair in added.items() if pair[0].lower() not in request.named)
    return replace(request, headers=[*request.headers, *missing])
