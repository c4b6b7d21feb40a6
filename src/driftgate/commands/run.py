"""`driftgate run`, at a terminal."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from driftgate.commands.answers import answers_for
from driftgate.commands.finish import finish_run
from driftgate.commands.project import LocalProject
from driftgate.core.diagnostics import no_verdict
from driftgate.gate.conclusion import conclude, stopped_run
from driftgate.gate.planning.plan import Plan
from driftgate.gate.run import Base, run_gate
from driftgate.gate.settings import RunSettings
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey


def run_here(
    settings: RunSettings,
    project: LocalProject,
    out: Path | None,
    *,
    base: str | None = None,
    variables: Collection[str] = (),
    only_failed: bool = False,
) -> RunResult:
    """Run the gate in this checkout, keep the run, and write its bundle to `out`."""
    host, context = project.host, replace(project.context, shard=settings.shard)

    def begin() -> int | None:
        unfinished = no_verdict("the run has not ended: it is still going, or it was killed")
        return project.begin(
            conclude(stopped_run(unfinished, settings, context, host)).run, settings
        )

    # Which cases `--failed` asks for is known only after planning.
    number = None if only_failed else begin()

    def narrow(plan: Plan) -> RunSettings:
        nonlocal number, settings
        if variables:
            raise no_verdict("--var is for a workflow file", fix="set `inputs` on the cases")
        if only_failed:
            settings = narrow_to_failed(settings, plan, project)
            number = begin()
        return settings

    def read_base(plan: Plan, keys: Sequence[CaseKey]) -> Base:
        view = project.store_view(base)
        return Base(project.base_state(view, plan, keys), answers_for(keys, view, project))

    bundle = run_gate(settings, context, host, read_base, narrow=narrow)
    return finish_run(bundle, project, out, number)


def narrow_to_failed(settings: RunSettings, plan: Plan, project: LocalProject) -> RunSettings:
    """Keep, of the selected cases, those that blocked their latest run on this machine."""
    keys = [case.key for case in plan.select(settings.cases, tags=settings.tags)]
    latest = project.runs.latest(keys)
    runs = {run.executed_at: run for run, _ in latest.values()}
    blocked = {time: run.blocked_keys for time, run in runs.items()}
    failed = [key for key, (run, _) in latest.items() if key in blocked[run.executed_at]]
    if not failed:
        why = "no case failed in its last run" if latest else "these cases have not run here yet"
        raise no_verdict(f"--failed selects nothing: {why}", fix="run without --failed")
    return replace(settings, cases=tuple(map(str, failed)))
