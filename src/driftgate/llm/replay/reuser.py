"""Giving a call the answer that an earlier run got to the very same request."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from driftgate.llm.replay.grouping import by_sample
from driftgate.llm.replay.turn import NO_CASE, Turn
from driftgate.results.snapshot import CaseKey

MAX_AGE_S = 14 * 24 * 3600
_JUDGES = "\0judges"


class Reuser:
    """The answers of an earlier run. `passed` has the samples of each case that passed on them."""

    def __init__(self, turns: Collection[Turn], passed: Mapping[CaseKey, Collection[int]]) -> None:
        self.turns = turns
        self._samples, self._passed = by_sample(turns), passed

    def for_sample(self, key: CaseKey, sample: int) -> "SampleAnswers":
        turns = self._samples.get(key, {}).get(sample, [])
        return SampleAnswers(turns, sample in self._passed.get(key, ()))


class SampleAnswers:
    """The answers of one sample. Each is given once. Not thread-safe."""

    def __init__(self, turns: Iterable[Turn], passed: bool) -> None:
        self._passed = passed
        self._unused: dict[tuple[str | None, str], list[tuple[int, Turn]]] = defaultdict(list)
        self._unordered: set[str | None] = {_JUDGES}
        self._next: Counter[str | None] = Counter()
        """For each node, the place in the earlier run that its calls have come to."""
        self._furthest: Counter[str | None] = Counter()
        places: Counter[str | None] = Counter()
        for turn in turns:
            assert turn.case and turn.origin
            if turn.is_model_call and not turn.error:
                lane = _JUDGES if turn.origin.judge else turn.case.node
                self._unused[lane, turn.origin.reuse_key].append((places[lane], turn))
                places[lane] += 1
                if turn.origin.overlapped or turn.key == NO_CASE:
                    self._unordered.add(lane)

    def take(self, reuse_key: str, node: str | None, judge: bool) -> Turn | None:
        """Use up the answer to a request, unless it is too old or is asked for out of order."""
        lane = _JUDGES if judge else node
        reached = self._next[lane]
        self._next[lane] += 1
        if not (reuse_key and (equal := self._unused.get((lane, reuse_key)))):
            return None
        place, turn = equal.pop(0)
        is_in_order = self._furthest[lane] <= place <= reached
        self._furthest[lane] = max(self._furthest[lane], place)
        self._next[lane] = max(reached, place) + 1
        assert turn.origin
        if not (is_in_order or lane in self._unordered):
            return None
        if not -3600 <= time.time() - turn.origin.answered_at <= MAX_AGE_S:
            return None
        # A sample that has broken on reused answers stays broken, however often it is run.
        passed = self._passed or turn.origin.passed_before
        return replace(turn, origin=replace(turn.origin, reused=True, passed_before=passed))
