"""The files of a `driftgate evaluate` run, and the cases in them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from driftgate.app.discovery import find_files
from driftgate.model.diagnostics import Finding, Location
from driftgate.model.paths import display_path
from driftgate.model.snapshot import CaseKey
from driftgate.scripts.syntax import Block, Script, ScriptError, read_script
from driftgate.scripts.todos import find_todos

_FOR_TODOS_ONLY = (".md", ".go")


@dataclass(frozen=True)
class Case:
    script: Script
    block: Block

    @property
    def slug(self) -> str:
        return re.sub("[^a-z0-9]+", "-", self.block.name.lower()).strip("-") or "case"

    @property
    def id(self) -> str:
        return f"{Path(self.script.path).stem}/{self.block.position + 1:03}-{self.slug}"

    @property
    def key(self) -> CaseKey:
        """As under `driftgate run`, so that both commands read one fixture."""
        return CaseKey(self.script.path, self.block.name)

    @property
    def location(self) -> Location:
        return Location(self.script.path, self.block.line)

    def matches(self, text: str) -> bool:
        return any(text in each for each in (self.block.name, self.script.path, self.id))


@dataclass(frozen=True)
class Input:
    path: str
    findings: tuple[Finding, ...]
    script: Script | None = None

    @property
    def cases(self) -> list[Case]:
        return [Case(self.script, block) for block in self.script.blocks] if self.script else []


def find_inputs(paths: Sequence[str]) -> list[Input]:
    """Scripts, files that should have been scripts, and files that may hold a TODO."""
    named = set(map(display_path, paths))
    inputs = map(_read, find_files(paths, (".py", ".leia", *_FOR_TODOS_ONLY)))
    return [each for each in inputs if each.cases or not each.script or each.path in named]


def _read(path: Path) -> Input:
    todos: list[Finding] = []
    try:
        todos = find_todos(path)
        script = None if path.suffix.lower() in _FOR_TODOS_ONLY else read_script(path)
    except ScriptError as error:
        return Input(display_path(path), (*todos, error.finding))
    return Input(display_path(path), tuple(todos), script)
