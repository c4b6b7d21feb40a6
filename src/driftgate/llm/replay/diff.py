"""Showing where a request differs from the recorded one."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from driftgate.core.alignment import differing
from driftgate.core.values import Json, shared_prefix

_CONTEXT = 2
_MAX_DIFF_LINES = 60
_MAX_LINE = 240


def unified_diff(expected: Json, actual: Json) -> str:
    """Return a short diff of two requests, with each value on a line under its path."""
    old, new = list(_lines(expected, "")), list(_lines(actual, ""))
    lines = ["--- recorded", "+++ actual", *_hunks(old, new)]
    shown = [_excerpt(line, lines) for line in lines[:_MAX_DIFF_LINES]]
    hidden = len(lines) - len(shown)
    return "\n".join([*shown, f"... {hidden} more lines"] if hidden else shown)


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Yield the changed lines, each with a few equal ones around it."""
    regions, done = differing(old, new), 0
    for region, following in zip_longest(regions, regions[1:]):
        start = max(region.old_start - _CONTEXT, done)
        if start > done > 0:
            yield "@@"
        done = min(region.old_end + _CONTEXT, following.old_start if following else len(old))
        yield from (f" {line}" for line in old[start : region.old_start])
        yield from (f"-{line}" for line in old[region.old])
        yield from (f"+{line}" for line in new[region.new])
        yield from (f" {line}" for line in old[region.old_end : done])


def _lines(value: Json, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _lines(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _lines(item, f"{path}[{index}]")
    elif isinstance(value, str):
        # Quoted, so that a change of white space or line ending shows.
        for line in value.splitlines(keepends=True) or [""]:
            yield f"{path}: {json.dumps(line, ensure_ascii=False)}"
    else:
        yield f"{path}: {json.dumps(value)}"


def _excerpt(line: str, lines: Sequence[str]) -> str:
    """Cut a long line to where it parts from its counterpart."""
    if len(line) <= _MAX_LINE:
        return line
    other_sign = {"-": "+", "+": "-"}.get(line[0])
    others = [other for other in lines[2:_MAX_DIFF_LINES] if other[0] == other_sign]
    parts_at = max((shared_prefix(line[1:], other[1:]) for other in others), default=0)
    label, start = line.partition(": ")[0], parts_at - _MAX_LINE // 4
    if start <= len(label):
        return f"{line[:_MAX_LINE]}..."
    end = start + _MAX_LINE * 3 // 4
    return f"{label}: ...{line[start:end]}{'...' if end < len(line) else ''}"
