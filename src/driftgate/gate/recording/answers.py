"""A run's answers as a store keeps them: its recording, with how each sample came out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import Bundle
from driftgate.llm.replay.matching import fingerprint
from driftgate.llm.replay.recording import RecordedOutcome, RecordedRun, Recording, read_recording
from driftgate.llm.replay.turn import NO_CASE, Turn
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import CaseKey, Snapshot


class StoredAnswers(NamedTuple):
    """Reads the answers that a run may need, when it needs them."""

    base: Callable[[], Recording | None] = lambda: None
    """Those of the base's run, which a cause is sought against."""
    reusable: Callable[[], Recording | None] = lambda: None
    own: Callable[[], Sequence[Recording]] = lambda: ()
    """Runs that answer what `reusable` does not, such as a pull request's own, newest first."""


NO_ANSWERS = StoredAnswers()


def read_answers(data: bytes | None) -> Recording | None:
    """Read stored answers. Those that are damaged are none, so their calls are made again."""
    if data is None:
        return None
    try:
        stored = read_recording(data, "the stored answers")
    except NoVerdict:
        return None

    def turns() -> Sequence[Turn]:
        try:
            return stored.turns
        except NoVerdict:
            return ()

    return Recording(turns, stored.run)


def answers_of(bundle: Bundle, *, leave_out_blocked: bool = False) -> Recording | None:
    """Give a run's answers for a store, if it kept its traffic.

    With `leave_out_blocked`, those of the cases that block will show a cause and not be reused.
    """
    run, traffic = bundle.run, bundle.traffic
    if traffic is None or not run.cases:
        return None
    blocked = run.blocked_keys if leave_out_blocked else ()
    outcomes = tuple(_outcome(case, case.key not in blocked) for case in run.cases)
    recorded_run = RecordedRun(run.context.commit, outcomes, bundle.manifest.files)
    return Recording(lambda: traffic.turns, recorded_run)


def join_answers(
    parts: Iterable[tuple[Recording | None, Collection[CaseKey] | None]],
    *,
    without: Collection[CaseKey] = (),
) -> Recording | None:
    """Join the answers of several runs, each for the given cases or for all of its own.

    A later run's replace an earlier one's, case by case.
    """
    taken: list[tuple[Recording, set[CaseKey]]] = []
    settled = set(without)
    for answers, keys in reversed(list(parts)):
        own = answers.outcomes.keys() - settled if answers else set()
        own = own if keys is None else own.intersection(keys)
        settled |= own
        taken += [(answers, own)] if answers and own else []
    if not taken:
        return None

    def turns() -> list[Turn]:
        at_import = ([turn for turn in each.turns if turn.key == NO_CASE] for each, _ in taken)
        of_cases = (turn for each, own in taken for turn in each.turns if turn.key in own)
        return [*next(filter(None, at_import), []), *of_cases]

    outcomes = tuple(each.outcomes[key] for each, own in taken for key in sorted(own))
    return Recording(turns, replace(taken[0][0].run, outcomes=outcomes))


def output_id(snapshot: Snapshot) -> str:
    """Digest what a try put out."""
    subcases = [(each.id, each.status, each.metrics) for each in snapshot.subcases]
    metrics = [(each.name, each.value) for each in snapshot.metrics]
    nodes = [(node.status, node.outputs) for node in snapshot.nodes]
    return fingerprint((nodes, subcases, metrics))


def _outcome(case: CaseResult, reusable: bool) -> RecordedOutcome:
    attempts = {1: case.attempts[0]}
    if sampling := case.sampling:
        attempts = {each.number: each.attempt for each in sampling.drawn}
    outputs = {number: output_id(attempt.snapshot) for number, attempt in attempts.items()}
    return RecordedOutcome(case.key, tuple(sorted(case.passed_samples)), outputs, reusable)
