"""The rows of a store, and what a run takes from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from driftgate.results.codec import added
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey, Definition, Snapshot

VersionKind = Literal["bless", "first", "accept", "restore"]
BaselineSource = Literal["accepted", "ancestry", "branch", "newest"]


@dataclass(frozen=True)
class Blessing:
    """Who made a version, when, where and why."""

    kind: VersionKind
    created_at: str
    author: str
    reason: str = ""
    branch: str | None = None
    """For an acceptance, the pull request's base branch."""
    commit: str | None = None
    """For an acceptance, the pull request's head."""
    pr: int | None = None
    judged_commit: str | None = None
    """The merge commit whose results an acceptance took, and the artifact that held them."""
    bundle_id: int | None = None


class Entry(NamedTuple):
    """What a version says of one case. With neither id it is a removal; with a definition
    alone it approves a changed gate and leaves the case its snapshot."""

    suite: str
    case_id: str
    snapshot_id: str | None = None
    definition_id: str | None = None
    run_id: str | None = None
    replaces: str | None = None
    """In an acceptance or a rename: the base's snapshot at the time."""

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.suite, self.case_id)


@dataclass(frozen=True)
class Version:
    id: str
    blessing: Blessing
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class VersionInfo:
    """A version as reports and listings show it."""

    id: str
    blessing: Blessing
    cases: int
    local: bool = False
    merged_as: str | None = None
    scope: str = ""
    """The same for versions that name the same cases, so a reader can skip a replaced one."""

    @property
    def short_id(self) -> str:
        return self.id[:12]


class PullOutcome(NamedTuple):
    """How a pull request with acceptances ended. No merge commit: it was abandoned."""

    pr: int
    closed_at: str
    merge_commit: str | None


class LowRate(NamedTuple):
    """A sampled suite, or a tag of it, whose pass rate blocks a run."""

    suite: str
    tag: str | None = None


@dataclass(frozen=True)
class BaseRun:
    """One run on a base branch, without its cases: a point of a trend."""

    created_at: str
    branch: str
    commit: str
    gate: str
    paths: tuple[str, ...]
    total: int
    passed: int
    """Cases that passed on their first try. With `samples`, both numbers count samples."""
    cost: float | None
    latency_ms: int
    metrics: dict[str, float] = field(default_factory=dict)
    """Pass rates and means, by `case id/metric name`."""
    low_rates: tuple[LowRate, ...] = added(())
    fixture: str = added("")
    """A digest of the fixture that it replayed."""


@dataclass(frozen=True)
class BaseCase:
    """A case as the base knows it."""

    key: CaseKey
    definition: Definition
    first_try_passed: bool | None = None
    """None when no base run holds the case."""
    failed: bool = False
    errored: bool = False
    """It could not be checked, so `first_try_passed` is that of the last run that could."""


@dataclass(frozen=True)
class Baseline:
    key: CaseKey
    snapshot: Snapshot
    snapshot_id: str
    version_id: str
    run_id: str | None
    source: BaselineSource


@dataclass(frozen=True)
class BaseState:
    """All that a run is compared with. A bundle keeps it, so no store is needed later."""

    baselines: tuple[Baseline, ...] = ()
    expected: tuple[BaseCase, ...] = ()
    """The base's cases: from its nearest base run, else from the baselines."""
    versions: tuple[VersionInfo, ...] = ()
    base_commit: str | None = None
    trend: tuple[BaseRun, ...] = ()
    """Oldest first."""
    findings: tuple[Finding, ...] = ()
    low_rates: tuple[LowRate, ...] = added(())
    """Those of the nearest base run, unless their suite has been blessed since."""

    @cached_property
    def baseline_of(self) -> dict[CaseKey, Baseline]:
        return {baseline.key: baseline for baseline in self.baselines}

    @cached_property
    def expected_of(self) -> dict[CaseKey, BaseCase]:
        return {case.key: case for case in self.expected}
