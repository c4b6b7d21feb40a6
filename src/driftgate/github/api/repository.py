"""The questions driftgate asks of a repository on GitHub, and the few things it writes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from driftgate.clients.http import HttpClient
from driftgate.core.values import Json
from driftgate.github.api.errors import attempting
from driftgate.github.api.job import Access, queued_pull, target_branch
from driftgate.github.api.rest import PAGE_SIZE, Purpose, Rest
from driftgate.github.api.results_service import get_blob


@dataclass(frozen=True)
class Pull:
    number: int
    state: str
    merged: bool
    merge_commit: str | None
    """None until it is merged."""
    closed_at: str | None
    head_sha: str
    base_ref: str
    target: str
    """The branch that it lands on. In one of GitHub's stacks, that is not `base_ref`."""


@dataclass(frozen=True)
class Comment:
    id: int
    body: str


@dataclass(frozen=True)
class ActionsRun:
    id: int
    event: str
    status: str
    conclusion: str | None
    attempt: int
    created_at: datetime
    number: int
    workflow_file: str
    head_sha: str


@dataclass(frozen=True)
class ArtifactInfo:
    id: int
    name: str
    expired: bool
    created_at: datetime
    expires_at: datetime | None
    run_id: int
    head_branch: str | None
    from_fork: bool


class GitHub:
    """One repository, through the REST API. Every method raises GitHubError."""

    def __init__(self, access: Access, http: HttpClient) -> None:
        self._access = access
        self._http = http
        self._rest = Rest(access, http)

    def default_branch(self) -> str | None:
        """Return None if there is no such repository, or the token may not see it."""
        purpose = Purpose(f"find {self._access.repository}", "metadata: read")
        return self._rest.find(purpose, self._rest.url(), lambda it: str(it["default_branch"]))

    def first_parents(self, sha: str) -> dict[str, str | None]:
        """Fetch one page of the history from `sha`, merged branches included."""
        return self._rest.get(
            Purpose(f"read the history of {sha[:12]}", "contents: read"),
            self._rest.url("commits", query={"sha": sha, "per_page": PAGE_SIZE}),
            lambda commits: {
                commit["sha"]: commit["parents"][0]["sha"] if commit["parents"] else None
                for commit in commits
            },
        )

    def merge_base(self, base: str, head: str) -> str:
        return self._rest.get(
            Purpose(f"find where {head} leaves {base}", "contents: read"),
            self._rest.url("compare", f"{base}...{head}", query={"per_page": 1}),
            lambda comparison: str(comparison["merge_base_commit"]["sha"]),
        )

    def is_ancestor(self, commit: str, head: str) -> bool:
        """Tell whether `head` is the commit or comes after it. One that is gone is no ancestor."""
        status = self._rest.find(
            Purpose(f"compare {commit[:12]} with {head[:12]}", "contents: read"),
            self._rest.url("compare", f"{commit}...{head}", query={"per_page": 1}),
            lambda comparison: str(comparison["status"]),
        )
        return status in ("ahead", "identical")

    def branch_heads(self, prefix: str) -> dict[str, str]:
        """Find the tip of each branch whose name starts with `prefix`."""
        refs = self._rest.pages(
            Purpose(f"list the branches {prefix}*", "contents: read"),
            *f"git/matching-refs/heads/{prefix}".split("/"),
            read=lambda ref: (ref["ref"].removeprefix("refs/heads/"), ref["object"]["sha"]),
        )
        return dict(refs)

    def merge_queue(self, base_branch: str) -> dict[str, int]:
        """Map the commit of each entry in the branch's merge queue to its pull request."""
        heads = self.branch_heads(f"gh-readonly-queue/{base_branch}/pr-")
        return {commit: pr for branch, commit in heads.items() if (pr := queued_pull(branch))}

    def file_id(self, path: str, commit: str) -> str | None:
        """Return the hash of a file's content at a commit, or None if it has no such file."""
        purpose = Purpose(f"read {path} at {commit[:12]}", "contents: read")
        url = self._rest.url("contents", *path.split("/"), query={"ref": commit})
        return self._rest.find(purpose, url, lambda file: str(file["sha"]))

    def label_description(self, name: str) -> str | None:
        """Return a label's description, or None if there is no such label."""
        purpose = Purpose(f"look for the label {name}", "pull-requests: read")
        url = self._rest.url("labels", name)
        return self._rest.find(purpose, url, lambda label: label["description"] or "")

    def create_label(self, name: str, description: str) -> None:
        # The REST reference also lists `pull-requests: write`, which GitHub refuses since 2025.
        purpose = Purpose(f"create the label {name}", "issues: write")
        label = {"name": name, "description": description, "color": "ededed"}
        self._rest.send(purpose, "POST", self._rest.url("labels"), label)

    def describe_label(self, name: str, description: str) -> None:
        purpose = Purpose(f"update the label {name}", "issues: write")
        url = self._rest.url("labels", name)
        self._rest.send(purpose, "PATCH", url, {"description": description})

    def pull(self, number: int) -> Pull:
        purpose = Purpose(f"read pull request #{number}", "pull-requests: read")
        return self._rest.get(purpose, self._rest.url("pulls", number), _pull)

    def open_pulls_from(self, branch: str) -> list[Pull]:
        purpose = Purpose(f"list the pull requests from {branch}", "pull-requests: read")
        owner = self._access.repository.partition("/")[0]
        query = {"state": "open", "head": f"{owner}:{branch}"}
        return list(self._rest.pages(purpose, "pulls", query=query, read=_pull))

    def has_merged_pull_into(self, branch: str) -> bool:
        purpose = Purpose(f"list the pull requests into {branch}", "pull-requests: read")
        query = {"state": "closed", "base": branch}
        return any(p.merged for p in self._rest.pages(purpose, "pulls", query=query, read=_pull))

    def can_write(self, user: str) -> bool:
        permission = self._rest.find(
            Purpose(f"check the access of {user}", "metadata: read"),
            self._rest.url("collaborators", user, "permission"),
            lambda access: access["permission"],
        )
        return permission in ("admin", "write")

    def own_comment(self, pr: int, marker: str) -> Comment | None:
        """Find the first comment that starts with the marker and has this job's identity."""
        comments = self._rest.pages(
            Purpose(f"read the comments of #{pr}", "pull-requests: read"),
            *("issues", pr, "comments"),
            read=lambda item: (
                Comment(item["id"], item["body"] or ""),
                (item["user"] or {}).get("login"),
            ),
        )
        ours = (
            each
            for each, author in comments
            if each.body.startswith(marker) and author == self._login
        )
        return next(ours, None)

    def post_comment(self, pr: int, body: str) -> None:
        self._rest.send(
            Purpose(f"comment on #{pr}", "pull-requests: write"),
            "POST",
            self._rest.url("issues", pr, "comments"),
            {"body": body},
            took_effect=lambda: self.own_comment(pr, body.strip()) is not None,
        )

    def edit_comment(self, id: int, body: str) -> None:
        purpose = Purpose("update the pull request's comment", "pull-requests: write")
        self._rest.send(purpose, "PATCH", self._rest.url("issues", "comments", id), {"body": body})

    def react(self, comment_id: int, content: str) -> None:
        purpose = Purpose("react to the comment", "issues: write")
        url = self._rest.url("issues", "comments", comment_id, "reactions")
        self._rest.send(purpose, "POST", url, {"content": content})

    def runs_for(self, head_sha: str) -> list[ActionsRun]:
        """List a commit's runs, newest first. A pull request's go by its head, not its merge."""
        runs = self._rest.pages(
            Purpose(f"list the runs of {head_sha[:12]}", "actions: read"),
            *("actions", "runs"),
            query={"head_sha": head_sha},
            under="workflow_runs",
            read=_run,
        )
        return sorted(runs, key=lambda run: (run.created_at, run.number), reverse=True)

    def runs_on(self, branch: str, **filters: str) -> Iterator[ActionsRun]:
        """List the runs of all workflows on a branch, newest first, by `event` or `status`.
        A pull request's go by the name of its head, which a fork chooses."""
        return self._rest.pages(
            Purpose(f"list the runs on {branch}", "actions: read"),
            *("actions", "runs"),
            query={"branch": branch, **filters},
            under="workflow_runs",
            read=_run,
        )

    def run(self, id: int) -> ActionsRun:
        purpose = Purpose(f"read run {id}", "actions: read")
        return self._rest.get(purpose, self._rest.url("actions", "runs", id), _run)

    def rerun(self, id: int) -> None:
        purpose = Purpose(f"re-run run {id}", "actions: write")
        self._rest.send(purpose, "POST", self._rest.url("actions", "runs", id, "rerun"))

    def dispatch(self, workflow_file: str, ref: str, inputs: Mapping[str, str]) -> None:
        purpose = Purpose(f"start {workflow_file} on {ref}", "actions: write")
        url = self._rest.url("actions", "workflows", workflow_file, "dispatches")
        self._rest.send(purpose, "POST", url, {"ref": ref, "inputs": dict(inputs)})

    def artifacts_of(self, run_id: int) -> list[ArtifactInfo]:
        """List a run's artifacts, in no order. Re-running all its jobs takes the older away."""
        artifacts = self._rest.pages(
            Purpose(f"list the artifacts of run {run_id}", "actions: read"),
            *("actions", "runs", run_id, "artifacts"),
            under="artifacts",
            read=_artifact,
        )
        return list(artifacts)

    def artifacts_named(self, name: str) -> list[ArtifactInfo]:
        """List the artifacts of this name, newest first, from all runs: pull requests' too."""
        artifacts = self._rest.pages(
            Purpose(f"list the artifacts named {name}", "actions: read"),
            *("actions", "artifacts"),
            query={"name": name},
            under="artifacts",
            read=_artifact,
        )
        # GitHub lists them by id, and ids are not in the order of time.
        return sorted(artifacts, key=lambda artifact: artifact.created_at, reverse=True)

    def download_artifact(self, id: int) -> bytes:
        purpose = Purpose(f"download artifact {id}", "actions: read")
        url = self._rest.url("actions", "artifacts", id, "zip")
        with attempting(purpose.action):
            redirect = self._rest.send(purpose, "GET", url, follow_redirects=False)
            signed = redirect.headers["location"]
        return get_blob(self._http, signed, purpose.action)

    @cached_property
    def _login(self) -> str:
        # REST's /user refuses the job's own token and an app's; GraphQL names all kinds.
        purpose = Purpose("find out whose token this is", "pull-requests: write")
        with attempting(purpose.action):
            query = {"query": "{ viewer { login } }"}
            reply = self._rest.send(purpose, "POST", self._access.graphql_url, query)
            return str(reply.json()["data"]["viewer"]["login"])


def _pull(item: Json) -> Pull:
    merged = bool(item["merged_at"])
    return Pull(
        number=item["number"],
        state=item["state"],
        merged=merged,
        # Before the merge, this field holds the test merge.
        merge_commit=item["merge_commit_sha"] if merged else None,
        closed_at=item["closed_at"],
        head_sha=item["head"]["sha"],
        base_ref=item["base"]["ref"],
        target=target_branch(item),
    )


def _run(item: Json) -> ActionsRun:
    return ActionsRun(
        id=item["id"],
        event=item["event"],
        status=item["status"],
        conclusion=item["conclusion"],
        attempt=item.get("run_attempt", 1),
        created_at=datetime.fromisoformat(item["created_at"]),
        number=item.get("run_number", 0),
        workflow_file=item["path"].partition("@")[0].rpartition("/")[2],
        head_sha=item["head_sha"],
    )


def _artifact(item: Json) -> ArtifactInfo:
    run = item["workflow_run"]
    return ArtifactInfo(
        id=item["id"],
        name=item["name"],
        expired=item["expired"],
        created_at=datetime.fromisoformat(item["created_at"]),
        expires_at=datetime.fromisoformat(item["expires_at"]) if item["expires_at"] else None,
        run_id=run["id"],
        head_branch=run["head_branch"],
        from_fork=run.get("head_repository_id") != run["repository_id"],
    )
