"""Findings: what a report says of a run, apart from its cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json
from driftgate.results.codec import added
from driftgate.results.snapshot import CaseKey

Severity = Literal["error", "warning", "info"]
# These names are published in `results.json` and in the report of `evaluate`.
GateKind = Literal[
    "cannot_judge",
    "cost_limit",
    "gate_weakened",
    "suite_declined",
    "missing_baseline",
    "now_passing",
    "notice",
]
RateKind = Literal["tag_declined", "below_min_pass_rate", "no_sample_passed", "suite_improved"]
BlameKind = Literal["base_declined", "model_changed"]
StoreKind = Literal["store_new", "baseline_fallback"]
ReplayKind = Literal["llm_replay_mismatch", "llm_replay_exhausted", "llm_replay_unconsumed"]
ScriptKind = Literal["io_error", "lex_error", "parse_error", "ai_syntax_error", "todo"]
StopKind = Literal["no_cases", "interrupted", "key_rejected"]
StopCause = Literal["signal", "refusal"]
EvaluateKind = Literal[
    "case_runtime_error",
    "eval_subcase_failure",
    "evaluate_regression",
    "evaluate_metric_regression",
]
FindingKind = (
    GateKind | RateKind | BlameKind | StoreKind | ReplayKind | ScriptKind | StopKind | EvaluateKind
)


@dataclass(frozen=True)
class Finding:
    """A diagnostic that belongs in a report. Severity `error` keeps the run from passing."""

    kind: FindingKind
    severity: Severity
    diagnostic: Diagnostic
    details: dict[str, Json] = field(default_factory=dict)
    """What JSON output adds for other programs. driftgate itself reads the fields below."""
    cases: tuple[CaseKey, ...] = ()
    assert_index: int | None = None
    """The position of a changed assert in its case."""
    diff: str | None = None
    """A replayed request against the recorded one."""
    stop: StopCause | None = added(None)
    """What ended the run before its last case. A refusal is of a key, or by --max-cost."""


def no_verdict_findings(diagnostics: Sequence[Diagnostic]) -> list[Finding]:
    return [Finding("cannot_judge", "error", diagnostic) for diagnostic in diagnostics]
