"""`http://` and `a2a://` agents."""

import pytest

from driftgate.gate.recording.fixture_file import write_fixture
from tests.runner.service import DROP
from tests.runner.shorthand import echo, values
from tests.support.model_server import in_turn


def test_inputs_are_posted_with_headers_and_a_json_reply_is_parsed(flow, service):
    flow.environment["SHOP_TOKEN"] = "shop-token-123\n"
    config = {"headers": {"Authorization": "Bearer ${env.SHOP_TOKEN}"}}
    run = flow.agent({"agent": f"{service.url}/ask?v=2", "config": config}, {"q": "café"})
    (request,) = service.requests
    assert (request.path, request.headers["Authorization"]) == ("/ask?v=2", "Bearer shop-token-123")
    assert (values(run), run.cost, bool(run.observed)) == ({"agent": {"q": "café"}}, None, False)


def test_a_price_of_zero_says_that_a_node_is_free(flow, service):
    assert (
        flow.agent({"agent": service.url, "config": {"price": {"input": 0, "output": 0}}}).cost == 0
    )


@pytest.mark.parametrize(
    ("reply", "said", "requests"),
    [
        ((500, "database\nis down" + " and more" * 999), "HTTP 500: database is down and", 2),
        ((404, ""), "HTTP 404: (no body)", 2),
        ((401, "who?"), "HTTP 401: who?", 1),
        (DROP, "127.0.0.1", 2),
    ],
)
@pytest.mark.parametrize("scheme", ["", "a2a://"])
def test_a_bad_reply_fails_the_case(flow, service, scheme, reply, said, requests):
    service.answer = in_turn(reply)
    run = flow.agent({"agent": scheme + service.url, "retry_policy": {"max_retries": 2}})
    assert (run.status, len(service.requests)) == ("failed", requests)
    assert said in run.error.message
    assert len(run.error.message) < 400
    assert str(run.error.location) == "suite.yaml:1"


def test_a_secret_that_the_cut_would_split_is_not_shown(flow, service):
    service.answer = in_turn((500, "x" * 290 + "secret-that-straddles-the-cut"))
    config = {"headers": {"X-Api-Key": "secret-that-straddles-the-cut"}}
    assert "secret" not in flow.agent({"agent": service.url, "config": config}).error.message


@pytest.mark.parametrize(
    ("settings", "timeout_s", "said"),
    [({"deadline_ms": 300}, 60, "its deadline of 300 ms"), ({}, 0.3, "the case's limit of 0.3 s")],
)
@pytest.mark.parametrize("scheme", ["", "a2a://"])
def test_a_time_out_is_not_retried(flow, service, scheme, settings, timeout_s, said):
    service.answer = service.hang
    agent = {"agent": scheme + service.url, "retry_policy": {"max_retries": 3}, **settings}
    run = flow.agent(agent, timeout_s=timeout_s)
    assert run.error.message == f"the agent failed: timed out at {said}"
    assert len(service.requests) <= 1


def test_a_huge_reply_names_the_limit(flow, service):
    service.answer = in_turn("x" * 10_000_001)
    assert "10 MB" in flow.agent(service.url).error.message


def test_a2a_sends_artifacts_and_replays_under_another_run_id(flow, service, tmp_path):
    service.answer = in_turn(
        {"artifacts": [{"type": "t", "content": 1}, {"content": 2}], "cost": 2}
    )
    agent = service.url.replace("http", "a2a")
    remote = {"agent": agent, "depends_on": ["a"], "system_prompt": "Go", "inputs": {"not": "sent"}}
    nodes = {"a": echo(), "remote": remote}
    recording = flow.recording()
    live = flow.run(nodes, traffic=recording)
    write_fixture(tmp_path / "fixture.json", recording.recorded())
    assert flow.run(nodes, traffic=flow.replaying(tmp_path / "fixture.json")) == live
    (request,) = service.requests
    assert request.path == "/execute"
    assert request.body == {
        "task_id": "run1_remote",
        "trace_id": "run1",
        "system_prompt": "Go",
        "artifacts": [{"id": "art_a", "type": "result", "content": {"msg": "no input"}}],
    }
    assert (live.nodes[1].outputs, live.cost) == ((1, 2), 2)


def test_a_suites_a2a_agent_gets_the_inputs_as_an_artifact(flow, service):
    run = flow.agent(f"a2a://{service.url}", {"q": "x"})
    assert (values(run), run.cost) == ({"agent": {"q": "x"}}, None)


@pytest.mark.parametrize(
    "reply", ["<html>", {}, {"artifacts": [{}]}, {"artifacts": [], "cost": "1"}, {"artifacts": 1}]
)
def test_a_reply_that_is_not_a2a(flow, service, reply):
    service.answer = in_turn(reply)
    assert "not an a2a result" in flow.agent(f"a2a://{service.url}").error.message


def test_an_unset_credential_stops_a_live_run_but_not_a_replay(flow, service, tmp_path):
    agent = {"agent": service.url, "config": {"headers": {"X-Api-Key": "${env.SHOP_KEY}"}}}
    flow.environment["SHOP_KEY"] = "shop-key-12345"
    recording = flow.recording()
    live = flow.agent(agent, traffic=recording)
    write_fixture(tmp_path / "fixture.json", recording.recorded())
    del flow.environment["SHOP_KEY"]
    assert flow.agent(agent, traffic=flow.replaying(tmp_path / "fixture.json")) == live
    refused = flow.agent(agent)
    assert "SHOP_KEY is not set" in refused.error.message
    assert (flow.session.rejection, len(service.requests)) == (refused.error, 1)


def test_a_standard_a2a_server_is_told_from_binexs(flow, service):
    service.answer = in_turn((404, ""))
    assert "standard A2A" in flow.agent(f"a2a://{service.url}").error.fix
