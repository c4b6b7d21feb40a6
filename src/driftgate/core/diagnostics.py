"""The one way driftgate says that something is wrong."""

import traceback
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """A place in a user's file. The path is POSIX, relative to the working directory."""

    path: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True)
class Diagnostic:
    message: str
    location: Location | None = None
    fix: str | None = None

    def __str__(self) -> str:
        where = f"{self.location}: " if self.location else ""
        fix = f"\n  fix: {self.fix}" if self.fix else ""
        return f"{where}{self.message}{fix}"


class NoVerdict(Exception):
    """Invalid input, or a part that is out of reach: exit 2, never a pass."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


def no_verdict(
    message: str, location: Location | None = None, *, fix: str | None = None
) -> NoVerdict:
    return NoVerdict(Diagnostic(message, location, fix))


def diagnostics_of(error: Exception) -> tuple[Diagnostic, ...]:
    """Explain an exception: a NoVerdict in its own words, any other as a bug to report."""
    if isinstance(error, NoVerdict):
        return error.diagnostics
    trace = "".join(traceback.format_exception(error)).rstrip()
    return (Diagnostic(f"driftgate itself failed\n{trace}", fix="please report this"),)
