"""A recorded call: who made it, what it asked, and what came of it."""

import base64
from dataclasses import dataclass, field
from typing import Literal

from driftgate.core.values import Json
from driftgate.llm.turns import LLMError, Request, Result, StreamEvent
from driftgate.results.attempt import AssertStatus
from driftgate.results.snapshot import CaseKey, Metric

AGENT, SERVICE, PROVIDER = "agent", "service", "provider"
"""The `api` of a call that no wire reads: to a remote agent, a recorded host, or a provider."""
NO_CASE = CaseKey("", "")
"""The caller while a module is imported."""
TOO_LARGE = "too_large"
"""The `error_kind` of a service's reply that reached the code, and was too large to keep."""
CHECK_NODE = "python check"
"""The node that the calls of a `python` assert are filed under."""
LONGEST_TIMEOUT_S = 600.0
"""The SDKs' default, which any longer time-out counts as."""

NotReused = Literal[
    "", "none_stored", "retry", "differs", "order", "age", "timeout", "state", "host", "unusable"
]


@dataclass(frozen=True)
class Caller:
    """Who made a call."""

    suite: str = ""
    id: str = ""
    attempt: int = 1
    node: str | None = None
    file: str = ""
    """The suite's. A recording drops the turns of a suite that is no longer there."""

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.suite, self.id)


@dataclass(frozen=True)
class RawRequest:
    api: str = ""
    """A wire's `api`, or one of the three above."""
    method: str = ""
    path: str = ""
    """Without the base URL."""
    body: Json = None
    host: str = ""
    """Of a service, with its port."""


@dataclass(frozen=True)
class RawReply:
    status: int = 200
    content_type: str = ""
    body: str = ""
    base64: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    """In lower case."""

    @classmethod
    def of(
        cls, status: int, content_type: str, content: bytes, headers: dict[str, str] | None = None
    ) -> "RawReply":
        try:
            body, encoded = content.decode(), False
        except UnicodeDecodeError:
            body, encoded = base64.b64encode(content).decode(), True
        return cls(status, content_type, body, encoded, headers or {})

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.body) if self.base64 else self.body.encode(errors="replace")

    @property
    def sendable_headers(self) -> list[tuple[str, str]]:
        """Its headers and its type, but for any that an edited fixture has made invalid."""
        every = {**self.headers, "content-type": self.content_type}.items()
        return [pair for pair in every if (text := "".join(pair)).isascii() and text.isprintable()]


@dataclass(frozen=True)
class Origin:
    """What reuse and cause need to know of a call. It differs from run to run, so only bundles
    and stores keep it."""

    position: int = 0
    """Among the calls of its try, in the order that they began."""
    sample: int | None = None
    judge: bool = False
    overlapped: bool = False
    """Another call of its node was in flight, so their order means nothing."""
    host: str = ""
    features: str = ""
    """The headers that may shape the answer."""
    timeout_s: float = LONGEST_TIMEOUT_S
    """How long the client would wait for the answer."""
    reuse_key: str = ""
    """A digest of all that a call must have in common to get this answer. Empty: none may."""
    answered_at: int = 0
    """When a model first gave the answer, in seconds since 1970."""
    reused: bool = False
    passed_before: bool = False
    """It is reused, from a sample that passed."""
    not_reused: NotReused = ""
    """Why it went to the model in a run that reuses answers."""


@dataclass(frozen=True)
class LiveAssert:
    """How an assert came out on an answer that still held its secret."""

    written: str = ""
    """The assert as JSON, redacted."""
    status: AssertStatus = "failed"
    reason: str = ""


@dataclass(frozen=True)
class LiveChecks:
    """How a try came out, before a secret was taken out of its answers."""

    evidence: str = ""
    """A digest of its redacted outputs and tool calls."""
    asserts: tuple[LiveAssert, ...] = ()
    passed: bool = False
    metrics: tuple[Metric, ...] = ()


@dataclass(frozen=True)
class Turn:
    """A call and its outcome. The fields after `error` are ours, and are written only when set."""

    request: Request = field(default_factory=Request)
    result: Result = field(default_factory=Result)
    stream_events: tuple[StreamEvent, ...] = ()
    error: str = ""
    error_kind: str = ""
    error_status: int | None = None
    case: Caller | None = None
    raw_request: RawRequest | None = None
    """When set, this is what a call must match, and `request` only describes it."""
    raw_reply: RawReply | None = None
    optional: bool = False
    """Whether the call is made depends on the baseline, so it may be left over."""
    redacted: bool = False
    """The request held a secret."""
    key_variables: tuple[str, ...] = ()
    """The names of the variables whose values authorised the request."""
    rank: int = 0
    """Among the calls of its try, in the order that they ended, from 1. It is kept only where a
    call failed, since a check then asks which was last."""
    waited_ms: int = 0
    """Of a call that overlapped others: its share of the time that they took together."""
    sdk_may_retry: bool = False
    """It failed, and the SDK was left to try again as it saw fit."""
    live_checks: LiveChecks | None = None
    origin: Origin | None = None

    @property
    def api(self) -> str:
        return self.raw_request.api if self.raw_request else ""

    @property
    def is_model_call(self) -> bool:
        return self.api not in (AGENT, SERVICE)

    @property
    def key(self) -> CaseKey:
        """Its case's, which is NO_CASE in a fixture without cases too."""
        return self.case.key if self.case else NO_CASE

    @property
    def node(self) -> str | None:
        return self.case.node if self.case else None

    @property
    def is_check(self) -> bool:
        """Whether a judge or a check made the call, and not the agent."""
        return bool(self.origin and self.origin.judge) or self.node == CHECK_NODE

    @property
    def failure(self) -> LLMError:
        """Its error, or that of a turn which lacks the reply that its caller needs."""
        message = self.error or "the recorded turn has no RawReply; record it again"
        return LLMError(self.error_kind or "provider", message, self.error_status)

    @property
    def met_outage(self) -> bool:
        """Whether it failed for a reason that was not in its request."""
        status = self.error_status or (self.raw_reply.status if self.raw_reply else 200)
        if status in (401, 402, 403, 408, 429) or status >= 500:
            return bool(self.error) or status >= 408
        return self.error_kind in ("network", "deadline", "rate_limit", "auth", "provider")
