"""A store's rows. Commands work on a copy in memory, which a `Remote` fills and saves."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from driftgate.core.values import content_id
from driftgate.results.baselines import Blessing, Entry, PullOutcome, Version, VersionInfo
from driftgate.results.codec import decode, encode
from driftgate.store.answers_table import AnswersTable
from driftgate.store.base_runs import BaseRuns
from driftgate.store.blobs import Blobs
from driftgate.store.file_format import (
    PERMANENT_TABLES,
    PRUNED_TABLES,
    SCHEMA,
    corrupt,
    file_errors,
    row_errors,
)
from driftgate.store.migrations import check_format, migrate

_SMALLEST_PAGE = 512


class Database:
    """One copy of a store. `origin` names it in errors."""

    def __init__(
        self, connection: sqlite3.Connection, origin: str, *, is_new: bool = False
    ) -> None:
        self._connection = connection
        self._origin = origin
        self._is_new = is_new
        self.blobs = Blobs(connection, origin)
        self.base_runs = BaseRuns(connection, self.blobs, origin)
        self.answers = AnswersTable(connection, origin)

    @classmethod
    def in_memory(cls, origin: str = "in memory") -> "Database":
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.executescript(SCHEMA)
        migrate(connection, origin)
        return cls(connection, origin, is_new=True)

    def absorb(self, data: bytes, origin: str) -> bool:
        """Add the rows of another copy, all or none. Returns whether any were new."""
        page_size = max(int.from_bytes(data[16:18]), _SMALLEST_PAGE)
        if not data or (data.startswith(b"SQLite format 3") and len(data) % page_size):
            raise corrupt(origin, f"it is cut short at {len(data)} bytes")
        self._connection.execute("ATTACH ':memory:' AS other")
        try:
            with file_errors(origin):
                self._connection.deserialize(data, name="other")
                if check_format(self._connection, "other", origin):
                    self._connection.deserialize(data := _migrated(data, origin), name="other")
                is_blank = self._is_new and not self._connection.total_changes
                return self._adopt(data) if is_blank else self._union()
        finally:
            self._connection.execute("DETACH other")

    def export(self) -> bytes:
        """Return the store as the bytes of a file, without its oldest base runs and answers."""
        self._prune()
        return self._connection.serialize()

    def export_without_answers(self) -> bytes:
        """Return a much smaller file, for a backup: answers can be paid for again."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            copy.deserialize(self.export())
            copy.execute("DELETE FROM answers")
            AnswersTable(copy, self._origin).prune()
            copy.executescript("PRAGMA temp_store = MEMORY; VACUUM;")
            return copy.serialize()

    def _adopt(self, data: bytes) -> bool:
        """Become a copy of `data`, which is faster than copying its rows one by one."""
        tables = (*PERMANENT_TABLES, *PRUNED_TABLES)
        filled = [self._rows(f"SELECT 1 FROM other.{table} LIMIT 1") for table in tables]
        self._connection.deserialize(data)
        self._is_new = False
        return any(filled)

    def _union(self) -> bool:
        def copy(table: str) -> int:
            query = f"INSERT OR IGNORE INTO main.{table} SELECT * FROM other.{table}"
            return self._connection.execute(query).rowcount

        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            before = self.base_runs.ids() | self.answers.ids()
            added = sum(map(copy, PERMANENT_TABLES))
            for table in PRUNED_TABLES:
                copy(table)
            self._prune()
            return added > 0 or not self.base_runs.ids() | self.answers.ids() <= before

    def _prune(self) -> None:
        self.base_runs.prune()
        self.answers.prune()

    def add_version(self, blessing: Blessing, entries: Iterable[Entry]) -> Version:
        ordered = tuple(sorted(entries, key=lambda entry: entry.key))
        header, body = encode(blessing), encode(ordered)
        version = Version(content_id(header + body), blessing, ordered)
        self._connection.execute(
            "INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)",
            [version.id, header.decode(), len(ordered), _scope(ordered), zlib.compress(body)],
        )
        return version

    def versions(self) -> list[VersionInfo]:
        """List the versions, oldest first; ties go by id."""
        with row_errors(self._origin):
            found = [
                VersionInfo(version_id, decode(Blessing, blessing), cases, scope=scope)
                for version_id, blessing, cases, scope in self._connection.execute(
                    "SELECT id, CAST(blessing AS BLOB), cases, scope FROM versions"
                )
            ]
            return sorted(found, key=lambda info: (info.blessing.created_at, info.id))

    def entries(self, version_id: str) -> tuple[Entry, ...]:
        query = "SELECT CAST(blessing AS BLOB), entries FROM versions WHERE id = ?"
        with row_errors(self._origin):
            ((header, packed),) = self._rows(query, version_id)
            if content_id(header + (body := zlib.decompress(packed))) != version_id:
                raise corrupt(self._origin, f"the version {version_id} is not what its hash says")
            return tuple(map(Entry._make, json.loads(body)))

    @property
    def has_versions(self) -> bool:
        return bool(self._rows("SELECT 1 FROM versions LIMIT 1"))

    def baselines_digest(self) -> str:
        """Hash the rows that could move a baseline, and no others."""
        versions = self._rows("SELECT id FROM versions ORDER BY id")
        return content_id(encode([versions, self._rows("SELECT * FROM pulls ORDER BY 1, 2, 3")]))

    def add_first_parents(self, parents: Mapping[str, str | None]) -> None:
        self._connection.executemany("INSERT OR IGNORE INTO links VALUES (?, ?)", parents.items())

    def first_parents(self) -> dict[str, str | None]:
        """Map each known commit to its first parent, or to None for a root."""
        return dict(self._rows("SELECT commit_sha, first_parent FROM links"))

    def add_pull_outcome(self, outcome: PullOutcome) -> None:
        self._connection.execute(
            "INSERT OR IGNORE INTO pulls VALUES (?, ?, ?)",
            [outcome.pr, outcome.closed_at, outcome.merge_commit or ""],
        )

    def pull_outcomes(self) -> dict[int, PullOutcome]:
        """Map each pull request to its last outcome, since one can be reopened."""
        return {
            pr: PullOutcome(pr, closed_at, merge_commit or None)
            for pr, closed_at, merge_commit in self._rows(
                "SELECT * FROM pulls ORDER BY closed_at, merge_commit"
            )
        }

    def _rows(self, query: str, *parameters: str) -> list[Any]:
        with row_errors(self._origin):
            return self._connection.execute(query, parameters).fetchall()


def _migrated(data: bytes, origin: str) -> bytes:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.deserialize(data)
        migrate(connection, origin)
        return connection.serialize()


def _scope(entries: Iterable[Entry]) -> str:
    """Hash which cases a version names, and which of them keep the snapshot they have."""
    return content_id(
        encode([(*each.key, bool(each.definition_id and not each.snapshot_id)) for each in entries])
    )
