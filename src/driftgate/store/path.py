"""A store in a file. SQLite's own locks and journal make it safe for concurrent processes."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from driftgate.store.database import Database
from driftgate.store.remote import Presence
from driftgate.store.schema import check_format, file_errors

LOCK_WAIT_S = 60


class PathRemote:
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
                check_format(connection, "main", self.name)
                Database(connection, self.name).absorb(data, self.name)

    def _create(self, data: bytes) -> bool:
        """The file appears whole or not at all. False when a rival created it first."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_name(f"{self._path.name}.{os.urandom(4).hex()}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            self._path.hardlink_to(draft)
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        return True

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=LOCK_WAIT_S, isolation_level=None)
