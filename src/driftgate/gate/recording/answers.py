"""A run's answers as a store keeps them: its traffic, and how each sample came out.

They are one gzip stream: a line of JSON with the outcomes, and then a fixture.
"""

import gzip
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import Bundle
from driftgate.llm.replay.fixture import parse_fixture
from driftgate.llm.replay.grouping import by_sample
from driftgate.llm.replay.matching import fingerprint
from driftgate.llm.replay.packing import pack
from driftgate.llm.replay.turn import NO_CASE, Turn
from driftgate.results.codec import decode, encode
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import CaseKey, Snapshot

if TYPE_CHECKING:
    from driftgate.llm.replay.reuser import Reuser

_COMPRESSION = 4


class StoredAnswers(NamedTuple):
    """Reads the answers that a run may need, when it needs them."""

    base: Callable[[], bytes | None] = lambda: None
    """Those of the base's run, which a cause is sought against."""
    reusable: Callable[[], bytes | None] = lambda: None


NO_ANSWERS = StoredAnswers()


@dataclass(frozen=True)
class Outcome:
    """How one case came out."""

    key: CaseKey
    passed: tuple[int, ...] = ()
    """The samples that passed."""
    outputs: dict[int, str] = field(default_factory=dict)
    """The `output_id` of each sample."""
    reusable: bool = True


@dataclass(frozen=True)
class _Header:
    commit: str | None
    outcomes: tuple[Outcome, ...]
    files: tuple[int, ...] = ()
    """The checksums of the checkout's files."""


class Answers:
    """Stored answers, opened."""

    def __init__(self, data: bytes) -> None:
        line, _, self._traffic = gzip.decompress(data).partition(b"\n")
        header = decode(_Header, line)
        self.commit, self.files = header.commit, header.files
        self.outcomes = {outcome.key: outcome for outcome in header.outcomes}

    @cached_property
    def turns(self) -> list[Turn]:
        try:
            return parse_fixture(self._traffic, "the stored answers")
        except NoVerdict:
            return []

    @cached_property
    def samples(self) -> Mapping[CaseKey, Mapping[int, list[Turn]]]:
        return by_sample(self.turns)

    def reuser(self, *, any_host: bool = True) -> "Reuser":
        from driftgate.llm.replay.reuser import Reuser

        kept = {key: each.passed for key, each in self.outcomes.items() if each.reusable}
        return Reuser(
            [turn for turn in self.turns if turn.key in kept or turn.key == NO_CASE],
            kept,
            any_host=any_host,
        )


def open_answers(data: bytes | None) -> Answers | None:
    """Open stored answers. Those that cannot be read are none: the calls are then made again."""
    try:
        return Answers(data) if data else None
    except (OSError, EOFError, ValueError, zlib.error):
        return None


def answers_of(bundle: Bundle, *, leave_out_blocked: bool = False) -> bytes | None:
    """Give a run's answers for a store, if it kept its traffic.

    With `leave_out_blocked`, those of the cases that block will show a cause and not be reused.
    """
    run = bundle.run
    if bundle.traffic is None or not run.cases:
        return None
    blocked = run.blocked_keys if leave_out_blocked else ()
    outcomes = tuple(_outcome(case, case.key not in blocked) for case in run.cases)
    return _written(_Header(run.context.commit, outcomes, bundle.manifest.files), bundle.traffic)


def join_answers(
    parts: Iterable[tuple[bytes | None, Collection[CaseKey] | None]],
    *,
    without: Collection[CaseKey] = (),
) -> bytes | None:
    """Join the answers of several runs, each for the given cases or for all of its own.

    A later run's replace an earlier one's, case by case.
    """
    taken: list[tuple[Answers, set[CaseKey], bytes | None]] = []
    settled = set(without)
    for data, keys in reversed(list(parts)):
        if answers := open_answers(data):
            own = answers.outcomes.keys() - settled
            own = own if keys is None else own.intersection(keys)
            settled |= own
            taken += [(answers, own, data)] if own else []
    if not taken:
        return None
    latest, own, data = taken[0]
    if len(taken) == 1 and own == latest.outcomes.keys():
        return data
    at_import = ([turn for turn in each.turns if turn.key == NO_CASE] for each, _, _ in taken)
    turns = [turn for each, own, _ in taken for turn in each.turns if turn.key in own]
    outcomes = tuple(each.outcomes[key] for each, own, _ in taken for key in sorted(own))
    traffic = b"".join(pack([*next(filter(None, at_import), []), *turns]))
    return _written(_Header(latest.commit, outcomes, latest.files), traffic)


def output_id(snapshot: Snapshot) -> str:
    """Digest what a try put out."""
    subcases = [(each.id, each.status, each.metrics) for each in snapshot.subcases]
    metrics = [(each.name, each.value) for each in snapshot.metrics]
    nodes = [(node.status, node.outputs) for node in snapshot.nodes]
    return fingerprint((nodes, subcases, metrics))


def _outcome(case: CaseResult, reusable: bool) -> Outcome:
    attempts = {1: case.attempts[0]}
    if sampling := case.sampling:
        attempts = {each.number: each.attempt for each in (*sampling.samples, *sampling.further)}
    outputs = {number: output_id(attempt.snapshot) for number, attempt in attempts.items()}
    return Outcome(case.key, tuple(sorted(case.passed_samples)), outputs, reusable)


def _written(header: _Header, traffic: bytes) -> bytes:
    return gzip.compress(b"%s\n%s" % (encode(header), traffic), _COMPRESSION, mtime=0)
