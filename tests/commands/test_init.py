import json

import pytest
import yaml

from tests.support.process import ROOT

WORKFLOWS = ["driftgate.yml", "driftgate-weekly.yml", "driftgate-bless.yml"]


def test_a_new_repository_goes_green_and_then_notices_a_change(project):
    project.git("init", "--quiet")
    assert "driftgate run" in project.run("init", expect=0).stdout

    assert project.run("run", "--json", expect=0).json["no_baseline"] == 3
    project.run("bless", expect=0)
    assert project.run("run", "--json", "--strict-baseline", expect=0).json["passed"] == 3
    assert ".driftgate" not in project.git("status", "--porcelain")

    project.edit("evals/starter_agent.py", "30 days", "two weeks")
    cases = project.run("run", "--json", expect=1).cases
    assert [name for name, case in cases.items() if case["verdict"] == "fail"] == ["refund"]


def test_it_writes_the_example_workflows(project):
    project.run("init", expect=0)
    for name in WORKFLOWS:
        written = project.path / ".github/workflows" / name
        assert written.read_bytes() == (ROOT / "examples/github" / name).read_bytes()


def test_it_overwrites_nothing(project):
    suite = project.write("evals/starter.yaml", "mine")
    (project.path / "evals/starter_agent.py").symlink_to("elsewhere.py")

    assert project.run("init", expect=0).stdout.splitlines()[:6] == [
        "kept    evals/starter.yaml",
        "kept    evals/starter_agent.py",
        "created .github/workflows/driftgate.yml",
        "created .github/workflows/driftgate-weekly.yml",
        "created .github/workflows/driftgate-bless.yml",
        "created .gitignore",
    ]
    assert suite.read_text() == "mine"
    assert not (project.path / "evals/elsewhere.py").exists()
    assert project.run("init", expect=0).stdout.count("kept    ") == 6


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"", b".driftgate/\n"),
        (b"dist", b"\n.driftgate/\n"),
        (b"dist\r\ncaf\xe9\r\n", b".driftgate/\r\n"),
        (b"# .driftgate/\n", b".driftgate/\n"),
        (b"\xef\xbb\xbf.driftgate/\r\n", b""),
        (b"dist\n/.driftgate\n", b""),
    ],
)
def test_gitignore_keeps_its_rules_and_covers_the_store(project, before, added):
    project.git("init", "--quiet")
    file = project.write(".gitignore", before)
    project.run("init", expect=0)
    assert file.read_bytes() == before + added
    assert project.git("check-ignore", ".driftgate/driftgate.db")


def test_a_file_in_the_way_is_named(project):
    project.write("evals", "not a folder")
    error = project.run("init", expect=2).stderr
    assert "evals: cannot write evals/starter.yaml: File exists" in error


def test_it_warns_below_the_root_of_a_repository(project):
    project.git("init", "--quiet", "..")
    assert "only at the root of the repository" in project.run("init", expect=0).stderr
    project.git("init", "--quiet")
    assert project.run("init", expect=0).stderr == ""


def uses(project):
    texts = ((project.path / ".github/workflows" / name).read_text() for name in WORKFLOWS)
    jobs = (job for text in texts for job in yaml.safe_load(text)["jobs"].values())
    return {job["steps"][-1]["uses"] for job in jobs if "steps" in job}


@pytest.mark.parametrize(
    ("files", "flags", "expected", "said"),
    [
        ({}, [], "OWNER/driftgate@v1", "@v1 with @main"),
        ({}, ["--action", "acme/gate@release/2"], "acme/gate@release/2", "acme/gate/host@"),
        ({}, ["--action", "acme/gate/host@main"], "acme/gate/host@main", "own machine."),
        ({"package.json": "{}"}, [], "OWNER/driftgate/host@v1", "there is a package.json"),
        ({"package.json": "{}"}, ["--container"], "OWNER/driftgate@v1", "in a container"),
        ({"evals/a.yml": "agent: exec://./bot"}, ["--action=a/b@c"], "a/b/host@c", "uses exec://"),
        ({"evals/x/a.yaml": "agent: http://localhost:80"}, [], "OWNER/driftgate/host@v1", "x/a"),
        ({"evals/a.yaml": "# agent: exec://./bot"}, [], "OWNER/driftgate@v1", "in a container"),
    ],
)
def test_the_workflows_name_the_action_that_suits_the_project(
    project, files, flags, expected, said
):
    for name, text in files.items():
        project.write(name, text)

    printed = project.run("init", *flags, expect=0).stdout

    assert uses(project) == {expected} and said in printed
    assert ("replace OWNER" in printed) == expected.startswith("OWNER")


@pytest.mark.parametrize("text", ["acme/gate", "gate@main", "a/b@c\n  run: x", ""])
def test_an_action_that_is_no_reference_is_refused_before_anything_is_written(project, text):
    why = "OWNER/REPO@REF" if text else "it is empty"
    assert why in project.run("init", "--action", text, expect=2).stderr
    assert list(project.path.iterdir()) == []


def test_a_copy_installed_from_github_names_itself(project, tmp_path):
    (record := tmp_path / "packages/driftgate-0.1.0.dist-info").mkdir(parents=True)
    origin = {"url": "https://github.com/acme/gate.git", "vcs_info": {"commit_id": "a" * 40}}
    (record / "direct_url.json").write_text(json.dumps(origin))

    project.run("init", env={"PYTHONPATH": record.parent}, fresh=True, expect=0)

    assert uses(project) == {f"acme/gate@{'a' * 40}"}


def test_it_writes_no_weekly_workflow_for_a_gate_that_cannot_be_called(project):
    project.write(".github/workflows/driftgate.yml", "on: pull_request")

    assert "weekly" not in project.run("init", expect=0).stdout


@pytest.mark.parametrize(
    ("agent", "parameters"),
    [
        ("python://shop.app:answer", "text, *, tenant, verbose=False"),
        ("python://shop.app:answer", "messages, tenant"),
        ("llm://gpt-6-luna", ""),
    ],
)
def test_init_starts_from_an_agent_of_one_s_own(project, model, agent, parameters):
    project.write("shop/app.py", f"def answer({parameters}):\n    return 'Orders take 3 days.'\n")
    project.env |= model.env
    project.run("init", "--agent", agent, expect=0)
    assert [file.name for file in (project.path / "evals").iterdir()] == ["starter.yaml"]
    project.run("run", expect=0)
    project.run("bless", expect=0)


@pytest.mark.parametrize("is_cloned", [False, True])
def test_the_gate_runs_on_pushes_to_the_repositorys_own_base_branches(project, is_cloned):
    project.git("init", "--quiet", "--initial-branch=trunk")
    project.commit()
    project.git("branch", "develop")
    if is_cloned:
        project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
        project.git("checkout", "--quiet", "-b", "add-driftgate")
    project.run("init", expect=0)

    gate = yaml.load(
        (project.path / ".github/workflows/driftgate.yml").read_text(), yaml.BaseLoader
    )
    assert gate["on"]["push"]["branches"] == ["develop", "trunk", "main", "master"]
