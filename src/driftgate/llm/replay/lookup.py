"""Which recorded turn answers a call."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from driftgate.core.redaction import Redactor
from driftgate.llm.replay.matching import Identity, filling
from driftgate.llm.replay.turn import NO_CASE, Caller, Turn
from driftgate.results.snapshot import CaseKey

_MOST_COMPARED = 200


@dataclass(frozen=True)
class Wanted:
    """A call that needs an answer."""

    caller: Caller
    identity: Identity
    redactor: Redactor
    volatile: Sequence[str] = ()
    sample: int | None = None

    @cached_property
    def redacted(self) -> Identity:
        return self.identity.without_secrets(self.redactor)

    @cached_property
    def _steady(self) -> str:
        return self.redacted.without(self.volatile).text

    def resembles(self, turn: Turn) -> bool:
        """Whether the turn asks the same, but for secrets and volatile text."""
        if not (turn.redacted or self.volatile):
            return False
        recorded = Identity.of(turn).without_secrets(self.redactor).without(self.volatile).text
        return (
            filling(recorded, self._steady) is not None
            if turn.redacted
            else recorded == self._steady
        )


@dataclass(frozen=True)
class Miss:
    """A call that no turn answers."""

    position: int
    """Of the expected turn in the fixture; its length when none is left."""
    expected: Identity | None


class _Turns:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._hashes: dict[int, str] = {}

    def _hash(self, position: int) -> str:
        if position not in self._hashes:
            self._hashes[position] = Identity.of(self._turns[position]).hash
        return self._hashes[position]

    def _answers(self, position: int, wanted: Wanted) -> bool:
        hashes = (wanted.identity.hash, wanted.redacted.hash)
        return self._hash(position) in hashes or wanted.resembles(self._turns[position])


class InOrder(_Turns):
    """Finds the turns of a plain Leia fixture, with one cursor for the whole run."""

    def __init__(self, turns: Sequence[Turn], *, partial: bool) -> None:
        super().__init__(turns)
        self._partial, self._cursor = partial, 0

    def take(self, wanted: Wanted) -> Turn | Miss:
        """Use up the turn that answers a call."""
        start, count = self._cursor, len(self._turns)
        if start == count:
            return Miss(count, None)
        reach = range(start, count if self._partial else start + 1)
        found = next((at for at in reach if self._answers(at, wanted)), None)
        if found is None:
            self._cursor += 1
            return Miss(start, Identity.of(self._turns[start]))
        self._cursor = found + 1
        return self._turns[found]

    def remaining(self) -> list[Turn]:
        return list(self._turns[self._cursor :])


class ByCase(_Turns):
    """Finds turns by case, try, request and occurrence, whatever the order of the calls."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        super().__init__(turns)
        self._recorded: dict[CaseKey, dict[int, list[int]]] = defaultdict(dict)
        for position, turn in enumerate(turns):
            assert turn.case
            self._recorded[turn.key].setdefault(turn.case.attempt, []).append(position)
        self._unused: dict[tuple[CaseKey, int], dict[str, list[int]]] = {}
        self._missed: set[CaseKey] = set()
        self._at_import: set[str] = set()

    def take(self, wanted: Wanted) -> Turn | Miss:
        """Use up the turn that answers a call."""
        caller = wanted.caller
        if caller.key == NO_CASE:
            return self._for_import(wanted)
        unused = self._unused_by(wanted)
        candidates = (
            unused.get(wanted.identity.hash)
            or unused.get(wanted.redacted.hash)
            or [at for at in _positions(unused) if wanted.resembles(self._turns[at])]
        )
        if candidates:
            # Parallel nodes may ask the same thing, and each must get its own answer.
            position = (self._of_node(candidates, caller.node) or candidates)[0]
            unused[self._hash(position)].remove(position)
            return self._turns[position]
        self._missed.add(caller.key)
        left = _positions(unused)
        return self._nearest(self._of_node(left, caller.node) or left, wanted)

    def remaining(self) -> list[Turn]:
        """List the unused turns, but for needless retries and cases that a miss has failed."""
        left: set[int] = set()
        for key, tries in self._recorded.items():
            for attempt, positions in tries.items() if key not in self._missed else ():
                if (key, attempt) in self._unused:
                    left.update(_positions(self._unused[key, attempt]))
                elif attempt == 1:
                    left.update(positions)
        return [
            self._turns[at]
            for at in sorted(left)
            if not self._turns[at].optional
            and not (self._at_import and self._hash(at) in self._at_import)
        ]

    def _for_import(self, wanted: Wanted) -> Turn | Miss:
        own = self._recorded.get(NO_CASE, {}).get(1, [])
        # Format 1 has such a call under whichever case a worker ran first.
        found = [at for at in own or range(len(self._turns)) if self._answers(at, wanted)]
        if not found:
            return self._nearest(own, wanted)
        position = min(found, key=lambda at: bool(self._turns[at].error))
        self._at_import.add(self._hash(position))
        return self._turns[position]

    def _unused_by(self, wanted: Wanted) -> dict[str, list[int]]:
        key, attempt = wanted.caller.key, wanted.caller.attempt
        if (key, attempt) not in self._unused:
            tries = self._recorded.get(key, {})
            # A retry that was never recorded gets the last try's answers, and so its verdict.
            # A sample never gets another's, which would count one answer twice.
            last = max((number for number in tries if number <= attempt), default=0)
            source = attempt if attempt in tries else wanted.sample or last
            unused = self._unused[key, attempt] = {}
            for position in tries.get(source, ()):
                unused.setdefault(self._hash(position), []).append(position)
        return self._unused[key, attempt]

    def _nearest(self, positions: list[int], wanted: Wanted) -> Miss:
        if not positions:
            return Miss(len(self._turns), None)
        nearest = min(
            positions[:_MOST_COMPARED],
            key=lambda at: wanted.redacted.distance(Identity.of(self._turns[at])),
        )
        return Miss(nearest, Identity.of(self._turns[nearest]))

    def _of_node(self, positions: list[int], node: str | None) -> list[int]:
        return [at for at in positions if self._turns[at].node == node]


def _positions(unused: dict[str, list[int]]) -> list[int]:
    return sorted(position for positions in unused.values() for position in positions)
