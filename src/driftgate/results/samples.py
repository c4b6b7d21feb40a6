"""Pass rates: how often samples passed, and how that compares with a baseline."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.core.wording import points
from driftgate.results.codec import added


@dataclass(frozen=True)
class Count:
    """How many samples passed, of how many."""

    passed: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Count":
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    @property
    def rate(self) -> float:
        return self.passed / self.total if self.total else 0.0

    @property
    def failed(self) -> int:
        return self.total - self.passed

    def __add__(self, other: "Count") -> "Count":
        return Count(self.passed + other.passed, self.total + other.total)

    def __str__(self) -> str:
        return f"{self.passed:,} of {self.total:,}"


class CountPair(NamedTuple):
    """One case's samples in the baseline and in this run."""

    before: Count
    after: Count


@dataclass(frozen=True)
class RateChange:
    """The pass rate of some cases against their baselines'. Rates run from 0 to 1."""

    cases: int
    """Those with counts on both sides. Each weighs the same in `before` and `after`."""
    before: float
    after: float
    interval: tuple[float, float]
    """The paired 95% interval of `after - before`."""
    p_value: float
    """The chance of so large a fall, had nothing changed."""
    level: float
    """The share of the run's false-alarm budget that `p_value` was held against."""
    declined: bool
    gained: bool
    could_miss: float
    """The largest fall that could well have passed. A larger one is caught 4 times in 5."""
    is_of_acts: bool = added(False)
    """It counts what the agent did, and leaves out the checks of its wording."""

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def movement(self) -> str:
        """Write "42% → 31%"."""
        return f"{self.before:.{self._digits}%} → {self.after:.{self._digits}%}"

    @property
    def spread(self) -> str:
        """Write "-11 points, 95% interval -17 to -5"."""
        change, low, high = (points(each, self._digits) for each in (self.change, *self.interval))
        return f"{change} points, 95% interval {low} to {high}"

    @property
    def _digits(self) -> int:
        return 0 if abs(self.change) >= 0.02 or not self.change else 1

    def __str__(self) -> str:
        return f"{self.movement} ({self.spread})"


@dataclass(frozen=True)
class TagRate:
    name: str
    count: Count
    change: RateChange | None = None
    """None when it was not tested."""


@dataclass(frozen=True)
class PassRate:
    """The samples of a suite, without suspects' further ones and without errored cases."""

    count: Count
    interval: tuple[float, float]
    """The 95% Wilson interval of `count.rate`."""
    change: RateChange | None = None
    """None when no baseline has counts, or when only a part of the suite ran."""
    tags: tuple[TagRate, ...] = ()
    """Those that fell most come first."""
    floor: float | None = None
    """The suite's `min_pass_rate`."""
    gates_single_cases: bool = True
    """False when the samples are too few, for so many cases, to prove that one case broke."""


@dataclass(frozen=True)
class Score:
    """The mean of the scores that a Python check returned over a case's samples."""

    name: str
    mean: float
    baseline: float | None = None
