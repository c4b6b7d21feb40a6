"""A run and its cases, with their verdicts. Every report and store reads this one model."""

from dataclasses import dataclass
from typing import Literal

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.results.attempt import Attempt, Sampling, TryUsage, mean_usage
from driftgate.results.baselines import Baseline, BaseRun, LowRate, VersionInfo
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.changes import Comparison
from driftgate.results.codec import added
from driftgate.results.findings import Finding, FindingKind
from driftgate.results.proof import Proof
from driftgate.results.samples import Count, PassRate
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.results.spending import Spending, total_cost
from driftgate.results.transcript import Transcript

CaseVerdict = Literal["pass", "fail", "no_baseline", "known_failure"]
RunVerdict = Literal["pass", "fail", "error"]

EXIT_CODES: dict[RunVerdict, int] = {"pass": 0, "fail": 1, "error": 2}
LOW_RATE_FINDINGS: tuple[FindingKind, ...] = (
    "suite_declined",
    "tag_declined",
    "below_min_pass_rate",
    "no_sample_passed",
)


@dataclass(frozen=True)
class CaseResult:
    key: CaseKey
    location: Location
    run_id: str
    verdict: CaseVerdict
    attempts: tuple[Attempt, ...]
    """Every try, in order. The last one decides. Of a sampled case: the one sample to show, which
    is one that makes it block, or else a passing one if there is any."""
    baseline: Baseline | None = None
    """Its key differs from the case's when the case was renamed."""
    comparison: Comparison | None = None
    findings: tuple[Finding, ...] = ()
    """Replay faults."""
    spend: float | None = 0.0
    """USD over all tries, judges included."""
    fails_on_base: bool = False
    sampling: Sampling | None = added(None)
    """With `samples`. The verdict then says only whether the case blocks by itself."""
    cause: Cause | None = added(None)
    base_transcript: Transcript = added(())
    """The base run's calls, where there is a `cause`. Of several samples, one that passed."""
    base_passed: bool | None = added(None)
    """Whether those calls made the case pass."""
    description: str = added("")

    @property
    def attempt(self) -> Attempt:
        return self.attempts[-1]

    @property
    def changes(self) -> Comparison:
        """The comparison, or an empty one when nothing was compared."""
        return self.comparison or Comparison()

    @property
    def definition(self) -> Definition:
        return self.attempt.snapshot.definition

    @property
    def usage(self) -> TryUsage:
        """The cost and latency that the gate compares: of a sampled case, its samples' means."""
        tries = [each.attempt for each in self.sampling.samples] if self.sampling else []
        return mean_usage(tries or [self.attempt])

    @property
    def former_key(self) -> CaseKey:
        """The key that its baseline has: its own, unless it was renamed."""
        return self.baseline.key if self.baseline else self.key

    @property
    def passed(self) -> bool:
        return self.verdict in ("pass", "no_baseline")

    @property
    def flaky(self) -> bool:
        return self.passed and len(self.attempts) > 1

    @property
    def first_try_passed(self) -> bool:
        if self.sampling:
            return self.passed and self.sampling.samples[0].passed
        return self.passed and not self.flaky

    @property
    def count(self) -> Count:
        """Its samples, or else its first try."""
        return self.sampling.count if self.sampling else Count.of([self.first_try_passed])

    @property
    def passed_samples(self) -> frozenset[int]:
        """The numbers of the samples that passed. Without `samples`, the first try is sample 1."""
        if self.sampling:
            return frozenset(sample.number for sample in self.sampling.drawn if sample.passed)
        return frozenset([1] if self.first_try_passed else [])

    @property
    def failed_critically(self) -> bool:
        """Whether a critical assert failed. The try that it failed in is then the one shown."""
        return self.attempt.failed_critically

    @property
    def is_excusable(self) -> bool:
        """Whether it is under `known_failing`, and fails no more than that can excuse."""
        attempt = self.attempt
        is_fatal = attempt.errored or attempt.failed_critically or self.changes.error
        return self.definition.known_failing and bool(attempt.failed_asserts) and not is_fatal

    @property
    def can_be_approved(self) -> bool:
        """Whether a blessing can take it: as a baseline, or as a known failure."""
        return self.blessable or self.is_excusable

    @property
    def blessable(self) -> bool:
        """Whether it could be a baseline. Failed samples can, unless the case is critical."""
        if not (sampling := self.sampling):
            return self.attempt.blessable
        if sampling.under_floor or "errored" in sampling.faults or self.failed_critically:
            return False
        return not self.definition.critical or all(s.attempt.blessable for s in sampling.samples)

    @property
    def error(self) -> Diagnostic | None:
        return self.attempt.error or self.changes.error

    @property
    def can_be_accepted(self) -> bool:
        """Whether it fails only against its baseline, so that a person's yes would clear it."""
        return self.verdict == "fail" and self.can_be_approved

    @property
    def regressed(self) -> bool:
        """Whether it was checked and found worse. Any other failing case errored."""
        if self.sampling and self.sampling.faults:
            return self.sampling.faults != ("errored",)
        if self.sampling:
            return bool(self.changes.broken)
        return self.verdict == "fail" and bool(self.attempt.failed_asserts or self.changes.broken)


@dataclass(frozen=True)
class PairedTest:
    """First tries against the base run's, by McNemar's test."""

    newly_failed: int
    newly_passed: int
    p_value: float
    declined: bool


@dataclass(frozen=True)
class SuiteResult:
    name: str
    path: str
    total: int
    first_try_passed: int
    interval: tuple[float, float]
    """The 95% Wilson interval of the first-try pass rate."""
    paired: PairedTest | None = None
    rate: PassRate | None = added(None)
    """With `samples`, in place of `paired`."""


@dataclass(frozen=True)
class Shard:
    index: int
    """From 1."""
    count: int

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


@dataclass(frozen=True)
class RunContext:
    """Where a run happened."""

    commit: str | None = None
    branch: str | None = None
    uncommitted: tuple[str, ...] = ()
    """The first few files that differ from the commit."""
    pr: int | None = None
    pr_head: str | None = None
    gate: str = "default"
    attempt: int = 1
    shard: Shard | None = None
    working_directory: str = "."
    """Relative to the repository's root."""


@dataclass(frozen=True)
class Commands:
    """What to type next. Each is complete; `--case ID` may follow `reproduce`."""

    download: str | None = None
    reproduce: str | None = None
    accept: str | None = None
    """In a shell."""
    accept_comment: str | None = None
    """As a pull request comment."""
    bisect: str | None = added(None)


@dataclass(frozen=True)
class RunResult:
    """A run with its verdict. It has no cases when it stopped before any could run."""

    verdict: RunVerdict
    executed_at: str
    context: RunContext = RunContext()
    cases: tuple[CaseResult, ...] = ()
    suites: tuple[SuiteResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Those of the run; each case has its own."""
    removed: tuple[CaseKey, ...] = ()
    """Cases within the run's paths that the base has, or has a baseline for, and that are gone."""
    versions: tuple[VersionInfo, ...] = ()
    """The versions that baselines came from, newest first."""
    base_commit: str | None = None
    trend: tuple[BaseRun, ...] = ()
    commands: Commands = Commands()
    causes: tuple[CauseGroup, ...] = added(())
    """Largest first."""
    spending: Spending | None = added(None)
    proof: Proof | None = added(None)
    overrides: tuple[str, ...] = added(())
    """The flags by which it did not run as its suites say. Its results can then be no baselines."""

    def count(self, verdict: CaseVerdict) -> int:
        return sum(case.verdict == verdict for case in self.cases)

    @property
    def can_be_accepted(self) -> bool:
        """Whether a person's yes would clear a failure or a warning."""
        return bool(self.acceptable_keys) or any(
            f.kind in ("gate_weakened", "missing_baseline") for f in self.findings
        )

    @property
    def acceptable_keys(self) -> list[CaseKey]:
        """The cases whose results a person's yes would take, to clear a failure or keep a gain.

        That is all the cases of a suite or a tag whose pass rate moved: to take only those that
        moved would keep their luck. A suspect that was not followed up goes with its red run.
        """
        moved = self.cases_of(*LOW_RATE_FINDINGS, "suite_improved")
        if self.verdict == "fail":
            moved |= {c.key for c in self.cases if c.sampling and c.sampling.is_unresolved}
        return [
            case.key
            for case in self.cases
            if case.can_be_accepted or (case.sampling and case.key in moved and case.blessable)
        ]

    @property
    def blocked_keys(self) -> set[CaseKey]:
        """The cases that block, by themselves or through the pass rate of their suite."""
        suites = {key.suite for key in self.cases_of(*LOW_RATE_FINDINGS)}
        return {
            case.key
            for case in self.cases
            if case.verdict == "fail" or (case.sampling and case.key.suite in suites)
        }

    @property
    def model_swaps(self) -> list[str]:
        """The `--model` flags among its `overrides`."""
        return [flag for flag in self.overrides if flag.startswith("--model")]

    @property
    def regressed_cases(self) -> dict[CaseKey, CaseResult]:
        """The cases that block and do worse than their baselines, through no outage."""
        blocked = self.blocked_keys
        return {
            case.key: case
            for case in self.cases
            if case.key in blocked
            and case.baseline
            and not (case.attempt.lost or case.findings or case.fails_on_base)
            and (case.verdict == "fail" or (case.sampling and case.sampling.change < 0))
        }

    @property
    def low_rates(self) -> tuple[LowRate, ...]:
        """The sampled suites and tags whose pass rates block."""
        found = (
            LowRate(
                each.cases[0].suite, str(each.details["tag"]) if "tag" in each.details else None
            )
            for each in self.findings
            if each.kind in LOW_RATE_FINDINGS and each.cases
        )
        return tuple(dict.fromkeys(found))

    def cases_of(self, *kinds: FindingKind) -> set[CaseKey]:
        return {key for each in self.findings if each.kind in kinds for key in each.cases}

    @property
    def total_cost(self) -> float | None:
        """The money spent, in USD. None when any case's is unknown."""
        return total_cost(case.spend for case in self.cases)
