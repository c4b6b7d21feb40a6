import pytest

from driftgate.clients import http
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.rest import TRIES
from tests.support.github import BLESS
from tests.support.github.jobs import AT_ONCE, Clients

MARKER = "<!-- driftgate: default -->"


@pytest.fixture
def pr(hub):
    return hub.open_pull("shorter", {"prompt.txt": "Be brief."})


@pytest.fixture
def github(pr):
    return Clients(pr.run).github


def test_first_parents_pass_over_merged_branches(hub, pr, github):
    root = hub.tip("main")
    second = hub.push("main", {"other.txt": "x"}).sha
    merge = pr.merge("merge").sha

    assert github.first_parents(merge) == {merge: second, second: root, pr.head: root, root: None}
    assert github.merge_base(second, "shorter") == root


@pytest.mark.parametrize("method", ["squash", "rebase", "merge"])
def test_a_pull_has_a_merge_commit_only_once_merged(hub, pr, github, method):
    before = github.pull(pr.number)
    pr.merge(method)
    after = github.pull(pr.number)

    assert (before.state, before.merged, before.merge_commit) == ("open", False, None)
    assert (after.state, after.merged, after.merge_commit) == ("closed", True, hub.tip("main"))
    assert after.head_sha == pr.head


def test_a_merge_queue_names_every_entry(hub, pr, github):
    other = hub.open_pull("other", {"other.txt": "x"})
    first, second = pr.enqueue(), other.enqueue()

    assert second.ref.endswith(f"/pr-{other.number}-{first.sha}")
    assert github.merge_queue("main") == {first.sha: pr.number, second.sha: other.number}
    hub.land_queue(count=1)
    assert github.merge_queue("main") == {second.sha: other.number}
    assert github.pull(pr.number).merge_commit == first.sha


def test_names_stay_data_in_paths_and_queries(hub, github):
    branch = "fix/é+1&state=all#2%41"
    ours = hub.open_pull(branch)
    hub.open_pull(branch, fork=True)

    assert [pull.number for pull in github.open_pulls_from(branch)] == [ours.number]
    assert github.branch_heads(branch) == {branch: ours.head}
    assert not github.can_write("maintainer/permission?")
    assert not github.can_write("nobody/../maintainer")


def test_only_writers_can_write(hub, github):
    roles = ["admin", "maintain", "write", "triage", "read", "none"]
    hub.access.update({role: role for role in roles})

    assert list(filter(github.can_write, [*roles, "stranger"])) == ["admin", "maintain", "write"]


def test_our_comment_is_found_on_any_page_by_marker_and_author(pr, github):
    pr.add_comment(f"{MARKER} copied:", "outsider")
    pr.add_comment(f"{MARKER} quoted:", "other-app[bot]")
    for number in range(210):
        pr.add_comment(f"remark {number}", "author")
    assert github.own_comment(pr.number, MARKER) is None

    github.post_comment(pr.number, f"{MARKER} red")
    github.edit_comment(github.own_comment(pr.number, MARKER).id, f"{MARKER} grün")

    assert [each.body for each in pr.comments[212:]] == [f"{MARKER} grün"]


@pytest.mark.parametrize("written", [True, False])
def test_a_comment_is_posted_once_whatever_a_502_meant(hub, pr, github, written):
    hub.fail("POST .*/comments", after=written, headers=AT_ONCE)
    github.post_comment(pr.number, "red")

    assert [each.body for each in pr.comments] == ["red"]


def test_a_comment_over_the_limit_is_refused(pr, github):
    github.post_comment(pr.number, "é" * 65_536)
    with pytest.raises(GitHubError, match="422"):
        github.post_comment(pr.number, "é" * 65_537)


@pytest.mark.parametrize("limit", [{}, {"primary": True}, {"status": 429}])
def test_rate_limits_and_server_errors_are_retried(hub, pr, github, limit):
    hub.rate_limit("/pulls/", **limit)
    hub.fail("/pulls/", 503)

    assert github.pull(pr.number).head_sha == pr.head
    assert [request.status for request in hub.requests] == [limit.get("status", 403), 503, 200]


def test_a_secondary_limit_that_names_no_wait_gets_a_minute_and_then_two(hub, github, monkeypatch):
    waits = []
    monkeypatch.setattr(http, "sleep", waits.append)
    hub.fail("/pulls/", 403, times=100, message="You have exceeded a secondary rate limit")
    with pytest.raises(GitHubError, match="when the rate limit ends"):
        github.pull(1)

    assert waits == [60, 120]


def test_retries_are_bounded(hub, pr, github):
    hub.fail("/pulls/", times=100, headers=AT_ONCE)
    with pytest.raises(GitHubError, match="cannot read pull request #1: GitHub answered 502"):
        github.pull(pr.number)

    assert len(hub.requests) == TRIES


@pytest.mark.parametrize("primary", [True, False])
def test_a_long_rate_limit_is_neither_awaited_nor_taken_for_a_permission(hub, pr, github, primary):
    hub.rate_limit("/pulls/", seconds=1830, primary=primary)
    with pytest.raises(GitHubError, match="when the rate limit ends, in about 31 min") as raised:
        github.pull(pr.number)

    assert not raised.value.forbidden
    assert len(hub.requests) == 1


def test_a_refusal_names_the_missing_permission(hub, pr):
    github = Clients(pr.run, permissions={}).github
    for permission, call in [
        ("contents: read", lambda: github.first_parents(pr.head)),
        ("pull-requests: read", lambda: github.pull(1)),
        ("pull-requests: write", lambda: github.post_comment(1, "red")),
        ("actions: read", lambda: github.runs_for(pr.head)),
        ("actions: write", lambda: github.rerun(pr.run.id)),
        ("actions: write", lambda: github.dispatch(BLESS, "main", {})),
    ]:
        hub.requests.clear()
        with pytest.raises(GitHubError, match=f"fix: add `{permission}` to the job's") as raised:
            call()
        assert raised.value.forbidden
        assert len(hub.requests) == 1


def test_a_forks_token_reads_but_does_not_write(hub):
    pr = hub.open_pull("main", fork=True)
    github = Clients(pr.run).github

    assert github.pull(pr.number).head_sha == pr.head
    with pytest.raises(GitHubError, match="from a fork"):
        github.post_comment(pr.number, "red")


def test_a_run_is_rerun_once_it_has_ended(hub, pr):
    github = Clients(pr.comment("/driftgate accept")).github
    (run,) = github.runs_for(pr.head)
    with pytest.raises(GitHubError, match="already running") as raised:
        github.rerun(run.id)
    assert "permissions" not in str(raised.value)

    pr.run.status = "completed"
    github.rerun(run.id)

    assert (github.run(run.id).attempt, run.event) == (2, "pull_request")


def test_a_comment_gets_a_reaction_and_starts_a_workflow(hub, pr):
    clients = Clients(pr.comment("/driftgate accept"))
    clients.github.react(clients.job.event["comment"]["id"], "rocket")
    clients.github.dispatch(clients.job.workflow_file, "main", {"pr": "1", "reason": 'a "b"\nc'})

    assert pr.comments[0].reactions == ["rocket"]
    assert [run.payload["inputs"] for run in hub.requested] == [{"pr": "1", "reason": 'a "b"\nc'}]
    with pytest.raises(GitHubError, match="Unexpected inputs"):
        clients.github.dispatch(BLESS, "main", {"colour": "red"})


def test_a_reply_of_another_shape_is_no_traceback(hub, pr, github):
    for call in (lambda: github.pull(1), lambda: github.runs_for(pr.head)):
        hub.fail("GET", 200)
        with pytest.raises(GitHubError, match="does not have the expected form"):
            call()


def test_the_token_does_not_follow_a_link_off_the_api(hub, pr, github):
    link = {"Link": f'<{hub.server.url}/elsewhere>; rel="next"'}
    hub.fail_with("/pulls$", body=[], headers=link)
    with pytest.raises(GitHubError, match="another server"):
        github.open_pulls_from("shorter")

    assert len(hub.requests) == 1
