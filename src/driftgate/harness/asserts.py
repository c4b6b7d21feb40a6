"""Compiles `assert` so that the harness learns which ones held, and the values of one that did not.

The statement stays an `assert` and raises what it always would. It is only observed.
"""

from __future__ import annotations

import ast
import builtins
import os
import sys
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_WATCH = "@driftgate"  # no name in source code can collide with it
_MAX_REPR = 20_000


class Caught(NamedTuple):
    error: BaseException
    catcher: FrameType
    place: tuple[str, int]
    was_retried: bool
    """The same assert held later."""


class AssertWatch:
    """Compiled asserts call `operand`, then `passed` or `failed`."""

    def __init__(self) -> None:
        self.held: set[tuple[str, int, int]] = set()
        self.times_held = 0
        self._failing: set[tuple[str, int, int]] = set()  # at their latest try
        self._operands: dict[int, list[tuple[str, object, bool]]] = {}  # by frame
        self._failed: dict[BaseException, dict[str, Any]] = {}
        setattr(builtins, _WATCH, self)

    def operand(self, source: str, is_part: bool, value: T) -> T:
        self._operands.setdefault(id(sys._getframe(1)), []).append((source, value, is_part))
        return value

    def passed(self, line: int, column: int) -> None:
        frame = sys._getframe(1)
        self._operands.pop(id(frame), None)
        place = frame.f_code.co_filename, line, column
        self.held.add(place)
        self._failing.discard(place)
        self.times_held += 1

    def failed(self, line: int, column: int, source: str, *looped_names: str) -> None:
        frame = sys._getframe(1)
        operands = self._operands.pop(id(frame), [])
        scope = {**frame.f_globals, **frame.f_locals}
        operands += ((name, scope[name], True) for name in looped_names if name in scope)
        parts = {name: value for name, value, is_part in operands if is_part and _is_data(value)}
        _, error, trace = sys.exc_info()
        if type(error) is AssertionError and trace and not trace.tb_next:  # not from an operand
            self._failing.add((trace.tb_frame.f_code.co_filename, line, column))
            self._failed[error] = {
                "line": line,
                "column": column,
                "message": f"{source}: {error}" if error.args else source,
                # That a call gave False is plain from the failure.
                "values": [
                    [name, _shown(value)]
                    for name, value, is_part in operands
                    if not (is_part or (parts and isinstance(value, bool) and name.endswith(")")))
                ],
                "parts": [[name, _shown(value)] for name, value in parts.items()],
            }

    def explain(self, error: AssertionError) -> dict[str, Any]:
        """Describe the watched `assert` that raised this error. Empty if none did."""
        return self._failed.pop(error, {}) if type(error) is AssertionError else {}

    def has_failed(self, error: BaseException) -> bool:
        """Say whether a watched `assert` raised this error."""
        return type(error) is AssertionError and error in self._failed

    def caught(self) -> Iterator[Caught]:
        """Yield the failures that never reached the harness."""
        for error, where in list(self._failed.items()):
            if frames := [frame for frame, _ in traceback.walk_tb(error.__traceback__)]:
                place = frames[-1].f_code.co_filename, where["line"], where["column"]
                yield Caught(error, frames[0], place[:2], place not in self._failing)


def has_asserts(code: CodeType) -> bool:
    """Say whether a function has a watched `assert` of its own."""
    return _WATCH in code.co_names


def compile_watched(source: bytes, path: str) -> CodeType:
    """Compile a module so that its asserts report to the `AssertWatch`."""
    if not hasattr(builtins, _WATCH):
        AssertWatch()  # for asserts that run before any check does
    tree = _Rewriter().visit(ast.parse(source, path))
    code: CodeType = compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
    return code


class _Rewriter(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        line, column = node.lineno, node.col_offset + 1
        source = f"assert {ast.unparse(node.test)}"
        failed = ast.Expr(_call("failed", line, column, source, *_looped_names(node.test)))
        passed = ast.Expr(_call("passed", line, column))
        node.test = _watch_operands(node.test)
        handler = ast.ExceptHandler(None, None, [failed, ast.Raise()])
        return ast.copy_location(ast.Try([node], [handler], [passed], []), node)


def _watched(operand: ast.expr, *, is_part: bool = False) -> ast.expr:
    """Watch an operand, and the parts that a call in it was given, as `reply` in `len(reply)`."""
    call = _call("operand", ast.unparse(operand), is_part)
    if isinstance(operand, ast.Call):
        if isinstance(operand.func, ast.Attribute):
            operand.func.value = _watched_part(operand.func.value)
        operand.args = list(map(_watched_part, operand.args))
    call.args.append(operand)
    return ast.copy_location(call, operand)


def _watched_part(part: ast.expr) -> ast.expr:
    has_a_value = isinstance(part, (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Await))
    return _watched(part, is_part=True) if has_a_value else part


def _looped_names(test: ast.expr) -> list[str]:
    """List what a comprehension reads from outside, as `reply` in `any(w in reply for w in x)`."""
    loops = (each for each in ast.walk(test) if isinstance(each, (ast.GeneratorExp, ast.ListComp)))
    names = [each for loop in loops for each in ast.walk(loop) if isinstance(each, ast.Name)]
    own = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return [each.id for each in names if each.id not in own]


def _is_data(value: object) -> bool:
    """Say whether a value is worth showing: no module, function or environment, and readable."""
    is_code = callable(value) or isinstance(value, ModuleType)
    return not is_code and value is not os.environ and type(value).__repr__ is not object.__repr__


def _watch_operands(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.Compare):
        test.left = _watched(test.left)
        test.comparators = [_watched(each) for each in test.comparators]
    elif isinstance(test, ast.BoolOp):
        test.values = [_watch_operands(each) for each in test.values]
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test.operand = _watch_operands(test.operand)
    else:
        return _watched(test)
    return test


def _call(method: str, *arguments: int | str) -> ast.Call:
    function = ast.Attribute(ast.Name(_WATCH, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(each) for each in arguments], [])


def _shown(value: object) -> str:
    try:
        return repr(value)[:_MAX_REPR]
    except Exception:
        return f"<{type(value).__name__}>"
