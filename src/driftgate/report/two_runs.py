"""`driftgate compare A B` as text, as JSON and as a page."""

from collections.abc import Iterator
from dataclasses import asdict

from driftgate.core.values import Json
from driftgate.core.wording import listed
from driftgate.report import case_text, formats, rates
from driftgate.report.charts import interval_plot
from driftgate.report.diff.snapshots import Section, brief_diff, diff_snapshots
from driftgate.report.excerpts import ROOM, diff_lines, input_lines
from driftgate.report.formats import one_line, plural, some_of, table
from driftgate.report.pages import render
from driftgate.report.paint import BOLD, COLORS, DIM, YELLOW, Paint
from driftgate.report.results_json import SCHEMA_VERSION, rate_json
from driftgate.results.comparison import CaseDifference, RunComparison, Side
from driftgate.results.samples import PassRate
from driftgate.results.snapshot import CaseKey

_MOST_DETAILS = 5
_MOST_ROWS = 25
_MOST_ON_A_PAGE = 1000
_PAGE_ROOM = 1_500_000
_METRIC, _CHANCE = "a metric regressed", "more than chance"


def comparison_text(comparison: RunComparison, *, color: bool) -> str:
    paragraphs = ("\n".join(lines) for lines in _paragraphs(comparison, Paint(color)))
    return "\n\n".join(filter(None, paragraphs))


def comparison_json(comparison: RunComparison) -> dict[str, Json]:
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": "fail" if comparison.is_worse else "pass",
        "a": _side_json(comparison.a),
        "b": _side_json(comparison.b),
        "pass_rate": rate_json(comparison.overall),
        "suites": [
            {"name": name, "pass_rate": rate_json(passes)}
            for name, passes in comparison.suites.items()
        ],
        "cases": [
            {
                **case.key._asdict(),
                "a": asdict(case.before),
                "b": asdict(case.after),
                "declined": case.declined,
                "broke": case.broke,
                "changes": [asdict(change) for change in case.changes],
                "metrics": [
                    {"name": m.name, "a": m.baseline, "b": m.current, "declined": m.regressed}
                    for m in case.metrics
                ],
            }
            for case in comparison.differences
        ],
        "redefined": [key._asdict() for key in comparison.redefined],
    }


def comparison_html(comparison: RunComparison, *, in_dashboard: bool = False) -> str:
    shown = comparison.differences[:_MOST_ON_A_PAGE]
    room = min(_PAGE_ROOM // max(len(shown), 1), 20_000)
    change = comparison.overall.change
    return render(
        "comparison.html",
        comparison=comparison,
        headline=_headline(comparison),
        tone=_tone(comparison),
        plot=change and interval_plot(change),
        rows=_side_rows(comparison),
        suites=_suites(comparison),
        notes=list(_notes(comparison)),
        cases=[(_name(comparison, case.key), case, _sections(case, room)) for case in shown],
        why_worse=_why_worse,
        in_dashboard=in_dashboard,
    )


def _headline(comparison: RunComparison) -> str:
    a, b = _names(comparison)
    change, cases = comparison.overall.change, comparison.differences
    if comparison.has_declined or any(_why_worse(case) == _CHANCE for case in cases):
        where = "" if change and change.declined else " in places"
        return f"{b} is worse than {a}{where}, by more than chance"
    if comparison.is_worse:
        reasons = {
            _METRIC: any(case.declined for case in cases),
            "it crashes": comparison.crashes_more,
            f"{plural(len(comparison.broken), 'case')} broke": bool(comparison.broken),
        }
        return f"{b} is worse than {a}: {next(text for text, holds in reasons.items() if holds)}"
    headline = f"No clear difference between {a} and {b}"
    if change and change.gained:
        headline = f"{b} is better than {a}, by more than chance"
    elif change and (lean := rates.lean(change)):
        headline = f"{b} leans {lean} than {a}, short of proof"
    if not comparison.b.passed:
        return f"{headline}, and {b if comparison.a.passed else 'both'} failed the gate"
    return headline


def _names(comparison: RunComparison) -> list[str]:
    """Name the runs, with their models where those tell them apart."""
    sides = comparison.a, comparison.b
    differ = all(side.models for side in sides) and set(sides[0].models) != set(sides[1].models)
    return [one_line(s.label, 60) + f" ({some_of(s.models, 2)})" * differ for s in sides]


def _tone(comparison: RunComparison) -> str:
    """Only a run that its own gate passed, and that gives no cause for doubt, is green."""
    if comparison.is_worse or (comparison.a.passed and not comparison.b.passed):
        return "fail"
    change = comparison.overall.change
    in_doubt = comparison.b.crashed > comparison.a.crashed or (change and change.interval[1] < 0)
    return "pass" if comparison.b.passed and not in_doubt else "warning"


def _paragraphs(comparison: RunComparison, paint: Paint) -> Iterator[list[str]]:
    overall = comparison.overall
    yield [
        paint(_headline(comparison), BOLD, COLORS[_tone(comparison)]),
        paint(f"Pass rate: {rates.figure(overall)} ({rates.detail(overall)})", BOLD),
        *(paint(text) for text in rates.remarks(overall, green=not comparison.is_worse)),
    ]
    heading, *rows = table(_side_rows(comparison))
    yield [paint(heading, DIM), *map(paint, rows)]
    suites = [f"suite {one_line(n, 60)}: {p.change}" for n, p in _suites(comparison).items()]
    tags = [
        f"tag {one_line(tag.name, 60)}: {rates.tag_figure(tag)}"
        for passes in comparison.suites.values()
        for tag in rates.fallen_tags(passes)
    ]
    yield [paint(listed(suites + tags, _MOST_ROWS, "\n"))]
    differences = comparison.differences
    yield from (list(_case(comparison, case, paint)) for case in differences[:_MOST_DETAILS])
    others = differences[_MOST_DETAILS:]
    yield [paint(f"{_name(comparison, c.key)}  {_counts(c)}") for c in others[:_MOST_ROWS]]
    if rest := len(others[_MOST_ROWS:]):
        yield [f"… and {rest:,} more cases that differ"]
    yield [paint(note, YELLOW) for note in _notes(comparison)]


def _case(comparison: RunComparison, case: CaseDifference, paint: Paint) -> Iterator[str]:
    a, b = case.attempts
    yield paint(_name(comparison, case.key), BOLD) + paint(f"  {_counts(case)}")
    for side, attempt in zip((comparison.a, comparison.b), case.attempts, strict=True):
        for problem in case_text.attempt_problems(attempt, quoting=False)[:1]:
            yield paint(f"  {one_line(side.label, 60)}: {one_line(problem.message, 300)}")
    for problem in map(case_text.violation_problem, case.reasons[:1]):
        yield paint(f"  {one_line(comparison.b.label, 60)}: {one_line(problem.message, 300)}")
    yield from (f"    {paint.diff_line(line)}" for line in input_lines(b))
    if case.changes:
        yield paint(f"    ! changed: {case_text.changes_line(case.changes)}", YELLOW)
    for metric in case.metrics[:_MOST_ROWS]:
        text = f"  {one_line(metric.name, 80)} {case_text.metric_change(metric)}"
        yield paint(f"{text} (regressed)" if metric.regressed else text)
    diff = brief_diff(a.snapshot, b.snapshot, ROOM, case.changes)
    yield from (f"    {paint.diff_line(line)}" for line in diff_lines(diff))


def _counts(case: CaseDifference) -> str:
    return ", ".join(filter(None, [f"passed {case.before} → {case.after}", _why_worse(case)]))


def _why_worse(case: CaseDifference) -> str:
    if not case.declined:
        return "critical" if case.is_critical else "broke" if case.broke else ""
    return _METRIC if any(metric.regressed for metric in case.metrics) else _CHANCE


def _name(comparison: RunComparison, key: CaseKey) -> str:
    return one_line(str(key) if len(comparison.suites) > 1 else key.case_id, 120)


def _suites(comparison: RunComparison) -> dict[str, PassRate]:
    """Give the suites, unless the one that there is would repeat the overall rate."""
    return comparison.suites if len(comparison.suites) > 1 else {}


def _side_rows(comparison: RunComparison) -> list[list[str]]:
    sides = comparison.a, comparison.b
    rows = [
        ["Run", *(one_line(side.label, 60) for side in sides)],
        ["Passed", *(str(side.count) for side in sides)],
    ]
    if any(side.models for side in sides):
        rows.insert(1, ["Model", *(some_of(side.models, 3) for side in sides)])
    if any(side.crashed for side in sides):
        rows.append(["Crashed", *(f"{side.crashed:,} of {side.count.total:,}" for side in sides)])
    if any(side.cost for side in sides):
        rows.append(["Cost, one sample of each case", *(formats.money(s.cost) for s in sides)])
    if any(side.latency_ms >= formats.NOTICED_MS for side in sides):
        rows.append(["Latency a case", *(formats.duration(side.latency_ms) for side in sides)])
    return rows


def _notes(comparison: RunComparison) -> Iterator[str]:
    def named(keys: tuple[CaseKey, ...]) -> str:
        return f"{plural(len(keys), 'case')} ({some_of([_name(comparison, k) for k in keys])})"

    for side, errors in (comparison.a, "left out"), (comparison.b, "counted as failed"):
        label = one_line(side.label, 60)
        if side.errored:
            yield f"Errored in {label}, and {errors}: {named(side.errored)}"
        if side.unshared:
            yield f"Only in {label}, and left out: {named(side.unshared)}"
    if comparison.redefined:
        yield f"Other inputs or asserts in the two runs: {named(comparison.redefined)}"


def _sections(case: CaseDifference, room: int) -> list[Section]:
    a, b = case.attempts
    return diff_snapshots(a.snapshot, b.snapshot, room, case.changes)


def _side_json(side: Side) -> dict[str, Json]:
    return {
        "label": side.label,
        **asdict(side.count),
        "rate": side.count.rate,
        "models": list(side.models),
        "crashed": side.crashed,
        "cost": side.cost,
        "latency_ms": side.latency_ms,
        "errored": [key._asdict() for key in side.errored],
        "unshared": [key._asdict() for key in side.unshared],
    }
