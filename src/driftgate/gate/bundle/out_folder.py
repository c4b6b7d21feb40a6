"""The `--out` folder, in which driftgate replaces and removes only files that it wrote."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import atomic_write
from driftgate.gate.bundle.contents import FILE_NAMES, RESULTS, TRAFFIC
from driftgate.gate.checkout import make_ignored_folder
from driftgate.gate.own_files import CHECKSUMS, is_ours, note_checksums, refuse_unwritable


def bundle_paths(folder: Path | None) -> list[Path]:
    """List a bundle's files. The folder may hold others, as with `--out .`."""
    return [folder / name for name in (*FILE_NAMES, CHECKSUMS)] if folder else []


def prepare_out_folder(folder: Path | None, reading: Iterable[str] = ()) -> None:
    """Delete an older run's reports, so that a run that stops early leaves no pass behind.

    A bundle that the command is `reading` stays until the new one is written.
    Raises NoVerdict if the new bundle could not be written, or would replace a file of the user's.
    """
    if folder is None:
        return
    refuse_unwritable(folder / RESULTS, "the results")
    if folder.resolve() in (Path(path).resolve() for path in reading):
        return
    present = [folder / name for name in FILE_NAMES if (folder / name).is_file()]
    ours = [file for file in present if not file.stat().st_size or is_ours(file)]
    with suppress(OSError):  # writing the new bundle will say why
        if folder / TRAFFIC in ours:  # this run may be about to replay it
            note_checksums(folder, {TRAFFIC: (folder / TRAFFIC).read_bytes()})
        for file in set(ours) - {folder / TRAFFIC}:
            file.unlink()
    if others := [file for file in present if file not in ours]:
        raise no_verdict(
            "driftgate did not write this file, and the results would replace it",
            Location(str(others[0])),
            fix="give --out a folder of its own, or move the file away",
        )


def write_bundle(files: Mapping[str, bytes], folder: Path) -> None:
    """Replace a folder's bundle. A write that fails leaves no verdict, old or new."""
    prepare_out_folder(folder)
    try:
        make_ignored_folder(folder)
        (folder / TRAFFIC).unlink(missing_ok=True)
        note_checksums(folder, files)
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
