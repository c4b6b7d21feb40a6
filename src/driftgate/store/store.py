"""A store's rows, read into memory, and the way to save them again."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from driftgate.core.diagnostics import no_verdict
from driftgate.results.baselines import Entry, VersionInfo
from driftgate.store.database import Database
from driftgate.store.remote import PathRemote, Remote

CACHE = "cache"


def remote_at(address: str, environment: Mapping[str, str]) -> Remote:
    """Open a store's address, which is a path or an s3:// URL."""
    if address.startswith("s3://"):
        from driftgate.store.s3 import S3Remote

        return S3Remote(address, environment)
    if address == CACHE:
        raise no_verdict(
            "the `cache` store can be reached only from the Action",
            fix="give a path or s3://bucket/key; `driftgate reproduce BUNDLE` needs no store",
        )
    if not address or "://" in address:
        raise no_verdict(f"{address!r} is no store", fix="give a path or s3://bucket/key")
    return PathRemote(Path(address))


class Store:
    """The shared rows, and in `private` the blessings of uncommitted trees, never synced."""

    def __init__(self, remote: Remote, private: Remote | None = None) -> None:
        self.name = remote.name
        self.shared = Database.in_memory(remote.name)
        self.presence = remote.pull(self.shared)
        self._remote, self._private = remote, private
        self._local = Database.in_memory(private.name if private else "")
        if private:
            private.pull(self._local)
        self._entries: dict[str, tuple[Entry, ...]] = {}

    def database(self, *, local: bool) -> Database:
        return self._local if local else self.shared

    def save(self, *, local: bool = False) -> None:
        remote = self._private if local else self._remote
        assert remote is not None
        remote.push(self.database(local=local))

    def versions(self) -> list[VersionInfo]:
        """List shared and local versions, oldest first, each with its merge commit if known."""
        merges = {pr: outcome.merge_commit for pr, outcome in self.shared.pull_outcomes().items()}
        found = [
            replace(info, merged_as=merges.get(info.blessing.pr)) if info.blessing.pr else info
            for info in self.shared.versions()
        ]
        found += (replace(info, local=True) for info in self._local.versions())
        return sorted(found, key=lambda info: (info.blessing.created_at, info.id))

    def entries(self, version: VersionInfo) -> tuple[Entry, ...]:
        if version.id not in self._entries:
            self._entries[version.id] = self.database(local=version.local).entries(version.id)
        return self._entries[version.id]
