"""Two runs side by side, as `driftgate compare A B` reports them. A comes before, B after."""

from dataclasses import dataclass

from driftgate.core.diagnostics import Location
from driftgate.results.changes import Change
from driftgate.results.run import Attempt, MetricChange
from driftgate.results.samples import Count, PassRate
from driftgate.results.snapshot import CaseKey


@dataclass(frozen=True)
class Side:
    """One run, over the cases that both have."""

    label: str
    count: Count
    cost: float | None
    """USD for one sample of every case, judges excluded. None when a price is unknown."""
    latency_ms: int
    """The mean of the cases."""
    errored: tuple[CaseKey, ...] = ()
    """Cases that could not be checked. A's are left out, and B's count as failed."""
    unshared: tuple[CaseKey, ...] = ()
    """Cases that the other run lacks. They are left out."""


@dataclass(frozen=True)
class CaseDifference:
    """A case that passed more or less often, or whose facts, tools or metrics differ."""

    key: CaseKey
    location: Location
    before: Count
    after: Count
    attempts: tuple[Attempt, Attempt]
    """A try from A and one from B, chosen to show the difference."""
    changes: tuple[Change, ...] = ()
    declined: bool = False
    """This case alone fell by more than chance, or one of its metrics did."""
    metrics: tuple[MetricChange, ...] = ()
    """Those of a script's block that differ. `baseline` is A's, and `current` B's."""


@dataclass(frozen=True)
class RunComparison:
    a: Side
    b: Side
    overall: PassRate
    """B's pass rate over all shared cases. Its `change` is from A's, and is always there."""
    suites: dict[str, PassRate]
    differences: tuple[CaseDifference, ...]
    """Those that fell most come first."""
    redefined: tuple[CaseKey, ...] = ()
    """Cases whose inputs or asserts differ between the runs, and that are compared all the same."""

    @property
    def is_worse(self) -> bool:
        """Whether B is worse by more than chance: overall, or in a suite, a tag or a case."""
        rates = (self.overall, *self.suites.values())
        changes = [rate.change for rate in rates]
        changes += (tag.change for rate in rates for tag in rate.tags)
        return any(change and change.declined for change in changes) or any(
            case.declined for case in self.differences
        )
