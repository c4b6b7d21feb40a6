"""The Action without a container, started under `node` as GitHub's runner starts it."""

import signal
import socket
import subprocess

import pytest

from tests.github.lifecycle import paste
from tests.github.shop import NEW_REFUND, OLD_REFUND, accept, gate_comment, suite, verdicts
from tests.support.github.host import bare_runner, offline_runner
from tests.support.github.runner import node_command, prepare_step
from tests.support.github.server import Server
from tests.support.process import DRIFTGATE, hub_variables

SUITE = """\
name: shop
agent: exec://node agent.js
thresholds: {min_similarity: 0.9}
cases:
  - {id: refund, inputs: {topic: refund}}
"""
AGENT = """\
const {topic} = JSON.parse(require("fs").readFileSync(0, "utf8"));
fetch(`${process.env.POLICIES}/%s/${topic}`).then((reply) => reply.json()).then(({text}) => {
  console.log(text);
});
"""
# It and its child each hold a connection to the test for as long as they live.
STUCK = """\
require("net").connect(process.env.PORT, "127.0.0.1");
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
if (!process.argv[2]) require("child_process").spawn("node", ["agent.js", "child"]);
"""


@pytest.fixture(autouse=True)
def on_the_host(hub, tmp_path):
    hub.host = offline_runner(tmp_path / "tools")
    del hub.inputs["install"]


@pytest.fixture
def policies(hub):
    """A server that an earlier step of the job started."""
    server = Server()
    texts = {"old": OLD_REFUND, "new": NEW_REFUND}
    server.route(r"GET /(\w+)/refund", lambda request, edition: {"text": texts[edition]})
    hub.env["POLICIES"] = server.url.replace("127.0.0.1", "localhost")
    yield
    server.close()


@pytest.mark.parametrize(
    "runner", [offline_runner, pytest.param(bare_runner, marks=pytest.mark.optin)]
)
def test_a_node_agent_on_localhost_is_caught_accepted_and_merged(hub, policies, tmp_path, runner):
    hub.host = runner(tmp_path / "runner")
    first = hub.push("main", {"evals/shop.yaml": SUITE, "agent.js": AGENT % "old"}).execute(
        expect=0
    )
    assert verdicts(first) == {"refund": "no_baseline"}
    assert {path.name for path in first.workspace.iterdir()} == {
        *(".git", ".driftgate", "evals", "agent.js")
    }

    pr = hub.open_pull("stricter", {"agent.js": AGENT % "new"})
    pr.run.execute(expect=1)
    assert "Store credit" in gate_comment(pr) and "docker" not in gate_comment(pr)
    source = f"git+{hub.server_url}/example-org/driftgate.git@main"
    assert f"uvx --from {source} driftgate reproduce driftgate-bundle" in gate_comment(pr)

    assert [step.code for step in accept(hub, pr)] == [0, 0]
    assert verdicts(pr.merge("squash").execute(expect=0)) == {"refund": "pass"}


@pytest.mark.optin
def test_it_installs_meaning_when_an_output_differs(hub, tmp_path):
    hub.host = bare_runner(tmp_path / "runner")
    hub.env |= hub_variables()
    late = "name: s\nagent: exec://node a.js late\nunchanged: [meaning]\ncases: [{id: a}]"
    agent = "console.log(`It opens ${process.argv[2]}.`)"
    hub.push("main", {"evals/s.yaml": late, "a.js": agent}).execute(expect=0)
    pr = hub.open_pull("early", {"evals/s.yaml": late.replace("late", "early")})
    pr.run.execute(expect=1)
    assert "contradicts" in gate_comment(pr)
    assert [step.code for step in accept(hub, pr)] == [0, 0]


def test_each_action_reads_what_the_other_stored(hub, model):
    hub.push("main", suite()).execute(expect=0)
    host, hub.host, hub.inputs["install"] = hub.host, None, ""
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    pr.run.execute(expect=1)
    hub.push("main", suite(refund=NEW_REFUND))
    hub.dispatch().execute(expect=0)

    hub.host = host
    assert verdicts(hub.schedule().execute(expect=0)) == {"refund": "pass", "shipping": "pass"}


def test_the_jobs_python_and_its_path_are_the_agents_and_not_driftgates(hub, tmp_path):
    files = {
        "evals/a.yaml": "name: a\nagent: python://bot:run\n"
        "cases: [{id: a, asserts: [{type: equals, value: elsewhere}]}]",
        "lib/bot.py": "import sys\ndef run():\n    return sys.executable",
        "lib/click/__init__.py": "raise SystemExit('not the click that driftgate needs')",
        "requirements.txt": "not a requirement!",
    }
    red = hub.push("main", files).execute(env={"PYTHONPATH": "lib"}, expect=1)

    assert "tools/python3" in red.errors[0]
    # uvx comes from an index, so here it is this checkout's driftgate that takes the arguments.
    uvx = f'uvx() {{ shift 3; "{DRIFTGATE}" "$@"; }}'
    (tmp_path / "bot.py").write_text(files["lib/bot.py"])
    again = paste(hub, red, uvx, PATH=hub.host["PATH"], PYTHONPATH=tmp_path)
    assert again.returncode == 1 and "tools/python3" in again.stdout


@pytest.mark.parametrize("cancellation", [signal.SIGINT, signal.SIGKILL])
def test_a_cancelled_job_stops_its_children(hub, cancellation):
    run = hub.push("main", {"evals/shop.yaml": SUITE, "agent.js": STUCK})
    job = run.start_job()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        variables = prepare_step(job, {}, {"PORT": listener.getsockname()[1]}, run.sha)
        with subprocess.Popen(node_command(), cwd=job.folder / "workspace", env=variables) as node:
            try:
                children = [listener.accept()[0] for _ in range(2)]
            finally:
                node.send_signal(cancellation)  # the runner signals this process alone
    for child in children:
        with child:
            child.settimeout(60)
            assert child.recv(1) == b""
    assert node.returncode != 0 and hub.caches == []


def test_an_installation_that_fails_has_no_verdict(hub, tmp_path):
    (tmp_path / "tools/uv").write_text("#!/bin/sh\necho no index >&2\nexit 1\n")

    step = hub.push("main", suite()).execute(expect=2)

    assert "no index" in step.log and "cannot start driftgate" in step.errors[0]
    assert step.outputs == {"verdict": "error"}
