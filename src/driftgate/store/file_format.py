"""The store's file format. Rows never change, so the union of two stores is a store."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from driftgate.core.diagnostics import NoVerdict, no_verdict

APPLICATION_ID = 0x44524654
BASE_RUNS_PER_BRANCH = 2000

# Format 1, which migrations.py builds on. `records` holds base runs, `rosters` their lists of
# cases, and `links` each commit's first parent.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE versions (
    id TEXT PRIMARY KEY, blessing TEXT NOT NULL, cases INTEGER NOT NULL, scope TEXT NOT NULL,
    entries BLOB NOT NULL
);
CREATE TABLE rosters (id TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE records (
    id TEXT PRIMARY KEY, branch TEXT NOT NULL, gate TEXT NOT NULL, commit_sha TEXT NOT NULL,
    created_at TEXT NOT NULL, roster_id TEXT NOT NULL, summary BLOB NOT NULL,
    outcomes BLOB NOT NULL
);
CREATE TABLE links (commit_sha TEXT PRIMARY KEY, first_parent TEXT) WITHOUT ROWID;
CREATE TABLE pulls (
    pr INTEGER, closed_at TEXT, merge_commit TEXT, PRIMARY KEY (pr, closed_at, merge_commit)
) WITHOUT ROWID;
"""

PERMANENT_TABLES = ("blobs", "versions", "links", "pulls")
PRUNED_TABLES = ("rosters", "records", "answers", "answer_texts", "answer_text_uses")


def corrupt(origin: str, cause: object) -> NoVerdict:
    return no_verdict(
        f"the store {origin} is corrupt: {cause}",
        fix="restore it from a backup, or move it away and bless again; it was left as it is",
    )


def newer_format(origin: str, found: object, newest_known: object) -> NoVerdict:
    return no_verdict(
        f"the store {origin} has format {found}, and this driftgate reads format {newest_known}",
        fix="upgrade driftgate; the store was left as it is",
    )


@contextmanager
def row_errors(origin: str) -> Iterator[None]:
    """Report an unreadable row as corruption: SQLite checks pages, not what rows hold."""
    try:
        yield
    except (sqlite3.Error, zlib.error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise corrupt(origin, "one of its rows cannot be read") from error


@contextmanager
def file_errors(origin: str) -> Iterator[None]:
    """Tell a damaged file from one that is only out of reach: full, locked or read-only."""
    try:
        yield
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged bytes
        raise corrupt(origin, "its tables cannot be read") from error
    except (sqlite3.Error, OSError) as error:
        damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in damage:
            raise corrupt(origin, error) from error
        raise no_verdict(
            f"cannot use {origin}: {getattr(error, 'strerror', None) or error}",
            fix="check the path, its permissions and the free disk space",
        ) from error
