"""Finds the TODO notes that an evaluate report lists."""

import io
import re
import tokenize
from collections.abc import Iterator
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.files import display_path
from driftgate.results.findings import Finding
from driftgate.scripts.syntax import read_source

_TODO = re.compile(r"TODO[: ].*")
# Literals are matched too, so that `//` within one starts no comment.
_GO_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`""",
    re.DOTALL,
)

Passage = tuple[int, int, str]
"""A line's number, the column from 0 at which the text starts, and the text."""


def find_todos(path: Path) -> list[Finding]:
    """Find the TODOs in a script's or Go file's comments, or in Markdown. Raises ScriptError."""
    text = read_source(path).decode("utf-8-sig", errors="replace")
    if "TODO" not in text:
        return []
    passages = {".md": _lines, ".go": _go_comments}.get(path.suffix.lower(), _python_comments)
    return [
        Finding(
            "todo",
            "info",
            Diagnostic(found[0].strip(), Location(display_path(path), line)),
            {"column": column + found.start() + 1},
        )
        for line, column, passage in passages(text)
        if (found := _TODO.search(passage))
    ]


def _lines(text: str) -> Iterator[Passage]:
    return ((number, 0, line) for number, line in enumerate(text.split("\n"), 1))


def _go_comments(text: str) -> Iterator[Passage]:
    line, counted = 1, 0
    for token in _GO_TOKEN.finditer(text):
        if "TODO" in (token["comment"] or ""):
            line += text.count("\n", counted, token.start())
            counted = token.start()
            column = counted - text.rfind("\n", 0, counted) - 1
            for offset, passage in enumerate(token[0].removesuffix("*/").split("\n")):
                yield line + offset, 0 if offset else column, passage


def _python_comments(text: str) -> Iterator[Passage]:
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT:
                yield *token.start, token.string
    except (tokenize.TokenError, SyntaxError):
        return  # the file has a finding of its own
