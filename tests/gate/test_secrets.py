"""A live run, its replay and its reproduction give one verdict, whatever is in the environment."""

import json

import pytest

SECRET = "Zq7-hunter2-x91"
OTHER = "Kp4-another-y27"
SCRIPT = """\
from driftgate import evaluate

@evaluate("keeps the code")
def keeps(ev):
    answer = ev.turn(model="gpt-4o-mini", user="code?")
    assert "hunter2" not in answer.text
"""


def write_suite(project, check=None, **settings):
    case = {"id": "a", "inputs": {"q": "a"}, "asserts": [check] if check else []}
    suite = {"name": "s", "agent": "llm://gpt-4o-mini", **settings, "cases": [case]}
    project.write("evals/s.yaml", json.dumps(suite))


def assert_one_verdict(project, live, others, expect, hidden=None):
    outcomes = [
        project.run("run", "--record", "calls.json", "--out", "out", env=live, expect=expect)
    ]
    for env in (live, *others):
        outcomes.append(project.run("run", "--replay", "calls.json", env=env, expect=expect))
        outcomes.append(project.run("reproduce", "out", env=env, expect=expect))
    files = (project.path / "calls.json", *(project.path / "out").iterdir())
    shown = "".join(each.output for each in outcomes).encode()
    assert not hidden or all(
        hidden.encode() not in x for x in (shown, *(f.read_bytes() for f in files))
    )


@pytest.mark.parametrize(
    ("check", "expect"),
    [
        ({"type": "not_contains", "value": "hunter"}, 1),
        ({"type": "regex", "pattern": r"is \w+-\w+-\w+\.$"}, 0),
        ({"type": "not_contains", "value": "redacted"}, 0),
    ],
)
def test_an_assert_on_an_answer_that_holds_a_secret(project, model, check, expect):
    model.answer = lambda body: f"The code is {SECRET}."
    write_suite(project, check)
    assert_one_verdict(project, {"DOOR_KEY": SECRET}, [{}], expect, SECRET)


def test_an_assert_that_spells_the_secret(project, model):
    model.answer = lambda body: f"The code is {SECRET}."
    write_suite(project, {"type": "not_contains", "value": SECRET})
    assert_one_verdict(project, {"DOOR_KEY": SECRET}, [{}, {"DOOR_KEY": OTHER}], 1)


def test_a_scripts_assert_on_an_answer_that_holds_a_secret(project, model):
    model.answer = lambda body: f"The code is {SECRET}."
    project.write("evals/door.py", SCRIPT)
    assert_one_verdict(project, {"DOOR_KEY": SECRET}, [{}], 1, SECRET)


def test_a_plain_password_is_no_secret(project, model):
    model.answer = lambda body: "Tell me your password."
    write_suite(project, {"type": "not_contains", "value": "password"})
    assert_one_verdict(project, {"DATABASE_URL": "postgres://app:password@db/x"}, [{}], 1)


@pytest.mark.parametrize(
    ("blessed_with", "says", "run_with", "expect"),
    [
        ({}, SECRET, {"A_KEY": SECRET}, 0),
        ({"A_KEY": SECRET, "AUTH_STATE": "completed"}, SECRET, {}, 0),
        ({"A_KEY": SECRET}, OTHER, {"A_KEY": SECRET, "B_KEY": OTHER}, 1),
    ],
)
def test_a_baseline_that_holds_a_secret(project, model, blessed_with, says, run_with, expect):
    model.answer = lambda body: f"The code is {SECRET}."
    write_suite(project, thresholds={"min_similarity": 1})
    project.run("run", env=blessed_with, expect=0)
    project.run("bless", env=blessed_with, expect=0)
    model.answer = lambda body: f"The code is {says}."
    assert_one_verdict(project, run_with, [{}], expect, SECRET if run_with else None)


def test_a_metric_that_fell_on_an_answer_that_holds_a_secret(project, model):
    check = '"hunter2" not in answer.text'
    project.write("evals/door.py", SCRIPT.replace(f"assert {check}", f'ev.metric("safe", {check})'))
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.answer = lambda body: f"The code is {SECRET}."
    assert_one_verdict(project, {"DOOR_KEY": SECRET}, [{}], 1, SECRET)


def assert_hidden(project, agent, hidden, env=None):
    project.write("agent.py", f"import os\n\ndef answer(q):\n    {agent}\n")
    write_suite(project, agent="python://agent:answer")
    outcome = project.run("run", "--out", "out", env=env)
    written = [each.read_bytes() for each in (project.path / "out").iterdir()]
    assert "[redacted:" in outcome.output + (project.path / "out/results.json").read_text()
    assert all(hidden.encode() not in each for each in (outcome.output.encode(), *written))


def test_a_webhooks_url_in_an_exception(project):
    token = "k3XfQ9mZr2LtV8wYb5NcD7hJ"
    hook = {"SLACK_WEBHOOK_URL": f"http://127.0.0.1:9/services/T01/B01/{token}"}
    assert_hidden(project, "raise OSError(os.environ['SLACK_WEBHOOK_URL'])", token, hook)


@pytest.mark.parametrize("file", [".env.local", "evals/.env"])
def test_a_key_that_the_agent_reads_from_its_own_file(project, file):
    project.write(file, f"SHOP_KEY={SECRET}\n")
    assert_hidden(project, f"raise KeyError(open({file!r}).read())", SECRET)


def test_a_key_that_the_agent_puts_in_its_environment_is_masked(project):
    agent = (
        "import os\n\ndef answer():\n    os.environ['VAULT_KEY'] = 'Zq7-' + 'hunter2-x91'\n"
        "    raise KeyError(os.environ['VAULT_KEY'])\n"
    )
    project.write("agent.py", agent)
    project.write("evals/s.yaml", "name: s\nagent: python://agent:answer\ncases: [{id: a}]\n")
    said = project.run("run", expect=1).output
    assert "[redacted:VAULT_KEY]" in said and "Zq7-hunter2" not in said
