"""Which of a pull request's results an acceptance takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.baselines.choice import add_acceptances
from driftgate.baselines.entries import entry_for, is_unchanged, refuse_overridden, snapshot_of
from driftgate.baselines.store_view import StoreView
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.core.wording import listed
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.planning.plan import named_keys
from driftgate.results.baselines import Entry
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import CaseKey, Definition

UPDATE_THE_BRANCH = "update the pull request from its base, review the new result, and accept again"


def entries_to_accept(
    bundle: Bundle, pr: int, names: Sequence[str], base: StoreView, tip: StoreView
) -> list[Entry]:
    """Choose the entries that accepting a check's results adds, or refuse if their baselines
    have moved. `base` is the store at the commit that was checked, `tip` at the branch's tip."""
    run = bundle.run
    refuse_overridden([run])
    replaced = {key: base.in_force.snapshot_id(key) for key in base.in_force.snapshots}
    add_acceptances(base.in_force, base.store.versions(), pr, {case.key for case in run.cases})
    chosen = _named(run, names) if names else {*_needing_approval(bundle), *base.in_force.lapsed}

    entries = [Entry(*key) for key in run.removed if key in chosen]
    for case in run.cases:
        if case.key in chosen:
            entries += _entries_of(case, _expected(bundle, case), base)

    moved = {e.key for e in entries if tip.in_force.snapshot_id(e.key) != replaced.get(e.key)}
    blocked = moved & run.blocked_keys
    if stale := [case.key.case_id for case in run.cases if case.key in blocked]:
        raise no_verdict(
            f"since the check ran, the base has got another baseline for {listed(stale)}",
            fix=UPDATE_THE_BRANCH,
        )
    return [e._replace(replaces=replaced.get(e.key)) for e in entries if e.key not in moved]


def _named(run: RunResult, names: Sequence[str]) -> set[CaseKey]:
    try:
        return set(named_keys([*(case.key for case in run.cases), *run.removed], names))
    except NoVerdict as error:
        fix = "give only case ids from the report; in a comment, a reason goes on the next line"
        raise no_verdict(error.diagnostics[0].message, fix=fix) from None


def _needing_approval(bundle: Bundle) -> Iterator[CaseKey]:
    """Yield the cases that a bare accept takes. One that passed unedited keeps its baseline:
    its new wording would let drift add up, and make any two accepted pull requests conflict."""
    run = bundle.run
    yield from (*run.removed, *run.acceptable_keys)
    for finding in run.findings:
        if finding.kind == "gate_weakened":
            yield from finding.cases
    declined = {suite.name for suite in run.suites if suite.paired and suite.paired.declined}
    for case in run.cases:
        is_edited = case.former_key != case.key or _expected(bundle, case) != case.definition
        if case.verdict != "pass" or is_edited or (case.flaky and case.key.suite in declined):
            yield case.key


def _expected(bundle: Bundle, case: CaseResult) -> Definition | None:
    on_base = bundle.base_state.expected_of.get(case.former_key)
    return on_base.definition if on_base else None


def _entries_of(case: CaseResult, expected: Definition | None, base: StoreView) -> Iterator[Entry]:
    # The bundle's copy of the baseline is the pull request's word, so the store's is used.
    baseline = base.baseline(case.key)
    # A new case changes the gate only by being listed as a known failure.
    is_redefined = expected != case.definition if expected else case.definition.known_failing
    is_redefined |= case.is_excusable and (
        case.verdict == "fail" or not (expected and expected.excused)
    )
    has_news = case.blessable and not (
        baseline and is_unchanged(snapshot_of(case), baseline.snapshot)
    )
    if has_news or is_redefined:
        yield entry_for(replace(case, baseline=baseline), base.store.shared.blobs)
        if case.former_key != case.key and case.blessable:
            yield Entry(*case.former_key)
