"""What one run of a script's block did, in the detail that `driftgate evaluate` reports."""

from dataclasses import dataclass
from typing import Literal

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json


@dataclass(frozen=True)
class Measurement:
    """A value that the block gave to `ev.metric`."""

    name: str
    type: Literal["bool", "number", "string", "nil", "table"]
    value: Json
    better: Literal["higher", "lower"] | None = None
    tolerance: float = 0.0


@dataclass(frozen=True)
class BlockFailure:
    kind: Literal["assert", "fail_if", "budget", "subcase", "error", "model_calls"]
    """`subcase`: one raised something else. `error`: the block or subcase errored."""
    diagnostic: Diagnostic
    subcase: str | None = None
    check: int | None = None
    """The position of the block's own check that failed."""


@dataclass(frozen=True)
class SubcaseRun:
    id: str
    status: Literal["passed", "failed", "skipped"]
    started: float
    duration_ms: int
    measurements: tuple[Measurement, ...]
    diagnostic: Diagnostic | None
    """Why it failed or was skipped."""

    @property
    def message(self) -> str | None:
        return self.diagnostic.message if self.diagnostic else None


@dataclass(frozen=True)
class BlockCall:
    """A model call, without its texts."""

    model: str
    replayed: bool
    request_hash: str
    response_hash: str
    error_kind: str | None
    usage: dict[str, Json]
    """Under the keys of `ev.usage()`."""


@dataclass(frozen=True)
class BlockRun:
    failures: tuple[BlockFailure, ...] = ()
    subcases: tuple[SubcaseRun, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    """Those outside any subcase."""
    held: tuple[int, ...] = ()
    """The positions of the checks that held at least once."""
    started: float = 0.0
    duration_ms: int = 0
    calls: tuple[BlockCall, ...] = ()
    has_unseen_calls: bool = False

    @property
    def counted_measurements(self) -> list[Measurement]:
        counted = (subcase for subcase in self.subcases if subcase.status != "skipped")
        return [*self.measurements, *(each for subcase in counted for each in subcase.measurements)]

    def status_of(self, check: int) -> Literal["passed", "failed", "skipped"]:
        """Say whether a check failed, held, or was never reached."""
        if any(failure.check == check for failure in self.failures):
            return "failed"
        return "passed" if check in self.held else "skipped"
