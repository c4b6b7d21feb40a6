"""Which of a pull request's results an acceptance takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.app.basis import Viewpoint
from driftgate.app.bundle import Bundle
from driftgate.app.entries import entry_for, is_unchanged
from driftgate.app.plan import named_keys
from driftgate.compare.choice import add_acceptances
from driftgate.compare.weakening import listed
from driftgate.model.baselines import Entry
from driftgate.model.diagnostics import cannot_judge
from driftgate.model.results import CaseResult
from driftgate.model.snapshot import CaseKey, Definition

UPDATE_THE_BRANCH = "update the pull request from its base, review the new result, and accept again"


def entries_to_accept(
    bundle: Bundle, pr: int, names: Sequence[str], base: Viewpoint, tip: Viewpoint
) -> list[Entry]:
    """`base` is the store from the commit that the check ran on, `tip` from the branch's tip."""
    run = bundle.run
    keys = [*(case.key for case in run.cases), *run.removed]
    chosen = set(named_keys(keys, names) if names else keys)
    replaced = {key: held[0].snapshot_id for key, held in base.standing.snapshots.items()}
    add_acceptances(base.standing, base.store.versions(), pr)

    entries = [Entry(*key) for key in run.removed if key in chosen]
    for case in run.cases:
        if case.key in chosen:
            expected = bundle.basis.expected_of.get(_former_key(case))
            entries += _entries_of(case, expected.definition if expected else None, base)

    moved = {e.key for e in entries if tip.standing.snapshot_id(e.key) != replaced.get(e.key)}
    if stale := [c.key.case_id for c in run.cases if c.key in moved and c.verdict == "fail"]:
        raise cannot_judge(
            f"since the check ran, the base has got another baseline for {listed(stale)}",
            fix=UPDATE_THE_BRANCH,
        )
    return [e._replace(replaces=replaced.get(e.key)) for e in entries if e.key not in moved]


def _former_key(case: CaseResult) -> CaseKey:
    return case.baseline.key if case.baseline else case.key


def _entries_of(case: CaseResult, expected: Definition | None, base: Viewpoint) -> Iterator[Entry]:
    former = _former_key(case)
    # The bundle's copy of the baseline is the pull request's word, so the store's is used.
    baseline = base.baseline(case.key)
    # A new case changes the gate only by being listed as a known failure.
    is_redefined = expected != case.definition if expected else case.definition.known_failing
    has_changed = not (baseline and is_unchanged(case.attempt.snapshot, baseline.snapshot))
    if (case.attempt.blessable and has_changed) or is_redefined:
        yield entry_for(replace(case, baseline=baseline), base.store.shared.blobs)
        if former != case.key and case.attempt.blessable:
            yield Entry(*former)
