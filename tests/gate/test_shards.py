import json
import shutil

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import read_bundle
from driftgate.gate.merge import merge
from tests.gate.helpers import scripted, write_suite
from tests.support.model_server import ModelServer
from tests.support.process import Project

SHARDS = ("shard-1", "shard-2", "shard-3")
SCRIPT = "from driftgate import evaluate\n" + "".join(
    f'@evaluate("{name}")\ndef {name}(ev):\n    ev.metric("m", 1, better="higher", tolerance=0.1)\n'
    for name in ("one", "two", "three", "four")
)


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    """A change with something of every kind in it, run whole and in three shards."""
    project = Project(tmp_path_factory.mktemp("sharded"))
    cases = {f"c{number}": {} for number in range(12)}
    settings = {"confirm": 1, "thresholds": {"min_similarity": 0.9}}
    with ModelServer(scripted()) as model:
        project.env.update(model.env)
        write_suite(project, "llm://gpt-4o-mini", cases, **settings)
        project.write("evals/blocks.py", SCRIPT)
        project.write(".gitignore", ".driftgate/\n")
        project.commit()
        project.run("run", expect=0)
        project.run("bless", expect=0)

        del cases["c0"], cases["c1"]
        cases |= {"renamed": {"inputs": {"q": "c1"}}, "new": {}}
        write_suite(project, "llm://gpt-4o-mini", cases, known_failing=["c2", "c3"], **settings)
        project.edit("evals/blocks.py", "0.1", "0.2")
        project.commit()
        for out, shard in ("whole", ()), *((s, ("--shard", f"{s[-1]}/3")) for s in SHARDS):
            model.answer = scripted(
                c1=["right, and more"], c2=["wrong"], c4=["wrong", "right"], c5=["wrong"]
            )
            project.run("run", "--strict-baseline", "--out", out, *shard)
    return project


def results(project, folder):
    return json.loads((project.path / folder / "results.json").read_bytes())


def timeless(run):
    cases = [{**case, "run_id": None, "latency_delta_ms": None} for case in run["cases"]]
    return {**run, "executed_at": None, "cases": cases}


def variant(project, name, source, **context):
    shutil.copytree(project.path / source, project.path / name, dirs_exist_ok=True)
    run = json.loads((project.path / name / "run.json").read_bytes())
    run["context"].update(context)
    project.write(f"{name}/run.json", json.dumps(run))
    return name


def test_merged_shards_equal_the_whole_run_and_can_be_reproduced(sharded):
    whole = timeless(results(sharded, "whole"))
    assert [whole[count] for count in ("failed", "no_baseline", "known_failure")] == [2, 1, 1]
    assert whole["removed"] == [{"suite": "s", "case_id": "c0"}]

    merged = sharded.run("merge", *reversed(SHARDS), "--json", "--out", "merged", expect=1)

    assert timeless(merged.json) == whole
    again = timeless(sharded.run("reproduce", "merged", "--json", expect=1).json)
    assert again.pop("spending")["replayed"] == whole.pop("spending")["made"]
    assert again == whole


def test_a_shard_answers_for_its_own_cases_alone(sharded):
    runs = [results(sharded, shard) for shard in SHARDS]
    assert sum(run["total"] for run in runs) == results(sharded, "whole")["total"]
    for run in runs:
        assert run["removed"] == []
        assert (run["verdict"] == "fail") == bool(run["failed"] or run["no_baseline"])


def test_a_wrong_set_of_shards_is_refused_by_name_and_nothing_is_kept(sharded):
    foreign = variant(sharded, "foreign", "shard-2", commit="f" * 40)
    stored = {file: file.read_bytes() for file in (sharded.path / ".driftgate").iterdir()}

    for folders, message in {
        ("shard-1", "shard-3"): "a shard is missing: 2/3",
        (*SHARDS, "shard-3"): "shard 3/3 is given twice",
        ("shard-1", foreign, "shard-3"): "shard 2/3 (foreign) belongs to another run",
    }.items():
        run = sharded.run("merge", *folders, "--json", expect=2).json
        assert message in run["findings"][0]["message"]
        assert (run["verdict"], run["cases"], run["removed"]) == ("error", [], [])

    assert {file: file.read_bytes() for file in stored} == stored


def test_the_last_attempt_of_a_shard_counts_and_hides_no_stranger(sharded):
    def merged(*folders):
        return merge([(name, read_bundle(sharded.path / name)) for name in folders]).run

    rerun = variant(sharded, "rerun", "shard-2", attempt=2)
    first_id = results(sharded, "shard-2")["cases"][0]["run_id"]
    sharded.edit("rerun/run.json", first_id, "run_of_attempt_2")

    run_ids = {case.run_id for case in merged(rerun, *SHARDS).cases}

    assert run_ids & {first_id, "run_of_attempt_2"} == {"run_of_attempt_2"}
    foreign = variant(sharded, "foreign", "shard-2", commit="f" * 40)
    half = variant(sharded, "half", "shard-2", shard={"index": 2, "count": 2})
    for stranger, message in {
        foreign: r"shard 2/3 \(foreign\) .* its commit differs",
        half: r"shard 2/2 \(half\) .* its number of shards differs",
        "whole": "whole is a whole run, not a shard",
    }.items():
        with pytest.raises(NoVerdict, match=message):
            merged("shard-1", stranger, rerun, "shard-3")


def test_an_empty_shard_is_fine_and_one_that_could_not_run_is_not(project, model):
    model.answer = scripted()
    write_suite(project, model.url, {"only": {}})
    for index in 1, 2:
        project.run("run", "--shard", f"{index}/2", "--out", f"shard-{index}", expect=0)
    assert project.run("merge", *SHARDS[:2], "--json", expect=0).json["total"] == 1

    project.run("run", "nowhere", "--shard", "2/2", "--out", "shard-2", expect=2)
    refused = project.run("merge", *SHARDS[:2], expect=2)
    assert "shard 2/2 (shard-2) could not run" in refused.output
    assert "nowhere" in refused.output


def test_shards_notice_a_recorded_call_that_is_no_longer_made(project):
    suite = "name: s\nagent: llm://gpt-4o-mini\ncases:\n- {id: a, inputs: {q: a}}\n"
    project.write("evals/s.yaml", suite + "- {id: b, inputs: {q: b}}")
    with ModelServer() as model:
        project.run("run", "--record", "calls.json", env=model.env, expect=0)
    project.write("evals/s.yaml", suite)

    for index in 1, 2:
        project.run("run", "--replay", "calls.json", "--shard", f"{index}/2", "--out", index)
    merged = project.run("merge", 1, 2, "--json", expect=1)

    kinds = [finding["kind"] for finding in merged.json["findings"]]
    assert kinds.count("llm_replay_unconsumed") == 1
