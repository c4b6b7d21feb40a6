"""Stores that are synced in any order agree, and damage is named as such."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.core.diagnostics import NoVerdict
from driftgate.results.baselines import BaseCase, BaseRun, PullOutcome
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.store.database import Database
from driftgate.store.file_format import BASE_RUNS_PER_BRANCH, PERMANENT_TABLES, PRUNED_TABLES
from tests.support.rows import bless_one


def add_base_run(database, number, branch="main"):
    run = BaseRun(f"{number:06}", branch, f"c{number}", "default", ("evals",), 1, 1, 0.0, 0)
    case = BaseCase(CaseKey("suite", f"case {number % 3}"), Definition("a.yaml"), True)
    database.base_runs.add(run, [case])


WRITES = {
    "version": lambda database, n: bless_one(database, f"case {n % 2}", f"output {n % 3}"),
    "base run": add_base_run,
    "first parent": lambda database, n: database.add_first_parents(
        {f"c{n}": f"c{n - 1}" if n else None}
    ),
    "pull": lambda database, n: database.add_pull_outcome(PullOutcome(n % 2, f"{n}", f"c{n}")),
}
# Few choices, so that the stores of one example overlap.
histories = st.lists(st.tuples(st.sampled_from(list(WRITES)), st.integers(0, 5)), max_size=8)


def written(history):
    database = Database.in_memory()
    for kind, number in history:
        WRITES[kind](database, number)
    return database.export()


def union(*stores):
    database = Database.in_memory()
    for store in stores:
        database.absorb(store, "a copy")
    return database.export()


def rows(store):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(store)
        tables = (*PERMANENT_TABLES, *PRUNED_TABLES)
        return {table: set(connection.execute(f"SELECT * FROM {table}")) for table in tables}


@given(histories, histories, histories)
def test_a_union_holds_what_one_writer_would_have_written_in_any_order(first, second, third):
    a, b, c = map(written, (first, second, third))
    whole = rows(written(first + second + third))
    assert rows(union(a, b, c)) == whole
    assert rows(union(c, b, a)) == whole
    assert rows(union(a, union(b, c))) == whole
    assert rows(union(a, b, c, b, a)) == whole


@given(histories, histories)
def test_a_union_says_whether_it_added_rows(first, second):
    a, b = written(first), written(second)
    database = Database.in_memory()
    assert database.absorb(a, "a") == bool(first)
    assert database.absorb(b, "b") == (rows(union(a, b)) != rows(a))
    assert not database.absorb(a, "a")
    assert not database.absorb(b, "b")


def test_pruning_keeps_the_same_newest_base_runs_in_either_order():
    count = BASE_RUNS_PER_BRANCH + 100
    even, odd = (written(("base run", n) for n in range(start, count, 2)) for start in (0, 1))
    merged = rows(union(even, odd))
    assert merged == rows(union(odd, even, odd))
    assert {row[3] for row in merged["records"]} == {f"c{n}" for n in range(100, count)}


def outputs(store):
    database = Database.in_memory("a copy")
    database.absorb(store, "a copy")
    for run in database.base_runs.of_gate("default"):
        database.base_runs.summary(run.id)
        database.base_runs.cases(run.id)
    database.first_parents(), database.pull_outcomes()
    return {
        database.blobs.snapshot(entry.snapshot_id).nodes[0].value
        for version in database.versions()
        for entry in database.entries(version.id)
    }


STORE = written((kind, number) for kind in WRITES for number in range(3))
USED_BYTES = [position for position, byte in enumerate(STORE) if byte]


@settings(max_examples=300)
@given(st.sampled_from(USED_BYTES), st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_leaves_every_output_as_it_was(position, bit):
    damaged = bytearray(STORE)
    damaged[position] ^= 1 << bit
    try:
        assert outputs(bytes(damaged)) == outputs(STORE)
    except NoVerdict as error:
        assert str(error).startswith("the store a copy ")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE blobs SET data = (SELECT data FROM blobs WHERE rowid = 1)",
        "UPDATE versions SET blessing = replace(blessing, 'tester', 'nobody')",
    ],
)
def test_a_well_formed_row_under_the_wrong_id_is_refused(damage):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.deserialize(STORE)
        connection.execute(damage)
        with pytest.raises(NoVerdict, match="is not what its hash says"):
            outputs(connection.serialize())
