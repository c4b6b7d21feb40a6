"""`command: run` and `command: merge`: the check that a pull request or a push gets."""

from dataclasses import replace

from driftgate.app.basis import Viewpoint, read_basis
from driftgate.app.bundle import Bundle, unzip_bundle
from driftgate.app.ci.bundles import shard_bundles
from driftgate.app.ci.publish import publish, publish_unsaved
from driftgate.app.ci.step import Outcome, Step
from driftgate.app.ci.subject import Subject, event_context, find_subject
from driftgate.app.ci.upkeep import keep_run
from driftgate.app.ci.viewpoint import viewpoint_of
from driftgate.app.crash import diagnostics_of
from driftgate.app.gate import Earlier, run_gate, unjudged, with_findings
from driftgate.app.merge import merge
from driftgate.app.plan import plan_run
from driftgate.model.baselines import Basis
from driftgate.model.diagnostics import CannotJudge, Diagnostic, Finding
from driftgate.model.results import RunContext
from driftgate.report.listings import version_summary


def check(step: Step) -> Outcome:
    settings = step.settings.run
    try:
        subject = find_subject(step)
        plan = plan_run(settings.paths, step.host)
        keys = [case.key for case in plan.select(settings.cases, settings.shard)]
        view = viewpoint_of(step, subject, plan.cases)
        basis = read_basis(view, plan, keys)
        earlier = _accepted_results(step, view, basis, subject.context)
        bundle = run_gate(plan, basis, settings, subject.context, step.host, earlier=earlier)
    except Exception as error:
        return publish_failure(step, error)
    if subject.is_branch_tip and not settings.shard:
        return _keep_and_publish(step, subject, view, bundle)
    return publish(step, bundle)


def merge_shards(step: Step) -> Outcome:
    try:
        subject = find_subject(step)
        bundle = merge(shard_bundles(step))
        view = viewpoint_of(step, subject, ()) if subject.is_branch_tip else None
    except Exception as error:
        return publish_failure(step, error)
    return _keep_and_publish(step, subject, view, bundle) if view else publish(step, bundle)


def publish_failure(step: Step, error: Exception) -> Outcome:
    """A comment that stayed green over a run that broke would be a false green."""
    failure = CannotJudge(*diagnostics_of(error))
    return publish(step, unjudged(failure, step.settings.run, event_context(step), step.host))


def _keep_and_publish(step: Step, subject: Subject, view: Viewpoint, bundle: Bundle) -> Outcome:
    # A lost store is a person's to start again, even where the shards read another.
    if view.store.presence == "lost":
        return publish(step, bundle)
    try:
        version = keep_run(step, view.store, subject.base_branch, bundle)
    except CannotJudge as error:
        return publish_unsaved(step, bundle, error)
    if not version:
        return publish(step, bundle)
    saved = Diagnostic(f"saved first baselines: {version_summary(version)}")
    bundle = with_findings(bundle, [Finding("notice", "info", saved)])
    return replace(publish(step, bundle), version_id=version.id)


def _accepted_results(step: Step, view: Viewpoint, basis: Basis, context: RunContext) -> Earlier:
    """A re-run after an acceptance judges what was accepted, not the model's next roll."""
    accepted = [
        blessing.bundle_id
        for version in view.store.versions()
        if (blessing := version.blessing).bundle_id
        and (blessing.pr, blessing.judged_commit) == (context.pr, context.commit)
    ]
    if not accepted or context.attempt == 1 or step.settings.run.replay:
        return Earlier()
    try:
        bundle = unzip_bundle(step.github.download_artifact(accepted[-1]), "the accepted bundle")
    except CannotJudge as error:
        step.warn(f"the accepted results cannot be read, so the cases ran again: {error}")
        return Earlier()
    cases = {case.key: case for case in bundle.run.cases}
    if context.attempt > bundle.run.context.attempt + 1:
        # A person asked for this re-run, so what is still failing gets another try.
        settled = {each.key for each in basis.baselines if each.source == "accepted"}
        cases = {
            key: case
            for key, case in cases.items()
            if case.first_try_passed or (key in settled and case.attempt.blessable)
        }
    step.host.announce(f"Judging the accepted run's results again for {len(cases):,} of the cases.")
    return Earlier(cases, bundle.traffic)
