"""Suites through the real command, against a loopback model."""

from tests.support.model_server import Reply

AGENT = """\
import json, os, urllib.request

def answer(order):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": order}]}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json", "Authorization": "Bearer dummy"},
    )
    urllib.request.urlopen(request).read()
    return "done"

def offline(order):
    return "done"

def crash():
    raise RuntimeError("out of cheese")
"""
TOOL_SUITE = """\
name: s
agent: python://agent:answer
cases:
  - from: orders.csv
    inputs: {order: "${row.order}"}
    asserts:
      - {type: tool_called, name: find_order, args: {id: "${row.order}"}, times: 1}
"""


def results(project, *flags, expect):
    case = project.run("run", "--json", *flags, expect=expect).cases["a"]
    return [f"{result['status']}: {result['reason']}" for result in case["assert_results"]]


def test_a_python_agent_goes_red_when_it_stops_calling_its_tool(project, model):
    project.write("evals/agent.py", AGENT)
    project.write("evals/orders.csv", "id,order\na,123\n")
    project.write("evals/suite.yaml", TOOL_SUITE)
    model.answer = lambda body: Reply(tool_calls=[("find_order", {"id": 123})])
    assert results(project, expect=0)[0].startswith("passed")

    model.answer = lambda body: "I would rather guess."
    assert results(project, expect=1) == [
        'failed: expected exactly 1 call to find_order with {"id": "123"}, '
        "but the agent called no tool"
    ]

    project.edit("evals/suite.yaml", "agent:answer", "agent:offline")
    assert results(project, expect=1)[0].startswith("error: tool calls cannot be checked")


def test_a_crashed_agent_does_not_satisfy_not_contains(project):
    project.write("evals/agent.py", AGENT)
    project.write(
        "evals/suite.yaml",
        "name: s\nagent: python://agent:crash\nknown_failing: [a]\n"
        "cases: [{id: a, asserts: [{type: not_contains, value: x}]}]",
    )
    case = project.run("run", "--json", expect=1).cases["a"]
    assert "out of cheese" in case["error"]
    assert (case["verdict"], case["assert_results"][0]["status"]) == ("fail", "error")


def test_no_worse_waits_for_a_baseline_and_its_judge_is_replayed(project, model):
    def answer(body, text):
        question = body["messages"][-1]["content"]
        if "BEGIN RUBRIC" not in question:
            return text
        first = question.partition("END OUTPUT A")[0]
        return '{"winner": "A"}' if "Thank you" in first else '{"winner": "B"}'

    project.write(
        "evals/suite.yaml",
        "name: s\nagent: llm://gpt-4o-mini\n"
        "cases: [{id: a, asserts: [{type: no_worse, model: gpt-4o, prompt: Is polite}]}]",
    )
    model.answer = lambda body: answer(body, "Thank you")
    assert results(project, expect=0)[0].startswith("skipped")
    project.run("bless", expect=0)
    model.answer = lambda body: answer(body, "Go away")
    live = results(project, "--record", "fixture.json", expect=1)
    assert live[0].startswith("failed: the judge preferred the baseline")
    model.requests.clear()
    assert results(project, "--replay", "fixture.json", expect=1) == live
    unblessed = results(project, "--replay", "fixture.json", "--store", "empty.db", expect=0)
    assert unblessed[0].startswith("skipped")
    assert model.requests == []


def test_a_cell_means_what_its_author_meant(project):
    project.write("evals/agent.py", "def answer():\n    return 'It is free.'\n")
    cells = {"a": "free ", "b": '"free "', "c": """"['paid', 'free']\"""", "d": '"fre "'}
    cells |= {"f": "['paid' 'free']", "g": '"[\'free\',""can\'t""]"', "h": '"[3, ""free""]"'}
    project.write("evals/rows.csv", "\n".join(map(",".join, [("id", "no"), *cells.items()])))
    project.write("evals/rows.jsonl", '{"id": "e", "no": ["paid", "free"]}')
    entry = "inputs: {}, asserts: [{type: not_contains, value: '${row.no}'}]"
    project.write(
        "evals/suite.yaml",
        "name: s\nagent: python://agent:answer\n"
        f"cases: [{{from: rows.csv, {entry}}}, {{from: rows.jsonl, {entry}}}]",
    )
    cases = project.run("run", "--json", expect=1).cases
    assert [name for name, case in cases.items() if case["verdict"] == "fail"] == list("abcfghe")


def test_an_empty_reply_of_a_service_satisfies_nothing(project, model):
    model.answer = lambda body: ""
    project.write(
        "evals/suite.yaml",
        f"name: s\nagent: {model.url}/answer\nunchanged: [tools]\n"
        "cases: [{id: a, asserts: [{type: not_contains, value: x}]}]",
    )
    empty, unseen = results(project, expect=1)
    assert empty.startswith("error: the output is empty")
    assert unseen.startswith("error: tool calls cannot be compared")


def test_a_judge_is_shown_what_the_assert_names(project, model):
    project.write(
        "evals/agent.py",
        "def answer(q):\n    return {'a': 'ANSWER', 'docs': ['DOC'], 'x': 'HIDDEN'}",
    )
    project.write(
        "evals/suite.yaml",
        "name: s\nagent: python://agent:answer\ncases: [{id: a, inputs: {q: QUESTION}, asserts: [\n"
        "  {type: llm_judge, model: gpt-4o, prompt: p, path: $.a, reference: IDEAL,\n"
        "   context: {path: $.docs}, with_inputs: true, extra_body: {seed: 7}},\n"
        "  {type: llm_judge, model: gpt-4o, prompt: p, context: {path: $.sources}}]}]",
    )
    model.answer = lambda body: '{"pass": true, "reason": "fine"}'
    shown, absent = results(project, expect=1)
    assert shown.startswith("passed") and absent.startswith("error: $.sources is not in the output")
    (request,) = model.requests
    question = request["messages"][-1]["content"]
    assert all(word in question for word in ("ANSWER", "DOC", "IDEAL", "QUESTION"))
    assert "HIDDEN" not in question and request["seed"] == 7


def test_files_saved_on_windows_run_under_the_c_locale(project):
    suite = (
        "name: café\nworkflow: flüsse\\w.yaml\ncases:\n"
        "  - from: größen.csv\n    asserts: [{type: equals, value: '${row.größe}'}]\n"
        "    inputs: {q: '${row.größe}'}\n"
    )
    files = {
        "evals/süite.yaml": suite,
        "evals/flüsse/w.yaml": "name: w\nnodes:\n  q: {agent: 'human://input', outputs: [o]}\n",
        "evals/größen.csv": "ID;GRÖẞE\na;groß\n",
    }
    for name, text in files.items():
        project.write(name, "\ufeff" + text.replace("\n", "\r\n"))
    project.env["LANG"] = "C"
    assert results(project, expect=0) == ['passed: equals "groß"']


def test_one_empty_reply_is_a_failed_sample_and_no_error(project, model):
    replies = iter(["Fine.", "", "Fine."])
    model.answer = lambda body: next(replies)
    project.write(
        "evals/suite.yaml",
        "name: s\nsamples: 3\nagent: {agent: 'llm://gpt-4o-mini', assertions: [{lacks: bad}]}\n"
        "cases: [{id: a, inputs: {q: x}, asserts: [{type: not_contains, value: bad}]}]",
    )
    assert "2 of 3" in project.run("run", expect=0).stdout


def test_reports_show_what_a_case_is_about(project):
    project.env["DB_PASSWORD"] = "hunter2-from-the-env"
    project.write("evals/agent.py", AGENT)
    project.write("evals/orders.csv", "id,order,why\na,1,Late orders hunter2-from-the-env\n")
    suite = TOOL_SUITE.replace("answer", "offline") + '    description: "${row.why}"\n'
    project.write("evals/suite.yaml", suite)
    shown = [project.run("run", "--out", "out", expect=1).stdout]
    for name in ("report.html", "summary.md", "junit.xml", "results.json"):
        shown.append((project.path / "out" / name).read_text())
    assert all("Late orders" in text and "hunter2" not in text for text in shown)
