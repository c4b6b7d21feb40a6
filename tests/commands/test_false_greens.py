"""Ways in which a broken agent, or a slip of the hand, could go unnoticed."""

import json

from tests.support.model_server import ModelServer, Reply

APOLOGISING_AGENT = """\
import json, os, urllib.request

def answer(q):
    body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": q}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    try:
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    except Exception:
        return "Sorry"
"""


def write_suite(project, agent, *ids, asserts=({"type": "not_contains", "value": "café"},)):
    cases = [{"id": id, "inputs": {"q": id}, "asserts": list(asserts)} for id in ids]
    project.write("evals/s.yaml", json.dumps({"name": "s", "agent": agent, "cases": cases}))


def messages(outcome):
    return "\n".join(finding["message"] for finding in outcome.json["findings"])


def test_a_redirect_or_another_encoding_is_no_answer(project):
    replies = {
        "moved": Reply(status=302, headers={"Location": "/login"}),
        "latin": Reply(body="café".encode("latin-1")),
    }
    with ModelServer(lambda body: replies[body["q"]]) as service:
        write_suite(project, f"{service.url}/answer", *replies)
        cases = project.run("run", "--json", expect=1).cases

    assert "HTTP 302" in cases["moved"]["error"] and "not UTF-8" in cases["latin"]["error"]
    assert len(service.seen) == 2


def test_an_outage_that_the_agent_catches_is_not_a_pass(project):
    project.write("evals/agent.py", APOLOGISING_AGENT)
    write_suite(project, "python://agent:answer", "503", "400")
    project.write(
        "evals/script.py",
        "from agent import answer\nfrom driftgate import evaluate\n"
        "@evaluate('block')\ndef block(ev):\n    assert answer('503')\n",
    )

    def refuse(body):
        return Reply(status=int(body["messages"][0]["content"]), headers={"retry-after": 0})

    with ModelServer(refuse) as model:
        outcome = project.run("run", "--json", env=model.env, expect=1)

    assert "a model call failed" in outcome.cases["503"]["error"]
    assert (outcome.json["failed"], outcome.cases["400"]["verdict"]) == (3, "fail")
    assert "a model call failed" in outcome.cases["block"]["error"]
    assert "every model call was refused" in outcome.cases["400"]["error"]


def test_text_in_a_structure_is_searched_as_it_was_written(project):
    project.write("evals/agent.py", """def answer(q): return {"reply": ['He said "no"\\nto it']}""")
    asserts = [{"type": kind, "value": '"no"\nto'} for kind in ("contains", "not_contains")]
    write_suite(project, "python://agent:answer", "a", asserts=asserts)

    results = project.run("run", "--json", expect=1).cases["a"]["assert_results"]

    assert [result["status"] for result in results] == ["passed", "failed"]


def test_an_unchecked_change_a_silent_metric_and_a_returned_false_are_named(project):
    project.write("evals/agent.py", "def answer(q): return 'fine'")
    write_suite(project, "python://agent:answer", "a", asserts=())
    project.write(
        "evals/script.py",
        "from driftgate import evaluate\n"
        "@evaluate('rows')\ndef rows(ev):\n    for row in 'xy':\n        with ev.case(row):\n"
        "            if row in 'xy':\n                ev.metric('correct', row == 'x')\n"
        "@evaluate('returns')\ndef returns(ev):\n    return 1 == 1\n",
    )
    project.run("run", expect=0)
    project.run("bless", expect=0)
    project.edit("evals/agent.py", "fine", "garbage")
    project.edit("evals/script.py", "if row in 'xy'", "if row in 'x'")
    project.edit("evals/script.py", "1 == 1", "1 == 2")

    outcome = project.run("run", "--json", expect=1)

    assert "no assert or threshold checks it: a" in messages(outcome)
    assert "metric correct is no longer reported by y" in messages(outcome)
    assert "returned False" in outcome.cases["returns"]["error"]


def test_recording_keeps_other_cases_and_other_files(project):
    write_suite(project, "llm://gpt-4o-mini", "a", "b")
    suite = (project.path / "evals/s.yaml").read_bytes()
    with ModelServer() as model:
        project.run("run", "--record", "calls.json", env=model.env, expect=0)
        model.answer = lambda body: "café"
        project.run("run", "--case", "a", "--record", "calls.json", env=model.env, expect=1)
        refused = project.run("run", "--record", "evals/s.yaml", env=model.env, expect=2)

    assert "no fixture" in refused.output and len(model.requests) == 3
    assert (project.path / "evals/s.yaml").read_bytes() == suite
    cases = project.run("run", "--replay", "calls.json", "--json", expect=1).cases
    assert [case["verdict"] for case in cases.values()] == ["fail", "no_baseline"]


def test_runs_of_another_tree_are_not_taken_for_this_one(project):
    write_suite(project, "local://echo", "a", "b")
    project.commit()
    project.run("run", expect=0)
    project.git("switch", "--quiet", "--create", "other")
    assert "the latest run was on main" in project.run("bless", expect=0).stderr

    project.run("run", "--shard", "1/2", "--out", "one", expect=0)
    project.write("prompt.txt", "new")
    project.run("run", "--shard", "2/2", "--out", "two", expect=0)
    assert "uncommitted work differs" in project.run("merge", "one", "two", expect=2).output


def test_what_was_not_seen_is_neither_free_nor_free_of_tool_calls(project):
    uncounted = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    with ModelServer(lambda body: Reply(body=json.dumps(uncounted).encode())) as model:
        priced = {"config": {"price": {"input": 1, "output": 1}}, "assertions": [{"cost_max": 1}]}
        nodes = {
            "model": {"agent": "llm://gpt-4o-mini", "outputs": ["x"], **priced},
            "service": {"agent": f"{model.url}/answer", "outputs": ["x"]},
        }
        project.write("flow.yaml", json.dumps({"name": "flow", "nodes": nodes}))
        never = {"type": "tool_called", "name": "refund", "times": 0, "node": "service"}
        suite = {
            "name": "s",
            "workflow": "../flow.yaml",
            "cases": [{"id": "a", "asserts": [never]}],
        }
        project.write("evals/s.yaml", json.dumps(suite))
        results = project.run("run", "--json", env=model.env, expect=1).cases["a"]["assert_results"]

    statuses = {result["type"]: result["status"] for result in results}
    assert statuses == {"tool_called": "error", "node_assertion": "error"}


def test_a_run_that_cannot_start_leaves_no_pass_behind(project):
    write_suite(project, "local://echo", "a")
    project.commit()
    project.run("run", "--out", "out", expect=0)
    project.write(".git/index", "damaged")

    assert "`git status` fails" in project.run("run", "--out", "out", expect=2).output
    assert not (project.path / "out/results.json").exists()
