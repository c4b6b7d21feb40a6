"""The cache service: entries that never change, each in the scope of the ref that saved it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tests.support.github.blobs import Blob
from tests.support.github.twirp import refuse, serve

_READ_ONLY_EVENTS = ("issue_comment", "pull_request_target", "workflow_run")
_TAKEN = "cache entry with the same key, version, and scope already exists"


@dataclass
class CacheEntry:
    id: int
    key: str
    version: str
    scope: str
    blob: Blob
    created_at: datetime | None = None
    accessed_at: datetime | None = None


class Cache:
    def __init__(self, hub):
        self._hub = hub
        self.entries = []
        """In the order they were finalized."""
        self.reserved = []
        methods = {
            "GetCacheEntryDownloadURL": self._find,
            "CreateCacheEntry": self._reserve,
            "FinalizeCacheEntryUpload": self._finalize,
        }
        serve(hub, "CacheService", methods)

    def _find(self, job, body):
        keys = [body["key"], *body.get("restore_keys", ())]
        _check_keys(keys)
        if job.cache_mode in ("none", "write-only"):
            raise refuse("permission_denied", "cache read denied: the token cannot read")
        for scope in job.run.readable_scopes:
            visible = [
                entry
                for entry in reversed(self.entries)
                if (entry.scope, entry.version) == (scope, body["version"])
            ]
            for key in keys:
                matches = [entry for entry in visible if entry.key.startswith(key)]
                if matches:
                    entry = next((each for each in matches if each.key == key), matches[0])
                    entry.accessed_at = datetime.now(UTC)
                    url = self._hub.blobs.sign(entry.blob, "GET")
                    return {"ok": True, "signed_download_url": url, "matched_key": entry.key}
        return {}

    def _reserve(self, job, body):
        _check_keys([body["key"]])
        if job.run.event in _READ_ONLY_EVENTS or job.cache_mode in ("none", "read"):
            return {"message": "cache write denied: token has no writable scopes"}
        if _named(self.entries + self.reserved, job, body):
            raise refuse("already_exists", _TAKEN)
        blob = self._hub.blobs.create()
        id = next(self._hub.ids)
        self.reserved.append(CacheEntry(id, body["key"], body["version"], job.run.ref, blob))
        return {"ok": True, "signed_upload_url": self._hub.blobs.sign(blob, "PUT")}

    def _finalize(self, job, body):
        entry = _named(self.reserved, job, body)
        if entry is None or entry.blob.data is None:
            raise refuse("not_found", "cache entry not found")
        if int(body["size_bytes"]) != len(entry.blob.data):
            raise refuse("invalid_argument", "size_bytes is not the size of the upload")
        self.finalize(entry)
        return {"ok": True, "entry_id": str(entry.id)}

    def finalize(self, entry):
        entry.blob.sealed = True
        entry.created_at = entry.accessed_at = datetime.now(UTC)
        self.reserved.remove(entry)
        self.entries.append(entry)


def _named(entries, job, body):
    wanted = (body["key"], body["version"], job.run.ref)
    return next((each for each in entries if (each.key, each.version, each.scope) == wanted), None)


def _check_keys(keys):
    if len(keys) > 10:
        raise refuse("invalid_argument", "a lookup takes at most 10 keys")
    if any(not key or len(key) > 512 or "," in key for key in keys):
        raise refuse("invalid_argument", "a key has 1 to 512 characters and no comma")
