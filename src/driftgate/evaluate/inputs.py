"""The files of a `driftgate evaluate` run, and the names that Leia gives their blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from driftgate.core.files import display_path
from driftgate.evaluate.todos import find_todos
from driftgate.gate.planning.discovery import find_files
from driftgate.results.findings import Finding
from driftgate.scripts.syntax import Block, ScriptError, read_script

_FOR_TODOS_ONLY = (".md", ".go")


@dataclass(frozen=True)
class Input:
    path: str
    findings: tuple[Finding, ...] = ()
    blocks: tuple[Block, ...] = ()
    parsed: bool = False


def slug(block: Block) -> str:
    """Spell a block's name in lower-case letters, digits and dashes."""
    return re.sub("[^a-z0-9]+", "-", block.name.lower()).strip("-") or "case"


def case_id(block: Block) -> str:
    """Name a block as the report does, such as `geo/001-capitals`."""
    return f"{Path(block.path).stem}/{block.position + 1:03}-{slug(block)}"


def find_inputs(paths: Sequence[str]) -> list[Input]:
    """Read the scripts, the files that should have been scripts, and those that may hold a TODO."""
    named = set(map(display_path, paths))
    files = find_files(paths, (".py", ".leia", *_FOR_TODOS_ONLY))
    return [found for file in files if (found := _read(file, named))]


def _read(file: Path, named: set[str]) -> Input | None:
    found = Input(display_path(file))
    try:
        if file.suffix.lower() not in _FOR_TODOS_ONLY:
            found = Input(found.path, blocks=read_script(file), parsed=True)
            if not found.blocks and found.path not in named:
                return None
    except ScriptError as error:
        found = Input(found.path, (error.finding,))
    try:
        return replace(found, findings=(*find_todos(file), *found.findings))
    except ScriptError as error:
        return Input(found.path, (error.finding,))
