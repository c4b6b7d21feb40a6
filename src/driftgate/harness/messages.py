"""Every message between a worker and driftgate. Each travels as one line of JSON."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T", bound=type)

_TYPES: dict[str, Any] = {}


def message(kind: T) -> T:
    """Declare a named tuple as a message. A field holds JSON, or one other message."""
    _TYPES[kind.__name__] = kind
    return kind


def encode(value: Any) -> bytes:
    return json.dumps(_packed(value)).encode() + b"\n"


def decode(line: bytes | bytearray) -> Any:
    """Raises ValueError for a line that is no message."""
    try:
        return _unpacked(*json.loads(line))
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError("not a message") from error


def _packed(value: Any) -> list[Any]:
    # Inner messages travel apart from the JSON fields, so a user's value is never taken for one.
    fields = value._asdict()
    inner = [name for name, field in fields.items() if type(field).__name__ in _TYPES]
    packed = {name: _packed(fields.pop(name)) for name in inner}
    return [type(value).__name__, fields, packed]


def _unpacked(kind: str, fields: dict[str, Any], inner: dict[str, Any]) -> Any:
    return _TYPES[kind](**fields, **{name: _unpacked(*each) for name, each in inner.items()})


# Jobs, from driftgate. A worker runs one at a time, and ends each with an `Outcome`.


@message
class Start(NamedTuple):
    """The first message to a new interpreter. It has no outcome."""

    capture: dict[str, Any]
    """The settings of `harness/capture`."""
    variables: dict[str, str]


@message
class Job(NamedTuple):
    work: Prepare | Call | Check | Describe | SetUp | ReadState | TearDown | RunBlock
    slot: int | None
    """For `DRIFTGATE_SLOT`."""


@message
class Target(NamedTuple):
    """Something in the user's code."""

    kind: str
    """`function`, or the framework whose agent it is: `langchain`, `crewai` or `autogen`."""
    name: str
    """`module:function` or `package.module.object`."""
    folder: str
    """Searched before the working directory. Several are joined by NUL."""


@message
class Prepare(NamedTuple):
    """Import a target. The value says why the worker cannot be forked, or is None."""

    target: Target
    functions: list[str]
    """What else the try will call. One that cannot be imported fails only when it is called."""
    checks: list[str]
    may_fork: bool


@message
class Call(NamedTuple):
    """Call an agent or a tool. The value is its output."""

    target: Target
    arguments: Any
    optional: dict[str, Any]
    """More arguments, for a function that names them."""
    spare: list[str]
    """Those of `arguments` that are dropped if the function does not take them."""
    max_bytes: int


@message
class Check(NamedTuple):
    """Call a Python check with the arguments that it names. The value is a `Checked`."""

    target: Target
    offered: dict[str, Any]


@message
class Describe(NamedTuple):
    """Describe a function as a tool. The value has its `name`, `description` and `parameters`."""

    target: Target


@message
class SetUp(NamedTuple):
    """Run a suite's `setup` up to its `yield`. The value says whether it has one."""

    target: Target
    offered: dict[str, Any]


@message
class ReadState(NamedTuple):
    """Call a suite's `state`. The value is what it returns."""

    target: Target
    offered: dict[str, Any]
    max_bytes: int


@message
class TearDown(NamedTuple):
    """Run what follows the `yield` of the last `SetUp`."""


@message
class RunBlock(NamedTuple):
    """Run one block of a script. The value is its journal."""

    path: str
    names: list[str]
    position: int
    max_bytes: int
    grace_s: float


# Results, from a worker.


@message
class Fault(NamedTuple):
    """An exception, with the innermost line of the user's code that it passed."""

    message: str
    path: str | None
    line: int | None
    fix: str | None
    kind: str
    """The name of its class."""
    was_refused: bool = False
    """A refused connection led to it."""


@message
class Outcome(NamedTuple):
    value: Any = None
    fault: Fault | None = None
    latency_ms: int = 0
    reusable: bool = True
    """False once a job has left something behind that another try must not meet."""


@message
class Checked(NamedTuple):
    result: bool | float
    took: list[str]
    """The arguments that the check named."""
    failed_assert: Fault | None = None


@message
class VariableSet(NamedTuple):
    """User code set an environment variable, which may be a secret. Sent at any time."""

    name: str
    value: str


# Forking. A prepared worker that can be forked takes only these.


@message
class Fork(NamedTuple):
    """Comes with two descriptors: the fork's connection and its output."""

    proxy: str
    group: int


@message
class Forked(NamedTuple):
    pid: int | None
    """None if it is no longer safe to fork."""


@message
class Poll(NamedTuple):
    pid: int


@message
class Polled(NamedTuple):
    exit_code: int | None


# Questions, from a running block.


@message
class Question(NamedTuple):
    id: int
    asked: CountCalls | ReadUsage | AskModel


@message
class CountCalls(NamedTuple):
    """How many model calls the block has made."""


@message
class ReadUsage(NamedTuple):
    """The totals of `ev.usage()`."""


@message
class AskModel(NamedTuple):
    options: dict[str, Any]
    judge: bool


@message
class Answer(NamedTuple):
    id: int
    value: Any
    is_event: bool = False
    """It is one event of a stream, and more follows."""


# The HTTP hooks of `harness/capture`, which ask over connections of their own.
# Each of these messages is followed by some bytes, such as a request's body.


def with_bytes(value: Any, content: bytes) -> bytes:
    return b"%d %b%b" % (len(content), encode(value), content)


def read_with_bytes(file: Any) -> tuple[Any, bytes]:
    """Raises ConnectionError if the other end has gone."""
    size, _, line = file.readline().partition(b" ")
    if not line.endswith(b"\n") or len(content := file.read(int(size))) < int(size):
        raise ConnectionError("the connection between driftgate and its worker has closed")
    return decode(line), content


@message
class Importing(NamedTuple):
    """User code has begun or ended an import, whose calls belong to no case."""

    now: bool


@message
class Hooked(NamedTuple):
    """An HTTP library was imported, so a model call is likely."""


@message
class IsCalling(NamedTuple):
    """Whether a call of this job is still in flight."""


@message
class Watches(NamedTuple):
    """Whether a request may be the gateway's. If not, its host is noted."""

    method: str
    url: str


@message
class Connects(NamedTuple):
    """Whether a connection that no hook accounts for may be made."""

    host: str


@message
class RealBase(NamedTuple):
    """The server's base URL and the proxy's, for a URL at the proxy."""

    url: str


@message
class Said(NamedTuple):
    """The answer to any of those."""

    value: Any


# One call keeps one connection. The hook says `Begin`. While the answer is `Send`, it sends and
# says what came of that. The last answer is `NotOurs`, `Reply`, `Raise` or a stream's last `Pass`.


@message
class Begin(NamedTuple):
    method: str
    url: str
    headers: list[tuple[str, str]]
    timeout_s: float | None


@message
class NotOurs(NamedTuple):
    """Send the request untouched."""


@message
class Send(NamedTuple):
    """Wait, then send this. Without bytes, the body is the one that came with `Begin`."""

    url: str
    headers: list[tuple[str, str]]
    wait_s: float


@message
class Replied(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    latency_ms: int


@message
class Broke(NamedTuple):
    fault: str
    """`refused`, `dropped`, `tls`, `timeout` or `cancelled`."""
    detail: str


@message
class Streaming(NamedTuple):
    """The head of a reply that comes in pieces. `Piece`s follow, and then `Ended` or `Broke`."""

    status: int
    headers: list[tuple[str, str]]


@message
class Follow(NamedTuple):
    to_the_end: bool
    """Read the rest of the stream, even if the caller leaves it."""


@message
class Piece(NamedTuple):
    """A piece of a stream."""


@message
class Ended(NamedTuple):
    """The stream has ended, or the caller has left it."""


@message
class Pass(NamedTuple):
    """Give these bytes to the caller."""

    is_followed: bool
    """Else driftgate wants no more of the stream."""


@message
class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]


@message
class Raise(NamedTuple):
    """Raise the library's own exception for a request that got no reply."""

    message: str
    timed_out: bool
