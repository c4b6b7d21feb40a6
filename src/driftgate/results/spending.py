"""What a run's model calls cost, and what reuse saved."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from driftgate.results.codec import added


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Add up costs. One that is unknown makes the sum unknown."""
    amounts = list(costs)
    return None if None in amounts else round(sum(filter(None, amounts), 0.0), 12)


@dataclass(frozen=True)
class Spending:
    """Counts of model calls, judges' included, and amounts in USD. None is an unknown price."""

    made: int = 0
    """Sent to a model."""
    reused: int = 0
    replayed: int = 0
    """Answered from a fixture or a bundle, at no cost."""
    spent: float | None = 0.0
    saved: float | None = 0.0
    """What the reused calls cost when they were made."""
    not_reused: tuple[tuple[str, int], ...] = added(())
    """In a run that reuses answers: why calls were made all the same, and how many for each."""

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(
            self.made + other.made,
            self.reused + other.reused,
            self.replayed + other.replayed,
            total_cost((self.spent, other.spent)),
            total_cost((self.saved, other.saved)),
            _added_up(self.not_reused, other.not_reused) if other.not_reused else self.not_reused,
        )


def _added_up(*counts: Iterable[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    return tuple(sum((Counter(dict(each)) for each in counts), Counter[str]()).most_common())
