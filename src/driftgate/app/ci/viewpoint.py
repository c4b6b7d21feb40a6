"""The store as a job sees it: along the base's history, with acceptances in place."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from driftgate.app.basis import Viewpoint, lost_store, new_store
from driftgate.app.ci.ancestry import lineage_of, rewritten_away, without_later_firsts
from driftgate.app.ci.pulls import is_base, learn_of_merges, queued_ahead, stacked_on
from driftgate.app.ci.step import Step
from driftgate.app.ci.subject import Subject
from driftgate.compare.choice import add_acceptances, counts_at, on_branch
from driftgate.model.diagnostics import Diagnostic, Finding
from driftgate.model.snapshot import CaseKey


def viewpoint_of(
    step: Step, subject: Subject, cases: Collection[CaseKey], also_reach: Collection[str] = ()
) -> Viewpoint:
    """What is learned on the way goes into the store's rows, and is kept if the job saves."""
    branch, own = subject.base_branch, subject.context.pr
    store = step.open_store(branch)
    learn_of_merges(step, store, own)
    versions = store.versions()
    branches = (branch, step.job.default_branch)
    records = [
        record
        for record in store.shared.records.of_gate(step.settings.gate)
        if record.branch in branches and record.commit != subject.context.commit
    ]
    counted = (v for v in versions if v.merged_as or v.blessing.branch in branches)
    wanted = {*filter(None, map(counts_at, counted)), *(r.commit for r in records), *also_reach}
    lineage = lineage_of(step, store, subject, wanted)
    store.shared.link(lineage.links)
    if subject.is_branch_tip:
        versions = without_later_firsts(store, versions, lineage.commits)

    standing = on_branch(
        versions,
        store.entries,
        lineage.commits,
        branch=branch,
        default_branch=step.job.default_branch,
        ancestry_is_whole=lineage.whole,
    )
    view = Viewpoint(store, standing, lineage.commits, records)
    stack = stacked_on(step, store, branch)
    for pr in filter(None, [*stack, *queued_ahead(step, store, subject, view.ancestry), own]):
        add_acceptances(view.standing, versions, pr, cases)
    findings = (
        *_store_findings(step, view, subject, cases, is_stacked=bool(stack)),
        *rewritten_away(view, branch, cases),
        *(Finding("notice", "warning", Diagnostic(text)) for text in step.take_warnings()),
    )
    return replace(view, findings=findings)


def earlier_viewpoint(
    step: Step, view: Viewpoint, branch: str, commit: str, cases: Collection[CaseKey]
) -> Viewpoint:
    """From `commit`, which is in the ancestry of `view`."""
    versions = view.store.versions()
    ancestry = view.ancestry[view.ancestry.index(commit) :]
    standing = on_branch(
        versions,
        view.store.entries,
        ancestry,
        branch=branch,
        default_branch=step.job.default_branch,
    )
    for pr in stacked_on(step, view.store, branch):
        add_acceptances(standing, versions, pr, cases)
    return replace(view, standing=standing, ancestry=ancestry)


def _store_findings(
    step: Step, view: Viewpoint, subject: Subject, cases: Collection[CaseKey], *, is_stacked: bool
) -> Iterator[Finding]:
    store, branch = view.store, subject.base_branch
    bless = f"run the bless workflow on {branch}"
    keeps_its_own = is_base(step, store, branch)
    if store.presence == "lost":
        yield lost_store(store.name, bless)
    elif not store.shared.has_versions:
        if step.settings.run.strict_baseline or not keeps_its_own:
            yield new_store(store.name, bless)
        else:
            yield new_store(store.name, "" if subject.is_branch_tip else f"push to {branch}")
    elif (
        subject.context.pr
        and not (keeps_its_own or is_stacked)
        and not all(map(view.standing.snapshot_id, cases))
    ):
        message = f"{branch} keeps no baselines, so cases that are new there are never compared"
        yield Finding("store_new", "warning", Diagnostic(message, fix=f"{bless} once"))
