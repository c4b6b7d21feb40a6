"""A bundle: a run's reports, and all that is needed to repeat, merge or accept it."""

import gzip
import io
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.limits import MAX_BUNDLE_BYTES
from driftgate.core.long_texts import long_texts, put_back, take_out
from driftgate.core.values import Json
from driftgate.core.wording import clip
from driftgate.gate.settings import RunSettings
from driftgate.llm.replay.recording import Recording, read_recording
from driftgate.results.baselines import BaseState
from driftgate.results.codec import added, encode, rebuild
from driftgate.results.findings import Finding
from driftgate.results.migrations import migrate_base_state, migrate_manifest, migrate_run
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending

T = TypeVar("T")

FORMAT = 3
RESULTS, REPORT, TRAFFIC = "results.json", "report.html", "traffic.json"
_SUMMARY, _JUNIT = "summary.md", "junit.xml"
MANIFEST, _RUN, _BASE_STATE = "settings.json", "run.json", "baselines.json"
_TEXTS = "texts.json.gz"
"""The long texts of the run and its baselines that the traffic does not hold."""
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
    fixture: str = added("")
    """A digest of the fixture that it replayed."""


@dataclass(frozen=True)
class Bundle:
    run: RunResult
    base_state: BaseState
    manifest: Manifest
    traffic: Recording | None = None


def bundle_files(bundle: Bundle) -> dict[str, bytes]:
    """Render a bundle's reports and data, by file name."""
    from driftgate.report.escaping import json_text
    from driftgate.report.html import html_report
    from driftgate.report.junit import junit_xml
    from driftgate.report.markdown import job_summary
    from driftgate.report.results_json import results_json

    run, texts = bundle.run, dict[str, bytes]()
    files = {
        RESULTS: f"{json_text(results_json(run))}\n".encode(),
        REPORT: html_report(run).encode(),
        _SUMMARY: job_summary(run).encode(),
        _JUNIT: junit_xml(run).encode(),
        MANIFEST: encode(replace(bundle.manifest, format=FORMAT)),
        _BASE_STATE: take_out(encode(bundle.base_state), texts),
        _RUN: take_out(encode(run), texts),
    }
    if bundle.traffic:
        files[TRAFFIC] = bundle.traffic.to_bytes()
    for id, _ in long_texts(files.get(TRAFFIC, b"")) if texts else ():
        texts.pop(id, None)
    if texts:
        files[_TEXTS] = gzip.compress(b"[%s]" % b",\n".join(texts.values()), 6, mtime=0)
    return files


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

    @cache
    def texts() -> dict[str, bytes]:
        try:
            rest = gzip.GzipFile(fileobj=io.BytesIO(read(_TEXTS) or b"")).read(MAX_BUNDLE_BYTES)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"its texts cannot be read ({error})") from None
        return dict([*long_texts(traffic or b""), *long_texts(rest)])

    def text_of(id: str) -> bytes:
        if id not in texts():
            raise ValueError("it refers to a text that the bundle's other files no longer hold")
        return texts()[id]

    def part(name: str, kind: type[T], migrate: Callable[[Json], Json]) -> T:
        if (data := read(name)) is None:
            raise no_verdict(f"{origin} is no bundle: it has no {name}", fix=_WHAT_A_BUNDLE_IS)
        try:
            value = json.loads(put_back(data, text_of))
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
    return Bundle(
        run,
        part(_BASE_STATE, BaseState, migrate_base_state),
        manifest,
        None if traffic is None else read_recording(traffic, TRAFFIC),
    )
