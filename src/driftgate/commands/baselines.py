"""`driftgate baselines`: lists each case's baseline, or restores a version."""

from collections.abc import Sequence

from driftgate.baselines.entries import add_restored, find_version
from driftgate.commands.project import LocalProject
from driftgate.gate.planning.plan import plan_run
from driftgate.gate.settings import now
from driftgate.report import listings
from driftgate.report.escaping import json_text
from driftgate.report.listings import SuiteBaselines
from driftgate.results.baselines import Blessing, Version, VersionInfo


def listing(paths: Sequence[str], project: LocalProject, *, history: bool, as_json: bool) -> str:
    """Describe each case's baseline, or with `history` the store's versions."""
    if history:
        versions = project.store.versions()[::-1]
        return (
            json_text(listings.history_json(versions))
            if as_json
            else listings.history_text(versions)
        )
    suites = _baselines(paths, project)
    if as_json:
        return json_text(listings.baselines_json(suites))
    return "\n\n".join(listings.baselines_text(*suite) for suite in suites)


def _baselines(paths: Sequence[str], project: LocalProject) -> list[SuiteBaselines]:
    plan = plan_run(paths, project.host)
    base_state = project.base_state(project.store_view(), plan, plan.cases)
    for finding in base_state.findings:
        if finding.kind != "store_new":
            project.host.announce(f"warning: {finding.diagnostic}")
    suites = {suite.name: SuiteBaselines(suite.name, [], []) for suite in plan.suites}
    for key in plan.cases:
        suites[key.suite].rows.append((key.case_id, base_state.baseline_of.get(key)))
    for key in base_state.baseline_of:
        if key not in plan.cases:
            suites.setdefault(key.suite, SuiteBaselines(key.suite, [], []))
            suites[key.suite].removed.append(key.case_id)
    return list(suites.values())


def restore(prefix: str, reason: str, project: LocalProject) -> Version:
    """Add a version that repeats the one whose id starts with `prefix`."""
    old, context = find_version(project.store, prefix), project.context
    reason = project.host.redactor.text(reason)
    blessing = Blessing("restore", now(), project.author, reason, context.branch, context.commit)
    version = add_restored(project.store, old, blessing)
    project.save(local=old.local, commit=context.commit)
    _restore_answers(old, version, project)
    if old.local:
        project.host.announce(f"note: this stays on this machine, as {old.short_id} did")
    return version


def _restore_answers(old: VersionInfo, version: Version, project: LocalProject) -> None:
    """Bring back a restored version's answers on this machine, so that causes are found against
    them. If they have been pruned, its cases get no cause."""
    table, keys = project.store.database(local=old.local).answers, {e.key for e in version.entries}
    refs = table.of_gate(project.context.gate)
    own = [(table.read(ref), keys) for ref in refs if ref.created_at == old.blessing.created_at]
    project.add_answers(version, own, local=True)
    project.save(local=True, commit=None)
