"""driftgate's real clients, connected as one job of a run on the stand-in."""

from driftgate.clients.http import HttpClient
from driftgate.github.api.artifact_service import ArtifactService
from driftgate.github.api.cache_service import CacheService
from driftgate.github.api.job import Job
from driftgate.github.api.repository import GitHub
from driftgate.github.store.backup import Backups
from driftgate.github.store.cache import CacheRemote
from driftgate.github.store.loss import LossDetector
from driftgate.store.database import Database
from tests.support.rows import bless_one

AT_ONCE = {"retry-after": 0}


def blessed(*case_ids, branch="main"):
    database = Database.in_memory()
    for case_id in case_ids:
        bless_one(database, case_id, f"the answer to {case_id}", branch=branch)
    return database


def cases_in(database):
    versions = database.versions()
    return {entry.case_id for version in versions for entry in database.entries(version.id)}


def pulled(remote):
    database = Database.in_memory()
    return remote.pull(database), cases_in(database)


class Clients:
    def __init__(self, run, **options):
        started = run.start_job(**options)
        http = HttpClient({})
        self.run = run
        self.environment = started.environment
        self.job = Job.from_environment(self.environment, started.token)
        self.github = GitHub(self.job, http)
        self.cache = CacheService(self.job, http)
        self.artifacts = ArtifactService(self.job, http)
        self.warnings = []

    def remote(self, branch="main", gate="default"):
        return CacheRemote(
            self.cache,
            Backups(self.github, self.artifacts, gate=gate),
            LossDetector(self.github, self.job, gate=gate, warn=self.warnings.append),
            gate=gate,
            branch=branch,
            read_branches=[branch, "main"],
            warn=self.warnings.append,
        )
