"""A case that is ready to run, and what one try of it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.redaction import Redactor
from driftgate.llm.gateway import Session
from driftgate.llm.turns import Endpoint
from driftgate.results.attempt import Attempt
from driftgate.results.snapshot import CaseKey, Definition, Snapshot

if TYPE_CHECKING:
    from driftgate.runner.workers.pool import WorkerPool


@dataclass(frozen=True)
class Runtime:
    """The outside world, as one try of one case sees it."""

    session: Session
    workers: "WorkerPool"
    redactor: Redactor
    run_id: str
    timeout_s: float
    baseline: Snapshot | None = None
    a2a_gateway: str | None = None


@dataclass(frozen=True)
class PlannedCase:
    key: CaseKey
    definition: Definition
    location: Location
    execute: Callable[[Runtime], Attempt]
    """Thread-safe, and returns within the time-out. A failure is in the attempt, not raised."""
    has_user_code: bool = False
    locate: Callable[[str], Location | None] = lambda _setting: None
    """Where a setting of the definition, such as `confirm` or `min_similarity`, is written."""
    models: Mapping[str, tuple[str, Endpoint]] = field(default_factory=dict)
    """The model of each `llm://` node, for an estimate of its cost."""
    description: str = ""


@dataclass(frozen=True)
class PlannedSuite:
    name: str
    path: str
    cases: tuple[PlannedCase, ...]
    warnings: tuple[Diagnostic, ...] = ()
