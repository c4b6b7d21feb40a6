"""Works out what each version changed, and where it is in force."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property

from driftgate.baselines.choice import (
    BaselinesInForce,
    EntriesOf,
    counts_at,
    in_checkout,
    on_branch,
)
from driftgate.baselines.lineage import Parents, walk_first_parents
from driftgate.commands.dashboard.version_pages import (
    CASES_ON_A_PAGE,
    BaselineChange,
    CaseBaselines,
    ChangeKind,
    DescribedVersion,
    StoredSides,
)
from driftgate.commands.project import USUAL_TRUNKS, LocalProject
from driftgate.results.baselines import Entry, VersionInfo
from driftgate.results.codec import encode
from driftgate.results.snapshot import CaseKey, Definition, Snapshot

_MOST_BRANCHES = 6
_LATEST_COMMITS = 10
_ENTRIES_AT_ONCE = 100_000


class Versions:
    def __init__(self, project: LocalProject, *, has_runs: bool) -> None:
        self._project = project
        self._store = project.store
        self._has_runs = has_runs
        self.all = self._store.versions()
        self._positions = {info.id: position for position, info in enumerate(self.all)}
        self._ancestry = cache(project.ancestry)

    def describe(self, info: VersionInfo) -> DescribedVersion:
        before = self._before(info, self._store.entries)
        changes = [self._change(info, entry, before) for entry in self._store.entries(info)]
        if sum(change.kind == "changed" for change in changes) <= CASES_ON_A_PAGE:
            changes = list(map(_with_exact_kind, changes))
        return DescribedVersion(info, changes, self._counts_in_force(info))

    def in_force(self) -> list[tuple[str, list[tuple[VersionInfo, int]]]]:
        """List each place's versions, newest first, with the number of cases that they serve."""
        return [
            (place, [(info, counts[info.id]) for info in self.all[::-1] if info.id in counts])
            for place, counts in self._counts.items()
        ]

    def of_case(self, key: CaseKey, depth: int) -> CaseBaselines:
        """List a case's versions, newest first. `depth` multiplies how many are read."""

        @cache
        def own(info: VersionInfo) -> list[Entry]:
            entries = self._store.entries(info)
            at = bisect_left(entries, key, key=lambda entry: entry.key)
            return [entry for entry in entries[at : at + 1] if entry.key == key]

        changes: list[BaselineChange] = []
        unread, room = len(self.all), _ENTRIES_AT_ONCE * depth
        for info in reversed(self.all):
            if room <= 0 or len(changes) >= CASES_ON_A_PAGE * depth:
                break
            room, unread = room - info.cases, unread - 1
            for entry in own(info):
                changes.append(_with_exact_kind(self._change(info, entry, self._before(info, own))))
        current = {
            place: in_force.snapshots[key].applied.version.id
            for place, in_force in self._places(own).items()
            if in_force.snapshot_id(key)
        }
        return CaseBaselines(changes, current, unread)

    def _counts_in_force(self, info: VersionInfo) -> dict[str, int]:
        return {place: each[info.id] for place, each in self._counts.items() if each[info.id]}

    @cached_property
    def _counts(self) -> dict[str, Counter[str]]:
        places = self._places(self._store.entries)
        counts = {
            place: Counter(
                applied.version.id
                for entry, applied in in_force.snapshots.values()
                if entry.snapshot_id
            )
            for place, in_force in places.items()
        }
        return {place: each for place, each in counts.items() if each}

    def _places(self, entries_of: EntriesOf) -> dict[str, BaselinesInForce]:
        """Choose the baselines as a run in this folder would, and as the Action would."""
        branches = list(self._tips)
        trunk = next((name for name in branches if name in USUAL_TRUNKS), None)
        places = {
            f"on {branch}": on_branch(
                self._shared,
                entries_of,
                ancestry,
                branch=branch,
                default_branch=trunk or branches[0],
            )
            for branch, ancestry in self._tips.items()
        }
        if places and not self._has_runs:
            return places
        context = self._project.context
        ancestry = self._ancestry(context.commit) if context.commit else None
        return {"here": in_checkout(self.all, entries_of, ancestry, context.branch), **places}

    @cached_property
    def _shared(self) -> list[VersionInfo]:
        return [info for info in self.all if not info.local]

    @cached_property
    def _tips(self) -> dict[str, list[str]]:
        """Map each branch that has base runs to the first parents of its newest known commit."""
        stored, tips = self._store.shared.base_runs, {}
        known = self._store.shared.first_parents()
        gates = stored.branches()
        refs = {gate: stored.of_gate(gate) for gate, _ in gates}
        for branch in list(dict.fromkeys(branch for _, branch in gates))[:_MOST_BRANCHES]:
            latest_runs = [
                stored.summary(ref.id)
                for own in refs.values()
                for ref in [each for each in own if each.branch == branch][-_LATEST_COMMITS:]
            ]
            commits = [(run.created_at, run.commit) for run in latest_runs]
            commits += (
                (info.blessing.created_at, commit)
                for info in self._shared
                if info.blessing.branch == branch and (commit := counts_at(info))
            )
            tips[branch] = _tip(
                [commit for _, commit in sorted(commits, reverse=True)[:_LATEST_COMMITS]], known
            )
        return tips

    def _before(self, info: VersionInfo, entries_of: EntriesOf) -> BaselinesInForce:
        """Choose the baselines that were in force where and when a version was made."""
        blessing = info.blessing
        # A person's run is compared with their local versions too. The Action's never is.
        earlier = [
            each
            for each in self.all[: self._positions[info.id]]
            if info.local or not each.local or each.blessing.author == blessing.author
        ]
        commit = counts_at(info) or blessing.commit
        ancestry = self._ancestry(commit) if commit else None
        in_force = in_checkout(earlier, entries_of, ancestry, blessing.branch)
        if any(entry.key not in in_force.snapshots for entry in entries_of(info)):
            # The history of a commit may be unknown here, or rewritten since.
            of_branch = [v for v in earlier if v.blessing.branch == blessing.branch]
            in_force.fill_gaps(in_checkout(of_branch, entries_of, None, None))
        return in_force

    def _change(self, info: VersionInfo, entry: Entry, before: BaselinesInForce) -> BaselineChange:
        key = entry.key
        was, defined = before.snapshots.get(key), before.definitions.get(key)
        old_id = entry.replaces or before.snapshot_id(key)
        old_definition = defined.entry.definition_id if defined else None
        kind: ChangeKind
        if not entry.definition_id:
            kind = "same" if defined and not old_definition else "removed"
        elif entry.snapshot_id and entry.snapshot_id != old_id:
            kind = "changed" if old_id else "new"
        elif not (old_definition or old_id):  # a known failure, which has no snapshot
            kind = "new"
        else:
            kind = "same" if entry.definition_id == old_definition else "redefined"

        def read() -> StoredSides:
            old_version = was.applied.version if was and not entry.replaces else info
            old, new = self._snapshot(old_version, old_id), self._snapshot(info, entry.snapshot_id)
            definitions = (
                self._definition(defined.applied.version, old_definition) if defined else None,
                self._definition(info, entry.definition_id),
            )
            return StoredSides(
                old, new, definitions[0] or (old.definition if old else None), definitions[1]
            )

        return BaselineChange(info, key, kind, read)

    def _snapshot(self, info: VersionInfo, blob_id: str | None) -> Snapshot | None:
        return self._store.database(local=info.local).blobs.snapshot(blob_id) if blob_id else None

    def _definition(self, info: VersionInfo, blob_id: str | None) -> Definition | None:
        return self._store.database(local=info.local).blobs.definition(blob_id) if blob_id else None


def _tip(commits: Sequence[str], known: Parents) -> list[str]:
    """Return the first parents of the newest commit that no other one follows."""
    lineage: list[str] = []
    for commit in commits:
        walked = walk_first_parents(commit, known, lambda _: {}, ()).commits
        if not lineage or lineage[0] in walked:
            lineage = walked
    return lineage


def _with_exact_kind(change: BaselineChange) -> BaselineChange:
    """Read a changed snapshot, to see whether the agent did anything differently."""
    if change.kind != "changed":
        return change
    old, new, *definitions = contents = change.read()
    assert old and new
    kind: ChangeKind = "changed"
    if _behaviour(old) == _behaviour(new):
        kind = "measured" if encode(definitions[0]) == encode(definitions[1]) else "redefined"
    return change._replace(kind=kind, read=lambda: contents)


def _behaviour(snapshot: Snapshot) -> bytes:
    nodes = [(node.id, node.status, node.outputs) for node in snapshot.nodes]
    calls = [(call.name, call.args) for call in snapshot.tool_calls]
    count = snapshot.samples and snapshot.samples.count
    return encode([nodes, calls, snapshot.state, snapshot.metrics, snapshot.subcases, count])
