"""Pass rate, cost and latency over a series of runs, laid out for SVG charts."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from driftgate.report.formats import duration, money, percent
from driftgate.results.history import PastRun

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 372, 10, 110
_MARGIN = 6
_MOST_DOTS = 100


class Dot(NamedTuple):
    x: float
    y: float
    value: str
    run: PastRun
    left: float = 0
    right: float = 0
    """The column in which a click opens its run."""


class Trend(NamedTuple):
    title: str
    latest: str
    lines: list[list[Dot]]
    """An unknown value breaks the line."""
    dots: list[Dot]
    """Those that link to their runs. Of very many, the ones after the largest steps."""
    ticks: list[tuple[float, str]]
    unknown: int


def trends(runs: Sequence[PastRun]) -> list[Trend]:
    """Lay out the charts of runs that have cases, given oldest first.

    A measure that is unknown or zero in every run gets no chart. A case that errored says nothing
    of the agent, so an outage leaves a gap.
    """
    rates = [run.outcomes.rate for run in runs]
    if not (known := [rate for rate in rates if rate is not None]):
        return []
    floor = min(int(min(known) * 5 - 0.25), 4) / 5
    charts = [_trend("Pass rate", runs, rates, percent, (floor, 1.0))]
    checked = [None if r is None else run.outline for run, r in zip(runs, rates, strict=True)]
    if any(costs := [each.case_cost if each else None for each in checked]):
        charts.append(_trend("Cost a case", runs, costs, _cost))
    if any(latencies := [each.case_latency_ms if each else None for each in checked]):
        charts.append(_trend("Latency a case", runs, latencies, duration))
    return charts


def _cost(usd: float) -> str:
    return money(usd) if usd else "nothing"


def _trend(
    title: str,
    runs: Sequence[PastRun],
    values: Sequence[float | None],
    write: Callable[[float], str],
    axis: tuple[float, float] | None = None,
) -> Trend:
    known = [value for value in values if value is not None]
    latest = "unknown" if values[-1] is None else write(values[-1])
    low, high = axis or (0.0, _rounded_up(max(known)))

    def height(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low), 1)

    lines: list[list[Dot]] = [[]]
    for position, (run, value) in enumerate(zip(runs, values, strict=True)):
        if value is None:
            lines.append([])
            continue
        x = _RIGHT - (_RIGHT - _LEFT) * (len(runs) - 1 - position) / max(len(runs) - 1, 1)
        lines[-1].append(Dot(round(x, 1), height(value), write(value), run))
    ticks = [(height(at), write(at) if at else "0") for at in (low, (low + high) / 2, high)]
    dots = sorted(_largest_steps([dot for line in lines for dot in line]), key=lambda dot: dot.x)
    edges = [_LEFT - _MARGIN, *((a.x + b.x) / 2 for a, b in pairwise(dots)), _RIGHT + _MARGIN]
    dots = [
        dot._replace(left=a, right=b) for dot, (a, b) in zip(dots, pairwise(edges), strict=True)
    ]
    return Trend(title, latest, list(filter(None, lines)), dots, ticks, len(values) - len(known))


def _rounded_up(value: float) -> float:
    """Give the top of an axis: a round number whose half is round too."""
    step = 2 * 10.0 ** math.floor(math.log10(value / 2))
    return math.ceil(value / step) * step


def _largest_steps(dots: list[Dot]) -> list[Dot]:
    if len(dots) <= _MOST_DOTS:
        return dots
    steps = sorted(pairwise(dots), key=lambda pair: -abs(pair[1].y - pair[0].y))
    return [dots[0], *(after for _, after in steps[: _MOST_DOTS // 10]), dots[-1]]
