"""This machine's recent runs, which `bless`, `golden` and `ui` read. Never synced."""

import gzip
import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftgate.core.files import is_within
from driftgate.core.values import content_id
from driftgate.results.codec import decode, encode, rebuild
from driftgate.results.history import Outcomes, PastRun, RunOutline, outcomes_of, outline_of
from driftgate.results.migrations import migrate_run
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.store.answers_table import compressed
from driftgate.store.file_format import file_errors, newer_format, row_errors
from driftgate.store.remote import LOCK_WAIT_S

RECENT_RUNS = 50
OUTLINED_RUNS = 2000

_FORMAT = 3
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run_ids TEXT NOT NULL, result BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS latest (
    suite TEXT, case_id TEXT, run INTEGER NOT NULL, PRIMARY KEY (suite, case_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS seen_stores (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS scopes (run INTEGER PRIMARY KEY, scope BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS answers (run INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS case_lists (id TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS outlines (
    run INTEGER PRIMARY KEY, outline BLOB NOT NULL, list_id TEXT NOT NULL, letters BLOB NOT NULL,
    counts BLOB NOT NULL, reasons BLOB NOT NULL
);
"""


@dataclass(frozen=True)
class Scope:
    """The cases that a run was asked for."""

    paths: tuple[str, ...]
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    def covers(self, key: CaseKey, definition: Definition) -> bool:
        return (
            is_within(definition.path, self.paths)
            and (not self.cases or key.case_id in self.cases or str(key) in self.cases)
            and (not self.tags or any(tag in self.tags for tag in definition.tags))
        )


def _put(
    connection: sqlite3.Connection,
    number: int | None,
    run: RunResult,
    whole_paths: tuple[str, ...] | None = None,
) -> int:
    """Write a run whole and in outline, as `number` or under a new one. Returns the number."""
    row = [number, f" {' '.join(case.run_id for case in run.cases)} ", _pack(run)]
    query = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?)"
    number = connection.execute(query, row).lastrowid or 0
    _put_outline(connection, number, run, whole_paths)
    return number


def _put_outline(
    connection: sqlite3.Connection, number: int, run: RunResult, whole_paths: tuple[str, ...] | None
) -> None:
    outcomes = outcomes_of(run)
    case_list = encode(list(outcomes.positions))
    list_id = content_id(case_list)
    connection.execute(
        "INSERT OR IGNORE INTO case_lists VALUES (?, ?)", [list_id, zlib.compress(case_list, 1)]
    )
    parts = outcomes.letters.encode(), outcomes.counts, encode(list(outcomes.reasons.items()))
    row = [number, encode(outline_of(run, whole_paths)), list_id, *map(zlib.compress, parts)]
    connection.execute("INSERT OR REPLACE INTO outlines VALUES (?, ?, ?, ?, ?, ?)", row)


def _prune(connection: sqlite3.Connection, newest: int) -> None:
    connection.execute(
        "DELETE FROM runs WHERE id <= ? AND id NOT IN (SELECT run FROM latest)",
        [newest - RECENT_RUNS],
    )
    connection.execute(
        "DELETE FROM outlines WHERE run <= ? AND run NOT IN (SELECT id FROM runs)",
        [newest - OUTLINED_RUNS],
    )
    connection.execute("DELETE FROM case_lists WHERE id NOT IN (SELECT list_id FROM outlines)")
    connection.execute("DELETE FROM answers WHERE run NOT IN (SELECT run FROM latest)")


def _whole_paths(connection: sqlite3.Connection, number: int | None) -> tuple[str, ...] | None:
    """Return the paths of which a run that has begun was asked for every case."""
    row = connection.execute("SELECT scope FROM scopes WHERE run = ?", [number]).fetchone()
    scope = decode(Scope, row[0]) if row else Scope(())
    return None if scope.cases or scope.tags else scope.paths


def _pack(run: RunResult) -> bytes:
    """Compress a run as a line of JSON for each case, so a large run is never one text."""
    packer = zlib.compressobj(1)
    lines = (encode(part) + b"\n" for part in (replace(run, cases=()), *run.cases))
    return b"".join([*map(packer.compress, lines), packer.flush()])


def _unpack(data: bytes) -> RunResult:
    head, *cases = zlib.decompress(data).splitlines()
    return replace(decode(RunResult, head), cases=tuple(decode(CaseResult, c) for c in cases))


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: sqlite3.Connection) -> None:
    """Create the tables, and rewrite the runs of formats 1 and 2, whose table has a `summary`."""
    with connection:
        connection.executescript(_SCHEMA)
        if "summary" in (column[1] for column in connection.execute("PRAGMA table_info(runs)")):
            connection.execute("ALTER TABLE runs DROP COLUMN summary")
            outlined = {number for (number,) in connection.execute("SELECT run FROM outlines")}
            for (number,) in connection.execute("SELECT id FROM runs").fetchall():
                with suppress(zlib.error, ValueError, LookupError):  # reading it will say so
                    _migrate_run(connection, number, has_outline=number in outlined)
        connection.execute(f"PRAGMA user_version = {_FORMAT}")


def _migrate_run(connection: sqlite3.Connection, number: int, *, has_outline: bool) -> None:
    (data,) = connection.execute("SELECT result FROM runs WHERE id = ?", [number]).fetchone()
    head, *cases = map(json.loads, zlib.decompress(data).splitlines())
    run = rebuild(RunResult, migrate_run({**head, "cases": cases}))
    connection.execute("UPDATE runs SET result = ? WHERE id = ?", [_pack(run), number])
    if not has_outline:
        _put_outline(connection, number, run, ())


class LocalRuns:
    """The runs kept in one file. Each method opens and closes it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def begin(self, unfinished: RunResult, scope: Scope) -> int:
        """Keep a run that has only begun, so that even a killed one leaves a trace.

        Returns the number under which `add` replaces it.
        """
        with self._writing() as connection:
            number = _put(connection, None, unfinished)
            connection.execute("INSERT INTO scopes VALUES (?, ?)", [number, encode(scope)])
        return number

    def add(self, run: RunResult, answers: bytes | None = None, number: int | None = None) -> None:
        """Keep the run. Past the recent ones, it stays whole only as some case's latest."""
        with self._writing() as connection:
            number = _put(connection, number, run, _whole_paths(connection, number))
            connection.executemany(
                "INSERT OR REPLACE INTO latest VALUES (?, ?, ?)",
                [(*case.key, number) for case in run.cases],
            )
            if answers is not None:
                connection.execute(
                    "INSERT INTO answers VALUES (?, ?)", [number, compressed(answers)]
                )
            if run.verdict != "error":
                connection.execute("DELETE FROM scopes WHERE run = ?", [number])
            _prune(connection, number)

    def history(self) -> list[PastRun]:
        """List the runs in outline, oldest first."""
        kept = {number for (number,) in self._read("SELECT id FROM runs")}
        rows = self._read(
            "SELECT outlines.*, iif(row_number() OVER (PARTITION BY list_id ORDER BY run) = 1, "
            "(SELECT data FROM case_lists WHERE id = list_id), NULL) FROM outlines ORDER BY run",
        )
        found, positions = {}, {}
        with row_errors(str(self._path)):
            for number, outline, list_id, *parts, case_list in rows:
                if case_list:
                    keys = json.loads(zlib.decompress(case_list))
                    positions[list_id] = {CaseKey(*key): at for at, key in enumerate(keys)}
                letters, counts, reasons = map(zlib.decompress, parts)
                found[number] = (
                    decode(RunOutline, outline),
                    Outcomes(
                        positions[list_id], letters.decode(), counts, dict(json.loads(reasons))
                    ),
                )
        return [PastRun(str(n), *found[n], is_kept=n in kept) for n in sorted(found)]

    def get(self, number: int) -> RunResult | None:
        rows = self._read("SELECT result FROM runs WHERE id = ?", str(number))
        with row_errors(str(self._path)):
            return _unpack(rows[0][0]) if rows else None

    def case_at(self, number: int, position: int) -> CaseResult | None:
        """Read one case of a run, without decoding the others."""
        rows = self._read("SELECT result FROM runs WHERE id = ?", number)
        with row_errors(str(self._path)):
            lines = zlib.decompress(rows[0][0]).split(b"\n") if rows else None
            return decode(CaseResult, lines[1 + position]) if lines else None

    def find(self, run_id: str) -> tuple[RunResult, CaseResult] | None:
        """Find the case that has this run id, and the run that it was part of."""
        query = "SELECT id FROM runs WHERE instr(run_ids, ?)"
        for (number,) in self._read(query, f" {run_id} "):
            if run := self.get(number):
                return next(((run, case) for case in run.cases if case.run_id == run_id), None)
        return None

    def latest(self, keys: Iterable[CaseKey]) -> dict[CaseKey, tuple[RunResult, CaseResult]]:
        """Find each case's latest result, and the run that it was part of."""
        return {
            case.key: (run, case)
            for number, own in self._latest_by_run(keys).items()
            if (run := self.get(number))
            for case in run.cases
            if case.key in own
        }

    def latest_answers(self, keys: Iterable[CaseKey]) -> list[tuple[bytes, set[CaseKey]]]:
        """List the answers of the cases' latest runs, each with the cases that it is for."""
        found = []
        for number, own in self._latest_by_run(keys).items():
            for (data,) in self._read("SELECT data FROM answers WHERE run = ?", number):
                with suppress(OSError, EOFError, zlib.error):  # the calls are then made again
                    found.append((gzip.decompress(data), own))
        return found

    def superseded(self, definitions: Mapping[CaseKey, Definition]) -> list[CaseKey]:
        """List the cases that a later run was asked to run, and ended without a result for."""
        rows = self._read("SELECT run, scope FROM scopes")
        with row_errors(str(self._path)):
            stopped = [(number, decode(Scope, scope)) for number, scope in rows]
        return [
            key
            for number, own in self._latest_by_run(definitions).items()
            for key in sorted(own)
            if any(later > number and each.covers(key, definitions[key]) for later, each in stopped)
        ]

    def _latest_by_run(self, keys: Iterable[CaseKey]) -> dict[int, set[CaseKey]]:
        wanted, found = set(keys), defaultdict(set)
        for *key, number in self._read("SELECT * FROM latest ORDER BY run"):
            if CaseKey(*key) in wanted:
                found[number].add(CaseKey(*key))
        return found

    def has_seen(self, store: str) -> bool:
        return bool(self._read("SELECT 1 FROM seen_stores WHERE name = ?", store))

    def note_seen(self, store: str) -> None:
        """Remember that the store held baselines, so that its loss is not taken for a start."""
        if not self.has_seen(store):
            with self._writing() as connection:
                connection.execute("INSERT OR IGNORE INTO seen_stores VALUES (?)", [store])

    def forget_seen(self, store: str) -> None:
        if self.has_seen(store):
            with self._writing() as connection:
                connection.execute("DELETE FROM seen_stores WHERE name = ?", [store])

    def _read(self, query: str, *parameters: object) -> list[Any]:
        with file_errors(str(self._path)):
            if not self._path.exists():
                return []
            with closing(self._connect(is_reading=True)) as connection:
                return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with file_errors(str(self._path)):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(self._connect()) as connection, connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def _connect(self, *, is_reading: bool = False) -> sqlite3.Connection:
        """Open the file in today's format. A reader that cannot write it migrates a copy."""
        connection = sqlite3.connect(self._path, timeout=LOCK_WAIT_S, isolation_level=None)
        try:
            if (found := _format_of(connection)) > _FORMAT:
                raise newer_format(str(self._path), found, _FORMAT)
            if found < _FORMAT:
                try:
                    _migrate(connection)
                except sqlite3.OperationalError:
                    if not is_reading:
                        raise
                    with closing(connection) as original:
                        original.backup(connection := sqlite3.connect(":memory:"))
                    _migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection
