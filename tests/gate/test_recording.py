"""`--record` never costs a good fixture, and what cannot be written is known before any call."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftgate.gate.recording import fixture_file
from driftgate.llm.replay.recording import load_fixture
from driftgate.llm.replay.turn import Caller, Turn
from tests.gate.test_reuse_runs import obedient, write_shop
from tests.support.faults import obey_permissions, write_suite


def test_an_agent_that_cannot_be_imported_leaves_the_fixture_as_it_was(project, model):
    model.answer = obedient
    write_shop(project)
    project.run("run", "--record", "calls.json", expect=0)
    good = (project.path / "calls.json").read_bytes()
    project.edit("agent.py", "import json", "import jsonn")

    outcome = project.run("run", "--record", "calls.json")

    assert outcome.code != 0 and "keeps the turns that it had for a, b" in outcome.output
    assert (project.path / "calls.json").read_bytes() == good


def test_a_fixture_that_differs_from_the_bases_is_named(project, model):
    write_suite(project, 1)
    project.run("run", "--record", "calls.json", expect=0)
    project.commit()
    replay = ("run", "--replay", "calls.json", "--base", "main")
    assert "edits calls.json" not in project.run(*replay, expect=0).output
    project.edit("calls.json", "Hello", "Goodbye")
    assert "this change edits calls.json" in project.run(*replay, expect=0).output


def test_a_fixture_with_conflict_markers_is_refused_before_any_call(project, model):
    write_suite(project, 1)
    text = '{"Format": 2,\n<<<<<<< HEAD\n"Turns": []\n=======\n"Turns": [{}]\n>>>>>>> other\n}'
    file = project.write("calls.json", text)

    outcome = project.run("run", "--record", "calls.json", expect=2)

    assert "calls.json:2: " in outcome.output and "markers of a merge conflict" in outcome.output
    assert (file.read_text(), model.seen) == (text, [])


def test_runs_that_end_together_all_reach_the_fixture(tmp_path, monkeypatch):
    write, together = fixture_file.write_fixture, threading.Barrier(4)

    def write_late(*args, **options):  # each has read the file, unless another holds the lock
        with pytest.raises(threading.BrokenBarrierError):
            together.wait(0.2)
        write(*args, **options)

    def record(suite):
        turns = [Turn(case=Caller(suite, "case"))]
        fixture_file.record_into(tmp_path / "calls.json", turns, lambda _: False, (), leia=False)

    monkeypatch.setattr(fixture_file, "write_fixture", write_late)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(record, "abcd"))
    assert [turn.case.suite for turn in load_fixture(tmp_path / "calls.json")] == [*"abcd"]


@pytest.mark.parametrize(
    ("flag", "path", "said"),
    [
        ("--record", "locked/new/calls.json", "cannot write the fixture: Permission denied"),
        ("--record", "evals", "cannot write the fixture: it is a folder"),
        ("--out", "locked", "cannot write the results: Permission denied"),
        ("--out", "notes.txt/out", "cannot write the results: notes.txt is not a folder"),
    ],
)
def test_what_cannot_be_written_is_refused_before_any_call(project, model, flag, path, said):
    write_suite(project, 1)
    project.write("notes.txt", "mine")
    (project.path / "locked").mkdir(0o555)
    options = {"preexec_fn": obey_permissions} if "locked" in path else {}

    outcome = project.run("run", flag, path, expect=2, **options)

    assert (said in outcome.output, model.seen) == (True, []), outcome.output
