"""Which pull requests' acceptances count in a job: those merged, queued or stacked on."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from driftgate.github.api.job import GitHubError
from driftgate.github.step import Step
from driftgate.github.trigger import Trigger
from driftgate.results.baselines import PullOutcome, VersionInfo
from driftgate.store.store import Store

_ABANDONED_AFTER = timedelta(days=30)


def learn_of_merges(step: Step, store: Store, own: int | None) -> None:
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


def queued_ahead(step: Step, store: Store, trigger: Trigger, ancestry: Sequence[str]) -> list[int]:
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
