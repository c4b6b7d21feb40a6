"""Colour for a terminal. All text passes through here, so none of it can pose as a command."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TextIO

from driftgate.report.escaping import log_text

if TYPE_CHECKING:
    from driftgate.report.excerpts import DiffLine

BOLD, DIM, _INVERSE, RED, GREEN, YELLOW, CYAN = "1", "2", "7", "31", "32", "33", "36"
COLORS = {
    **dict.fromkeys(("fail", "error", "regressed", "errored", "-"), RED),
    **dict.fromkeys(("pass", "passed", "+"), GREEN),
    **dict.fromkeys(("warning", "flaky", "known", "fell", "changed", "partly", "!"), YELLOW),
    **dict.fromkeys(("info", "new"), CYAN),
}


def wants_color(stream: TextIO, environment: Mapping[str, str]) -> bool:
    """Say whether to colour a stream: by NO_COLOR, FORCE_COLOR, and whether it is a terminal."""
    if environment.get("NO_COLOR"):
        return False
    if environment.get("FORCE_COLOR", "0") not in ("", "0"):
        return True
    return stream.isatty() and environment.get("TERM") != "dumb"


class Paint:
    def __init__(self, color: bool) -> None:
        self.color = color

    def __call__(self, text: str, *codes: str) -> str:
        text = log_text(text)
        return f"\x1b[{';'.join(codes)}m{text}\x1b[0m" if self.color and codes else text

    def diff_line(self, line: "DiffLine") -> str:
        """Paint a line of a diff, with its changed words set off."""
        text = str(line)
        if line.sign not in "-+" or not self.color or log_text(text) != text:
            return self(text, COLORS.get(line.sign, DIM))
        color = COLORS[line.sign]
        marked = any(span.kind == "same" for span in line.spans)
        codes = {"changed": (color, _INVERSE) if marked else (color,), "same": (color,)}
        spans = (self(text, *codes.get(kind, (DIM,))) for text, kind in line.spans)
        return self(f"{line.sign} ", color) + "".join(spans)
