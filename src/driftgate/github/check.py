"""`command: run` and `command: merge`: the check that a pull request or a push gets."""

from collections.abc import Sequence
from dataclasses import replace

from driftgate.baselines.store_view import StoreView, read_base_state, refuse_unused_baselines
from driftgate.clients.git import Git
from driftgate.core.diagnostics import Diagnostic, NoVerdict, no_verdict
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.conclusion import conclude, stopped_run, with_findings
from driftgate.gate.merge import merge
from driftgate.gate.planning.plan import Plan
from driftgate.gate.recording.answers import NO_ANSWERS, StoredAnswers
from driftgate.gate.run import Base, run_gate
from driftgate.github.base_run import save_base_run
from driftgate.github.bundle_artifacts import shard_bundles
from driftgate.github.earlier_runs import accepted_results, answers_for
from driftgate.github.job_baselines import store_view_of
from driftgate.github.later_push import keep_critical_answers
from driftgate.github.publish import publish, publish_unsaved
from driftgate.github.step import Step, StepResult
from driftgate.github.trigger import Trigger, event_context, read_trigger
from driftgate.report.listings import version_summary
from driftgate.results.findings import Finding
from driftgate.results.proof import Proof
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
    view, answers = None, NO_ANSWERS

    def read_base(plan: Plan, keys: Sequence[CaseKey]) -> Base:
        nonlocal view, answers
        view = store_view_of(step, trigger, plan.cases)
        state = read_base_state(view, plan, keys)
        answers = answers_for(step, view, trigger)
        return Base(state, answers, accepted_results(step, view, state, trigger.context))

    # A branch's run leaves the baselines and answers that others need, and so is always whole.
    is_a_proposal = trigger.context.pr is not None or trigger.is_queued
    settings = replace(step.settings.run, stop_early=step.settings.run.stop_early and is_a_proposal)
    bundle = run_gate(settings, trigger.context, step.host, read_base)
    keep_critical_answers(step, bundle)
    return _with_proof(step, bundle, answers), view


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


def _with_proof(step: Step, bundle: Bundle, answers: StoredAnswers) -> Bundle:
    """Bisect a change's red run, if there is a budget. The verdict stays, whatever happens."""
    run, settings = bundle.run, bundle.manifest.settings
    is_whole_and_live = not (settings.shard or settings.replay)
    if step.settings.bisect is None or not (is_whole_and_live and run.regressed_cases):
        return bundle
    try:
        run = replace(run, proof=_bisect(step, bundle, answers))
    except NoVerdict as error:
        why = step.host.redactor.apply(error.diagnostics[0])
        notice = Diagnostic(f"bisect could not run: {why.message}", why.location, why.fix)
        run = replace(run, findings=(*run.findings, Finding("notice", "warning", notice)))
    return replace(bundle, run=run)


def _bisect(step: Step, bundle: Bundle, answers: StoredAnswers) -> Proof:
    from driftgate.bisection.run import bisect_run

    git, base = Git(step.host.environment), bundle.run.base_commit
    if not (base and git.resolve(base)):
        raise no_verdict(
            "the checkout lacks the base commit",
            fix="give actions/checkout `fetch-depth: 2`, or 0 for pushes of several commits",
        )
    settings = replace(bundle.manifest.settings, max_cost=step.settings.bisect)
    return bisect_run(bundle.run, base, answers.base(), settings, step.host)
