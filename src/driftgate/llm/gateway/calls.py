"""The calls of one try: who answers each, and what is kept of it."""

import itertools
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import Redactor, holds_mask
from driftgate.llm.failures import Rejected
from driftgate.llm.gateway.metered import Metered, spending_of
from driftgate.llm.replay.matching import Identity
from driftgate.llm.replay.recorder import Recorder
from driftgate.llm.replay.services import Services
from driftgate.llm.replay.turn import (
    AGENT,
    NO_CASE,
    SERVICE,
    Caller,
    LiveChecks,
    Origin,
    RawReply,
    Turn,
)
from driftgate.llm.spending import Ledger
from driftgate.llm.turns import LLMError, Result
from driftgate.results.findings import Finding
from driftgate.results.spending import Spending

if TYPE_CHECKING:
    from driftgate.llm.replay.replayer import Replayer
    from driftgate.llm.replay.reuser import Reuser

_MAX_FINDINGS = 20
_IMPORT_WAIT_S = 120


@dataclass(frozen=True)
class Sources:
    """What answers a run's calls in place of a model, and what keeps them."""

    replayer: "Replayer | None" = None
    recorder: Recorder | None = None
    reuser: "Reuser | None" = None
    reuses_any_host: bool = True
    """Else only the public hosts of known providers."""
    volatile: tuple[str, ...] = ()
    services: Services = field(default_factory=Services)
    ledger: Ledger = field(default_factory=Ledger)


@dataclass
class OpenCall:
    """A call that has begun. `turn` is its outcome, once it has one."""

    asked: Turn
    request_hash: str
    caller: Caller
    origin: Origin
    wave: int = 0
    turn: Turn | None = None
    ended: threading.Event | None = None
    """Of a call made at import, which other workers wait for."""


class _Outcome(NamedTuple):
    api: str
    is_check: bool
    origin: Origin
    result: Result
    reply: RawReply | None


class ImportCalls:
    """The calls made while modules are imported. The first answer serves every worker."""

    def __init__(self, reuser: "Reuser | None") -> None:
        self.answers = reuser.for_sample(NO_CASE, 1) if reuser else None
        self._calls: dict[str, OpenCall] = {}
        self._lock = threading.Lock()

    def answer(self, call: OpenCall, name: str) -> Turn | None:
        """Return the answer that an equal call got, or None if this one is to get it."""
        call.ended = threading.Event()
        while True:
            with self._lock:
                first = self._calls.get(name)
                if first is None or (first.turn and first.turn.error):
                    self._calls[name] = call
                    return None
            assert first.ended
            if not first.ended.wait(_IMPORT_WAIT_S):
                return None
            if first.turn and not first.turn.error:
                return first.turn


class Calls:
    """The calls of one try of one case. Thread-safe."""

    def __init__(
        self,
        sources: Sources,
        imports: ImportCalls,
        redactor: Redactor,
        caller: Caller,
        sample: int | None,
        volatile: Sequence[str],
    ) -> None:
        self.calls: list[Metered] = []
        self.findings: list[Finding] = []
        self.rejection: Diagnostic | None = None
        self.stop: Diagnostic | None = None
        """Why the run must end, whatever this try's verdict."""
        self.spending = Spending()
        self.live_checks: LiveChecks | None = None
        """In a replay: how the try came out before a secret was taken out of its answers."""
        self.got_masks = False
        """A replayed answer had a mask where the model's had a secret."""
        self.redactor = redactor
        self._sources, self._imports, self._caller, self._sample = sources, imports, caller, sample
        self._volatile = (*sources.volatile, *volatile)
        reuser = sources.reuser if sample == caller.attempt else None  # a redraw goes live
        self._answers = reuser.for_sample(caller.key, caller.attempt) if reuser else None
        self._outcomes: list[_Outcome] = []
        self._lock = threading.Lock()
        self._begun, self._ranks = 0, itertools.count(1)
        self._in_flight: dict[str | None, list[OpenCall]] = defaultdict(list)
        self._waves: Counter[str | None] = Counter()
        self._waited_until: dict[str | None, float] = {}

    @property
    def wholly_reused(self) -> bool:
        """Whether it asked a model, and no model or remote agent gave it a new answer."""
        origins = self._origins()
        return bool(origins) and not self.findings and all(each.reused for each in origins)

    @property
    def passed_before(self) -> bool | None:
        """Whether it passed on these very answers in an earlier run. None if any is new."""
        return all(each.passed_before for each in self._origins()) if self.wholly_reused else None

    @property
    def agent_passed_before(self) -> bool:
        """Whether it passed on the very answers that its agent got, whatever its checks got."""
        own = [each.origin for each in self._outcomes if each.api != SERVICE and not each.is_check]
        return bool(own) and not self.findings and all(each.passed_before for each in own)

    @property
    def answers_held_secret(self) -> bool:
        answers = [(each.result, each.reply) for each in self._outcomes]
        return self.redactor.apply(answers) is not answers

    def record_checks(self, checks: LiveChecks) -> None:
        """Keep how this try came out, for replays that will not have its secrets."""
        if recorder := self._sources.recorder:
            recorder.record_checks(self._caller, checks)

    def _origins(self) -> list[Origin]:
        return [each.origin for each in self._outcomes if each.api != SERVICE]

    def _open(
        self,
        asked: Turn,
        node: str | None,
        origin: Origin,
        *,
        may_reuse: bool = False,
        importing: bool = False,
    ) -> OpenCall:
        """Begin a call. If it comes back without a turn, send it and then `_close` it."""
        identity = Identity.of(asked)
        caller = Caller() if importing else replace(self._caller, node=node)
        call = OpenCall(asked, identity.hash, caller, origin)
        if importing:
            call.turn = self._imports.answer(call, identity.without(self._volatile).hash)
            if call.turn:
                return call
        with self._lock:
            sample, self._begun = 1 if importing else self._sample, self._begun + 1
            call.origin = replace(origin, position=self._begun - 1, sample=sample)
            others = self._in_flight[caller.node]
            if not others:
                self._waves[caller.node] += 1
                self._waited_until[caller.node] = time.monotonic()
            call.wave = self._waves[caller.node]
            others.append(call)
            for each in others if len(others) > 1 else ():
                each.origin = replace(each.origin, overlapped=True)
            answers, reused = self._imports.answers if importing else self._answers, None
            if answers and asked.is_model_call:
                key = origin.reuse_key if may_reuse else ""
                reused = answers.take(key, caller.node, origin.judge)
        if replayer := self._sources.replayer:
            self._replay(call, replayer.answer(caller, identity, self._volatile, sample))
        elif reused:
            self._close(call, reused)
        elif asked.api != SERVICE and (refusal := self._sources.ledger.refusal):
            self.stop = refusal
            self._end(call, replace(asked, error=refusal.message, error_kind="budget"))
        return call

    def _replay(self, call: OpenCall, found: Turn | Finding) -> None:
        """End a call with its recorded turn, or with the finding that there is none."""
        if isinstance(found, Turn):
            self.live_checks = found.live_checks or self.live_checks
            if self.live_checks:
                self.got_masks |= holds_mask((found.result, found.raw_reply))
            self._close(call, replace(found, result=found.result.without_thinking()))
            return
        self._add_finding(found)
        what = found.kind.removeprefix("llm_").replace("_", " ")
        error = f"{what}: {found.diagnostic.message}"
        turn = replace(call.asked, error=error, case=call.caller, origin=call.origin)
        self._meter(call, replace(turn, rank=next(self._ranks)))
        self._end(call, turn)

    def _add_finding(self, finding: Finding) -> None:
        if finding not in self.findings and len(self.findings) < _MAX_FINDINGS:
            self.findings.append(finding)

    def _fail(self, call: OpenCall, error: LLMError, turn: Turn | None = None) -> None:
        if isinstance(error, Rejected):
            self.rejection = self.redactor.apply(error.diagnostic)
        message, kind, status = self.redactor.text(str(error)), error.kind, error.status
        self._close(
            call, replace(turn or call.asked, error=message, error_kind=kind, error_status=status)
        )

    def _close(self, call: OpenCall, answered: Turn) -> None:
        """End a call with its answer, and meter and record it."""
        sources, importing = self._sources, call.caller.key == NO_CASE
        turn = replace(
            answered,
            case=call.caller,
            origin=self._origin_of(call, answered),
            optional=answered.optional or importing,
            waited_ms=answered.waited_ms if answered.case else self._share_of_wait(call),
            rank=(sources.replayer and answered.rank) or next(self._ranks),
        )
        if sources.recorder:
            sources.recorder.record(turn, call.request_hash, call.wave)
        if self._meter(call, turn):
            assert turn.origin
            replayed, reused = sources.replayer is not None, turn.origin.reused
            spending = spending_of(turn.result.usage, replayed=replayed, reused=reused)
            sources.ledger.add(spending, f"a call to {turn.request.model or turn.origin.host}")
            with self._lock:
                self.spending += spending
        self._end(call, turn)

    def _share_of_wait(self, call: OpenCall) -> int:
        """Give a live call that overlapped others the time since the last of them ended."""
        if not call.origin.overlapped or self._sources.replayer:
            return 0
        with self._lock:
            since, now = self._waited_until[call.caller.node], time.monotonic()
            self._waited_until[call.caller.node] = now
        return max(round((now - since) * 1000), 1)

    def _origin_of(self, call: OpenCall, turn: Turn) -> Origin:
        """Say where an answer came from. It keeps a `reuse_key` only if it may be reused."""
        own = call.origin
        if earlier := turn.origin:
            # A replayed answer is not one that this run's model gave, so it is never stored as one.
            key = "" if self._sources.replayer else earlier.reuse_key
            return replace(earlier, position=own.position, sample=own.sample, reuse_key=key)
        key = own.reuse_key if _is_usable(turn, call) and not self._sources.replayer else ""
        return replace(own, reuse_key=key, answered_at=int(time.time()))

    def _meter(self, call: OpenCall, turn: Turn) -> bool:
        """Add a call to the try's own. Returns whether it counts as a call to a model."""
        if call.caller.key == NO_CASE:
            return turn.is_model_call
        self._outcomes.append(
            _Outcome(turn.api, turn.is_check, turn.origin or Origin(), turn.result, turn.raw_reply)
        )
        if turn.api in (AGENT, SERVICE):
            return False
        replayed = self._sources.replayer is not None
        metered = Metered.of(turn, call.asked.request, call.request_hash, replayed=replayed)
        with self._lock:
            if metered.job:  # a call that runs in the background is fetched until it has ended
                for at, earlier in enumerate(self.calls):
                    if earlier.job == metered.job and earlier.unread:
                        self.calls[at] = replace(metered, model=earlier.model)
                        return not metered.unread
                if turn.raw_request and turn.raw_request.method == "GET":
                    return False
            self.calls.append(metered)
        return not (metered.job and metered.unread)

    def _end(self, call: OpenCall, turn: Turn) -> None:
        call.turn = turn
        with self._lock:
            flying = self._in_flight[call.caller.node]
            flying[:] = [each for each in flying if each is not call]
        if call.ended:
            call.ended.set()


def _is_usable(turn: Turn, call: OpenCall) -> bool:
    """Tell whether a check can use an answer. Reusing any other would repeat its error for days."""
    result = turn.result
    if turn.error or result.unread or result.job:
        return False
    if result.ending == "cut":
        return call.asked.request.has_token_limit and not call.origin.judge
    return result.ending == "finished"
