"""Draws the samples of one case, again where one is lost, and gives the case its result."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from driftgate.compare.samples.cases import SampledCase
from driftgate.compare.similarity import Embed
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.parallel import run_jobs
from driftgate.core.values import content_id
from driftgate.gate.tries.case import CaseRunner, has_baseline, new_run_id, stop_if_due
from driftgate.gate.tries.masking import aligned_baseline
from driftgate.llm.gateway import Session
from driftgate.results.baselines import Baseline
from driftgate.results.codec import encode
from driftgate.results.run import Attempt, CaseResult, Sample
from driftgate.results.spending import total_cost
from driftgate.runner.runtime import PlannedCase

MOST_REDRAWS = 2
# A try's number is its sample's. A redraw's is this much higher, to be clear of all samples.
_REDRAW_OFFSET = 1000
_COMPARING = _REDRAW_OFFSET - 1
"""The try that the embedding calls of all the case's comparisons are filed under."""


def run_samples(
    runner: CaseRunner,
    case: PlannedCase,
    baseline: Baseline | None,
    level: float,
    earlier: CaseResult | None = None,
) -> CaseResult:
    """Sample a case. Those samples that `earlier` holds are compared again, and not drawn.

    Raises Stop when the run cannot go on.
    """
    run_id = earlier.run_id if earlier else new_run_id()
    drawer = _Drawer(runner, case, baseline, run_id)
    if earlier and earlier.sampling:
        if has_baseline(earlier, baseline):
            return replace(earlier, baseline=baseline)
        drawn = (*earlier.sampling.samples, *earlier.sampling.further)
        drawer.held = {each.number: replace(each, comparison=None) for each in drawn}
    comparing = runner.session(case, _COMPARING, sample=_COMPARING)
    embed = _remembering(runner.embedder(comparing))
    redactor, held = runner.host.redactor, baseline.snapshot if baseline else None
    sampled = SampledCase(case.definition, held, level, embed, redactor.aligned)
    verdict, attempt, comparison, sampling = sampled.decide(drawer.draw, drawer.foresee)
    stop_if_due(comparing, has_failed=verdict == "fail")
    # Samples that ran beside one that ended the case are paid for, and count for nothing else.
    counted = drawer.sessions_up_to(len(sampling.samples) + len(sampling.further))
    findings = tuple(finding for session in (*counted, comparing) for finding in session.findings)
    sessions = (*drawer.sessions_up_to(drawer.foreseen), comparing)
    spends = (*(session.spend for session in sessions), earlier.spend if earlier else 0.0)
    return CaseResult(
        case.key,
        case.location,
        run_id,
        "fail" if findings else verdict,
        (attempt,),
        aligned_baseline(baseline, attempt.snapshot, redactor),
        comparison,
        redactor.apply(findings),
        total_cost(spends),
        sampling=sampling,
    )


@dataclass
class _Drawer:
    """Runs a case's samples on demand, and keeps them."""

    runner: CaseRunner
    case: PlannedCase
    baseline: Baseline | None
    run_id: str
    held: dict[int, Sample] = field(default_factory=dict)
    sessions: dict[int, list[Session]] = field(default_factory=dict)
    """By the sample's number."""
    foreseen: int = 0

    def foresee(self, last: int) -> None:
        self.foreseen = max(last, self.foreseen)

    def sessions_up_to(self, last: int) -> list[Session]:
        return [each for number in range(1, last + 1) for each in self.sessions.get(number, ())]

    def draw(self, number: int) -> Sample:
        """Give a sample. Idle slots draw the next ones beside it, if they will be needed."""
        if number not in self.held:
            with self.runner.slots.borrow(self.foreseen - number) as borrowed:
                numbers = range(number, number + borrowed + 1)
                jobs = deque[Callable[[], Sample]](partial(self._draw, each) for each in numbers)
                self.held.update((each.number, each) for each in run_jobs(jobs, len(jobs)))
        return self.held[number]

    def _draw(self, number: int) -> Sample:
        for redraws in range(MOST_REDRAWS + 1):
            session = self.runner.session(self.case, number + redraws * _REDRAW_OFFSET, number)
            self.sessions.setdefault(number, []).append(session)
            attempt = self.runner.try_once(self.case, self.baseline, session, self.run_id)
            if not attempt.lost or session.findings:
                break
        if session.findings and number > (self.case.definition.samples or 0):
            attempt = replace(attempt, error=_unrecorded(session.findings[0].diagnostic))
        return Sample(number, attempt, answers_id=_id_of_passed_answers(number, attempt, session))


def _unrecorded(fault: Diagnostic) -> Diagnostic:
    message = "it passes far less often than its baseline, and the replay lacks the further samples"
    return replace(fault, message=f"{message} that would tell whether that is chance")


def _id_of_passed_answers(number: int, attempt: Attempt, session: Session) -> str | None:
    """Name a sample's answers if it passed on them before, so that a failure cannot be chance.

    A judge that is shown a changed output answers anew, and may fail it by chance. The other
    asserts may not.
    """
    is_beyond_chance = session.agent_passed_before and not _failed_only_by_grades(attempt, session)
    if not (session.passed_before or is_beyond_chance):
        return None
    own = (call for call in session.calls if not call.is_check)
    calls = sorted((call.request_hash, call.response_hash) for call in own)
    return content_id(encode((number, calls)))


def _failed_only_by_grades(attempt: Attempt, session: Session) -> bool:
    graded = {"llm_judge", "no_worse", "node_assertion"}
    if any(call.is_check and not call.judge for call in session.calls):
        graded.add("python")
    failed = attempt.failed_asserts
    return bool(failed) and all(result.type in graded for result in failed)


def _remembering(embed: Embed) -> Embed:
    """Embed each text once, though it is compared with many."""
    vectors: dict[str, Sequence[float]] = {}

    def remembered(model: str, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        if new := [text for text in dict.fromkeys(texts) if text not in vectors]:
            vectors.update(zip(new, embed(model, new), strict=True))
        return [vectors[text] for text in texts]

    return remembered
