"""The repository on the stand-in, what people do to it, and what can go wrong."""

import itertools
import random
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.support.github import payloads
from tests.support.github.artifacts import Artifacts
from tests.support.github.blobs import Blobs
from tests.support.github.cache import Cache
from tests.support.github.pulls import Pull
from tests.support.github.repository import Repository
from tests.support.github.rest import Rest
from tests.support.github.runs import Run, Workflow, example_workflow, permissions_of
from tests.support.github.server import Fault, Reply, Server

GATE = "driftgate.yml"
BLESS = "driftgate-bless.yml"
WEEKLY = "driftgate-weekly.yml"
_IDLE_DAYS = 60
_CACHE_IDLE_LIFE = timedelta(days=7)


class Hub:
    def __init__(self, path):
        self.path = path
        self.env = {}
        self.inputs = {}
        self.fetch_depth = 1
        self.image = None
        self.host = None
        self.fresh = False
        self.server_url = "http://github.localhost"
        self.retention_days = 90
        self.access = {"maintainer": "admin", "author": "write", payloads.FORK_OWNER: "read"}
        self.workflows = {
            GATE: Workflow(permissions_of(GATE, "driftgate"), {}),
            WEEKLY: Workflow(permissions_of(WEEKLY, "weekly"), {}),
            BLESS: Workflow(
                permissions_of(BLESS, "bless"),
                {"command": "bless"},
                ("pr", "sha", "cases", "reason", "restore"),
                permissions_of(BLESS, "request"),
            ),
        }
        self.runs, self.jobs, self.pulls, self.requested = [], [], [], []
        self.user_tokens = {}
        """People's tokens, each with its permissions."""
        self.disabled_workflows = set()
        self.queues = {}
        self.labels = {}
        # Only comments' ids are documented to be in order.
        self.ids = iter(random.Random(0).sample(range(1001, 100_000), 5000))
        self.comment_ids = itertools.count(1)
        self.repository = Repository(path / "repository")
        self.server = Server()
        self.repository_url = f"{self.server.url}/api/repos/{payloads.REPOSITORY}"
        self.requests = self.server.requests
        self.blobs = Blobs(self.server)
        self.cache = Cache(self)
        self.caches = self.cache.entries
        self.artifacts = Artifacts(self).finished
        Rest(self)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.server.close()
        assert not self.server.crashes

    def tip(self, branch):
        return self.repository.refs[f"refs/heads/{branch}"]

    def checkout(self, commit, folder):
        self.repository.check_out(commit, folder)
        return folder

    def push(self, branch="main", files=None, *, start="main", message="change"):
        """Returns the push's run. An open pull request from the branch gets a new `run` too."""
        refs = self.repository.refs
        parent = refs.get(f"refs/heads/{branch}") or refs.get(f"refs/heads/{start}")
        run = self.move_branch(branch, self.repository.commit(parent, files or {}, message))
        for pr in self.pulls:
            if pr.branch == branch and not pr.fork and not pr.closed_at:
                pr.move_head(run.sha)
        return run

    def move_branch(self, branch, commit):
        ref = f"refs/heads/{branch}"
        before = self.repository.refs.get(ref, "0" * 40)
        self.repository.move(ref, commit)
        return self.queue_run("push", ref, commit, {"ref": ref, "before": before, "after": commit})

    def open_pull(self, branch, files=None, *, base="main", fork=False, author=None, above=None):
        """Adds one commit to the branch, which starts at the base unless it exists.
        `above` is the pull request below it in one of GitHub's own stacks."""
        author = author or (payloads.FORK_OWNER if fork else "author")
        pr = Pull(self, len(self.pulls) + 1, branch, above.branch if above else base, fork, author)
        if above:
            pr.below = above
            pr.stack_base = above.stack_base = above.stack_base or above.base
        self.pulls.append(pr)
        pr.push(files, f"Work on {branch}")
        return pr

    def land_queue(self, base="main", count=None):
        """Merges the first `count` entries, by default all, in one push. Returns its run."""
        landing = self.queues[base][:count]
        del self.queues[base][:count]
        for pr, run in landing:
            pr.close(merged_as=run.sha)
            self.repository.delete(run.ref)
        return self.move_branch(base, landing[-1][1].sha)

    def dispatch(self, inputs=None, *, ref="main", workflow=BLESS, actor="maintainer"):
        given = {name: str(value) for name, value in (inputs or {}).items()}
        assert set(given) <= set(self.workflows[workflow].dispatch_inputs)
        full_ref = f"refs/heads/{ref}"
        payload = {"ref": full_ref, "inputs": given, "workflow": f".github/workflows/{workflow}"}
        return self.queue_run(
            "workflow_dispatch", full_ref, self.tip(ref), payload, actor=actor, workflow=workflow
        )

    def schedule(self):
        run = self.queue_run("schedule", "refs/heads/main", self.tip("main"), {}, workflow=WEEKLY)
        run.payload = {"schedule": "0 6 * * 1"}
        return run

    def queue_run(self, event, ref, sha, payload, *, actor="maintainer", pull=None, workflow=None):
        workflow = workflow or (BLESS if event == "issue_comment" else GATE)
        # A test that asks for a scheduled run has enabled that workflow again.
        assert event == "schedule" or workflow not in self.disabled_workflows, "it is disabled"
        payload = {**payload, "repository": payloads.repository(), "sender": payloads.user(actor)}
        self.runs.append(Run(self, workflow, event, ref, sha, payload, actor, pull))
        return self.runs[-1]

    def execute_requested(self):
        """Executes what jobs dispatched or re-ran, and what that starts. Returns the steps."""
        steps = []
        while self.requested:
            run = self.requested.pop(0)
            steps += [run.execute(job=job) for job in list(run.arguments) or ["gate"]]
        return steps

    def fail(self, pattern, status=502, *, times=1, after=False, message="Failed", headers=None):
        body = {"message": message, "msg": message}
        self.fail_with(pattern, body, status, times=times, after=after, headers=headers)

    def fail_with(self, pattern, body, status=200, *, times=1, after=False, headers=None):
        def answer(serve):
            if after:
                serve()
            return Reply(status, body, headers or {})

        self.server.faults.append(Fault(pattern, times, answer))

    def rate_limit(self, pattern, *, seconds=0, times=1, primary=False, status=403):
        reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + seconds}
        headers = reset if primary else {"retry-after": seconds}
        message = "API rate limit exceeded" if primary else "You exceeded a secondary rate limit"
        self.fail(pattern, status, times=times, message=message, headers=headers)

    def truncate(self, pattern, *, times=1):
        fault = Fault(pattern, times, lambda serve: replace(serve(), truncated=True))
        self.server.faults.append(fault)

    def before(self, pattern, action):
        def answer(serve):
            action()
            return serve()

        self.server.faults.append(Fault(pattern, 1, answer))

    def evict(self, *, newest=None):
        """Drops the `newest` entries of the cache, by default all."""
        del self.caches[-newest if newest else 0 :]

    def pass_days(self, days):
        """Makes everything older: idle cache entries go, and artifacts and runs expire."""
        passed = timedelta(days=days)
        if days >= _IDLE_DAYS:  # as in a public repository
            scheduled = (
                n for n in (GATE, BLESS, WEEKLY) if "schedule" in example_workflow(n)["on"]
            )
            self.disabled_workflows.update(scheduled)
        for thing in (*self.runs, *self.artifacts, *self.caches):
            thing.created_at -= passed
        for artifact in self.artifacts:
            artifact.expires_at -= passed
        for entry in self.caches:
            entry.accessed_at -= passed
        oldest = datetime.now(UTC) - _CACHE_IDLE_LIFE
        self.caches[:] = [entry for entry in self.caches if entry.accessed_at > oldest]
