"""The clients of the cache service and the artifact service."""

import dataclasses

import pytest

from driftgate.clients.http import HttpClient
from driftgate.github.api.artifact_service import ArtifactService
from driftgate.github.api.cache_service import CacheService
from driftgate.github.api.errors import GitHubError
from tests.support.github.jobs import AT_ONCE, Clients


@pytest.fixture
def main(hub):
    return Clients(hub.runs[0])


def test_a_key_is_saved_once_and_found_by_its_start(main):
    assert main.cache.find(["k-"]) is None
    assert main.cache.save("k-1", b"one")
    assert main.cache.save("k-2", b"two")
    assert not main.cache.save("k-1", b"changed")

    assert main.cache.download(main.cache.find(["k-"])) == b"two"
    assert main.cache.download(main.cache.find(["absent", "k-1"])) == b"one"
    assert main.cache.keys("k-", "refs/heads/main") == ["k-2", "k-1"]


def test_a_pull_request_reads_the_base_but_writes_its_own_scope(hub, main):
    pr = Clients(hub.open_pull("change").run)
    main.cache.save("k-main", b"main")
    assert pr.cache.find(["k-"]).key == "k-main"

    pr.cache.save("k-pr", b"pr")
    main.cache.save("k-later", b"main")

    assert pr.cache.find(["k-"]).key == "k-pr"
    assert main.cache.find(["k-pr"]) is None


def test_a_read_only_job_is_told_where_to_save(hub):
    cache = Clients(hub.open_pull("change").comment("hello")).cache
    with pytest.raises(GitHubError, match=r"(?s)cache write denied.*workflow_dispatch") as raised:
        cache.save("k", b"data")

    assert raised.value.forbidden


def test_a_cache_that_may_not_be_read_is_not_a_miss(hub):
    with pytest.raises(GitHubError, match="cache mode is `write-only`"):
        Clients(hub.schedule(), cache_mode="write-only").cache.find(["k"])


@pytest.mark.parametrize("status", [429, 500, 503])
def test_every_step_of_a_save_is_retried(hub, main, status):
    for step in ("CreateCache", "PUT /blobs", "FinalizeCache", "GetCache", "GET /blobs"):
        hub.fail(step, status, headers=AT_ONCE)

    assert main.cache.save("k", b"data")
    assert main.cache.download(main.cache.find(["k"])) == b"data"


def test_a_save_whose_last_reply_was_lost_counts(hub, main):
    hub.fail("FinalizeCache", after=True, headers=AT_ONCE)

    assert main.cache.save("k", b"data")


def test_an_artifact_whose_last_reply_was_lost_counts(hub, main):
    hub.fail("FinalizeArtifact", after=True, headers=AT_ONCE)

    assert main.artifacts.upload("bundle", b"data").id == hub.artifacts[0].id


def test_a_download_that_breaks_off_is_fetched_again(hub, main):
    main.cache.save("k", b"0123456789")
    hub.truncate("GET /blobs")

    assert main.cache.download(main.cache.find(["k"])) == b"0123456789"


def test_artifacts_of_all_jobs_and_attempts_are_listed(hub, main):
    first = main.artifacts.upload("shard", b"first")
    Clients(main.run, name="other").artifacts.upload("é.html", b"<p>", "text/html")
    again = Clients(main.run.rerun())
    again.artifacts.upload("shard", b"second")
    Clients(hub.schedule()).artifacts.upload("of another run", b"")

    listed = again.artifacts.list()
    assert sorted(map(again.artifacts.download, listed)) == [b"<p>", b"first", b"second"]
    assert {each.id for each in again.github.artifacts_of(main.run.id)} == {e.id for e in listed}
    assert again.github.download_artifact(first.id) == b"first"
    assert first.url == f"{main.job.run_url}/artifacts/{first.id}"


def test_a_name_is_used_once_unless_it_is_replaced(hub, main):
    main.artifacts.upload("bundle", b"old")
    with pytest.raises(GitHubError, match=r"409.*already exists"):
        main.artifacts.upload("bundle", b"new")
    Clients(main.run, name="other").artifacts.upload("bundle", b"new", replace=True)

    assert [each.data for each in hub.artifacts] == [b"new"]


def test_an_expired_artifact_is_gone(hub, main):
    uploaded = main.artifacts.upload("bundle", b"data")
    hub.pass_days(91)

    assert main.github.artifacts_of(main.run.id) == []
    with pytest.raises(GitHubError, match=r"410.*expired"):
        main.github.download_artifact(uploaded.id)


@pytest.mark.parametrize(("days", "kept"), [(3, 3), (400, 90), (None, 90)])
def test_an_artifact_is_kept_as_asked_within_the_repositorys_limit(hub, main, days, kept):
    main.artifacts.upload("bundle", b"data", days=days)

    (artifact,) = hub.artifacts
    assert round((artifact.expires_at - artifact.created_at).total_seconds() / 86400) == kept


def test_signed_urls_get_no_token(hub, main):
    main.cache.save("k", b"data")
    main.cache.download(main.cache.find(["k"]))
    main.github.download_artifact(main.artifacts.upload("bundle", b"data").id)

    signed = [request for request in hub.requests if request.path.startswith("/blobs")]
    assert [request.headers.get("Authorization") for request in signed] == [None] * 4


def test_no_message_holds_a_signature_or_a_token(hub, main):
    main.cache.save("k", b"0123456789")
    entry = main.cache.find(["k"])
    (signature,) = (each for each in hub.blobs.signatures if each in entry.url)
    echo = f"bad URL {entry.url} or sig={signature} for {main.job.runtime_token}"
    shown = [repr(entry)]
    for spoil, call in [
        (lambda: hub.fail("GetCache", 400, message=echo), lambda: main.cache.find(["k"])),
        (hub.blobs.signatures.clear, lambda: main.cache.download(entry)),
        (lambda: hub.truncate("GET /blobs", times=9), lambda: main.cache.download(entry)),
    ]:
        spoil()
        with pytest.raises(GitHubError) as raised:
            call()
        shown.append(str(raised.value))

    assert signature not in str(shown)
    assert main.job.runtime_token not in str(shown)


def test_enterprise_server_is_told_what_to_use_instead(hub):
    hub.server_url = "https://git.example.com"
    clients = Clients(hub.schedule())
    with pytest.raises(GitHubError, match=r"(?s)Enterprise Server.*`store` input to s3://"):
        clients.cache.find(["k"])
    with pytest.raises(GitHubError, match=r"(?s)Enterprise Server.*actions/upload-artifact"):
        clients.artifacts.upload("bundle", b"data")

    assert hub.requests == []


def test_a_run_step_is_told_to_become_a_uses_step(main):
    job = dataclasses.replace(main.job, runtime_token="")
    with pytest.raises(GitHubError, match="as a `uses:` step"):
        CacheService(job, HttpClient({})).find(["k"])
    with pytest.raises(GitHubError, match="names no run"):
        ArtifactService(dataclasses.replace(job, runtime_token="a.b.c"), HttpClient({})).list()
