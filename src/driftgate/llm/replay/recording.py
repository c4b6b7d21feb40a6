"""A recording: the calls of a run, as a fixture, a bundle and a store's answers all hold them.

`read_recording` reads every format so far, and `Recording.to_bytes` writes today's.
"""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_BUNDLE_BYTES, MAX_FILE_BYTES, MAX_NESTING
from driftgate.core.values import Json, nests_too_deep
from driftgate.llm.replay.leia import read_as
from driftgate.llm.replay.matching import Identity
from driftgate.llm.replay.parts import TurnReader, TurnWriter, encoded
from driftgate.llm.replay.turn import NO_CASE, Origin, Turn
from driftgate.results.codec import encode, rebuild
from driftgate.results.snapshot import CaseKey

FORMAT = 3
# It has a line of its own, so that it can be read without the turns.
_RUN_LINE = re.compile(rb'\{"Format": \d+,\n"Run": (.*),\n')


@dataclass(frozen=True)
class RecordedOutcome:
    """How one case came out on its recorded answers."""

    key: CaseKey
    passed: tuple[int, ...] = ()
    """The samples that passed."""
    outputs: dict[int, str] = field(default_factory=dict)
    """A digest of each sample's output."""
    reusable: bool = True


@dataclass(frozen=True)
class RecordedRun:
    """What reuse and causes need to know of the run that made some calls."""

    commit: str | None = None
    outcomes: tuple[RecordedOutcome, ...] = ()
    files: tuple[int, ...] = ()
    """The checksums of the checkout's files."""


class Recording:
    """Turns, and in a store's answers also the `run` that made them.

    `turns` may be a function, which is called when they are first needed.
    """

    def __init__(
        self,
        turns: Sequence[Turn] | Callable[[], Sequence[Turn]] = (),
        run: RecordedRun = RecordedRun(),
    ) -> None:
        self._turns, self.run = turns, run

    @cached_property
    def turns(self) -> Sequence[Turn]:
        """Raises NoVerdict if they are read now, and are damaged."""
        return self._turns() if callable(self._turns) else self._turns

    @cached_property
    def outcomes(self) -> Mapping[CaseKey, RecordedOutcome]:
        return {outcome.key: outcome for outcome in self.run.outcomes}

    @cached_property
    def samples(self) -> Mapping[CaseKey, Mapping[int, list[Turn]]]:
        return by_sample(self.turns)

    def to_bytes(self) -> bytes:
        """Write it as JSON, with a line for each distinct message and each turn."""
        writer = TurnWriter()
        turns = [b"\n" + writer.line(number, turn) for number, turn in enumerate(self.turns)]
        parts = writer.parts.by_id.items()
        messages = (b'\n"%s": %s' % (name.encode(), encoded(part)) for name, part in parts)
        run = b'\n"Run": %s,' % encode(self.run) if self.run.outcomes else b""
        body = b'\n"Messages": {%s\n},\n"Turns": [%s\n]' % (b",".join(messages), b",".join(turns))
        return b'{"Format": %d,%s%s}\n' % (FORMAT, run, body)


def read_recording(data: bytes, name: str) -> Recording:
    """Read a recording of any format. Raises NoVerdict, which cites `name`, now or from `turns`."""
    run = match[1] if (match := _RUN_LINE.match(data)) else b""
    if data.startswith(b'{"commit":'):  # stored answers of format 2: the run, and then a fixture
        run, _, data = data.partition(b"\n")
    try:
        recorded_run = rebuild(RecordedRun, json.loads(run)) if run else RecordedRun()
    except ValueError:
        raise no_verdict("the recording's Run is damaged", Location(name)) from None
    return Recording(lambda: _read_turns(data, name), recorded_run)


def load_fixture(path: Path) -> Sequence[Turn]:
    """Read the turns of a fixture on disk. Raises NoVerdict."""
    name = display_path(path)
    try:
        with path.open("rb") as file:
            # An array repeats its messages, and takes many times its size in memory.
            limit = MAX_BUNDLE_BYTES if b'"Format"' in file.read(40) else MAX_FILE_BYTES
        if path.stat().st_size > limit:
            message = f"the fixture is larger than the limit of {limit // 1_000_000:,} MB"
            raise no_verdict(message, Location(name), fix="record it again, one for each suite")
        return read_recording(path.read_bytes(), name).turns
    except OSError as error:
        fix = f"create it with --record {name}" if isinstance(error, FileNotFoundError) else None
        message = f"cannot read the fixture: {error.strerror}"
        raise no_verdict(message, Location(name), fix=fix) from error


def by_case(turns: Iterable[Turn]) -> list[Turn]:
    """Sort turns by case. Of equal calls made at import, the first that was answered stays."""
    cases, at_import = of_each_case(turns), dict[str, Turn]()
    for turn in sorted(cases.pop(NO_CASE, ()), key=lambda turn: bool(turn.error)):
        at_import.setdefault(Identity.of(turn).hash, turn)
    return [*at_import.values(), *(turn for key in sorted(cases) for turn in cases[key])]


def of_each_case(turns: Iterable[Turn]) -> dict[CaseKey, list[Turn]]:
    cases = defaultdict(list)
    for turn in turns:
        cases[turn.key].append(turn)
    return dict(cases)


def by_sample(turns: Iterable[Turn]) -> dict[CaseKey, dict[int, list[Turn]]]:
    """Group turns by case and sample, in the order that the calls began.

    A sample that was drawn again keeps only its last draw. Retries under `confirm` are left out.
    """
    tries: dict[tuple[CaseKey, int], dict[int, list[Turn]]] = defaultdict(dict)
    for turn in turns:
        if turn.case and turn.origin and turn.origin.sample:
            tries[turn.key, turn.origin.sample].setdefault(turn.case.attempt, []).append(turn)
    found: dict[CaseKey, dict[int, list[Turn]]] = defaultdict(dict)
    for (key, sample), drawn in tries.items():
        found[key][sample] = of_try(drawn[max(drawn)], max(drawn))
    return dict(found)


def of_try(turns: Iterable[Turn], number: int) -> list[Turn]:
    """List the turns of one try, in the order that the calls began."""
    own = (turn for turn in turns if turn.case and turn.case.attempt == number)
    return sorted(own, key=lambda turn: (turn.origin or Origin()).position)


def _read_turns(data: bytes, name: str) -> list[Turn]:
    file, document = Location(name), _parse_json(data, name)
    number = document.get("Format") if isinstance(document, dict) else None
    if isinstance(number, int) and number > FORMAT:
        message = f"the fixture has format {number}, which is newer than this driftgate reads"
        raise no_verdict(message, file, fix="upgrade driftgate")
    if number not in (2, FORMAT) and not isinstance(document, list):
        raise no_verdict("a fixture must be a JSON array of turns, or say its Format", file)
    try:
        turns = _of_array(document) if isinstance(document, list) else _of_object(document)
    except ValueError as error:
        raise no_verdict(str(error), file) from None
    for index, turn in enumerate(turns):
        if (turn.case is None) != (turns[0].case is None):
            fix = "record it again"
            raise no_verdict("some turns have a Case and some have none", file, fix=fix)
        try:
            if turn.raw_reply and turn.raw_reply.base64:
                base64.b64decode(turn.raw_reply.body)
        except ValueError:
            raise no_verdict(f"turn {index}.RawReply.Body must be base64", file) from None
    return turns


def _of_array(document: list[Json]) -> list[Turn]:
    """Read format 1, which is Leia's. Its answers may still hold their reasoning in tags."""
    turns = (read_as(Turn, each, f"turn {at}") for at, each in enumerate(document))
    return [replace(turn, result=turn.result.without_thinking(turn.request)) for turn in turns]


def _of_object(document: dict[str, Json]) -> list[Turn]:
    """Read format 2 or 3. Format 3 only adds fields."""
    messages, written = document.get("Messages", {}), document.get("Turns")
    if not isinstance(messages, dict) or not isinstance(written, list):
        raise ValueError("a fixture with a Format must have an object Messages and a list Turns")
    reader = TurnReader(messages)
    return [reader.turn(number, each) for number, each in enumerate(written)]


def _parse_json(data: bytes, name: str) -> Json:
    too_deep = f"the fixture is nested deeper than the limit of {MAX_NESTING} levels"
    try:
        document = json.loads(data.decode("utf-8-sig"), parse_constant=str)
    except UnicodeDecodeError as error:
        fix = "save it as UTF-8"
        raise no_verdict("the fixture is not UTF-8 text", Location(name), fix=fix) from error
    except ValueError as error:
        message = f"the fixture is not valid JSON: {getattr(error, 'msg', error)}"
        place, fix = Location(name, getattr(error, "lineno", None)), None
        if b"\n<<<<<<< " in b"\n" + data:
            message = "the fixture holds the markers of a merge conflict"
            fix = "take either side, and record again the suites that the other side changed"
        raise no_verdict(message, place, fix=fix) from error
    except RecursionError:
        raise no_verdict(too_deep, Location(name)) from None
    if nests_too_deep(document):
        raise no_verdict(too_deep, Location(name))
    return [] if document is None else document  # Leia writes null for a run that made no call.
