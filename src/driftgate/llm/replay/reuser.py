"""Giving a call the answer that an earlier run got to the very same request."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from driftgate.llm.hosts import is_public_provider
from driftgate.llm.replay.matching import Identity, filling, unmasked
from driftgate.llm.replay.recording import Recording, by_sample, of_each_case, of_try
from driftgate.llm.replay.turn import NO_CASE, NotReused, Origin, Turn
from driftgate.results.snapshot import CaseKey

MAX_AGE_S = 14 * 24 * 3600
_CLOCK_SKEW_S = 3600
_JUDGES = "\0judges"


class Reuser:
    """The answers of the `base`, and after them those of a pull request's `own` earlier runs.

    Without `any_host`, only the answers of known providers' public hosts are given.
    """

    def __init__(
        self, base: Recording, own: Sequence[Recording] = (), *, any_host: bool = True
    ) -> None:
        barred = {each.key for each in base.run.outcomes if not each.reusable}
        self.turns = [turn for turn in base.turns if turn.key not in barred]
        self.samples, self._outcomes = by_sample(self.turns), base.outcomes
        self._own, self._any_host = [of_each_case(each.turns) for each in own], any_host
        self.turns += (turn for each in own for turn in each.turns)
        self._unlike_base: set[CaseKey] = set()

    def has_try(self, key: CaseKey, number: int) -> bool:
        """Say whether a try has answers. The base's do not count once the case has asked for one
        that the base lacks: its other samples would be paid for."""
        of_base, *own = self.stored_for(key, number, number)
        return any(own) or bool(of_base and key not in self._unlike_base)

    def stored_for(self, key: CaseKey, number: int, sample: int | None) -> list[list[Turn]]:
        """List the turns that each run has for a try, the base's first.

        The base's answer only the first draw of a `sample`. A pull request's answer every try.
        """
        of_base = self.samples.get(key, {}).get(sample or 0, [])
        return [of_base, *(of_try(cases.get(key, ()), number) for cases in self._own)]

    def for_try(self, key: CaseKey, number: int, sample: int | None) -> "TryAnswers":
        of_base, *own = self.stored_for(key, number, sample)
        passed = key in self._outcomes and sample in self._outcomes[key].passed
        base = _RunAnswers(of_base, passed, on_miss=partial(self._unlike_base.add, key))
        runs = [base, *(_RunAnswers(turns, False) for turns in own)]
        return TryAnswers([each for each in runs if each.has_any], sample, self._any_host)


class TryAnswers:
    """The answers that one try may get. Not thread-safe."""

    def __init__(self, runs: "list[_RunAnswers]", sample: int | None, any_host: bool) -> None:
        self._runs, self._sample, self._any_host = runs, sample, any_host

    def take(
        self, asked: Turn, wanted: Origin, node: str | None, references: Sequence[str]
    ) -> Turn | NotReused:
        """Use up the answer to a request, in every run that has one, or say why it gets none."""
        found = [each.take(asked, wanted, node, references) for each in self._runs]
        if not (self._any_host or is_public_provider(f"https://{wanted.host}")):
            return "host"
        if not wanted.reuse_key:
            return "state"
        if not found:
            return "none_stored" if self._sample else "retry"
        return min(found, key=lambda each: (not isinstance(each, Turn), each == "differs"))


class _RunAnswers:
    """What one earlier run has for a try. Each answer is given once.

    A node's calls are answered in their stored order, unless they overlapped. Judges' have none.
    """

    def __init__(
        self, turns: Iterable[Turn], passed: bool, on_miss: Callable[[], None] = lambda: None
    ) -> None:
        self._passed, self._on_miss = passed, on_miss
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
        self.has_any = bool(self._unused)

    def take(
        self, asked: Turn, wanted: Origin, node: str | None, references: Sequence[str]
    ) -> Turn | NotReused:
        turn, is_in_order = self._next_equal(_JUDGES if wanted.judge else node, wanted.reuse_key)
        if turn is None:
            self._on_miss()
            return "differs"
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
