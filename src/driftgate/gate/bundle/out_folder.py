"""The `--out` folder, in which driftgate replaces and removes only files that it wrote."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import atomic_write
from driftgate.core.values import content_id
from driftgate.gate.bundle.contents import FILE_NAMES, MANIFEST, RESULTS, TRAFFIC
from driftgate.gate.checkout import make_ignored_folder
from driftgate.results.run import EXIT_CODES

_CHECKSUMS = ".driftgate-checksums"
_KEYS_OF_A_MANIFEST = {"format", "settings", "gate_changes"}
_EMPTY = content_id(b"")


def bundle_paths(folder: Path | None) -> list[Path]:
    """List a bundle's files. The folder may hold others, as with `--out .`."""
    return [folder / name for name in (*FILE_NAMES, _CHECKSUMS)] if folder else []


def prepare_out_folder(folder: Path | None, reading: Iterable[str] = ()) -> None:
    """Delete an older run's reports, so that a run that stops early leaves no pass behind.

    A bundle that the command is `reading` stays until the new one is written.
    Raises NoVerdict if the new bundle would overwrite a file of the user's.
    """
    if folder is None or folder.resolve() in (Path(path).resolve() for path in reading):
        return
    ours = _own_files(folder)
    with suppress(OSError):  # writing the new bundle will say why
        for name in ours.keys() - {TRAFFIC}:  # this run may be about to replay the traffic
            (folder / name).unlink()
        if ours:
            _note_checksums(folder, ours)
    for name in FILE_NAMES:
        if name not in ours and (folder / name).is_file():
            raise no_verdict(
                "driftgate did not write this file, and the results would replace it",
                Location(str(folder / name)),
                fix="give --out a folder of its own, or move the file away",
            )


def write_bundle(files: Mapping[str, bytes], folder: Path) -> None:
    """Replace a folder's bundle. A write that fails leaves no verdict, old or new."""
    prepare_out_folder(folder)
    try:
        make_ignored_folder(folder)
        (folder / TRAFFIC).unlink(missing_ok=True)
        _note_checksums(folder, {name: content_id(data) for name, data in files.items()})
        for name, data in files.items():
            with atomic_write(folder / name) as draft:
                draft.write_bytes(data)
    except BaseException as error:
        for path in bundle_paths(folder):
            with suppress(OSError):
                path.unlink()
        if not isinstance(error, OSError):
            raise
        message = f"cannot write the results: {error.strerror}"
        raise no_verdict(message, Location(str(folder))) from error


def _own_files(folder: Path) -> dict[str, str]:
    """Give the checksum of each file that is still as driftgate wrote it."""
    present = {}
    for name in FILE_NAMES:
        with suppress(OSError):
            present[name] = content_id((folder / name).read_bytes())
    written = _json_object(folder / _CHECKSUMS)
    # An unzipped artifact, or a bundle of format 1, comes without checksums.
    if not written and _json_object(folder / MANIFEST).keys() >= _KEYS_OF_A_MANIFEST:
        return present
    ours = {name: found for name, found in present.items() if found in (written.get(name), _EMPTY)}
    # `run --json > results.json` leaves no checksum either.
    if RESULTS not in ours and _json_object(folder / RESULTS).get("verdict") in [*EXIT_CODES]:
        ours[RESULTS] = present[RESULTS]
    return ours


def _note_checksums(folder: Path, checksums: Mapping[str, str]) -> None:
    with atomic_write(folder / _CHECKSUMS) as draft:
        draft.write_text(json.dumps(checksums), encoding="utf-8")


def _json_object(path: Path) -> dict[str, object]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}
