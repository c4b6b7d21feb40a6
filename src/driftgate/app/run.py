"""`driftgate run` and `driftgate merge`, at a terminal."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from driftgate.app.basis import read_basis
from driftgate.app.bundle import Bundle, bundle_files, read_bundle, write_bundle
from driftgate.app.gate import run_gate, unjudged
from driftgate.app.laptop import Laptop
from driftgate.app.merge import merge
from driftgate.app.plan import NotASuite, plan_run
from driftgate.app.settings import RunSettings
from driftgate.model.diagnostics import CannotJudge, cannot_judge
from driftgate.model.results import Commands, RunResult

_MOST_NAMED = 5


def run_here(
    settings: RunSettings,
    laptop: Laptop,
    base: str | None,
    out: Path | None,
    variables: Collection[str],
) -> RunResult:
    """Raises NotASuite when the one path is a workflow."""
    host, context = laptop.host, replace(laptop.context, shard=settings.shard)
    try:
        plan = plan_run(settings.paths, host)
        if variables:
            raise cannot_judge("--var is for a workflow file", fix="set `inputs` on the cases")
        keys = [case.key for case in plan.select(settings.cases, settings.shard)]
        basis = read_basis(laptop.viewpoint(base), plan, keys)
        bundle = run_gate(plan, basis, settings, context, host)
    except CannotJudge as error:
        if isinstance(error, NotASuite) and len(settings.paths) == 1:
            raise
        bundle = unjudged(error, settings, context, host)
    return _finish(bundle, laptop, out)


def merge_here(folders: Sequence[str], laptop: Laptop, out: Path | None) -> RunResult:
    try:
        bundle = merge([(folder, read_bundle(Path(folder))) for folder in folders])
    except CannotJudge as error:
        bundle = unjudged(error, RunSettings(), laptop.context, laptop.host)
    return _finish(bundle, laptop, out)


def _finish(bundle: Bundle, laptop: Laptop, out: Path | None) -> RunResult:
    run = replace(bundle.run, commands=_next_commands(bundle, laptop, out))
    if run.cases:
        laptop.keep(run)
    if out:
        write_bundle(bundle_files(replace(bundle, run=run)), out)
    return run


def _next_commands(bundle: Bundle, laptop: Laptop, out: Path | None) -> Commands:
    run, settings = bundle.run, bundle.manifest.settings
    reproduce = accept = None
    if out and run.cases and run.verdict != "pass":
        reproduce = shlex.join(["driftgate", "reproduce", str(out)])
    if (names := _cases_to_bless(run, settings)) is not None:
        paths = () if settings.paths == RunSettings.paths else settings.paths
        cases = (word for name in names for word in ("--case", name))
        accept = shlex.join(["driftgate", "bless", *paths, *cases, *laptop.store_flags])
    return Commands(reproduce=reproduce, accept=accept)


def _cases_to_bless(run: RunResult, settings: RunSettings) -> Sequence[str] | None:
    """No names mean every case, and None that there is no command to offer."""
    if all(case.attempt.blessable or case.verdict == "known_failure" for case in run.cases):
        return settings.cases if run.can_be_accepted or run.count("no_baseline") else None
    # `bless` refuses the lot if one case failed an assert, so the others are named.
    strayed = [case.key for case in run.cases if case.verdict == "fail" and case.attempt.blessable]
    if not 0 < len(strayed) <= _MOST_NAMED:
        return None
    return [str(key) if len(run.suites) > 1 or settings.cases else key.case_id for key in strayed]
