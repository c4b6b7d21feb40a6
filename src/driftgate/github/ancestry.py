"""The base's first parents, and the versions that lie off them."""

from collections.abc import Collection, Iterator, Sequence

from driftgate.baselines.choice import counts_at
from driftgate.baselines.lineage import (
    FIRST_PARENTS_TO_STORE,
    Lineage,
    Parents,
    joins,
    walk_first_parents,
)
from driftgate.baselines.store_view import StoreView
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import listed
from driftgate.github.api.job import GitHubError
from driftgate.github.step import Step
from driftgate.github.trigger import Trigger
from driftgate.results.baselines import VersionInfo
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.store.store import Store

_MOST_HISTORY_REQUESTS = 20
_NO_SUCH_COMMIT = (404, 422)


def lineage_of(step: Step, store: Store, trigger: Trigger, wanted: Collection[str]) -> Lineage:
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


def without_later_firsts(
    store: Store, versions: Sequence[VersionInfo], ancestry: Sequence[str]
) -> list[VersionInfo]:
    """Drop the first baselines of later commits, whose runs may have finished before this one."""
    join = joins(ancestry, store.shared.first_parents())
    return [
        version
        for version in versions
        if version.blessing.kind != "first"
        or version.blessing.commit == ancestry[0]
        or join(version.blessing.commit) != ancestry[0]
    ]


def rewritten_away(view: StoreView, branch: str, cases: Collection[CaseKey]) -> Iterator[Finding]:
    """Warn of an approved version that a force-push took out of the branch's history."""
    join, in_force = joins(view.ancestry, view.store.shared.first_parents()), view.in_force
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
