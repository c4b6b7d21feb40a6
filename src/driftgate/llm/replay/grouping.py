"""Sorting a run's turns into its cases' samples."""

from collections import defaultdict
from collections.abc import Iterable

from driftgate.llm.replay.turn import Origin, Turn
from driftgate.results.snapshot import CaseKey


def by_sample(turns: Iterable[Turn]) -> dict[CaseKey, dict[int, list[Turn]]]:
    """Group turns by case and sample, in the order that the calls began.

    A sample that was drawn again keeps only its last draw. Retries under `confirm` are left out.
    """
    tries: dict[tuple[CaseKey, int], dict[int, list[Turn]]] = defaultdict(dict)
    for turn in turns:
        if turn.case and turn.origin and turn.origin.sample:
            tries[turn.key, turn.origin.sample].setdefault(turn.case.attempt, []).append(turn)
    found: dict[CaseKey, dict[int, list[Turn]]] = defaultdict(dict)
    for (key, sample), drawn in tries.items():
        found[key][sample] = in_call_order(drawn[max(drawn)])
    return dict(found)


def in_call_order(turns: Iterable[Turn]) -> list[Turn]:
    return sorted(turns, key=lambda turn: (turn.origin or Origin()).position)


def of_try(turns: Iterable[Turn], number: int) -> list[Turn]:
    """List the turns of one try, in the order that the calls began."""
    return in_call_order(turn for turn in turns if turn.case and turn.case.attempt == number)
