"""A copy of the checkout in which edits are undone, so that the working tree is never touched."""

import json
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from driftgate.bisection.edits import ChangedFile, Edit
from driftgate.gate.checkout import OWN_FOLDER
from driftgate.runner.workers.process import without_action_variables

_LEFT_OUT = {".git", "__pycache__", OWN_FOLDER.name}
_LARGEST_COPY = 100_000_000
# It prints each folder from which this Python imports a module of the checkout, or a copy of one.
_IMPORT_ROOTS = """
import functools, importlib.util, json, pathlib, sys
sys.path[:] = filter(None, sys.path)

@functools.lru_cache(None)
def folders(name):
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    places = spec and (spec.submodule_search_locations or [spec.origin])
    return [pathlib.Path(place).parent for place in places or () if place]

roots = set()
for name in json.load(sys.stdin):
    own = pathlib.Path(name)
    for at, part in enumerate(own.with_suffix("").parts):
        for folder in folders(part) if part.isidentifier() else ():
            found = folder.joinpath(*own.parts[at:])
            if found.is_file() and own.is_file() and found.read_bytes() == own.read_bytes() != b"":
                roots.add("/".join(own.parts[:at]))
print(json.dumps(sorted(roots)))
"""


class Scratch:
    """The checkout at `root`, copied into `folder`. Installed packages are linked, not copied."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._original, self.root = root, folder / (root.name or "checkout")
        self._undone: set[ChangedFile] = set()
        _copy(root, self.root, root, self.root)

    def holds(self, name: str) -> bool:
        """Whether a file's place is in the copy itself, and not behind a link out of it."""
        return (self.root / name).parent.resolve().is_relative_to(self.root.resolve())

    def undo(self, edits: Collection[Edit]) -> None:
        """Make the copy the working tree with these edits undone, and no others."""
        files = {edit.file for edit in edits}
        for file in files | self._undone:
            for name in filter(None, (file.name, file.former_name)):
                (self.root / name).unlink(missing_ok=True)  # it may link to the working tree
            path, original = self.root / file.name_with(edits), self._original / file.name
            if (content := file.content(edits)) is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                if original.exists():
                    shutil.copymode(original, path)
        self._undone = files

    def environment(
        self, environment: Mapping[str, str], python: str | None, names: Iterable[str]
    ) -> dict[str, str]:
        """Give the variables under which the user's code reads the copy, however the project is
        installed. `names` are the checkout's files."""
        # A program or a service may start any of these.
        pythons = {
            python,
            shutil.which("python3", path=environment.get("PATH")),
            *(shutil.which(each / ".venv/bin/python") for each in (Path.cwd(), self._original)),
        }
        modules = json.dumps([name for name in names if name.endswith(".py")])
        roots = {
            str(self.root / root)
            for each in filter(None, pythons)
            for root in self._import_roots(each, modules, environment)
        }
        moved = {
            name: os.pathsep.join(map(self._in_copy, value.split(os.pathsep)))
            for name, value in environment.items()
        }
        return moved | {
            "PYTHONPATH": os.pathsep.join(filter(None, [*sorted(roots), moved.get("PYTHONPATH")])),
            # Python would take "30" to "14", within one second, for the same file.
            "PYTHONDONTWRITEBYTECODE": "1",
            # `uv run` would install the copy into the user's own virtual environment.
            "UV_NO_SYNC": "1",
        }

    def _import_roots(self, python: str, modules: str, environment: Mapping[str, str]) -> list[str]:
        probe = subprocess.run(
            [python, "-B", "-c", _IMPORT_ROOTS],
            input=modules,
            cwd=self._original,
            env=without_action_variables(environment),
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        return [] if probe.returncode else list(json.loads(probe.stdout.splitlines()[-1]))

    def _in_copy(self, text: str) -> str:
        """Turn a path into the checkout into one into the copy. Other text stays as it is."""
        moved = Path(str(self.root) + text.removeprefix(str(self._original)))
        is_copied = Path(text).is_relative_to(self._original) and os.access(moved, os.F_OK)
        return text.replace(str(self._original), str(self.root), 1) if is_copied else text


def _copy(source: Path, target: Path, root: Path, copied_root: Path) -> None:
    if source.is_symlink():
        # One that leads into the checkout, as to a workspace's package, leads into the copy.
        leads_to = source.parent / source.readlink()
        leads_to = Path(os.path.normpath(leads_to))
        is_inside = leads_to.is_relative_to(root)
        target.symlink_to(copied_root / leads_to.relative_to(root) if is_inside else leads_to)
    elif source != root and _is_installed(source):
        target.symlink_to(source)
    elif source.is_dir():
        target.mkdir()
        for each in source.iterdir():
            if each.name not in _LEFT_OUT and not copied_root.is_relative_to(each):
                _copy(each, target / each.name, root, copied_root)
    elif source.is_file() and os.access(source, os.R_OK):
        shutil.copy2(source, target)


def _is_installed(path: Path) -> bool:
    """Whether a path is a virtual environment, a package from npm or a huge file."""
    if not path.is_dir():
        return path.stat().st_size > _LARGEST_COPY
    parent = path.parent.parent if path.parent.name.startswith("@") else path.parent
    is_package = parent.name == "node_modules" and not path.name.startswith("@")
    return is_package or (path / "pyvenv.cfg").exists()
