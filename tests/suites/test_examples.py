"""Each example does what its README says, through the real command."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.process import ROOT, sealed_environment


@pytest.fixture
def example(project):
    def copy(name, to=None):
        ignore = shutil.ignore_patterns("__pycache__", ".driftgate")
        shutil.copytree(ROOT / "examples" / name, project.path / (to or name), ignore=ignore)

    return copy


def verdicts(outcome):
    return {case_id: case["verdict"] for case_id, case in outcome.cases.items()}


def failures(outcome):
    return {case_id for case_id, verdict in verdicts(outcome).items() if verdict == "fail"}


def bless_and_pass(project, name, total):
    assert project.run("run", name, "--json", expect=0).json["no_baseline"] == total
    project.run("bless", name, expect=0)
    assert project.run("run", name, "--json", expect=0).json["passed"] == total


def edit_as_the_readme_says(project, name, file, old, new):
    readme = (project.path / name / "README.md").read_text(encoding="utf-8")
    assert f"change `{old}` to `{new}`" in readme
    project.edit(f"{name}/{file}", old, new)


def test_a_shorter_refund_window_turns_the_support_example_red(project, example):
    example("support")
    bless_and_pass(project, "support", 11)
    edit = "REFUND_WINDOW_DAYS = 30", "REFUND_WINDOW_DAYS = 14"
    edit_as_the_readme_says(project, "support", "agent.py", *edit)
    outcome = project.run("run", "support", "--json", expect=1)
    assert failures(outcome) == {"refund-three-weeks", "refund-last-day"}
    shown = project.run("run", "support", expect=1).stdout
    assert "support/tickets.csv:3" in shown
    assert 'expected $.action to be "refund", but it was "decline"' in shown


def test_a_lost_dependency_turns_the_workflow_example_red(project, example):
    example("eval")
    bless_and_pass(project, "eval", 3)
    edit = "depends_on: [change, audience]", "depends_on: [change]"
    edit_as_the_readme_says(project, "eval", "workflow.yaml", *edit)
    outcome = project.run("run", "eval", "--json", expect=1)
    assert verdicts(outcome) == {"new-feature": "fail", "security-fix": "fail", "wording": "pass"}
    assert outcome.cases["new-feature"]["assert_results"][1]["status"] == "failed"
    assert outcome.cases["security-fix"]["violated_thresholds"][0].startswith("min_similarity")


def test_a_forgetful_agent_turns_the_conversation_example_red(project, example):
    example("conversation")
    bless_and_pass(project, "conversation", 3)
    edit_as_the_readme_says(project, "conversation", "agent.py", '" ".join(said)', "said[-1]")
    outcome = project.run("run", "conversation", "--json", expect=1)
    assert failures(outcome) == {"change-of-mind", "cancel-with-fee"}


def test_a_smaller_refund_in_the_same_words_turns_the_service_example_red(project, example):
    name = "examples/service"
    example("service", to=name)
    bless_and_pass(project, name, 3)
    edit_as_the_readme_says(project, name, "app.py", "price + shipping", "price")
    shown = project.run("run", name, expect=1).stdout
    assert "1 of 3 cases regressed" in shown and "state $.refunds.1001: 45 → 40" in shown
    assert not list(project.path.glob("shop-*.db"))


def test_a_needless_source_turns_the_retrieval_example_red(project, example):
    example("retrieval")
    command = "run", "retrieval", "--replay", "retrieval/fixture.json", "--json"
    assert project.run(*command, expect=0).json["no_baseline"] == 3
    edit_as_the_readme_says(project, "retrieval", "agent.py", "ranked[:1]", "ranked[:2]")
    for case in project.run(*command, expect=1).cases.values():
        assert [one["status"] for one in case["assert_results"]] == ["passed", "failed", "passed"]


@contextmanager
def serving(project):
    """The example's service on a free port, with the suite pointed at it."""
    command = [sys.executable, project.path / "http/service.py", "0"]
    usual = "http://127.0.0.1:8765/triage"
    with subprocess.Popen(
        command, env=sealed_environment(), stdout=subprocess.PIPE, text=True
    ) as service:
        try:
            url = service.stdout.readline().strip()
            project.edit("http/suite.yaml", usual, url)
            yield
            project.edit("http/suite.yaml", url, usual)
        finally:
            service.kill()


def test_a_changed_service_turns_the_http_example_red(project, example):
    example("http")
    with serving(project):
        bless_and_pass(project, "http", 4)
    edit = '("twice", "nobody", "data loss")', '("nobody", "data loss")'
    edit_as_the_readme_says(project, "http", "service.py", *edit)
    with serving(project):
        assert failures(project.run("run", "http", "--json", expect=1)) == {"double-charge"}


def test_the_http_example_runs_from_its_fixture(project, example):
    example("http")
    outcome = project.run("run", "http", "--replay", "http/fixture.json", "--json", expect=0)
    assert outcome.json["no_baseline"] == 4
