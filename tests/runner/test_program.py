"""`exec://`, with real programs."""

import json
import shutil
import sys

import pytest

from tests.runner.shorthand import calls, values
from tests.support.model_server import in_turn
from tests.support.process import ROOT

PYTHON = f"exec://{sys.executable} -S"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat", {"q": "né; $(touch x)", "n": [1, False]}),
        ("echo 'two  words' $HOME * ;", "two  words $HOME * ;"),
        ("echo 42", "42"),
        (r"printf '\357\273\277[1]\r\n'", [1]),
    ],
)
def test_inputs_go_to_stdin_and_stdout_is_the_output(flow, command, output):
    run = flow.agent(f"exec://{command}", {"q": "né; $(touch x)", "n": [1, False]})
    assert (values(run), run.cost) == ({"agent": output}, None)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sh -c 'echo fine; echo no stock >&2; exit 3'", "sh exited with code 3: no stock"),
        ("sh -c 'kill -9 $$'", "signal 9"),
        ("not-installed", "cannot start not-installed: No such file"),
        ("yes", "limit of 10 MB"),
        (r"printf '\377'", "not UTF-8"),
    ],
)
def test_a_program_that_fails_is_an_error(flow, command, said):
    assert said in flow.agent(f"exec://{command}", {"unread": "x" * 200_000}).error.message


def test_children_end_with_the_program_or_its_time(flow, eventually, is_gone):
    left_behind = values(flow.agent("exec://sh -c 'sleep 600 & echo $!'"))["agent"]
    eventually(lambda: is_gone(left_behind))
    run = flow.agent("exec://sh -c 'sleep 600 & echo $! >&2; wait'", timeout_s=1)
    assert "timed out" in run.error.message
    eventually(lambda: is_gone(run.log))


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("OPENAI_BASE_URL", "/chat/completions"),
        ("AZURE_OPENAI_ENDPOINT", "/openai/deployments/gpt-4o/chat/completions?api-version=1"),
        ("MY_LLM", "/chat/completions"),
        ("MY_SERVER", "/v1/chat/completions"),
        ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/gemini-2.5-flash:generateContent"),
    ],
)
def test_a_programs_model_calls_pass_the_gateway(flow, model, variable, path):
    flow.environment.update(model.cloud_env, MY_LLM=f"{model.url}/v1", MY_SERVER=model.url)
    body = json.dumps({"model": "gpt-4o", "messages": [], "contents": []})
    flow.write(
        "agent.py",
        f"""
        import os
        from urllib.request import Request, urlopen
        url = os.environ["{variable}"] + "{path}"
        print(urlopen(Request(url, b'{body}', {{"Content-Type": "application/json"}})).status)
        """,
    )
    model.answer = in_turn(calls("find_order", id=7))
    run = flow.agent(f"{PYTHON} agent.py")
    assert [(call.name, call.args) for call in run.tool_calls] == [("find_order", {"id": 7})]
    assert run.cost > 0


def test_a_program_with_a_variable_of_its_own_replays_and_its_tool_is_still_reached(project, model):
    body = json.dumps({"model": "gpt-4o", "messages": []})
    project.write(
        "agent.py",
        f"""import os
from urllib.request import Request, urlopen
headers = {{"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["MY_KEY"]}}
urlopen(Request(os.environ["MY_SERVER"] + "/v1/chat/completions", b'{body}', headers))
print(urlopen(os.environ["MY_SERVER"] + "/orders").status, os.environ["SHOP"])
""",
    )
    case = {"id": "a", "asserts": [{"type": "contains", "value": "200 http://shop.invalid"}]}
    suite = {"name": "s", "agent": f"{PYTHON} agent.py", "cases": [case]}
    project.write("evals/s.yaml", json.dumps(suite))
    project.env.update(MY_SERVER=model.url, SHOP="http://shop.invalid")
    project.run("run", "--record", "calls.json", env={"MY_KEY": "sk-0123456789abcdefgh"}, expect=0)
    project.run("run", "--replay", "calls.json", expect=0)
    assert [seen.path for seen in model.seen] == ["/v1/chat/completions", "/orders", "/orders"]


def test_a_conversation_gives_the_history_and_its_id(project):
    project.write(
        "suite.yaml",
        """
name: s
agent: exec://cat
cases:
  - id: c
    turns: [{user: one}, {user: two}]
    asserts:
      - {type: json_path, path: "$.messages[2].content", equals: two}
      - {type: json_schema, schema: {required: [conversation_id]}}
""",
    )
    project.run("run", "suite.yaml", expect=0)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_typescript_example_replays_with_no_key_and_fails_when_its_code_breaks(project):
    folder, old, new = "examples/typescript", "answer: reply.content", "answer: reply.role"
    shutil.copytree(ROOT / folder, project.path / folder)
    command = "run", folder, "--replay", f"{folder}/fixture.json", "--json"
    project.env["OPENAI_API_KEY"] = None
    assert project.run(*command, expect=0).json["no_baseline"] == 2
    assert f"change `{old}` to `{new}`" in (project.path / folder / "README.md").read_text()
    project.edit(f"{folder}/agent.mjs", old, new)
    assert project.run(*command, expect=1).json["failed"] == 2
