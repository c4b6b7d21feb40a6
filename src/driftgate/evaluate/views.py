"""Writes the report of `driftgate evaluate` as JSON, as text or as a page."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from textwrap import indent
from typing import NamedTuple

from driftgate.compare.metrics import told_apart
from driftgate.core.diagnostics import Location
from driftgate.core.values import Json, as_text
from driftgate.core.wording import clip
from driftgate.evaluate.report_format import (
    BlockChange,
    EvaluateReport,
    ReportCase,
    ReportComparison,
    ReportFinding,
    ReportMetric,
    ReportMetricChange,
    counted,
    snapshot_of,
)
from driftgate.report.escaping import json_text, log_text
from driftgate.report.formats import (
    duration,
    first_lines,
    last_lines,
    money,
    one_line,
    percent,
    plural,
    some_of,
    table,
)
from driftgate.report.pages import render

_CELL_CHARACTERS = 2000
_SUBCASES_IN_TEXT = 10
_LINES_IN_TEXT = 20

Rows = list[tuple[str, ...]]


class _MetricCell(NamedTuple):
    text: str = ""
    is_bad: bool = False
    change: str = ""


class _SubcaseRow(NamedTuple):
    name: str
    status: str
    cells: list[_MetricCell]
    reasons: list[str]


class _CaseTable(NamedTuple):
    case: ReportCase
    status: str
    """The case's own, or `regressed`."""
    own_metrics: list[tuple[str, _MetricCell]]
    columns: list[str]
    rows: list[_SubcaseRow]


def render_report(report: Json, format: str) -> str:
    """Render a report as `json`, `text` or `html`."""
    return {"json": json_text, "text": evaluate_text, "html": evaluate_html}[format](report)


def evaluate_text(data: Json) -> str:
    """Render a report for a terminal."""
    report = EvaluateReport.model_validate(data)
    lines = [_headline(report), ", ".join(_totals(report))]
    lines += _section("Metrics", table(_metric_rows(report)))
    if comparison := report.comparison:
        lines += _section(_comparison_title(comparison), table(_comparison_rows(comparison)))
    lines += _section("Cases", chain.from_iterable(map(_case_lines, report.cases, report.statuses)))
    lines += _section("Findings", map(_finding_text, _errors_first(report)))
    lines += _section("Notes", report.notes)
    return log_text("\n".join(lines))


def evaluate_html(data: Json) -> str:
    """Render a report as one page."""
    report = EvaluateReport.model_validate(data)
    comparison = report.comparison
    return render(
        "evaluate.html",
        report=report,
        headline=_headline(report),
        totals=_totals(report),
        findings=_errors_first(report),
        metric_rows=_metric_rows(report),
        comparison_title=comparison and _comparison_title(comparison),
        comparison_rows=comparison and _comparison_rows(comparison),
        tables=_case_tables(report),
        case_caption=_case_caption,
    )


def _headline(report: EvaluateReport) -> str:
    summary, regressed = report.summary, report.statuses.count("regressed")
    counts = [
        f"{count:,} {word}"
        for count, word in (
            (summary.cases_failed, "failed"),
            (regressed, "regressed"),
            (summary.cases_passed - regressed, "passed"),
            (summary.cases_listed, "listed"),
        )
        if count
    ]
    if report.status != "ok" and not summary.cases_failed and not regressed:
        errors = sum(finding.severity == "error" for finding in report.findings)
        counts.insert(0, plural(errors, "blocking finding"))
    return f"{'OK' if report.status == 'ok' else 'Failed'}: {', '.join(counts) or 'no cases'}"


def _totals(report: EvaluateReport) -> list[str]:
    summary, llm = report.summary, report.llm
    ran = summary.cases_passed + summary.cases_failed
    totals = [f"pass rate {percent(summary.pass_rate)}", duration(summary.duration_ms)]
    if not ran:
        totals = ["nothing ran"]
    if summary.cases_skipped:
        totals.append(f"{summary.cases_skipped:,} filtered out")
    if llm:
        totals.append(f"{plural(llm.turns, 'model turn')} ({llm.mode})")
        totals += [plural(llm.errors, "model error")] if llm.errors else []
        totals += [plural(llm.input_tokens + llm.output_tokens, "token"), f"cost {money(llm.cost)}"]
    return totals


def _metric_rows(report: EvaluateReport) -> Rows:
    rows: Rows = [(each.name, each.type, _metric_text(each, report)) for each in report.metrics]
    return rows and [("Metric", "Type", "Result"), *rows]


def _metric_text(metric: ReportMetric, report: EvaluateReport) -> str:
    others = f", and {metric.others:,} of another type" if metric.others else ""
    if metric.type == "bool":
        return f"{percent(metric.pass_rate)} ({metric.true:,} of {metric.count:,}{others})"
    if metric.type == "number":
        mean, low, high = told_apart(metric.mean, metric.min, metric.max)
        if metric.count == 1 and not others:
            return mean
        return f"mean {mean} ({plural(metric.count, 'value')}, {low} to {high}{others})"
    values = Counter(metric.values) or Counter(_table_values(metric.name, report))
    return some_of([f"{one_line(text, 200)} × {count:,}" for text, count in values.most_common()])


def _table_values(name: str, report: EvaluateReport) -> list[str]:
    """List a metric's lists and dicts, which the report's totals leave out."""
    reported = (each for case in report.cases for each in counted(case))
    return [as_text(each.value) for each in reported if (each.name, each.type) == (name, "table")]


def _comparison_title(comparison: ReportComparison) -> str:
    allowed = comparison.regression_threshold
    return f"Comparison with {comparison.baseline_path} (threshold {allowed:g})"


def _comparison_rows(comparison: ReportComparison) -> Rows:
    summary = comparison.summary
    rates = percent(summary.baseline_pass_rate), percent(summary.current_pass_rate)
    own_rows = (
        _change_row(f"{change.name} in {block.name}", change)
        for block in comparison.cases
        for change in block.metrics
        if change not in comparison.metrics
    )
    return [
        ("Metric", "Baseline", "Current", "Verdict"),
        ("pass rate of cases", *rates, "regressed" if summary.regressed else "ok"),
        *(_change_row(each.name, each) for each in comparison.metrics if each.type != "table"),
        *own_rows,
    ]


def _change_row(title: str, change: ReportMetricChange) -> tuple[str, ...]:
    values, counts = (
        (change.baseline, change.current),
        (change.baseline_count, change.current_count),
    )
    cells = []
    figures = map(percent, values) if change.type == "bool" else told_apart(*values)
    for figure, value, count in zip(figures, values, counts, strict=True):
        if not (count or value):
            cells.append("not reported")
        elif change.type not in ("bool", "number"):
            cells.append(plural(count, "value"))
        else:
            is_notable = all(counts) and counts[0] != counts[1]
            cells.append(f"{figure} ({plural(count, 'value')})" if is_notable else figure)
    return (title, *cells, "regressed" if change.regressed else "ok")


def _case_caption(case: ReportCase) -> str:
    counts = Counter(subcase.status for subcase in case.subcases)
    subcases = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    parts = [str(Location(case.source_path, case.line)), case.case_id]
    parts += [duration(case.duration_ms)] if case.status != "listed" else []
    return " · ".join([*parts, f"subcases: {subcases}"] if subcases else parts)


def _case_lines(case: ReportCase, status: str) -> Iterator[str]:
    yield f"{status:6}  {case.name}  ({_case_caption(case)})"
    failed = [subcase for subcase in case.subcases if subcase.status == "failed"]
    details = [
        f"subcase {subcase.case_id}: {diagnostic.message}"
        for subcase in failed[:_SUBCASES_IN_TEXT]
        for diagnostic in subcase.diagnostics
    ]
    if rest := failed[_SUBCASES_IN_TEXT:]:
        details.append(f"and {plural(len(rest), 'more failed subcase')}")
    for metric, names in _false_in(case).items():
        details.append(f"{metric} is false in {some_of(names, _SUBCASES_IN_TEXT)}")
    if case.status == "failed" and case.output.strip():
        details += (f"| {line}" for line in last_lines(case.output, _LINES_IN_TEXT))
    yield from (indent(detail, " " * 8) for detail in details)


def _false_in(case: ReportCase) -> dict[str, list[str]]:
    """Name the subcases in which each bool metric is false."""
    names: dict[str, list[str]] = {}
    for subcase in (each for each in case.subcases if each.status != "skipped"):
        for metric in {each.name: each for each in subcase.metrics if each.value is False}:
            names.setdefault(metric, []).append(subcase.case_id)
    return names


def _errors_first(report: EvaluateReport) -> list[ReportFinding]:
    return sorted(report.findings, key=lambda finding: finding.severity != "error")


def _finding_text(finding: ReportFinding) -> str:
    diff = first_lines(finding.diff, 2 * _LINES_IN_TEXT) if finding.diff else []
    label = "warning: " if finding.severity == "warning" else ""
    return "\n    ".join([label + str(finding.diagnostic), *diff])


def _section(title: str, entries: Iterable[str]) -> list[str]:
    body = [indent(entry, "  ") for entry in entries]
    return body and ["", title, *body]


def _case_tables(report: EvaluateReport) -> list[_CaseTable]:
    """Lay out each case, with those that failed or regressed first."""
    changes = {each.position: each for each in report.comparison.cases} if report.comparison else {}
    tables = [
        _table(case, status, changes.get(position, BlockChange()))
        for position, (case, status) in enumerate(zip(report.cases, report.statuses, strict=True))
    ]
    return sorted(tables, key=lambda table: (table.status != "failed", table.status != "regressed"))


def _table(case: ReportCase, status: str, change: BlockChange) -> _CaseTable:
    flips = {(flip.subcase, flip.metric): flip.now_passes for flip in change.flips}
    subcases = snapshot_of(case).subcases
    columns = list(dict.fromkeys(name for subcase in subcases for name in subcase.metrics))
    rows = []
    for subcase, written in zip(subcases, case.subcases, strict=True):
        values = subcase.metrics
        cells = [
            _cell(values[name], flips.get((subcase.id, name))) if name in values else _MetricCell()
            for name in columns
        ]
        reasons = [each.message for each in written.diagnostics]
        rows.append(_SubcaseRow(subcase.id, subcase.status, cells, reasons))
    own = [(each.name, _cell(each.value)) for each in case.metrics]
    return _CaseTable(case, status, own, columns, sorted(rows, key=_rank))


def _rank(row: _SubcaseRow) -> tuple[bool, ...]:
    bad = [cell for cell in row.cells if cell.is_bad]
    has_fallen = any(cell.change for cell in bad)
    return row.status == "skipped", row.status != "failed", not has_fallen, not bad


def _cell(value: Json, now_passes: bool | None = None) -> _MetricCell:
    if type(value) is float:
        [text] = told_apart(value)
    elif type(value) is int:
        text = f"{value:,}"
    else:
        text = value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    change = {True: "was false", False: "was true", None: ""}[now_passes]
    return _MetricCell(clip(text, _CELL_CHARACTERS), value is False or now_passes is False, change)
