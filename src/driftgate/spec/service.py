"""A suite's `service`: how its HTTP agent is started, asked and read."""

import re
import shlex
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import Field

from driftgate.core.diagnostics import Location
from driftgate.core.patterns import PatternError, compile_json_path
from driftgate.core.values import Json
from driftgate.spec.assertions import Text
from driftgate.spec.document import Document, Strict
from driftgate.spec.explain import KeyPath
from driftgate.spec.references import OutputUse, References, Template, map_references

SETTLE_S = 0.5
_TURN_VALUES = ("user", "messages", "ui_messages", "conversation_id", "slot")
_BARE_REFERENCE = re.compile(r"\$\{\s*(\w+)\s*\}")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0")
_WHAT_FILLS_A_REQUEST = (
    "a request takes ${turn.user}, ${turn.messages}, ${turn.ui_messages}, ${reply.PATH}, "
    "${conversation_id}, ${slot}, ${env.NAME}, and a case's input as ${user.NAME}"
)


class ServiceSpec(Strict):
    """How an HTTP agent is started, asked and read."""

    start: Text | None = Field(
        None, description="The command that starts it, once for each case that runs at once."
    )
    ready: Text | None = Field(
        None, description="A path that answers 2xx when it is up. Default: the port accepts."
    )
    settle: float = Field(
        SETTLE_S,
        ge=0,
        le=600,
        description="Seconds without a model call, after a reply, until its work counts as done.",
    )
    request: dict[str, Json] | list[Json] | None = Field(
        None, description="The JSON body of each turn. Default: the case's inputs."
    )
    output: Text | None = Field(
        None, description="The JSON path of the answer in the reply, or in each event of a stream."
    )
    tool_calls: Text | None = Field(
        None, description="Without `start`: the JSON path at which the reply lists its tool calls."
    )


@dataclass(frozen=True)
class Service:
    """The default is that of an HTTP agent without a `service`."""

    command: tuple[str, ...] = field(default=(), repr=False)
    """Empty if driftgate does not start it."""
    ready: str | None = None
    settle_s: float = SETTLE_S
    request: Json = field(default=None, repr=False)
    """For `fill`. Its references are case inputs, or have the scope `turn` or `reply`."""
    output: str | None = None
    tool_calls: str | None = None
    location: Location | None = None


def with_numbers(text: str, *, slot: int, port: int | None = None) -> str:
    """Fill in `${slot}` and `${port}`."""
    numbers = {"slot": slot, "port": port}
    return _BARE_REFERENCE.sub(lambda found: str(numbers.get(found[1]) or found[0]), text)


def has_free_port(url: str) -> bool:
    return "port" in _BARE_REFERENCE.findall(url)


def reply_path(written: str) -> str:
    """Give the JSON path that `${reply.PATH}` stands for."""
    return f"$.{written}"


def read_service(references: References, url: str) -> Service:
    """Read the `service` of a suite whose agent has this URL. Raises NoVerdict."""
    document = references.document
    spec = document.validate(ServiceSpec, document.data["service"], ("service",))
    for key, path in ("output", spec.output), ("tool_calls", spec.tool_calls):
        if path:
            _check_path(document, path, ("service", key))
    for key in "ready", "settle":
        if document.data["service"].get(key) is not None and not spec.start:
            raise document.refuse(f"`{key}` needs `start`", "service", key)
    if spec.ready and not spec.ready.startswith("/"):
        raise document.refuse("`ready` must be a path", "service", "ready", fix="write /health")
    if spec.start and spec.tool_calls:
        fix = "remove it: driftgate sees the model calls of a service that it starts"
        raise document.refuse("`tool_calls` is for a service without `start`", "service", fix=fix)
    return Service(
        _command(references, spec.start, url) if spec.start else (),
        spec.ready,
        spec.settle,
        _request(references, spec.request),
        spec.output,
        spec.tool_calls,
        document.locate("service", "start") if spec.start else document.locate("service"),
    )


def _command(references: References, written: str, url: str) -> tuple[str, ...]:
    document, where = references.document, ("service", "start")
    try:
        words = [references.template(word, where, []) for word in shlex.split(written)]
    except ValueError as error:
        raise document.refuse(f"the command cannot be read: {error}".lower(), *where) from None
    unknown = set(_BARE_REFERENCE.findall(written)) - {"port", "slot"}
    if unknown or any(isinstance(word, Template) for word in words):
        message = "a command takes only ${port}, ${slot} and ${env.NAME}"
        raise document.refuse(message, *where, fix="one service answers many cases")
    if not words or "=" in words[0] or {"&&", "|", ";", ">"}.intersection(words):
        fix = "write `env NAME=VALUE COMMAND`, or `sh -c '...'` for more than one command"
        raise document.refuse("`start` must name a program, since no shell runs", *where, fix=fix)
    if not _LOOPBACK.fullmatch(urlsplit(with_numbers(url, slot=1, port=1)).hostname or ""):
        message = "the agent's URL is not on this machine, where `start` runs the service"
        raise document.refuse(message, "agent", fix="write http://127.0.0.1:${port}/PATH")
    if has_free_port(written) and not has_free_port(url):
        message = "`start` has ${port}, and the agent's URL does not"
        raise document.refuse(message, "agent", fix="write http://127.0.0.1:${port}/PATH")
    return tuple(words)


def _request(references: References, written: Json) -> Json:
    document, where = references.document, ("service", "request")
    scoped = map_references(written, where, lambda text, _: _BARE_REFERENCE.sub(_of_turn, text))
    uses: list[OutputUse] = []
    request = references.template(scoped, where, uses)
    for reference, at in uses:
        if reference.node == "reply":
            _check_path(document, reply_path(reference.output), at)
        elif reference.node != "turn" or reference.output not in _TURN_VALUES:
            name = f"{reference.node}.{reference.output}".removeprefix("turn.")
            raise document.refuse(f"unknown reference to {name}", *at, fix=_WHAT_FILLS_A_REQUEST)
    return request


def _of_turn(bare: re.Match[str]) -> str:
    return f"${{turn.{bare[1]}}}"


def _check_path(document: Document, path: str, where: KeyPath) -> None:
    try:
        compile_json_path(path)
    except PatternError as error:
        raise document.refuse(str(error), *where) from error
