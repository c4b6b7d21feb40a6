"""Compares one evaluate report with another."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from driftgate.compare.metrics import (
    MetricPair,
    dropped,
    fewer_values,
    flipped_subcases,
    pair_metrics,
    told_apart,
)
from driftgate.compare.weakening import block_weakenings
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.wording import listed
from driftgate.evaluate.leia_report import Report, finding_json
from driftgate.evaluate.report_format import (
    EvaluateReport,
    ReportCase,
    counted,
    snapshot_of,
)
from driftgate.report.formats import percent
from driftgate.results.changes import Flip
from driftgate.results.findings import Finding
from driftgate.results.snapshot import Definition, Snapshot
from driftgate.scripts.measurements import SCORE_KEYS, as_metric, summarize
from driftgate.spec.document import Document
from driftgate.spec.files import read_text
from driftgate.spec.tree import parse_json

_RAN = ("passed", "failed")
_NOTE = "compared with "
_NAMED_SUBCASES = 10


class _Pooled(NamedTuple):
    pass_rate: float
    snapshot: Snapshot


class _BlockPair(NamedTuple):
    old: ReportCase
    new: ReportCase


class _ComparedBlock(NamedTuple):
    """One block against its baseline."""

    case: ReportCase
    pairs: list[MetricPair]
    flips: list[Flip]
    notes: list[str]


def load_report(path: str) -> Report:
    """Read an evaluate report from a file. Raises NoVerdict if it holds anything else."""
    document = Document(path, *parse_json(read_text(Path(path)), path))
    report = document.data
    # The results of `driftgate run` are of version 1 too, and would compare as an empty report.
    if not isinstance(report, dict) or report.get("schema_version") != 1 or "verdict" in report:
        raise document.refuse(
            "not a report of `driftgate evaluate` with `schema_version` 1",
            fix="write one with `driftgate evaluate --report FILE`",
        )
    document.validate(EvaluateReport)
    return report


def with_comparison(
    report: Report,
    baseline: Report,
    path: str,
    threshold: float,
    is_selected: Callable[[ReportCase], bool] | None = None,
) -> Report:
    """Add a `comparison` with the baseline at `path`, and fail the report if anything regressed.

    `is_selected` says whether the run that made the report would have run a case of the baseline.
    """
    report = _without_comparison(report)
    old, new = map(EvaluateReport.model_validate, (baseline, report))
    matched = _pair_blocks(old.cases, new.cases)
    blocks = [_compare_block(each) for each in matched]
    before, after = _pooled_sides(old, new, matched, is_selected)
    pairs = [
        pair._replace(retyped=sum(own.retyped for _, own in _shares(pair, blocks)))
        if blocks
        else pair
        for pair in pair_metrics(before.snapshot, after.snapshot)
        if pair.new or old.cases or not new.summary.cases_skipped
    ]
    rates = {
        "baseline_pass_rate": before.pass_rate,
        "current_pass_rate": after.pass_rate,
        "delta_pass_rate": after.pass_rate - before.pass_rate,
    }
    findings = []
    if fell := dropped(rates["delta_pass_rate"], threshold):
        what = f"fell from {percent(before.pass_rate)} to {percent(after.pass_rate)}"
        diagnostic = Diagnostic(f"the pass rate {what} (allowed: {threshold:g})", Location(path))
        details = rates | {"threshold": threshold}
        findings.append(Finding("evaluate_regression", "error", diagnostic, details))
    for pair in pairs:
        findings += _regressions(pair, blocks, path, threshold)
    status = "failed" if findings else report["status"]
    warnings = [
        Diagnostic(f"{block.case.name}: {note}", _location(block.case))
        for block in blocks
        for note in block.notes
    ]
    if old.cases and not matched:
        warnings.append(Diagnostic("none of these cases ran in the baseline", Location(path)))
    findings += (Finding("notice", "warning", each, {"baseline_path": path}) for each in warnings)
    changed = list(_changed_blocks(blocks, new, threshold))
    return {key: value for key, value in report.items() if key not in ("findings", "notes")} | {
        "status": status,
        "comparison": {
            "baseline_path": path,
            "regression_threshold": threshold,
            "summary": rates | {"regressed": fell},
            "metrics": [_row(pair, threshold) for pair in pairs],
            **({"cases": changed} if changed else {}),
        },
        "findings": [*report["findings"], *map(finding_json, findings)],
        "notes": [*report["notes"], _NOTE + path],
    }


def _without_comparison(report: Report) -> Report:
    """Undo an earlier comparison, with the failure that it alone caused."""
    findings = report.get("findings") or []
    own = [each for each in findings if not _is_of_a_comparison(each)]
    status = report.get("status") or "ok"
    if any(map(_is_error, findings)) and not any(map(_is_error, own)):
        status = "failed" if (report.get("summary") or {}).get("cases_failed") else "ok"
    notes = [note for note in report.get("notes") or () if not note.startswith(_NOTE)]
    kept = {key: value for key, value in report.items() if key != "comparison"}
    return kept | {"status": status, "findings": own, "notes": notes}


def _is_error(finding: Report) -> bool:
    return finding.get("severity") in ("error", None)


def _is_of_a_comparison(finding: Report) -> bool:
    regression = finding.get("kind") in ("evaluate_regression", "evaluate_metric_regression")
    return regression or "baseline_path" in (finding.get("details") or ())


def _pooled_sides(
    old: EvaluateReport,
    new: EvaluateReport,
    matched: list[_BlockPair],
    is_selected: Callable[[ReportCase], bool] | None,
) -> tuple[_Pooled, _Pooled]:
    """Pool each side's cases, but for those that the other side's run passed over."""
    paired = {id(case) for pair in matched for case in pair}
    is_selected = is_selected or (lambda _: not new.summary.cases_skipped)
    before = [case for case in old.cases if id(case) in paired or is_selected(case)]
    after = [case for case in new.cases if id(case) in paired or not old.summary.cases_skipped]
    return _pooled(old, before), _pooled(new, after if old.cases else None)


def _compare_block(pair: _BlockPair) -> _ComparedBlock:
    sides = snapshot_of(pair.old), snapshot_of(pair.new)
    flips = list(flipped_subcases(*sides))
    notes = [*fewer_values(*sides), *(each.message for each in block_weakenings(*sides))]
    return _ComparedBlock(pair.new, pair_metrics(*sides), flips, notes)


def _shares(
    pooled_pair: MetricPair, blocks: list[_ComparedBlock]
) -> list[tuple[_ComparedBlock, MetricPair]]:
    """List the blocks that report a metric, each with its own figures."""
    key = pooled_pair.name, pooled_pair.type
    return [(block, own) for block in blocks for own in block.pairs if (own.name, own.type) == key]


def _regressions(
    pair: MetricPair, blocks: list[_ComparedBlock], path: str, threshold: float
) -> Iterator[Finding]:
    """Report a pooled metric that regressed, and each block whose own did."""

    def finding(one: MetricPair, message: str, where: Location, **about: str) -> Finding:
        details = _figures(one) | {"threshold": one.allowance(threshold)} | about
        return Finding("evaluate_metric_regression", "error", Diagnostic(message, where), details)

    shares = _shares(pair, blocks)
    if pair.regressed(threshold):
        is_of_one_block = len(shares) == 1 and shares[0][1].regressed(threshold)
        flips = shares[0][0].flips if is_of_one_block else []
        yield finding(pair, _message(pair, flips, threshold), Location(path))
        if is_of_one_block:
            return
    for block, own in shares:
        if own.regressed(threshold):
            case = block.case
            message = f"{case.name}: {_message(own, block.flips, threshold)}"
            yield finding(own, message, _location(case), case_id=case.case_id, case_name=case.name)


def _changed_blocks(
    blocks: list[_ComparedBlock], new: EvaluateReport, threshold: float
) -> Iterator[Report]:
    positions = {id(case): position for position, case in enumerate(new.cases)}
    for case, pairs, flips, _ in blocks:
        rows = [_row(pair, threshold) for pair in pairs if pair.regressed(threshold)]
        if rows or flips:
            about = {"position": positions[id(case)], "case_id": case.case_id, "name": case.name}
            yield about | {"metrics": rows, "flips": list(map(asdict, flips))}


def _location(case: ReportCase) -> Location:
    return Location(case.source_path, case.line)


def _figures(pair: MetricPair) -> Report:
    before, after = pair.values
    scores = {"baseline": before, "current": after, "delta": after - before}
    return {"name": pair.name, "type": pair.type, **(scores if pair.type in SCORE_KEYS else {})}


def _row(pair: MetricPair, threshold: float) -> Report:
    allowed = pair.allowance(threshold)
    return _figures(pair) | {
        **({"tolerance": allowed} if pair.type == "number" and allowed is not None else {}),
        "baseline_count": pair.counts[0],
        "current_count": pair.counts[1],
        "regressed": pair.regressed(threshold),
    }


def _message(pair: MetricPair, flips: list[Flip], threshold: float) -> str:
    before, after = map(percent, pair.values) if pair.type == "bool" else told_apart(*pair.values)
    if pair.new is None:
        return f"metric {pair.name} was {before}, and is no longer reported"
    what = f"metric {pair.name} went from {before} to {after}"
    what += f" (allowed: {pair.allowance(threshold):g})"
    if pair.retyped:
        what = f"metric {pair.name}: {pair.retyping()}"
    fallen = [each.subcase for each in flips if each.metric == pair.name and not each.now_passes]
    return f"{what}; no longer true in {listed(fallen, _NAMED_SUBCASES)}" if fallen else what


def _pooled(report: EvaluateReport, only: Sequence[ReportCase] | None = None) -> _Pooled:
    """Give a report's own totals, or work them out for `only` some of its cases."""
    if only is None or len(only) == len(report.cases):
        metrics = tuple(as_metric(dict(each)) for each in report.metrics)
        return _Pooled(report.summary.pass_rate, Snapshot(Definition(""), metrics=metrics))
    ran = [case.status == "passed" for case in only if case.status in _RAN]
    metrics = tuple(map(as_metric, summarize(each for case in only for each in counted(case))))
    return _Pooled(sum(ran) / max(len(ran), 1), Snapshot(Definition(""), metrics=metrics))


def _pair_blocks(old: Sequence[ReportCase], new: Sequence[ReportCase]) -> list[_BlockPair]:
    """Match blocks that ran by script and name, then those that moved or were renamed."""
    keys: list[Callable[[ReportCase], object]] = [
        lambda case: (case.source_path, case.name),
        lambda case: case.name,
        lambda case: (case.source_path, case.case_id.rpartition("/")[2].partition("-")[0]),
    ]
    partner: dict[int, ReportCase] = {}
    for key in keys:
        taken, spare = set(map(id, partner.values())), defaultdict(list)
        for case in reversed(old):
            if case.status in _RAN and id(case) not in taken:
                spare[key(case)].append(case)
        for position, case in enumerate(new):
            if case.status in _RAN and position not in partner and spare[key(case)]:
                partner[position] = spare[key(case)].pop()
    return [_BlockPair(partner[position], new[position]) for position in sorted(partner)]
