"""Past runs in outline: a few figures for each run, and a few bytes for each of its cases."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from driftgate.core.wording import clip
from driftgate.results.attempt import TryUsage
from driftgate.results.run import CaseResult, RunContext, RunResult, RunVerdict
from driftgate.results.samples import Count
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import total_cost

Outcome = Literal["regressed", "errored", "partly", "flaky", "known", "passed"]
"""Worst first. `partly`: some samples failed, and the case did not block."""

LETTERS: dict[Outcome, str] = {
    "regressed": "F",
    "errored": "E",
    "partly": "S",
    "flaky": "-",
    "known": "K",
    "passed": "P",
}
_OUTCOMES = {letter: outcome for outcome, letter in LETTERS.items()}
_MOST_REASONS = 100
_LONGEST_REASON = 200


@dataclass(frozen=True)
class CaseOutcome:
    outcome: Outcome
    count: Count | None = None
    """Of a sampled case."""
    reason: str = ""


@dataclass(frozen=True)
class Outcomes:
    """How each case of a run ended."""

    positions: Mapping[CaseKey, int]
    """Runs with the same cases share one."""
    letters: str
    counts: bytes = b""
    reasons: Mapping[int, str] = field(default_factory=dict)

    def of(self, key: CaseKey) -> CaseOutcome | None:
        if (position := self.positions.get(key)) is None:
            return None
        pair = self.counts[2 * position : 2 * position + 2]
        count = Count(*pair) if any(pair) else None
        return CaseOutcome(_OUTCOMES[self.letters[position]], count, self.reasons.get(position, ""))

    @property
    def rate(self) -> float | None:
        """The mean pass rate of the cases that could be checked. Each weighs the same."""
        errored, passed = LETTERS["errored"], LETTERS["passed"]
        if not (checked := len(self.letters) - self.letters.count(errored)):
            return None
        if not self.counts:
            return self.letters.count(passed) / checked
        kinds = Counter(zip(self.letters, self.counts[::2], self.counts[1::2], strict=True))
        rates = (
            cases * (passes / total if total else letter == passed)
            for (letter, passes, total), cases in kinds.items()
            if letter != errored
        )
        return sum(rates) / checked

    def tally(self) -> dict[Outcome, int]:
        """Count the cases by outcome, worst first."""
        counts = {outcome: self.letters.count(letter) for outcome, letter in LETTERS.items()}
        return {outcome: count for outcome, count in counts.items() if count}


def pack_counts(counts: Iterable[Count | None]) -> bytes:
    """Write two bytes for each case, which is enough for the 100 samples that one may have."""
    return bytes(n for count in counts for n in ((count.passed, count.total) if count else (0, 0)))


@dataclass(frozen=True)
class RunOutline:
    """A run without its cases."""

    executed_at: str
    verdict: RunVerdict | None
    """None for a base run, whose verdict is not stored."""
    context: RunContext
    case_cost: float | None
    """The mean, in USD. None when it is unknown."""
    case_latency_ms: float
    spent: float = 0.0
    """All that is known to have been paid, with judges and retries. A base run also counts
    reused calls, at what they cost when they were made."""
    suites: dict[str, str] = field(default_factory=dict)
    """The path of each."""
    whole_paths: tuple[str, ...] | None = None
    """The paths of which it ran every case. None when it ran a selection, or stopped."""
    problem: str = ""
    """What blocked or stopped it, other than a case."""


@dataclass(frozen=True)
class PastRun:
    """A run of this folder, or a base run."""

    id: str
    """Its number, or a base run's hash."""
    outline: RunOutline
    outcomes: Outcomes
    is_base: bool = False
    is_kept: bool = False
    """The whole run, with its outputs, can still be read."""


def checked_cases(run: RunResult) -> list[CaseResult]:
    """List the cases that trends count. One that errored says nothing of the agent."""
    return [case for case in run.cases if _outcome(case) != "errored"]


def trend_cost(run: RunResult) -> float | None:
    """Give what the counted tries of the checked cases cost, judges included.

    Reused calls count at their recorded cost, so that a trend follows the agent.
    """
    checked = checked_cases(run)
    if any(case.usage.cost is None for case in checked):
        return None
    cost = total_cost([run.total_cost, run.spending.saved if run.spending else 0.0])
    drawn = sum(len(case.sampling.drawn) if case.sampling else 1 for case in run.cases)
    return cost and cost * sum(case.count.total for case in checked) / drawn


def case_usage(run: RunResult) -> TryUsage:
    """Give the mean cost and latency of one try of a case."""
    usages = [case.usage for case in checked_cases(run) or run.cases]
    cost, cases = total_cost(each.cost for each in usages), max(len(usages), 1)
    return TryUsage(cost and cost / cases, round(sum(each.latency_ms for each in usages) / cases))


def outline_of(run: RunResult, whole_paths: tuple[str, ...] | None) -> RunOutline:
    usage = case_usage(run)
    spent = run.spending.spent if run.spending else None
    problems = (finding.diagnostic for finding in run.findings if finding.severity == "error")
    return RunOutline(
        run.executed_at,
        run.verdict,
        run.context,
        None if run.total_cost is None else usage.cost,
        usage.latency_ms,
        sum(case.spend or 0.0 for case in run.cases) if spent is None else spent,
        {suite.name: suite.path for suite in run.suites},
        None if run.verdict == "error" or run.context.shard else whole_paths,
        clip(str(next(problems, "")).partition("\n")[0], _LONGEST_REASON),
    )


def outcomes_of(run: RunResult) -> Outcomes:
    counts = [case.sampling.count if case.sampling else None for case in run.cases]
    failed = [position for position, case in enumerate(run.cases) if not case.first_try_passed]
    failed.sort(key=lambda position: run.cases[position].passed)
    return Outcomes(
        {case.key: position for position, case in enumerate(run.cases)},
        "".join(LETTERS[_outcome(case)] for case in run.cases),
        pack_counts(counts) if any(counts) else b"",
        {position: _reason(run.cases[position]) for position in failed[:_MOST_REASONS]},
    )


def _outcome(case: CaseResult) -> Outcome:
    if case.verdict == "fail":
        return "regressed" if case.regressed else "errored"
    if case.verdict == "known_failure":
        return "known"
    if case.sampling:
        return "partly" if case.count.failed else "passed"
    return "flaky" if case.flaky else "passed"


def _reason(case: CaseResult) -> str:
    attempt = case.attempts[0] if case.flaky else case.attempt
    reasons = [
        *([case.error.message] if case.error else []),
        *(f"{a.type}: {a.reason}" for a in attempt.asserts if a.status in ("failed", "error")),
        # Beside a failure, the name of the key would read as "nothing changed".
        *(violation.text.removeprefix("unchanged: ") for violation in case.changes.broken),
        *(finding.diagnostic.message for finding in case.findings),
    ]
    return clip(reasons[0], _LONGEST_REASON) if reasons else ""
