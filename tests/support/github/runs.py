"""Workflow runs and their jobs."""

import base64
import json
import secrets
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from types import MappingProxyType

import yaml

from tests.support.github import payloads
from tests.support.github.runner import execute_step
from tests.support.process import ROOT


@dataclass
class Workflow:
    permissions: dict
    inputs: dict
    """The step's `with:`."""
    dispatch_inputs: tuple = ()
    """Each is handed on to the Action's input of the same name."""
    comment_permissions: dict | None = None
    """Those of the job that a comment starts."""


@cache
def example_workflow(name):
    file = ROOT / "examples/github" / name
    return yaml.load(file.read_bytes(), yaml.BaseLoader)  # which keeps the key `on` as text


def permissions_of(workflow, job):
    """Jobs get what the real workflow grants them, so that a route that needs more fails here."""
    return MappingProxyType(example_workflow(workflow)["jobs"][job]["permissions"])


class Run:
    def __init__(self, hub, workflow, event, ref, sha, payload, actor, pull):
        self.hub = hub
        self.id = next(hub.ids)
        self.number = len(hub.runs) + 1
        self.backend_id = str(uuid.uuid4())
        self.created_at = datetime.now(UTC)
        self.workflow = workflow
        self.event = event
        self.ref = ref
        self.sha = sha
        self.payload = payload
        self.actor = actor
        self.pull = pull
        self.from_fork = bool(pull and pull.fork)
        self.head_sha = pull.head if pull else sha
        self.head_branch = pull.branch if pull else ref.removeprefix("refs/heads/")
        self.attempt = 1
        self.status = "queued"
        self.conclusion = None
        self.arguments = {}
        """What each job was last executed with."""

    @property
    def artifacts(self):
        return [each for each in self.hub.artifacts if each.job.run is self]

    @property
    def expired(self):
        """Runs are kept for as long as artifacts are."""
        return datetime.now(UTC) - self.created_at > timedelta(days=self.hub.retention_days)

    @property
    def base_ref(self):
        return (self.pull.stack_base or self.pull.base) if self.pull else ""

    @property
    def readable_scopes(self):
        base = [f"refs/heads/{self.base_ref}"] if self.pull else []
        return [self.ref, *base, "refs/heads/main"]

    def rerun(self, *, all_jobs=False):
        """Queues another attempt, of the same commit and with the same payload. Re-running all
        jobs takes the earlier attempts' artifacts away; re-running some keeps them."""
        for artifact in self.artifacts if all_jobs else ():
            self.hub.artifacts.remove(artifact)
        self.attempt += 1
        self.status, self.conclusion = "queued", None
        return self

    def start_job(self, name="gate", permissions=None, cache_mode=None):
        if permissions is None:
            workflow = self.hub.workflows[self.workflow]
            is_a_comment = self.event == "issue_comment"
            permissions = workflow.comment_permissions if is_a_comment else workflow.permissions
        if self.from_fork:  # Dependabot, unlike a fork, gets what `permissions` asks for
            permissions = {key: "read" for key, level in permissions.items() if level != "none"}
        self.status = "in_progress"
        job = Job(self, name, permissions, cache_mode)
        self.hub.jobs.append(job)
        return job

    def execute(
        self, inputs=None, *, env=None, permissions=None, job="gate", checkout=None, expect=None
    ):
        if (inputs, env, permissions) == (None, None, None):
            inputs, env, permissions = self.arguments.get(job, (None, None, None))
        self.arguments[job] = (inputs, env, permissions)
        step_inputs = {
            **self.hub.inputs,
            **self.hub.workflows[self.workflow].inputs,
            **self.payload.get("inputs", {}),
            **(inputs or {}),
        }
        no_keys = {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}
        gets_secrets = not self.from_fork and self.actor != "dependabot[bot]"
        step_env = {**(self.hub.env if gets_secrets else no_keys), **(env or {})}
        if permissions is None and step_inputs.get("shard"):
            permissions = permissions_of("shards.yml", "shard")
        elif permissions is None and step_inputs.get("command") == "merge":
            permissions = permissions_of("shards.yml", "driftgate")
        started = self.start_job(job, permissions)
        step = execute_step(started, step_inputs, step_env, checkout or self.sha)
        started.finished = True
        self.status = "completed"
        self.conclusion = "failure" if step.code or self.conclusion == "failure" else "success"
        assert not self.hub.server.crashes
        assert expect is None or step.code == expect, f"exit {step.code}\n{step.log}"
        return step


class Job:
    def __init__(self, run, name, permissions, cache_mode):
        self.run = run
        self.name = name
        self.attempt = run.attempt
        self.permissions = permissions
        self.cache_mode = cache_mode
        self.finished = False
        self.backend_id = str(uuid.uuid4())
        self.token = f"ghs_dummy{secrets.token_hex(15)}"
        scopes = f"Actions.GenericRead:0 Actions.Results:{run.backend_id}:{self.backend_id}"
        self.runtime_token = _unsigned_jwt({"scp": scopes})
        self.folder = run.hub.path / "jobs" / self.backend_id[:8]
        for mount in ("workspace", "home", "workflow", "file_commands", "runner_temp"):
            (self.folder / mount).mkdir(parents=True)
        (self.folder / "workflow/event.json").write_text(json.dumps(run.payload), encoding="utf-8")

    @property
    def environment(self):
        run, hub = self.run, self.run.hub
        workflow = f"{payloads.REPOSITORY}/.github/workflows/{run.workflow}"
        variables = {
            "CI": "true",
            "HOME": self.folder / "home",
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_REPOSITORY": f"{payloads.OWNER}/driftgate",
            "GITHUB_ACTION_REF": "main",
            "GITHUB_ACTOR": run.actor,
            "GITHUB_TRIGGERING_ACTOR": run.actor,
            "GITHUB_SERVER_URL": hub.server_url,
            "GITHUB_API_URL": f"{hub.server.url}/api",
            "GITHUB_GRAPHQL_URL": f"{hub.server.url}/api/graphql",
            "GITHUB_REPOSITORY": payloads.REPOSITORY,
            "GITHUB_REPOSITORY_ID": payloads.repository()["id"],
            "GITHUB_REPOSITORY_OWNER": payloads.OWNER,
            "GITHUB_EVENT_NAME": run.event,
            "GITHUB_EVENT_PATH": self.folder / "workflow/event.json",
            "GITHUB_SHA": run.sha,
            "GITHUB_REF": run.ref,
            "GITHUB_REF_NAME": run.ref.split("/", 2)[2],
            "GITHUB_REF_TYPE": "branch",
            "GITHUB_BASE_REF": run.base_ref,
            "GITHUB_HEAD_REF": run.pull.branch if run.pull else "",
            "GITHUB_JOB": self.name,
            "GITHUB_RUN_ID": run.id,
            "GITHUB_RUN_NUMBER": run.number,
            "GITHUB_RUN_ATTEMPT": self.attempt,
            "GITHUB_RETENTION_DAYS": hub.retention_days,
            "GITHUB_WORKFLOW_REF": f"{workflow}@{run.ref}",
            "GITHUB_WORKSPACE": self.folder / "workspace",
            "GITHUB_OUTPUT": self.folder / "file_commands/output",
            "GITHUB_STEP_SUMMARY": self.folder / "file_commands/summary",
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": self.folder / "runner_temp",
            "ACTIONS_RESULTS_URL": f"{hub.server.url}/",
            "ACTIONS_RUNTIME_TOKEN": self.runtime_token,
            "ACTIONS_CACHE_MODE": self.cache_mode,
        }
        return {name: str(value) for name, value in variables.items() if value is not None}


def _unsigned_jwt(claims):
    parts = (json.dumps({"typ": "JWT"}), json.dumps(claims), secrets.token_hex(8))
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)
