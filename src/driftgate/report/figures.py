"""The figures of a whole run, in plain words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from driftgate.report import formats, rates
from driftgate.report.formats import money, one_line, percent, plural, short_commit
from driftgate.results.baselines import VersionInfo
from driftgate.results.run import CaseResult, PairedTest, RunContext, RunResult, SuiteResult
from driftgate.results.spending import Spending, total_cost

MADE_AS = {
    "bless": "blessed",
    "first": "saved as a first baseline",
    "accept": "accepted",
    "restore": "restored",
}
_MOST_VERSIONS = 3
_MOST_REASONS = 3
_MOST_SCORES = 6


class Figure(NamedTuple):
    label: str
    value: str
    detail: str = ""

    def __str__(self) -> str:
        return _phrases(self.value, self.detail)


def tiles(run: RunResult) -> list[Figure]:
    """List the calls, the cost, the latency and the scores. What says nothing is left out."""
    scores = (
        Figure("Score", rates.score_figure(score), f"the mean of {one_line(score.name, 80)}")
        for score in rates.mean_scores(run.cases)[:_MOST_SCORES]
    )
    return list(filter(None, [calls(run), not_reused(run), cost(run), latency(run.cases), *scores]))


def run_figures(run: RunResult, *, most_suites: int) -> list[tuple[str, str]]:
    """List a run's figures, each as a label and a text. One that says nothing is left out."""
    found = []
    suites = sorted(unsteady_suites(run), key=lambda suite: suite.first_try_passed / suite.total)
    for suite in suites[:most_suites]:
        prefix = f"{one_line(suite.name, 80)}: " if run.suites[1:] else ""
        paired = paired_test(suite.paired)
        found.append(("Pass rate", prefix + pass_rate(suite) + (f". {paired}" if paired else "")))
    if rest := len(suites[most_suites:]):
        found.append(("Pass rate", f"{plural(rest, 'more suite')}, none of them lower"))
    if run.cases:
        found += ((tile.label, str(tile)) for tile in tiles(run))
        found += (("Baseline", text) for text in baselines(run))
    found.append(("Run", where(run)))
    return [(label, text) for label, text in found if text]


def unsteady_suites(run: RunResult) -> list[SuiteResult]:
    """List the suites without `samples` that have flaky or known failing cases, or declined."""
    names = {case.key.suite for case in run.cases if case.flaky or case.verdict == "known_failure"}
    return [
        suite
        for suite in run.suites
        if suite.total
        and not suite.rate
        and (suite.name in names or (suite.paired and suite.paired.declined))
    ]


def pass_rate(suite: SuiteResult) -> str:
    low, high = map(percent, suite.interval)
    return (
        f"{percent(suite.first_try_passed / suite.total)} on the first try "
        f"({suite.first_try_passed:,} of {suite.total:,}; 95% interval {low} to {high})"
    )


def paired_test(test: PairedTest | None) -> str:
    """Say how many first tries turned since the base run, and whether that is a decline."""
    if test is None or not (test.newly_failed or test.newly_passed):
        return ""
    counts = f"{plural(test.newly_failed, 'case')} newly failed, {test.newly_passed:,} newly passed"
    if test.newly_failed <= test.newly_passed:
        return f"{counts}; no overall decline"
    conclusion = (
        "unlikely to be chance" if test.declined else "not enough to show an overall decline"
    )
    chance = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.2g}"
    return f"{counts}; {conclusion} ({chance})"


def calls(run: RunResult) -> Figure | None:
    spending = run.spending or Spending()
    replayed = f"{spending.replayed:,} replayed" if spending.replayed else ""
    if not (spending.made or spending.reused):
        return Figure("Calls", replayed) if replayed else None
    return Figure(
        "Calls", f"{spending.made:,} made", _phrases(f"{spending.reused:,} reused", replayed)
    )


def not_reused(run: RunResult) -> Figure | None:
    """Say why calls went to the model although the run reuses answers."""
    reasons = run.spending.not_reused if run.spending else ()
    said = [f"{plural(count, 'call')}: {one_line(why, 200)}" for why, count in reasons]
    if rest := sum(count for _, count in reasons[_MOST_REASONS:]):
        said[_MOST_REASONS:] = [f"{rest:,} more for other reasons"]
    return Figure("Not reused", "", "; ".join(said)) if said else None


def cost(run: RunResult) -> Figure | None:
    """Say what the run spent and saved. Nothing is said when no model call was seen."""
    # A sampled case's change is of its mean, and what was spent is of all its samples.
    deltas = [(delta := c.changes.cost_delta) and delta * c.count.total for c in run.cases]
    change = ""
    if round(sum(delta or 0 for delta in deltas), 6):
        change = _against(deltas, lambda known: formats.money_change(sum(known)))
    if (spending := run.spending) and calls(run):
        saved = f"{formats.total_money(spending.saved)} saved" if spending.saved else ""
        if spending.spent is None:
            return Figure("Cost", "unknown", _phrases("since a call has no known price", saved))
        return Figure("Cost", f"{formats.total_money(spending.spent)} spent", saved or change)
    if not (known := total_cost(case.spend or 0.0 for case in run.cases)):
        return None
    # An agent whose calls were not seen may still have had a judge, whose cost is known.
    if unknown := sum(c.spend is None or c.usage.cost is None for c in run.cases):
        return Figure("Cost", f"at least {money(known)}", f"unknown for {plural(unknown, 'case')}")
    return Figure("Cost", money(known), change)


def latency(cases: Sequence[CaseResult]) -> Figure | None:
    mean = sum(case.usage.latency_ms for case in cases) / max(len(cases), 1)
    if mean < formats.NOTICED_MS:
        return None
    deltas = [case.changes.latency_delta_ms for case in cases]
    change = ""
    if abs(sum(delta or 0 for delta in deltas)) >= formats.NOTICED_MS * len(cases):
        change = _against(deltas, lambda known: formats.duration_change(sum(known) / len(known)))
    return Figure("Latency", f"{formats.duration(mean)} a case", change)


def _against(deltas: Sequence[float | None], write: Callable[[list[float]], str]) -> str:
    known = [delta for delta in deltas if delta is not None]
    scope = f" over {plural(len(known), 'case')}" if len(known) < len(deltas) else ""
    return f"{write(known)} against the baseline{scope}"


def baselines(run: RunResult) -> list[str]:
    """Describe the versions that the run's baselines came from, one a line."""
    lines = [f"{info.short_id}, {origin(info)}" for info in run.versions[:_MOST_VERSIONS]]
    if older := [info.short_id for info in run.versions[_MOST_VERSIONS:]]:
        lines.append(f"and {plural(len(older), 'older version')}: {formats.some_of(older)}")
    return lines or ["none yet"]


def origin(info: VersionInfo) -> str:
    """Say who made a version, when, where and why."""
    blessing = info.blessing
    text = f"{MADE_AS[blessing.kind]} by {blessing.author} on {formats.moment(blessing.created_at)}"
    if place := version_place(info):
        text += f" ({place})"
    return f"{text}: “{one_line(blessing.reason, 200)}”" if blessing.reason else text


def version_place(info: VersionInfo) -> str:
    return _phrases(
        _place(info.blessing.pr, info.blessing.branch, info.blessing.commit),
        info.merged_as and f"merged as {short_commit(info.merged_as)}",
        "this machine only" if info.local else None,
    )


def where(run: RunResult) -> str:
    """Name the run's branch or pull request, its commit, its base, and what it overrides."""
    base = run.base_commit if run.base_commit != run.context.commit else None
    flags = run.overrides and f"under {one_line(' '.join(run.overrides), 200)}"
    return _phrases(
        run_place(run.context), base and f"base commit {short_commit(base)}", flags or None
    )


def run_place(context: RunContext) -> str:
    return _phrases(
        _place(context.pr, context.branch, context.pr_head or context.commit),
        "uncommitted changes" if context.uncommitted else None,
        f"shard {context.shard}" if context.shard else None,
    )


def _place(pr: int | None, branch: str | None, commit: str | None) -> str:
    return _phrases(f"PR {pr}" if pr else branch, commit and f"commit {short_commit(commit)}")


def _phrases(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))
