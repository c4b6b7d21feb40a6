import shutil

import pytest

from tests.support.process import ROOT


@pytest.fixture
def example(project):
    def copy(name):
        shutil.copytree(ROOT / "examples/scripts" / name, project.path, dirs_exist_ok=True)
        project.env = {"OPENAI_API_KEY": None, "ANTHROPIC_API_KEY": None}
        return project

    return copy


def replay(project, *flags, expect=0):
    return project.run("evaluate", "--replay", "fixture.json", *flags, expect=expect)


def test_the_corpus_replays_until_a_word_changes(example):
    project = example("corpus")
    correct = replay(project).json["metrics"][0]
    assert (correct["name"], correct["true"], correct["count"]) == ("correct", 5, 6)
    project.edit("refunds.py", "one word", "one label")
    text = replay(project, "--format", "text", expect=1).stdout
    assert "llm_replay_mismatch" in text and "one word" in text and "one label" in text
    assert "driftgate evaluate . --record fixture.json" in text


def test_the_judge_replays(example):
    means = {each["name"]: each["mean"] for each in replay(example("judge")).json["metrics"]}
    assert means["score"] == 5 and means["judge_cost"] > 0


def test_the_sdk_agent_replays(example):
    cases = replay(example("tool_agent")).json["cases"]
    assert [(case["llm"]["turns"], case["llm"]["tool_calls"]) for case in cases] == [(2, 1)] * 2


def test_the_gate_reads_the_same_fixture_and_sees_a_metric_fall(example):
    project = example("corpus")
    gate = ("run", "refunds.py", "--replay", "fixture.json")
    project.run(*gate, expect=0)
    project.run("bless", "refunds.py", expect=0)
    project.edit("refund_cases.jsonl", 'parcel?", "expected": "other"', 'parcel?", "expected": "x"')
    fallen = project.run(*gate, expect=1).stdout
    assert "correct" in fallen and "tracking" in fallen
    project.run(*gate, "--regression-threshold", 0.2, expect=0)
