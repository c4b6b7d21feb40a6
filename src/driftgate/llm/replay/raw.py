"""What is kept of an HTTP request and its reply, which is never a credential."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote

from driftgate.clients.http import HttpReply, shown_url
from driftgate.core.redaction import MIN_SECRET_LENGTH, Redactor, looks_secret
from driftgate.core.values import Json, as_structure, content_id
from driftgate.llm.replay.turn import PROVIDER, RawReply, Turn
from driftgate.llm.turns import Request
from driftgate.llm.wires import wire_for

# Code for local servers passes words such as `not-needed`, which must not vanish from outputs.
_SHORTEST_KEY = 16
_LONGEST_TEXT_BODY = 1_000_000
_SIGNATURE = re.compile(r"x-(amz|goog)-.*|sig|signature|awsaccesskeyid", re.IGNORECASE)
_SIGNED_WITH = re.compile(r"expires|googleaccessid|policy|s[a-z]{1,4}", re.IGNORECASE)
# A field of JSON, a form, a URL or XML.
_CREDENTIAL = re.compile(
    r"""(?<![a-z_])(
        (?:access|refresh|id|session|security|auth|bearer|subject)?_?token|api_?key|password
        |client_?secret|(?:client_)?assertion|secret_?access_?key|sig|signature|credential
    )(?:\\?"\s*:\s*\\?"|=|>)([^\s"&<]{8,})""",
    re.IGNORECASE | re.VERBOSE,
)
_KEPT_HEADERS = re.compile(
    r"location|link|retry-after(-ms)?|x-should-retry|etag|content-range"
    r"|content-disposition|last-modified|x-total-count|x-amzn-errortype|x-amzn-bedrock-.*|mcp-session-id"
)


def without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def target_of(url: str, *, shortest_secret: int = 0) -> str:
    """Keep a URL's path and its query, without keys and signatures."""
    path = "/" + shown_url(url).partition("://")[2].partition("/")[2]
    pairs = [pair for pair in url.partition("#")[0].partition("?")[2].split("&") if pair]
    names = [unquote(pair.partition("=")[0]) for pair in pairs]
    is_signed = any(map(_SIGNATURE.fullmatch, names))
    query = "&".join(
        pair
        for pair, name in zip(pairs, names, strict=True)
        if not (looks_secret(name) and len(pair.partition("=")[2]) >= shortest_secret)
        and not (is_signed and (_SIGNATURE.fullmatch(name) or _SIGNED_WITH.fullmatch(name)))
    )
    return f"{path}?{query}" if query else path


def service_target_of(url: str) -> str:
    """Like `target_of`, but a short value, as in `?key=red`, is part of what is asked."""
    return target_of(url, shortest_secret=MIN_SECRET_LENGTH)


def body_of(content: bytes, headers: Mapping[str, str], *, keep_text: bool = False) -> Json:
    """Parse a call's JSON, or digest its upload without the random boundary."""
    body = as_structure(content.decode(errors="replace"))
    if not isinstance(body, str):
        return body
    boundary = headers.get("content-type", "").partition("boundary=")[2]
    if keep_text and not boundary and 0 < len(content) <= _LONGEST_TEXT_BODY:
        with suppress(UnicodeDecodeError):
            return content.decode()
    return content_id(content.replace(boundary.encode(), b"")) if content else None


def stored_reply(reply: HttpReply) -> RawReply:
    """Keep a reply with those of its headers that code reads and that hold no credential."""
    named = ((name.lower(), text) for name, text in reply.headers.items())
    kept = {name: text for name, text in named if _KEPT_HEADERS.fullmatch(name)}
    return RawReply.of(reply.status, reply.headers.get("Content-Type", ""), reply.body, kept)


def learn_from_headers(headers: Mapping[str, str], redactor: Redactor) -> None:
    """Teach the redactor the keys that a request carries."""
    for name, value in headers.items():
        is_key = len(value.removeprefix("Bearer ")) >= _SHORTEST_KEY and looks_secret(name)
        # A signature and an idempotency key are new for each request, and open nothing.
        if is_key and "idempotency" not in name.lower() and not value.startswith("AWS4-"):
            redactor.add(value, name.lower())


def learn_from_text(text: str, redactor: Redactor) -> None:
    """Teach the redactor the tokens, passwords and signatures in a URL or a service's body."""
    for name, value in _CREDENTIAL.findall(text):
        value = value.rstrip("\\").partition("\\u0026")[0]
        redactor.add(value, name.lower())
        redactor.add(unquote(value.replace("\\/", "/")), name.lower())


def described(turn: Turn) -> Request:
    """Give a turn's request with its messages, which an SDK's call keeps only in its body."""
    raw = turn.raw_request
    if raw is None or not turn.is_model_call or raw.api == PROVIDER or turn.request.messages:
        return turn.request
    wire = wire_for(raw.method, raw.path, raw.body)
    return wire.describe(raw.path, raw.body) if wire else turn.request
