"""Pushes and blessings: when baselines move, and which ones a run sees."""

import pytest

from tests.github.shop import NEW_REFUND, NEW_SHIPPING, answer, results, suite, verdicts
from tests.support.model_server import Reply
from tests.support.process import Project
from tests.support.s3_server import S3Server


def test_a_push_that_regresses_does_not_move_the_baseline(hub, first):
    red = hub.push("main", suite(refund=NEW_REFUND)).execute(expect=1)
    assert "gh workflow run driftgate-bless.yml" in red.summary

    still = hub.schedule().execute(expect=1)
    assert still.outputs["baseline-version"] == first.outputs["baseline-version"]
    assert (still.outputs["passed"], still.outputs["failed"]) == ("1", "1")

    blessed = hub.dispatch({"reason": "New policy"}).execute(expect=0)
    green = hub.schedule().execute(expect=0)
    assert blessed.errors == [] and blessed.outputs["verdict"] == "pass"
    assert green.outputs["baseline-version"] == blessed.outputs["baseline-version"]
    assert "New policy" in green.summary and "maintainer" in green.summary

    hub.dispatch({"restore": first.outputs["baseline-version"][:12]}).execute(expect=0)
    hub.schedule().execute(expect=1)


def test_a_pull_request_is_compared_with_what_it_would_merge_into(hub, first):
    hub.push("feature", {"README.md": "Hello\n"})
    moved = hub.push("main", suite(refund=NEW_REFUND)).sha
    version = hub.dispatch().execute(expect=0).outputs["baseline-version"]

    step = hub.open_pull("feature").run.execute(expect=0)

    assert results(step)["base_commit"] == moved
    assert version[:12] in step.summary and moved[:7] in step.summary


def test_a_renamed_case_keeps_its_baseline_on_the_base(hub, first):
    def renamed(files):
        return {name: text.replace("id: refund", "id: returns") for name, text in files.items()}

    hub.push("main", renamed(suite(refund=NEW_REFUND))).execute(expect=1)

    assert verdicts(hub.push("main", {"a": ""}).execute(expect=1))["returns"] == "fail"


def test_what_cannot_be_blessed_is_refused_and_nothing_is_saved(hub, first):
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    hub.push("main", suite("No refund for an idiot", NEW_SHIPPING))
    saved = len(hub.caches)

    assert f"-f pr=1 -f sha={pr.head}" in hub.dispatch(ref="stricter").execute(expect=2).errors[0]
    assert "approve itself" in pr.run.execute({"command": "bless"}, expect=2).errors[0]
    assert "refund cannot be blessed" in str(hub.dispatch().execute(expect=2).errors)
    hub.push("topic", suite()).execute(expect=0)
    assert len(hub.caches) == saved

    hub.dispatch({"cases": "shipping"}).execute(expect=0)
    assert verdicts(hub.schedule().execute()) == {"refund": "fail", "shipping": "pass"}


def test_two_blessings_racing_on_the_cache_both_survive(hub, first):
    hub.push("main", suite(NEW_REFUND, NEW_SHIPPING))
    rival = hub.dispatch({"cases": "shipping"})
    hub.before("CreateCacheEntry", lambda: rival.execute(expect=0))

    hub.dispatch({"cases": "refund"}).execute(expect=0)

    assert rival.conclusion == "success"
    hub.schedule().execute(expect=0)


def test_a_refused_save_fails_a_blessing_and_a_push(hub, first):
    hub.push("main", suite(refund=NEW_REFUND))
    hub.fail("CreateCacheEntry", 403, times=100)

    for run in hub.dispatch(), hub.push("main", suite()):
        step = run.execute(expect=2)
        assert "cache" in str(step.errors) and step.outputs["verdict"] == "error"


def test_a_wiped_cache_is_rebuilt_and_a_lost_one_stops_the_gate(hub, first):
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    hub.evict()
    assert verdicts(pr.run.execute(expect=1))["refund"] == "fail"

    hub.pass_days(91)
    for run in pr.run.rerun(), hub.schedule(), hub.schedule():
        assert "they are gone" in run.execute(expect=2).errors[0]

    hub.dispatch().execute(expect=0)
    pr.run.rerun().execute(expect=1)


@pytest.fixture
def bucket(hub):
    with S3Server() as server:
        hub.env.update(server.env)
        hub.inputs["store"] = server.store
        yield server


def test_blessings_from_elsewhere_in_a_shared_store_do_not_reach_a_pull_request(
    hub, model, bucket, tmp_path
):
    hub.push("main", suite()).execute(expect=0)
    hub.push("unrelated", suite(refund=NEW_REFUND))
    hub.dispatch(ref="unrelated").execute(expect=0)
    local = Project(hub.checkout(hub.tip("main"), tmp_path / "local"))
    local.env = {**hub.env, "DRIFTGATE_STORE": bucket.store}
    local.git("checkout", "--quiet", "-B", "main")
    for name, text in suite(refund=NEW_REFUND).items():
        local.write(name, text)
    local.run("run", expect=1)
    local.run("bless", expect=0)
    stored = bucket.read()

    hub.open_pull("stricter", suite(refund=NEW_REFUND)).run.execute(expect=1)

    assert bucket.read() == stored and hub.caches == []


def test_a_long_history_is_asked_for_once(hub, first):
    for number in range(120):
        last = hub.push("main", {"counter": str(number)})
    assert last.execute(expect=0).outputs["passed"] == "2"
    del hub.requests[:]

    step = hub.open_pull("stricter", suite(refund=NEW_REFUND)).run.execute(expect=1)

    assert step.warnings == []
    assert not [request for request in hub.requests if "/commits" in request.path]


def test_a_base_branch_that_keeps_no_baselines_is_announced_until_it_is_blessed(hub, first):
    hub.push("develop", suite(topics=["refund", "shipping", "gifts"])).execute(expect=0)
    pr = hub.open_pull("docs", {"README.md": "Hello\n"}, base="develop")

    assert "run the bless workflow on develop" in pr.run.execute(expect=0).warnings[0]

    hub.dispatch(ref="develop").execute(expect=0)
    assert pr.run.rerun().execute(expect=0).outputs["passed"] == "3"


def test_a_branch_that_pull_requests_are_merged_into_keeps_baselines(hub, first):
    hub.push("develop").execute(expect=0)
    topics = ["refund", "shipping", "gifts"]
    hub.open_pull("gifts", suite(topics=topics), base="develop").merge().execute(expect=0)

    step = hub.open_pull("docs", {"README.md": "Hello\n"}, base="develop").run.execute(expect=0)

    assert (step.outputs["passed"], step.warnings) == ("3", [])


def test_the_earlier_commit_gives_the_first_baseline_whichever_run_ends_first(hub):
    hub.push("main", suite(topics=["refund"])).execute(expect=0)
    adds, regresses = hub.push("main", suite()), hub.push("main", suite(shipping=NEW_SHIPPING))
    regresses.execute(expect=0)

    assert adds.execute(expect=0).warnings == []
    assert verdicts(hub.schedule().execute(expect=1))["shipping"] == "fail"


def test_a_case_that_gets_its_old_name_back_keeps_its_current_baseline(hub):
    def renamed(files):
        return {name: text.replace("id: refund", "id: returns") for name, text in files.items()}

    hub.push("main", suite())
    hub.dispatch().execute(expect=0)
    hub.push("main", renamed(suite())).execute(expect=0)
    hub.push("main", renamed(suite(refund=NEW_REFUND)))
    hub.dispatch().execute(expect=0)
    hub.push("main", suite(refund=NEW_REFUND)).execute(expect=0)

    assert hub.push("main", {"a": ""}).execute(expect=0).outputs["passed"] == "2"


def test_an_outage_on_the_base_does_not_switch_off_the_paired_test(hub, model):
    topics = [f"refund-{number}" for number in range(8)]
    hub.push("main", suite(topics=topics, extra="confirm: 1\n")).execute(expect=0)
    model.answer = lambda body: Reply(status=400)
    hub.push("main", {"a": ""}).execute(expect=1)
    asked = set()

    def wrong_at_first(body):
        question = body["messages"][-1]["content"]
        is_retry = question in asked
        asked.add(question)
        return answer(body) if is_retry else "Ask someone else."

    model.answer = wrong_at_first
    step = hub.open_pull("shaky", {"b": ""}).run.execute(expect=1)

    assert "shop declined: 8 cases" in step.errors[0]
