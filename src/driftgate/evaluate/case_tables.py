"""What the evaluate page shows of each case: its subcases and their metrics, the worst first."""

import json
from typing import NamedTuple

from driftgate.compare.metrics import told_apart
from driftgate.core.values import Json
from driftgate.core.wording import clip
from driftgate.evaluate.report_format import BlockChange, EvaluateReport, ReportCase
from driftgate.evaluate.scores import snapshot_of

_CELL_CHARACTERS = 2000


class Cell(NamedTuple):
    text: str = ""
    is_bad: bool = False
    change: str = ""


class Row(NamedTuple):
    name: str
    status: str
    cells: list[Cell]
    reasons: list[str]


class CaseTable(NamedTuple):
    case: ReportCase
    status: str
    """The case's own, or `regressed`."""
    own_metrics: list[tuple[str, Cell]]
    columns: list[str]
    rows: list[Row]


def case_tables(report: EvaluateReport) -> list[CaseTable]:
    """Lay out each case, with those that failed or regressed first."""
    changes = {each.position: each for each in report.comparison.cases} if report.comparison else {}
    tables = [
        _table(case, status, changes.get(position, BlockChange()))
        for position, (case, status) in enumerate(zip(report.cases, report.statuses, strict=True))
    ]
    return sorted(tables, key=lambda table: (table.status != "failed", table.status != "regressed"))


def _table(case: ReportCase, status: str, change: BlockChange) -> CaseTable:
    flips = {(flip.subcase, flip.metric): flip.now_passes for flip in change.flips}
    subcases = snapshot_of(case).subcases
    columns = list(dict.fromkeys(name for subcase in subcases for name in subcase.metrics))
    rows = []
    for subcase, written in zip(subcases, case.subcases, strict=True):
        values = subcase.metrics
        cells = [
            _cell(values[name], flips.get((subcase.id, name))) if name in values else Cell()
            for name in columns
        ]
        reasons = [each.message for each in written.diagnostics]
        rows.append(Row(subcase.id, subcase.status, cells, reasons))
    own = [(each.name, _cell(each.value)) for each in case.metrics]
    return CaseTable(case, status, own, columns, sorted(rows, key=_rank))


def _rank(row: Row) -> tuple[bool, ...]:
    bad = [cell for cell in row.cells if cell.is_bad]
    has_fallen = any(cell.change for cell in bad)
    return row.status == "skipped", row.status != "failed", not has_fallen, not bad


def _cell(value: Json, now_passes: bool | None = None) -> Cell:
    if type(value) is float:
        [text] = told_apart(value)
    elif type(value) is int:
        text = f"{value:,}"
    else:
        text = value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    change = {True: "was false", False: "was true", None: ""}[now_passes]
    return Cell(clip(text, _CELL_CHARACTERS), value is False or now_passes is False, change)
