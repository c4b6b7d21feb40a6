"""What a new version says of each case: from a run's results, or as a copy of an old version."""

from collections.abc import Iterable
from dataclasses import replace

from driftgate.compare.cases import unexcused
from driftgate.compare.samples.summary import as_baseline
from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.report.case_text import summary
from driftgate.results.baselines import Blessing, Entry, Version, VersionInfo
from driftgate.results.codec import encode
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import NodeRun, Snapshot
from driftgate.store.blobs import Blobs
from driftgate.store.store import Store

_MOST_REFUSALS = 10
_LIST_AS_KNOWN = "list hard cases under `known_failing`, "
_SHORTEST_ID = 4


def entry_for(case: CaseResult, blobs: Blobs) -> Entry:
    """Store a case's result as an entry. One that cannot be blessed gives only its definition."""
    definition = case.definition
    if case.is_excusable and (newly_failed := unexcused(case.attempt)):
        definition = replace(definition, excused=(*(definition.excused or ()), *newly_failed))
    definition_id = blobs.add_definition(definition)
    if not case.blessable:
        return Entry(*case.key, definition_id=definition_id)
    snapshot = snapshot_of(case)
    # Keeping the snapshot saves room, and keeps open pull requests' acceptances of it alive.
    if case.baseline and is_unchanged(snapshot, case.baseline.snapshot):
        snapshot = case.baseline.snapshot
    return Entry(*case.key, blobs.add_snapshot(snapshot), definition_id, case.run_id)


def first_entry(case: CaseResult, blobs: Blobs, *, strict: bool) -> Entry | None:
    """Store the first baseline that a base run gives a case unasked, if it may."""
    # A strict gate wants a person's yes, and must not turn green by being re-run.
    is_due = case.passed and case.blessable and not (case.baseline or strict)
    return entry_for(case, blobs) if is_due else None


def snapshot_of(case: CaseResult) -> Snapshot:
    """Return the baseline that a blessable case would make."""
    return as_baseline(case.sampling) if case.sampling else case.attempt.snapshot


def is_unchanged(new: Snapshot, old: Snapshot) -> bool:
    """Tell whether two snapshots are equal. Latency counts only where a threshold checks it."""
    if new.definition.thresholds.max_latency_delta_ms is not None:
        return encode(new) == encode(old)
    return encode(_without_latency(new)) == encode(_without_latency(old))


def _without_latency(snapshot: Snapshot) -> Snapshot:
    def timeless(nodes: Iterable[NodeRun]) -> tuple[NodeRun, ...]:
        return tuple(replace(node, latency_ms=0) for node in nodes)

    if samples := snapshot.samples:
        passing = (replace(each, nodes=timeless(each.nodes)) for each in samples.passing)
        samples = replace(samples, passing=tuple(passing))
    return replace(snapshot, nodes=timeless(snapshot.nodes), latency_ms=0, samples=samples)


def refuse_overridden(runs: Iterable[RunResult]) -> None:
    """Raise NoVerdict if a run did not go as its suites say, so that it can give no baseline."""
    if flags := list(dict.fromkeys(flag for run in runs for flag in run.overrides)):
        raise no_verdict(
            f"a run under {' and '.join(flags)} cannot be blessed or accepted, "
            "as its results are not all that the suites ask for",
            fix=f"run again without {'it' if len(flags) == 1 else 'them'}",
        )


def refuse_unblessable(cases: Iterable[CaseResult], narrow_with: str) -> None:
    """Raise NoVerdict, with the reasons, if a case cannot be a baseline."""
    failed = [case for case in cases if not case.can_be_approved]
    if not failed:
        return
    if low := next((case for case in failed if case.sampling and case.sampling.under_floor), None):
        raise no_verdict(
            f"nothing was blessed, as too few samples of {low.key.suite} passed: "
            "a suite needs one at least, and its min_pass_rate",
            Location(low.definition.path),
            fix="fix the agent or lower min_pass_rate, and run again",
        )
    reasons = [
        Diagnostic(f"{case.key.case_id} cannot be blessed: {summary(case)}", case.location)
        for case in failed[:_MOST_REFUSALS]
    ]
    count = "1 case" if len(failed) == 1 else f"{len(failed):,} cases"
    may_be_listed = not (failed[0].sampling or failed[0].failed_critically)
    refusal = Diagnostic(
        f"nothing was blessed, as {count} failed an assert or did not complete",
        fix=f"fix that and run again, {_LIST_AS_KNOWN * may_be_listed}"
        f"or name the others with {narrow_with}",
    )
    raise NoVerdict(*reasons, refusal)


def find_version(store: Store, prefix: str) -> VersionInfo:
    """Find the one version whose id starts so. Raises NoVerdict."""
    prefix = prefix.strip().lower()
    found = [info for info in store.versions() if info.id.startswith(prefix)]
    if len(found) != 1 or len(prefix) < _SHORTEST_ID:
        problem = "is too short to name one version" if found else "names no version"
        raise no_verdict(
            f"{prefix!r} {problem} in {store.name}",
            fix="take an id from a report, or from `driftgate baselines --history`",
        )
    return found[0]


def add_restored(store: Store, old: VersionInfo, blessing: Blessing) -> Version:
    """Add a copy of `old` as the newest version. The copy of a local one stays local."""
    reason = ": ".join(filter(None, [f"restores {old.short_id}", blessing.reason]))
    entries = [entry._replace(replaces=None) for entry in store.entries(old)]
    return store.database(local=old.local).add_version(replace(blessing, reason=reason), entries)
