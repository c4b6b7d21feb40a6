"""A full disk, a read-only folder and a broken download: a clear error, and no harm."""

import random
import shutil

import pytest

from tests.support.faults import STORE, no_file_past, obey_permissions, write_suite
from tests.support.process import Project
from tests.support.s3_server import S3Server


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("blessed"))
    write_suite(project, 3, "local://echo")
    project.run("run", expect=0)
    project.run("bless", expect=0)
    write_suite(project, 3, "local://echo", random.Random(8).randbytes(20_000).hex())
    project.run("run", expect=0)
    return project


@pytest.fixture
def store(project, original):
    """It has one version, and a run with larger inputs is ready to be blessed."""
    shutil.copytree(original.path, project.path, dirs_exist_ok=True)
    return project.path / STORE


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_disk_that_fills_during_a_blessing(project, store):
    before = files_in(store.parent)
    outcome = project.run("bless", preexec_fn=no_file_past(store.stat().st_size + 4096), expect=2)
    assert outcome.stdout == ""
    assert f"cannot use {STORE}" in outcome.stderr
    assert "free disk space" in outcome.stderr
    assert files_in(store.parent) == before


def test_a_disk_that_fills_during_the_first_blessing(project, store):
    store.unlink()
    before = files_in(store.parent)
    outcome = project.run("bless", preexec_fn=no_file_past(50_000), expect=2)
    assert f"cannot use {STORE}: File too large" in outcome.stderr
    assert files_in(store.parent) == before


def test_a_full_disk_leaves_no_passing_results(project, store):
    project.write("out/results.json", '{"schema_version": 1, "verdict": "pass"}')
    outcome = project.run("run", "--out", "out", preexec_fn=no_file_past(20_000), expect=2)
    assert "out: cannot write the results: File too large" in outcome.stderr
    assert files_in(project.path / "out") == {}


def test_a_full_disk_keeps_the_old_fixture(project, model):
    write_suite(project, 20)
    fixture = project.write("tape/fixture.json", "[]")
    outcome = project.run("run", "--record", fixture, preexec_fn=no_file_past(5000), expect=2)
    assert "cannot write the fixture: File too large" in outcome.output
    assert files_in(fixture.parent) == {"fixture.json": b"[]"}


def test_a_run_that_was_not_kept_does_not_pass_an_older_one_off_for_blessing(project, store):
    write_suite(project, 3, "local://echo", " the newest")
    outcome = project.run("run", preexec_fn=no_file_past(0), expect=0)
    assert "this run is not kept, so it cannot be blessed" in outcome.stderr
    assert "edited since their last run" in project.run("bless", expect=0).stderr


def test_a_read_only_folder_is_checked_but_not_blessed(project, store):
    before = files_in(store.parent)
    for path in (*store.parent.iterdir(), store.parent, project.path):
        path.chmod(0o555)
    checked = project.run("run", "--json", preexec_fn=obey_permissions, expect=0)
    assert checked.json["passed"] == 3
    assert "this run is not kept" in checked.stderr
    refused = project.run("bless", preexec_fn=obey_permissions, expect=2)
    assert f"cannot use {STORE}" in refused.stderr
    assert "permissions" in refused.stderr
    assert files_in(store.parent) == before


@pytest.mark.parametrize("size", [0, 8192, 10_000])
def test_a_store_that_was_cut_short(project, store, size):
    store.write_bytes(cut := store.read_bytes()[:size])
    assert f"the store {STORE} is corrupt" in project.run("bless", expect=2).stderr
    assert store.read_bytes() == cut


def test_a_download_that_breaks_off(project, store):
    with S3Server() as s3:
        project.env.update(s3.env, DRIFTGATE_STORE=s3.store)
        s3.write(store.read_bytes())
        s3.truncate(times=8)
        assert "the download broke off 6 times" in project.run("bless", expect=2).stderr
        assert project.run("run", "--json", expect=0).json["passed"] == 3
        assert s3.read() == store.read_bytes()


def test_a_bundle_that_was_cut_short(project, store):
    archive = shutil.make_archive(project.path / "bundle", "zip", store.parent)
    project.write("bundle.zip", (project.path / archive).read_bytes()[:-100])
    assert "is not a readable zip file" in project.run("reproduce", "bundle.zip", expect=2).stderr
