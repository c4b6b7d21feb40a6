"""What a run on a base branch leaves in the store. It never moves a baseline."""

from collections.abc import Iterator

from driftgate.baselines.entries import first_entry
from driftgate.baselines.store_view import StoreView
from driftgate.baselines.stored_answers import add_answers, answers_on_branch
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.recording.answers import answers_of
from driftgate.gate.settings import now
from driftgate.github.earlier_runs import shares_answers
from driftgate.github.job_baselines import becomes_a_base, is_base
from driftgate.github.step import Step
from driftgate.results.baselines import BaseCase, BaseRun, BaseState, Blessing, Entry, Version
from driftgate.results.history import checked_cases, trend_cost
from driftgate.results.run import CaseResult
from driftgate.store.blobs import Blobs


def save_base_run(step: Step, view: StoreView, branch: str, bundle: Bundle) -> Version | None:
    """Save the run, its answers and any first baselines. Returns their version, if any."""
    store = view.store
    run, settings, commit = bundle.run, bundle.manifest.settings, step.job.sha
    if run.verdict == "error" or run.overrides:
        return None
    if not (is_base(step, store, branch) or becomes_a_base(step, branch)):
        if any(version.blessing.branch == branch for version in store.versions()):
            store.save()  # which of the pull requests accepted on it have merged
        return None
    if not settings.is_narrowed:
        cases = [_base_case(case, bundle.base_state) for case in run.cases]
        counts = {case.key: case.count for case in run.cases if case.sampling}
        store.shared.base_runs.add(_base_run(bundle, branch, commit), cases, counts)
    blessing = Blessing("first", now(), step.job.actor, branch=branch, commit=commit)
    keep_answers(step, view, blessing, bundle)
    version = None
    if entries := list(_first_entries(bundle, store.shared.blobs)):
        version = store.shared.add_version(blessing, entries)
    store.save()
    return version


def keep_answers(step: Step, view: StoreView, made: Blessing, bundle: Bundle) -> None:
    """Add the answers of a run at a branch's tip to the store. Never pass a pull request's
    bundle, even an accepted one: its code could have written any answer."""
    # In `merge`, the step's inputs and those of the shards may differ.
    if not (shares_answers(step.settings.run) and shares_answers(bundle.manifest.settings)):
        return
    run, gate = bundle.run, step.settings.gate
    earlier = answers_on_branch(view, gate, [made.branch or ""])
    latest = answers_of(bundle, leave_out_blocked=made.kind != "bless")
    gone = {*run.removed, *(case.former_key for case in run.cases)}
    add_answers(view.store.shared, gate, made, earlier, [(latest, None)], dropping=gone)


def _first_entries(bundle: Bundle, blobs: Blobs) -> Iterator[Entry]:
    for case in bundle.run.cases:
        if (former := case.baseline) and former.key != case.key:
            definition_id = blobs.add_definition(case.definition)
            stale = bundle.base_state.baseline_of.get(case.key)
            replaces = stale.snapshot_id if stale else None
            yield Entry(*case.key, former.snapshot_id, definition_id, former.run_id, replaces)
            yield Entry(*former.key, replaces=former.snapshot_id)
        elif entry := first_entry(case, blobs, strict=bundle.manifest.settings.strict_baseline):
            yield entry


def _base_case(case: CaseResult, base_state: BaseState) -> BaseCase:
    if case.verdict != "fail" or case.regressed:
        return BaseCase(case.key, case.definition, case.first_try_passed, case.verdict == "fail")
    # A provider's outage must not lower the bar that pull requests are held to.
    before = base_state.expected_of.get(case.key)
    passed = before.first_try_passed if before else None
    return BaseCase(case.key, case.definition, passed, errored=True)


def _base_run(bundle: Bundle, branch: str, commit: str) -> BaseRun:
    run = bundle.run
    checked = checked_cases(run)
    snapshots = {case.key: case.attempts[0].snapshot for case in run.cases}
    return BaseRun(
        now(),
        branch,
        commit,
        run.context.gate,
        bundle.manifest.settings.paths,
        total=sum(case.count.total for case in checked),
        passed=sum(case.count.passed for case in checked),
        cost=trend_cost(run),
        latency_ms=sum(case.usage.latency_ms * case.count.total for case in checked),
        metrics={
            f"{key.case_id}/{metric.name}": metric.value
            for key, snapshot in snapshots.items()
            for metric in snapshot.metrics
            if metric.value is not None
        },
        low_rates=run.low_rates,
        fixture=bundle.manifest.fixture,
    )
