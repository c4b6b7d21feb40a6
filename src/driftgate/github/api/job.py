"""What GitHub's runner tells a job."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.values import Json

BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")
"""Those that may write baselines, and so the only ones whose backups are trusted."""

_QUEUE_REF = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-([0-9]+)-[0-9a-f]+")
_RUN_AS_A_STEP = "run driftgate as a `uses:` step of a workflow; elsewhere, use `driftgate run`"


@dataclass(frozen=True)
class Access:
    """A repository, where its API is, and the token to ask with."""

    repository: str
    api_url: str
    graphql_url: str
    token: str = field(repr=False)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.token,)

    def fix_for_bad_token(self) -> str:
        return "sign in again with `gh auth login`, or set GITHUB_TOKEN to a valid token"

    def fix_for_missing(self, permission: str) -> str:
        return f"use a token that has `{permission}` on {self.repository}"


@dataclass(frozen=True)
class Job(Access):
    """The job that driftgate runs in, from the runner's variables and the event."""

    server_url: str
    sha: str
    ref: str
    event_name: str
    event: dict[str, Json] = field(repr=False)
    actor: str
    run_id: int
    run_attempt: int
    workflow_ref: str
    workspace: Path
    results_url: str
    cache_mode: str
    retention_days: int
    """The longest that the repository keeps artifacts."""
    runtime_token: str = field(repr=False)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], token: str) -> "Job":
        def given(name: str, default: str | None = None) -> str:
            value = environment.get(name) or default
            if value is None:
                raise no_verdict(f"{name} is not set", fix=_RUN_AS_A_STEP)
            return value

        def number(name: str, default: str | None = None) -> int:
            value = given(name, default)
            if not value.isdecimal():
                raise no_verdict(f"{name} is {value!r}, not a number", fix=_RUN_AS_A_STEP)
            return int(value)

        api_url = given("GITHUB_API_URL").rstrip("/")
        return cls(
            repository=given("GITHUB_REPOSITORY"),
            server_url=given("GITHUB_SERVER_URL").rstrip("/"),
            api_url=api_url,
            graphql_url=given("GITHUB_GRAPHQL_URL", f"{api_url}/graphql"),
            sha=given("GITHUB_SHA"),
            ref=given("GITHUB_REF"),
            event_name=given("GITHUB_EVENT_NAME"),
            event=_read_event(given("GITHUB_EVENT_PATH")),
            actor=given("GITHUB_ACTOR"),
            run_id=number("GITHUB_RUN_ID"),
            run_attempt=number("GITHUB_RUN_ATTEMPT", "1"),
            workflow_ref=given("GITHUB_WORKFLOW_REF", ""),
            workspace=Path(given("GITHUB_WORKSPACE", ".")),
            results_url=given("ACTIONS_RESULTS_URL", ""),
            cache_mode=given("ACTIONS_CACHE_MODE", "").strip().lower(),
            retention_days=number("GITHUB_RETENTION_DAYS", "90"),
            token=token.strip(),
            runtime_token=given("ACTIONS_RUNTIME_TOKEN", ""),
        )

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.token, self.runtime_token

    def fix_for_bad_token(self) -> str:
        return "give the `github-token` input a valid token, or leave the input out"

    def fix_for_missing(self, permission: str) -> str:
        if self.is_from_fork and permission.endswith("write"):
            return "read the job summary: a pull request from a fork gets no write permission"
        return f"add `{permission}` to the job's `permissions`"

    @property
    def is_from_fork(self) -> bool:
        if not (pull := self.event.get("pull_request")):
            return False
        # A fork that was deleted has no `repo`.
        return bool((pull["head"].get("repo") or {}).get("full_name") != self.repository)

    @property
    def gets_secrets(self) -> bool:
        """False for a fork's pull request and for Dependabot's, which has secrets of its own."""
        author = ((self.event.get("pull_request") or {}).get("user") or {}).get("login")
        return not self.is_from_fork and author != "dependabot[bot]"

    @property
    def ref_name(self) -> str:
        return self.ref.split("/", 2)[-1]

    @property
    def workflow_file(self) -> str:
        """The file's name, from `owner/repo/.github/workflows/NAME@REF`."""
        return self.workflow_ref.partition("@refs/")[0].rpartition("/")[2]

    @property
    def default_branch(self) -> str:
        # A schedule's payload may hold no repository, but it runs on the default branch.
        return (self.event.get("repository") or {}).get("default_branch") or self.ref_name

    @property
    def run_url(self) -> str:
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run_id}"

    @property
    def is_enterprise_server(self) -> bool:
        host = urlsplit(self.server_url).hostname or ""
        return host != "github.com" and not host.endswith((".ghe.com", ".localhost"))


def target_branch(pull: Json) -> str:
    """Name the branch that a pull request lands on: in one of GitHub's stacks, the stack's."""
    return str((pull.get("stack") or pull)["base"]["ref"])


def queued_pull(ref: str) -> int | None:
    """Return N from a merge queue's `gh-readonly-queue/BASE/pr-N-SHA`. SHA is the commit that
    the entry is stacked on, never the pull request's head."""
    match = _QUEUE_REF.fullmatch(ref)
    return int(match[1]) if match else None


def _read_event(path: str) -> dict[str, Json]:
    try:
        event = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise no_verdict(f"cannot read the event: {error}", Location(path)) from None
    if not isinstance(event, dict):
        raise no_verdict("the event is not a JSON object", Location(path))
    return event
