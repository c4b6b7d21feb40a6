"""Digests a check, `setup` or `state` without running it, so that an edit can be noticed."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from driftgate.core.values import content_id

_EVERYTHING = "*"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Name = tuple[Path, str]
"""A module's file, and a name at its top level."""


class DigestedCode(NamedTuple):
    digest: str
    reads_row: bool


@dataclass
class _Module:
    statements: dict[str, list[ast.stmt]] = field(default_factory=lambda: defaultdict(list))
    """By each name that they define or change."""
    imports: dict[str, list[tuple[str, str | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By local name: the module, with its leading dots, and the name that is taken from it."""


class CodeDigests:
    """Digests a function together with what it uses of the project's own modules.

    Comments, docstrings, layout and the other functions of a file do not count."""

    def __init__(self, folder: Path) -> None:
        self._roots = (folder, Path.cwd(), Path.cwd() / "src")
        self._modules: dict[Path, _Module] = {}
        self._codes: dict[str, DigestedCode | None] = {}

    def of(self, function: str) -> DigestedCode | None:
        """Return None for a function whose module is not in the project."""
        if function not in self._codes:
            module, _, name = function.partition(":")
            file = self._find(module, self._roots[0])
            self._codes[function] = self._digest((file, name.partition(".")[0])) if file else None
        return self._codes[function]

    def _digest(self, start: _Name) -> DigestedCode:
        seen, waiting = {start}, [start]
        statements: dict[ast.stmt, None] = {}
        while waiting:
            file, name = waiting.pop()
            module = self._module(file)
            used = list(self._imported(file, name, _EVERYTHING))
            for statement in module.statements.get(name, ()):
                statements[statement] = None
                used += self._used_by(statement, file)
            fresh = [one for one in dict.fromkeys(used) if one not in seen]
            seen.update(fresh)
            waiting += fresh
        arguments = (
            node for one in statements for node in ast.walk(one) if type(node) is ast.arguments
        )
        reads_row = any(
            one.kwarg or any(argument.arg == "row" for argument in (*one.args, *one.kwonlyargs))
            for one in arguments
        )
        text = "\n".join(map(_dump, statements))
        return DigestedCode(content_id(text.encode(errors="backslashreplace"))[:12], reads_row)

    def _used_by(self, statement: ast.stmt, file: Path) -> Iterator[_Name]:
        owners: set[ast.AST] = set()
        for node in ast.walk(statement):
            if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
                # Of `helpers.overlap`, only that one function counts, and not all of its module.
                if taken := list(self._imported(file, owner, node.attr)):
                    owners.update(ast.walk(node.value))
                    yield from taken
            elif isinstance(node, ast.Name) and node not in owners:
                yield file, node.id

    def _imported(self, file: Path, name: str, attribute: str) -> Iterator[_Name]:
        """Follow a name to the module that it comes from."""
        imports = self._module(file).imports
        starred = [(source, name) for source, _ in imports.get(_EVERYTHING, ())]
        for source, taken in (*imports.get(name, ()), *starred):
            whole = f"{source}.{taken}" if source.strip(".") else f"{source}{taken}"
            if found := self._find(whole if taken else source, file.parent):
                yield found, attribute
            elif taken and (found := self._find(source, file.parent)):
                yield found, taken

    def _find(self, module: str, folder: Path) -> Path | None:
        name = module.lstrip(".")
        dots = len(module) - len(name)
        for root in [folder, *folder.parents][dots - 1 : dots] if dots else self._roots:
            stem = root.joinpath(*name.split("."))
            for file in (stem / "__init__.py", Path(f"{stem}.py")):
                if file.is_file():
                    return file
        return None

    def _module(self, file: Path) -> _Module:
        if file not in self._modules:
            self._modules[file] = _read_module(file)
        return self._modules[file]


def _read_module(file: Path) -> _Module:
    module, source = _Module(), b""
    try:
        source = file.read_bytes()
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError, RecursionError):
        # It may be for a newer Python than this one. Then all of its text counts, for any name.
        text = source.decode(errors="replace")
        whole: list[ast.stmt] = [ast.Expr(ast.Constant(text.replace("\r\n", "\n")))]
        module.statements.update(dict.fromkeys([_EVERYTHING, *re.findall(r"\w+", text)], whole))
        return module
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                module.imports[alias.asname or alias.name].append((alias.name, None))
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                origin = "." * node.level + (node.module or "")
                module.imports[alias.asname or alias.name].append((origin, alias.name))
        elif isinstance(node, _Definition | ast.Module) and ast.get_docstring(node) is not None:
            del node.body[0]
    for statement in tree.body:
        for name in {_EVERYTHING, *_changed_by(statement)}:
            module.statements[name].append(statement)
    return module


def _changed_by(node: ast.AST) -> Iterator[str]:
    """The names that a top-level statement binds, assigns into or calls a method of."""
    if isinstance(node, _Definition):
        yield node.name
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        yield _dotted(node.value).partition(".")[0]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        if isinstance(node.value.func, ast.Attribute):
            yield _dotted(node.value.func.value).partition(".")[0]
    elif not (isinstance(node, ast.If) and "__name__" in ast.dump(node.test)):
        for child in ast.iter_child_nodes(node):
            yield from _changed_by(child)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := _dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def _dump(node: object) -> str:
    """Write a tree the same way in every Python: `ast.dump` and `ast.unparse` change with it."""
    if isinstance(node, ast.AST):
        fields = (
            f"{name}={_dump(value)}"
            for name, value in ast.iter_fields(node)
            if value is not None and value != [] and name != "kind"
        )
        return f"{type(node).__name__}({','.join(fields)})"
    return f"[{','.join(map(_dump, node))}]" if isinstance(node, list) else ascii(node)
