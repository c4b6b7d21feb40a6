"""Moving, sharding or losing a store never turns a regression into `no_baseline`."""

import pytest

from tests.github.shop import NEW_REFUND, SUITE, suite, verdicts
from tests.support.github import GATE
from tests.support.s3_server import KEY, S3Server

REGRESSED = suite(refund=NEW_REFUND)[SUITE]


def test_suites_that_move_to_another_folder_keep_their_baselines(hub, first):
    pr = hub.open_pull("tidy", {SUITE: None, f"tests/{SUITE}": REGRESSED})

    assert verdicts(pr.run.execute({"paths": "tests/evals"}, expect=1))["refund"] == "fail"


def test_a_gate_that_moves_is_told_how_to_keep_its_baselines(hub, first):
    pr = hub.open_pull("tidy", {SUITE: None, f"agent/{SUITE}": REGRESSED})
    moved = {"working-directory": "agent"}

    assert "set the input `name`" in pr.run.execute(moved, expect=2).errors[0]
    pr.run.rerun().execute({**moved, "name": "default"}, expect=1)
    pr.merge().execute(moved, expect=2)


@pytest.mark.parametrize(("workflow", "code"), [("name: [small, large]", 0), ("name: large", 2)])
def test_a_second_gate_of_the_same_suites_starts_while_the_first_is_in_use(hub, workflow, code):
    hub.push("main", suite()).execute({"name": "small"}, expect=0)

    run = hub.push("main", {".github/workflows/driftgate.yml": workflow})

    run.execute({"name": "large"}, expect=code)


def test_a_store_that_is_deleted_from_s3_is_lost_and_the_cache_takes_over_its_backup(hub):
    with S3Server() as bucket:
        hub.env.update(bucket.env)
        hub.push("main", suite()).execute({"store": bucket.store}, expect=0)
        pr = hub.open_pull("stricter", {SUITE: REGRESSED})
        bucket.client.delete_object(Bucket=bucket.bucket, Key=KEY)

        assert "they are gone" in pr.run.execute({"store": bucket.store}, expect=2).errors[0]
        assert verdicts(pr.run.rerun().execute({"store": "cache"}))["refund"] == "fail"


def test_a_fork_that_cannot_reach_s3_is_compared_with_the_backup(hub, model):
    with S3Server() as bucket:
        hub.push("main", suite()).execute({"store": bucket.store}, env=hub.env | bucket.env)
    pr = hub.open_pull("stricter", {SUITE: REGRESSED}, fork=True)
    without_variables = {"store": "s3:///driftgate.db"}

    assert verdicts(pr.run.execute(without_variables, env=model.env))["refund"] == "fail"
    keyless = model.env | {"OPENAI_API_KEY": ""}
    docs = hub.open_pull("docs", {"README.md": "Hello\n"}, fork=True)
    docs.run.execute({**without_variables, "reuse": "true"}, env=keyless, expect=0)
    hub.artifacts.clear()
    assert "no current backup" in pr.run.rerun().execute(expect=2).errors[0]
    own = hub.open_pull("own", {"README.md": "Hello\n"})
    assert "does not name a bucket" in own.run.execute(without_variables, expect=2).errors[0]


def test_shards_that_read_another_store_are_not_merged(hub, first):
    run = hub.open_pull("stricter", {SUITE: REGRESSED}).run
    for index in 1, 2:
        run.execute({"shard": f"{index}/2", "store": "empty.db"}, job=f"shard-{index}", expect=0)

    assert "without the baselines" in run.execute({"command": "merge"}, expect=2).errors[0]


def test_an_older_backup_does_not_pass_a_return_to_what_it_holds(hub, first):
    hub.push("main", {SUITE: REGRESSED})
    hub.dispatch().execute(expect=0)
    hub.artifacts.remove([each for each in hub.artifacts if "baselines" in each.name][-1])
    hub.evict()
    pr = hub.open_pull("back", suite())

    assert "older copy" in pr.run.execute(expect=2).summary
    hub.schedule().execute(expect=2)
    hub.dispatch().execute(expect=0)
    pr.run.rerun().execute(expect=1)


def test_a_workflow_without_issues_write_still_gates_and_notices_a_loss(hub):
    granted = {"contents": "read", "actions": "read", "pull-requests": "write"}
    hub.workflows[GATE].permissions = granted

    assert "`issues: write`" in hub.push("main", suite()).execute(expect=0).warnings[-1]
    pr = hub.open_pull("stricter", {SUITE: REGRESSED})
    assert pr.run.execute(expect=1).warnings == []
    hub.evict()
    hub.artifacts.clear()
    assert "they are gone" in pr.run.rerun().execute(expect=2).errors[0]
