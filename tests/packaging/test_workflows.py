"""What linters cannot know about the workflows that we hand out."""

import shutil
import subprocess

import pytest
import yaml

from tests.support.process import ROOT

EXAMPLES = ROOT / "examples/github"
BLESSINGS = sorted(path.name for path in EXAMPLES.glob("*-bless.yml"))
GATES = sorted(path.name for path in EXAMPLES.glob("*.yml") if path.name not in BLESSINGS)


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
    for key in ("on", "permissions", "concurrency"):
        assert workflow[key] == plain[key]
    for job in workflow["jobs"].values():
        assert job.get("if") == ("always()" if "needs" in job else None)
        assert job["permissions"]["contents"] == job["permissions"]["actions"] == "read"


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
    image = "ghcr.io/owner/driftgate:v0.1.0"
    manifest = tmp_path / "action.yml"
    shutil.copy(ROOT / "action.yml", manifest)
    subprocess.run(["bash", ROOT / ".github/pin-image", image, manifest], check=True)

    expected = load(ROOT / "action.yml")
    expected["runs"]["image"] = f"docker://{image}"
    expected["inputs"]["image"]["default"] = image
    assert load(manifest) == expected
