from datetime import timedelta

import pytest

from driftgate.github.accept import rerun_when_ended
from tests.github.shop import (
    NEW_REFUND,
    NEW_SHIPPING,
    THIRD_REFUND,
    accept,
    gate_comment,
    suite,
    verdicts,
)
from tests.support.github.jobs import Clients


@pytest.fixture
def pr(hub, first):
    """Red, as its refund policy is new."""
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    pr.run.execute(expect=1)
    return pr


def test_an_acceptance_holds_for_later_commits_but_not_for_a_new_regression(hub, pr):
    accept(hub, pr)

    pr.push({"README.md": "More\n"}).execute(expect=0)
    again = pr.push(suite(refund=THIRD_REFUND)).execute(expect=1)

    assert verdicts(again) == {"refund": "fail", "shipping": "pass"}
    assert "❌" in gate_comment(pr)


def test_the_rerun_is_green_however_the_model_would_answer_now(hub, model, pr):
    model.answer = lambda body: "Something else entirely"

    assert [step.code for step in accept(hub, pr)] == [0, 0]
    pr.run.rerun().execute(expect=0)


def test_requests_that_are_refused_say_why_on_the_pull_request(hub, pr):
    reviewed = pr.head
    pr.push(suite(refund=THIRD_REFUND))
    refusals = [
        (f"/driftgate accept {pr.head}", "stranger", "write access"),
        (f"/driftgate accept {reviewed}", "maintainer", "has moved"),
        ("/driftgate accept", "maintainer", f"/driftgate accept {pr.head}"),
        ("/driftgate accept @everyone", "maintainer", "is no commit id"),
    ]
    for body, user, cause in refusals:
        pr.comment(body, user=user).execute(expect=2)
        assert cause in pr.comments[-1].body
    assert hub.requested == []

    saved = len(hub.caches)
    hub.push("release", {})
    for inputs, ref, cause in [
        ({"sha": reviewed}, "main", "has moved"),
        ({}, "main", "wait for the check"),
        ({}, "release", "only on its base"),
    ]:
        step = hub.dispatch({"pr": pr.number, **inputs}, ref=ref).execute(expect=2)
        assert cause in step.errors[0] and cause in pr.comments[-1].body
    assert len(hub.caches) == saved


def test_a_comment_as_people_type_it_accepts_only_the_cases_it_names(hub, first):
    pr = hub.open_pull("both", suite(NEW_REFUND, NEW_SHIPPING))
    pr.run.execute(expect=1)

    pr.comment(f"/Driftgate accept:  `{pr.head[:7].upper()}`, refund \r\nLegal asked.").execute()
    _, rerun = hub.execute_requested()

    assert verdicts(rerun) == {"refund": "pass", "shipping": "fail"}
    assert "“Legal asked.”" in gate_comment(pr)
    assert accept(hub, pr, "shipping")[-1].code == 0


def test_a_failed_assert_is_never_waived(hub, first):
    pr = hub.open_pull("rude", suite("No refund for an idiot", NEW_SHIPPING))
    pr.run.execute(expect=1)

    _, rerun = accept(hub, pr)
    assert verdicts(rerun) == {"refund": "fail", "shipping": "pass"}
    assert "never waives a failed assert" in pr.comments[-1].body

    (refused,) = accept(hub, pr)
    assert refused.code == 2 and "never waives" in refused.errors[0]


def test_the_second_of_two_to_merge_has_to_accept_again(hub, pr):
    # It changes the same case through another line, so that git sees no conflict.
    files = {name: text.replace("topic: refund", "topic: gifts") for name, text in suite().items()}
    second = hub.open_pull("gifts", files)
    second.run.execute(expect=1)
    accept(hub, second)
    accept(hub, pr)
    pr.merge("rebase").execute(expect=0)

    lapsed = second.update_branch().execute(expect=1)
    assert any("has lapsed" in warning for warning in lapsed.warnings)

    assert accept(hub, second)[-1].code == 0
    second.merge("merge").execute(expect=0)


def test_a_check_against_a_baseline_that_has_since_moved_is_not_accepted(hub, pr):
    hub.push("main", suite(refund=THIRD_REFUND))
    hub.dispatch().execute(expect=0)

    (refused,) = accept(hub, pr)

    assert refused.code == 2 and "update the pull request" in refused.errors[0]


def test_accepted_pull_requests_stay_green_in_a_merge_queue(hub, pr):
    behind = hub.open_pull("slower", suite(shipping=NEW_SHIPPING))
    behind.run.execute(expect=1)
    accept(hub, behind)
    accept(hub, pr)
    saved, comments = len(hub.caches), len(pr.comments)

    for run in [pr.enqueue(), behind.enqueue()]:
        run.execute(expect=0)

    assert (len(hub.caches), len(pr.comments)) == (saved, comments)
    assert hub.land_queue().execute(expect=0).warnings == []


def test_a_closed_pull_request_leaves_no_trace_on_its_base(hub, pr):
    accept(hub, pr)
    pr.close()

    hub.push("main", suite(refund=NEW_REFUND)).execute(expect=1)


def test_a_removed_case_blocks_until_accepted_when_weakening_fails(hub, first):
    hub.inputs["weakened"] = "fail"
    pr = hub.open_pull("fewer", suite(topics=["refund"]))
    assert "shipping: removed" in pr.run.execute(expect=1).errors[0]

    assert accept(hub, pr)[-1].code == 0
    assert pr.merge("squash").execute(expect=0).warnings == []


def test_a_strict_gate_gets_baselines_only_from_people(hub):
    hub.inputs["strict-baseline"] = True
    run = hub.push("main", suite())
    run.execute(expect=1)
    run.rerun().execute(expect=1)
    hub.dispatch().execute(expect=0)

    pr = hub.open_pull("more", suite(topics=["refund", "shipping", "gifts"]))
    pr.run.execute(expect=1)

    assert accept(hub, pr)[-1].code == 0


def test_a_release_branch_keeps_its_own_acceptances(hub, first):
    hub.push("release", {"VERSION": "1\n"})
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND), base="release")
    pr.run.execute(expect=1)

    assert [step.code for step in accept(hub, pr)] == [0, 0]
    pr.merge("squash").execute(expect=0)

    del hub.requests[:]
    assert hub.push("release", {"VERSION": "2\n"}).execute(expect=0).warnings == []
    assert not [request for request in hub.requests if "/pulls/" in request.path]
    hub.open_pull("on-main", suite(refund=NEW_REFUND)).run.execute(expect=1)


def test_a_new_known_failure_is_a_change_of_the_gate_that_can_be_accepted(hub, first):
    hub.inputs["weakened"] = "fail"
    files = suite(topics=["refund", "shipping", "idiot"], extra="known_failing: [idiot]\n")
    style = "topic: idiot}\n    asserts: [{critical: false, "
    files = {
        name: text.replace("topic: idiot}\n    asserts: [{", style) for name, text in files.items()
    }
    pr = hub.open_pull("hard-case", files)
    assert verdicts(pr.run.execute(expect=1))["idiot"] == "known_failure"

    assert accept(hub, pr)[-1].code == 0
    assert pr.merge("squash").execute(expect=0).warnings == []


def test_a_case_that_comes_back_after_its_removal_was_accepted_is_compared(hub, first):
    pr = hub.open_pull("fewer", suite(topics=["refund"]))
    pr.run.execute(expect=1)
    accept(hub, pr)

    assert verdicts(pr.push(suite(shipping=NEW_SHIPPING)).execute(expect=1))["shipping"] == "fail"


def test_results_that_came_after_the_request_are_not_the_ones_accepted(hub, model, pr):
    pr.comment(f"/driftgate accept {pr.head}").execute(expect=0)
    model.answer = lambda body: "Go away"
    pr.run.rerun().execute(expect=1)
    pr.run.artifacts[-2].created_at += timedelta(seconds=2)  # GitHub's clock counts seconds

    assert [step.code for step in hub.execute_requested()] == [0, 0]

    assert pr.push({"README.md": "More\n"}).execute(expect=1).outputs["failed"] == "2"


def test_accepting_into_another_store_than_the_gates_is_refused(hub, pr):
    step = hub.dispatch({"pr": pr.number}).execute({"store": "elsewhere.db"}, expect=2)

    assert "the gate's `store`" in step.errors[0]


def test_a_stacked_pull_request_is_not_blamed_for_what_was_accepted_below_it(hub, pr):
    accept(hub, pr)
    above = hub.open_pull("slower", suite(NEW_REFUND, NEW_SHIPPING), base=pr.branch)

    assert verdicts(above.run.execute(expect=1)) == {"refund": "pass", "shipping": "fail"}
    assert accept(hub, above)[-1].code == 0
    hub.dispatch(ref=pr.branch).execute(expect=2)
    assert len(hub.labels) == 1  # main's


def test_one_of_githubs_stacks_is_accepted_layer_by_layer_and_lands_green(hub, pr):
    accept(hub, pr)
    hub.push("main", {"README.md": "Main moves on\n"})
    pr.push({"NOTES.md": "And so does the lower one\n"})
    above = hub.open_pull("final", suite(THIRD_REFUND), above=pr)

    assert verdicts(above.run.execute(expect=1)) == {"refund": "fail", "shipping": "pass"}
    assert "--ref main" in gate_comment(above)
    assert [step.code for step in accept(hub, above)] == [0, 0]

    assert above.merge_stack().execute(expect=0).warnings == []


@pytest.mark.parametrize("status", ["waiting", "pending", "queued"])
def test_a_check_whose_run_has_not_ended_is_not_said_to_run_again(hub, pr, status, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    github = Clients(hub.dispatch()).github
    pr.run.status = status

    assert f"still {status}" in rerun_when_ended(github, pr.run.id) and hub.requested == []

    hub.before("GET .*/runs/", lambda: None)
    hub.before("GET .*/runs/", lambda: setattr(pr.run, "status", "completed"))
    if status != "waiting":
        assert "running again" in rerun_when_ended(github, pr.run.id)
        assert hub.requested == [pr.run]


def test_an_acceptance_that_a_force_push_took_away_is_named(hub, pr):
    before = hub.tip("main")
    version = accept(hub, pr)[0].outputs["baseline-version"]
    pr.merge("squash").execute(expect=0)

    rewritten = hub.repository.commit(before, suite(refund=NEW_REFUND), "Better words")
    (warning,) = hub.move_branch("main", rewritten).execute(expect=1).warnings

    assert version[:12] in warning and "no longer in the history of main" in warning


def test_a_merged_acceptance_that_github_cannot_confirm_is_no_pass(hub, pr):
    accept(hub, pr)
    pr.merge()
    back = hub.open_pull("back", suite())
    hub.fail(f"GET .*/pulls/{pr.number}$", 503, times=4, headers={"retry-after": 0})

    assert "re-run the job" in back.run.execute(expect=2).errors[0]
    assert verdicts(back.run.rerun().execute(expect=1))["refund"] == "fail"
