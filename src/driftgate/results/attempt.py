"""One try of a case: what it did, how its asserts came out, and its part in a pass rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.results.block_run import BlockRun
from driftgate.results.changes import Comparison
from driftgate.results.codec import added
from driftgate.results.samples import Count, CountPair, Score
from driftgate.results.snapshot import Snapshot
from driftgate.results.spending import total_cost
from driftgate.results.transcript import Transcript

AssertStatus = Literal["passed", "failed", "error", "skipped"]
SampleFault = Literal[
    "errored", "critical", "never_passed", "broke_on_reuse", "crashed", "declined"
]
_CLEAN: tuple[AssertStatus, ...] = ("passed", "skipped")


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
