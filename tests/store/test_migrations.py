"""An older store is upgraded wherever it is read from, and a newer one is left alone."""

import json
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import read_bundle
from driftgate.results.baselines import BaseRun
from driftgate.results.run import RunResult
from driftgate.store.database import Database
from driftgate.store.local_runs import LocalRuns
from driftgate.store.migrations import MIGRATIONS
from driftgate.store.remote import PathRemote
from tests.support.github.jobs import blessed, cases_in, pulled

FORMATS = Path(__file__).parents[1] / "formats"
CURRENT = max([1, *MIGRATIONS])


def add_a_column(connection):
    connection.execute("ALTER TABLE links ADD COLUMN depth INTEGER")


def fill_the_column(connection):
    connection.execute("UPDATE links SET depth = 7")


def fail_on_rows(connection):
    connection.execute("UPDATE links SET first_parent = 'lost'")
    connection.execute("INSERT INTO links SELECT * FROM links")


def format_and_links(data):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(data)
        (number,) = connection.execute("PRAGMA user_version").fetchone()
        return number, connection.execute("SELECT * FROM links").fetchall()


@pytest.fixture
def old(tmp_path):
    database = blessed("old")
    database.add_first_parents({"child": "parent"})
    PathRemote(tmp_path / "driftgate.db").push(database)
    return tmp_path / "driftgate.db"


@pytest.fixture
def two_formats_later(old, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, CURRENT + 1, [add_a_column])
    monkeypatch.setitem(MIGRATIONS, CURRENT + 2, [fill_the_column])
    return CURRENT + 2, [("child", "parent", 7)]


@pytest.mark.parametrize("present", [[], ["new"]])
def test_a_copy_is_upgraded_as_it_is_read(old, two_formats_later, present):
    database = blessed(*present)

    assert database.absorb(old.read_bytes(), "a copy")

    assert cases_in(database) == {"old", *present}
    assert format_and_links(database.export()) == two_formats_later


def test_a_file_is_upgraded_by_a_save_and_not_by_a_read(old, two_formats_later):
    before = old.read_bytes()
    assert pulled(PathRemote(old)) == ("found", {"old"})
    assert old.read_bytes() == before

    PathRemote(old).push(blessed("new"))

    assert format_and_links(old.read_bytes()) == two_formats_later
    assert pulled(PathRemote(old)) == ("found", {"old", "new"})


def test_a_migration_that_fails_changes_nothing(old, two_formats_later, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, CURRENT + 3, [fail_on_rows])
    before = old.read_bytes()

    with pytest.raises(NoVerdict):
        PathRemote(old).push(blessed("new"))

    assert old.read_bytes() == before


def test_an_older_release_refuses_an_upgraded_store(old, two_formats_later, monkeypatch):
    PathRemote(old).push(blessed("new"))
    monkeypatch.undo()
    before = old.read_bytes()

    for use in PathRemote(old).pull, PathRemote(old).push:
        with pytest.raises(NoVerdict, match=f"has format {CURRENT + 2}, .* reads format {CURRENT}"):
            use(Database.in_memory())

    assert old.read_bytes() == before


def test_a_cost_that_format_1_did_not_see_is_unknown(tmp_path):
    database = Database.in_memory()
    for day, cost in enumerate([0.0, 0.5]):
        run = BaseRun(f"2026-01-0{day + 1}", "main", f"c{day}", "default", (".",), 2, 2, cost, 10)
        database.base_runs.add(run, [])
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize((FORMATS / "1/store.db").read_bytes())
        connection.execute("ATTACH ':memory:' AS new")
        connection.deserialize(database.export(), name="new")
        connection.executescript(
            "DELETE FROM records; INSERT INTO records SELECT * FROM new.records;"
            "INSERT INTO rosters SELECT * FROM new.rosters"
        )
        (migrated := Database.in_memory()).absorb(connection.serialize(), "old")

    history = migrated.base_runs.history("default", "main")
    assert [run.outline.case_cost for run in history] == [None, 0.25]


def test_local_runs_of_format_1_are_rewritten_and_outlined(tmp_path):
    with zipfile.ZipFile(FORMATS / "1/bundle.zip") as archive:
        run = json.loads(archive.read("run.json"))
    lines = "\n".join(map(json.dumps, [{**run, "cases": []}, *run["cases"]]))
    with closing(sqlite3.connect(tmp_path / "runs.db")) as connection, connection:
        connection.executescript(
            "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, summary BLOB NOT NULL, "
            "run_ids TEXT NOT NULL, result BLOB NOT NULL); PRAGMA user_version = 1"
        )
        connection.execute(
            "INSERT INTO runs VALUES (1, '', '', ?)", [zlib.compress(lines.encode())]
        )

    runs = LocalRuns(tmp_path / "runs.db")
    runs.add(RunResult("pass", "2027-01-01T00:00:00Z"))

    assert runs.get(1) == read_bundle(FORMATS / "1/bundle.zip").run
    assert [past.outline.verdict for past in runs.history()] == ["fail", "pass"]
