"""The baselines that count in a job: those along the base's history, with the acceptances of
pull requests that were merged, are queued ahead or lie below in a stack."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from driftgate.baselines.choice import add_acceptances, counts_at, on_branch
from driftgate.baselines.lineage import (
    FIRST_PARENTS_TO_STORE,
    Lineage,
    Parents,
    entry_points,
    walk_first_parents,
)
from driftgate.baselines.store_view import StoreView, lost_store, new_store
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import listed
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.repository import Pull
from driftgate.github.renamed_gate import refuse_renamed_gate
from driftgate.github.step import Step
from driftgate.github.trigger import Trigger
from driftgate.results.baselines import PullOutcome, VersionInfo
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.store.store import CACHE, Store

_MOST_HISTORY_REQUESTS = 20
_DELETED = (404, 410)
_NO_SUCH_COMMIT = (404, 422)
_ABANDONED_AFTER = timedelta(days=30)


def store_view_of(
    step: Step, trigger: Trigger, cases: Collection[CaseKey], also_reach: Collection[str] = ()
) -> StoreView:
    """Open the store at the job's base commit. Merges and history learned are kept on a save."""
    branch, own = trigger.base_branch, trigger.context.pr
    store = step.open_store(branch)
    _learn_of_merges(step, store, own)
    versions = store.versions()
    branches = (branch, step.job.default_branch)
    of_gate = store.shared.base_runs.of_gate(step.settings.gate)
    base_runs = [r for r in of_gate if r.branch in branches and r.commit != trigger.context.commit]
    counted = (v for v in versions if v.merged_as or v.blessing.branch in branches)
    wanted = {*filter(None, map(counts_at, counted)), *(r.commit for r in base_runs), *also_reach}
    lineage = _lineage_of(step, store, trigger, wanted)
    store.shared.add_first_parents(lineage.learned)
    if trigger.is_branch_tip:
        versions = _without_later_first_baselines(store, versions, lineage.commits)

    in_force = on_branch(
        versions,
        store.entries,
        lineage.commits,
        branch=branch,
        default_branch=step.job.default_branch,
        ancestry_is_whole=lineage.whole,
    )
    view = StoreView(store, in_force, lineage.commits, base_runs)
    stack = stacked_on(step, store, trigger.pull_base or branch)
    for pr in filter(None, [*stack, *_queued_ahead(step, store, trigger, view.ancestry), own]):
        add_acceptances(view.in_force, versions, pr, cases)
    findings = (
        *_store_findings(step, view, trigger, cases, is_stacked=bool(stack)),
        *_lost_to_force_push(view, branch, cases),
        *(Finding("notice", "warning", Diagnostic(text)) for text in step.take_warnings()),
    )
    return replace(view, findings=findings)


def earlier_store_view(
    step: Step, view: StoreView, pull: Pull, commit: str, cases: Collection[CaseKey]
) -> StoreView:
    """Return the store as `pull` sees it from `commit`, which is in the ancestry of `view`."""
    versions = view.store.versions()
    ancestry = view.ancestry[view.ancestry.index(commit) :]
    in_force = on_branch(
        versions,
        view.store.entries,
        ancestry,
        branch=pull.target,
        default_branch=step.job.default_branch,
    )
    for pr in stacked_on(step, view.store, pull.base_ref):
        add_acceptances(in_force, versions, pr, cases)
    return replace(view, in_force=in_force, ancestry=ancestry)


def _store_findings(
    step: Step, view: StoreView, trigger: Trigger, cases: Collection[CaseKey], *, is_stacked: bool
) -> Iterator[Finding]:
    store, branch = view.store, trigger.base_branch
    bless = f"run the bless workflow on {branch}"
    keeps_its_own = is_base(step, store, branch)
    if store.presence == "lost":
        yield lost_store(store.name, bless)
    elif not store.shared.has_versions:
        if store.name == CACHE and cases:
            yield from refuse_renamed_gate(step, step.job.default_branch, cases)
        if step.settings.run.strict_baseline or not keeps_its_own:
            yield new_store(store.name, bless)
        else:
            yield new_store(store.name, "" if trigger.is_branch_tip else f"push to {branch}")
    elif (
        trigger.context.pr
        and not (keeps_its_own or is_stacked)
        and not all(map(view.in_force.snapshot_id, cases))
    ):
        message = f"{branch} keeps no baselines, so cases that are new there are never compared"
        yield Finding("store_new", "warning", Diagnostic(message, fix=f"{bless} once"))


def _lineage_of(step: Step, store: Store, trigger: Trigger, wanted: Collection[str]) -> Lineage:
    """Follow the base's first parents through the store, then the checkout, then GitHub."""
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

    at_least = FIRST_PARENTS_TO_STORE if trigger.is_branch_tip else 0
    known = store.shared.first_parents()
    return walk_first_parents(trigger.base_commit, known, ask, wanted, at_least)


def _without_later_first_baselines(
    store: Store, versions: Sequence[VersionInfo], ancestry: Sequence[str]
) -> list[VersionInfo]:
    """Drop the first baselines of later commits, whose runs may have finished before this one."""
    join = entry_points(ancestry, store.shared.first_parents())
    return [
        version
        for version in versions
        if version.blessing.kind != "first"
        or version.blessing.commit == ancestry[0]
        or join(version.blessing.commit) != ancestry[0]
    ]


def _lost_to_force_push(
    view: StoreView, branch: str, cases: Collection[CaseKey]
) -> Iterator[Finding]:
    """Warn of an approved version that a force-push took out of the branch's history."""
    join, in_force = entry_points(view.ancestry, view.store.shared.first_parents()), view.in_force
    for version in view.store.versions():
        blessing, commit = version.blessing, counts_at(version)
        is_approved_here = blessing.branch == branch and blessing.kind != "first"
        if not is_approved_here or join(commit) in (None, commit, view.ancestry[0]):
            continue
        names = [
            entry.case_id
            for entry in view.store.entries(version)
            if entry.key in cases
            and (current := in_force.snapshots.get(entry.key))
            and entry.snapshot_id not in (None, current.entry.snapshot_id)
            and current.applied.version.blessing.created_at < blessing.created_at
        ]
        if names:
            message = (
                f"version {version.short_id} does not count, as its commit is no longer in the "
                f"history of {branch}. Older baselines were used for {listed(names)}"
            )
            fix = f"run the bless workflow on {branch}"
            yield Finding("baseline_fallback", "warning", Diagnostic(message, fix=fix))
            return


def _learn_of_merges(step: Step, store: Store, own: int | None) -> None:
    """Ask GitHub which accepted pull requests have ended. Every job does, as any may be first."""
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
            # Without its changes, a return to the former baseline would pass.
            if error.status not in _DELETED:
                raise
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


def _queued_ahead(step: Step, store: Store, trigger: Trigger, ancestry: Sequence[str]) -> list[int]:
    """List the pull requests ahead in the merge queue, in the order that they would merge."""
    if not trigger.is_queued:
        return []
    unmerged = {v.blessing.pr for v in store.versions() if v.blessing.pr and not v.merged_as}
    if not unmerged - {trigger.context.pr}:
        return []
    queue = step.github.merge_queue(trigger.base_branch)
    return [queue[commit] for commit in reversed(ancestry) if commit in queue]


def stacked_on(step: Step, store: Store, branch: str) -> list[int]:
    """List the open pull requests whose changes `branch` holds, the lowest of the stack first."""
    below: list[int] = []
    while not is_base(step, store, branch):
        try:
            pulls = step.github.open_pulls_from(branch)
        except GitHubError as error:
            step.warn(f"changes accepted on a pull request from {branch} do not count: {error}")
            break
        if not pulls or pulls[0].number in below:
            break
        below.insert(0, pulls[0].number)
        branch = pulls[0].base_ref
    return below


def is_base(step: Step, store: Store, branch: str) -> bool:
    """Tell whether the branch keeps baselines of its own."""
    return branch == step.job.default_branch or any(
        version.blessing.branch == branch and version.blessing.kind != "accept"
        for version in store.versions()
    )


def becomes_a_base(step: Step, branch: str) -> bool:
    """Tell whether pull requests are merged into a branch that is not itself the head of one."""
    return step.github.has_merged_pull_into(branch) and not step.github.open_pulls_from(branch)
