"""The rule for one case: from its tries so far, which to draw next, or else its verdict.

All of this is pure. A case is a value, and `after` gives the case with one more try. The rule for
a case with `samples` is in `sampled_case.py`.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple, Self

from driftgate.compare.cases import verdict_of
from driftgate.core.copying import replace
from driftgate.core.diagnostics import Location
from driftgate.results.attempt import Sample
from driftgate.results.baselines import Baseline
from driftgate.results.findings import Finding
from driftgate.results.run import CaseResult, CaseVerdict
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.results.spending import total_cost

RETRIES_FOR_UNCHANGED = 2
MOST_REDRAWS = 2
TRY_STRIDE = 1000
"""A sample's first try has the sample's number, and each later one is this much higher."""


class Draw(NamedTuple):
    """A try to make."""

    number: int
    """The sample's number, from 1. In a case without `samples`, the try's."""
    redraws: int = 0
    """How often this sample has been lost, and drawn again."""
    repeats: int = 0
    """Above 0, the sample is run once more on the answers that it had."""

    @property
    def try_number(self) -> int:
        """The number that its calls are recorded under."""
        again = MOST_REDRAWS + self.repeats if self.repeats else self.redraws
        return self.number + TRY_STRIDE * again


class Drawn(NamedTuple):
    """A try that was made, and compared with the baseline."""

    sample: Sample
    findings: tuple[Finding, ...] = ()
    spend: float | None = 0.0
    is_live: bool = True
    """A model or a service gave it a new answer."""


@dataclass(frozen=True)
class CaseSoFar:
    """A case with the tries that it has had."""

    key: CaseKey
    location: Location
    definition: Definition
    run_id: str
    """Unique in the run, which `key` is not for blocks of a script that share a name."""
    baseline: Baseline | None = None
    _: KW_ONLY
    tries: tuple[Sample, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Replay faults."""
    spend: float | None = 0.0
    is_live: bool = True
    """Whether the latest try got a new answer from a model or a service."""

    def _with(self, tries: tuple[Sample, ...], drawn: Drawn) -> Self:
        findings, spend = (*self.findings, *drawn.findings), total_cost((self.spend, drawn.spend))
        return replace(self, tries=tries, findings=findings, spend=spend, is_live=drawn.is_live)


@dataclass(frozen=True)
class SingleCase(CaseSoFar):
    """A case without `samples`. It passes with its first try that does."""

    most_tries: int = 1

    @property
    def wanted(self) -> tuple[Draw, ...]:
        """The tries to make next. Once there are none, `result` is final."""
        if self.tries:
            is_final = self.findings or self.tries[-1].attempt.failed_critically
            if is_final or self._verdict != "fail" or len(self.tries) >= self.most_tries:
                return ()
        return (Draw(len(self.tries) + 1),)

    def after(self, draw: Draw, drawn: Drawn) -> "SingleCase":
        case = self._with((*self.tries, drawn.sample), drawn)
        # A model words its answers anew each time, so one that differs proves little.
        if draw.number == 1 and drawn.is_live and _fails_only_unchanged(drawn.sample):
            return replace(case, most_tries=max(self.most_tries, 1 + RETRIES_FOR_UNCHANGED))
        return case

    @cached_property
    def result(self) -> CaseResult:
        return CaseResult(
            self.key,
            self.location,
            self.run_id,
            self._verdict,
            tuple(each.attempt for each in self.tries),
            self.baseline,
            self.tries[-1].comparison,
            self.findings,
            self.spend,
        )

    @property
    def _verdict(self) -> CaseVerdict:
        return verdict_of(self.tries[-1].attempt, self.tries[-1].comparison)


def _fails_only_unchanged(sample: Sample) -> bool:
    comparison = sample.comparison
    if not (sample.attempt.passed and comparison) or comparison.error:
        return False
    return {each.limit for each in comparison.broken} == {"unchanged"}
