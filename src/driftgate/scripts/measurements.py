"""Sums up the values that blocks gave to `ev.metric`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import mean
from typing import Any

from driftgate.core.values import Json
from driftgate.results.block_run import Measurement
from driftgate.results.snapshot import Metric, Subcase

SCORE_KEYS = {"bool": "pass_rate", "number": "mean"}


def summarize(measurements: Iterable[Measurement]) -> list[dict[str, Json]]:
    """Sum up the measurements of each name and type, sorted, under the keys of the JSON report."""
    groups: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    totals: Counter[str] = Counter()
    for each in measurements:
        groups[each.name, each.type].append(each)
        totals[each.name] += 1
    summaries = []
    for (name, kind), group in sorted(groups.items()):
        if name and kind != "nil":
            summary = {"name": name, "type": kind, "count": len(group), **_figures(kind, group)}
            others = totals[name] - len(group) if kind in SCORE_KEYS else 0
            summaries.append(summary | ({"others": others} if others else {}))
    return summaries


def as_metric(summary: dict[str, Json]) -> Metric:
    """Reduce a summary to what is stored and compared."""
    name, kind, count = summary["name"], summary["type"], summary["count"]
    value = summary[SCORE_KEYS[kind]] if kind in SCORE_KEYS else None
    direction = summary.get("better"), summary.get("tolerance", 0.0)
    return Metric(name, kind, count, value, *direction, summary.get("others", 0))


def as_subcases(
    runs: Iterable[tuple[str, Any, Sequence[Measurement], str | None]],
) -> tuple[Subcase, ...]:
    """Reduce each id, status, measurements and message to what is stored and compared.

    A repeated id is numbered, so that each subcase has its own baseline.
    """
    seen: Counter[str] = Counter()
    subcases = []
    for name, status, measurements, message in runs:
        seen[name] += 1
        numbered = name if seen[name] == 1 else f"{name} #{seen[name]}"
        subcases.append(Subcase(numbered, status, _values(measurements), message))
    return tuple(subcases)


def _values(measurements: Sequence[Measurement]) -> dict[str, Json]:
    """Keep the last value under each name, except that a bool once false stays false."""
    values: dict[str, Json] = {}
    for each in measurements:
        if values.get(each.name) is not False:
            values[each.name] = each.value
    return values


def _figures(kind: str, group: list[Measurement]) -> dict[str, Json]:
    values = [each.value for each in group]
    if kind == "bool":
        true = sum(values)
        return {"true": true, "false": len(values) - true, "pass_rate": true / len(values)}
    if kind == "string":
        return {"values": dict(sorted(Counter(values).items()))}
    if kind == "table":
        return {"count": 0}
    figures = {"mean": mean(values), "min": min(values), "max": max(values)}
    if directed := [each for each in group if each.better]:
        strictest = min(directed, key=lambda each: each.tolerance)
        figures.update(better=strictest.better, tolerance=strictest.tolerance)
    return figures
