"""The store as a job sees it: along the base's history, with merged acceptances in place."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from driftgate.app.basis import Viewpoint, lost_store, new_store
from driftgate.app.ci.step import Step
from driftgate.app.ci.subject import Subject
from driftgate.app.store import Store
from driftgate.clients.actions import GitHubError
from driftgate.compare.choice import add_acceptances, counts_at, on_branch
from driftgate.compare.lineage import LINKS_A_WRITER_LEAVES, Lineage, Parents, walk_first_parents
from driftgate.model.baselines import PullOutcome, VersionInfo
from driftgate.model.diagnostics import Diagnostic, Finding

_MOST_HISTORY_REQUESTS = 20
_NO_SUCH_COMMIT = (404, 422)
_ABANDONED_AFTER = timedelta(days=30)


def viewpoint_of(step: Step, subject: Subject, also_reach: Collection[str] = ()) -> Viewpoint:
    """What is learned on the way goes into the store's rows, and is kept if the job saves."""
    store = step.open_store(subject.base_branch)
    _learn_of_merges(step, store, subject.context.pr)
    versions = store.versions()
    branches = (subject.base_branch, step.job.default_branch)
    records = [
        record
        for record in store.shared.records.of_gate(step.settings.gate)
        if record.branch in branches and record.commit != subject.context.commit
    ]
    counted = (v for v in versions if v.merged_as or v.blessing.branch in branches)
    wanted = {*filter(None, map(counts_at, counted)), *(r.commit for r in records), *also_reach}
    lineage = _lineage(step, store, subject, wanted)
    store.shared.link(lineage.links)
    standing = on_branch(
        versions,
        store.entries,
        lineage.commits,
        branch=subject.base_branch,
        default_branch=step.job.default_branch,
        ancestry_is_whole=lineage.whole,
    )
    for pr in _pulls_in(step, subject, lineage.commits, versions):
        add_acceptances(standing, versions, pr)
    warnings = (Finding("notice", "warning", Diagnostic(text)) for text in step.take_warnings())
    findings = (*_store_findings(step, store, subject), *warnings)
    return Viewpoint(store, standing, lineage.commits, records, findings)


def earlier_viewpoint(step: Step, view: Viewpoint, branch: str, commit: str) -> Viewpoint:
    """From `commit`, which is in the ancestry of `view`."""
    ancestry = view.ancestry[view.ancestry.index(commit) :]
    standing = on_branch(
        view.store.versions(),
        view.store.entries,
        ancestry,
        branch=branch,
        default_branch=step.job.default_branch,
    )
    return replace(view, standing=standing, ancestry=ancestry)


def _store_findings(step: Step, store: Store, subject: Subject) -> list[Finding]:
    branch = subject.base_branch
    if store.presence == "lost":
        return [lost_store(store.name, f"run the bless workflow on {branch}")]
    if store.shared.has_versions:
        return []
    if step.settings.run.strict_baseline:
        return [new_store(store.name, f"run the bless workflow on {branch}")]
    default = step.job.default_branch
    is_making_them = subject.is_branch_tip and branch == default
    return [new_store(store.name, "" if is_making_them else f"a push to {default} makes them")]


def _learn_of_merges(step: Step, store: Store, own: int | None) -> None:
    """Every job asks, so an acceptance counts whichever commit's run finishes first."""
    outcomes = store.shared.pull_outcomes()
    pending = {
        pr
        for version in store.versions()
        if (pr := version.blessing.pr) and pr != own and _is_pending(version, outcomes.get(pr))
    }
    for pr in sorted(pending):
        try:
            pull = step.github.pull(pr)
        except GitHubError as error:
            step.warn(f"the changes accepted on #{pr} do not count here: {error}")
            continue
        if not pull.closed_at:
            continue
        if pull.merged:
            store.shared.add_pull_outcome(PullOutcome(pr, pull.closed_at, pull.merge_commit))
        elif datetime.now(UTC) - datetime.fromisoformat(pull.closed_at) > _ABANDONED_AFTER:
            store.shared.add_pull_outcome(PullOutcome(pr, pull.closed_at, None))


def _is_pending(version: VersionInfo, outcome: PullOutcome | None) -> bool:
    if outcome is None:
        return True
    accepted_at = datetime.fromisoformat(version.blessing.created_at)
    return not outcome.merge_commit and accepted_at > datetime.fromisoformat(outcome.closed_at)


def _lineage(step: Step, store: Store, subject: Subject, wanted: Collection[str]) -> Lineage:
    requests = 0

    def ask(commit: str) -> Parents:
        nonlocal requests
        if (local := step.git.first_parents(commit)) or requests == _MOST_HISTORY_REQUESTS:
            return local
        requests += 1
        try:
            return step.github.first_parents(commit)
        except GitHubError as error:
            if error.status not in _NO_SUCH_COMMIT:
                raise
            return {}

    at_least = LINKS_A_WRITER_LEAVES if subject.is_branch_tip else 0
    return walk_first_parents(subject.base_commit, store.shared.links(), ask, wanted, at_least)


def _pulls_in(
    step: Step, subject: Subject, ancestry: Sequence[str], versions: Sequence[VersionInfo]
) -> list[int]:
    """The unmerged pull requests whose code is being judged, in the order they would merge."""
    own = [subject.context.pr] if subject.context.pr else []
    unmerged = {v.blessing.pr for v in versions if v.blessing.pr and not v.merged_as}
    if not (subject.is_queued and unmerged.difference(own)):
        return own
    queue = step.github.merge_queue(subject.base_branch)
    return [*(queue[commit] for commit in reversed(ancestry) if commit in queue), *own]
