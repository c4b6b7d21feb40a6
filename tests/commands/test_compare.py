"""`driftgate compare A B`."""

from tests.support.model_server import Reply, in_turn

AGENT = """\
import os

def answer(n):
    return "wrong" if int(n) in range(*map(int, os.environ["WRONG"].split())) else "right"
"""
SUITE = """\
name: sums
agent: python://agent:answer
cases:
  - from: rows.csv
    inputs: {n: "${row.n}"}
    asserts: [{type: contains, value: right}]
"""


def test_it_exits_1_only_when_b_is_worse_by_more_than_chance(project):
    project.write("evals/agent.py", AGENT)
    project.write("evals/suite.yaml", SUITE)
    project.write("evals/rows.csv", "id,n\n" + "".join(f"row{n},{n}\n" for n in range(40)))
    for name, wrong in ("good", 2), ("similar", "1 4"), ("bad", 25):
        project.run("run", "--out", name, env={"WRONG": wrong}, expect=1)

    project.run("compare", "good", "similar", expect=0)
    project.run("compare", "bad", "good", expect=0)
    worse = project.run("compare", "good", "bad", "--report", "pages/both.html", expect=1)

    assert "95% → 38%" in worse.stdout
    assert "row10" in (project.path / "pages/both.html").read_text(encoding="utf-8")
    assert "row24" in project.run("compare", "good", "bad", "--json", expect=1).stdout

    failed = project.run("compare", "good", "missing", "--report", "pages/both.html", expect=2)
    assert "missing: cannot read the bundle" in failed.stderr
    assert "row10" not in (project.path / "pages/both.html").read_text(encoding="utf-8")


def test_a_rejected_call_leaves_the_cost_known_and_the_models_are_named(project, model):
    suite = "name: s\nagent: {{agent: llm://{}, prompt: Hi}}\nsamples: 3\ncases: [{{id: a}}]\n"
    project.env = model.env
    for name in "gpt-4o", "gpt-4o-mini":
        project.write("evals/s.yaml", suite.format(name))
        project.run("run", "--out", name, "--parallel", 1)
        model.answer = in_turn(Reply(status=400), "Hello")
    compared = project.run("compare", "gpt-4o", "gpt-4o-mini", "--json").json
    a, b = compared["a"], compared["b"]
    assert (a["models"], b["models"], b["crashed"]) == (["gpt-4o"], ["gpt-4o-mini"], 1)
    assert a["cost"] > b["cost"] > 0
