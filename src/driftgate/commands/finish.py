"""How a run ends at a terminal: it is kept, written to `--out`, and given its next commands."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from driftgate.commands.project import LocalProject
from driftgate.gate.bundle.contents import Bundle, bundle_files
from driftgate.gate.bundle.out_folder import write_bundle
from driftgate.gate.recording.answers import answers_of
from driftgate.gate.settings import RunSettings
from driftgate.results.run import Commands, RunResult

_MOST_NAMED = 5


def finish_run(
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
    return Commands(reproduce=reproduce, accept=accept)


def _flags_to_bless(run: RunResult, settings: RunSettings) -> Sequence[str] | None:
    """Select the cases for the `bless` command. None means that there is nothing to bless."""
    narrowing = [*_repeated("--case", settings.cases), *_repeated("--tag", settings.tags)]
    if all(case.blessable or case.verdict == "known_failure" for case in run.cases):
        return narrowing if run.can_be_accepted or run.count("no_baseline") else None
    # `bless` refuses the lot if one case failed an assert, so the others are selected.
    keys = run.acceptable_keys
    if len(keys) > _MOST_NAMED:
        return [*narrowing, "--skip-failed"]
    is_ambiguous = len(run.suites) > 1 or settings.is_narrowed
    return _repeated("--case", [str(key) if is_ambiguous else key.case_id for key in keys]) or None


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
