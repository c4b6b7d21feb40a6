"""Where a store is kept: what every place must be able to do, and a store in a file."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, Protocol

from driftgate.core.files import atomic_write
from driftgate.store.database import Database
from driftgate.store.file_format import file_errors
from driftgate.store.migrations import migrate

Presence = Literal["found", "new", "lost"]
LOCK_WAIT_S = 60


class Remote(Protocol):
    """Where a store is kept. Both methods raise NoVerdict when it cannot be used."""

    name: str

    def pull(self, database: Database) -> Presence:
        """Add the remote's rows to `database`. `lost`: it is gone, but evidently existed."""

    def push(self, database: Database) -> None:
        """Leave the remote holding the union of its rows and these, even against a rival."""


class PathRemote:
    """A store in a file. SQLite's locks and journal make it safe for concurrent processes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)

    def pull(self, database: Database) -> Presence:
        with file_errors(self.name):
            try:
                self._path.stat()
            except FileNotFoundError:
                return "new"
            with closing(self._connect()) as connection:
                # The transaction undoes a killed writer's work, and keeps live ones out.
                connection.execute("BEGIN")
                has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
                data = connection.serialize() if has_tables else b""
        database.absorb(data, self.name)
        return "found"

    def push(self, database: Database) -> None:
        data = database.export()
        with file_errors(self.name):
            if not self._path.exists() and self._create(data):
                return
            with closing(self._connect()) as connection:
                migrate(connection, self.name)
                Database(connection, self.name).absorb(data, self.name)

    def _create(self, data: bytes) -> bool:
        """Write a new store, whole or not at all. False when a rival created it first."""
        with suppress(FileExistsError):
            with atomic_write(self._path, os.link) as draft, draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            return True
        return False

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=LOCK_WAIT_S, isolation_level=None)
