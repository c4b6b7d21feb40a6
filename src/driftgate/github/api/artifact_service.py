"""GitHub's artifact service, which sees the current run only."""

import base64
import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from driftgate.clients.http import HttpClient
from driftgate.core.values import Json
from driftgate.github.api.errors import GitHubError, attempting
from driftgate.github.api.job import Job
from driftgate.github.api.results_service import CONFLICT, Twirp, get_blob, put_blob

_PROTOCOL_VERSION = 7
_RUN = "workflow_run_backend_id"
_JOB = "workflow_job_run_backend_id"


@dataclass(frozen=True)
class UploadedArtifact:
    id: int
    url: str
    """The page that downloads it, for people who are signed in."""


@dataclass(frozen=True)
class RunArtifact:
    id: int
    name: str
    run_backend_id: str
    job_backend_id: str

    @property
    def address(self) -> dict[str, Json]:
        return {_RUN: self.run_backend_id, _JOB: self.job_backend_id, "name": self.name}


class ArtifactService:
    """Uploads and downloads this run's artifacts. Every method raises GitHubError."""

    def __init__(self, job: Job, http: HttpClient) -> None:
        self._job = job
        self._http = http
        self._twirp = Twirp(
            job,
            http,
            "ArtifactService",
            instead="upload the files that the `report` and `results` outputs name "
            "with actions/upload-artifact@v3",
        )

    def upload(
        self,
        name: str,
        data: bytes,
        mime_type: str = "application/zip",
        *,
        days: int | None = None,
        replace: bool = False,
    ) -> UploadedArtifact:
        """Upload an artifact, to be kept for `days` or as long as the repository allows.
        A name that this run attempt has used gives 409, unless `replace` is set."""
        action = f"upload the artifact {name}"
        address = {**self._own_ids(action), "name": name}
        create = {**address, "version": _PROTOCOL_VERSION, "mime_type": mime_type}
        if days and days < self._job.retention_days:
            create["expires_at"] = f"{datetime.now(UTC) + timedelta(days):%Y-%m-%dT%H:%M:%SZ}"
        try:
            created = self._twirp.call(action, "CreateArtifact", create, must_be_ok=True)
        except GitHubError as error:
            if not (replace and error.status == CONFLICT):
                raise
            for taken in [listed for listed in self.list() if listed.name == name]:
                self._twirp.call(action, "DeleteArtifact", taken.address, must_be_ok=True)
            return self.upload(name, data, mime_type, days=days)
        with attempting(action):
            put_blob(self._http, created["signed_upload_url"], data, mime_type, action)
            id = self._finalize(action, address, data)
        return UploadedArtifact(id, f"{self._job.run_url}/artifacts/{id}")

    def list(self) -> list[RunArtifact]:
        """List the artifacts of all jobs and attempts of this run, in no order."""
        action = "list this run's artifacts"
        reply = self._twirp.call(action, "ListArtifacts", self._own_ids(action))
        with attempting(action):
            return [
                RunArtifact(int(item["database_id"]), item["name"], item[_RUN], item[_JOB])
                for item in reply.get("artifacts", ())
            ]

    def download(self, listed: RunArtifact) -> bytes:
        action = f"download the artifact {listed.name}"
        with attempting(action):
            url = self._twirp.call(action, "GetSignedArtifactURL", listed.address)["signed_url"]
        return get_blob(self._http, url, action)

    def _finalize(self, action: str, address: dict[str, Json], data: bytes) -> int:
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        request = {**address, "size": str(len(data)), "hash": digest}
        try:
            finished = self._twirp.call(action, "FinalizeArtifact", request, must_be_ok=True)
        except GitHubError:
            # A try whose reply was lost may have finished the artifact, which fails the next try.
            ours = [listed.id for listed in self.list() if listed.address == address]
            if not ours:
                raise
            return ours[0]
        return int(finished["artifact_id"])

    def _own_ids(self, action: str) -> dict[str, Json]:
        """Read the service's ids of this run and job from the runtime token."""
        self._twirp.require(action)
        try:
            claims = json.loads(
                base64.urlsafe_b64decode(self._job.runtime_token.split(".")[1] + "==")
            )
            scopes = (scope.split(":") for scope in claims["scp"].split())
            _, run, job = next(parts for parts in scopes if parts[0] == "Actions.Results")
        except (LookupError, ValueError, TypeError, StopIteration):
            raise GitHubError(f"cannot {action}: ACTIONS_RUNTIME_TOKEN names no run") from None
        return {_RUN: run, _JOB: job}
