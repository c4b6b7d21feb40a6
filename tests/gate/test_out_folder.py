"""`--out` replaces only what driftgate wrote, and never keeps an older verdict."""

import zipfile

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import FILE_NAMES
from driftgate.gate.bundle.out_folder import prepare_out_folder, write_bundle
from tests.commands.shop import Shop
from tests.support.process import ROOT


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


@pytest.mark.parametrize("name", FILE_NAMES)
@pytest.mark.parametrize("beside_a_bundle", [False, True])
def test_a_file_of_the_users_is_refused_and_kept(tmp_path, name, beside_a_bundle):
    if beside_a_bundle:
        write_bundle(dict.fromkeys(FILE_NAMES, b"ours"), tmp_path)
    (tmp_path / name).write_text('{"theme": "dark"}')

    with pytest.raises(NoVerdict, match=f"{name}: driftgate did not write this file"):
        write_bundle(dict.fromkeys(FILE_NAMES, b"new"), tmp_path)

    left = {key: data for key, data in contents(tmp_path).items() if data != b"ours"}
    assert left == {name: b'{"theme": "dark"}'}


def test_a_bundle_is_replaced_even_after_a_run_that_stopped(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_bundle(dict.fromkeys(FILE_NAMES, b"old"), tmp_path)
    prepare_out_folder(tmp_path)
    assert contents(tmp_path) == {"notes.txt": b"mine", "traffic.json": b"old"}

    write_bundle({"results.json": b"new"}, tmp_path)
    assert contents(tmp_path) == {"notes.txt": b"mine", "results.json": b"new"}


@pytest.mark.parametrize("redirected", [b"", b'{"schema_version": 1, "verdict": "pass"}'])
def test_results_that_a_shell_redirected_there_are_replaced(tmp_path, redirected):
    (tmp_path / "results.json").write_bytes(redirected)

    write_bundle({"results.json": b"new"}, tmp_path)

    assert contents(tmp_path) == {"results.json": b"new"}


def test_an_unzipped_bundle_of_format_1_is_replaced(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/formats/1/bundle.zip") as archive:
        archive.extractall(tmp_path)

    write_bundle({"results.json": b"new"}, tmp_path)

    assert contents(tmp_path) == {"results.json": b"new"}


def test_the_command_refuses_before_it_runs_anything(tmp_path):
    shop = Shop(tmp_path)
    shop.write("cfg/settings.json", "{}")

    outcome = shop.run("run", "--out", "cfg", expect=2)

    assert "cfg/settings.json: driftgate did not write this file" in outcome.stderr
    assert contents(tmp_path / "cfg") == {"settings.json": b"{}"}
    assert "no run to bless" in shop.run("bless", expect=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["reproduce", "missing"],
        ["merge", "missing"],
        ["run", "missing"],
        ["run", "--store", "x://"],
    ],
)
def test_no_older_pass_survives_a_command_without_a_verdict(tmp_path, command):
    shop = Shop(tmp_path)
    shop.run("run", "--out", "out", expect=0)

    shop.run(*command, "--out", "out", expect=2)

    assert not [name for name, data in contents(tmp_path / "out").items() if b'"pass"' in data]


def test_a_bundle_can_be_reproduced_into_its_own_folder(tmp_path):
    shop = Shop(tmp_path)
    shop.run("run", "--out", "out", expect=0)

    shop.run("reproduce", "out", "--out", "out", expect=0)
    shop.run("reproduce", "out", expect=0)
