"""What one check concludes."""

import string
from typing import NamedTuple

from driftgate.core.values import Json, as_text
from driftgate.results.attempt import AssertStatus

QUOTED_CHARACTERS = 160
LONGEST_WORD = 80
_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation.replace('"', "")


class Outcome(NamedTuple):
    status: AssertStatus
    reason: str
    score: float | None = None
    brief: str = ""
    """The reason without its quotation of the whole output, if it has one."""


class Uncheckable(Exception):
    """A check that could not be made. It counts as an error, never as a pass.

    One that is `lost` to an outage or an unclear judge may succeed on another try."""

    def __init__(self, message: str, *, lost: bool = False) -> None:
        super().__init__(message)
        self.lost = lost


class BadOutput(Uncheckable):
    """A check that the agent's own output left nothing to look at. With `samples`, it fails."""


class Skipped(Exception):
    """An assert that has nothing to add to the verdict."""


def passed(reason: str) -> Outcome:
    return Outcome("passed", reason)


def failed(reason: str) -> Outcome:
    return Outcome("failed", reason)


def shorten(text: str, length: int = QUOTED_CHARACTERS) -> str:
    """Fit a text on one line, cut between words unless the last one is very long."""
    if len(text) > length:
        words = text[:length].rstrip(_WORD_CHARACTERS)
        text = (words if length - len(words) <= LONGEST_WORD else text[:length]) + "…"
    return text.replace("\r", "\\r").replace("\n", "\\n")


def quote(value: Json) -> str:
    if isinstance(value, str):
        return f'"{shorten(value)}"'
    return shorten(as_text(value)) or "null"
