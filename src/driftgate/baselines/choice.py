"""Which baseline each case has, seen from one commit."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from driftgate.results.baselines import BaselineSource, Entry, VersionInfo
from driftgate.results.snapshot import CaseKey

EntriesOf = Callable[[VersionInfo], Iterable[Entry]]

NEARER_THAN_ANY_COMMIT = -1


class AppliedVersion(NamedTuple):
    """A version that counts at a commit, and why it does."""

    version: VersionInfo
    source: BaselineSource
    distance: int
    """How many commits back from the one that is being checked."""


class AppliedEntry(NamedTuple):
    entry: Entry
    applied: AppliedVersion


class BaselinesInForce:
    """Each case's snapshot and definition, or its removal, after the versions applied so far."""

    def __init__(self, entries_of: EntriesOf) -> None:
        self._entries_of = entries_of
        self.snapshots: dict[CaseKey, AppliedEntry] = {}
        self.definitions: dict[CaseKey, AppliedEntry] = {}
        self.lapsed: dict[CaseKey, VersionInfo] = {}

    def snapshot_id(self, key: CaseKey) -> str | None:
        return self.snapshots[key].entry.snapshot_id if key in self.snapshots else None

    def apply(self, applied: AppliedVersion) -> None:
        """Put a version's entries in force. First baselines, which nobody approved, only
        fill gaps or replace the snapshot that they name (after a rename)."""
        automatic = applied.version.blessing.kind == "first"
        for entry in self._entries_of(applied.version):
            if not automatic or self.snapshot_id(entry.key) in (None, entry.replaces):
                self._put(entry, applied)

    def accept(
        self, acceptances: Iterable[AppliedVersion], present: Container[CaseKey] = ()
    ) -> None:
        """Apply one pull request's acceptances, oldest first. An entry lapses if the snapshot
        that it replaced has moved. The removal of a case that is `present` again is skipped."""
        before: dict[CaseKey, AppliedEntry | None] = {}
        for applied in acceptances:
            for entry in self._entries_of(applied.version):
                if not entry.definition_id and entry.key in present:
                    continue
                current = before.setdefault(entry.key, self.snapshots.get(entry.key))
                if current is None or current.entry.snapshot_id == entry.replaces:
                    self._put(entry, applied)
                else:
                    self.lapsed[entry.key] = applied.version

    def overlay(self, applied: AppliedVersion) -> None:
        """Put a version over those in force, except where its branch has approved a later one."""
        blessing = applied.version.blessing
        for entry in self._entries_of(applied.version):
            current = self.definitions.get(entry.key)
            other = current.applied.version.blessing if current else None
            stays = (
                other is not None
                and other.kind != "first"
                and other.branch == blessing.branch
                and other.created_at >= blessing.created_at
            )
            if not stays:
                self._put(entry, applied)

    def fill_gaps(self, other: "BaselinesInForce") -> None:
        """Take the snapshots that we lack from `other`. Its definitions count only if we have
        none: cases that exist only further along the branch are not this commit's."""
        self.snapshots = other.snapshots | self.snapshots
        self.definitions = self.definitions or other.definitions

    def _put(self, entry: Entry, applied: AppliedVersion) -> None:
        self.definitions[entry.key] = AppliedEntry(entry, applied)
        if entry.snapshot_id or not entry.definition_id:
            self.snapshots[entry.key] = self.definitions[entry.key]
        if self.lapsed:
            self.lapsed.pop(entry.key, None)


def in_checkout(
    versions: Sequence[VersionInfo],
    entries_of: EntriesOf,
    ancestry: Sequence[str] | None,
    branch: str | None,
) -> BaselinesInForce:
    """Choose the baselines for a local run. `ancestry` is nearest first, or None outside git."""
    in_force = BaselinesInForce(entries_of)
    if ancestry is None:
        _apply_by_time(in_force, versions, 0)
        return in_force
    for version in versions:
        if not version.blessing.commit:  # made before the first commit, so behind every one
            in_force.apply(AppliedVersion(version, "ancestry", len(ancestry)))
    _apply_along(in_force, versions, ancestry)
    for version in _not_replaced([v for v in versions if branch and v.blessing.branch == branch]):
        if version.blessing.kind in ("bless", "restore"):
            in_force.overlay(AppliedVersion(version, "branch", NEARER_THAN_ANY_COMMIT))
    return in_force


def on_branch(
    versions: Sequence[VersionInfo],
    entries_of: EntriesOf,
    ancestry: Sequence[str],
    *,
    branch: str,
    default_branch: str,
    ancestry_is_whole: bool = True,
) -> BaselinesInForce:
    """Choose the baselines of `branch` at the first commit of `ancestry`, its first parents."""
    in_force = BaselinesInForce(entries_of)
    counted = [v for v in versions if v.merged_as or v.blessing.branch in (branch, default_branch)]
    _apply_along(in_force, counted, ancestry)
    own = [version for version in counted if version.blessing.branch == branch]
    reached = set(ancestry)
    elsewhere = [
        version
        for version in (own if own or ancestry_is_whole else counted)
        if counts_at(version) not in reached
    ]
    newest = BaselinesInForce(entries_of)
    _apply_by_time(newest, elsewhere, len(ancestry))
    in_force.fill_gaps(newest)
    return in_force


def add_acceptances(
    in_force: BaselinesInForce,
    versions: Sequence[VersionInfo],
    pr: int,
    present: Container[CaseKey],
) -> None:
    """Put the versions accepted on a pull request over the baselines of its base."""
    own = (v for v in versions if v.blessing.kind == "accept" and v.blessing.pr == pr)
    in_force.accept((AppliedVersion(v, "accepted", NEARER_THAN_ANY_COMMIT) for v in own), present)


def counts_at(version: VersionInfo) -> str | None:
    """Return the commit from which a version counts: for an acceptance, its merge commit."""
    return version.merged_as if version.blessing.kind == "accept" else version.blessing.commit


def _apply_along(
    in_force: BaselinesInForce, versions: Sequence[VersionInfo], ancestry: Sequence[str]
) -> None:
    at_commit: dict[str | None, list[VersionInfo]] = defaultdict(list)
    for version in versions:
        at_commit[counts_at(version)].append(version)
    in_order = [version for commit in reversed(ancestry) for version in at_commit.get(commit, ())]
    needed = set(_not_replaced(in_order))
    for distance in reversed(range(len(ancestry))):
        found = at_commit.get(ancestry[distance], ())
        here = [
            AppliedVersion(version, "ancestry", distance) for version in found if version in needed
        ]
        accepted = [applied for applied in here if applied.version.blessing.kind == "accept"]
        # One commit can merge a whole stack, whose acceptances build on each other.
        for pr in dict.fromkeys(applied.version.blessing.pr for applied in accepted):
            in_force.accept(applied for applied in accepted if applied.version.blessing.pr == pr)
        for applied in here:
            if applied.version.blessing.kind != "accept":
                in_force.apply(applied)


def _apply_by_time(
    in_force: BaselinesInForce, versions: Sequence[VersionInfo], distance: int
) -> None:
    for version in _not_replaced(versions):
        if version.merged_as or version.blessing.kind != "accept":
            in_force.apply(AppliedVersion(version, "newest", distance))


def _not_replaced(versions: Sequence[VersionInfo]) -> list[VersionInfo]:
    """Drop the versions that a later blessing of the same cases replaces, to save reading them."""
    last = {
        version.scope: position
        for position, version in enumerate(versions)
        if version.scope and version.blessing.kind in ("bless", "restore")
    }
    return [
        version
        for position, version in enumerate(versions)
        if version.blessing.kind == "accept" or position >= last.get(version.scope, 0)
    ]
