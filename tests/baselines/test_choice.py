"""Skipping the versions that a later blessing replaced changes no baseline."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.baselines.choice import in_checkout, on_branch
from driftgate.results.baselines import Blessing, Entry
from driftgate.store.database import Database

ANCESTRY = ["c2", "c1", "c0"]
IDS = [("s1", "d1"), ("s2", "d2"), (None, "d3"), (None, None)]
versions = st.tuples(
    st.sampled_from(["bless", "first", "accept", "restore"]),
    st.sampled_from(["main", "other"]),
    st.sampled_from([*ANCESTRY, "elsewhere"]),
    st.dictionaries(st.sampled_from("ab"), st.sampled_from(IDS), min_size=1),
    st.sampled_from([None, "s1", "s2"]),
)


def in_force_everywhere(infos, entries_of):
    def summed(chosen):
        return {
            key: (entry, applied.version.id, *applied[1:])
            for key, (entry, applied) in chosen.items()
        }

    found = [
        in_checkout(infos, entries_of, None, None),
        in_checkout(infos, entries_of, ANCESTRY, "main"),
        on_branch(infos, entries_of, ANCESTRY, branch="other", default_branch="main"),
    ]
    return [(summed(one.snapshots), summed(one.definitions), set(one.lapsed)) for one in found]


@settings(max_examples=200)
@given(st.lists(versions, min_size=2, max_size=8))
def test_the_same_baselines_as_from_reading_every_version(history):
    database = Database.in_memory()
    for time, (kind, branch, commit, cases, replaces) in enumerate(history):
        entries = [Entry("s", case, *ids, replaces=replaces) for case, ids in cases.items()]
        database.add_version(Blessing(kind, str(time), "me", branch=branch, commit=commit), entries)
    infos = [
        replace(info, merged_as=info.blessing.commit) if info.blessing.kind == "accept" else info
        for info in database.versions()
    ]

    def entries_of(info):
        return database.entries(info.id)

    unscoped = [replace(info, scope="") for info in infos]
    assert in_force_everywhere(infos, entries_of) == in_force_everywhere(unscoped, entries_of)


def test_only_the_last_of_many_whole_blessings_is_read():
    database, read = Database.in_memory(), set()
    for time in range(9):
        blessing = Blessing("bless", str(time), "me", branch="main", commit="c1")
        last = database.add_version(blessing, [Entry("s", "a", f"s{time}", "d")])

    def entries_of(info):
        read.add(info.id)
        return database.entries(info.id)

    in_force_everywhere(database.versions(), entries_of)
    assert read == {last.id}
