"""Which jobs reuse the base's answers, and which may store their own."""

import pytest

from driftgate.store.database import Database
from tests.github.shop import NEW_REFUND, SUITE, accept, gate_comment, suite, verdicts
from tests.support.process import Project

DOCS = {"README.md": "Hello\n"}


@pytest.fixture(autouse=True)
def reusing(hub):
    hub.inputs["reuse"] = "true"


@pytest.fixture
def calls_of(model):
    def count(run, inputs=None, expect=0):
        before = len(model.requests)
        run.execute(inputs, expect=expect)
        return len(model.requests) - before

    return count


def test_changes_reuse_and_schedules_dispatches_and_blessings_do_not(hub, first, calls_of):
    pr = hub.open_pull("docs", DOCS)
    assert calls_of(pr.run) == calls_of(pr.enqueue()) == calls_of(hub.land_queue()) == 0
    fork = hub.open_pull("fork", {"NOTES.md": "No key\n"}, fork=True)
    fork.run.execute(env=hub.env, expect=0)
    for run in hub.schedule(), hub.dispatch(workflow="driftgate.yml"), hub.dispatch():
        assert calls_of(run) == 2


def test_a_trend_counts_reused_calls_at_their_cost(hub, first, calls_of):
    assert calls_of(hub.push("main", DOCS)) == 0

    (store := Database.in_memory()).absorb(hub.caches[-1].blob.data, "the cache")
    live, reused = (store.base_runs.summary(ref.id) for ref in store.base_runs.of_gate("default"))
    assert reused.cost == live.cost > 0


def test_by_default_a_server_of_the_teams_own_is_asked_again(hub, calls_of):
    del hub.inputs["reuse"]
    hub.push("main", suite()).execute(expect=0)

    assert calls_of(hub.open_pull("docs", DOCS).run) == 2


def test_a_changed_prompt_goes_live_and_is_named_once_at_its_line(hub, first):
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))

    red = pr.run.execute(expect=1)

    assert f"{SUITE}:5" in gate_comment(pr)
    assert [(each.file, each.line) for each in red.annotations].count((SUITE, 5)) == 1


def test_nothing_that_a_pull_request_made_is_reused_outside_it(hub, first, calls_of):
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    assert calls_of(pr.run, expect=1) == 2
    accept(hub, pr)

    assert calls_of(hub.push("stricter", DOCS)) == 2
    assert calls_of(pr.enqueue()) == calls_of(hub.land_queue()) == 2
    assert calls_of(hub.push("main", {"NOTES.md": "Later\n"})) == 0


@pytest.mark.parametrize("inputs", [{"reuse": "false"}, {"record": "false"}])
@pytest.mark.parametrize("job", ["push", "bless", "shards"])
def test_a_job_can_decline_to_store_answers(hub, calls_of, inputs, job):
    run = hub.push("main", suite())
    if job == "shards":
        run.execute({**inputs, "shard": "1/1"}, job="shard", expect=0)
        inputs = {"command": "merge"}
    (hub.dispatch() if job == "bless" else run).execute(inputs, expect=0)

    assert calls_of(hub.open_pull("docs", DOCS).run) == 2


def test_a_fixtures_answers_are_not_stored(hub, model, calls_of, tmp_path):
    local = Project(tmp_path / "local")
    local.write(SUITE, suite()[SUITE])
    local.run("run", "--record", "calls.json", env=model.env, expect=0)
    files = {**suite(), "calls.json": (local.path / "calls.json").read_bytes()}
    hub.push("main", files).execute({"replay": "calls.json"}, expect=0)

    assert calls_of(hub.open_pull("docs", DOCS).run) == 2


def test_the_summary_names_a_fixture_that_the_pull_request_edits(hub, model, tmp_path):
    local = Project(tmp_path / "local")
    local.write(SUITE, suite()[SUITE])
    local.run("run", "--record", "calls.json", env=model.env, expect=0)
    fixture, replay = (local.path / "calls.json").read_text(), {"replay": "calls.json"}
    hub.push("main", {**suite(), "calls.json": fixture}).execute(replay, expect=0)
    edited = {"calls.json": fixture.replace('"Result":{', '"Result":{"Reasoning":"Edited.",')}

    assert "edits calls.json" not in hub.open_pull("docs", DOCS).run.execute(replay).summary
    assert "edits calls.json" in hub.open_pull("edit", edited).run.execute(replay).summary


def test_a_schedule_catches_a_changed_model_whose_bad_answers_are_not_handed_on(
    hub, model, first, calls_of
):
    steady = model.answer
    model.answer = lambda body: "No." if "refund" in str(body["messages"][1]) else steady(body)
    hub.push("main", DOCS).execute(expect=0)

    red = hub.schedule().execute(expect=1)

    assert verdicts(red) == {"refund": "fail", "shipping": "pass"}
    assert "changed by itself" in red.summary and "driftgate-bless.yml" in red.summary
    model.answer = steady
    assert calls_of(hub.open_pull("notes", {"NOTES.md": "Hello\n"}).run) == 1


def test_an_evicted_store_gets_its_answers_from_the_bases_own_bundle(hub, model, first, calls_of):
    hub.evict()
    steady, model.answer = model.answer, lambda body: "Planted"
    hub.open_pull("main", suite(NEW_REFUND), fork=True).run.execute(env=hub.env, expect=1)
    model.answer = steady

    assert calls_of(hub.open_pull("docs", DOCS).run) == 0
    hub.pass_days(15)
    assert calls_of(hub.open_pull("later", DOCS).run) == 2


def test_a_job_that_reaches_max_cost_has_no_verdict_and_saves_nothing(hub, calls_of):
    limits = {"max-cost": "0.000001", "parallel": 1}

    assert calls_of(hub.push("main", suite()), limits, expect=2) == 1
    assert hub.caches == []
