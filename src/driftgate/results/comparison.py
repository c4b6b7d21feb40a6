"""Two runs side by side, as `driftgate compare A B` reports them. A comes before, B after."""

from dataclasses import dataclass

from driftgate.core.diagnostics import Location
from driftgate.results.attempt import Attempt
from driftgate.results.changes import Change, MetricChange, Violation
from driftgate.results.samples import Count, PassRate
from driftgate.results.snapshot import CaseKey


@dataclass(frozen=True)
class Side:
    """One run, over the cases that both have."""

    label: str
    count: Count
    cost: float | None
    """USD for one try of each case that both completed, without judges. None when unknown."""
    latency_ms: int
    """The mean of those cases."""
    passed: bool = True
    """Whether the gate passed the run."""
    models: tuple[str, ...] = ()
    """Those that the agent called."""
    crashed: int = 0
    """The samples in which the agent raised. They failed, and are in no cost or latency."""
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
    broke: bool = False
    """The gate blocked it in B, and not in A."""
    mended: bool = False
    """The reverse, other than by accepting what it did in A."""
    is_critical: bool = False
    """It failed a critical assert in B, and none in A."""
    reasons: tuple[Violation, ...] = ()
    """What B's gate held against it, besides its asserts."""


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
    crashes_more: bool = False
    """B crashes as often as the gate blocks for, and A never."""

    @property
    def has_declined(self) -> bool:
        """Whether a pass rate is lower by more than chance: overall, or of a suite or a tag."""
        rates = (self.overall, *self.suites.values())
        changes = [rate.change for rate in rates]
        changes += (tag.change for rate in rates for tag in rate.tags)
        return any(change and change.declined for change in changes)

    @property
    def broken(self) -> list[CaseDifference]:
        """The cases that broke. Where others were mended, only statistics can weigh the two."""
        is_a_trade = any(case.mended for case in self.differences)
        return [c for c in self.differences if c.is_critical or (c.broke and not is_a_trade)]

    @property
    def is_worse(self) -> bool:
        declined = self.has_declined or any(case.declined for case in self.differences)
        return declined or self.crashes_more or bool(self.broken)
