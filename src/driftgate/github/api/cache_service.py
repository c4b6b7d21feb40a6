"""GitHub's cache service: entries that never change, found by key or by a key's prefix."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from driftgate.clients.http import HttpClient
from driftgate.github.api.errors import GitHubError, attempting
from driftgate.github.api.job import Job
from driftgate.github.api.rest import Purpose, Rest
from driftgate.github.api.results_service import CONFLICT, Twirp, get_blob, put_blob

KEYS_PER_LOOKUP = 10
# The service only compares versions. A constant one lets an old driftgate see, and refuse,
# a store of a newer format instead of starting another beside it.
VERSION = hashlib.sha256(b"driftgate").hexdigest()

_READ = "read the Actions cache"
_SAVE = "save to the Actions cache"


@dataclass(frozen=True)
class CacheEntry:
    key: str
    url: str = field(repr=False)


class CacheService:
    """Finds, downloads and saves cache entries. Every method raises GitHubError."""

    def __init__(self, job: Job, http: HttpClient) -> None:
        self.scope = job.ref
        """Where this job's entries go, and where its lookups search first."""
        self._mode = job.cache_mode
        self._http = http
        self._rest = Rest(job, http)
        self._twirp = Twirp(
            job, http, "CacheService", instead="set the `store` input to s3://BUCKET/KEY"
        )

    def find(self, prefixes: Sequence[str]) -> CacheEntry | None:
        """Find the newest entry under the first prefix that has one, in the nearest scope."""
        self._refuse_in(("none", "write-only"), _READ)
        request = {"key": prefixes[0], "restore_keys": list(prefixes[1:]), "version": VERSION}
        reply = self._twirp.call(_READ, "GetCacheEntryDownloadURL", request)
        if not reply.get("ok"):
            return None
        with attempting(_READ):
            return CacheEntry(reply["matched_key"], reply["signed_download_url"])

    def download(self, entry: CacheEntry) -> bytes:
        return get_blob(self._http, entry.url, _READ)

    def save(self, key: str, data: bytes) -> bool:
        """Save an entry. False when the key is taken, even by a job that is still uploading."""
        self._refuse_in(("none", "read"), _SAVE)
        request = {"key": key, "version": VERSION}
        try:
            reserved = self._twirp.call(_SAVE, "CreateCacheEntry", request, must_be_ok=True)
        except GitHubError as error:
            if error.status == CONFLICT:
                return False
            raise
        with attempting(_SAVE):
            url = reserved["signed_upload_url"]
        put_blob(self._http, url, data, "application/octet-stream", _SAVE)
        request["size_bytes"] = str(len(data))
        try:
            self._twirp.call(_SAVE, "FinalizeCacheEntryUpload", request, must_be_ok=True)
        except GitHubError:
            # A try whose reply was lost may have finished the entry, which fails the next try.
            if self.find([key]) is None:
                raise
        return True

    def keys(self, prefix: str, scope: str) -> list[str]:
        """List one ref's keys, newest first. Only the REST API tells an entry's ref."""
        keys = self._rest.pages(
            Purpose("list the Actions cache", "actions: read"),
            *("actions", "caches"),
            query={"key": prefix, "ref": scope, "sort": "created_at", "direction": "desc"},
            under="actions_caches",
            read=lambda entry: str(entry["key"]),
        )
        return list(keys)

    def _refuse_in(self, modes: tuple[str, ...], action: str) -> None:
        if self._mode in modes:
            raise GitHubError(
                f"cannot {action}: this job's cache mode is `{self._mode}`",
                fix="use a job whose `cache-mode` allows it, or set `store` to an s3:// URL",
                forbidden=True,
            )
