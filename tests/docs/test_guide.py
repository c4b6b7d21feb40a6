"""The guide prints what its pages say."""

import re

from tests.support.process import ROOT


def test_a_changed_fact_fails_and_a_rewording_passes(project):
    page = (ROOT / "docs/guide/3-red-check.md").read_text(encoding="utf-8")
    old, new = re.search(r"change `(.+?)` to `(.+?)`", page).groups()
    printed = re.search(r"```text\n(.+?)```", page, re.DOTALL)[1]
    rewording = re.search(r"made the whole answer `(.+?)`", page)[1]

    project.run("init", "--action", "example-org/driftgate@main", expect=0)
    project.run("run", expect=0)
    first = project.run("bless", expect=0).stdout.strip()
    project.edit("evals/starter_agent.py", old, new)
    lines = project.run("run", expect=1).stdout.split("\n")
    assert [line for line in printed.split("\n") if line not in lines] == []

    project.run("bless", "--reason", "the new carrier is slower", expect=0)
    project.run("run", expect=0)
    project.run("baselines", "--restore", first, expect=0)
    project.edit("evals/starter_agent.py", re.search(r"\+ (.+)", printed)[1], rewording)
    project.run("run", expect=0)
