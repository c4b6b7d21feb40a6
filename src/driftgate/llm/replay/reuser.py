"""Giving a call the answer that an earlier run got to the very same request."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from driftgate.llm.hosts import is_public_provider
from driftgate.llm.replay.grouping import by_sample
from driftgate.llm.replay.matching import Identity, filling, unmasked
from driftgate.llm.replay.turn import NO_CASE, NotReused, Origin, Turn
from driftgate.results.snapshot import CaseKey

MAX_AGE_S = 14 * 24 * 3600
_CLOCK_SKEW_S = 3600
_JUDGES = "\0judges"


class Reuser:
    """The answers of an earlier run. `passed` has the samples of each case that passed on them.

    Without `any_host`, only the answers of known providers' public hosts are given.
    """

    def __init__(
        self,
        turns: Collection[Turn],
        passed: Mapping[CaseKey, Collection[int]],
        *,
        any_host: bool = True,
    ) -> None:
        self.turns, self.samples = turns, by_sample(turns)
        self._passed, self._any_host = passed, any_host

    def for_sample(self, key: CaseKey, sample: int | None) -> "SampleAnswers":
        """Give the answers of one sample. A try that is no sample's first draw has none."""
        turns = self.samples.get(key, {}).get(sample or 0, [])
        passed = sample in self._passed.get(key, ())
        return SampleAnswers(turns, passed, self._any_host, is_retry=sample is None)


class SampleAnswers:
    """The answers of one sample. Each is given once. Not thread-safe.

    A node's calls are answered in their stored order, unless they overlapped. Judges' have none.
    """

    def __init__(self, turns: Iterable[Turn], passed: bool, any_host: bool, is_retry: bool) -> None:
        self._passed, self._any_host, self._is_retry = passed, any_host, is_retry
        self._unused: dict[tuple[str | None, str], list[tuple[int, Turn]]] = defaultdict(list)
        self._given: list[Turn] = []
        self._unordered: set[str | None] = {_JUDGES}
        self._next: Counter[str | None] = Counter()
        """For each node, the place in the earlier run that its calls have come to."""
        self._furthest: Counter[str | None] = Counter()
        places: Counter[str | None] = Counter()
        for turn in turns:
            assert turn.case and turn.origin
            if turn.is_model_call and not turn.error:
                node = _JUDGES if turn.origin.judge else turn.case.node
                self._unused[node, turn.origin.reuse_key].append((places[node], turn))
                places[node] += 1
                if turn.origin.overlapped or turn.key == NO_CASE:
                    self._unordered.add(node)

    def take(
        self, asked: Turn, wanted: Origin, node: str | None, references: Sequence[str]
    ) -> Turn | NotReused:
        """Use up the answer to a request, or say why it gets none."""
        turn, is_in_order = self._next_equal(_JUDGES if wanted.judge else node, wanted.reuse_key)
        if not (self._any_host or is_public_provider(f"https://{wanted.host}")):
            return "host"
        if not wanted.reuse_key:
            return "state"
        if turn is None:
            return "retry" if self._is_retry else "differs" if self._unused else "none_stored"
        assert turn.origin
        if not is_in_order:
            return "order"
        if not -_CLOCK_SKEW_S <= time.time() - turn.origin.answered_at <= MAX_AGE_S:
            return "age"
        if wanted.timeout_s < turn.origin.timeout_s:
            return "timeout"
        if not all(map(self._has_given, references)):
            return "state"
        if turn.redacted:  # the key says that this request holds the very same secrets
            turn = unmasked(turn, filling(Identity.of(turn).text, Identity.of(asked).text) or {})
        self._given.append(turn)
        assert turn.origin
        # A sample that has broken on reused answers stays broken, however often it is run.
        passed = self._passed or turn.origin.passed_before
        return replace(
            turn,
            request=asked.request,
            raw_request=asked.raw_request,
            redacted=False,
            live_checks=None,
            origin=replace(turn.origin, reused=True, passed_before=passed, not_reused=""),
        )

    def _next_equal(self, node: str | None, reuse_key: str) -> tuple[Turn | None, bool]:
        """Use up the next turn with this key, and say whether it is asked for in its order."""
        reached = self._next[node]
        self._next[node] += 1
        if not (reuse_key and (equal := self._unused.get((node, reuse_key)))):
            return None, False
        place, turn = equal.pop(0)
        is_in_order = self._furthest[node] <= place <= reached
        self._furthest[node] = max(self._furthest[node], place)
        self._next[node] = max(reached, place) + 1
        return turn, is_in_order or node in self._unordered

    def _has_given(self, id: str) -> bool:
        """Say whether an id is of an answer that this try was given, so that it means the same."""
        return any(turn.raw_reply and f'"{id}"' in turn.raw_reply.body for turn in self._given)
