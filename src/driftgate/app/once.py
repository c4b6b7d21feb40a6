"""`driftgate golden` and `driftgate run WORKFLOW`: one workflow, one run."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from driftgate.app.gate import open_judge
from driftgate.app.laptop import Laptop
from driftgate.app.parallel import Stop
from driftgate.app.settings import RunSettings, now
from driftgate.app.traffic import open_tape, save_fixture
from driftgate.compare.conclusion import conclude
from driftgate.model.baselines import Baseline, Basis
from driftgate.model.diagnostics import CannotJudge, cannot_judge
from driftgate.model.results import CaseResult, RunResult
from driftgate.model.snapshot import Snapshot, Thresholds
from driftgate.suites.once import plan_workflow


def run_once(
    settings: RunSettings,
    variables: Mapping[str, str],
    laptop: Laptop,
    against: str | None = None,
    thresholds: Thresholds = Thresholds(),  # noqa: B008  it is frozen
) -> RunResult:
    """`against` is a run id or SUITE:CASE."""
    host, context, started = laptop.host, laptop.context, now()
    path = Path(settings.paths[0])
    case = plan_workflow(path, variables, thresholds, host.environment, host.redactor)
    baseline = None if against is None else replace(_baseline(against, laptop), key=case.key)
    tape = open_tape(settings, host, partial=False)
    with open_judge([case], settings, host, tape) as judge:
        try:
            result = _with_status_changes(judge.run(case, baseline))
        except Stop as stop:
            raise CannotJudge(stop.diagnostic) from None
    findings = (*tape.leftovers(), *save_fixture(tape, settings.record))
    run = RunResult("error", started, context, (result,), findings=host.redactor.apply(findings))
    run = conclude(run, Basis(), strict_baseline=False)
    laptop.keep(run)
    return run


def _baseline(name: str, laptop: Laptop) -> Baseline:
    if found := laptop.runs.find(name):
        case = found[1]
        return Baseline(case.key, case.attempt.snapshot, "", "", case.run_id, "branch")
    view = laptop.viewpoint()
    for key, (entry, _) in view.standing.snapshots.items():
        if name in (str(key), entry.run_id) and (baseline := view.baseline(key)):
            return baseline
    blessed = [str(key) for key in view.standing.snapshots if view.standing.snapshot_id(key)]
    close = get_close_matches(name, blessed, n=1)
    raise cannot_judge(
        f"{name!r} is neither a run on this machine nor a case with a baseline",
        fix=f'did you mean "{close[0]}"?'
        if close
        else "give the id that `driftgate run WORKFLOW` printed, or SUITE:CASE",
    )


def _with_status_changes(case: CaseResult) -> CaseResult:
    if not (case.baseline and case.comparison):
        return case
    if not (changes := tuple(_status_changes(case.baseline.snapshot, case.attempt.snapshot))):
        return case
    comparison = replace(case.comparison, violations=(*changes, *case.comparison.violations))
    return replace(case, verdict="fail", comparison=comparison)


def _status_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    before, after = ({node.id: node.status for node in each.nodes} for each in (old, new))
    for node in before | after:
        was, is_now = before.get(node, "absent"), after.get(node, "absent")
        if was != is_now:
            yield f"node {node}: status changed from {was} to {is_now}"
