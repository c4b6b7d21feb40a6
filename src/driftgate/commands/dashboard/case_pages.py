"""The list of cases, and the history of one."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby, islice
from typing import NamedTuple

from driftgate.commands.dashboard.frame import PageFrame
from driftgate.commands.dashboard.since import CaseRun, History, Stretch, last_break
from driftgate.commands.dashboard.version_pages import CaseBaselines, change_view
from driftgate.report import case_text
from driftgate.report.diff.snapshots import Section, diff_snapshots
from driftgate.report.html import anchor
from driftgate.results.history import LETTERS, PastRun
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import CaseKey

RANKS = {outcome: rank for rank, outcome in enumerate(LETTERS)}
_CASES_ON_A_PAGE = 50
_ROWS_ON_A_PAGE = 30
_RUNS_IN_A_ROW = 20
_RUNS_IN_A_STRIP = 100
_ROOM = 6000


class CaseRow(NamedTuple):
    key: CaseKey
    latest: CaseRun
    since: Stretch
    recent: list[CaseRun]
    """Oldest first."""


def worst_first(standing: Mapping[CaseKey, CaseRun]) -> list[CaseKey]:
    return sorted(standing, key=lambda key: RANKS[standing[key].result.outcome])


def case_rows(
    history: History, keys: Iterable[CaseKey], standing: Mapping[CaseKey, CaseRun]
) -> list[CaseRow]:
    return [
        CaseRow(
            key, standing[key], history.stretches(key)[0], _recent(history, key, _RUNS_IN_A_ROW)
        )
        for key in keys
    ]


def cases_page(frame: PageFrame, history: History) -> str:
    address, standing = frame.address, history.standing()
    phrase, suite, show = address.get("q").strip().casefold(), *map(address.get, ("suite", "show"))
    found = [
        key
        for key in worst_first(standing)
        if phrase in str(key).casefold() and suite in ("", key.suite)
    ]
    counts = Counter(standing[key].result.outcome for key in found)
    shown = [key for key in found if show in ("", standing[key].result.outcome)]
    page = address.page_of(shown, _CASES_ON_A_PAGE)
    return frame.render(
        "cases.html",
        has_cases=bool(standing),
        suites=sorted({key.suite for key in standing}),
        counts=counts,
        page=page,
        rows=case_rows(history, page.items, standing),
    )


def case_page(
    frame: PageFrame,
    key: CaseKey,
    history: History,
    read_case: Callable[[PastRun], CaseResult | None],
    baselines: CaseBaselines | None,
) -> str:
    """Render a case's history. `read_case` gives its whole result in a run that is kept."""
    moments = list(history.results_of(key))
    groups = groupby(moments, lambda moment: (moment.result.outcome, moment.result.count))
    alike = [list(group) for _, group in groups]
    changes = baselines.changes if baselines else []
    stretches = history.stretches(key)
    onset = last_break(stretches)
    failures = (e.run for e in onset.results if e.result.outcome != "passed") if onset else ()
    diffed = next((run for run in failures if run.is_kept), None)
    result = read_case(diffed) if diffed else None
    return frame.render(
        "case.html",
        key=key,
        anchor=anchor(key),
        moments=moments,
        strip=_recent(history, key, _RUNS_IN_A_STRIP),
        is_removed=bool(moments) and key not in history.standing(),
        since=next(iter(stretches), None),
        onset=onset,
        breaks=[each for each in stretches if each.has_blocked],
        diffed=diffed,
        result=result,
        sections=_sections(result) if result else [],
        page=frame.address.page_of(alike, _ROWS_ON_A_PAGE),
        baselines=baselines,
        views=[change_view(change, _ROOM // 2) for change in changes],
    )


def _recent(history: History, key: CaseKey, count: int) -> list[CaseRun]:
    return list(islice(history.results_of(key), count))[::-1]


def _sections(case: CaseResult) -> list[Section]:
    now = case_text.shown_try(case).attempt.snapshot
    before = case_text.baseline_snapshot(case) or now
    return diff_snapshots(before, now, _ROOM, case_text.changed_facts(case))
