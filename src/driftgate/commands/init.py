"""Writes the files that a repository needs to start using driftgate."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from driftgate.clients.git import Git
from driftgate.commands.init_action import UNKNOWN, Action
from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.importing.parameters import required_parameters

_SOURCE = Path(__file__).with_name("starter_files")
_GATE = ".github/workflows/driftgate.yml"
_WEEKLY = ".github/workflows/driftgate-weekly.yml"
_TOY = {
    "evals/starter.yaml": "evals/starter.yaml",
    "evals/starter_agent.py": "evals/starter_agent.py",
}
_WORKFLOWS = {
    _GATE: "workflows/driftgate.yml",
    _WEEKLY: "workflows/driftgate-weekly.yml",
    ".github/workflows/driftgate-bless.yml": "workflows/driftgate-bless.yml",
}
_BRANCHES = "[main, master]"
_QUESTION = '"Hello! What can you do for me?"'
_IGNORED = b".driftgate/"
_CHECKOUT_ENDS = "          persist-credentials: false\n"
_SET_UP_HERE = (
    "      # Set up what your agent needs here: its language, its packages, its servers.\n"
)

Change = Literal["created", "updated", "kept"]


def write_starter(
    folder: Path, action: Action, agent: str | None = None
) -> Iterator[tuple[str, Change]]:
    """Write the files that are missing, and yield each one's name with what became of it.

    With an `agent`, the suite is for that one, and the toy is left out."""
    own = {"evals/starter.yaml": "evals/own_agent.yaml"}
    files = own | _WORKFLOWS if agent else _TOY | _WORKFLOWS
    branches = _base_branches()
    try:
        for name, source in files.items():
            if name == _WEEKLY and b"workflow_call" not in (folder / _GATE).read_bytes():
                continue  # a gate of the user's own, which this could not call
            text = (_SOURCE / source).read_text(encoding="utf-8")
            if name in _WORKFLOWS:
                text = _using(action, text).replace(_BRANCHES, branches)
            elif agent:
                text = text.format(agent=json.dumps(agent), case=_first_case(agent, folder))
            yield name, _create(folder / name, text.encode())
        name = ".gitignore"
        yield name, _ignore_store(folder / name)
    except OSError as error:
        raise no_verdict(
            f"cannot write {name}: {error.strerror}",
            Location(display_path(error.filename or folder / name)),
            fix="make the path writable or move what is in its way, and run this again",
        ) from error


def enclosing_repository(folder: Path) -> Path | None:
    """Find the root of the git repository that the folder is in."""
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)


def _base_branches() -> str:
    """List the branches whose pushes save baselines. Without its base's, every check is green."""
    git = Git(os.environ)
    default = git.default_branch()
    if not (default or git.resolve("main") or git.resolve("master")):
        default = checkout.branch if (checkout := git.checkout()) else None
    develop = "develop" if git.resolve("develop") or git.resolve("origin/develop") else None
    others = sorted(set(filter(None, [default, develop])) - {"main", "master"})
    return f"[{', '.join([*map(json.dumps, others), 'main', 'master'])}]"


def _first_case(agent: str, folder: Path) -> str:
    """Write the line of a case that gives the agent what it takes."""
    names = required_parameters(agent, folder)
    if agent.startswith("llm://") or "messages" in (names or ()):
        names = [name for name in names or () if name not in ("messages", "conversation_id")]
        said = f"turns: [{_QUESTION}]" + "\n    " * bool(names)
    else:
        said, names = "", ["question"] if names is None else names
    inputs = ", ".join(f"{name}: {_QUESTION}" for name in names)
    return said + (f"inputs: {{{inputs}}}" if names or not said else "")


def _using(action: Action, workflow: str) -> str:
    if action.on_host:
        workflow = workflow.replace(_CHECKOUT_ENDS, _CHECKOUT_ENDS + _SET_UP_HERE)
    return workflow.replace(UNKNOWN.uses, action.uses)


def _create(path: Path, content: bytes) -> Change:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return "kept"
    return "created"


def _ignore_store(path: Path) -> Change:
    if not path.exists():
        return _create(path, _IGNORED + b"\n")
    # git reads this file as bytes, so its encoding need not be known.
    rules = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if _IGNORED.strip(b"/") in (rule.rstrip().strip(b"/") for rule in rules.splitlines()):
        return "kept"
    newline = b"\r\n" if b"\r\n" in rules else b"\n"
    unfinished = rules and not rules.endswith(b"\n")
    with path.open("ab") as file:
        file.write((newline if unfinished else b"") + _IGNORED + newline)
    return "updated"
