"""A red run names the cause that was seen, all of it, and no other."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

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


def test_other_data_from_a_tools_service_is_blamed_on_its_host(project, model):
    class Rates(BaseHTTPRequestHandler):
        ending = b"."

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.ending)

    with HTTPServer(("127.0.0.1", 0), Rates) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        fetched = f'reply + urllib.request.urlopen("http://{host}").read().decode()'
        bless(project, model, AGENT.replace('reply + "."', fetched))
        Rates.ending = b"?"
        untouched = project.run("run", expect=1).stdout
        project.write("notes.md", "An edit that may or may not matter.")
        edited = project.run("run", expect=1).stdout
        server.shutdown()

    assert f"1 regression follows other data from {host}" in untouched
    assert f"follows a change in the code after the model, or other data from {host}" in edited


def test_a_service_whose_calls_were_not_seen_gets_no_cause(project, model):
    asserts = [{"type": "contains", "value": "30"}]
    model.answer, agent = lambda body: "30 days", f"{model.url}/agent"
    cases = [{"id": "a", "inputs": {"q": "30"}, "asserts": asserts}]
    project.write("evals/s.yaml", json.dumps({"name": "s", "agent": agent, "cases": cases}))
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.answer = lambda body: "14 days"
    assert project.run("run", "--json", expect=1).cases["a"]["cause"] is None
