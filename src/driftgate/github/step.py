"""One step of a GitHub job: what it was asked, what it can reach, and what it has to say."""

from dataclasses import dataclass
from typing import Annotated

from driftgate.clients.git import Git
from driftgate.clients.http import HttpClient
from driftgate.core.diagnostics import Diagnostic
from driftgate.gate.checkout import gate_name
from driftgate.gate.settings import COUNT, NOT_NEGATIVE, Host, RunSettings
from driftgate.github.api.artifact_service import ArtifactService, UploadedArtifact
from driftgate.github.api.cache_service import CacheService
from driftgate.github.api.job import Job
from driftgate.github.api.repository import GitHub
from driftgate.github.store.backup import Backups
from driftgate.github.store.bucket import BucketRemote
from driftgate.github.store.cache import CacheRemote
from driftgate.github.store.loss import LossDetector
from driftgate.report.escaping import markdown_text
from driftgate.results.run import RunResult, RunVerdict
from driftgate.store.remote import Remote
from driftgate.store.store import CACHE, Store, remote_at


@dataclass(frozen=True)
class StepSettings:
    """The Action's inputs, parsed."""

    run: RunSettings
    gate: str
    store: str = CACHE
    comment: bool = True
    image: str = ""
    reason: str = ""
    pr: Annotated[int | None, lambda text: COUNT(text.removeprefix("#"))] = None
    sha: str = ""
    restore: str = ""
    retention_days: Annotated[int, COUNT] = 14
    bisect: Annotated[float | None, NOT_NEGATIVE] = None
    """A budget in USD."""
    on_host: bool = False
    """Whether this is the Action without a container."""

    @property
    def in_the_gate(self) -> str:
        """The words that name this gate in a sentence. The default gate needs none."""
        return "" if self.gate == gate_name("") else f" in the gate {self.gate}"


@dataclass(frozen=True)
class StepResult:
    """What a step came to: a run, a notice of what it did, or errors."""

    summary: str
    """Markdown."""
    run: RunResult | None = None
    """Its failures become annotations, unless they have just been blessed."""
    notice: str | None = None
    errors: tuple[Diagnostic, ...] = ()
    folder: str | None = None
    """Where the bundle is, from the working directory."""
    report_url: str | None = None
    version_id: str | None = None

    @property
    def verdict(self) -> RunVerdict:
        """The step's. One that blessed has passed, whatever its run found before."""
        if self.notice:
            return "pass"
        return self.run.verdict if self.run else "error"


def succeeded(notice: str, version_id: str | None = None) -> StepResult:
    """Describe a step that did what it was asked, such as a blessing."""
    summary = f"### ✅ driftgate\n\n{markdown_text(notice)}\n"
    return StepResult(summary, notice=notice, version_id=version_id)


class Step:
    """This step's job, settings and clients, and the warnings that it has yet to show."""

    def __init__(self, job: Job, settings: StepSettings, host: Host) -> None:
        self.job, self.settings, self.host = job, settings, host
        self._http = HttpClient(host.environment)
        self.github = GitHub(job, self._http)
        self.artifacts = ArtifactService(job, self._http)
        self.cache = CacheService(job, self._http)
        self.git = Git(host.environment)
        self._warnings: list[str] = []

    def warn(self, message: str) -> None:
        """Note a warning, for the run's findings or the step's log."""
        self._warnings.append(self.host.redactor.text(message))

    def take_warnings(self) -> list[str]:
        """Return the distinct warnings so far, and forget them."""
        taken, self._warnings = self._warnings, []
        return list(dict.fromkeys(taken))

    def upload(
        self, name: str, data: bytes, mime_type: str = "application/zip"
    ) -> UploadedArtifact:
        """Upload a bundle or a report, for as long as `retention-days` says."""
        return self.artifacts.upload(name, data, mime_type, days=self.settings.retention_days)

    def open_store(self, branch: str) -> Store:
        """Open the gate's store for the branch that was pushed, or a pull request's base."""
        address, gate = self.settings.store, self.settings.gate
        loss = LossDetector(self.github, self.job, gate=gate, warn=self.warn)
        backups = Backups(self.github, self.artifacts, gate=gate)
        environment, default = self.host.environment, self.job.default_branch
        remote: Remote
        if address == CACHE:
            remote = CacheRemote(
                self.cache,
                backups,
                loss,
                gate=gate,
                branch=branch,
                read_branches=[default],
                warn=self.warn,
            )
        elif address.startswith("s3://"):
            remote = BucketRemote(
                address,
                environment,
                self.job,
                backups,
                loss,
                branches=[branch, default],
                warn=self.warn,
            )
        else:
            remote = remote_at(address, environment)
        return Store(remote)
