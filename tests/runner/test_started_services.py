"""`service`, through the real command and real servers."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import Reply

APPS = Path(__file__).with_name("service_apps")
ORDERS = [str(number) for number in range(1001, 1009)]
SHOP = """\
name: shop
agent: http://127.0.0.1:${port}/chat
service:
%s
cases:
  - from: orders.csv
    turns: ["Where is order ${row.id}?", "Which order was that?"]
    asserts:
      - {type: tool_called, name: find_order, times: 1}
      - {type: tool_called, name: find_order, args: {id: "${row.id}"}}
      - {type: equals, value: "Order ${row.id} has shipped."}
"""
FASTAPI = """\
  start: uvicorn fastapi_shop:app --port ${port}
  request: {message: "${turn.user}", session: "${reply.session}"}
  settle: 0
  output: $.reply"""
VERCEL = """\
  start: node vercel_shop.mjs
  request: {messages: "${turn.ui_messages}"}"""


def shop_model(body):
    """Looks up the order that the conversation began with. Slow, so that cases overlap."""
    said = body.get("messages") or body["input"]
    order = re.search(r"order (\d+)", json.dumps(said))[1]
    if len(said) == 1:
        return Reply(tool_calls=[("find_order", {"id": order})], delay=0.3)
    return f"Order {order} has shipped."


def check_shop(project, model, service):
    model.answer = shop_model
    project.write("evals/orders.csv", "\n".join(["id", *ORDERS]))
    suite = project.write("evals/shop.yaml", SHOP % service)
    assert len(suite.read_text().splitlines()) < 15
    project.commit()
    assert len(project.run("run", "--json", "--parallel", 4, expect=0).cases) == len(ORDERS)
    assert len(model.requests) == 3 * len(ORDERS)
    project.run("run", "--reuse", "--parallel", 4, expect=0)
    assert len(model.requests) == 3 * len(ORDERS)


def test_a_fastapi_app_with_sessions_and_a_streamed_reply(project, model):
    shutil.copy(APPS / "fastapi_shop.py", project.path)
    check_shop(project, model, FASTAPI)


@pytest.mark.optin
def test_a_node_service_on_the_vercel_ai_sdk(project, model):
    shutil.copy(APPS / "vercel_shop.mjs", project.path)
    project.write(".gitignore", "node_modules\n")
    project.write("package.json", "{}")
    packages = ["ai@6", "@ai-sdk/openai@3", "zod@4"]
    subprocess.run(["npm", "install", "--no-audit", *packages], cwd=project.path, check=True)
    check_shop(project, model, VERCEL)


@pytest.fixture
def faulty(project, eventually, is_gone):
    """Writes a suite whose cases ask for these faults. In the end, no service may be left."""

    def write(*faults, start="", port="${port}", more="", settle=0):
        command = f"{sys.executable} -S {APPS / 'faulty.py'} {port} {start}"
        cases = [{"id": f"{at}-{do}", "inputs": {"do": do}} for at, do in enumerate(faults)]
        project.write(
            "evals/s.yaml",
            f"name: s\nagent: http://127.0.0.1:{port}/\nservice:\n  start: {command}\n"
            f"  ready: /health\n  settle: {settle}\n{more}cases: {json.dumps(cases)}\n",
        )

    yield write
    eventually(lambda: all(map(is_gone, pids(project))))


def pids(project):
    file = project.path / "pids"
    return file.read_text().split() if file.exists() else []


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("exit", "s.yaml:4: the service exited with code 1 before it was ready. Its log:\nno DATA"),
        ("deaf", "was not ready after 2 s: nothing listens at http://127.0.0.1:"),
        ("unwell", "was not ready after 2 s: /health answers HTTP 503"),
    ],
)
def test_a_service_that_never_gets_ready_ends_the_run(project, faulty, start, said):
    faulty("fine", "fine", "fine", start=start)
    run = project.run("run", "--timeout", 2, "--parallel", 1, expect=2)
    assert " ".join(said.split()) in " ".join(run.output.split())
    assert len(pids(project)) == 1


def test_a_fixed_port_must_be_free_and_its_cases_take_turns(project, faulty):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        faulty("fine", "fine", "fine", port=port)
        assert f"port {port} is taken" in project.run("run", expect=2).output
    project.run("run", "--parallel", 3, expect=0)
    assert len(pids(project)) == 1


def test_each_fault_in_mid_run_costs_one_case(project, faulty):
    faulty("die", "fine", "hang", "fine", "flood", "drip", "cut", "fine")
    cases = project.run("run", "--json", "--timeout", 3, "--parallel", 2, expect=1).cases
    said = {id[2:]: case["error"] for id, case in cases.items() if case["verdict"] == "fail"}
    assert list(said) == ["die", "hang", "flood", "drip", "cut"]
    assert "the service exited with code 3" in str(said["cut"])
    assert "the service exited with code 9. Its log:" in str(said["die"])
    assert "out of memory" in str(said["die"])
    assert "larger than the limit of 10 MB" in str(said["flood"])
    assert "timed out" in str(said["hang"]) and "timed out" in str(said["drip"])


@pytest.mark.parametrize("user", [False, True])
def test_what_a_service_does_after_its_reply_belongs_to_that_case(project, model, faulty, user):
    model.answer = lambda _: Reply(tool_calls=[("audit", {})])
    project.write(
        "evals/world.py",
        "def fresh(): open('db', 'w').close()\ndef read(): return [open('db').read()]\n"
        "def user(messages, inputs): return {0: 'fine', 2: inputs['say']}.get(len(messages))",
    )
    more = "setup: world:fresh\nstate: world:read\n" + "user: {function: world:user}\n" * user
    faulty("later", "fine", more=more, settle=1)
    for do, times, state in ("later", 1, "later"), ("fine", 0, ""):
        asserts = [{"type": "equals", "of": "state", "value": [state]}]
        asserts += [{"type": "tool_called", "name": "audit", "times": 1}] * times
        inputs = json.dumps({"say" if user else "do": do})
        project.edit("evals/s.yaml", json.dumps({"do": do}), f"{inputs}, asserts: {asserts}")
    project.run("run", "--parallel", 1, expect=0)
    assert len(model.requests) == 1


@pytest.mark.parametrize(("start", "starts"), [("one-history", 3), ("", 1)])
def test_no_model_is_shown_what_another_case_said(project, model, faulty, start, starts):
    project.write("evals/world.py", "def fresh(): print('up', file=open('setups', 'a'))")
    faulty("say-a", "say-b", "say-b", start=start, more="setup: world:fresh\n")
    project.run("run", expect=0)
    said = [body["messages"][0]["content"] for body in model.requests]
    assert said == [" ".join([each] * (1 if start else 2)) for each in ("say-a", "say-b", "say-b")]
    assert len(pids(project)) == starts
    assert len((project.path / "setups").read_text().split()) == 2 + starts


def test_cookies_are_sent_back_within_a_conversation_only(project, service):
    service.cookies = ["sid=a1; Expires=Wed, 30 Dec 2099 00:00:00 GMT; Path=/", "lang=nl"]
    cases = "[{id: a, turns: [Hello, Bye]}, {id: b, turns: [Hello]}]"
    project.write("evals/s.yaml", f"name: s\nagent: {service.url}\ncases: {cases}")
    project.run("run", "--parallel", 1, expect=0)
    assert [each.headers["Cookie"] for each in service.requests] == [None, "sid=a1; lang=nl", None]


@pytest.mark.parametrize("line", ['data: {"t": "%s"}\n\n', '{"t": "%s"}\n', "data: %s\r\n\r\n"])
def test_a_secret_that_a_remote_stream_splits_is_not_recorded(project, service, line):
    service.answer = lambda _: "".join(line % piece for piece in ("Use k3y-Zq81", "xW04pLm2", "."))
    output = "$.t" if "{" in line else "$"
    suite = f"name: s\nagent: {service.url}\nservice: {{output: {output}}}\ncases: [{{id: a}}]"
    project.write("evals/s.yaml", suite)
    project.run("run", "--record", "calls.json", expect=0, env={"SHOP_KEY": "k3y-Zq81xW04pLm2"})
    assert "xW04" not in (project.path / "calls.json").read_text()
    project.run("run", "--replay", "calls.json", expect=0)


def test_a_kill_of_driftgate_leaves_no_service(project, faulty, eventually):
    faulty("hang")
    with project.start("run") as running:
        eventually((project.path / "hanging").exists)
        running.kill()
    assert pids(project)


def test_calls_at_its_start_and_after_its_reply_are_replayed_and_it_always_runs(
    project, model, faulty
):
    fixtures = "import urllib.request\ndef read(url): return [urllib.request.urlopen(url).status]"
    project.write("evals/world.py", fixtures)
    faulty("follow-up", "fine", start="warm-up", more="state: world:read\n")
    live = project.run("run", "--json", "--out", "out", expect=0)
    assert live.json["spending"]["made"] == 2
    assert "not recorded" not in live.output
    project.run("reproduce", "out", expect=0, env={"OPENAI_API_KEY": None})
    assert (len(model.requests), len(pids(project))) == (2, 2)


def test_a_replay_of_a_remote_service_needs_neither_it_nor_its_world(project, service):
    def answer(body):
        (project.path / "db").write_text(body["to"]["text"])
        call = {"function": {"name": "refund", "arguments": '{"id": 7}'}}
        return {"reply": "Done.", "thread": {"id": 5}, "steps": [call] * ("thread" in body)}

    service.answer = answer
    world = "def fresh(): open('db', 'w').close()\ndef read(): return [open('db').read()]"
    project.write("evals/world.py", world)
    project.write(
        "evals/s.yaml",
        f"""\
name: s
agent: {service.url}
service:
  request:
    to: {{text: "${{turn.user}}", id: "c-${{conversation_id}}", shop: "${{user.shop}}"}}
    thread: "${{reply.thread.id}}"
  output: $.reply
  tool_calls: $.steps[*]
setup: world:fresh
state: world:read
cases:
  - id: a
    inputs: {{shop: 3}}
    turns:
      - user: Hello
        asserts:
          - {{type: equals, of: state, value: [Hello]}}
          - {{type: tool_called, name: refund, times: 0}}
      - Refund
    asserts:
      - {{type: equals, of: state, value: [Refund]}}
      - {{type: tool_called, name: refund, args: {{id: 7}}}}
      - {{type: equals, value: Done.}}
""",
    )
    project.run("run", "--record", "calls.json", expect=0)
    first, second = service.bodies
    assert (first["to"]["id"], first["to"]["shop"]) == (second["to"]["id"], 3)
    assert (first.get("thread", "absent"), second["thread"]) == ("absent", 5)
    (project.path / "db").unlink()
    project.run("run", "--replay", "calls.json", expect=0)
    assert len(service.bodies) == 2 and not (project.path / "db").exists()
    project.edit("evals/s.yaml", "shop: 3", "shop: 4")
    project.run("run", "--replay", "calls.json", expect=1)


@pytest.mark.parametrize(
    ("agent", "service", "said"),
    [
        ("python://a:f", "{start: serve}", "needs an HTTP agent"),
        ("http://127.0.0.1:${port}/", "{output: $.a}", "nothing is started on ${port}"),
        ("http://127.0.0.1:8/", "{start: 'serve ${port}'}", "the agent's URL does not"),
        ("https://shop.example/", "{start: serve}", "not on this machine"),
        ("http://localhost:8/", "{start: A=1 serve}", "no shell runs"),
        ("http://localhost:8/", "{start: 'serve ${user.a}'}", "a command takes only"),
        ("http://localhost:8/", "{request: {a: '${turn.text}'}}", "unknown reference to text"),
        ("http://localhost:8/", "{request: {a: '${user.b}'}}", "${user.b} is not set"),
        ("http://localhost:8/", "{output: '$.['}", "s.yaml:3"),
        ("http://localhost:8/", "{ready: /health}", "`ready` needs `start`"),
        ("http://localhost:8/", "{settle: 2}", "`settle` needs `start`"),
        ("http://localhost:8/", "{strat: serve}", '"start"'),
    ],
)
def test_a_service_that_cannot_work_is_refused_before_the_run(project, agent, service, said):
    suite = f"name: s\nagent: {agent}\nservice: {service}\ncases: [{{id: a, inputs: {{a: 1}}}}]"
    project.write("evals/s.yaml", suite)
    assert said in project.run("run", "--dry-run", expect=2).stderr
