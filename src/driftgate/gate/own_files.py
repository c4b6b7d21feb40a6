"""The files that driftgate writes for users: whether it can, and which it may replace."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import atomic_write
from driftgate.core.values import content_id
from driftgate.gate.bundle.contents import FILE_NAMES, MANIFEST

CHECKSUMS = ".driftgate-checksums"
_KEYS_OF_A_MANIFEST = {"format", "settings", "gate_changes"}
# How the reports start that are written alone, by `evaluate --report` or `run --json > FILE`.
_REPORT_START = re.compile(
    rb'\s*\{\s*"schema_version": ?1,\s*"(phase|verdict)"'
    rb"|(OK|Failed): [^\n]*\n(pass rate|nothing ran)"
    rb"|<!doctype html>.{0,2000}<title>(OK|Failed): [^<]* driftgate</title>",
    re.DOTALL,
)


def is_ours(path: Path) -> bool:
    """Say whether driftgate wrote a file: as a report, or into a bundle where it is unchanged."""
    with suppress(OSError), path.open("rb") as file:
        if _REPORT_START.match(start := file.read(4000)):
            return True
        if written := _json_object(path.with_name(CHECKSUMS)):
            return written.get(path.name) == content_id(start + file.read())
        # An unzipped artifact comes without checksums.
        manifest = _json_object(path.with_name(MANIFEST))
        return path.name in FILE_NAMES and manifest.keys() >= _KEYS_OF_A_MANIFEST
    return False


def note_checksums(folder: Path, files: Mapping[str, bytes]) -> None:
    """Note what a bundle's files hold, so that `is_ours` knows them later."""
    with atomic_write(folder / CHECKSUMS) as draft:
        checksums = {name: content_id(data) for name, data in files.items()}
        draft.write_text(json.dumps(checksums), encoding="utf-8")


def remove_older_report(file: str) -> None:
    """Delete a report that driftgate wrote, so that no older verdict outlives a run."""
    path = Path(file)
    with suppress(OSError):
        if path.is_file() and not file.startswith(("/dev/", "/proc/")) and is_ours(path):
            path.resolve().unlink()


def refuse_unwritable(path: Path, what: str) -> None:
    """Raise NoVerdict, before any call is paid for, if a file could not be written afterwards."""
    if os.path.isdir(path):  # noqa: PTH112
        raise no_verdict(f"cannot write {what}: it is a folder", Location(str(path)))
    if str(path).startswith(("/dev/", "/proc/self/fd/")) and os.access(path, os.W_OK):
        return
    folder = next(filter(os.path.lexists, Path(os.path.realpath(path)).parents))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"{folder.name} is not a folder" if folder.is_file() else error.strerror
        raise no_verdict(f"cannot write {what}: {cause}", Location(str(path))) from None


def _json_object(path: Path) -> dict[str, object]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}
