"""Which of a provider's refusals to wait out, and how to word the rest."""

import re
from contextlib import suppress

from driftgate.clients.http import HttpReply, retry_after, shown_url
from driftgate.clients.retries import BUSY_STATUSES, backoff
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import Redactor
from driftgate.core.values import as_structure
from driftgate.core.wording import clip
from driftgate.llm.providers import Route
from driftgate.llm.turns import LLMError
from driftgate.llm.wires.common import error_text
from driftgate.llm.wires.wire import WRONG_SHAPE, Wire

# If a third of the calls are turned away, one run of 1,000 calls in 40,000 loses a call.
TRIES = 16
_TRIES_WHEN_BROKEN = 5
# With jitter, the waits of all the tries still outlast a quota's minute.
_LONGEST_WAIT_S = 15.0
_QUOTED_CHARACTERS = 400

_REPORTED_ERROR = re.compile(rb'"error"\s*:\s*[{"]|"type"\s*:\s*"error"|:exception-type')
_RETRY_DELAY = re.compile(rb'"retryDelay\\?"\s*:\s*\\?"(\d{1,9}(?:\.\d+)?)s')
# Gemini and xAI answer a wrong key with 400.
_WRONG_KEY = re.compile(
    r"API key (not valid|expired|not found)|Please pass a valid API key"
    r"|(Incorrect|Invalid) API key",
    re.I,
)
_NO_CREDIT = re.compile(r"Your credit balance is too low|You have reached your specified .*limits")
# A 403 for what one request says.
_MODERATED = re.compile(
    rb"moderation|flagged|guardrail|content[ _](policy|filter)|usage guidelines|request blocked",
    re.I,
)


class Rejected(LLMError):
    """A refusal of the key, which every other call would meet too."""

    def __init__(self, diagnostic: Diagnostic, status: int | None, kind: str = "auth") -> None:
        super().__init__(kind, f"{diagnostic.message}; {diagnostic.fix}", status)
        self.diagnostic = diagnostic


class RetryRule:
    """Gives the seconds to wait after each reply to one call, or None if the reply stands.

    A busy provider recovers, so it gets more tries than a broken one.
    """

    def __init__(self, wire: Wire | None) -> None:
        self._wire = wire
        self._busy = 0
        self._broken = 0

    def __call__(self, reply: HttpReply) -> float | None:
        status = self._status_inside(reply) if reply.ok else reply.status
        advice = reply.headers.get("x-should-retry")
        if status < 400 or advice == "false" or _out_of_credit(reply):
            return None
        if status in BUSY_STATUSES:
            self._busy += 1
            usual = backoff(self._busy, 0.1, _LONGEST_WAIT_S)
        elif advice == "true" or status in (408, 409) or (status >= 500 and status != 501):
            self._broken += 1
            if self._broken == _TRIES_WHEN_BROKEN:
                return None
            usual = backoff(self._broken, 0.2, 2.0)
        else:
            return None
        if (asked := retry_after(reply)) is not None:
            return asked
        # Gemini gives its wait in the body, rounded down.
        delay = _RETRY_DELAY.search(reply.body)
        return float(delay[1]) + usual if delay else usual

    def _status_inside(self, reply: HttpReply) -> int:
        """Give the status of an error that came after the headers had said 200."""
        if self._wire and may_report_an_error(reply.body):
            try:
                with suppress(*WRONG_SHAPE):
                    self._wire.read_reply(reply)
            except LLMError as error:
                return error.status or reply.status
        return reply.status


def may_report_an_error(content: bytes) -> bool:
    """Say, without parsing it, whether a successful reply may hold an error."""
    return bool(_REPORTED_ERROR.search(content))


def may_refuse_a_schema(reply: HttpReply) -> bool:
    """Say whether a request may have failed for its `response_format`. Servers word that freely."""
    if reply.status in (400, 404, 422, 501):
        return not _rejects_key(reply) and not _out_of_credit(reply)
    return reply.status == 500 and bool(re.search(rb"response_format|schema|grammar", reply.body))


def missing_key(route: Route, status: int | None = None) -> Rejected:
    message = f"{shown_url(route.base_url)} needs an API key, and {route.key_source} is not set"
    return Rejected(Diagnostic(message, fix="set it, or replay a fixture with --replay"), status)


def refusal(route: Route, reply: HttpReply, redactor: Redactor) -> LLMError:
    """Turn a reply that is no success into the error that a user reads."""
    server, status = shown_url(route.base_url), reply.status
    if _rejects_key(reply):
        if route.key is None and route.aws is None:
            return missing_key(route, status)
        # The provider's own words are left out of a 401, because they quote part of the key.
        why = f": {quote(reply, redactor)}" if status == 403 else ""
        message = f"{server} rejected the key in {route.key_source} (HTTP {status}{why})"
        return Rejected(Diagnostic(message, fix="check the key and what it may use"), status)
    if _out_of_credit(reply):
        message = f"{server} says that the key in {route.key_source} has no credit left"
        return Rejected(
            Diagnostic(message, fix="check the account's billing"), status, "rate_limit"
        )
    kind = "rate_limit" if status == 429 else "request" if 400 <= status < 500 else "provider"
    return LLMError(kind, f"{server} answered HTTP {status}: {quote(reply, redactor)}", status)


def quote(reply: HttpReply, redactor: Redactor) -> str:
    """Give a provider's own words for an error, redacted and on one short line."""
    return clip(" ".join(redactor.text(_said(reply)).split()), _QUOTED_CHARACTERS) or "no body"


def _said(reply: HttpReply) -> str:
    return error_text(as_structure(reply.text))


def _rejects_key(reply: HttpReply) -> bool:
    if reply.status == 400:
        return bool(_WRONG_KEY.match(_said(reply))) or b'"API_KEY_INVALID"' in reply.body
    return reply.status == 401 or (reply.status == 403 and not _MODERATED.search(reply.body))


def _out_of_credit(reply: HttpReply) -> bool:
    if reply.status == 400:
        return bool(_NO_CREDIT.match(_said(reply)))
    return reply.status == 402 or (reply.status == 429 and b"insufficient_quota" in reply.body)
