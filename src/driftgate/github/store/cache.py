"""A store in GitHub's Actions cache, where entries never change and there is no lock.

Every save takes the next number of the branch's key. The service gives a key to one writer
only, so a taken number reveals a rival, whose rows are then read and saved too.
"""

import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from driftgate.core.diagnostics import no_verdict
from driftgate.github.api.cache_service import KEYS_PER_LOOKUP, CacheEntry, CacheService
from driftgate.github.api.errors import GitHubError
from driftgate.github.store.backup import PREFIX, Backup, Backups, store_name
from driftgate.github.store.loss import LossDetector, versions_on
from driftgate.store.database import Database
from driftgate.store.remote import Presence

_DIGITS = 10
_MAX_NUMBERS = 60
_WAITS_FOR_A_RIVAL_S = (0.1, 0.3, 0.6)


class CacheRemote:
    """A gate's store: read from the cache and its backup, and saved to both."""

    name = "cache"

    def __init__(
        self,
        cache: CacheService,
        backups: Backups,
        loss: LossDetector,
        *,
        gate: str,
        branch: str,
        read_branches: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        """`branch` is the one a push saves to; for a pull request, its base."""
        self._cache = cache
        self._backups = backups
        self._loss = loss
        self._gate = gate
        self._branch = branch
        self._branches = list(dict.fromkeys([branch, *read_branches]))
        self._warn = warn
        self._warned: set[str] = set()

    def pull(self, database: Database) -> Presence:
        """Read each branch's store. The first branch that ever had one gives the presence."""
        presences = [self._pull_branch(branch, database) for branch in self._branches]
        return next((presence for presence in presences if presence != "new"), "new")

    def push(self, database: Database) -> None:
        series = _NumberedEntries(self._cache, self._gate, self._branch, database)
        if not series.is_own:
            raise no_verdict(
                f"cannot save the baselines of {self._branch} from a run on {self._cache.scope}",
                fix=f"run the workflow on {self._branch}",
            )
        try:
            series.read()
            backup = self._restore(self._branch, database, cached=series.found)
            series.save()
        except GitHubError as error:
            backup = self._backups.newest(self._branch) if error.is_outage else None
            if not (backup and backup.is_current_for(database)):
                raise
            self._warn_once(f"this run moves no baseline, and is not kept: {_cause(error)}")
            return
        if backup is None or not backup.is_current_for(database):
            self._back_up(series, database)
        self._loss.leave_label(self._branch, database)

    def _pull_branch(self, branch: str, database: Database) -> Presence:
        """Read one branch's cache entries and backup, and hold them against its label."""
        # A save writes its label last, so what is read after the label is at least as new.
        labelled = self._loss.labelled_versions(branch)
        series = _NumberedEntries(self._cache, self._gate, branch, database)
        try:
            forged = self._read_unforged(series)
        except GitHubError as error:
            if not error.is_outage:
                raise
            backup = self._restore(branch, database, cached=False)
            if backup and versions_on(branch, database) >= (labelled or 0):
                self._warn_once(f"the baselines come from their backup: {_cause(error)}")
                return "found"
            if branch == self._branches[-1] or labelled is not None:
                raise
            return "new"  # as most branches are, which have the default branch's baselines
        is_found = self._restore(branch, database, cached=series.found) or series.found
        held = versions_on(branch, database)
        if is_found and held >= (labelled or 0):
            return "found"
        if forged:
            raise no_verdict(
                f"cannot read the baselines of {branch}: cache entries saved by "
                f"{self._cache.scope} hide them, and they have no backup",
                fix=f"delete the entries with `gh cache delete --all --ref {self._cache.scope}`",
            )
        if is_found:
            self._warn_once(
                f"only an older copy of the baselines of {branch} is left: it has {held} of the "
                f"{labelled} versions that the store's label counts"
            )
        existed = labelled is not None or self._loss.has_green_run(branch)
        return "lost" if existed else "new"

    def _read_unforged(self, series: "_NumberedEntries") -> bool:
        """Read the base's entries, skipping any that a pull request saved under the same keys
        in its own scope, which lookups search first. Returns whether it saved any."""
        if series.is_own:
            series.read()
            return False
        # Looked up before the listing, so that no entry can be planted between the two.
        entries = series.newest_entries()
        try:
            forged = bool(entries) and bool(self._cache.keys(series.prefix, self._cache.scope))
        except GitHubError as error:
            if not error.forbidden:
                raise
            self._warn_of_no_permission()
            forged = False
        if forged:
            self._warn_once(
                f"ignored cache entries that {self._cache.scope} saved under the baselines' key"
            )
            entries = series.unhidden_entries()
        series.absorb(entries)
        return forged

    def _restore(self, branch: str, database: Database, *, cached: bool) -> Backup | None:
        """Read the backup, even after a cache hit: eviction may have taken the newest entry."""
        try:
            backup = self._backups.newest(branch)
        except GitHubError as error:
            if not error.forbidden:
                raise
            if not cached:
                raise no_verdict(
                    f"the cache holds no baselines for {branch}, and this job may not look for "
                    "their backup, so it cannot tell a new store from an evicted one",
                    fix="add `actions: read` to the job's `permissions`",
                ) from None
            self._warn_of_no_permission()
            return None
        if backup:
            backup.add_to(database)
        return backup

    def _back_up(self, series: "_NumberedEntries", database: Database) -> None:
        """Upload a backup, again if rivals saved meanwhile: only the newest is ever read."""
        uploaded = None
        while uploaded != database.baselines_digest():
            uploaded = database.baselines_digest()
            try:
                self._backups.save(self._branch, database)
            except GitHubError as error:
                self._warn_once(f"the baselines are in the cache but have no fresh backup: {error}")
                return
            series.read()

    def _warn_of_no_permission(self) -> None:
        self._warn_once(
            "driftgate cannot check that the cached baselines are the base branch's newest: "
            "add `actions: read` to the job's `permissions`"
        )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)


def stores_in_the_cache(
    cache: CacheService, branch: str, *, but: Container[str]
) -> Iterator[tuple[str, Database]]:
    """Read the stores of all gates of a branch, with their names."""
    names = {key.rpartition("-")[0] for key in cache.keys(PREFIX, f"refs/heads/{branch}")}
    for name in sorted(names):
        if name not in but and (entry := cache.find([f"{name}-"])):
            database = Database.in_memory()
            database.absorb(cache.download(entry), f"the cache entry {entry.key}")
            yield name, database


def _cause(error: GitHubError) -> str:
    return error.diagnostics[0].message


class _NumberedEntries:
    """The numbered entries of one gate and branch, read into one database."""

    def __init__(self, cache: CacheService, gate: str, branch: str, database: Database) -> None:
        self._cache = cache
        self._database = database
        self._scope = f"refs/heads/{branch}"
        self._read: set[int] = set()
        self.prefix = f"{store_name(gate, branch)}-"
        self.is_own = cache.scope == self._scope

    @property
    def found(self) -> bool:
        return bool(self._read)

    def read(self) -> None:
        self.absorb(self.newest_entries())

    def newest_entries(self) -> list[CacheEntry]:
        """Find the newest entry and any with higher numbers, as a slow writer can end last."""
        newest = self._cache.find([self.prefix])
        return [newest, *self._above(self._number(newest))] if newest else []

    def unhidden_entries(self) -> list[CacheEntry]:
        """Find the branch's highest entry, unless the pull request saved one under its key."""
        keys = self._cache.keys(self.prefix, self._scope)
        entry = self._cache.find([max(keys)]) if keys else None
        if entry is None or entry.key in self._cache.keys(entry.key, self._cache.scope):
            return []
        return [entry]

    def absorb(self, entries: Iterable[CacheEntry]) -> bool:
        """Download the entries that are still unread. Returns whether they added rows."""
        added = False
        for entry in entries:
            if self._number(entry) not in self._read:
                data = self._cache.download(entry)
                added |= self._database.absorb(data, f"the cache entry {entry.key}")
                self._read.add(self._number(entry))
        return added

    def save(self) -> None:
        """Save under the next free number, and again for as long as rivals add rows."""
        skipped: list[int] = []
        number = 0
        for _ in range(_MAX_NUMBERS):
            number = max([number, *self._read]) + 1
            if not self._cache.save(self._key(number), self._database.export()):
                if not self._await_rival(number):
                    skipped.append(number)
                continue
            self._read.add(number)
            if not self.absorb([*self._among(skipped), *self._above(number)]):
                return
        raise no_verdict(
            f"cannot save to the Actions cache: other jobs took {_MAX_NUMBERS} keys in a row",
            fix="re-run the job",
        )

    def _await_rival(self, number: int) -> bool:
        """Wait for a rival's entry and read it. False when its writer is slow, or gone."""
        for wait in (0, *_WAITS_FOR_A_RIVAL_S):
            time.sleep(wait)
            if entries := self._among([number]):
                self.absorb(entries)
                return True
        return False

    def _above(self, number: int) -> list[CacheEntry]:
        """Find the entries with higher numbers. It stops at a gap of KEYS_PER_LOOKUP numbers."""
        found: list[CacheEntry] = []
        while entry := self._cache.find(
            [self._key(number + step) for step in range(1, KEYS_PER_LOOKUP + 1)]
        ):
            found.append(entry)
            number = max(number + 1, self._number(entry))
        return found

    def _among(self, numbers: Iterable[int]) -> list[CacheEntry]:
        entries = (self._cache.find([self._key(number)]) for number in numbers)
        return [entry for entry in entries if entry]

    def _key(self, number: int) -> str:
        return f"{self.prefix}{number:0{_DIGITS}}"

    def _number(self, entry: CacheEntry) -> int:
        digits = entry.key.removeprefix(self.prefix)[:_DIGITS]
        return int(digits) if digits.isdecimal() else 0
