"""Turns an exception into a message and a line of the user's own code."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from pathlib import Path

from driftgate.harness.messages import Fault
from driftgate.harness.modules import is_user_file

_HARNESS = str(Path(__file__).parent)


class Misuse(Exception):
    """User code that driftgate cannot use as it is. The message needs no traceback."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix


def user_lines(error: BaseException) -> list[tuple[str, int]]:
    """List the user's files and lines that the exception passed through, outermost first."""
    lines = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno or 1))
    return [(path, line) for path, line in lines if is_user_file(path)]


def describe_fault(error: BaseException) -> Fault:
    """Describe an exception by its message, its innermost line of user code and a fix."""
    path, line = [(None, None), *user_lines(error)][-1]
    was_refused = any(isinstance(each, ConnectionRefusedError) for each in causes(error))
    return Fault(_message(error), path, line, _fix(error), type(error).__name__, was_refused)


def causes(error: BaseException) -> list[BaseException]:
    """List an exception and those that led to it, outermost first."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def print_traceback(error: BaseException) -> None:
    """Print an exception's traceback without the harness's own frames."""
    if isinstance(error, Misuse):
        return
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if not frame.filename.startswith((_HARNESS, "<frozen "))
    ]
    text = "".join(report.format()).replace(f'File "{Path.cwd()}{os.sep}', 'File "')
    with contextlib.suppress(ValueError):  # user code closed the stream
        print(text, end="", file=sys.__stderr__)


def _message(error: BaseException) -> str:
    if isinstance(error, Misuse):
        return str(error)
    if isinstance(error, SystemExit):
        return f"the code called exit({error.code!r}) before it finished"
    try:
        detail = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        detail = ""
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__


def _fix(error: BaseException) -> str | None:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"check the name, or install it for {sys.executable}; `--install auto` installs the "
            "project's dependencies, and `--python` chooses another Python"
        )
    return error.fix if isinstance(error, Misuse) else None
