"""A red run names the cause that was seen, all of it, and no other."""

import json

import pytest

AGENT = """\
import json, os, pathlib, urllib.request

def answer(q):
    prompt = pathlib.Path("prompt.md").read_text()
    body = {"model": "gpt-4o-mini", "messages": [
        {"role": "system", "content": prompt}, {"role": "user", "content": q}]}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode(),
        {"content-type": "application/json"})
    reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    return reply + "."
"""
PROMPT = "You are a helpfull clerk at a shop.\nKeep it short.\nRefund any order within 30 days.\n"


def bless(project, model, agent=AGENT, **keys):
    model.answer = lambda body: "30 days" if "30" in json.dumps(body["messages"]) else "14 days"
    asserts = [{"type": "equals", "value": "30 days."}]
    cases = [{"id": "a", "inputs": {"q": "How long?"}, "asserts": asserts}]
    suite = {"name": "s", "agent": "python://agent:answer", "cases": cases, **keys}
    project.write("evals/s.yaml", json.dumps(suite))
    project.write("agent.py", agent)
    project.write("prompt.md", PROMPT)
    project.commit()
    project.run("run", expect=0)
    project.run("bless", expect=0)


def test_both_edits_of_a_prompt_are_named(project, model):
    bless(project, model)
    project.write("prompt.md", PROMPT.replace("helpfull", "helpful").replace("30", "14"))
    assert "2 changes in prompt.md:1, prompt.md:3" in project.run("run", expect=1).stdout


@pytest.mark.parametrize("keys", [{}, {"samples": 5}])
def test_a_typo_that_changed_no_answer_is_not_blamed_for_the_code(project, model, keys):
    bless(project, model, **keys)
    project.edit("prompt.md", "helpfull", "helpful")
    project.edit("agent.py", 'reply + "."', "reply[:1]")
    assert project.run("run", "--json", expect=1).cases["a"]["cause"]["kind"] == "code"
