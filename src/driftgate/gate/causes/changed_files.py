"""Which files changed since the base's run, even in a clone that lacks the base's commit.

A run keeps a checksum of each file's name and content, and a later run compares its own.
"""

import hashlib
import zlib
from contextlib import suppress
from pathlib import Path

from driftgate.clients.git import Git

Checksums = dict[int, Path]

_LARGEST_FILE = 2_000_000
_MOST_FILES = 20_000


def file_checksums(git: Git) -> Checksums:
    """Sum up the checkout's files. Gives nothing outside a repository, or in a huge one."""
    blobs = git.blobs()
    if len(blobs) > _MOST_FILES:
        return {}
    return {
        checksum(name, blob or _blob_id(Path(name))): Path(name)
        for name, blob in blobs.items()
        if "__pycache__" not in name
    }


def checksum(name: str, blob_id: str) -> int:
    return zlib.crc32(f"{name}\0{blob_id}".encode())


def _blob_id(path: Path) -> str:
    """Give the id that git will give a file, so that committing it changes nothing."""
    with suppress(OSError):
        stat = path.stat()
        if stat.st_size > _LARGEST_FILE or not path.is_file():
            return f"{stat.st_size} {stat.st_mtime_ns}"
        blob = b"blob %d\0%s" % (stat.st_size, path.read_bytes())
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest()
    return "deleted"
