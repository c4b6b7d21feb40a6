"""This machine's recent runs, which `bless`, `golden` and `ui` read. Never synced."""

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
from driftgate.results.codec import decode, encode
from driftgate.results.history import Outcomes, PastRun, RunOutline, outcomes_of, outline_of
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.store.path import LOCK_WAIT_S
from driftgate.store.schema import file_errors, row_errors

RECENT_RUNS = 50
OUTLINED_RUNS = 2000

# Runs of 0.1.0 have no row in `outlines`. They have a `summary`, which nothing reads.
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, summary BLOB NOT NULL, run_ids TEXT NOT NULL,
    result BLOB NOT NULL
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
PRAGMA user_version = 1;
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
    query = "INSERT OR REPLACE INTO runs VALUES (?, '', ?, ?)"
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
    is_old = "id <= ? AND id NOT IN (SELECT run FROM latest)"
    query = f"SELECT id, result FROM runs WHERE {is_old} AND id NOT IN (SELECT run FROM outlines)"
    for number, data in connection.execute(query, [newest - RECENT_RUNS]).fetchall():
        with suppress(zlib.error, ValueError):  # a damaged old run must not cost us the new one
            _put_outline(connection, number, _unpack(data), ())
    connection.execute(f"DELETE FROM runs WHERE {is_old}", [newest - RECENT_RUNS])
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
                connection.execute("INSERT INTO answers VALUES (?, ?)", [number, answers])
            if run.verdict != "error":
                connection.execute("DELETE FROM scopes WHERE run = ?", [number])
            _prune(connection, number)

    def history(self) -> list[PastRun]:
        """List the runs in outline, oldest first."""
        kept = {number for (number,) in self._read("runs", "SELECT id FROM runs")}
        rows = self._read(
            "outlines",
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
        for number in kept - found.keys():
            if run := self.get(number):
                found[number] = outline_of(run, ()), outcomes_of(run)
        return [PastRun(str(n), *found[n], is_kept=n in kept) for n in sorted(found)]

    def get(self, number: int) -> RunResult | None:
        rows = self._read("runs", "SELECT result FROM runs WHERE id = ?", str(number))
        with row_errors(str(self._path)):
            return _unpack(rows[0][0]) if rows else None

    def case_at(self, number: int, position: int) -> CaseResult | None:
        """Read one case of a run, without decoding the others."""
        rows = self._read("runs", "SELECT result FROM runs WHERE id = ?", number)
        with row_errors(str(self._path)):
            lines = zlib.decompress(rows[0][0]).split(b"\n") if rows else None
            return decode(CaseResult, lines[1 + position]) if lines else None

    def find(self, run_id: str) -> tuple[RunResult, CaseResult] | None:
        """Find the case that has this run id, and the run that it was part of."""
        query = "SELECT id FROM runs WHERE instr(run_ids, ?)"
        for (number,) in self._read("runs", query, f" {run_id} "):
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
        return [
            (data, own)
            for number, own in self._latest_by_run(keys).items()
            for (data,) in self._read("answers", "SELECT data FROM answers WHERE run = ?", number)
        ]

    def superseded(self, definitions: Mapping[CaseKey, Definition]) -> list[CaseKey]:
        """List the cases that a later run was asked to run, and ended without a result for."""
        rows = self._read("scopes", "SELECT run, scope FROM scopes")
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
        for *key, number in self._read("latest", "SELECT * FROM latest ORDER BY run"):
            if CaseKey(*key) in wanted:
                found[number].add(CaseKey(*key))
        return found

    def has_seen(self, store: str) -> bool:
        return bool(self._read("seen_stores", "SELECT 1 FROM seen_stores WHERE name = ?", store))

    def note_seen(self, store: str) -> None:
        """Remember that the store held baselines, so that its loss is not taken for a start."""
        if not self.has_seen(store):
            with self._writing() as connection:
                connection.execute("INSERT OR IGNORE INTO seen_stores VALUES (?)", [store])

    def forget_seen(self, store: str) -> None:
        if self.has_seen(store):
            with self._writing() as connection:
                connection.execute("DELETE FROM seen_stores WHERE name = ?", [store])

    def _read(self, table: str, query: str, *parameters: object) -> list[Any]:
        with file_errors(str(self._path)):
            if not self._path.exists():
                return []
            with closing(self._connect()) as connection:
                if not connection.execute(f"PRAGMA table_info({table})").fetchone():
                    return []  # the next write creates it
                return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with file_errors(str(self._path)):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(self._connect()) as connection, connection:
                connection.executescript(_SCHEMA)
                yield connection

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=LOCK_WAIT_S, isolation_level=None)
