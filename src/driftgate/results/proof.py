"""What `driftgate bisect` proved: which edits of a change break which cases."""

from dataclasses import dataclass

from driftgate.core.diagnostics import Location
from driftgate.results.samples import Count
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending

_NONE = Count(0, 0)


@dataclass(frozen=True)
class FileEdit:
    """One hunk of code, or one line of a text file, before and after."""

    location: Location
    old: str
    new: str


@dataclass(frozen=True)
class Culprit:
    """An edit that breaks some cases, or several edits that break them only together."""

    edits: tuple[FileEdit, ...]
    cases: tuple[CaseKey, ...]


@dataclass(frozen=True)
class Proof:
    edits: int
    """How many edits the change has."""
    culprits: tuple[Culprit, ...] = ()
    baseline: Count = _NONE
    """The samples of the culprits' cases in their baselines."""
    now: Count = _NONE
    """The same cases in the red run."""
    undone: Count = _NONE
    """The same cases with every culprit undone."""
    not_the_change: tuple[CaseKey, ...] = ()
    """The cases that fail with every edit undone."""
    by_chance: tuple[CaseKey, ...] = ()
    """The cases that fell by chance: they pass about as often as before."""
    unproven: tuple[CaseKey, ...] = ()
    """The cases for which the samples, or the money, ran out."""
    stopped: str | None = None
    """Why the search ended early."""
    samples: int = 0
    spending: Spending | None = None
