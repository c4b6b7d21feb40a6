"""The calls of one try: which of them have a stored answer, and what is kept of each."""

import itertools
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from driftgate.core.copying import replace
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import Redactor, holds_mask
from driftgate.llm.gateway.ledger import Ledger
from driftgate.llm.gateway.metered import Metered, spending_of
from driftgate.llm.gateway.swaps import ModelSwaps
from driftgate.llm.replay.matching import Identity
from driftgate.llm.replay.recorder import Recorder
from driftgate.llm.replay.replayer import Replayer
from driftgate.llm.replay.reuser import Reuser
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
from driftgate.llm.turns import Request, Result
from driftgate.results.findings import Finding
from driftgate.results.spending import Spending

_MAX_FINDINGS = 20
_IMPORT_WAIT_S = 120


@dataclass(frozen=True)
class Sources:
    """What answers a run's calls in place of a model, and what keeps them."""

    replayer: Replayer | None = None
    recorder: Recorder | None = None
    reuser: Reuser | None = None
    volatile: tuple[str, ...] = ()
    services: Services = field(default_factory=Services)
    ledger: Ledger = field(default_factory=Ledger)
    swaps: ModelSwaps = field(default_factory=ModelSwaps)


@dataclass
class OpenCall:
    """A call that has begun. `turn` is its outcome, once it has one."""

    asked: Turn
    """The request as it is recorded."""
    described: Request
    """The request with its messages and tools, which an SDK's turn has only in its raw body."""
    origin: Origin
    node: str | None
    is_at_import: bool = False
    references: Sequence[str] = ()
    """The ids of earlier answers that the request names instead of repeating them."""
    turn: Turn | None = None
    caller: Caller = field(default_factory=Caller)
    request_hash: str = ""
    batch: int = 0
    """Calls of a node that overlap share a batch."""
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

    def __init__(self, reuser: Reuser | None) -> None:
        self.answers = reuser.for_try(NO_CASE, 1, 1) if reuser else None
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


class CallLog:
    """The calls of one try of one case. It looks each up, and keeps its outcome. Thread-safe."""

    def __init__(
        self,
        sources: Sources,
        imports: ImportCalls,
        redactor: Redactor,
        caller: Caller,
        sample: int | None,
        repeats: int | None,
        volatile: Sequence[str],
    ) -> None:
        self.calls: list[Metered] = []
        self.findings: list[Finding] = []
        self.rejection: Diagnostic | None = None
        self.stop: Diagnostic | None = None
        """Why --max-cost ends the run, whatever this try's verdict."""
        self.spending = Spending()
        self.live_checks: LiveChecks | None = None
        """In a replay: how the try came out before a secret was taken out of its answers."""
        self.got_masks = False
        """A replayed answer had a mask where the model's had a secret."""
        self.redactor = redactor
        self._sources, self._imports, self._caller, self._sample = sources, imports, caller, sample
        self._volatile = (*sources.volatile, *volatile)
        reuser, first_draw = sources.reuser, sample if sample == caller.attempt else None
        self._answers = reuser and reuser.for_try(
            caller.key, repeats or caller.attempt, repeats or first_draw
        )
        self._outcomes: list[_Outcome] = []
        self._lock = threading.RLock()
        self._begun, self._ranks = 0, itertools.count(1)
        self._in_flight: dict[str | None, list[OpenCall]] = defaultdict(list)
        self._batches: Counter[str | None] = Counter()
        self._waited_until: dict[str | None, float] = {}

    @property
    def is_live(self) -> bool:
        """Whether a model or a remote agent gave it a new answer. A replay says what it said."""
        return not all(each.reused for each in self._origins())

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

    def look_up(self, call: OpenCall) -> Turn | None:
        """Begin a call, and end it at once if it need not or must not be sent.

        A call that gets None here is sent, and then handed to `keep`.
        """
        sources, asked, identity = self._sources, call.asked, Identity.of(call.asked)
        call.request_hash = identity.hash
        if call.is_at_import:
            call.turn = self._imports.answer(call, identity.without(self._volatile).hash)
            if call.turn:
                return call.turn
        else:
            call.caller = replace(self._caller, node=call.node)
        with self._lock:
            self._take_place(call)
            reused = self._reused(call)
        if sources.replayer:
            found = sources.replayer.answer(
                call.caller, identity, self._volatile, call.origin.sample
            )
            return self._replay(call, found) if isinstance(found, Turn) else self._miss(call, found)
        if reused:
            return self.keep(call, reused)
        if asked.api != SERVICE and (refusal := sources.ledger.refusal):
            self.stop = refusal
            return self._end(call, replace(asked, error=refusal.message, error_kind="budget"))
        return None

    def keep(self, call: OpenCall, answered: Turn) -> Turn:
        """End a call with its outcome, and meter and record it. Only the first outcome counts."""
        sources = self._sources
        with self._lock:
            if call.turn:
                return answered
            turn = replace(
                answered,
                case=call.caller,
                origin=self._origin_of(call, answered),
                optional=answered.optional or call.is_at_import,
                waited_ms=answered.waited_ms if answered.case else self._share_of_wait(call),
                rank=0,
            )
            rank = (sources.replayer and answered.rank) or next(self._ranks)
            if sources.recorder:
                sources.recorder.record(turn, call.request_hash, call.batch, rank)
            if self._meter(call, turn, rank):
                assert turn.origin
                replayed, reused = sources.replayer is not None, turn.origin.reused
                spending = spending_of(turn.result.usage, replayed=replayed, reused=reused)
                sources.ledger.add(spending, f"a call to {turn.request.model or turn.origin.host}")
                self.spending += spending
            return self._end(call, turn)

    def add_finding(self, finding: Finding) -> None:
        if finding not in self.findings and len(self.findings) < _MAX_FINDINGS:
            self.findings.append(finding)

    def _origins(self) -> list[Origin]:
        return [each.origin for each in self._outcomes if each.api != SERVICE]

    def _take_place(self, call: OpenCall) -> None:
        """Number a call, and note the calls of its node that it overlaps."""
        node, sample = call.caller.node, 1 if call.is_at_import else self._sample
        call.origin = replace(call.origin, position=self._begun, sample=sample)
        self._begun += 1
        in_flight = self._in_flight[node]
        if not in_flight:
            self._batches[node] += 1
            self._waited_until[node] = time.monotonic()
        call.batch = self._batches[node]
        in_flight.append(call)
        for each in in_flight if len(in_flight) > 1 else ():
            each.origin = replace(each.origin, overlapped=True)

    def _reused(self, call: OpenCall) -> Turn | None:
        """Take an earlier run's answer to a call, or note in its origin why there is none."""
        answers = self._imports.answers if call.is_at_import else self._answers
        if not (answers and call.asked.is_model_call):
            return None
        found = answers.take(call.asked, call.origin, call.caller.node, call.references)
        if isinstance(found, Turn):
            return found
        call.origin = replace(call.origin, not_reused=found)
        return None

    def _replay(self, call: OpenCall, found: Turn) -> Turn:
        self.live_checks = found.live_checks or self.live_checks
        if self.live_checks:
            self.got_masks |= holds_mask((found.result, found.raw_reply))
        return self.keep(call, found)

    def _miss(self, call: OpenCall, finding: Finding) -> Turn:
        """End a call that the replay has no turn for."""
        self.add_finding(finding)
        what = finding.kind.removeprefix("llm_").replace("_", " ")
        error = f"{what}: {finding.diagnostic.message}"
        turn = replace(call.asked, error=error, case=call.caller, origin=call.origin)
        with self._lock:
            self._meter(call, turn, next(self._ranks))
        return self._end(call, turn)

    def _share_of_wait(self, call: OpenCall) -> int:
        """Give a live call that overlapped others the time since the last of them ended."""
        if not call.origin.overlapped or self._sources.replayer:
            return 0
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

    def _meter(self, call: OpenCall, turn: Turn, rank: int) -> bool:
        """Add a call to the try's own. Returns whether it counts as a call to a model."""
        if call.is_at_import:
            return turn.is_model_call
        self._outcomes.append(
            _Outcome(turn.api, turn.is_check, turn.origin or Origin(), turn.result, turn.raw_reply)
        )
        if turn.api in (AGENT, SERVICE):
            return False
        replayed = self._sources.replayer is not None
        metered = Metered.of(turn, call.described, call.request_hash, rank, replayed=replayed)
        if metered.job:  # a call that runs in the background is fetched until it has ended
            for at, earlier in enumerate(self.calls):
                if earlier.job == metered.job and earlier.unread:
                    self.calls[at] = replace(metered, model=earlier.model)
                    return not metered.unread
            if turn.raw_request and turn.raw_request.method == "GET":
                return False
        self.calls.append(metered)
        return not (metered.job and metered.unread)

    def _end(self, call: OpenCall, turn: Turn) -> Turn:
        call.turn = turn
        with self._lock:
            flying = self._in_flight[call.caller.node]
            flying[:] = [each for each in flying if each is not call]
        if call.ended:
            call.ended.set()
        return turn


def _is_usable(turn: Turn, call: OpenCall) -> bool:
    """Tell whether a check can use an answer. Reusing any other would repeat its error for days."""
    result = turn.result
    if turn.error or result.unread or result.job:
        return False
    if result.ending == "cut":
        return call.described.has_token_limit and not call.origin.judge
    return result.ending == "finished"
