"""Files that format 2 was first written in. Every release must open them; never rewrite them."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

from driftgate.core.long_texts import long_texts, put_back
from driftgate.gate.bundle.contents import read_bundle
from driftgate.gate.recording.answers import read_answers
from driftgate.llm.replay.recording import Recording, load_fixture
from driftgate.results.codec import encode
from tests.formats.reading import assert_keeps, opened, verdicts
from tests.formats.write_samples import project_files

SAMPLES = Path(__file__).with_name("2")
SMALL_PRINT = " Terms apply." * 90
VERDICTS = {
    **dict.fromkeys(["change-of-mind", "sometimes", "größe", "tone"], "pass"),
    "hard": "known_failure",
}


@pytest.fixture
def store(project):
    for name, text in project_files(2).items():
        project.write(name, text)
    return project.write(".driftgate/driftgate.db", (SAMPLES / "store.db").read_bytes())


def test_the_store_keeps_counts_and_conversations(store):
    database = opened(store)
    first, blessed, accepted = database.versions()
    assert [v.blessing.kind for v in (first, blessed, accepted)] == ["first", "bless", "accept"]
    snapshots = {
        entry.case_id: database.blobs.snapshot(entry.snapshot_id)
        for entry in database.entries(blessed.id)
        if entry.suite == "orders"
    }
    counts = {name: str(snapshot.samples.count) for name, snapshot in snapshots.items()}
    assert counts == {"change-of-mind": "4 of 4", "sometimes": "3 of 4"}
    assert snapshots["sometimes"].samples.passing[0].nodes[0].value == f"heads{SMALL_PRINT}"
    asked = snapshots["change-of-mind"].definition
    assert (asked.turns, asked.tags) == (("Cancel order 1001.", "No, keep it."), ("cancelling",))
    assert (asked.critical, asked.min_pass_rate, asked.unchanged) == (True, 0.1, ("facts",))
    assert (asked.inputs, asked.volatile) == ({"customer": {"vip": True}}, (r"req_\w+",))
    runs = [database.base_runs.summary(ref.id) for ref in database.base_runs.of_gate("default")]
    assert [(run.passed, run.total) for run in runs] == [(9, 11)] * 2


def test_the_store_keeps_answers(store):
    table = opened(store).answers
    kept = [read_answers(table.read(ref)) for ref in table.of_gate("default")]
    assert [len(answers.turns) for answers in kept] == [17] * 3
    passed = {key.case_id: outcome.passed for key, outcome in kept[-1].outcomes.items()}
    assert (passed["sometimes"], passed["hard"]) == ((1, 2, 3), ())
    assert all(turn.origin.reuse_key for turn in kept[-1].turns)


def test_the_fixture_passes_against_the_store_which_takes_a_new_version(project, store):
    before = opened(store).versions()
    outcome = project.run("run", "--replay", SAMPLES / "fixture.json", "--json", expect=0)
    assert verdicts(outcome) == VERDICTS
    assert (outcome.json["baseline_version"], outcome.json["findings"]) == (before[-1].id, [])
    added = project.run("bless", expect=0).stdout.strip()
    assert {version.id for version in opened(store).versions()} == {added, *(v.id for v in before)}


def test_every_key_of_the_fixture():
    turns = load_fixture(SAMPLES / "fixture.json")
    assert len(turns) == 17
    written = json.loads((SAMPLES / "fixture.json").read_bytes())
    assert_keeps(json.loads(Recording(turns).to_bytes()), {**written, "Format": 3})


def test_every_key_of_the_bundle():
    bundle = read_bundle(SAMPLES / "bundle.zip")
    parts = {"run": bundle.run, "baselines": bundle.base_state, "settings": bundle.manifest}
    with zipfile.ZipFile(SAMPLES / "bundle.zip") as archive:
        texts = dict(
            long_texts(
                archive.read("traffic.json") + gzip.decompress(archive.read("texts.json.gz"))
            )
        )
        for name, part in parts.items():
            assert_keeps(
                json.loads(encode(part)),
                json.loads(put_back(archive.read(f"{name}.json"), texts.get)),
            )
    assert bundle.run.cases[0].attempt.snapshot.nodes[-1].value.endswith(SMALL_PRINT)
    (group,) = bundle.run.causes
    assert (group.cause.edits, group.cause.location.line) == ((("kind", "brief"),), 4)
    assert (bundle.run.spending.made, bundle.run.spending.reused) == (4, 13)


def test_the_bundle_reproduces_its_regression(project, store):
    store.unlink()
    project.edit("evals/refunds.yaml", "kind", "brief")
    outcome = project.run("reproduce", SAMPLES / "bundle.zip", "--json", expect=1)
    assert verdicts(outcome) == {**VERDICTS, "größe": "fail"}
