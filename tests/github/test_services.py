"""A started service with a database, sampled and sharded, in the Action."""

import pytest

from tests.github.shop import accept, gate_comment
from tests.support.github.host import offline_runner
from tests.support.image import build_image

APP = """\
import json, os, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        said = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        system = {"role": "system", "content": open("prompt.txt").read()}
        body = {"model": "gpt-4o-mini", "messages": [system, {"role": "user", "content": said}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        reply = json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
        with open(f"{os.environ['DRIFTGATE_SLOT']}.db", "w") as database:
            database.write(reply["choices"][0]["message"]["content"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Refunded.")
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
FILES = {
    "app.py": APP,
    "prompt.txt": "Refund this many euros: 45",
    "evals/world.py": "import os\n"
    "def fresh(slot):\n    yield\n    os.remove(f'{slot}.db')\n"
    "def read(slot): return {'refund': int(open(f'{slot}.db').read())}",
    "evals/s.yaml": """\
name: s
agent: http://127.0.0.1:${port}/
service: {start: python3 -S app.py, settle: 0, request: {text: "${turn.user}"}}
setup: world:fresh
state: world:read
isolated: true
samples: 2
unchanged: [state]
cases:
"""
    + "".join(f"  - {{id: c{n}, turns: [Refund order {n}.]}}\n" for n in range(4)),
}


@pytest.mark.parametrize(
    "action",
    ["plain", *(pytest.param(each, marks=pytest.mark.optin) for each in ("host", "image"))],
)
def test_a_changed_state_is_traced_to_its_edit_and_accepted(hub, model, tmp_path, action):
    def sharded(run):
        for index in 1, 2:
            run.execute({"shard": f"{index}/2"}, job=f"shard-{index}")
        return run.execute({"command": "merge"}, job="merge")

    if action == "host":
        hub.host = offline_runner(tmp_path / "tools")
    elif action == "image":
        hub.image = hub.inputs["image"] = build_image()
    hub.inputs["parallel"] = "2"
    model.answer = lambda body: body["messages"][0]["content"].split()[-1]
    assert sharded(hub.push("main", FILES)).code == 0
    pr = hub.open_pull("less", {"prompt.txt": "Refund this many euros: 40"})

    red = sharded(pr.run)

    assert red.code == 1
    assert "refund: 45 → 40" in gate_comment(pr) and "prompt.txt:1" in gate_comment(pr)
    calls = len(model.requests)
    assert [step.code for step in accept(hub, pr)] == [0, 0, 0, 0]
    assert len(model.requests) == calls
