"""`driftgate run` and `driftgate merge` at a terminal: the run is kept, written to `--out`, and
given its next commands."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from driftgate.baselines.store_view import refuse_unused_baselines
from driftgate.commands.project import LocalProject
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.gate.bundle.contents import Bundle, bundle_files, read_bundle
from driftgate.gate.bundle.out_folder import write_bundle
from driftgate.gate.conclusion import conclude, stopped_run
from driftgate.gate.merge import merge
from driftgate.gate.planning.plan import Plan
from driftgate.gate.recording.answers import answers_of
from driftgate.gate.run import Base, run_gate
from driftgate.gate.settings import RunSettings
from driftgate.results.run import Commands, RunResult
from driftgate.results.snapshot import CaseKey

_MOST_NAMED = 5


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
        return Base(project.base_state(view, plan, keys), project.stored_answers(view, keys))

    bundle = run_gate(settings, context, host, read_base, narrow=narrow)
    return _finish(bundle, project, out, number)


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


def merge_here(folders: Sequence[str], project: LocalProject, out: Path | None) -> RunResult:
    """Merge the shards' folders, keep the run, and write its bundle to `out`."""
    try:
        bundle = merge([(folder, read_bundle(Path(folder))) for folder in folders])
        if any(case.baseline is None for case in bundle.run.cases):
            base = bundle.run.base_commit and project.git.resolve(bundle.run.base_commit)
            refuse_unused_baselines(bundle.run, project.store_view(base))
    except NoVerdict as error:
        bundle = conclude(stopped_run(error, RunSettings(), project.context, project.host))
    return _finish(bundle, project, out)


def _finish(
    bundle: Bundle, project: LocalProject, out: Path | None, number: int | None = None
) -> RunResult:
    """Keep the run, under the `number` that it began with, and write its bundle to `out`."""
    run = replace(bundle.run, commands=_next_commands(bundle, project, out))
    if run.cases or number:
        # What a fixture answered is not what the model would answer now.
        answers = None if bundle.manifest.settings.replay else answers_of(bundle)
        project.keep(run, answers, number)
    if out:
        write_bundle(bundle_files(replace(bundle, run=run)), out)
    return run


def _next_commands(bundle: Bundle, project: LocalProject, out: Path | None) -> Commands:
    run, settings = bundle.run, bundle.manifest.settings
    reproduce = accept = None
    if out and run.cases and run.verdict != "pass":
        reproduce = shlex.join(["driftgate", "reproduce", str(out)])
    if (selection := _flags_to_bless(run, settings)) is not None:
        paths = () if settings.paths == RunSettings.paths else settings.paths
        accept = shlex.join(["driftgate", "bless", *paths, *selection, *project.store_flags])
    is_of_checkout = run.context.commit and not (settings.replay or settings.models)
    can_bisect = run.regressed_cases and is_of_checkout
    bisect = shlex.join(["driftgate", "bisect", *project.store_flags]) if can_bisect else None
    return Commands(reproduce=reproduce, accept=accept, bisect=bisect)


def _flags_to_bless(run: RunResult, settings: RunSettings) -> Sequence[str] | None:
    """Select the cases for the `bless` command. None means that there is nothing to bless."""
    narrowing = [*_repeated("--case", settings.cases), *_repeated("--tag", settings.tags)]
    if run.overrides:
        return None
    if all(case.can_be_approved for case in run.cases):
        return narrowing if run.can_be_accepted or run.count("no_baseline") else None
    # `bless` refuses the lot if one case failed an assert, so the others are selected.
    keys = run.acceptable_keys
    if len(keys) > _MOST_NAMED:
        return [*narrowing, "--skip-failed"]
    is_ambiguous = len(run.suites) > 1 or settings.is_narrowed
    return _repeated("--case", [str(key) if is_ambiguous else key.case_id for key in keys]) or None


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
