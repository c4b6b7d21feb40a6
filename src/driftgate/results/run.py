"""The one result model: suites and scripts produce it, and every surface renders it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.results.baselines import Baseline, BaseRun, LowRate, VersionInfo
from driftgate.results.block_run import BlockRun
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.changes import Comparison
from driftgate.results.codec import added
from driftgate.results.findings import Finding, FindingKind
from driftgate.results.proof import Proof
from driftgate.results.samples import Count, CountPair, PassRate, Score
from driftgate.results.snapshot import CaseKey, Definition, Snapshot
from driftgate.results.spending import Spending, total_cost
from driftgate.results.transcript import Transcript

AssertStatus = Literal["passed", "failed", "error", "skipped"]
CaseVerdict = Literal["pass", "fail", "no_baseline", "known_failure"]
RunVerdict = Literal["pass", "fail", "error"]
SampleFault = Literal[
    "errored", "critical", "never_passed", "broke_on_reuse", "crashed", "declined"
]

EXIT_CODES: dict[RunVerdict, int] = {"pass": 0, "fail": 1, "error": 2}
_CLEAN: tuple[AssertStatus, ...] = ("passed", "skipped")
LOW_RATE_FINDINGS: tuple[FindingKind, ...] = (
    "suite_declined",
    "tag_declined",
    "below_min_pass_rate",
    "no_sample_passed",
)


@dataclass(frozen=True)
class AssertResult:
    index: int | None
    """Position in the case's `asserts`. None for a workflow's node assertion."""
    type: str
    status: AssertStatus
    reason: str
    location: Location | None = None
    turn: int | None = added(None)
    """In a conversation: the turn that it looked at, from 1."""
    score: float | None = added(None)
    """What a Python check returned, if that was a number."""
    critical: bool = added(False)
    """If it failed, the case fails, in whichever sample or try, and cannot be accepted."""
    bad_output: bool = added(False)
    """The agent's output left nothing to check: it was empty, or not the JSON that was needed."""
    brief: str = added("")
    """The reason without its quotation of the whole output, if it has one."""

    @property
    def is_relative(self) -> bool:
        """Whether it compares with the baseline, so that a new baseline clears its failure."""
        return self.type in ("no_worse", "model_calls") and not self.critical


@dataclass(frozen=True)
class Attempt:
    """One try of a case, before any comparison."""

    snapshot: Snapshot
    asserts: tuple[AssertResult, ...] = ()
    error: Diagnostic | None = None
    """Why the workflow or block did not complete."""
    log: str = ""
    """What user code printed, up to a cap."""
    warnings: tuple[Diagnostic, ...] = ()
    """What went wrong without failing the case, such as a budget whose policy is `warn`."""
    lost: bool = added(False)
    """It errored through an outage or an unclear judge, which says nothing of the agent."""
    conversation: tuple[dict[str, Json], ...] = added(())
    """The messages so far, each with a `role` and a `content`."""
    transcript: Transcript = added(())
    block: BlockRun | None = added(None)
    """Of a script's block, under `driftgate evaluate`."""
    offered_tools: tuple[str, ...] = added(())
    """Under `unchanged: [actions]`: the tools that the agent offered to its models."""
    hosts: tuple[str, ...] = added(())
    """Those that the agent reached, apart from its models'."""
    crash: str | None = added(None)
    """The kind of its `error`, such as the name of the exception that the agent raised."""

    @property
    def failed_asserts(self) -> tuple[AssertResult, ...]:
        return tuple(result for result in self.asserts if result.status == "failed")

    @property
    def failed_critically(self) -> bool:
        return any(each.critical and each.status == "failed" for each in self.asserts)

    @property
    def is_incomplete(self) -> bool:
        """Whether its agent or its simulated user failed, which leaves nothing to compare."""
        return self.error is not None or any(each.type == "user" for each in self.asserts)

    @property
    def errored(self) -> bool:
        return self.error is not None or any(result.status == "error" for result in self.asserts)

    @property
    def passed(self) -> bool:
        """Whether it completed and failed no assert."""
        return self.error is None and all(each.status in _CLEAN for each in self.asserts)

    @property
    def blessable(self) -> bool:
        """Whether it could be a baseline. Some checks object only to the one that it has now."""
        return not self.errored and all(each.is_relative for each in self.failed_asserts)


class TryUsage(NamedTuple):
    """What one try takes."""

    cost: float | None
    latency_ms: int


def mean_usage(attempts: Sequence[Attempt]) -> TryUsage:
    """Average the tries that completed, if any did. A crash is quick and cheap, and no gain."""
    counted = [each.snapshot for each in [a for a in attempts if not a.error] or attempts]
    cost = total_cost(each.cost for each in counted)
    latency_ms = round(sum(each.latency_ms for each in counted) / len(counted))
    return TryUsage(cost and round(cost / len(counted), 10), latency_ms)


@dataclass(frozen=True)
class Sample:
    """One of the tries that make up a case's pass rate."""

    number: int
    """From 1."""
    attempt: Attempt
    comparison: Comparison | None = None
    """With the baseline's passing sample that it is most like. Cost and latency are not in it."""
    answers_id: str | None = None
    """Names the model's answers to it, if they were all reused and had made it pass before."""
    redraws: int = added(0)
    """How often it was lost, and drawn again."""
    repeats: int = added(0)
    """How often it was run again on the same answers, to see whether it fails by chance."""
    is_only_reworded: bool = added(False)
    """It fails a check of its wording, but did what one of the baseline's samples did."""

    @property
    def acts_alike(self) -> bool:
        return self.passed or self.is_only_reworded

    @property
    def crash(self) -> str | None:
        """The kind of crash that failed it, if one did."""
        attempt = self.attempt
        return attempt.crash or "an error" if attempt.error and not attempt.lost else None

    @property
    def passed(self) -> bool:
        comparison = self.comparison
        return self.attempt.passed and not (comparison and (comparison.broken or comparison.error))


@dataclass(frozen=True)
class Sampling:
    """The samples of one case, and what they show."""

    samples: tuple[Sample, ...]
    further: tuple[Sample, ...] = ()
    """Drawn because the case was a suspect. They count for this case's own test only."""
    baseline: Count | None = None
    """None without a baseline."""
    faults: tuple[SampleFault, ...] = ()
    """Why the case blocks by itself. A broken cost or latency limit is in its comparison."""
    broken_on_reuse: tuple[int, ...] = ()
    """The samples that passed before, and fail on the same answers."""
    shown: int = 1
    """The number of the sample that is the case's `attempt`."""
    scores: tuple[Score, ...] = ()
    matching_skipped: bool = False
    """The baseline has under two passing samples for `min_similarity` or `unchanged` to match."""
    under_floor: bool = False
    """Its suite is under `min_pass_rate`, or has no passing sample, so it cannot be blessed."""
    undrawn: int = added(0)
    """The planned samples that it did not get, as the run stopped early."""
    new_crashes: tuple[str, ...] = added(())
    """The kinds of crash among its samples that no baseline of its suite has."""
    breaks_needed: int | None = added(None)
    """It passed every sample of its baseline, and now none, further ones included. That blocks
    when so many cases of the run do the same."""
    is_unresolved: bool = added(False)
    """It is a suspect, but got no further samples, as the run's verdict was certain."""
    acts: CountPair | None = added(None)
    """The counts by what the agent did alone, if its wording is checked too."""

    @property
    def planned(self) -> int:
        return len(self.samples) + self.undrawn

    @property
    def drawn(self) -> tuple[Sample, ...]:
        return self.samples + self.further

    @property
    def count(self) -> Count:
        return Count.of(sample.passed for sample in self.samples)

    @property
    def further_count(self) -> Count:
        return Count.of(sample.passed for sample in self.further)

    @property
    def change(self) -> float:
        """Its pass rate minus the baseline's, or 0 without one."""
        return self.count.rate - self.baseline.rate if self.baseline else 0.0

    def example(self, *, passed: bool) -> Sample | None:
        """Return the first sample that passed, or the first that failed."""
        return next((s for s in self.drawn if s.passed == passed), None)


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
