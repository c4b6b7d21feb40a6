"""The list of runs with its trends, and the page of a run that is known only in outline."""

from collections import Counter
from typing import NamedTuple

from driftgate.commands.dashboard.case_pages import RANKS, case_rows, worst_first
from driftgate.commands.dashboard.frame import PageFrame
from driftgate.commands.dashboard.since import History, has_fallen
from driftgate.commands.dashboard.trends import trends
from driftgate.results.baselines import VersionInfo
from driftgate.results.history import CaseOutcome, PastRun
from driftgate.results.samples import CountPair
from driftgate.results.snapshot import CaseKey

_RUNS_ON_A_PAGE = 25
_CASES_ON_A_PAGE = 200
_MOST_FAILING = 8
_MOST_SERIES = 8
_WINDOWS = 50, 200, 2000


class _OutcomeChange(NamedTuple):
    key: CaseKey
    before: CaseOutcome | None
    after: CaseOutcome | None
    direction: str


def runs_page(frame: PageFrame, history: History, blessed: VersionInfo | None = None) -> str:
    """Render the first page. `blessed` is a version that was made after the latest run."""
    address, runs = frame.address, history.runs
    standing = history.standing()
    failing = [
        key
        for key in worst_first(standing)
        if standing[key].result.outcome in ("regressed", "errored")
    ]
    with_cases = [run for run in runs if run.outcomes.letters]
    # A selection of cases has another pass rate, cost and latency than the whole.
    whole = [run for run in with_cases if run.outline.whole_paths is not None] or with_cases
    window = address.number("last", _WINDOWS[0])
    # So have other suites.
    series: dict[str, list[PastRun]] = {}
    case_lists = {id(run.outcomes.positions): run.outcomes.positions for run in whole}
    names = {at: ", ".join(sorted({k.suite for k in keys})) for at, keys in case_lists.items()}
    for run in reversed(whole):
        series.setdefault(names[id(run.outcomes.positions)], []).insert(0, run)
    suites = address.get("suites") if address.get("suites") in series else next(iter(series), "")
    alike = series.get(suites, [])
    charted = alike[-window:]
    return frame.render(
        "runs.html",
        history=history,
        cases=len(standing),
        failing=len(failing),
        partly=sum(each.result.outcome == "partly" for each in standing.values()),
        rows=case_rows(history, failing[:_MOST_FAILING], standing),
        blessed=blessed,
        series=list(series)[:_MOST_SERIES],
        suites=suites,
        charted=charted,
        uncharted=len(with_cases) - len(whole),
        trends=trends(charted),
        window=window,
        windows=[size for at, size in enumerate(_WINDOWS) if not at or alike[_WINDOWS[at - 1] :]],
        page=address.page_of(runs[::-1], _RUNS_ON_A_PAGE),
        comparable=[run for run in with_cases if run.outline.verdict != "error"][::-1][:200],
        outlined=sum(not (run.is_kept or run.is_base) for run in runs),
        dropped=int(runs[-1].id) - len(runs) if runs and not runs[-1].is_base else 0,
    )


def outline_page(
    frame: PageFrame, before: PastRun | None, run: PastRun, *, is_comparison: bool = False
) -> str:
    """Set a run beside another, case by case. A case that passed in both is only counted."""
    old = before.outcomes.positions if before else {}
    differences = []
    for key in dict.fromkeys([*run.outcomes.positions, *old]):
        was, now = before.outcomes.of(key) if before else None, run.outcomes.of(key)
        if direction := _direction(was, now, is_first=before is None):
            differences.append(_OutcomeChange(key, was, now, direction))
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
    if was.count and now.count and {was.outcome, now.outcome} <= {"passed", "partly"}:
        # Neither blocked, so only the gate's test can tell them apart.
        if has_fallen(CountPair(was.count, now.count)):
            return "worse"
        if has_fallen(CountPair(now.count, was.count)):
            return "better"
    elif was.outcome != now.outcome:
        return "worse" if RANKS[now.outcome] < RANKS[was.outcome] else "better"
    return "" if was.outcome == now.outcome == "passed" else "same"
