"""Answers are pruned, so that a store does not grow with the number of runs."""

import base64
import json
import random
import sqlite3
from contextlib import closing

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.store.answers_table import KEPT_PER_BRANCH, KEPT_PER_GATE
from driftgate.store.database import Database
from driftgate.store.remote import PathRemote


def add(database, number, branch="main", gate="default", data=b"answers"):
    database.answers.add(gate, branch, f"commit{number}", f"2030-01-01T00:00:{number:06}", data)


def kept(database, gate="default"):
    return [(ref.branch, ref.commit) for ref in database.answers.of_gate(gate)]


def test_a_file_stops_growing(tmp_path):
    remote, sizes, draw = PathRemote(tmp_path / "store.db"), [], random.Random(1)
    for number in range(20):
        database = Database.in_memory()
        remote.pull(database)
        add(database, number, data=draw.randbytes(100_000).replace(b'"', b""))
        remote.push(database)
        sizes.append((tmp_path / "store.db").stat().st_size)

    assert max(sizes) == max(sizes[:6]) < 600_000
    assert kept(database) == [("main", f"commit{n}") for n in range(20 - KEPT_PER_BRANCH, 20)]


def test_an_image_is_kept_once_and_goes_with_the_last_answers_that_hold_it(tmp_path):
    remote, sizes = PathRemote(tmp_path / "store.db"), []
    images = [base64.b64encode(random.Random(n).randbytes(30_000)).decode() for n in range(50)]
    for number in range(3):
        database, data = Database.in_memory(), json.dumps([f"prompt {number}", *images]).encode()
        remote.pull(database)
        add(database, number, data=data)
        remote.push(database)
        sizes.append((tmp_path / "store.db").stat().st_size)
        assert database.answers.read(database.answers.of_gate("default")[-1]) == data
    assert 1_500_000 < sizes[0] <= sizes[2] < 1.05 * sizes[0]
    assert len(database.export_without_answers()) < 200_000


def test_each_branchs_latest_outlives_a_busy_branchs_older_ones():
    database = Database.in_memory()
    add(database, 0)
    add(database, 0, gate="other")
    for number in range(1, 40):
        add(database, number, f"branch{number % 5}")
    database.export()

    assert kept(database)[0] == ("main", "commit0")
    assert (len(kept(database)), len(kept(database, "other"))) == (KEPT_PER_GATE, 1)


def test_a_backup_leaves_answers_out():
    database, restored = Database.in_memory(), Database.in_memory()
    add(database, 1, data=b"private words" * 10_000)
    database.add_first_parents({"commit1": None})

    restored.absorb(data := database.export_without_answers(), "the backup")

    assert b"private words" not in data
    assert (kept(restored), restored.first_parents()) == ([], {"commit1": None})
    assert database.answers.read(database.answers.of_gate("default")[0]).startswith(b"private")


def test_altered_answers_are_refused(tmp_path):
    database, read = Database.in_memory(), Database.in_memory()
    add(database, 1, "feature")
    PathRemote(tmp_path / "store.db").push(database)
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection, connection:
        connection.execute("UPDATE answers SET branch = 'main'")
    PathRemote(tmp_path / "store.db").pull(read)

    with pytest.raises(NoVerdict, match="not what their hash says"):
        read.answers.read(read.answers.of_gate("default")[0])
