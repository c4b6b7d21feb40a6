"""Reads a user's file as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_FILE_BYTES


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with no byte order mark and with `\\n` for every line ending."""
    with reading(path):
        if path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
    message = f"the file is over the limit of {MAX_FILE_BYTES // 1_000_000} MB"
    raise no_verdict(message, Location(display_path(path)), fix="split it into several files")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Explain why a file cannot be read as text."""
    try:
        yield
    except UnicodeDecodeError as error:
        with path.open("rb") as file:
            broken = (
                n for n, line in enumerate(file, 1) if line.decode(errors="ignore").encode() != line
            )
            location = Location(display_path(path), next(broken, None))
        raise no_verdict("the file is not UTF-8 text", location, fix="save it as UTF-8") from error
    except (OSError, ValueError) as error:
        message = f"cannot read the file: {getattr(error, 'strerror', error)}"
        raise no_verdict(message, Location(display_path(path))) from error
