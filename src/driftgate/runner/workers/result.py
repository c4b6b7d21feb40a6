"""What comes of running user code."""

from dataclasses import dataclass

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.files import display_path
from driftgate.core.values import Json


@dataclass(frozen=True)
class WorkerResult:
    value: Json = None
    error: Diagnostic | None = None
    log: str = ""
    timed_out: bool = False
    latency_ms: int = 0
    """Without the worker's start and the imports, so a first call is like any other."""


def fault_location(fault: Json) -> Location | None:
    """Locate a fault that `harness/faults.py` described."""
    return Location(display_path(fault["path"]), fault["line"]) if fault["path"] else None


def time_out(timeout_s: float, location: Location | None = None) -> Diagnostic:
    return Diagnostic(
        f"timed out after {round(timeout_s, 1):g} s",
        location,
        "end the loop or the wait, or raise the time limit (`--timeout`)",
    )
