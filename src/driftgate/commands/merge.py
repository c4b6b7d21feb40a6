"""`driftgate merge`, at a terminal."""

from collections.abc import Sequence
from pathlib import Path

from driftgate.baselines.shards import refuse_unused_baselines
from driftgate.commands.finish import finish_run
from driftgate.commands.project import LocalProject
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import read_bundle
from driftgate.gate.conclusion import conclude, stopped_run
from driftgate.gate.merge import merge
from driftgate.gate.settings import RunSettings
from driftgate.results.run import RunResult


def merge_here(folders: Sequence[str], project: LocalProject, out: Path | None) -> RunResult:
    """Merge the shards' folders, keep the run, and write its bundle to `out`."""
    try:
        bundle = merge([(folder, read_bundle(Path(folder))) for folder in folders])
        if any(case.baseline is None for case in bundle.run.cases):
            base = bundle.run.base_commit and project.git.resolve(bundle.run.base_commit)
            refuse_unused_baselines(bundle.run, project.store_view(base))
    except NoVerdict as error:
        bundle = conclude(stopped_run(error, RunSettings(), project.context, project.host))
    return finish_run(bundle, project, out)
