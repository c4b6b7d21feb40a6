"""The files of a `driftgate evaluate` run, and the names that Leia gives their blocks."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from driftgate.core.files import display_path
from driftgate.evaluate.report_format import ReportCase
from driftgate.evaluate.todos import find_todos
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.scripts.syntax import Block, ScriptError, read_script
from driftgate.spec.discovery import find_files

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


@dataclass(frozen=True)
class Selection:
    """The blocks under some paths whose name, path or id holds `filter`."""

    paths: tuple[str, ...]
    filter: str = ""

    @cached_property
    def inputs(self) -> list[Input]:
        """The scripts, the files that should have been scripts, and those that may hold a TODO."""
        named = set(map(display_path, self.paths))
        files = find_files(self.paths, (".py", ".leia", *_FOR_TODOS_ONLY))
        return [found for file in files if (found := _read(file, named))]

    @cached_property
    def blocks(self) -> dict[CaseKey, Block]:
        """By their keys in the run. A name that a script repeats is numbered."""
        found = {}
        for block in (block for each in self.inputs for block in each.blocks):
            repeats = block.names_in_file[: block.position].count(block.name)
            name = f"{block.name} #{repeats + 1}" if repeats else block.name
            if self._matches(block.name, block.path, case_id(block)):
                found[CaseKey(block.path, name)] = block
        return found

    def covers(self, case: ReportCase) -> bool:
        """Say whether a case of an earlier report is within these paths and this filter.

        A script that is gone was not passed over, wherever it was.
        """
        path = Path(case.source_path)
        named = (Path(each).resolve() for each in self.paths)
        is_within = not path.is_file() or any(map(path.resolve().is_relative_to, named))
        return is_within and self._matches(case.name, case.source_path, case.case_id)

    def _matches(self, *names: str) -> bool:
        return any(self.filter in name for name in names)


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
