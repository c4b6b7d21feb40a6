"""Reads a user's file as text."""

from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_FILE_BYTES


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with no byte order mark and with `\\n` for every line ending."""
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
        message = f"the file is over the limit of {MAX_FILE_BYTES // 1_000_000} MB"
        line, fix = None, "split it into several files"
    except UnicodeDecodeError as error:
        message, fix = "the file is not UTF-8 text", "save it as UTF-8"
        line = error.object.count(b"\n", 0, error.start) + 1
    except (OSError, ValueError) as error:
        message = f"cannot read the file: {getattr(error, 'strerror', error)}"
        line, fix = None, None
    raise no_verdict(message, Location(display_path(path), line), fix=fix)
