"""`driftgate bisect` on real repositories."""

import json
import random
import subprocess
import sys

import pytest

RULES = ["Be kind.", "Be brief.", "Refund within 30 days.", "Sign as Sam."]
EDITED = ["Be warm.", "Be very brief.", "Refund within 14 days.", "Sign as Kim."]
ASKS = """\
import json, os, urllib.request

def ask(q):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": q}]}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode(),
        {"content-type": "application/json"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
CODE = """\
from shop.model import ask


def tidy(text):
    return text.strip()


def answer(q):
    return tidy(ask(q))
"""


def write_suite(project, agent, cases=2, **keys):
    asserts = [{"type": "contains", "value": "30 days"}]
    listed = [{"id": f"c{n}", "inputs": {"q": f"q{n}"}, "asserts": asserts} for n in range(cases)]
    suite = {"name": "s", "agent": agent, **keys, "cases": listed}
    project.write("evals/s.yaml", json.dumps(suite, indent=1))


def bless(project):
    project.run("run", expect=0)
    project.run("bless", expect=0)
    return project.commit()  # after the blessing, as people do


@pytest.fixture
def prompted(project, model):
    """A noisy agent whose prompt has four edited lines, of which the third breaks it."""
    dice = random.Random(1)

    def answer(body):
        rate = 0.9 if "30 days" in body["messages"][0]["content"] else 0.1
        return "You have 30 days." if dice.random() < rate else "No refunds."

    model.answer = answer
    agent = {"agent": "llm://gpt-4o-mini", "system_prompt": "file://prompt.md"}
    write_suite(project, agent, cases=6, samples=5)
    project.commit()
    project.write("evals/prompt.md", "\n".join(RULES))
    bless(project)
    project.write("evals/prompt.md", "\n".join(EDITED))
    assert "driftgate bisect" in project.run("run", "--out", "out", expect=1).stdout
    return project


def test_the_guilty_line_of_a_prompt_is_proven_and_the_working_tree_stays(prompted):
    prompted.edit("evals/s.yaml", '"value": "30 days"', '"value": "have 30 days"')
    status = prompted.git("status", "--porcelain", "--ignored"), prompted.git("diff")

    lines = prompted.run("bisect", expect=0).stdout.splitlines()

    assert lines[:3] == [
        "1 of 4 edits breaks 6 cases: evals/prompt.md:3",
        "  - Refund within 30 days.",
        "  + Refund within 14 days.",
    ]
    assert lines[3].startswith("  With it undone, ")
    assert (prompted.git("status", "--porcelain", "--ignored"), prompted.git("diff")) == status


def test_a_budget_that_runs_out_leaves_the_cases_unproven(prompted, model):
    before = len(model.requests)
    said = prompted.run("bisect", "out", "--base", "HEAD", "--max-cost", "0", expect=2).stdout
    assert "the budget of $0 ran out" in said and len(model.requests) == before


def test_a_model_that_got_worse_clears_the_change(prompted, model):
    model.answer = lambda body: "No refunds."
    proof = prompted.run("bisect", "--json", expect=0).json
    assert (proof["culprits"], len(proof["not_the_change"])) == ([], 6)


def test_a_change_that_cannot_be_undone_is_not_cleared(project, model):
    model.answer = lambda body: "30 days" if "30" in body["messages"][0]["content"] else "No."
    agent = {"agent": "llm://gpt-4o-mini", "system_prompt": "file://built.md"}
    write_suite(project, agent)
    project.write(".gitignore", "built.md\n")
    for name in ("source.md", "built.md"):
        project.write(f"evals/{name}", "\n".join(RULES))
    project.commit()
    bless(project)
    for name in ("source.md", "built.md"):
        project.write(f"evals/{name}", "\n".join(EDITED))
    project.edit("evals/s.yaml", '"q0"', '"another"')
    project.run("run", expect=1)

    said = project.run("bisect", expect=2).stdout

    assert "its checks were edited" in said and "may be in a build" in said


def test_code_in_an_editable_install_is_bisected_with_no_call(project, model):
    model.answer = lambda body: " You have 30 days. "
    project.write(".gitignore", ".venv\n__pycache__\n")
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/model.py", ASKS)
    project.write("src/shop/agent.py", CODE)
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.path / ".venv"], check=True
    )
    (packages,) = project.path.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(str(project.path / "src"))
    write_suite(project, "python://shop.agent:answer")
    project.commit()
    bless(project)
    # The guilty hunk runs only with the one that imports `re`, which is not to blame.
    project.edit("src/shop/agent.py", "from shop", "import re\n\nfrom shop")
    project.edit("src/shop/agent.py", "text.strip()", r're.sub(r"\d+ ", "", text)')
    project.edit("src/shop/agent.py", "tidy(ask(q))", "tidy(ask(q)) + '!'")
    project.run("run", expect=1)
    before = len(model.requests)

    proof = project.run("bisect", "--json", expect=0).json

    [culprit] = proof["culprits"]
    assert [(e["path"], e["line"]) for e in culprit["edits"]] == [("src/shop/agent.py", 7)]
    assert (proof["edits"], len(culprit["cases"]), len(model.requests)) == (3, 2, before)


def test_what_cannot_be_bisected_says_what_to_do(project, model):
    def refusal(*flags):
        return project.run("bisect", *flags, expect=2).stderr

    model.answer = lambda body: "30 days"
    write_suite(project, "llm://gpt-4o-mini")
    assert "needs a git repository" in refusal()
    project.commit()
    assert "run `driftgate run` first" in refusal()
    bless(project)
    assert "that run is not red" in refusal()
    model.answer = lambda body: "never"
    project.run("run", expect=1)
    assert "git fetch origin abc123" in refusal("--base", "abc123")
    assert "nothing but cases and their checks has changed" in refusal()
