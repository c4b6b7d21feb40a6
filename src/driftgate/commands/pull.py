"""`driftgate pull`: the Action's baselines and answers, copied into this machine's store."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from driftgate.commands.project import LocalProject
from driftgate.commands.workflows import WorkflowGate
from driftgate.core.diagnostics import no_verdict
from driftgate.core.wording import listed
from driftgate.gate.recording.answers import read_answers
from driftgate.report.formats import plural
from driftgate.store.database import Database
from driftgate.store.store import CACHE, Store, remote_at

_BASE_RUNS_TO_RENAME = 60


def pull_store(
    project: LocalProject, source: str | None, name: str | None, download: Callable[[str], Database]
) -> str:
    """Add the store at `source` to the local one, or else what `download` gets for the gate's
    name. Nothing local is replaced. Returns what to tell the person."""
    if not project.has_file_store:
        raise no_verdict(
            "`pull` fills a store on this machine, and this one is in S3",
            fix="runs read it directly; for a local copy, give `--store PATH --from S3-URL`",
        )
    gate = name or _only_gate(project.workflow_gates, project.context.gate, from_github=not source)
    pulled = _read(source, project) if source else download(gate)
    if gate != project.context.gate:
        _copy_gate(pulled, gate, project.context.gate)
    local = project.store.shared
    known = {version.id for version in local.versions()}
    local.absorb(pulled.export(), "the pulled store")
    project.save(local=False, commit=None)
    return _summary(project, pulled, known)


def _only_gate(gates: Sequence[WorkflowGate], default: str, *, from_github: bool) -> str:
    if len(names := sorted({gate.name for gate in gates})) > 1:
        raise no_verdict(f"this folder has the gates {listed(names)}", fix="choose with --name")
    store = gates[0].store if gates else CACHE
    if from_github and store != CACHE and not store.startswith(("s3://", "${{")):
        raise no_verdict(
            f"the workflow keeps its baselines in the file {store}, so GitHub has none to pull",
            fix=f"run with `--store {store}`",
        )
    return names[0] if names else default


def _read(address: str, project: LocalProject) -> Database:
    database = Store(remote_at(address, project.host.environment)).shared
    if not database.has_versions:
        raise no_verdict(
            f"there is no store to pull: {address} holds no baselines",
            fix="give the `store` of the gate's workflow, once that has run on the base branch",
        )
    return database


def _copy_gate(database: Database, gate: str, local_gate: str) -> None:
    """File a gate's base runs and answers under its name here, which is its folder's."""
    runs, answers = database.base_runs, database.answers
    for run in runs.of_gate(gate)[-_BASE_RUNS_TO_RENAME:]:
        runs.add(replace(runs.summary(run.id), gate=local_gate), runs.cases(run.id))
    for ref in answers.of_gate(gate):
        answers.add(local_gate, ref.branch, ref.commit, ref.created_at, answers.read(ref))


def _summary(project: LocalProject, pulled: Database, known: set[str]) -> str:
    versions = pulled.versions()
    new = sum(version.id not in known for version in versions)
    refs = pulled.answers.of_gate(project.context.gate)
    answers = read_answers(pulled.answers.read(refs[-1])) if refs else None
    in_force = project.store_view().in_force
    usable = sum(map(bool, map(in_force.snapshot_id, in_force.snapshots)))
    lines = [
        f"Pulled {plural(new, 'new version')} into {project.store.name}. "
        f"This checkout has baselines for {plural(usable, 'case')}."
    ]
    if answers and answers.turns:
        lines.append(f"`driftgate run --reuse` can take {plural(len(answers.turns), 'answer')}.")
    latest = next((v for v in versions[::-1] if v.merged_as or not v.blessing.pr), None)
    commit = latest and (latest.merged_as or latest.blessing.commit)
    if latest and commit and commit not in project.store_view().ancestry:
        lines.append(
            f"The newest baselines are of {commit[:12]}, which is not in this checkout's history. "
            f"To be compared as a pull request is, fetch and merge {latest.blessing.branch}."
        )
    return "\n".join(lines)
