"""Reads a JSON report, ours or Leia's: the keys that are shown or compared. Most may be absent."""

from dataclasses import replace
from typing import Literal

from pydantic import AliasPath, BaseModel, ConfigDict, Field, model_validator

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.results.block_run import Measurement
from driftgate.results.snapshot import Definition, Snapshot
from driftgate.scripts.measurements import as_metric, as_subcases, summarize

_VALUE_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "number": (int, float),
    "string": (str,),
}


class _ReportObject(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Json) -> Json:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class Summary(_ReportObject):
    cases_passed: int = 0
    cases_failed: int = 0
    cases_listed: int = 0
    cases_skipped: int = 0
    duration_ms: int = 0
    pass_rate: float = 0


class Llm(_ReportObject):
    mode: str = "live"
    turns: int = 0
    errors: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


class ReportFinding(_ReportObject):
    """A finding, or a diagnostic of a case, which has the same keys."""

    kind: str = ""
    severity: Literal["error", "warning", "info"] = "error"
    message: str = ""
    fix: str | None = None
    path: str = ""
    line: int | None = None
    diff: str | None = Field(None, validation_alias=AliasPath("details", "diff"))
    case_name: str = Field("", validation_alias=AliasPath("details", "case_name"))
    cause: "ReportFinding | None" = Field(None, validation_alias=AliasPath("details", "cause"))
    """What failed a case, at its own line. The finding is at the case's."""

    @property
    def diagnostic(self) -> Diagnostic:
        if cause := self.cause:
            message = f"{self.case_name} failed: {cause.message}"
            return Diagnostic(message, Location(cause.path, cause.line), self.fix)
        where = Location(self.path, self.line) if self.path else None
        label = "" if self.kind == "notice" else f"{self.kind}: "
        return Diagnostic(label + self.message, where, self.fix)


class ReportValue(_ReportObject):
    name: str = ""
    type: str = "nil"
    value: Json = None
    better: Literal["higher", "lower"] | None = None
    tolerance: float = 0

    @model_validator(mode="after")
    def _value_fits_type(self) -> "ReportValue":
        types = _VALUE_TYPES.get(self.type, ())
        if types and self.value is None:  # Leia leaves out a zero, a false and an empty text
            vars(self)["value"] = types[0]()
        if types and type(self.value) not in types:
            raise ValueError(f"the value of metric {self.name} is no {self.type}")
        return self


class ReportSubcase(_ReportObject):
    case_id: str = ""
    status: str = ""
    metrics: tuple[ReportValue, ...] = ()
    diagnostics: tuple[ReportFinding, ...] = ()


class LiveMetric(_ReportObject):
    name: str
    type: str
    value: float


class ReportCase(ReportSubcase):
    name: str = ""
    source_path: str = ""
    line: int | None = Field(None, validation_alias=AliasPath("range", "start_line"))
    duration_ms: int = 0
    subcases: tuple[ReportSubcase, ...] = ()
    live_metrics: tuple[LiveMetric, ...] = ()
    output: str = ""


class ReportMetric(_ReportObject):
    name: str
    type: str
    count: int = 0
    others: int = 0
    true: int = 0
    pass_rate: float = 0
    mean: float = 0
    min: float = 0
    max: float = 0
    values: dict[str, int] = Field(default_factory=dict)
    better: Literal["higher", "lower"] | None = None
    tolerance: float = 0


class ReportMetricChange(_ReportObject):
    name: str = ""
    type: str = ""
    baseline: float = 0
    current: float = 0
    baseline_count: int = 0
    current_count: int = 0
    regressed: bool = False


class PassRateChange(_ReportObject):
    baseline_pass_rate: float = 0
    current_pass_rate: float = 0
    regressed: bool = False


class ReportFlip(_ReportObject):
    subcase: str = ""
    metric: str | None = None
    now_passes: bool = False


class BlockChange(_ReportObject):
    position: int = 0
    """In the report's `cases`."""
    name: str = ""
    metrics: tuple[ReportMetricChange, ...] = ()
    flips: tuple[ReportFlip, ...] = ()


class ReportComparison(_ReportObject):
    baseline_path: str = ""
    regression_threshold: float = 0
    summary: PassRateChange = Field(default_factory=PassRateChange)
    metrics: tuple[ReportMetricChange, ...] = ()
    cases: tuple[BlockChange, ...] = ()


class EvaluateReport(_ReportObject):
    summary: Summary = Field(default_factory=Summary)
    metrics: tuple[ReportMetric, ...] = ()
    status: str = "ok"
    started_at: str = ""
    llm: Llm | None = None
    cases: tuple[ReportCase, ...] = ()
    comparison: ReportComparison | None = None
    findings: tuple[ReportFinding, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def statuses(self) -> list[str]:
        """Each case's status, or `regressed` for one that passed but for a metric."""
        changes = self.comparison.cases if self.comparison else ()
        regressed = {change.position for change in changes if change.metrics}
        return [
            "regressed" if position in regressed and case.status == "passed" else case.status
            for position, case in enumerate(self.cases)
        ]


def snapshot_of(case: ReportCase) -> Snapshot:
    """Give a block's metrics and subcases as `driftgate run` would store them."""
    subcases = ((each.case_id, each.status, _measurements(each), None) for each in case.subcases)
    live = {(each.name, each.type): each.value for each in case.live_metrics}
    metrics = tuple(
        replace(each, value=live.get((each.name, each.type), each.value))
        for each in map(as_metric, summarize(counted(case)))
    )
    return Snapshot(Definition(""), metrics=metrics, subcases=as_subcases(subcases))


def counted(case: ReportCase) -> list[Measurement]:
    """List the values of a block and of its subcases that were not skipped."""
    parts = [case, *(each for each in case.subcases if each.status != "skipped")]
    return [each for part in parts for each in _measurements(part)]


def _measurements(part: ReportSubcase) -> list[Measurement]:
    return [Measurement(**dict(each)) for each in part.metrics]
