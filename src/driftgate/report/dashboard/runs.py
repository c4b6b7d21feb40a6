"""The list of runs with its trends, and the page of a run that is known only in outline."""

from collections import Counter
from typing import NamedTuple

from driftgate.report.dashboard.cases import RANKS, case_rows, worst_first
from driftgate.report.dashboard.frame import Frame
from driftgate.report.dashboard.history import History
from driftgate.report.dashboard.trends import trends
from driftgate.results.history import CaseOutcome, PastRun
from driftgate.results.snapshot import CaseKey

_RUNS_ON_A_PAGE = 25
_CASES_ON_A_PAGE = 200
_MOST_FAILING = 8
_WINDOWS = 50, 200, 2000


class Difference(NamedTuple):
    key: CaseKey
    before: CaseOutcome | None
    after: CaseOutcome | None
    direction: str


def runs_page(frame: Frame, history: History) -> str:
    address, runs = frame.address, history.runs
    standing = history.standing()
    failing = [
        key
        for key in worst_first(standing)
        if standing[key].result.outcome in ("regressed", "errored")
    ]
    with_cases = [run for run in runs if run.outline.count.total]
    # A selection of cases has another pass rate, cost and latency than the whole.
    whole = [run for run in with_cases if run.outline.whole_paths is not None] or with_cases
    window = address.number("last", _WINDOWS[0])
    charted = whole[-window:]
    return frame.render(
        "runs.html",
        history=history,
        cases=len(standing),
        failing=len(failing),
        partly=sum(moment.result.outcome == "partly" for moment in standing.values()),
        rows=case_rows(history, failing[:_MOST_FAILING], standing),
        charted=charted,
        uncharted=len(with_cases) - len(whole),
        trends=trends(charted) if charted else [],
        window=window,
        windows=[size for at, size in enumerate(_WINDOWS) if not at or whole[_WINDOWS[at - 1] :]],
        page=address.page_of(runs[::-1], _RUNS_ON_A_PAGE),
        comparable=[run for run in with_cases if run.outline.verdict != "error"][::-1][:200],
        outlined=sum(not (run.is_kept or run.is_base) for run in runs),
        dropped=int(runs[-1].id) - len(runs) if runs and not runs[-1].is_base else 0,
    )


def outline_page(
    frame: Frame, before: PastRun | None, run: PastRun, *, is_comparison: bool = False
) -> str:
    """Set a run beside another, case by case. A case that passed in both is only counted."""
    old = before.outcomes.positions if before else {}
    differences = []
    for key in dict.fromkeys([*run.outcomes.positions, *old]):
        was, now = before.outcomes.of(key) if before else None, run.outcomes.of(key)
        if direction := _direction(was, now, is_first=before is None):
            differences.append(Difference(key, was, now, direction))
    order = ["worse", "better", "same", "added", "missing"]
    differences.sort(key=lambda each: order.index(each.direction))
    return frame.render(
        "outline.html",
        run=run,
        before=before,
        is_comparison=is_comparison,
        counts=Counter(each.direction for each in differences),
        page=frame.address.page_of(differences, _CASES_ON_A_PAGE),
    )


def _direction(was: CaseOutcome | None, now: CaseOutcome | None, *, is_first: bool) -> str:
    if now is None:
        return "missing"
    if was is None:
        return "" if is_first and now.outcome == "passed" else "added"
    old, new = ((RANKS[e.outcome], e.count.rate if e.count else 1.0) for e in (was, now))
    if old == new:
        return "" if now.outcome == "passed" else "same"
    return "worse" if new < old else "better"
