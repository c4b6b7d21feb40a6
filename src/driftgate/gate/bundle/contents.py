"""A bundle: a run's reports, and all that is needed to repeat, merge or accept it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.limits import MAX_BUNDLE_BYTES
from driftgate.core.values import Json
from driftgate.core.wording import clip
from driftgate.gate.bundle.texts import TextReader, TextWriter
from driftgate.gate.settings import RunSettings
from driftgate.results.baselines import BaseState
from driftgate.results.codec import added, encode, rebuild
from driftgate.results.findings import Finding
from driftgate.results.migrations import migrate_base_state, migrate_manifest, migrate_run
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending

T = TypeVar("T")

# Format 2 adds fields, refers to long texts, and holds a fixture of format 2.
FORMAT = 2
RESULTS, REPORT, TRAFFIC = "results.json", "report.html", "traffic.json"
_SUMMARY, _JUNIT = "summary.md", "junit.xml"
MANIFEST, _RUN, _BASE_STATE = "settings.json", "run.json", "baselines.json"
_TEXTS = "texts.json.gz"
FILE_NAMES = (RESULTS, REPORT, TRAFFIC, _SUMMARY, _JUNIT, MANIFEST, _RUN, _BASE_STATE, _TEXTS)
_WHAT_A_BUNDLE_IS = "give the folder that `--out` wrote, or the bundle artifact's zip"


@dataclass(frozen=True)
class Manifest:
    """How a run was started, and what it found before its conclusion."""

    settings: RunSettings
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that the suites refer to, with secrets redacted."""
    order: tuple[CaseKey, ...] = ()
    """In a shard: the cases of all shards."""
    gate_changes: tuple[Finding, ...] = ()
    removed: tuple[CaseKey, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The run's, without those that its conclusion adds."""
    format: int = FORMAT
    spending: Spending | None = added(None)
    secret_names: tuple[str, ...] = added(())
    """The names of the secrets that the run knew."""
    files: tuple[int, ...] = added(())
    """A checksum of each file of the checkout, by which a later run knows what changed."""


@dataclass(frozen=True)
class Bundle:
    run: RunResult
    base_state: BaseState
    manifest: Manifest
    traffic: bytes | None = None


def bundle_files(bundle: Bundle) -> dict[str, bytes]:
    """Render a bundle's reports and data, by file name."""
    from driftgate.report.escaping import json_text
    from driftgate.report.html import html_report
    from driftgate.report.junit import junit_xml
    from driftgate.report.markdown import job_summary
    from driftgate.report.results_json import results_json

    run, texts = bundle.run, TextWriter()
    files = {
        RESULTS: f"{json_text(results_json(run))}\n".encode(),
        REPORT: html_report(run).encode(),
        _SUMMARY: job_summary(run).encode(),
        _JUNIT: junit_xml(run).encode(),
        MANIFEST: encode(replace(bundle.manifest, format=FORMAT)),
        _BASE_STATE: texts.take_out(encode(bundle.base_state)),
        _RUN: texts.take_out(encode(run)),
    }
    if rest := texts.file(bundle.traffic):
        files[_TEXTS] = rest
    return files if bundle.traffic is None else {**files, TRAFFIC: bundle.traffic}


def read_bundle(path: Path) -> Bundle:
    """Read a bundle from a folder or a zip file."""
    try:
        if not path.is_dir():
            return unzip_bundle(_read(path), str(path))
        return _parse(
            lambda name: _read(file) if (file := path / name).exists() else None, str(path)
        )
    except OSError as error:
        message = f"cannot read the bundle: {error.strerror}"
        raise no_verdict(message, Location(str(path)), fix=_WHAT_A_BUNDLE_IS) from error


def unzip_bundle(data: bytes, origin: str) -> Bundle:
    """Read a bundle from a zip's bytes. Messages call it `origin`."""
    from driftgate.clients.archive import read_zip

    files = read_zip(data, origin)
    # A folder that was zipped by hand has its name in front.
    manifests = sorted((name for name in files if name.rpartition("/")[2] == MANIFEST), key=len)
    folder = manifests[0].removesuffix(MANIFEST) if manifests else ""
    return _parse(lambda name: files.get(folder + name), origin)


def _read(file: Path) -> bytes:
    if file.stat().st_size > MAX_BUNDLE_BYTES:
        raise no_verdict(f"it is over {MAX_BUNDLE_BYTES // 10**6:,} MB", Location(str(file)))
    return file.read_bytes()


def _parse(read: Callable[[str], bytes | None], origin: str) -> Bundle:
    traffic = read(TRAFFIC)
    texts = TextReader(traffic, read(_TEXTS))

    def part(name: str, kind: type[T], migrate: Callable[[Json], Json]) -> T:
        if (data := read(name)) is None:
            raise no_verdict(f"{origin} is no bundle: it has no {name}", fix=_WHAT_A_BUNDLE_IS)
        try:
            value = texts.parse(data)
            if name == MANIFEST and (written := value["format"]) not in range(1, FORMAT + 1):
                message = f"{origin} has format {written!r}, and this driftgate reads {FORMAT}"
                raise no_verdict(message, fix="upgrade driftgate")
            return rebuild(kind, migrate(value))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = clip(" ".join(str(error).split("\n")[:3]), 300)
            raise no_verdict(f"{name} in {origin} is damaged: {cause}") from error

    manifest, run = part(MANIFEST, Manifest, migrate_manifest), part(_RUN, RunResult, migrate_run)
    if not all(case.attempts for case in run.cases):
        raise no_verdict(f"{_RUN} in {origin} is damaged: a case has no try")
    return Bundle(run, part(_BASE_STATE, BaseState, migrate_base_state), manifest, traffic)
