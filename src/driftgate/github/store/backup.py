"""Copies of a store as artifacts. They outlive the cache's seven idle days, and can be read by
those who cannot reach the store: a laptop, or a fork's job when the store is in S3."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

from driftgate.clients.archive import read_zip, zip_files
from driftgate.core.diagnostics import no_verdict
from driftgate.core.values import content_id
from driftgate.github.api.artifact_service import ArtifactService
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.job import BRANCH_EVENTS
from driftgate.github.api.repository import ArtifactInfo, GitHub
from driftgate.store.database import Database

MAX_AGE = timedelta(days=30)
PREFIX = "driftgate-baselines"
_FILE = "driftgate.db"
_LISTINGS = 8


def store_name(gate: str, branch: str) -> str:
    """Name a store, for cache keys and artifacts. The words are for people; the hash keeps
    one name from being another's, or the start of another's."""
    words = (re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40] for text in (gate, branch))
    digest = content_id(json.dumps([gate, branch]).encode())[:16]
    return "-".join(filter(None, (PREFIX, *words, digest)))


@dataclass(frozen=True)
class Backup:
    artifact: ArtifactInfo
    database: Database

    def add_to(self, database: Database) -> None:
        database.absorb(self.database.export(), _origin_of(self.artifact))

    def is_current_for(self, database: Database) -> bool:
        """Tell whether it holds the same baselines, and is not near its end."""
        created, expires = self.artifact.created_at, self.artifact.expires_at
        # A repository may keep artifacts for less than MAX_AGE.
        limit = min(MAX_AGE, (expires - created) / 2) if expires else MAX_AGE
        is_young = datetime.now(UTC) - created < limit
        return is_young and self.database.baselines_digest() == database.baselines_digest()


class BackupReader:
    """Finds and downloads the backups of one gate."""

    def __init__(self, github: GitHub, *, gate: str) -> None:
        self._github = github
        self._gate = gate
        self._files: dict[int, bytes] = {}

    def newest(self, branch: str) -> Backup | None:
        """Read the branch's newest backup, listing again if a rival replaces it meanwhile."""
        for _ in range(_LISTINGS - 1):
            try:
                return self._newest_listed(branch)
            except GitHubError as error:
                if error.status not in (404, 410):
                    raise
        return self._newest_listed(branch)

    def _newest_listed(self, branch: str) -> Backup | None:
        """Read the newest trusted backup, or all that tie: GitHub's times are whole seconds."""
        named = self._github.artifacts_named(store_name(self._gate, branch))
        for _, of_one_second in groupby(named, key=lambda artifact: artifact.created_at):
            if trusted := [each for each in of_one_second if self._is_trusted(each, branch)]:
                return None if trusted[0].expired else self._read(trusted)
        return None

    def _read(self, artifacts: Sequence[ArtifactInfo]) -> Backup:
        database = Database.in_memory()
        for artifact in artifacts:
            if artifact.id not in self._files:
                self._files[artifact.id] = self._download(artifact)
            database.absorb(self._files[artifact.id], _origin_of(artifact))
        return Backup(artifacts[0], database)

    def _is_trusted(self, artifact: ArtifactInfo, branch: str) -> bool:
        """Trust only the branch's own runs: any run, a fork's too, can upload under any name."""
        if artifact.from_fork or artifact.head_branch != branch:
            return False
        return self._github.run(artifact.run_id).event in BRANCH_EVENTS

    def _download(self, artifact: ArtifactInfo) -> bytes:
        files = read_zip(self._github.download_artifact(artifact.id), _origin_of(artifact))
        if _FILE not in files:
            raise no_verdict(
                f"{_origin_of(artifact)} holds no {_FILE}",
                fix="delete that artifact on the run's page",
            )
        return files[_FILE]


class Backups(BackupReader):
    """Also uploads them, which only a job can."""

    def __init__(self, github: GitHub, artifacts: ArtifactService, *, gate: str) -> None:
        super().__init__(github, gate=gate)
        self._artifacts = artifacts

    def save(self, branch: str, database: Database) -> None:
        archive = zip_files({_FILE: database.export_without_answers()})
        self._artifacts.upload(store_name(self._gate, branch), archive, replace=True)


def _origin_of(artifact: ArtifactInfo) -> str:
    return f"the artifact {artifact.name} of run {artifact.run_id}"
