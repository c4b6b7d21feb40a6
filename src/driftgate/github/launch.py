"""What each way of starting the Action adds: the image runs as root, and host/main.js starts
driftgate as its child."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

_RUNNER_FOLDERS = ("HOME", "RUNNER_TEMP")
_CLOCK_SLACK_S = 2


@contextmanager
def handing_files_back() -> Iterator[None]:
    """Give what root writes in the mounted folders to their owner, however the command ends.
    Otherwise the job's user could not remove it, and a runner's next checkout would fail."""
    started, folders = time.time() - _CLOCK_SLACK_S, [Path.cwd()]
    if "GITHUB_WORKSPACE" in os.environ:
        folders += (Path(os.environ[name]) for name in _RUNNER_FOLDERS if os.environ.get(name))
    try:
        yield
    finally:
        for cancellation in signal.SIGINT, signal.SIGTERM:
            signal.signal(cancellation, signal.SIG_IGN)
        for folder in folders:
            with suppress(OSError):
                _hand_back(folder, started)


def _hand_back(folder: Path, since: float) -> None:
    owner = folder.stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        return
    for _, folders, files, parent in os.fwalk(folder):
        for name in chain(folders, files):
            with suppress(OSError):
                found = os.stat(name, dir_fd=parent, follow_symlinks=False)
                if found.st_uid == 0 and found.st_ctime >= since:
                    os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)


def stop_with_the_launcher() -> None:
    """Stop when our input closes. The launcher holds it open, and cannot pass on a SIGKILL."""

    def wait() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()
