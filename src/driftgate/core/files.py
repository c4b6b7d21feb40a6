"""Naming users' files in results, and writing files whole."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath


def display_path(path: Path | str) -> str:
    """POSIX and relative to the working directory, so a laptop and a runner agree."""
    return Path(os.path.relpath(path)).as_posix()


def is_within(path: str, roots: Iterable[str]) -> bool:
    return any(PurePosixPath(path).is_relative_to(root) for root in roots)


def cache_folder(environment: Mapping[str, str]) -> Path:
    """Return the folder for what driftgate can build or download again."""
    if cache := environment.get("XDG_CACHE_HOME"):
        return Path(cache, "driftgate")
    home = environment.get("HOME", "")
    if os.access(home, os.W_OK):
        return Path(home, ".cache", "driftgate")
    return Path(tempfile.mkdtemp(prefix="driftgate-"))


@contextmanager
def atomic_write(path: Path, publish: Callable[[Path, Path], None] = os.replace) -> Iterator[Path]:
    """Yield a draft to fill, then put it at `path`. With `os.link`, only if nothing is there."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        publish(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()
