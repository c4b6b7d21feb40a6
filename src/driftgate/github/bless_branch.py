"""`command: bless` on a branch: its outputs, or an old version, become the baselines."""

from dataclasses import replace

from driftgate.baselines.entries import (
    add_restored,
    entry_for,
    find_version,
    refuse_overridden,
    refuse_unblessable,
)
from driftgate.baselines.store_view import StoreView, read_base_state
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.core.wording import listed
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.recording.answers import StoredAnswers
from driftgate.gate.run import Base, run_gate
from driftgate.gate.settings import now
from driftgate.github.base_run import keep_answers
from driftgate.github.earlier_runs import base_answers
from driftgate.github.job_baselines import is_base, store_view_of
from driftgate.github.next_commands import accept_command
from driftgate.github.publish import publish, publish_unsaved
from driftgate.github.step import Step, StepResult, succeeded
from driftgate.github.trigger import Trigger, read_trigger
from driftgate.report.listings import version_summary
from driftgate.results.baselines import Blessing, Entry, Version, VersionKind

_DECLINES = ("suite_declined", "tag_declined")


def bless_branch(step: Step) -> StepResult:
    """Run the cases and bless their outputs, or restore the version that `restore` names."""
    trigger = read_trigger(step)
    if not trigger.is_branch_tip:
        raise no_verdict(f"{step.job.ref} is no branch", fix="run the workflow on a branch")
    view = store_view_of(step, trigger, ())
    _refuse_pull_head(step, trigger.base_branch, view)
    if step.settings.restore:
        old = find_version(view.store, step.settings.restore)
        version = add_restored(view.store, old, _blessing("restore", step, trigger))
        view.store.save()
        notice = f"Restored {old.short_id} on {trigger.base_branch}: {version_summary(version)}."
        return succeeded(notice, version.id)

    bundle = _run(step, trigger, view)
    try:
        version = _bless(step, trigger, view, bundle)
    except NoVerdict as error:
        return publish_unsaved(step, bundle, error)
    outcome = publish(step, bundle)
    notice = f"Blessed {version_summary(version)} on {trigger.base_branch}."
    if moved := [case.key.case_id for case in bundle.run.cases if case.verdict == "fail"]:
        notice += f" These no longer fail: {listed(moved)}."
    summary = succeeded(notice).summary
    if url := outcome.report_url:
        summary += f"\n[What changed against the former baselines]({url})\n"
    return replace(outcome, summary=summary, notice=notice, version_id=version.id)


def _run(step: Step, trigger: Trigger, view: StoreView) -> Bundle:
    settings = replace(step.settings.run, strict_baseline=False, weakened="warn", stop_early=False)
    # Blessing is how a new or a lost store is started.
    view = replace(view, findings=tuple(each for each in view.findings if each.kind == "notice"))
    answers = StoredAnswers(base_answers(step, view, trigger.base_branch))
    return run_gate(
        settings,
        trigger.context,
        step.host,
        lambda plan, keys: Base(read_base_state(view, plan, keys), answers),
    )


def _bless(step: Step, trigger: Trigger, view: StoreView, bundle: Bundle) -> Version:
    run, database = bundle.run, view.store.shared
    refuse_overridden([run])
    refuse_unblessable(run.cases, "`cases`")
    faults = [*run.findings, *(finding for case in run.cases for finding in case.findings)]
    if any(each.severity == "error" and each.kind not in _DECLINES for each in faults):
        raise no_verdict("nothing was blessed, as the run did not complete")
    former = [case.former_key for case in run.cases if case.former_key != case.key]
    entries = [
        *(entry_for(case, database.blobs) for case in run.cases),
        *(Entry(*key) for key in (*run.removed, *former)),
    ]
    version = database.add_version(_blessing("bless", step, trigger), entries)
    keep_answers(step, view, version.blessing, bundle)
    view.store.save()
    return version


def _blessing(kind: VersionKind, step: Step, trigger: Trigger) -> Blessing:
    reason = step.host.redactor.text(step.settings.reason)
    return Blessing(kind, now(), step.job.actor, reason, trigger.base_branch, step.job.sha)


def _refuse_pull_head(step: Step, branch: str, view: StoreView) -> None:
    if is_base(step, view.store, branch):
        return
    for pull in step.github.open_pulls_from(branch):
        command = accept_command(step, pull.target, pull.number, pull.head_sha)
        raise no_verdict(
            f"{branch} is the head of #{pull.number}, which would never see this blessing",
            fix=f"accept the pull request's changes instead: `{command}`",
        )
