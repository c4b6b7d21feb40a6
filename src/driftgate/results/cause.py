"""Where a case first parts from the base's run. That is evidence of a cause, and no proof."""

from dataclasses import dataclass
from typing import Literal

from driftgate.core.diagnostics import Location
from driftgate.results.codec import added
from driftgate.results.snapshot import CaseKey

CauseKind = Literal["request", "answer", "code", "outside"]
RequestPart = Literal[
    "system_prompt", "message", "tool_definition", "tool_result", "model", "option", "host", "calls"
]

_PARTS: dict[RequestPart, str] = {
    "system_prompt": "the system prompt",
    "message": "the {} message",
    "tool_definition": "the definition of the tool {}",
    "tool_result": "the result of the tool {}",
    "model": "the model",
    "option": "the option {}",
    "host": "the model's host",
    "calls": "the calls that are made",
}


@dataclass(frozen=True)
class Cause:
    """The first difference between a case's calls and those of the base's run."""

    kind: CauseKind
    """`request`: a call asked something else. `answer`: an equal request was answered
    differently. `code`: the model's answers are the same, and the output is not. `outside`: the
    same, although no file has changed."""
    part: RequestPart | None = None
    """Of a request."""
    name: str = ""
    """A message's role, a tool's name or an option's. With `code` and `outside`, the hosts that
    the agent reached apart from the model."""
    old: str = ""
    new: str = ""
    """The part before and after, or the answer. Long stretches that are equal are cut to `…`."""
    edits: tuple[tuple[str, str], ...] = ()
    """The words that were taken out and put in, at each place where a request differs."""
    location: Location | None = None
    """Where the checkout holds the new text."""
    call: int | None = None
    """The position of the call in the transcript, from 0."""
    sample: int = 1
    """The sample in which it was seen."""
    other_places: tuple[str, ...] = added(())
    """The request's further changes, each as a file and line, or else as the name of its part."""

    @property
    def places(self) -> tuple[str, ...]:
        return str(self.location or self.subject), *self.other_places

    @property
    def subject(self) -> str:
        """Name the part of the request that changed, as in "the system prompt"."""
        return _PARTS[self.part].format(self.name) if self.part else ""


@dataclass(frozen=True)
class CauseGroup:
    """The cases that follow one difference."""

    cause: Cause
    """That of the first case."""
    regressed: tuple[CaseKey, ...] = ()
    """Those that block, or whose fall is part of a pass rate that does."""
    changed: tuple[CaseKey, ...] = ()
    """Those that only changed."""
