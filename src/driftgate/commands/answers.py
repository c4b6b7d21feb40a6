"""The stored model answers that local runs reuse, and trace their causes against."""

from collections.abc import Collection
from functools import cache

from driftgate.baselines.store_view import StoreView
from driftgate.commands.project import LocalProject
from driftgate.gate.recording.answers import StoredAnswers, join_answers
from driftgate.results.baselines import Version, VersionInfo
from driftgate.results.snapshot import CaseKey
from driftgate.store.answers import AnswersRef


def answers_for(keys: Collection[CaseKey], view: StoreView, project: LocalProject) -> StoredAnswers:
    """Give the blessed answers for finding causes, and each case's latest ones for reuse."""
    blessed = cache(lambda: _blessed(view, project, with_local=True))
    return StoredAnswers(
        blessed, lambda: join_answers([(blessed(), None), *project.runs.latest_answers(keys)])
    )


def store_answers(version: Version, project: LocalProject, *, local: bool) -> None:
    """Add the answers of the runs that a version blesses to those that were blessed before."""
    keys = {entry.key for entry in version.entries}
    earlier = _blessed(project.store_view(), project, with_local=local)
    others = join_answers([(earlier, None)], without=keys)
    blessed = [entry.key for entry in version.entries if entry.definition_id]
    if answers := join_answers([(others, None), *project.runs.latest_answers(blessed)]):
        blessing = version.blessing
        project.store.database(local=local).answers.add(
            project.context.gate, blessing.branch, blessing.commit, blessing.created_at, answers
        )


def restore_answers(old: VersionInfo, version: Version, project: LocalProject) -> None:
    """Bring back a restored version's answers on this machine, so that causes are found against
    them. If they have been pruned, its cases get no cause rather than a wrong one."""
    if not (earlier := _blessed(project.store_view(), project, with_local=True)):
        return
    keys, gate = {entry.key for entry in version.entries}, project.context.gate
    table = project.store.database(local=old.local).answers
    refs = [ref for ref in table.of_gate(gate) if ref.created_at == old.blessing.created_at]
    others = join_answers([(earlier, None)], without=keys)
    answers = join_answers([(others, None), *((table.read(ref), keys) for ref in refs)])
    blessing = version.blessing
    project.store.database(local=True).answers.add(
        gate, blessing.branch, blessing.commit, blessing.created_at, answers or b""
    )
    project.save(local=True, commit=None)


def _blessed(view: StoreView, project: LocalProject, *, with_local: bool) -> bytes | None:
    """Read the newest answers of this checkout's history, else the newest of all."""
    context, reached = project.context, set(view.ancestry)
    tables = [view.store.database(local=local).answers for local in {False, with_local}]
    table_of = {ref: table for table in tables for ref in table.of_gate(context.gate)}

    def rank(ref: AnswersRef) -> tuple[bool, str]:
        return ref.commit in reached or ref.branch == context.branch, ref.created_at

    best = max(table_of, key=rank, default=None)
    return table_of[best].read(best) if best else None
