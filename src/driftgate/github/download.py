"""A gate's store, downloaded with a person's token.

Only a job can read the Actions cache, and not everyone may read the bucket. But anyone who can see
the repository can download artifacts: the store's backup, and the bundle of the base's latest run.
"""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from driftgate.clients.git import Git
from driftgate.clients.http import HttpClient
from driftgate.core.diagnostics import no_verdict
from driftgate.gate.settings import Host
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.job import Access
from driftgate.github.api.repository import GitHub
from driftgate.github.earlier_runs import latest_base_answers
from driftgate.github.store.backup import BackupReader
from driftgate.store.database import Database

_REPOSITORY = re.compile(
    r"(?:(?:\w+://)?(?:[^@/]+@)?(?:www\.|ssh\.)?(?P<host>github\.com|[\w-]+\.ghe\.com)(?::\d+)?[/:])?"
    r"(?P<name>[\w-]+/[\w.-]+?)(?:\.git)?/?"
)
# As `gh` does: in a fork's clone, `upstream` is the repository that has the gate.
_REMOTES_FIRST = ("upstream", "github", "origin")
_GH_TIMEOUT_S = 30


def download_store(gate: str, repository: str | None, branch: str | None, host: Host) -> Database:
    """Download the baselines and answers that a pull request into `branch` is compared with."""
    access = _access(repository, host.environment)
    host.redactor.add_from({"GITHUB_TOKEN": access.token})
    github = GitHub(access, HttpClient(host.environment))
    try:
        return _download(github, access, gate, branch)
    except GitHubError as error:
        if not error.is_outage:
            raise
        fix = "check your connection and proxy, and try again"
        raise no_verdict(error.diagnostics[0].message, fix=fix) from None


def _download(github: GitHub, access: Access, gate: str, branch: str | None) -> Database:
    if not (default := github.default_branch()):
        raise no_verdict(
            f"GitHub shows no repository {access.repository} to this token",
            fix="check the name, or give another with --repo; `gh auth status` shows the account",
        )
    database, backups = Database.in_memory(), BackupReader(github, gate=gate)
    branches = list(dict.fromkeys([branch or default, default]))
    for backup in filter(None, map(backups.newest, branches)):
        backup.add_to(database)
    if not database.has_versions:
        raise no_verdict(
            f"there is no store to pull: {access.repository} has no backup of the gate `{gate}` "
            f"on {branches[0]}",
            fix=f"run the gate's workflow on {branches[0]}, which saves one; or pull in the gate's "
            "folder, or with its --name; or copy a store with `--from s3://BUCKET/KEY`",
        )
    for name in branches:
        if found := latest_base_answers(github, gate, name):
            run, answers = found
            database.answers.add(
                gate, name, run.context.commit, run.executed_at, answers.to_bytes()
            )
            break
    return database


def _access(repository: str | None, environment: Mapping[str, str]) -> Access:
    server, name = _repository(repository, environment)
    tokens = environment.get("GH_TOKEN"), environment.get("GITHUB_TOKEN")
    if not (token := (next(filter(None, tokens), "") or _token_of_gh(server, environment)).strip()):
        raise no_verdict(
            f"there is no token for {server}, which gives artifacts to nobody without one",
            fix="run `gh auth login`, or set GITHUB_TOKEN to a token that has `actions: read`",
        )
    api_url = environment.get("GITHUB_API_URL", "").rstrip("/") or f"https://api.{server}"
    return Access(name, api_url, f"{api_url}/graphql", token)


def _repository(given: str | None, environment: Mapping[str, str]) -> tuple[str, str]:
    """Return the server and the name of the given repository, or else of a git remote."""
    if given:
        if match := _REPOSITORY.fullmatch(given.strip()):
            return match["host"] or "github.com", match["name"]
        raise no_verdict(f"{given!r} names no repository on GitHub", fix="write it as OWNER/REPO")
    remotes = Git(environment).remotes()
    for remote in (*_REMOTES_FIRST, *remotes):
        if (match := _REPOSITORY.fullmatch(remotes.get(remote, ""))) and match["host"]:
            return match["host"], match["name"]
    raise no_verdict(
        "no git remote of this checkout is on GitHub",
        fix="give `--repo OWNER/REPO`, or copy a store with `--from s3://BUCKET/KEY`",
    )


def _token_of_gh(server: str, environment: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            ["gh", "auth", "token", "--hostname", server],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=_GH_TIMEOUT_S,
            check=True,
        ).stdout
    return ""
