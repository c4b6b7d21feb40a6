"""A store in S3 as the Action uses it: with a label that shows its loss, and a backup for those
who cannot reach the bucket."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.job import Job
from driftgate.github.store.backup import Backups
from driftgate.github.store.loss import LossDetector, versions_on
from driftgate.store.database import Database
from driftgate.store.remote import Presence, Remote
from driftgate.store.store import remote_at


class BucketRemote:
    """A gate's store in S3. `branches` starts with the one that this job saves to."""

    def __init__(
        self,
        address: str,
        environment: Mapping[str, str],
        job: Job,
        backups: Backups,
        loss: LossDetector,
        *,
        branches: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        self.name = address
        self._environment = environment
        self._job = job
        self._backups = backups
        self._loss = loss
        self._branches = list(dict.fromkeys(branches))
        self._warn = warn

    @cached_property
    def _bucket(self) -> Remote:
        return remote_at(self.name, self._environment)

    def pull(self, database: Database) -> Presence:
        try:
            presence = self._bucket.pull(database)
        except NoVerdict:
            if self._job.gets_secrets or self._job.is_enterprise_server:
                raise
            return self._pull_backups(database)
        if presence == "new" and any(map(self._loss.had_baselines, self._branches)):
            # Read again, as a rival may have made both the store and its label meanwhile.
            return "found" if self._bucket.pull(database) == "found" else "lost"
        return presence

    def push(self, database: Database) -> None:
        self._bucket.push(database)
        if not self._job.is_enterprise_server:
            self._back_up(self._branches[0], database)
        self._loss.leave_label(self._branches[0], database)

    def _pull_backups(self, database: Database) -> Presence:
        """Read each branch's backup, and refuse one that is missing or older than its label."""
        self.name = "S3's backup"
        for branch in self._branches:
            labelled = self._loss.labelled_versions(branch)
            if backup := self._backups.newest(branch):
                backup.add_to(database)
            is_whole = backup and versions_on(branch, database) >= (labelled or 0)
            if not is_whole and self._loss.had_baselines(branch):
                raise no_verdict(
                    "this pull request gets no AWS credentials, and the baselines of "
                    f"{branch} have no current backup for it to read",
                    fix=f"run the gate's workflow on {branch}, and then this check again",
                )
        return "found" if database.has_versions else "new"

    def _back_up(self, branch: str, database: Database) -> None:
        with suppress(NoVerdict):  # one that cannot be read is replaced
            if (backup := self._backups.newest(branch)) and backup.is_current_for(database):
                return
        try:
            self._backups.save(branch, database)
        except GitHubError as error:
            self._warn(f"the baselines are in S3, but forks have no fresh backup of them: {error}")
