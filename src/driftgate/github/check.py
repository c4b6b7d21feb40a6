"""`command: run` and `command: merge`: the check that a pull request or a push gets."""

from collections.abc import Sequence
from dataclasses import replace

from driftgate.baselines.store_view import StoreView, read_base_state, refuse_unused_baselines
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.gate.bundle.contents import Bundle, unzip_bundle
from driftgate.gate.conclusion import conclude, stopped_run, with_findings
from driftgate.gate.merge import merge
from driftgate.gate.planning.plan import Plan
from driftgate.gate.run import Base, EarlierResults, run_gate
from driftgate.github.answers import REUSING_EVENTS, stored_answers
from driftgate.github.base_run import save_base_run
from driftgate.github.bundle_artifacts import shard_bundles
from driftgate.github.job_baselines import store_view_of
from driftgate.github.publish import publish, publish_unsaved
from driftgate.github.step import Step, StepResult
from driftgate.github.trigger import Trigger, event_context, read_trigger
from driftgate.report.listings import version_summary
from driftgate.results.baselines import BaseState
from driftgate.results.findings import Finding
from driftgate.results.run import RunContext
from driftgate.results.snapshot import CaseKey


def check(step: Step, *, merging: bool) -> StepResult:
    """Run the gate or merge its shards, and publish the result. A branch's tip also stores it."""
    try:
        trigger = read_trigger(step)
        if merging:
            bundle, view = _merge(step, trigger)
        else:
            bundle, view = _run(step, trigger)
    except Exception as error:
        return publish_failure(step, error)
    if view and trigger.is_branch_tip and not step.settings.run.shard:
        return _keep_and_publish(step, trigger, view, bundle)
    return publish(step, bundle)


def publish_failure(step: Step, error: Exception) -> StepResult:
    """Publish an error as a run with no verdict, so that no older green comment stays."""
    run = stopped_run(error, step.settings.run, event_context(step), step.host)
    return publish(step, conclude(run))


def _run(step: Step, trigger: Trigger) -> tuple[Bundle, StoreView | None]:
    view = None

    def read_base(plan: Plan, keys: Sequence[CaseKey]) -> Base:
        nonlocal view
        view = store_view_of(step, trigger, plan.cases)
        state = read_base_state(view, plan, keys)
        reuse = step.job.event_name in REUSING_EVENTS
        answers = stored_answers(step, view, trigger.base_branch, reuse=reuse)
        return Base(state, answers, _accepted_results(step, view, state, trigger.context))

    bundle = run_gate(step.settings.run, trigger.context, step.host, read_base)
    return bundle, view


def _merge(step: Step, trigger: Trigger) -> tuple[Bundle, StoreView | None]:
    bundle = merge(shard_bundles(step))
    if not trigger.is_branch_tip and all(case.baseline for case in bundle.run.cases):
        return bundle, None
    view = store_view_of(step, trigger, ())
    refuse_unused_baselines(bundle.run, view)
    return bundle, view


def _keep_and_publish(step: Step, trigger: Trigger, view: StoreView, bundle: Bundle) -> StepResult:
    # A lost store is a person's to start again, even where the shards read another.
    if view.store.presence == "lost":
        return publish(step, bundle)
    try:
        version = save_base_run(step, view, trigger.base_branch, bundle)
    except NoVerdict as error:
        return publish_unsaved(step, bundle, error)
    if not version:
        return publish(step, bundle)
    saved = Diagnostic(f"saved first baselines: {version_summary(version)}")
    bundle = conclude(with_findings(bundle, [Finding("notice", "info", saved)]))
    return replace(publish(step, bundle), version_id=version.id)


def _accepted_results(
    step: Step, view: StoreView, base_state: BaseState, context: RunContext
) -> EarlierResults:
    """Fetch the accepted results, which a re-run checks instead of the model's next answers."""
    accepted = [
        blessing.bundle_id
        for version in view.store.versions()
        if (blessing := version.blessing).bundle_id
        and (blessing.pr, blessing.judged_commit) == (context.pr, context.commit)
    ]
    if not accepted or context.attempt == 1 or step.settings.run.replay:
        return EarlierResults()
    try:
        bundle = unzip_bundle(step.github.download_artifact(accepted[-1]), "the accepted bundle")
    except NoVerdict as error:
        step.warn(f"the accepted results cannot be read, so the cases ran again: {error}")
        return EarlierResults()
    cases = {case.key: case for case in bundle.run.cases}
    if context.attempt > bundle.run.context.attempt + 1:
        # A person asked for this re-run, so what is still failing gets another try.
        settled = {each.key for each in base_state.baselines if each.source == "accepted"}
        cases = {
            key: case
            for key, case in cases.items()
            if (case.first_try_passed and not case.sampling) or (key in settled and case.blessable)
        }
    step.host.announce(
        f"Checking the accepted run's results again for {len(cases):,} of the cases."
    )
    return EarlierResults(cases, bundle.traffic)
