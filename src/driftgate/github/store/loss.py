"""Tells a lost store from a new one, and an old copy from the newest, by what outlives them.

GitHub removes cache entries, artifacts and workflow runs in time, and keeps labels for ever.
"""

import re
from collections.abc import Callable
from itertools import islice

from driftgate.core.wording import clip
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.job import BRANCH_EVENTS, Job
from driftgate.github.api.repository import ActionsRun, GitHub
from driftgate.github.store.backup import store_name
from driftgate.store.database import Database

_MOST_RUNS = 300
_LONGEST_DESCRIPTION = 100
_COUNT = re.compile(r"\bsaved ([0-9]+) versions?\b")


def versions_on(branch: str, database: Database) -> int:
    """Count the versions made on a branch. A store never drops one, so the count only grows."""
    return sum(version.blessing.branch == branch for version in database.versions())


class LossDetector:
    """Leaves and finds signs that a gate had baselines on a branch."""

    def __init__(self, github: GitHub, job: Job, *, gate: str, warn: Callable[[str], None]) -> None:
        self._github = github
        self._job = job
        self._gate = gate
        self._warn = warn

    def leave_label(self, branch: str, database: Database) -> None:
        """Create the store's label, or bring its count of versions up to date.
        If that fails, the next save tries again."""
        kinds = {v.blessing.kind for v in database.versions() if v.blessing.branch == branch}
        # A branch with acceptances alone is a pull request's, and its name may be used again.
        is_temporary = kinds == {"accept"} and branch != self._job.default_branch
        if is_temporary or not database.has_versions:
            return
        try:
            self._write_label(branch, versions_on(branch, database))
        except GitHubError as error:
            self._warn(
                "driftgate may not notice if these baselines are lost, for want of the label "
                f"{self._label(branch)}: {error}"
            )

    def labelled_versions(self, branch: str) -> int | None:
        """Return how many versions the branch's label counts, or None if there is no label."""
        try:
            return self._read_label(branch)
        except GitHubError as error:
            if not error.forbidden:
                raise
            return None

    def had_baselines(self, branch: str) -> bool:
        """Tell by the label, or else by an earlier run, whether the branch ever had baselines."""
        return self.labelled_versions(branch) is not None or self.has_green_run(branch)

    def has_green_run(self, branch: str) -> bool:
        """Tell whether this gate has passed on the default branch, where every run saves.
        Each workflow's latest run is asked, as the weekly one calls the gate's."""
        if branch != self._job.default_branch:
            return False
        latest: dict[str, ActionsRun] = {}
        try:
            for run in islice(self._github.runs_on(branch, status="success"), _MOST_RUNS):
                if run.event in BRANCH_EVENTS and run.id != self._job.run_id:
                    latest.setdefault(run.workflow_file, run)
            return any(map(self._ran_this_gate, latest.values()))
        except GitHubError as error:
            if not error.forbidden:  # a store in S3 works without `actions: read`
                raise
            return False

    def _ran_this_gate(self, run: ActionsRun) -> bool:
        """Tell by its bundles. With none left, it did if it is this workflow, unchanged since."""
        names = [artifact.name for artifact in self._github.artifacts_of(run.id)]
        bundles = [name for name in names if name.startswith("driftgate-") and "-bundle-" in name]
        if bundles or run.workflow_file != self._job.workflow_file:
            return any(name.startswith(f"driftgate-{self._gate}-bundle-") for name in bundles)
        path = f".github/workflows/{run.workflow_file}"
        return self._github.file_id(path, run.head_sha) == self._github.file_id(path, self._job.sha)

    def _read_label(self, branch: str) -> int | None:
        if (description := self._github.label_description(self._label(branch))) is None:
            return None
        return int(count[1]) if (count := _COUNT.search(description)) else 0

    def _write_label(self, branch: str, count: int) -> None:
        label, before = self._label(branch), self._read_label(branch)
        saved = f"saved {count} version{'s' * (count != 1)} of" if count else "keeps"
        words = f"Keep: driftgate {saved} baselines for {branch} (gate {self._gate})"
        description = clip(words, _LONGEST_DESCRIPTION)
        try:
            if before is None:
                self._github.create_label(label, description)
            elif count and count != before:
                self._github.describe_label(label, description)
        except GitHubError:
            # A rival has made it, or a person who would rather not grant `issues: write`.
            if before or self._read_label(branch) is None:
                raise

    def _label(self, branch: str) -> str:
        return f"driftgate-store-{store_name(self._gate, branch)[-16:]}"
