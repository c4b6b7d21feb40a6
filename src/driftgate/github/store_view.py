"""The store as a job sees it: along the base's history, with acceptances in place."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from driftgate.baselines.choice import add_acceptances, counts_at, on_branch
from driftgate.baselines.store_view import StoreView, lost_store, new_store
from driftgate.core.diagnostics import Diagnostic
from driftgate.github.ancestry import lineage_of, rewritten_away, without_later_firsts
from driftgate.github.api.repository import Pull
from driftgate.github.pulls import is_base, learn_of_merges, queued_ahead, stacked_on
from driftgate.github.renamed_gate import left_behind
from driftgate.github.step import Step
from driftgate.github.trigger import Trigger
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.store.store import CACHE


def store_view_of(
    step: Step, trigger: Trigger, cases: Collection[CaseKey], also_reach: Collection[str] = ()
) -> StoreView:
    """Open the store at the job's base commit. Merges and history learned are kept on a save."""
    branch, own = trigger.base_branch, trigger.context.pr
    store = step.open_store(branch)
    learn_of_merges(step, store, own)
    versions = store.versions()
    branches = (branch, step.job.default_branch)
    of_gate = store.shared.base_runs.of_gate(step.settings.gate)
    base_runs = [r for r in of_gate if r.branch in branches and r.commit != trigger.context.commit]
    counted = (v for v in versions if v.merged_as or v.blessing.branch in branches)
    wanted = {*filter(None, map(counts_at, counted)), *(r.commit for r in base_runs), *also_reach}
    lineage = lineage_of(step, store, trigger, wanted)
    store.shared.add_first_parents(lineage.learned)
    if trigger.is_branch_tip:
        versions = without_later_firsts(store, versions, lineage.commits)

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
    for pr in filter(None, [*stack, *queued_ahead(step, store, trigger, view.ancestry), own]):
        add_acceptances(view.in_force, versions, pr, cases)
    findings = (
        *_store_findings(step, view, trigger, cases, is_stacked=bool(stack)),
        *rewritten_away(view, branch, cases),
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
            yield from left_behind(step, step.job.default_branch, cases)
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
