"""Compiles `assert` so that the harness learns which ones held, and the values of one that did not.

The statement stays an `assert` and raises what it always would. Only its operands are wrapped.
"""

from __future__ import annotations

import ast
import builtins
import sys
import traceback
from types import CodeType
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_WATCH = "@driftgate"  # no name in source code can collide with it
_MAX_REPR = 20_000


class Watched(NamedTuple):
    line: int
    column: int
    end_line: int
    source: str
    operands: list[tuple[str, object]]


class AssertWatch:
    def __init__(self) -> None:
        self.held: set[tuple[str, int, int]] = set()
        self._open: dict[int, dict[int, Watched]] = {}  # by frame, then by line
        setattr(builtins, _WATCH, self)

    def begin(self, line: int, column: int, end_line: int, source: str) -> None:
        watched = Watched(line, column, end_line, source, [])
        self._open.setdefault(id(sys._getframe(1)), {})[line] = watched

    def operand(self, line: int, source: str, value: T) -> T:
        if watched := self._open.get(id(sys._getframe(1)), {}).get(line):
            watched.operands.append((source, value))
        return value

    def passed(self, line: int, column: int) -> None:
        frame = sys._getframe(1)
        self._open.get(id(frame), {}).pop(line, None)
        self.held.add((frame.f_code.co_filename, line, column))

    def explain(self, error: AssertionError) -> dict[str, Any]:
        """What is known of the statement that raised. Empty if it was no watched `assert`."""
        frame, raised_at = list(traceback.walk_tb(error.__traceback__))[-1]
        for watched in self._open.get(id(frame), {}).values():
            if watched.line <= raised_at <= watched.end_line:
                return {
                    "line": watched.line,
                    "column": watched.column,
                    "message": f"{watched.source}: {error}" if error.args else watched.source,
                    "values": [[source, _shown(value)] for source, value in watched.operands],
                }
        return {}


def compile_watched(source: bytes, path: str) -> CodeType:
    tree = _Rewriter().visit(ast.parse(source, path))
    code: CodeType = compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
    return code


class _Rewriter(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        line, column = node.lineno, node.col_offset + 1
        begin = _call("begin", line, column, node.end_lineno, f"assert {ast.unparse(node.test)}")
        node.test = _watch_operands(node.test, line)
        before, after = ast.Expr(begin), ast.Expr(_call("passed", line, column))
        return [ast.copy_location(before, node), node, ast.copy_location(after, node)]


def _watch_operands(test: ast.expr, line: int) -> ast.expr:
    def watched(operand: ast.expr) -> ast.expr:
        call = _call("operand", line, ast.unparse(operand))
        call.args.append(operand)
        return ast.copy_location(call, operand)

    if isinstance(test, ast.Compare):
        test.left = watched(test.left)
        test.comparators = [watched(each) for each in test.comparators]
    elif isinstance(test, ast.BoolOp):
        test.values = [_watch_operands(each, line) for each in test.values]
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test.operand = _watch_operands(test.operand, line)
    else:
        return watched(test)
    return test


def _call(method: str, *arguments: int | str | None) -> ast.Call:
    function = ast.Attribute(ast.Name(_WATCH, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(each) for each in arguments], [])


def _shown(value: object) -> str:
    try:
        return repr(value)[:_MAX_REPR]
    except Exception:
        return f"<{type(value).__name__}>"
