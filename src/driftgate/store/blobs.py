"""Snapshots, definitions and outputs, each kept once under the hash of its content."""

import json
import sqlite3
import zlib
from dataclasses import replace

from driftgate.core.values import Json, content_id
from driftgate.results.codec import encode, rebuild
from driftgate.results.migrations import migrate_snapshot
from driftgate.results.snapshot import Definition, Snapshot
from driftgate.store.file_format import corrupt, row_errors


class Blobs:
    def __init__(self, connection: sqlite3.Connection, origin: str) -> None:
        self._connection = connection
        self._origin = origin
        self._definitions: dict[str, Definition] = {}
        self._read_from: dict[int, str] = {}
        """The hash of each definition read, by its `id()`, to save hashing it again."""

    def add_definition(self, definition: Definition) -> str:
        return self._read_from.get(id(definition)) or self._add(definition)

    def add_snapshot(self, snapshot: Snapshot) -> str:
        nodes = [
            replace(node, outputs=tuple(map(self._add, node.outputs))) for node in snapshot.nodes
        ]
        ids: dict[str, Json] = {"definition": self.add_definition(snapshot.definition)}
        return self._add(replace(snapshot, nodes=tuple(nodes), **ids))

    def definition(self, definition_id: str) -> Definition:
        if definition_id not in self._definitions:
            with row_errors(self._origin):
                self._definitions[definition_id] = rebuild(Definition, self._get(definition_id))
            self._read_from[id(self._definitions[definition_id])] = definition_id
        return self._definitions[definition_id]

    def snapshot(self, snapshot_id: str) -> Snapshot:
        with row_errors(self._origin):
            fields = migrate_snapshot(self._get(snapshot_id))
            fields["definition"] = self.definition(fields["definition"])
            for node in fields["nodes"]:
                node["outputs"] = [self._get(output_id) for output_id in node["outputs"]]
            return rebuild(Snapshot, fields)

    def _add(self, value: object) -> str:
        data = encode(value)
        blob_id = content_id(data)
        if not self._connection.execute("SELECT 1 FROM blobs WHERE id = ?", [blob_id]).fetchone():
            self._connection.execute(
                "INSERT INTO blobs VALUES (?, ?)", [blob_id, zlib.compress(data)]
            )
        return blob_id

    def _get(self, blob_id: str) -> Json:
        row = self._connection.execute("SELECT data FROM blobs WHERE id = ?", [blob_id]).fetchone()
        if row is None:
            raise corrupt(self._origin, f"it lacks the content {blob_id}")
        if content_id(data := zlib.decompress(row[0])) != blob_id:
            raise corrupt(self._origin, f"the content {blob_id} is not what its hash says")
        return json.loads(data.decode())
