"""kill -9 in `bless` and in a sync leaves the old version or the new one, never a part."""

import multiprocessing
import random
import shutil
import threading
import time

import pytest

from driftgate.store.database import Database
from driftgate.store.remote import PathRemote
from driftgate.store.s3 import S3Remote
from tests.support.faults import STORE, wait_until, write_suite
from tests.support.rows import bless_one
from tests.support.s3_server import S3Server

CASES = 40


def contents(path):
    """Every snapshot of every version, oldest first."""
    database = Database.in_memory()
    PathRemote(path).pull(database)
    return [
        [database.blobs.snapshot(e.snapshot_id) for e in database.entries(v.id)]
        for v in database.versions()
    ]


def run_with_new_inputs(project, seed, *flags):
    # Noise does not compress, so the write spans many pages.
    write_suite(project, CASES, "local://echo", random.Random(seed).randbytes(8000).hex())
    project.run("run", *flags, expect=0)


def is_writing(store):
    return any(store.parent.glob(f"*{store.name}?*"))  # a journal or a draft


def test_the_bless_command(project):
    store = project.path / STORE
    run_with_new_inputs(project, "old")
    project.run("bless", expect=0)
    run_with_new_inputs(project, "new")
    old, saved = contents(store), store.read_bytes()
    project.run("bless", expect=0)
    new = contents(store)
    assert [len(version) for version in new] == [CASES] * (len(old) + 1)
    store.write_bytes(saved)

    with project.start("bless") as process:
        wait_until(lambda: is_writing(store) or process.poll() is not None, pause=0)
        process.kill()

    assert contents(store) in (old, new)
    project.run("bless", expect=0)
    assert contents(store)[-1] == new[-1]


def blessed(*seeds):
    database = Database.in_memory()
    for time_of_day, seed in enumerate(seeds):
        noise = random.Random(seed).randbytes(200_000).hex()
        bless_one(database, "case", noise, created_at=f"2026-01-01T0{time_of_day}:00:00Z")
    return database


def kill_push(remote, database, cue, pause):
    """Kills a process that only saves, since the save is a hundredth of a whole command."""
    process = multiprocessing.get_context("fork").Process(target=remote.push, args=[database])
    process.start()
    try:
        wait_until(lambda: cue() or not process.is_alive(), pause=0.0002)
        time.sleep(pause)
    finally:
        process.kill()
        process.join()
    assert process.exitcode in (0, -9)


@pytest.mark.parametrize("earlier", [[], ["old"]], ids=["first blessing", "later blessing"])
def test_a_save_to_a_file(tmp_path, earlier):
    store, saved = tmp_path / "store/driftgate.db", tmp_path / "saved"
    store.parent.mkdir()
    if earlier:
        PathRemote(store).push(blessed(*earlier))
    old, database = contents(store), blessed(*earlier, "new")
    shutil.copytree(store.parent, saved)
    PathRemote(store).push(database)
    new = contents(store)
    assert len(new) == len(old) + 1

    chance = random.Random(8)
    for _ in range(25):
        shutil.rmtree(store.parent)
        shutil.copytree(saved, store.parent)
        kill_push(PathRemote(store), database, lambda: is_writing(store), chance.expovariate(1000))
        assert contents(store) in (old, new)
    PathRemote(store).push(database)
    assert contents(store) == new


def test_a_sync_with_s3(tmp_path):
    def synced():
        (tmp_path / "copy.db").write_bytes(s3.read())
        return contents(tmp_path / "copy.db")

    with S3Server() as s3:
        saved, database = blessed("old").export(), blessed("old", "new")
        s3.write(saved)
        old = synced()
        S3Remote(s3.store, s3.env).push(database)
        new = synced()
        assert (len(old), len(new)) == (1, 2)

        chance, idle = random.Random(8), threading.active_count()
        for requests in [1, 2] * 3:  # the read, and the put
            s3.write(saved)
            s3.requests.clear()
            remote, pause = S3Remote(s3.store, s3.env), chance.expovariate(100)
            kill_push(remote, database, lambda n=requests: len(s3.requests) >= n, pause)
            wait_until(lambda: threading.active_count() <= idle)  # a put may still be landing
            assert synced() in (old, new)
