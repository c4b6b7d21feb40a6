"""`command: bless` with `pr`: accepts a pull request's results, and runs none of its code."""

import time
from collections import Counter
from collections.abc import Sequence

from driftgate.baselines.acceptance import UPDATE_THE_BRANCH, entries_to_accept
from driftgate.baselines.store_view import StoreView
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.core.wording import listed
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.settings import now
from driftgate.github.accept_comment import (
    posting_refusals,
    reason_given,
    refuse_unless_head,
    requested_at,
    requester,
)
from driftgate.github.api.repository import GitHub, Pull
from driftgate.github.bundle_artifacts import CheckResults, artifact_name, results_of_check
from driftgate.github.job_baselines import earlier_store_view, stacked_on, store_view_of
from driftgate.github.publish import warning_on_failure
from driftgate.github.step import Step, StepResult, succeeded
from driftgate.github.trigger import read_trigger
from driftgate.report.escaping import markdown_text
from driftgate.report.listings import version_summary
from driftgate.results.baselines import Blessing, Entry, Version

_POLL_S = 5
# How often to ask about a run of each status. One that is `waiting` needs a person, so never.
_POLLS = {"in_progress": 60, "queued": 6, "pending": 6, "requested": 6}


def accept(step: Step, pr: int) -> StepResult:
    """Save the results of a pull request's check as accepted, and tell the pull request."""
    pull = step.github.pull(pr)
    with posting_refusals(step, pr):
        version, notice = _accept(step, pull)
    with warning_on_failure(step):
        step.github.post_comment(pr, f"{markdown_text(notice)}\n")
    return succeeded(notice, version.id if version else None)


def _accept(step: Step, pull: Pull) -> tuple[Version | None, str]:
    refuse_unless_head(pull, step.settings.sha)
    if step.job.ref != f"refs/heads/{pull.target}":
        raise no_verdict(
            f"#{pull.number} can be accepted only on its base, not on {step.job.ref_name}",
            fix=f"run the workflow on {pull.target}",
        )
    results = results_of_check(step, pull, requested_at(step))
    run = results.bundle.run
    if run.verdict == "error":
        raise no_verdict("the check has no verdict", fix="fix what it reports first")
    base, tip = _store_views(step, pull, results.bundle)
    entries = entries_to_accept(results.bundle, pull.number, step.settings.run.cases, base, tip)
    stay_red = listed(
        [c.key.case_id for c in run.cases if c.verdict == "fail" and not c.can_be_accepted]
    )
    never_waived = f"Accepting never waives a failed assert or an error: {stay_red}."
    gate = step.settings.in_the_gate

    if not entries:
        if stay_red:
            raise no_verdict(f"no failure is a mere change. {never_waived}")
        notice = f"Nothing is left to accept{gate} at {pull.head_sha[:12]}."
        # An earlier acceptance may have been saved without its re-run.
        failed = map(base.baseline, run.blocked_keys)
        is_stale = any(baseline and baseline.source == "accepted" for baseline in failed)
        return None, f"{notice} {_rerun(step, results)}" if is_stale else notice

    version = _save(step, pull, results, tip, entries)
    names = listed([entry.case_id for entry in entries])
    sentences = [
        f"{version.blessing.author} accepted {version_summary(version)}{gate} "
        f"at {pull.head_sha[:12]}: {names}.",
        never_waived if stay_red else "",
        _rerun(step, results),
    ]
    return version, " ".join(filter(None, sentences))


def _store_views(step: Step, pull: Pull, bundle: Bundle) -> tuple[StoreView, StoreView]:
    """Give the store as the check saw it, and as it is at the tip of the base."""
    base_commit, cases = bundle.run.base_commit or "", {case.key for case in bundle.run.cases}
    tip = store_view_of(step, read_trigger(step), cases, also_reach=[base_commit])
    if lost := [finding.diagnostic for finding in tip.findings if finding.severity == "error"]:
        raise NoVerdict(*lost)
    for finding in tip.findings:
        if finding.kind == "notice":
            step.warn(finding.diagnostic.message)
    if {v.id for v in bundle.base_state.versions} - {v.id for v in tip.store.versions()}:
        raise no_verdict(
            f"the check used baselines that the store {tip.store.name} does not hold",
            fix="give the bless workflow the gate's `store`; if it has that, re-run the check",
        )
    is_stacked = pull.target != pull.base_ref or stacked_on(step, tip.store, pull.base_ref)
    if is_stacked and base_commit not in tip.ancestry:
        # It was checked on top of the pull request below, or of that one's test merge.
        base_commit = step.github.merge_base(step.job.sha, base_commit)
        tip = store_view_of(step, read_trigger(step), cases, also_reach=[base_commit])
    if base_commit not in tip.ancestry:
        raise no_verdict(
            f"the check ran on {base_commit[:12]}, which is not in the history of {pull.target}",
            fix=UPDATE_THE_BRANCH,
        )
    return (
        earlier_store_view(step, tip, pull, base_commit, cases),
        earlier_store_view(step, tip, pull, tip.ancestry[0], cases),
    )


def _save(
    step: Step, pull: Pull, results: CheckResults, tip: StoreView, entries: Sequence[Entry]
) -> Version:
    # Re-running all jobs of a workflow deletes its artifacts, so this job keeps a copy.
    bundle_id = results.artifact_id
    with warning_on_failure(step):
        name = artifact_name(step, f"accepted-pr-{pull.number}")
        bundle_id = step.upload(name, results.zipped).id
    blessing = Blessing(
        "accept",
        now(),
        requester(step),
        step.host.redactor.text(reason_given(step)),
        pull.target,
        pull.head_sha,
        pull.number,
        results.bundle.run.context.commit,
        bundle_id,
    )
    version = tip.store.shared.add_version(blessing, entries)
    tip.store.save()
    return version


def _rerun(step: Step, results: CheckResults) -> str:
    with warning_on_failure(step):
        return rerun_when_ended(step.github, results.run.id)
    return "Re-run the check to see it."


def rerun_when_ended(github: GitHub, run_id: int) -> str:
    """Re-run a run once it has ended, which GitHub requires, and say what happened."""
    polls: Counter[str] = Counter()
    while (status := github.run(run_id).status) != "completed":
        polls[status] += 1
        if polls[status] > _POLLS.get(status, 0):
            state = status.replace("_", " ")
            return f"The check's run is still {state}: re-run it once it has ended."
        time.sleep(_POLL_S)
    github.rerun(run_id)
    return "The check is running again."
