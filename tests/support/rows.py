"""Writes rows straight into a store, for tests of syncing and of the choice of baseline."""

from driftgate.results.baselines import Blessing, Entry
from driftgate.results.snapshot import Definition, NodeRun, Snapshot


def snapshot_of(*outputs, **definition):
    node = NodeRun("agent", "completed", outputs)
    return Snapshot(Definition("evals/suite.yaml", **definition), nodes=(node,))


def entry_of(database, case_id, text, replaces=None):
    snapshot = snapshot_of(text)
    return Entry(
        "suite",
        case_id,
        database.blobs.add_snapshot(snapshot),
        database.blobs.add_definition(snapshot.definition),
        replaces=replaces,
    )


def bless_one(database, case_id, text, **blessing):
    fields = {"kind": "bless", "created_at": "2026-01-01T00:00:00Z", "author": "tester", **blessing}
    return database.add_version(Blessing(**fields), [entry_of(database, case_id, text)])
