"""`command: bless` on a branch: its outputs, or an old version, become the baselines."""

from dataclasses import replace

from driftgate.app.basis import Viewpoint, read_basis
from driftgate.app.bundle import Bundle
from driftgate.app.ci.commands import accept_command
from driftgate.app.ci.publish import publish, publish_unsaved
from driftgate.app.ci.pulls import is_base
from driftgate.app.ci.step import Outcome, Step, done_summary
from driftgate.app.ci.subject import Subject, find_subject
from driftgate.app.ci.viewpoint import viewpoint_of
from driftgate.app.entries import entry_for, refuse_unblessable
from driftgate.app.gate import run_gate
from driftgate.app.history import add_restored, find_version
from driftgate.app.plan import plan_run
from driftgate.app.settings import now
from driftgate.model.baselines import Blessing, Entry, Version, VersionKind
from driftgate.model.diagnostics import CannotJudge, cannot_judge
from driftgate.model.wording import listed
from driftgate.report.listings import version_summary


def bless_branch(step: Step) -> Outcome:
    subject = find_subject(step)
    if not subject.is_branch_tip:
        raise cannot_judge(f"{step.job.ref} is no branch", fix="run the workflow on a branch")
    view = viewpoint_of(step, subject, ())
    _refuse_pull_head(step, subject.base_branch, view)
    if step.settings.restore:
        old = find_version(view.store, step.settings.restore)
        version = add_restored(view.store, old, _blessing("restore", step, subject))
        view.store.save()
        notice = f"Restored {old.short_id} on {subject.base_branch}: {version_summary(version)}."
        return Outcome("pass", done_summary(notice), notice=notice, version_id=version.id)

    bundle = _run(step, subject, view)
    try:
        version = _bless(step, subject, view, bundle)
    except CannotJudge as error:
        return publish_unsaved(step, bundle, error)
    outcome = publish(step, bundle)
    notice = f"Blessed {version_summary(version)} on {subject.base_branch}."
    if moved := [case.key.case_id for case in bundle.run.cases if case.verdict == "fail"]:
        notice += f" These no longer fail: {listed(moved)}."
    summary = done_summary(notice)
    if outcome.report_url:
        summary += f"\n[What changed against the former baselines]({outcome.report_url})\n"
    return replace(outcome, verdict="pass", summary=summary, notice=notice, version_id=version.id)


def _run(step: Step, subject: Subject, view: Viewpoint) -> Bundle:
    settings = replace(step.settings.run, strict_baseline=False, weakened="warn")
    plan = plan_run(settings.paths, step.host)
    keys = [case.key for case in plan.select(settings.cases)]
    # Blessing is how a new or a lost store is started.
    notices = tuple(finding for finding in view.findings if finding.kind == "notice")
    basis = read_basis(replace(view, findings=notices), plan, keys)
    return run_gate(plan, basis, settings, subject.context, step.host)


def _bless(step: Step, subject: Subject, view: Viewpoint, bundle: Bundle) -> Version:
    run, database = bundle.run, view.store.shared
    refuse_unblessable(run.cases, "`cases`")
    faults = [*run.findings, *(finding for case in run.cases for finding in case.findings)]
    if any(each.severity == "error" and each.kind != "suite_declined" for each in faults):
        raise cannot_judge("nothing was blessed, as the run did not complete")
    former = [case.former_key for case in run.cases if case.former_key != case.key]
    entries = [
        *(entry_for(case, database.blobs) for case in run.cases),
        *(Entry(*key) for key in (*run.removed, *former)),
    ]
    version = database.add_version(_blessing("bless", step, subject), entries)
    view.store.save()
    return version


def _blessing(kind: VersionKind, step: Step, subject: Subject) -> Blessing:
    reason = step.host.redactor.text(step.settings.reason)
    return Blessing(kind, now(), step.job.actor, reason, subject.base_branch, step.job.sha)


def _refuse_pull_head(step: Step, branch: str, view: Viewpoint) -> None:
    if is_base(step, view.store, branch):
        return
    for pull in step.github.open_pulls_from(branch):
        command = accept_command(step, pull.base_ref, pull.number, pull.head_sha)
        raise cannot_judge(
            f"{branch} is the head of #{pull.number}, which would never see this blessing",
            fix=f"accept the pull request's changes instead: `{command}`",
        )
