"""Reads a script's blocks and asserts from its syntax tree. Nothing is run."""

import ast
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_FILE_BYTES
from driftgate.results.findings import Finding, ScriptKind
from driftgate.results.snapshot import CaseKey

_PYTHON_FORM = """write each block as a function at the top level of a .py file:
    from driftgate import evaluate

    @evaluate("capitals")
    def capitals(ev):
        reply = ev.turn(model="gpt-6-luna", user="Capital of Peru?")
        assert "Lima" in reply.text"""
_DECORATOR = re.compile(rb"^[ \t]*@[ \t]*(\w+\.)?evaluate\b", re.MULTILINE)
_IMPORT = re.compile(rb"\b(from|import)[ \t][^\n]*\bdriftgate\b")
_LEXICAL = re.compile(r"unterminated|invalid .*(character|literal)|decode|encoding|null bytes")
_TEXT_TESTS = ("is", "startswith", "endswith", "strip")

Function = ast.FunctionDef | ast.AsyncFunctionDef
CheckKind = Literal["assert", "fail_if", "budget"]


class ScriptError(NoVerdict):
    """A file that cannot be read as a script. `finding` says so in a report."""

    def __init__(self, kind: ScriptKind, diagnostic: Diagnostic, column: int | None = None) -> None:
        super().__init__(diagnostic)
        self.finding = Finding(kind, "error", diagnostic, {"column": column} if column else {})


@dataclass(frozen=True)
class BlockCheck:
    """An `assert`, `ev.fail_if` or `ev.budget` in a block's own body."""

    kind: CheckKind
    source: str
    """Without layout or an assert's message, so that neither counts as a change."""
    line: int
    column: int
    end_line: int
    message: str = ""
    """An assert's message, if it is plain text."""


@dataclass(frozen=True)
class Block:
    """A function under `@evaluate`."""

    path: str
    name: str
    position: int
    """Among the file's blocks, from 0."""
    line: int
    checks: tuple[BlockCheck, ...]
    has_subcases: bool
    names_in_file: tuple[str, ...] = ()
    """Of all the file's blocks. The worker checks that running the file makes the same."""

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.path, self.name)

    @property
    def location(self) -> Location:
        return Location(self.path, self.line)


def read_source(path: Path) -> bytes:
    """Read a file that is within the size limit. Raises ScriptError."""
    where = Location(display_path(path))
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            message = f"the file is past the limit of {MAX_FILE_BYTES // 10**6} MB"
            raise ScriptError("io_error", Diagnostic(message, where))
        return path.read_bytes()
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        raise ScriptError("io_error", Diagnostic(message, where)) from error


def read_script(path: Path) -> tuple[Block, ...]:
    """Find a file's blocks: none, if it does not use `@evaluate`. Raises ScriptError."""
    name = display_path(path)
    if path.suffix.lower() == ".leia":
        message = "driftgate runs evaluate scripts written in Python, not in Leia"
        raise ScriptError("ai_syntax_error", Diagnostic(message, Location(name), _PYTHON_FORM))
    source = read_source(path)
    words = source.replace(b"\0", b"")  # a script saved as UTF-16 is refused, not passed over
    if not _DECORATOR.search(words) and not (_IMPORT.search(words) and b"evaluate" in words):
        return ()
    return _blocks(_parse(source, name), name)


def _parse(source: bytes, path: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        message = getattr(error, "msg", None) or str(error) or "the code nests too deep"
        where = Location(path, getattr(error, "lineno", None) or None)
        kind: ScriptKind = "lex_error" if _LEXICAL.search(message) else "parse_error"
        fix = "save the file as UTF-8" if re.search("decode|encoding|null", message) else None
        diagnostic = Diagnostic(f"invalid Python: {message}", where, fix)
        raise ScriptError(kind, diagnostic, getattr(error, "offset", None)) from error


def _blocks(tree: ast.Module, path: str) -> tuple[Block, ...]:
    uses = _uses_of_evaluate(tree)
    generators = _generator_names(tree)
    blocks: list[Block] = []
    for function in (node for node in tree.body if isinstance(node, Function)):
        for decorator in function.decorator_list:
            match decorator:
                case ast.Call(func=used, args=[ast.Constant(str(name))], keywords=[]) | ast.Call(
                    used, [], [ast.keyword("name", ast.Constant(str(name)))]
                ) if used in uses and name.strip():
                    uses.remove(used)
                    _refuse_unusable(function, decorator, path)
                    _refuse_idle_checks(function, generators, path)
                    blocks.append(_block(name, len(blocks), decorator.lineno, function, path))
    if uses:
        raise _misplaced(
            "`evaluate` must decorate a top-level function and be given a name in quotes; "
            "for cases made in a loop, use `ev.case` within one block",
            min(uses, key=lambda use: use.lineno),
            path,
            _PYTHON_FORM,
        )
    names = tuple(block.name for block in blocks)
    return tuple(replace(block, names_in_file=names) for block in blocks)


def _uses_of_evaluate(tree: ast.Module) -> set[ast.expr]:
    """Find each mention of driftgate's `evaluate`, and each other decorator of that name."""
    nodes = list(ast.walk(tree))
    spellings = {name for node in nodes for name in _imported_spellings(node)}
    uses: set[ast.expr] = {
        node
        for node in nodes
        if isinstance(node, ast.Name | ast.Attribute)
        and isinstance(node.ctx, ast.Load)
        and _dotted(node) in spellings
    }
    if not any(isinstance(node, Function) and node.name == "evaluate" for node in tree.body):
        for function in (node for node in nodes if isinstance(node, Function)):
            called = (each.func for each in function.decorator_list if isinstance(each, ast.Call))
            uses.update(each for each in called if _dotted(each).split(".")[-1] == "evaluate")
    return uses


def _imported_spellings(node: ast.AST) -> list[str]:
    match node:
        case ast.ImportFrom("driftgate", names, 0):
            return [each.asname or "evaluate" for each in names if each.name in ("evaluate", "*")]
        case ast.Import(names):
            modules = (each.asname or each.name for each in names if each.name == "driftgate")
            return [f"{module}.evaluate" for module in modules]
    return []


def _dotted(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(owner), name):
            return f"{owner}.{name}"
    return ""


def _refuse_unusable(function: Function, decorator: ast.expr, path: str) -> None:
    if decorator is not function.decorator_list[0]:
        message = "a decorator above `@evaluate` would be left out when the block runs"
        raise _misplaced(message, decorator, path, "put `@evaluate(...)` first")
    arguments = function.args
    if not (arguments.args or arguments.posonlyargs or arguments.vararg):
        fix = f"write `def {function.name}(ev):`"
        raise _misplaced("a block takes the harness as its argument", function, path, fix)


def _refuse_idle_checks(function: Function, generators: set[str], path: str) -> None:
    """Refuse what looks like a check and can never fail, or never runs."""
    unread_replies = _unread_judge_replies(function)
    for node in ast.walk(function):
        for test in _taken_as_bool(node):
            if _asks_judge(test, function) or test in unread_replies:
                message = "this is always true: `ev.judge` returns a reply, and not a bool"
                raise _misplaced(message, test, path, "write `ev.judge(...).passed`")
        match node:
            case ast.Assert(test) if fix := _fix_if_always_true(test):
                raise _misplaced("this assert can never fail", node, path, fix)
            case ast.Expr(ast.Compare()):
                message = "nothing reads this comparison"
                raise _misplaced(message, node, path, "put `assert` before it")
            case ast.Expr(ast.GeneratorExp() | ast.Call(ast.Name("map" | "filter"))):
                message = "nothing reads this iterator, so it never runs"
                raise _misplaced(message, node, path, "write a `for` loop")
            case ast.Expr(ast.Call(ast.Name(name))) if name in generators:
                message = f"{name} has a `yield`, so this call runs none of it"
                raise _misplaced(message, node, path, "write a `for` loop over it")


def _fix_if_always_true(test: ast.expr) -> str | None:
    match test:
        case ast.Tuple([_, *_]) | ast.JoinedStr([ast.Constant(), *_] | [*_, ast.Constant()]):
            return "write `assert condition, message`, with no parentheses around the two"
        case ast.Constant(str(text)) if text:
            return "put the condition first: `assert condition, message`"
        case ast.GeneratorExp() | ast.Call(ast.Name("map")):
            return "put `all(...)` around it"
        case ast.ListComp(ast.Compare(), loops) if not any(loop.ifs for loop in loops):
            return "put `all(...)` around it"
        case ast.Attribute(attr=name) if name.startswith(_TEXT_TESTS) and hasattr(str, name):
            return f"call it: `.{name}(...)`"
        case ast.BoolOp(ast.Or(), sides) if any(map(_fix_if_always_true, sides)):
            return 'write each side of `or` in full, as in `x == "a" or x == "b"`'
    return None


def _taken_as_bool(node: ast.AST) -> list[ast.expr]:
    """List the expressions of which a node reads only the truth."""
    match node:
        case ast.Assert(test) | ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
            return test.values if isinstance(test, ast.BoolOp) else [test]
        case ast.Call(ast.Name("all" | "any"), [ast.GeneratorExp(test) | ast.ListComp(test)]):
            return [test]
        case ast.Call(ast.Name("bool"), [test]):
            return [test]
    return []


def _harness_name(function: Function) -> str | None:
    return next((each.arg for each in function.args.posonlyargs + function.args.args), None)


def _asks_judge(node: ast.expr, function: Function) -> bool:
    return isinstance(node, ast.Call) and _dotted(node.func) == f"{_harness_name(function)}.judge"


def _unread_judge_replies(function: Function) -> set[ast.AST]:
    """Find the mentions of variables that hold a judge's reply, and are only taken as a bool."""
    idle: set[ast.AST] = set()
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name() as target], value) if _asks_judge(value, function):
                idle.add(target)
            case ast.Assert(ast.Name() as test, message):
                idle.update([test], ast.walk(message) if message else ())
            case _:
                idle.update(test for test in _taken_as_bool(node) if isinstance(test, ast.Name))
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    replies = {name.id for name in names if name in idle and isinstance(name.ctx, ast.Store)}
    replies -= {name.id for name in names if name not in idle}
    return {name for name in names if name.id in replies}


def _generator_names(tree: ast.Module) -> set[str]:
    """Name the script's plain generator functions. A decorator may run one."""
    functions = [node for node in ast.walk(tree) if isinstance(node, Function)]
    others = {each.name for each in functions if each.decorator_list or not _yields(each)}
    return {each.name for each in tree.body if isinstance(each, Function)} - others


def _yields(function: Function) -> bool:
    waiting: list[ast.AST] = [*function.body]
    while waiting:
        if isinstance(node := waiting.pop(), ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, Function | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return False


def _block(name: str, position: int, line: int, function: Function, path: str) -> Block:
    checks = []
    has_subcases = False
    harness = _harness_name(function)
    for node in ast.walk(function):
        match node:
            case ast.Assert(test):
                checks.append(_check("assert", f"assert {ast.unparse(test)}", node))
            case ast.Call(ast.Attribute(ast.Name(owner), method)) if owner == harness:
                has_subcases |= method == "case"
                if method == "fail_if":
                    condition = ast.unparse(node.args[0] if node.args else node)
                    checks.append(_check("fail_if", f"ev.fail_if({condition})", node))
                elif method == "budget":
                    checks.append(_check("budget", ast.unparse(node), node))
    checks.sort(key=lambda check: (check.line, check.column))
    return Block(path, name, position, line, tuple(checks), has_subcases)


def _check(kind: CheckKind, source: str, node: ast.stmt | ast.expr) -> BlockCheck:
    said = getattr(node, "msg", None)
    message = str(said.value) if isinstance(said, ast.Constant) else ""
    end_line = node.end_lineno or node.lineno
    return BlockCheck(kind, source, node.lineno, node.col_offset + 1, end_line, message)


def _misplaced(message: str, node: ast.stmt | ast.expr, path: str, fix: str) -> ScriptError:
    diagnostic = Diagnostic(message, Location(path, node.lineno), fix)
    return ScriptError("ai_syntax_error", diagnostic, node.col_offset + 1)
