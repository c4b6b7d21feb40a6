"""Files that format 1 was first written in. Every release must open them; never rewrite them."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from driftgate.gate.bundle.contents import read_bundle
from driftgate.llm.replay.leia import encode_turn
from driftgate.llm.replay.recording import load_fixture
from driftgate.results.codec import encode
from tests.formats.reading import assert_keeps, opened, verdicts

SAMPLES = Path(__file__).with_name("1")
BRIEF, KIND = "42 €.", "Your refund is 42 €, paid on Monday."
ACCEPTED = "0bd81954599720b12af36bebb5506c46"
MERGED_AS = "3fbdc2221a21dc837718a9f1eec38007fda434ea"


@pytest.fixture
def store(project):
    shutil.copytree(SAMPLES.with_name("project"), project.path, dirs_exist_ok=True)
    return project.write(".driftgate/driftgate.db", (SAMPLES / "store.db").read_bytes())


def test_every_row_of_the_store(store):
    database = opened(store)

    def said(entry):
        if not entry.snapshot_id:
            return database.blobs.definition(entry.definition_id).known_failing
        snapshot = database.blobs.snapshot(entry.snapshot_id)
        metrics = {metric.name: metric.value for metric in snapshot.metrics}
        return metrics or (snapshot.nodes[0].value, snapshot.tool_calls[0].args)

    tone, sum_ = {"mentions_a_day": 1, "length": len(KIND)}, {"expression": "2 * 21"}
    assert [
        (v.blessing.kind, v.blessing.reason, {e.case_id: said(e) for e in database.entries(v.id)})
        for v in database.versions()
    ] == [
        ("first", "", {"tone": tone, "größe": (BRIEF, sum_)}),
        ("bless", "the first review", {"tone": tone, "größe": (BRIEF, sum_), "hard": True}),
        ("accept", "friendlier", {"größe": (KIND, sum_)}),
    ]
    first, merge = database.base_runs.of_gate("default")
    assert database.first_parents() == {first.commit: None, MERGED_AS: first.commit}
    assert database.pull_outcomes()[1].merge_commit == merge.commit == MERGED_AS
    for record in first, merge:
        summary, cases = database.base_runs.summary(record.id), database.base_runs.cases(record.id)
        assert (summary.total, summary.passed, summary.metrics["tone/length"]) == (3, 2, len(KIND))
        passed = {case.key.case_id: case.first_try_passed for case in cases}
        assert passed == {"größe": True, "hard": False, "tone": True}


def test_the_fixture_passes_against_the_store_which_takes_a_new_version(project, store):
    before = opened(store).versions()
    outcome = project.run("run", "--replay", SAMPLES / "fixture.json", "--json", expect=0)
    assert verdicts(outcome) == {"größe": "pass", "hard": "known_failure", "tone": "pass"}
    assert (outcome.json["baseline_version"], outcome.json["findings"]) == (ACCEPTED, [])
    added = project.run("bless", expect=0).stdout.strip()
    assert {version.id for version in opened(store).versions()} == {added, *(v.id for v in before)}


def test_every_key_of_the_fixture():
    turns = load_fixture(SAMPLES / "fixture.json")
    assert len(turns) == 5
    written = json.loads((SAMPLES / "fixture.json").read_bytes())
    assert_keeps([json.loads(encode_turn(turn)) for turn in turns], written)


def test_every_key_of_the_bundle():
    bundle = read_bundle(SAMPLES / "bundle.zip")
    parts = {"run": bundle.run, "baselines": bundle.base_state, "settings": bundle.manifest}
    with zipfile.ZipFile(SAMPLES / "bundle.zip") as archive:
        for name, part in parts.items():
            assert_keeps(json.loads(encode(part)), json.loads(archive.read(f"{name}.json")))


def test_the_bundle_reproduces_its_regression(project, store):
    store.unlink()
    project.edit("evals/refunds.yaml", "kind", "brief")
    outcome = project.run("reproduce", SAMPLES / "bundle.zip", "--json", expect=1)
    assert verdicts(outcome) == {"größe": "fail", "hard": "known_failure", "tone": "pass"}
    assert outcome.cases["größe"]["violated_thresholds"] == ["min_similarity: 0.2439 < 0.9"]
