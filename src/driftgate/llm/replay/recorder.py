"""Keeping a run's calls, without their secrets, for a fixture."""

import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from driftgate.core.redaction import Redactor, holds_mask
from driftgate.llm.replay.matching import Identity, filling, unmasked
from driftgate.llm.replay.parts import SharedParts, map_parts
from driftgate.llm.replay.turn import AGENT, Caller, LiveChecks, RawReply, Turn
from driftgate.llm.streams import is_stream, redact_service_stream, redact_stream
from driftgate.results.snapshot import CaseKey

_SHORTEST_UNGUESSABLE = 16


class _Place(NamedTuple):
    """Where a turn stands among its case's. Calls that overlapped are sorted by their request."""

    attempt: int
    has_no_node: bool
    node: str
    batch: int
    request_hash: str
    position: int


@dataclass
class _Kept:
    place: _Place
    rank: int
    turn: Turn
    is_clean: bool = False


class Recorder:
    """Collects turns, and gives a case's back in an order that no scheduling changes.

    Turns are redacted when they are first read, by when all of the run's secrets are known.
    """

    def __init__(self, redactor: Redactor) -> None:
        self.parts = SharedParts()
        self._redactor = redactor
        self._kept: dict[CaseKey, list[_Kept]] = defaultdict(list)
        self._clean_parts: dict[int, tuple[Any, Any]] = {}
        self._lock = threading.Lock()

    def record(self, turn: Turn, request_hash: str, batch: int, rank: int) -> None:
        """Keep a turn. The calls of a node that overlapped share a `batch`."""
        assert turn.case and turn.origin
        case, position = turn.case, turn.origin.position
        place = _Place(
            case.attempt, case.node is None, case.node or "", batch, request_hash, position
        )
        with self._lock:
            self._kept[case.key].append(_Kept(place, rank, turn))

    def record_checks(self, caller: Caller, checks: LiveChecks) -> None:
        """Keep how a try came out, with its first turn."""
        with self._lock:
            own = (each for each in self._kept[caller.key] if each.place.attempt == caller.attempt)
            if first := next(own, None):
                first.turn = replace(first.turn, live_checks=checks)

    def turns(self, only: CaseKey | None = None) -> list[Turn]:
        """List the turns of one case, or of all in the order of their first calls."""
        with self._lock:
            cases = [self._kept.get(only, [])] if only else self._kept.values()
            found = [each for kept in cases for each in sorted(kept, key=lambda each: each.place)]
            new = [each for each in found if not each.is_clean]
            troubled = {each.turn.key for each in new if _is_troubled(each.turn)}
            for each in new:
                turn = (
                    replace(each.turn, rank=each.rank) if each.turn.key in troubled else each.turn
                )
                each.turn, each.is_clean = self._cleaned(turn), True
            return [each.turn for each in found]

    def _cleaned(self, turn: Turn) -> Turn:
        """Redact a turn. It stays reusable if an equal request gives back all that it lost."""
        whole = self._without_split_secrets(turn)
        if whole is turn and not self._holds_secret(turn):
            return turn
        clean = replace(self._redactor.apply(whole), case=turn.case)
        in_request = (clean.request, clean.raw_request) != (turn.request, turn.raw_request)
        origin = clean.origin
        if origin and not _can_be_restored(clean, turn):
            origin = replace(origin, reuse_key="")
        return self.parts.share(replace(clean, redacted=turn.redacted or in_request, origin=origin))

    def _holds_secret(self, turn: Turn) -> bool:
        """Search a turn, and each part that conversations repeat only once."""
        if turn.raw_request is None and len(turn.request.messages) <= 2:
            return self._redactor.apply(turn) is not turn
        altered_parts: list[object] = []

        def set_aside(part: Any) -> None:
            if id(part) not in self._clean_parts:
                self._clean_parts[id(part)] = (part, self._redactor.apply(part))
            if self._clean_parts[id(part)][1] is not part:
                altered_parts.append(part)

        rest = map_parts(turn, set_aside)
        return bool(altered_parts) or self._redactor.apply(rest) is not rest

    def _without_split_secrets(self, turn: Turn) -> Turn:
        """Redact the secrets that a stream has split, or that binary data holds."""
        streamed = "".join(event.token for event in turn.stream_events)
        if self._redactor.text(streamed) != streamed:
            turn = replace(turn, stream_events=())
        if reply := turn.raw_reply:
            content = redact_stream(reply.content_type, reply.content, self._redactor.text)
            if turn.api == AGENT:
                text = content.decode(errors="replace")
                content = redact_service_stream(text, self._redactor.text).encode()
            if reply.base64 and not is_stream(reply.content_type):
                content = self._redactor.text(content.decode("latin-1")).encode("latin-1")
            if content != reply.content:
                clean = RawReply.of(reply.status, reply.content_type, content, reply.headers)
                turn = replace(turn, raw_reply=clean)
        return turn


def _can_be_restored(clean: Turn, turn: Turn) -> bool:
    words = filling(Identity.of(clean).text, Identity.of(turn).text)
    # The reuse key is a digest of the whole request, from which a short secret could be guessed.
    if not words or min(map(len, words.values())) < _SHORTEST_UNGUESSABLE:
        return False
    restored = unmasked(clean, words)
    has_lost_events = len(restored.stream_events) != len(turn.stream_events)
    has_lost_bytes = (
        bool(turn.raw_reply and turn.raw_reply.base64) and clean.raw_reply != turn.raw_reply
    )
    return restored.result == turn.result and not (
        has_lost_events or has_lost_bytes or holds_mask(restored.raw_reply)
    )


def _is_troubled(turn: Turn) -> bool:
    return bool(turn.error) or (turn.is_model_call and turn.result.ending != "finished")
