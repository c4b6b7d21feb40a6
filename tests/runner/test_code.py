"""`python://` and framework agents, in real worker processes."""

import json

import pytest

from tests.runner.shorthand import calls, echo, human, values
from tests.support.model_server import in_turn

ASKS_A_MODEL = """
    import json, os, urllib.request

    def answer(question):
        body = {"model": "MODEL", "messages": [{"role": "user", "content": question}]}
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json", "Authorization": "Bearer any-key"},
        )
        return json.load(urllib.request.urlopen(request))["choices"][0]["finish_reason"]
"""


@pytest.mark.parametrize(
    ("body", "kind"), [("{}[1]", "KeyError"), ("__import__('os')._exit(1)", "exit"), ("1", None)]
)
def test_a_crash_has_a_kind(flow, body, kind):
    flow.write("app.py", f"def f(): return {body}")
    assert flow.agent("python://app:f").crash == kind


def test_a_frozen_clock_does_not_hide_latency(flow):
    flow.write("app.py", "import time\ntime.monotonic = lambda: 0\ndef f(): time.sleep(0.02)")
    assert flow.agent("python://app:f").latency_ms >= 20


def test_a_function_with_no_model_traffic_has_no_cost(flow):
    flow.write("app.py", "async def answer(q):\n    print('thinking')\n    return {'got': q}\n")
    run = flow.agent("python://app:answer", {"q": "007"})
    assert (values(run), run.log) == ({"agent": {"got": "007"}}, "thinking\n")
    assert (run.cost, bool(run.observed)) == (None, False)


def test_cost_tool_calls_and_latency_come_from_the_traffic(flow, model, tmp_path):
    flow.write("app.py", ASKS_A_MODEL.replace("MODEL", "gpt-4o-mini"))
    model.answer = in_turn(calls("find_order", id=7))
    recording = flow.recording()
    live = flow.agent("python://app:answer", {"question": "?"}, traffic=recording)
    assert [(call.name, call.args) for call in live.tool_calls] == [("find_order", {"id": 7})]
    assert live.observed
    assert live.cost == flow.session.spend > 0

    recording.save("recorded.json", leia=True)
    turns = json.loads((tmp_path / "recorded.json").read_bytes())
    turns[0]["Result"]["Usage"]["LatencyMS"] = 3_600_000
    traffic = flow.replaying(flow.write("fixture.json", json.dumps(turns)))
    replayed = flow.agent("python://app:answer", {"question": "?"}, traffic=traffic)
    assert (replayed.cost, replayed.tool_calls) == (live.cost, live.tool_calls)
    assert replayed.latency_ms >= 3_600_000


def test_config_price_prices_a_functions_calls(flow, model):
    flow.write("app.py", ASKS_A_MODEL.replace("MODEL", "unpriced"))
    assert flow.agent("python://app:answer", {"question": "?"}).cost is None
    priced = {"agent": "python://app:answer", "config": {"price": {"input": 1e6, "output": 0}}}
    run = flow.agent(priced, {"question": "?"})
    assert run.cost == flow.session.calls[0].usage.input_tokens > 0


@pytest.mark.parametrize(
    ("body", "said", "where"),
    [
        ("raise KeyError('gone')", "KeyError: 'gone'", "app.py:3"),
        ("os._exit(0)", "before the code finished", "suite.yaml:1"),
        ("return 'x' * 10_000_001", "limit of 10 MB", "suite.yaml:1"),
    ],
)
def test_a_crash_is_an_error_with_a_place(flow, body, said, where):
    flow.write("app.py", f"import os\ndef answer():\n    {body}\n")
    run = flow.agent("python://app:answer")
    assert (run.status, run.nodes[0].outputs, str(run.error.location)) == ("failed", (), where)
    assert said in run.error.message


def test_a_function_that_hangs_ends_at_its_deadline(flow):
    flow.write("app.py", "def answer():\n    while True: pass\n")
    run = flow.agent({"agent": "python://app:answer", "deadline_ms": 300})
    assert run.error.message == "the agent failed: timed out at its deadline of 300 ms"


def test_frameworks_get_nothing_one_artifact_several_or_the_cases_inputs(flow):
    flow.write(
        "team.py",
        """
        from types import SimpleNamespace as Object

        chain = Object(invoke=lambda x: {"chain": x})
        crew = Object(kickoff=lambda inputs: Object(raw=f"crew {inputs}"))
        group = Object(run=lambda task: Object(messages=[Object(content=sorted(task))]))
        """,
    )
    nodes = {
        "a": human(),
        "chain": {"agent": "langchain://team.chain"},
        "crew": {"agent": "crewai://team.crew", "depends_on": ["a"]},
        "group": {"agent": "autogen://team.group", "depends_on": ["a", "crew"]},
        "end": echo("chain", "crew", "group"),
    }
    assert values(flow.run(nodes, {"q": "hi"}, concurrency=1))["end"] == {
        "chain_output": '{"chain": {}}',
        "crew_output": "crew hi",
        "group_output": '["art_a", "crew_output"]',
    }
    assert values(flow.agent("langchain://team.chain", {"q": "hi"})) == {
        "agent": '{"chain": {"q": "hi"}}'
    }
