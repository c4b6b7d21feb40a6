"""The model answers of the latest base runs and blessings, kept for reuse and to find a cause."""

import gzip
import sqlite3
import zlib
from typing import NamedTuple

from driftgate.core.long_texts import put_back, take_out
from driftgate.core.values import content_id
from driftgate.store.file_format import corrupt, row_errors

# More than one, for pull requests that are a few commits behind their base.
KEPT_PER_BRANCH = 3
KEPT_PER_GATE = 9
# Shorter texts compress better among the others than they would alone.
_SHORTEST_SHARED = 16_000
_COMPRESSION = 4


class AnswersRef(NamedTuple):
    created_at: str
    id: str
    branch: str
    commit: str


class AnswersTable:
    """The `answers` table, of which all but the latest rows are pruned.

    A row holds JSON. Its longest texts, such as images, are in `answer_texts`, each once.
    """

    def __init__(self, connection: sqlite3.Connection, origin: str) -> None:
        self._connection = connection
        self._origin = origin

    def add(
        self, gate: str, branch: str | None, commit: str | None, created_at: str, data: bytes
    ) -> None:
        header = [gate, branch or "", commit or "", created_at]
        texts: dict[str, bytes] = {}
        packed = compressed(take_out(data, texts, _SHORTEST_SHARED))
        row_id, execute = _id_of(header, packed), self._connection.execute
        execute(
            "INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?, ?)", [row_id, *header, packed]
        )
        for id, text in texts.items():
            execute("INSERT OR IGNORE INTO answer_text_uses VALUES (?, ?)", [row_id, id])
            if not execute("SELECT 1 FROM answer_texts WHERE id = ?", [id]).fetchone():
                execute("INSERT INTO answer_texts VALUES (?, ?)", [id, zlib.compress(text, 1)])

    def of_gate(self, gate: str) -> list[AnswersRef]:
        """List a gate's answers, oldest first."""
        query = "SELECT created_at, id, branch, commit_sha FROM answers WHERE gate = ?"
        with row_errors(self._origin):
            return sorted(map(AnswersRef._make, self._connection.execute(query, [gate])))

    def read(self, ref: AnswersRef) -> bytes:
        query = "SELECT gate, branch, commit_sha, created_at, data FROM answers WHERE id = ?"
        with row_errors(self._origin):
            *header, data = self._connection.execute(query, [ref.id]).fetchone()
            if _id_of(header, data) != ref.id:
                raise corrupt(self._origin, f"the answers {ref.id} are not what their hash says")
            return put_back(zlib.decompress(data, wbits=31), self._text)

    def _text(self, id: str) -> bytes:
        query = "SELECT data FROM answer_texts WHERE id = ?"
        return zlib.decompress(self._connection.execute(query, [id]).fetchone()[0])

    def ids(self) -> set[str]:
        return {row[0] for row in self._connection.execute("SELECT id FROM main.answers")}

    def prune(self) -> None:
        """Delete old answers. Each branch's latest are the last to go."""
        self._connection.execute(
            """
            WITH aged AS (
                SELECT id, gate, created_at, row_number() OVER (
                    PARTITION BY gate, branch ORDER BY created_at DESC, id DESC
                ) AS age FROM main.answers
            ), ranked AS (
                SELECT id, age, row_number() OVER (
                    PARTITION BY gate ORDER BY age, created_at DESC, id DESC
                ) AS place FROM aged
            )
            DELETE FROM main.answers WHERE id IN (SELECT id FROM ranked WHERE age > ? OR place > ?)
            """,
            [KEPT_PER_BRANCH, KEPT_PER_GATE],
        )
        self._connection.execute(
            "DELETE FROM main.answer_text_uses WHERE answers NOT IN (SELECT id FROM main.answers)"
        )
        self._connection.execute(
            "DELETE FROM main.answer_texts WHERE id NOT IN (SELECT text FROM main.answer_text_uses)"
        )


def compressed(data: bytes) -> bytes:
    return gzip.compress(data, _COMPRESSION, mtime=0)


def _id_of(header: list[str], data: bytes) -> str:
    return content_id("\0".join([*header, content_id(data)]).encode())
