"""The list of versions, and what one of them changed."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Literal, NamedTuple

from driftgate.commands.dashboard.frame import Page, PageFrame
from driftgate.core.values import Json
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import Section, diff_snapshots, diff_values
from driftgate.report.formats import NOTICED_MS, duration, metric_values, money, some_of
from driftgate.report.html import anchor
from driftgate.results.baselines import VersionInfo
from driftgate.results.codec import encode
from driftgate.results.snapshot import CaseKey, Definition, Snapshot

ChangeKind = Literal["changed", "redefined", "removed", "new", "measured", "same"]

_VERSIONS_ON_A_PAGE = 15
_ENTRIES_ON_A_PAGE = 40_000
CASES_ON_A_PAGE = 200
_PAGE_ROOM, _MOST_ROOM = 600_000, 20_000


class Kind(NamedTuple):
    title: str
    counted_as: str
    glyph: str
    tone: str


KINDS: dict[ChangeKind, Kind] = {
    "changed": Kind("Changed", "changed", "≠", "warning"),
    "redefined": Kind("Redefined", "redefined", "§", "warning"),
    "removed": Kind("Removed", "removed", "–", "failed"),
    "new": Kind("New", "new", "+", "new"),
    "measured": Kind("Same output, measured anew", "measured anew", "≈", "known"),
    "same": Kind("Unchanged", "unchanged", "=", "known"),
}


class StoredSides(NamedTuple):
    old: Snapshot | None
    new: Snapshot | None
    old_definition: Definition | None
    new_definition: Definition | None


class BaselineChange(NamedTuple):
    """What one version did to one case."""

    version: VersionInfo
    key: CaseKey
    kind: ChangeKind
    read: Callable[[], StoredSides]
    """Called only for the cases that a page shows."""


class DescribedVersion(NamedTuple):
    info: VersionInfo
    changes: list[BaselineChange]
    in_force: dict[str, int]
    """For how many cases, in each place: "here" or "on main"."""

    @property
    def by_kind(self) -> list[tuple[Kind, list[str]]]:
        """List the ids of the cases under each kind of change that there is."""
        ids = defaultdict(list)
        for change in self.changes:
            ids[change.kind].append(change.key.case_id)
        return [(kind, ids[name]) for name, kind in KINDS.items() if name in ids]


class CaseBaselines(NamedTuple):
    changes: list[BaselineChange]
    """Newest first."""
    in_force: dict[str, str]
    """The id of its version in each place."""
    unread: int
    """How many older versions were not looked into."""


class ChangeView(NamedTuple):
    change: BaselineChange
    kind: Kind
    is_compared: bool = False
    sections: Sequence[Section] = ()
    definition: Diff | None = None
    figures: Sequence[str] = ()
    rate_change: float = 0.0
    """Of a sampled case."""


def page_size(versions: Sequence[VersionInfo]) -> int:
    """Say how many versions to list at once. Every case of each is read, so large ones get few."""
    largest = max((info.cases for info in versions), default=0)
    return min(max(_ENTRIES_ON_A_PAGE // max(largest, 1), 3), _VERSIONS_ON_A_PAGE)


def versions_page(
    frame: PageFrame,
    page: Page[VersionInfo],
    versions: Sequence[DescribedVersion],
    in_force: Sequence[tuple[str, list[tuple[VersionInfo, int]]]],
) -> str:
    return frame.render("versions.html", page=page, versions=versions, in_force=in_force)


def version_page(frame: PageFrame, version: DescribedVersion) -> str:
    order = list(KINDS)
    changes = sorted(version.changes, key=lambda change: order.index(change.kind))
    same = [change.key for change in changes if change.kind == "same"]
    page = frame.address.page_of(changes[: len(changes) - len(same)], CASES_ON_A_PAGE)
    room = min(_PAGE_ROOM // max(len(page.items), 1), _MOST_ROOM)
    views = (change_view(change, room) for change in page.items)
    return frame.render(
        "version.html",
        version=version,
        page=page,
        views=sorted(views, key=lambda view: view.rate_change),
        same=same,
        has_suites=len({change.key.suite for change in changes}) > 1,
        anchor=anchor,
    )


def change_view(change: BaselineChange, room: int) -> ChangeView:
    """Read a change's snapshots and definitions, and diff them in `room` characters."""
    kind = KINDS[change.kind]
    if change.kind == "same":
        return ChangeView(change, kind)
    old, new, old_definition, new_definition = change.read()
    before, after = old or new, new or old
    definition = None
    if old_definition and new_definition:
        definition = diff_values(*_changed_settings(old_definition, new_definition), room // 2)
    rates = [each.samples.count.rate for each in (old, new) if each and each.samples]
    return ChangeView(
        change,
        kind,
        bool(old and new),
        diff_snapshots(before, after, room) if before and after else (),
        definition if definition and definition.differs else None,
        _figures(old, new) if new else (),
        rates[1] - rates[0] if rates[1:] else 0.0,
    )


def _changed_settings(old: Definition, new: Definition) -> tuple[Json, Json]:
    before, after = (json.loads(json.dumps(asdict(each))) for each in (old, new))
    names = [name for name in after if json.dumps(before[name]) != json.dumps(after[name])]
    return {name: before[name] for name in names}, {name: after[name] for name in names}


def _figures(old: Snapshot | None, new: Snapshot) -> list[str]:
    """List what changed besides outputs and tool calls."""
    found = []
    counts = [each.samples.count for each in (old, new) if each and each.samples]
    if counts:
        found.append(f"passed {' → '.join(map(str, dict.fromkeys(counts)))}")
    before = {metric.name: metric for metric in old.metrics} if old else {}
    for metric in new.metrics:
        was = before.pop(metric.name, None)
        values = metric_values(was.value if was else None, metric.value, metric.type)
        if values[0] != values[1]:
            found.append(f"{metric.name} {' → '.join(values) if old else values[1]}")
    found += (f"{name} is gone" for name in before)
    if old is None:
        return found
    subcases = [{each.id: encode(each) for each in side.subcases} for side in (old, new)]
    if moved := [id for id in subcases[0] | subcases[1] if len({s.get(id) for s in subcases}) > 1]:
        found.append(f"subcases that differ: {some_of(moved, 8)}")
    if money(old.cost) != money(new.cost):
        found.append(f"cost {money(old.cost)} → {money(new.cost)}")
    if abs(old.latency_ms - new.latency_ms) >= NOTICED_MS:
        found.append(f"latency {duration(old.latency_ms)} → {duration(new.latency_ms)}")
    return found
