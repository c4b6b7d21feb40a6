"""What a comparison reads from a report: each block's metrics, and all of them pooled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.evaluate.report_format import EvaluateReport, ReportCase, ReportSubcase
from driftgate.results.block_run import Measurement
from driftgate.results.snapshot import Definition, Snapshot
from driftgate.scripts.metrics import as_metric, as_subcases, summarize

_RAN = ("passed", "failed")


class Pooled(NamedTuple):
    pass_rate: float
    snapshot: Snapshot


class BlockPair(NamedTuple):
    old: ReportCase
    new: ReportCase


def pooled(report: EvaluateReport, only: Sequence[ReportCase] | None = None) -> Pooled:
    """Give a report's own totals, or work them out for `only` some of its cases."""
    if only is None or len(only) == len(report.cases):
        metrics = tuple(as_metric(dict(each)) for each in report.metrics)
        return Pooled(report.summary.pass_rate, Snapshot(Definition(""), metrics=metrics))
    ran = [case.status == "passed" for case in only if case.status in _RAN]
    metrics = tuple(map(as_metric, summarize(each for case in only for each in counted(case))))
    return Pooled(sum(ran) / max(len(ran), 1), Snapshot(Definition(""), metrics=metrics))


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


def pair_blocks(old: Sequence[ReportCase], new: Sequence[ReportCase]) -> list[BlockPair]:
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
    return [BlockPair(partner[position], new[position]) for position in sorted(partner)]


def _measurements(part: ReportSubcase) -> list[Measurement]:
    return [Measurement(**dict(each)) for each in part.metrics]
