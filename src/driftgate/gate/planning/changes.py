"""How the gate itself differs from the base's: renamed, removed and weakened cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftgate.compare.cases import inputs_differ
from driftgate.compare.renames import find_renames
from driftgate.compare.weakening import NEWLY_KNOWN_FAILING, Weakening, block_weakenings, weakenings
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.wording import listed
from driftgate.gate.planning.plan import Plan
from driftgate.gate.settings import Host, RunSettings
from driftgate.results.baselines import BaseState
from driftgate.results.findings import Finding
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import CaseKey
from driftgate.runner.runtime import PlannedCase


@dataclass(frozen=True)
class GateChanges:
    renames: dict[CaseKey, CaseKey] = field(default_factory=dict)
    """Each renamed case's former key."""
    removed: tuple[CaseKey, ...] = ()
    findings: tuple[Finding, ...] = ()


def gate_changes(
    plan: Plan, base_state: BaseState, settings: RunSettings, host: Host
) -> GateChanges:
    """Find the cases that were renamed, removed or weakened since the base."""
    expected = {case.key: case.definition for case in base_state.expected}
    gone = {key: old for key, old in expected.items() if plan.may_have_renamed(key, old)}
    # What was stored was redacted, so only a redacted definition can equal it.
    current = {
        key: case.definition
        if case.definition == expected.get(key)
        else host.redactor.apply(case.definition)
        for key, case in plan.cases.items()
    }
    added = {key: new for key, new in current.items() if key not in expected}
    renames = find_renames(gone, added)
    lost = {key for key, old in gone.items() if plan.has_lost(key, old)}
    removed = () if settings.is_narrowed else tuple(sorted(lost.difference(renames.values())))

    suites_on_base = {key.suite for key in (*expected, *renames)}
    weakened: list[tuple[PlannedCase, Weakening]] = []
    asked_anew: list[PlannedCase] = []
    for case in plan.select(settings.cases, tags=settings.tags):
        if old := expected.get(renames.get(case.key, case.key)):
            new = current[case.key]
            old = old if old == new else host.redactor.aligned(old, new)
            weakened += ((case, each) for each in weakenings(old, new))
            asked_anew += [case] if inputs_differ(old, new) else []
        elif case.definition.known_failing and case.key.suite in suites_on_base:
            weakened.append((case, NEWLY_KNOWN_FAILING))
    findings = [
        *_removals({key: gone[key].path for key in removed}, plan, settings),
        *_by_line(weakened, settings),
    ]
    stranded = sorted(gone.keys() - lost - set(renames.values()))
    if stranded and (new_cases := [key for key in added if key not in renames]):
        message = (
            f"there is no baseline for {listed([key.case_id for key in new_cases])}, but there "
            f"is one for {listed([str(key) for key in stranded])}, whose file is gone"
        )
        fix = "if these are the same, move the file in one change and edit it in the next"
        place = plan.cases[new_cases[0]].location
        findings.append(Finding("notice", "warning", Diagnostic(message, place, fix)))
    if asked_anew:  # reports fold passes away, and a question that was made easier is a pass
        message = f"inputs changed: {listed([case.key.case_id for case in asked_anew])}"
        findings.append(Finding("notice", "info", Diagnostic(message, asked_anew[0].location)))
    return GateChanges(renames, removed, tuple(findings))


def _by_line(
    weakened: Iterable[tuple[PlannedCase, Weakening]], settings: RunSettings
) -> Iterator[Finding]:
    """Report each edit once, however many cases or rows of a dataset it reaches."""
    edits: dict[tuple[str, Location | None, str | int], list[tuple[PlannedCase, Weakening]]]
    edits = defaultdict(list)
    for case, change in weakened:
        place = case.locate(change.setting)
        # Each row fills a dataset's assert with its own values, so the messages differ.
        what = change.old_assert if place and change.old_assert is not None else change.message
        edits[case.key.suite, place, what].append((case, change))
    for (_, place, _), reached in edits.items():
        first, change = reached[0]
        alike = all(other.message == change.message for _, other in reached)
        message = change.message if alike else f"{change.message} (in case {first.key.case_id})"
        keys = [case.key for case, _ in reached]
        index = change.new_assert if len(reached) == 1 else None
        yield _finding(keys, message, place or first.location, settings, index)


def block_changes(cases: Iterable[CaseResult], settings: RunSettings) -> Iterator[Finding]:
    """Report the weakenings that show only once a block has run."""
    for case in cases:
        # A block that failed may have stopped early, and so lacks subcases by no one's choice.
        if case.baseline and case.definition.kind == "block" and case.attempt.blessable:
            for change in block_weakenings(case.baseline.snapshot, case.attempt.snapshot):
                yield _finding([case.key], change.message, case.location, settings)


def _removals(paths: dict[CaseKey, str], plan: Plan, settings: RunSettings) -> Iterator[Finding]:
    by_suite: dict[str, list[CaseKey]] = defaultdict(list)
    for key in paths:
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
    keys: Sequence[CaseKey],
    change: str,
    place: Location | None,
    settings: RunSettings,
    assert_index: int | None = None,
) -> Finding:
    ids = [key.case_id for key in keys]
    details = {"suite": keys[0].suite, "case_id": ids[0], "case_ids": ids}
    return Finding(
        "gate_weakened",
        "error" if settings.weakened == "fail" else "warning",
        Diagnostic(f"{listed(ids)}: {change}", place),
        details if assert_index is None else {**details, "assert_index": assert_index},
        tuple(keys),
        assert_index,
    )
