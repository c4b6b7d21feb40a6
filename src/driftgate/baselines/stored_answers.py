"""Which stored model answers a run gets, and how a run's or a blessing's are added."""

from collections.abc import Collection, Iterable

from driftgate.baselines.store_view import StoreView
from driftgate.gate.recording.answers import join_answers, read_answers
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import Blessing
from driftgate.results.run import RunContext
from driftgate.results.snapshot import CaseKey
from driftgate.store.answers_table import AnswersRef
from driftgate.store.database import Database


def answers_on_branch(view: StoreView, gate: str, branches: Collection[str]) -> Recording | None:
    """Read a job's answers: of these branches' runs, the nearest ancestor's, else the newest."""
    stored = view.store.shared.answers
    distances = {commit: distance for distance, commit in enumerate(view.ancestry)}
    refs = [ref for ref in stored.of_gate(gate)[::-1] if ref.branch in branches]
    nearest = min(refs, key=lambda ref: distances.get(ref.commit, len(distances)), default=None)
    return read_answers(stored.read(nearest)) if nearest else None


def answers_in_checkout(
    view: StoreView, context: RunContext, *, with_local: bool
) -> Recording | None:
    """Read a checkout's answers: the newest of its history or branch, else the newest of all."""
    reached = set(view.ancestry)
    tables = [view.store.database(local=local).answers for local in {False, with_local}]
    table_of = {ref: table for table in tables for ref in table.of_gate(context.gate)}

    def rank(ref: AnswersRef) -> tuple[bool, str]:
        return ref.commit in reached or ref.branch == context.branch, ref.created_at

    best = max(table_of, key=rank, default=None)
    return read_answers(table_of[best].read(best)) if best else None


def add_answers(
    database: Database,
    gate: str,
    made: Blessing,
    earlier: Recording | None,
    newer: Iterable[tuple[Recording | None, Collection[CaseKey] | None]],
    *,
    dropping: Collection[CaseKey],
) -> None:
    """Store the `earlier` answers without the cases in `dropping`, and the `newer` over them.
    If none are left, an empty row hides the earlier one: no cause is better than a wrong one."""
    kept = join_answers([(earlier, None)], without=dropping)
    if (answers := join_answers([(kept, None), *newer])) or earlier:
        data = (answers or Recording()).to_bytes()
        database.answers.add(gate, made.branch, made.commit, made.created_at, data)
