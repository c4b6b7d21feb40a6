"""`driftgate pull`, on a laptop with a clone of the stand-in's repository."""

import os

import pytest

from driftgate.github.download import _repository
from tests.github.shop import NEW_REFUND, SUITE, accept, suite
from tests.support.github import GATE
from tests.support.github.payloads import REPOSITORY
from tests.support.process import ROOT, Project
from tests.support.s3_server import S3Server

TOKEN = "gho_dummy0123456789abcdefghij"
WORKFLOW = f".github/workflows/{GATE}"
STARTER = {WORKFLOW: (ROOT / "examples/github" / GATE).read_text()}


def gate(inputs):
    return f"jobs: {{gate: {{steps: [{{uses: org/driftgate/host@v1, with: {{{inputs}}}}}]}}}}"


@pytest.fixture
def clone(hub, model):
    def clone(commit=None):
        laptop = Project(hub.checkout(commit or hub.tip("main"), hub.path / "laptop"))
        laptop.git("fetch", "--quiet", "--update-shallow", "--depth=50", *fetch_from(hub, laptop))
        laptop.git("config", "remote.origin.url", f"git@github.com:{REPOSITORY}.git")
        hub.user_tokens[TOKEN] = {"actions": "read"}
        laptop.env = {**model.env, "GITHUB_API_URL": f"{hub.server.url}/api", "GH_TOKEN": TOKEN}
        return laptop

    return clone


def fetch_from(hub, laptop):
    return hub.repository.path, laptop.git("rev-parse", "HEAD")


def test_a_laptop_gets_the_baselines_and_answers_that_a_pull_request_has(hub, model, clone):
    hub.push("main", suite() | STARTER).execute(expect=0)
    pr = hub.open_pull("stricter", suite(refund=NEW_REFUND))
    pr.run.execute(expect=1)
    accept(hub, pr)
    pr.merge().execute(expect=0)
    laptop = clone()
    assert "`driftgate pull` fetches" in laptop.run("run", "--case", "refund", expect=0).output

    said = laptop.run("pull", expect=0).stdout

    assert "2 new versions" in said and "baselines for 2 cases" in said and "2 answers" in said
    calls = len(model.requests)
    assert laptop.run("run", "--reuse", "--json", expect=0).json["passed"] == 2
    assert len(model.requests) == calls
    laptop.write(SUITE, suite()[SUITE])
    assert f"{SUITE}:5" in laptop.run("run", expect=1).stdout

    laptop.run("bless", expect=0)
    assert "0 new versions" in laptop.run("pull", expect=0).stdout
    laptop.run("run", expect=0)


def test_a_named_gate_in_s3_is_pulled_through_github_or_from_the_bucket(hub, model, clone):
    with S3Server() as bucket:
        files = suite() | {WORKFLOW: gate("name: shop, store: 's3://${{ vars.B }}/a.db'")}
        inputs = {"name": "shop", "store": bucket.store}
        hub.push("main", files).execute(inputs, env=bucket.env, expect=0)
        laptop = clone()

        for number, flags in enumerate([(), ("--from", bucket.store)]):
            store = "--store", hub.path / f"{number}.db"
            said = laptop.run("pull", *store, *flags, env=bucket.read_only_env, expect=0).stdout
            assert "baselines for 2 cases" in said and "2 answers" in said
        refused = laptop.run("pull", "--store", bucket.store, env=bucket.env, expect=2)
        assert "runs read it directly" in refused.stderr


def test_a_checkout_behind_the_newest_baselines_is_told_so(hub, clone):
    old = hub.push("main", {"README.md": "Hello\n"}).sha
    hub.push("main", suite()).execute(expect=0)

    assert "fetch and merge main" in clone(old).run("pull", expect=0).stdout


def test_what_is_missing_is_named_with_what_to_do(hub, clone, tmp_path):
    hub.push("main", suite() | STARTER)
    hub.open_pull("main", fork=True).run.execute(env=hub.env)
    laptop, gh = clone(), tmp_path / "bin/gh"
    gh.parent.mkdir()
    gh.write_text('#!/bin/sh\n[ "$*" = "auth token --hostname github.com" ] && echo "$SIGNED_IN"')
    gh.chmod(0o755)
    laptop.env["PATH"] = f"{gh.parent}{os.pathsep}{os.environ['PATH']}"
    hub.user_tokens["narrow"] = {}

    for flags, env, said in [
        ((), {"GH_TOKEN": ""}, "run `gh auth login`"),
        ((), {"GH_TOKEN": "expired"}, "sign in again"),
        ((), {"GH_TOKEN": "", "GITHUB_TOKEN": "narrow"}, "a token that has `actions: read`"),
        ((), {"GH_TOKEN": "", "SIGNED_IN": TOKEN}, "run the gate's workflow on main"),
        (("--repo", "other/repo"), {}, "shows no repository other/repo"),
        (("--from", "missing.db"), {}, "missing.db holds no baselines"),
    ]:
        assert said in laptop.run("pull", *flags, env=env, expect=2).stderr
    for text, said in [
        (gate("store: evals/base.db"), "run with `--store evals/base.db`"),
        (gate("name: other"), "choose with --name"),
    ]:
        laptop.write(".github/workflows/second.yaml" if "other" in text else WORKFLOW, text)
        assert said in laptop.run("pull", expect=2).stderr
    laptop.git("config", "remote.origin.url", "https://gitlab.example/a/b.git")
    assert "no git remote" in laptop.run("pull", "--name", "default", expect=2).stderr
    assert not (laptop.path / ".driftgate/driftgate.db").exists()


@pytest.mark.parametrize(
    ("text", "server"),
    [
        ("my-org/my.repo", "github.com"),
        ("https://github.com/my-org/my.repo/", "github.com"),
        ("https://me:secret@github.com/my-org/my.repo.git", "github.com"),
        ("ssh://git@ssh.github.com:443/my-org/my.repo.git", "github.com"),
        ("team@team.ghe.com:my-org/my.repo.git", "team.ghe.com"),
    ],
)
def test_a_repository_is_read_as_people_and_git_write_it(text, server):
    assert _repository(text, {}) == (server, "my-org/my.repo")
