"""What linters cannot know about the workflows that we hand out."""

import shutil
import subprocess

import pytest
import yaml

from tests.support.process import ROOT, sealed_environment

EXAMPLES = ROOT / "examples/github"
BLESSINGS = sorted(path.name for path in EXAMPLES.glob("*-bless.yml"))
WEEKLIES = sorted(path.name for path in EXAMPLES.glob("*-weekly.yml"))
GATES = sorted({path.name for path in EXAMPLES.glob("*.yml")} - {*BLESSINGS, *WEEKLIES})


def load(path):
    return yaml.load(path.read_bytes(), yaml.BaseLoader)  # keeps the key `on` as text


def gate_steps(job):
    return [step for step in job["steps"] if step.get("uses") == "OWNER/driftgate@v1"]


@pytest.mark.parametrize("name", GATES + BLESSINGS)
def test_examples_use_declared_inputs_and_are_listed(name):
    declared = load(ROOT / "action.yml")["inputs"]
    for job in load(EXAMPLES / name)["jobs"].values():
        (step,) = gate_steps(job)
        assert step.get("with", {}).keys() <= declared.keys()
    assert f"]({name})" in (EXAMPLES / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", GATES)
def test_gates_start_alike_and_their_check_is_never_skipped(name):
    workflow, plain = load(EXAMPLES / name), load(EXAMPLES / "driftgate.yml")
    assert "schedule" not in workflow["on"]  # GitHub would disable the required check with it
    for key in ("on", "permissions", "concurrency"):
        assert workflow[key] == plain[key]
    for job in workflow["jobs"].values():
        assert job.get("if") == ("always()" if "needs" in job else None)
        assert job["permissions"]["contents"] == job["permissions"]["actions"] == "read"


@pytest.mark.parametrize(
    ("weekly", "job", "gate"),
    [
        *(("driftgate-weekly.yml", "weekly", f"{n}.yml") for n in ("driftgate", "forks", "shards")),
        *(("monorepo-weekly.yml", n, f"monorepo-{n}.yml") for n in ("billing", "search")),
        ("s3-weekly.yml", "weekly", "s3.yml"),
    ],
)
def test_a_weekly_workflow_grants_all_that_its_gate_asks_for(weekly, job, gate):
    """GitHub refuses to start a called workflow that asks for more than its caller has."""
    granted, called = load(EXAMPLES / weekly)["jobs"][job]["permissions"], load(EXAMPLES / gate)
    assert "workflow_call" in called["on"]
    for each in called["jobs"].values():
        assert all(granted[name] in (level, "write") for name, level in each["permissions"].items())
    assert f"]({weekly})" in (EXAMPLES / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", GATES + BLESSINGS)
def test_every_example_grants_what_the_stand_in_has_found_enough(name):
    """The stand-in's jobs get the permissions of the starter workflows, and of a shard."""
    tested = {
        **load(EXAMPLES / "driftgate-bless.yml")["jobs"],
        "shard": load(EXAMPLES / "shards.yml")["jobs"]["shard"],
    }
    gate = load(EXAMPLES / "driftgate.yml")["jobs"]["driftgate"]
    for job_name, job in load(EXAMPLES / name)["jobs"].items():
        assert job["permissions"].items() >= tested.get(job_name, gate)["permissions"].items()


@pytest.mark.parametrize("name", BLESSINGS)
def test_a_comment_starts_a_job_with_no_code_and_no_secret(name):
    request, bless = load(EXAMPLES / name)["jobs"].values()
    assert request["steps"] == [{"uses": "OWNER/driftgate@v1", "with": {"command": "bless"}}]
    assert bless["if"] == "github.event_name == 'workflow_dispatch'"


@pytest.mark.parametrize("name", BLESSINGS)
def test_a_dispatch_reaches_the_action(name):
    workflow = load(EXAMPLES / name)
    inputs = workflow["on"]["workflow_dispatch"]["inputs"]
    assert list(inputs) == ["pr", "sha", "cases", "reason", "restore"]
    (step,) = gate_steps(workflow["jobs"]["bless"])
    for key in inputs:
        assert step["with"][key] == "${{ inputs." + key + " }}"


def test_a_release_points_the_action_at_its_image_and_changes_nothing_else(tmp_path):
    image = f"ghcr.io/owner/driftgate@sha256:{'0' * 64}"
    manifest = tmp_path / "action.yml"
    shutil.copy(ROOT / "action.yml", manifest)
    subprocess.run(["bash", ROOT / ".github/pin-image", image, manifest], check=True)

    expected = load(ROOT / "action.yml")
    expected["runs"]["image"] = f"docker://{image}"
    expected["inputs"]["image"]["default"] = image
    assert load(manifest) == expected
    by_tag = ["bash", ROOT / ".github/pin-image", "ghcr.io/owner/driftgate:v1", manifest]
    assert subprocess.run(by_tag, capture_output=True).returncode == 1


def test_the_actions_tag_moves_without_pushing_a_workflow(project, tmp_path):
    project.git("init", "--quiet", "--bare", tmp_path / "origin")
    for release in "v1.0.0", "v1.1.0":
        project.write(".github/workflows/ci.yml", release)
        project.write("action.yml", "image: Dockerfile")
        project.commit()
        project.git("config", "remote.origin.url", tmp_path / "origin")
        project.write("action.yml", f"image: {release}")
        command = ["bash", ROOT / ".github/move-tag", release, "v1"]
        subprocess.run(command, cwd=project.path, env=sealed_environment(), check=True)

    project.path = tmp_path / "origin"
    assert project.git("show", "v1:action.yml") == "image: v1.1.0"
    assert project.git("show", "action-v1.0.0:action.yml") == "image: v1.0.0"
    assert ".github" not in project.git("rev-list", "--objects", "--all")


def test_both_actions_have_the_same_inputs_and_outputs():
    container, host = load(ROOT / "action.yml"), load(ROOT / "host/action.yml")

    container["inputs"]["install"]["default"] = ""
    container["inputs"]["image"]["default"] = ""  # a release sets it
    assert (host["inputs"], host["outputs"]) == (container["inputs"], container["outputs"])
