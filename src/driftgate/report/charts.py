"""Trends of the base branch's runs, laid out for small SVG charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from driftgate.report.formats import (
    NOTICED_MS,
    duration,
    metric_value,
    moment,
    money,
    percent,
    short_commit,
)
from driftgate.results.baselines import BaseRun
from driftgate.results.history import checked_cases, trend_cost
from driftgate.results.run import RunResult
from driftgate.results.samples import Count, RateChange

_LEFT, _RIGHT, _TOP, _BOTTOM = 4, 244, 6, 50
_MOST_RUNS = 60
_MOST_METRICS = 6
Write = Callable[[float], str]


class Point(NamedTuple):
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    history: list[Point]
    now: Point | None
    low: str
    high: str


class IntervalPlot(NamedTuple):
    """A change of pass rate on an axis from 0 to 100, with "no change" at 50."""

    low: float
    point: float
    high: float


def interval_plot(change: RateChange) -> IntervalPlot:
    low, high = change.interval
    reach = max(abs(low), abs(high), abs(change.change), 0.2) * 1.15
    return IntervalPlot(*(round(50 + 50 * each / reach, 1) for each in (low, change.change, high)))


def charts(run: RunResult) -> list[Chart]:
    """Chart the pass rate, cost, latency and a few metrics, each ending with this run."""
    base_runs = [base for base in run.trend if base.total][-_MOST_RUNS:]
    if not base_runs or not run.cases:
        return []
    draw = partial(_chart, base_runs)

    def per_case(
        title: str, total: Callable[[BaseRun], float | None], now: float | None, write: Write
    ) -> Chart | None:
        history = [(value := total(base)) and value / base.total for base in base_runs]
        return draw(title, history, now and now / count.total if count.total else None, write)

    checked = checked_cases(run)
    count = sum((case.count for case in checked), Count(0, 0))
    latency = sum(case.usage.latency_ms * case.count.total for case in checked)
    found = [
        per_case("Pass rate", lambda base: base.passed, count.passed, percent),
        per_case("Cost a case", lambda base: base.cost, trend_cost(run), money),
    ]
    if count.total and latency >= NOTICED_MS * count.total:
        found.append(per_case("Latency a case", lambda base: base.latency_ms, latency, duration))
    metrics = [
        (name, metric)
        for case in sorted(run.cases, key=lambda case: case.passed)
        for metric in case.attempt.snapshot.metrics
        if (name := f"{case.key.case_id}/{metric.name}") in base_runs[-1].metrics
    ]
    found += (
        draw(
            name,
            [base.metrics.get(name) for base in base_runs],
            metric.value,
            partial(metric_value, kind=metric.type),
        )
        for name, metric in metrics[:_MOST_METRICS]
    )
    return [chart for chart in found if chart]


def _chart(
    base_runs: Sequence[BaseRun],
    title: str,
    history: Sequence[float | None],
    now: float | None,
    write: Write,
) -> Chart | None:
    """Lay out one chart. An unknown value is left out, never drawn as zero."""
    known = [value for value in history if value is not None]
    if not known or (write is not percent and not any([*known, now])):
        return None
    values = known if now is None else [*known, now]
    low, high = min(values), max(values)

    def point(position: int, value: float, label: str) -> Point:
        height = (value - low) / (high - low) if write(high) != write(low) else 1.0
        x = _LEFT + (_RIGHT - _LEFT) * position / len(base_runs)
        return Point(round(x, 1), round(_BOTTOM - (_BOTTOM - _TOP) * height, 1), label)

    points = [
        point(position, value, f"{write(value)} at {_when(base)}")
        for position, (base, value) in enumerate(zip(base_runs, history, strict=True))
        if value is not None
    ]
    last = None if now is None else point(len(base_runs), now, write(now))
    return Chart(title, points, last, write(low), write(high))


def _when(base: BaseRun) -> str:
    return f"{short_commit(base.commit)}, {moment(base.created_at)}"
