"""Files that format 3 was first written in. Every release must open them; never rewrite them."""

import json
from pathlib import Path

import pytest

from driftgate.gate.bundle.contents import read_bundle
from driftgate.gate.recording.answers import read_answers
from driftgate.llm.replay.recording import Recording, load_fixture
from tests.formats.reading import assert_keeps, opened, verdicts
from tests.formats.write_samples import project_files

SAMPLES = Path(__file__).with_name("3")
VERDICTS = {
    **dict.fromkeys(["change-of-mind", "sometimes", "größe", "tone", "doubles"], "pass"),
    "hard": "known_failure",
}


@pytest.fixture
def store(project):
    for name, text in project_files(3).items():
        project.write(name, text)
    return project.write(".driftgate/driftgate.db", (SAMPLES / "store.db").read_bytes())


def test_the_store_keeps_actions_states_and_answers(store):
    database = opened(store)
    _, blessed, _ = database.versions()
    (entry,) = (each for each in database.entries(blessed.id) if each.suite == "till")
    snapshot = database.blobs.snapshot(entry.snapshot_id)
    assert snapshot.definition.actions == ("calculator",) and snapshot.definition.user
    assert [(call.name, call.result) for call in snapshot.tool_calls] == [("calculator", "42")]
    assert [each.state for each in snapshot.samples.passing] == [{"float": 100}] * 3
    kept = [read_answers(database.answers.read(ref)) for ref in database.answers.of_gate("default")]
    assert [len(each.turns) for each in kept] == [23] * 3
    assert all(each.run.files for each in kept)


def test_the_fixture_keeps_every_key_and_passes_against_the_store(project, store):
    written = json.loads((SAMPLES / "fixture.json").read_bytes())
    again = json.loads(Recording(load_fixture(SAMPLES / "fixture.json")).to_bytes())
    assert_keeps(again["Turns"], written["Turns"])
    outcome = project.run("run", "--replay", SAMPLES / "fixture.json", "--json", expect=0)
    assert verdicts(outcome) == VERDICTS


def test_the_bundle_reproduces_its_regression(project, store):
    (group,) = read_bundle(SAMPLES / "bundle.zip").run.causes
    assert (group.cause.edits, group.cause.location.line) == ((("kind", "brief"),), 4)
    store.unlink()
    project.edit("evals/refunds.yaml", "kind", "brief")
    outcome = project.run("reproduce", SAMPLES / "bundle.zip", "--json", expect=1)
    assert verdicts(outcome) == {**VERDICTS, "größe": "fail"}
