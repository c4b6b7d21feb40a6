"""How the gate itself differs from the base's: renamed, removed and weakened cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftgate.app.plan import Plan
from driftgate.app.settings import Host, RunSettings
from driftgate.compare.renames import find_renames
from driftgate.compare.weakening import block_weakenings, listed, weakenings
from driftgate.model.baselines import Basis
from driftgate.model.diagnostics import Diagnostic, Finding, Location
from driftgate.model.results import CaseResult
from driftgate.model.snapshot import CaseKey


@dataclass(frozen=True)
class GateChanges:
    renames: dict[CaseKey, CaseKey] = field(default_factory=dict)
    """Each renamed case's former key."""
    removed: tuple[CaseKey, ...] = ()
    findings: tuple[Finding, ...] = ()


def gate_changes(plan: Plan, basis: Basis, settings: RunSettings, host: Host) -> GateChanges:
    expected = {case.key: case.definition for case in basis.expected}
    gone = {key: old for key, old in expected.items() if plan.has_lost(key, old)}
    # What was stored was redacted, so only a redacted definition can equal it.
    current = {
        key: case.definition
        if case.definition == expected.get(key)
        else host.redactor.apply(case.definition)
        for key, case in plan.cases.items()
    }
    renames = find_renames(gone, {key: new for key, new in current.items() if key not in expected})
    removed = () if settings.cases else tuple(sorted(gone.keys() - renames.values()))

    places: dict[tuple[str, str], list[tuple[CaseKey, Location]]] = defaultdict(list)
    for case in plan.select(settings.cases):
        old = expected.get(renames.get(case.key, case.key))
        for setting, message in weakenings(old, current[case.key]) if old else ():
            places[case.key.suite, message].append(
                (case.key, case.locate(setting) or case.location)
            )
    findings = [
        *_removals(removed, {key: gone[key].path for key in removed}, plan, settings),
        *(
            _finding([key for key, _ in found], message, found[0][1], settings)
            for (_, message), found in places.items()
        ),
    ]
    return GateChanges(renames, removed, tuple(findings))


def block_changes(cases: Iterable[CaseResult], settings: RunSettings) -> Iterator[Finding]:
    for case in cases:
        if case.baseline and case.definition.kind == "block" and not case.attempt.errored:
            for _, message in block_weakenings(case.baseline.snapshot, case.attempt.snapshot):
                yield _finding([case.key], message, case.location, settings)


def _removals(
    removed: Sequence[CaseKey], paths: dict[CaseKey, str], plan: Plan, settings: RunSettings
) -> Iterator[Finding]:
    by_suite: dict[str, list[CaseKey]] = defaultdict(list)
    for key in removed:
        by_suite[key.suite].append(key)
    files = {suite.name: suite.path for suite in plan.suites}
    for suite, keys in by_suite.items():
        path = files.get(suite, paths[keys[0]])
        if suite in files:
            yield _finding(keys, "removed", Location(path), settings)
        else:
            place = Location(path) if Path(path).exists() else None
            yield _finding(keys, f"removed, with the whole of {suite} ({path})", place, settings)


def _finding(
    keys: Sequence[CaseKey], change: str, place: Location | None, settings: RunSettings
) -> Finding:
    ids = [key.case_id for key in keys]
    return Finding(
        "gate_weakened",
        "error" if settings.weakened == "fail" else "warning",
        Diagnostic(f"{listed(ids)}: {change}", place),
        {"suite": keys[0].suite, "case_id": ids[0], "case_ids": ids},
    )
