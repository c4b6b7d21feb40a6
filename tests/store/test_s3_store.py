import base64
import hashlib
import os
import socket
import sqlite3
import subprocess
import sys
import time

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.store import s3 as s3_store
from driftgate.store.s3 import S3Remote
from tests.support.github.jobs import blessed, pulled
from tests.support.process import ROOT, sealed_environment
from tests.support.s3_server import S3Server, SeaweedServer

# Waits for a line, so that all writers start together.
WRITER = """
import os, sys
from driftgate.store.database import Database
from driftgate.store.s3 import S3Remote
from tests.support.rows import bless_one

remote, database = S3Remote(sys.argv[1], os.environ), Database.in_memory()
remote.pull(database)
bless_one(database, sys.argv[2], "text")
print("ready", flush=True)
sys.stdin.readline()
remote.push(database)
"""


@pytest.fixture
def s3():
    with S3Server() as server:
        yield server


@pytest.fixture(params=["moto", pytest.param("seaweedfs", marks=pytest.mark.optin)])
def any_s3(request, tmp_path):
    with S3Server() if request.param == "moto" else SeaweedServer(tmp_path) as server:
        yield server


def remote(s3, **env):
    return S3Remote(s3.store, {**s3.env, **env})


def start_writer(s3, case_id, **env):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, s3.store, case_id],
        cwd=ROOT,
        env=sealed_environment(**{**s3.env, **env}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_a_store_starts_new_and_keeps_the_union(any_s3):
    assert pulled(remote(any_s3)) == ("new", set())
    remote(any_s3).push(blessed("a"))
    remote(any_s3).push(blessed("b"))

    assert pulled(remote(any_s3)) == ("found", {"a", "b"})


def test_eight_processes_at_once_lose_nothing(any_s3):
    writers = {f"case-{number}": start_writer(any_s3, f"case-{number}") for number in range(8)}
    for writer in writers.values():
        writer.stdout.readline()
    for writer in writers.values():
        print(file=writer.stdin, flush=True)
    errors = [writer.communicate()[1] for writer in writers.values()]

    assert errors == [""] * 8
    assert pulled(remote(any_s3)) == ("found", set(writers))


@pytest.mark.parametrize("existing", [set(), {"old"}])
def test_a_rival_between_the_read_and_the_put_is_kept(s3, existing):
    if existing:
        s3.write(blessed(*existing).export())
    s3.before("PUT", lambda: remote(s3).push(blessed("rival")))
    remote(s3).push(blessed("ours"))

    assert pulled(remote(s3)) == ("found", {*existing, "ours", "rival"})


@pytest.mark.parametrize(
    ("status", "code"), [(409, "ConditionalRequestConflict"), (404, "NoSuchKey")]
)
def test_the_other_signs_of_a_lost_race_are_retried(s3, status, code):
    s3.write(blessed("old").export())
    s3.requests.clear()
    s3.fail("PUT", status, code)
    remote(s3).push(blessed("ours"))

    assert pulled(remote(s3)) == ("found", {"old", "ours"})
    first, second = (headers["If-Match"] for method, headers in s3.requests if method == "PUT")
    assert first == second


@pytest.mark.parametrize(("attempts", "tries"), [("", 6), ("9", 9), ("2", 2)])
def test_a_busy_server_is_asked_as_often_as_aws_max_attempts_says(s3, monkeypatch, attempts, tries):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    s3.fail("PUT", 503, "SlowDown", times=tries - 1)
    remote(s3, AWS_MAX_ATTEMPTS=attempts).push(blessed("a"))

    s3.fail("GET", 503, "SlowDown", times=tries)
    with pytest.raises(NoVerdict, match="S3 answered 503"):
        pulled(remote(s3, AWS_MAX_ATTEMPTS=attempts))


def test_an_empty_variable_of_the_process_is_unset(s3, monkeypatch):
    names = "PROFILE", "DEFAULT_PROFILE", "MAX_ATTEMPTS", "RETRY_MODE", "CA_BUNDLE", "SESSION_TOKEN"
    empty = {f"AWS_{name}": "" for name in (*names, "REGION", "ENDPOINT_URL_S3", "DEFAULTS_MODE")}
    monkeypatch.setattr(os, "environ", sealed_environment(**s3.env, **empty))

    assert pulled(S3Remote(s3.store, os.environ)) == ("new", set())


def test_the_read_role_reads_and_is_told_what_a_write_needs(s3):
    remote(s3).push(blessed("a"))

    assert pulled(remote(s3, **s3.read_only_env)) == ("found", {"a"})
    with pytest.raises(NoVerdict, match="allow s3:PutObject"):
        remote(s3, **s3.read_only_env).push(blessed("b"))


def test_a_server_that_takes_an_etag_only_without_quotes_is_written_to(s3):
    s3.refusal = lambda request: '"' in request.headers.get("If-Match", "") and (412, "412")
    for case_id in "ab":
        remote(s3).push(blessed(case_id))

    assert pulled(remote(s3)) == ("found", {"a", "b"})
    conditions = [headers.get("If-Match") for method, headers in s3.requests if method == "PUT"]
    assert conditions == [None, f'"{conditions[2]}"', conditions[2]]


def test_a_put_carries_the_checksum_that_object_lock_asks_for(s3):
    remote(s3).push(blessed("a"))

    (sent,) = (headers["Content-Md5"] for method, headers in s3.requests if method == "PUT")
    assert base64.b64decode(sent) == hashlib.md5(s3.read()).digest()


def test_a_refusal_by_kms_names_its_permissions(s3):
    s3.fail("PUT", 403, "AccessDenied", message="not authorized to perform: kms:GenerateDataKey")
    with pytest.raises(NoVerdict, match="allow kms:Decrypt"):
        remote(s3).push(blessed("a"))


def test_a_store_of_format_1_opens_whole_and_is_saved_on(s3):
    s3.write((ROOT / "tests/formats/1/store.db").read_bytes())
    _, before = pulled(remote(s3))
    remote(s3).push(blessed("new"))

    assert before and pulled(remote(s3)) == ("found", {*before, "new"})


def test_races_are_retried_within_a_bound(s3, monkeypatch):
    monkeypatch.setattr(s3_store, "_RACES", 2)
    s3.fail("PUT", 412, "PreconditionFailed", times=3)
    with pytest.raises(NoVerdict, match="changed under each of 2 tries"):
        remote(s3).push(blessed("ours"))


@pytest.mark.parametrize(
    ("method", "status", "code", "said"),
    [
        ("GET", 403, "AccessDenied", "s3:ListBucket"),
        ("GET", 403, "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"),
        ("GET", 404, "NoSuchBucket", "create the bucket"),
        ("PUT", 403, "AccessDenied", "s3:PutObject"),
        ("PUT", 501, "NotImplemented", "conditional writes"),
    ],
)
def test_a_refusal_is_not_a_new_store_and_names_its_fix(s3, method, status, code, said):
    s3.fail(method, status, code)
    with pytest.raises(NoVerdict, match=f"(?s){s3.store}: S3 answered {status}.*{said}"):
        remote(s3).push(blessed("ours"))

    assert pulled(remote(s3)) == ("new", set())


def test_a_store_deleted_from_a_versioned_bucket_is_lost(s3):
    s3.fail("GET", 404, "NoSuchKey", times=2, headers={"x-amz-delete-marker": "true"})
    assert pulled(remote(s3)) == ("lost", set())

    remote(s3).push(blessed("new"))
    assert pulled(remote(s3)) == ("found", {"new"})


def test_a_download_that_breaks_off_is_tried_again_but_never_used(s3):
    remote(s3).push(blessed("a"))
    s3.truncate(times=2)
    assert pulled(remote(s3)) == ("found", {"a"})

    s3.truncate(times=6)
    with pytest.raises(NoVerdict, match="the download broke off"):
        remote(s3).push(blessed("b"))
    assert pulled(remote(s3)) == ("found", {"a"})


def of_a_newer_format():
    connection = sqlite3.connect(":memory:")
    connection.deserialize(blessed("a").export())
    connection.execute("PRAGMA user_version = 99")
    return connection.serialize()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        pytest.param(b"", "is corrupt", id="empty"),
        pytest.param(b"<html>", "is corrupt", id="other"),
        pytest.param(blessed("a").export()[:-5000], "is corrupt", id="short"),
        pytest.param(of_a_newer_format(), "has format 99", id="newer"),
    ],
)
def test_a_corrupt_or_newer_store_is_never_overwritten(s3, content, said):
    s3.write(content)
    for use in (remote(s3).pull, remote(s3).push):
        with pytest.raises(NoVerdict, match=f"{s3.store} {said}"):
            use(blessed("ours"))

    assert s3.read() == content


@pytest.mark.parametrize("silent", [False, True])
def test_a_server_that_refuses_or_says_nothing_is_unreachable(s3, monkeypatch, silent):
    monkeypatch.setattr(s3_store, "_GET_TIMEOUT_S", 0.05)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if silent:
            ours.listen()
        endpoint = f"http://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(NoVerdict, match=r"(?s)cannot read the store.*check the network"):
            pulled(remote(s3, AWS_ENDPOINT_URL=endpoint, AWS_MAX_ATTEMPTS="1"))


def test_a_put_may_wait_its_turn_for_longer_than_a_get(s3, monkeypatch):
    monkeypatch.setattr(s3_store, "_GET_TIMEOUT_S", 1)
    s3.before("PUT", lambda: time.sleep(1.5))
    remote(s3).push(blessed("patient"))

    assert [method for method, _ in s3.requests].count("PUT") == 1
    assert pulled(remote(s3)) == ("found", {"patient"})


def test_the_given_environment_beats_the_processs(s3, monkeypatch):
    process = {**s3.env, "AWS_ENDPOINT_URL": f"{s3.url}/wrong", "AWS_SESSION_TOKEN": "other"}
    monkeypatch.setattr(os, "environ", sealed_environment(**process))
    given = {**s3.read_only_env, "AWS_REGION": "eu-west-3", "AWS_PROFILE": ""}

    assert pulled(remote(s3, **given)) == ("new", set())
    ((_, headers),) = s3.requests
    assert "Credential=dummy-read-only-key/" in headers["Authorization"]
    assert "/eu-west-3/s3/" in headers["Authorization"]
    assert "X-Amz-Security-Token" not in headers


def test_missing_credentials_are_named(s3, tmp_path):
    writer = start_writer(s3, "a", AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", HOME=tmp_path)

    assert "there are no AWS credentials" in writer.communicate()[1]


def test_a_key_is_taken_as_written(s3):
    S3Remote(f"s3://{s3.bucket}/é q?x#1%41.db", s3.env).push(blessed("a"))

    (stored,) = s3.client.list_objects_v2(Bucket=s3.bucket)["Contents"]
    assert stored["Key"] == "é q?x#1%41.db"


@pytest.mark.parametrize("url", ["s3://", "s3://b", "s3://b/", "s3://b/folder/", "s3://a b/k"])
def test_a_malformed_url_is_refused(s3, url):
    with pytest.raises(NoVerdict, match="bucket"):
        pulled(S3Remote(url, s3.env))
