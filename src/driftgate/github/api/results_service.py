"""What the cache service and the artifact service share: Twirp calls, and signed URLs.

A signed URL carries its own right of access, so it gets no token and is never shown.
"""

from urllib.parse import urljoin

from driftgate.clients.http import HttpClient, HttpReply
from driftgate.core.limits import MAX_BUNDLE_BYTES
from driftgate.core.values import Json
from driftgate.github.api.errors import RUN_AGAIN, GitHubError, attempting, message_in, refusal
from driftgate.github.api.job import Job

CONFLICT = 409
_TIMEOUT_S = 120
_TRIES = 5
_FIXES = {
    "write denied": "save from a push, schedule or workflow_dispatch run that may write the cache",
    "read denied": "let the job read the cache (`cache-mode`), or set `store` to an s3:// URL",
    "insufficient usage": "free some of the repository's Actions storage, or raise its quota",
}
_BLOB_TIMEOUT_S = 600
_BLOB_SILENCE_S = 60
_BLOB_TRIES = 4


class Twirp:
    """Calls one service. `instead` says what to use where GitHub does not offer it."""

    def __init__(self, job: Job, http: HttpClient, service: str, *, instead: str) -> None:
        self._job = job
        self._http = http
        self._path = f"/twirp/github.actions.results.api.v1.{service}"
        self._instead = instead

    def require(self, action: str) -> None:
        """Raise GitHubError unless this job can reach the service."""
        if self._job.is_enterprise_server:
            raise GitHubError(
                f"cannot {action}: GitHub Enterprise Server does not have the service "
                "that driftgate uses for this",
                fix=self._instead,
            )
        if not (self._job.results_url and self._job.runtime_token):
            raise GitHubError(
                f"cannot {action}: ACTIONS_RESULTS_URL or ACTIONS_RUNTIME_TOKEN is not set",
                fix="run driftgate as a `uses:` step; GitHub does not give them to a `run:` step",
            )

    def call(self, action: str, method: str, body: Json, *, must_be_ok: bool = False) -> Json:
        self.require(action)
        with attempting(action):
            reply = self._http.request(
                "POST",
                urljoin(self._job.results_url, f"{self._path}/{method}"),
                headers={"Authorization": f"Bearer {self._job.runtime_token}"},
                json=body,
                timeout_s=_TIMEOUT_S,
                tries=_TRIES,
                follow_redirects=False,
            )
            if reply.ok and (reply.json().get("ok") or not must_be_ok):
                return reply.json()
        said = message_in(reply, self._job)
        passing = RUN_AGAIN if reply.status == 429 or reply.status >= 500 else None
        raise GitHubError(
            refusal(action, reply, self._job),
            fix=next((fix for words, fix in _FIXES.items() if words in said), passing),
            status=CONFLICT if "already exists" in said else reply.status,
            forbidden=reply.status == 403 or "denied" in said,
        )


def get_blob(http: HttpClient, url: str, action: str) -> bytes:
    with attempting(action):
        reply = http.request(
            "GET",
            url,
            timeout_s=_BLOB_TIMEOUT_S,
            stall_s=_BLOB_SILENCE_S,
            tries=_BLOB_TRIES,
            max_bytes=MAX_BUNDLE_BYTES,
        )
    _check(reply, action)
    return reply.body


def put_blob(http: HttpClient, url: str, data: bytes, mime_type: str, action: str) -> None:
    """Upload in one request, which may hold 5,000 MiB at the version (`sv`) that GitHub signs."""
    headers = {
        "Content-Type": mime_type,
        "x-ms-blob-content-type": mime_type,
        "x-ms-blob-type": "BlockBlob",
    }
    with attempting(action):
        reply = http.request(
            "PUT", url, headers=headers, body=data, timeout_s=_BLOB_TIMEOUT_S, tries=_BLOB_TRIES
        )
    _check(reply, action)


def _check(reply: HttpReply, action: str) -> None:
    # The body of a refusal can quote the signature.
    if not reply.ok:
        message = f"cannot {action}: GitHub's storage answered {reply.status}"
        raise GitHubError(message, fix=RUN_AGAIN, status=reply.status)
