"""Where a command runs: the commit, the branch and what is not committed."""

import re
from collections.abc import Iterable
from pathlib import Path

from driftgate.clients.git import Checkout
from driftgate.results.run import RunContext

OWN_FOLDER = Path(".driftgate")
_FILES_NAMED = 5
_NOT_SOURCE = {OWN_FOLDER.name, "__pycache__"}


def context_of(checkout: Checkout | None, own_files: Iterable[Path] = ()) -> RunContext:
    """Describe a checkout. `own_files` are no uncommitted work."""
    if checkout is None:
        return RunContext()
    changed = uncommitted_work(checkout, own_files)
    folder = Path.cwd().relative_to(checkout.root).as_posix()
    return RunContext(
        checkout.commit,
        checkout.branch,
        tuple(changed[:_FILES_NAMED]),
        gate=gate_name(folder),
        working_directory=folder,
    )


def uncommitted_work(checkout: Checkout, own_files: Iterable[Path]) -> list[str]:
    """List the modified and untracked files, from the root, but for those that driftgate wrote."""
    own = {path.resolve() for path in own_files}
    return [
        name
        for name in checkout.changed
        if _NOT_SOURCE.isdisjoint(name.split("/")) and checkout.root / name not in own
    ]


def gate_name(name_or_folder: str) -> str:
    """Make a name that is safe in a cache key, an artifact's name and an HTML comment."""
    return re.sub(r"[^\w.]+", "-", name_or_folder).strip("-.") or "default"


def make_ignored_folder(folder: Path) -> None:
    """Create a folder that git ignores. One that exists is left as it is."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
