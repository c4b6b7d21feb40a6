"""Brings a store of an older format up to date, and refuses one of a newer format."""

import json
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress

from driftgate.results.codec import encode
from driftgate.store.file_format import APPLICATION_ID, corrupt, newer_format


def add_answers(connection: sqlite3.Connection) -> None:
    connection.execute(
        "CREATE TABLE answers (id TEXT PRIMARY KEY, gate TEXT NOT NULL, branch TEXT NOT NULL, "
        "commit_sha TEXT NOT NULL, created_at TEXT NOT NULL, data BLOB NOT NULL)"
    )


def add_answer_texts(connection: sqlite3.Connection) -> None:
    connection.execute("CREATE TABLE answer_texts (id TEXT PRIMARY KEY, data BLOB NOT NULL)")
    connection.execute(
        "CREATE TABLE answer_text_uses (answers TEXT, text TEXT, PRIMARY KEY (answers, text)) "
        "WITHOUT ROWID"
    )


def mark_unseen_costs(connection: sqlite3.Connection) -> None:
    """Format 1 gave a base run that saw no model call a cost of 0, where the cost is unknown."""
    for run_id, packed in connection.execute("SELECT id, summary FROM records").fetchall():
        with suppress(zlib.error, ValueError, LookupError, TypeError):  # reading it will say so
            if (summary := json.loads(zlib.decompress(packed)))["cost"] == 0:
                packed = zlib.compress(encode({**summary, "cost": None}))
                connection.execute("UPDATE records SET summary = ? WHERE id = ?", [packed, run_id])


MIGRATIONS: dict[int, list[Callable[[sqlite3.Connection], None]]] = {
    2: [add_answers],
    3: [add_answer_texts, mark_unseen_costs],
}
"""The steps that make each format from the one before. They run inside a transaction, so they
use `execute` and never `executescript`, which would commit it. Rows that are named by their hash
cannot be rewritten: results/migrations.py brings those up to date as they are read."""


def check_format(connection: sqlite3.Connection, name: str, origin: str) -> list[int]:
    """Refuse the attached database `name` unless it is a whole store that this release reads.
    Returns the migrations that it still needs."""

    def pragma(query: str) -> object:
        return connection.execute(f"PRAGMA {name}.{query}").fetchone()[0]

    formats: list[object] = [1, *MIGRATIONS]
    if pragma("application_id") != APPLICATION_ID:
        raise corrupt(origin, "it is not a driftgate store")
    if (found := pragma("user_version")) not in formats:
        raise newer_format(origin, found, formats[-1])
    if (problem := pragma("quick_check(1)")) != "ok":
        raise corrupt(origin, " ".join(str(problem).split()))
    return list(MIGRATIONS)[formats.index(found) :]


def migrate(connection: sqlite3.Connection, origin: str) -> None:
    """Check a store, and apply all the migrations that it needs or none."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for number in check_format(connection, "main", origin):
            for step in MIGRATIONS[number]:
                step(connection)
            connection.execute(f"PRAGMA user_version = {number}")
