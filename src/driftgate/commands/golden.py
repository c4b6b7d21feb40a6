"""`driftgate golden` and `driftgate run WORKFLOW`: one workflow, one run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from driftgate.commands.project import LocalProject
from driftgate.compare.cases import verdict_of
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.gate.conclusion import UnconcludedRun, conclude
from driftgate.gate.planning.plan import Plan
from driftgate.gate.recording.traffic import open_traffic
from driftgate.gate.run import Base, run_gate
from driftgate.gate.settings import RunSettings
from driftgate.results.baselines import Baseline, BaseState
from driftgate.results.changes import Violation
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import Snapshot, Thresholds
from driftgate.runner.runtime import PlannedSuite
from driftgate.suites.plan import plan_workflow


def run_single_workflow(
    settings: RunSettings,
    variables: Mapping[str, str],
    project: LocalProject,
    against: str | None = None,
    thresholds: Thresholds = Thresholds(),  # noqa: B008  it is frozen
) -> RunResult:
    """Run one workflow, and compare it with `against`, which is a run id or SUITE:CASE."""
    host, path = project.host, Path(settings.paths[0])
    case = plan_workflow(path, variables, thresholds, host.environment, host.redactor)
    plan = Plan((), (PlannedSuite(case.key.suite, case.definition.path, (case,)),), {})
    baselines = () if against is None else (replace(_baseline(against, project), key=case.key),)
    base, traffic = Base(BaseState(baselines)), open_traffic(settings, host.redactor, partial=False)
    bundle = run_gate(settings, project.context, host, lambda *_: base, plan=plan, traffic=traffic)
    if not bundle.run.cases:
        raise NoVerdict(*(each.diagnostic for each in bundle.run.findings))
    cases = tuple(map(_with_status_changes, bundle.run.cases))
    # A notice gives advice about a suite's keys, which a workflow does not have.
    findings = tuple(each for each in bundle.manifest.findings if each.kind != "notice")
    manifest = replace(bundle.manifest, findings=findings)
    run = conclude(UnconcludedRun(bundle.run.executed_at, bundle.run.context, manifest, cases)).run
    project.keep(run)
    return run


def _baseline(name: str, project: LocalProject) -> Baseline:
    if found := project.runs.find(name):
        case = found[1]
        return Baseline(case.key, case.attempt.snapshot, "", "", case.run_id, "branch")
    view = project.store_view()
    for key, (entry, _) in view.in_force.snapshots.items():
        if name in (str(key), entry.run_id) and (baseline := view.baseline(key)):
            return baseline
    blessed = [str(key) for key in view.in_force.snapshots if view.in_force.snapshot_id(key)]
    close = get_close_matches(name, blessed, n=1)
    raise no_verdict(
        f"{name!r} is neither a run on this machine nor a case with a baseline",
        fix=f'did you mean "{close[0]}"?'
        if close
        else "give the id that `driftgate run WORKFLOW` printed, or SUITE:CASE",
    )


def _with_status_changes(case: CaseResult) -> CaseResult:
    if not (case.baseline and case.comparison):
        return case
    changes = _status_changes(case.baseline.snapshot, case.attempt.snapshot)
    comparison = replace(case.comparison, broken=(*changes, *case.comparison.broken))
    return replace(case, verdict=verdict_of(case.attempt, comparison), comparison=comparison)


def _status_changes(old: Snapshot, new: Snapshot) -> Iterator[Violation]:
    before, after = ({node.id: node.status for node in each.nodes} for each in (old, new))
    for node in before | after:
        was, is_now = before.get(node, "absent"), after.get(node, "absent")
        if was != is_now:
            text = f"node {node}: status changed from {was} to {is_now}"
            yield Violation("node", text, name=node)
