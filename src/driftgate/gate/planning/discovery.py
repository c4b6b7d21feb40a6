"""Finds the files under the paths that a command was given."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path

_OTHER_PEOPLES_FOLDERS = {"vendor", "node_modules", "__pycache__"}


def find_files(paths: Sequence[str], suffixes: Collection[str]) -> list[Path]:
    """List the files named outright, and those with one of the suffixes in the named folders."""
    found: set[str] = set()
    for path in paths:
        if Path(path).is_dir():
            files = _walk(path)
            found.update(display_path(file) for file in files if file.suffix.lower() in suffixes)
        elif Path(path).exists():
            found.add(display_path(path))
        else:
            raise no_verdict(
                "no such file or folder",
                Location(path),
                fix="name a suite, a script or a folder of them; `driftgate init` writes a suite",
            )
    return [Path(name) for name in sorted(found, key=os.fsencode)]


def _walk(root: str) -> Iterator[Path]:
    seen: set[Path] = set()
    for folder, subfolders, names in os.walk(root, onerror=_refuse, followlinks=True):
        here = Path(folder)
        if here.resolve() in seen or "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        seen.add(here.resolve())
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and name not in _OTHER_PEOPLES_FOLDERS
        )
        yield from (here / name for name in names if not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise no_verdict(f"cannot read the folder: {error.strerror}", Location(error.filename))
