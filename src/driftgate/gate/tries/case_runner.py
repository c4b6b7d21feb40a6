"""Makes one try of a case, and compares it with the baseline."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from driftgate.compare.cases import compare, with_excuses
from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.compare.similarity import Embed, Unscorable
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.parallel import Stop
from driftgate.core.values import content_id
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.case_rules import TRY_STRIDE, Draw, Drawn, SingleCase
from driftgate.gate.tries.masking import aligned_baseline, with_secrets_masked
from driftgate.gate.tries.sampled_case import Case, SampledCase
from driftgate.llm.gateway import Gateway, Session
from driftgate.llm.turns import LLMError
from driftgate.results.attempt import Attempt, Sample
from driftgate.results.changes import Comparison
from driftgate.results.codec import encode
from driftgate.results.run import CaseResult
from driftgate.results.snapshot import CaseKey, Snapshot
from driftgate.results.spending import total_cost
from driftgate.runner.runtime import PlannedCase, Runtime
from driftgate.runner.workers.pool import WorkerPool

_EMBEDDINGS_TRY = TRY_STRIDE - 1
"""The try that the embedding calls for all of a case's samples are recorded under."""


@dataclass
class _Embedder:
    """Gets the vectors for `text_similarity: embedding`, of each text once."""

    session: Session
    timeout_s: float
    vectors: dict[str, Sequence[float]] = field(default_factory=dict)

    def __call__(self, model: str, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        if new := [text for text in dict.fromkeys(texts) if text not in self.vectors]:
            try:
                found = self.session.embed(model, new, timeout_s=self.timeout_s)
            except LLMError as error:
                stop_if_due(self.session, has_failed=False)
                raise Unscorable(f"the embedding model {model} failed: {error}") from error
            self.vectors.update(zip(new, found, strict=True))
        return [self.vectors[text] for text in texts]


@dataclass(frozen=True)
class CaseRunner:
    """Makes and compares tries. It does all that may call a model, so that the rules stay pure."""

    settings: RunSettings
    host: Host
    gateway: Gateway
    _embedders: dict[CaseKey, _Embedder] = field(default_factory=dict)

    def draw(self, planned: PlannedCase, case: Case, draw: Draw, workers: WorkerPool) -> Drawn:
        """Make a try. A sample is compared later, by `scored`. Raises Stop if the run must end."""
        is_single = isinstance(case, SingleCase)
        is_a_sample = not (draw.repeats or (is_single and draw.number > 1))
        session = self.gateway.session(
            case.key,
            draw.try_number,
            sample=draw.number if is_a_sample else None,
            repeats=draw.number if draw.repeats else None,
            volatile=case.definition.volatile,
        )
        attempt = with_excuses(self._attempt(planned, case, session, workers), case.definition)
        if is_single:
            comparison = self._compare(case, attempt, _Embedder(session, self.settings.timeout_s))
            stop_if_due(session, has_failed=bool(comparison and comparison.error))
            sample = Sample(draw.number, _with_replay_fault(attempt, session), comparison)
        else:
            sample = Sample(draw.number, attempt, None, _id_of_answers(draw, attempt, session))
        findings = self.host.redactor.apply(tuple(session.findings))
        return Drawn(sample, findings, session.spend, session.is_live or bool(session.gaps()))

    def scored(self, case: SampledCase, sample: Sample) -> Sample:
        """Compare a sample with the baseline's. One case's are compared in turn, so that a replay
        finds its embedding calls as they were made."""
        if not (case.held and sample.attempt.passed):
            return sample
        held = self._aligned(case.held, sample.attempt.snapshot)
        sample = held.scored(sample, self._embedder(case))
        self._stop_if_unscorable(case, sample.comparison.error if sample.comparison else None)
        return sample

    def with_baseline_count(self, case: SampledCase) -> SampledCase:
        """Give a case the count that its samples so far are tested against."""
        if not case.held:
            return case
        before = case.held.count_beside(case.samples, self._embedder(case))
        self._stop_if_unscorable(case, before.error)
        return case if before == case.before else replace(case, before=before)

    def resumed(self, case: Case, earlier: CaseResult) -> Case:
        """Give a case the tries of an earlier run, compared with today's baseline."""
        is_same = _baseline_id(case) == _baseline_id(earlier)
        case = replace(case, spend=earlier.spend, findings=earlier.findings)
        if isinstance(case, SampledCase):
            assert earlier.sampling
            tries = earlier.sampling.drawn
            if not is_same:
                tries = tuple(self.scored(case, replace(each, comparison=None)) for each in tries)
            return self.with_baseline_count(replace(case, tries=tries))
        *failed, last = earlier.attempts
        comparison = earlier.comparison
        if not is_same:
            if case.baseline and case.baseline.run_id == earlier.run_id:
                last = _as_its_own_baseline(last)
            # A try that only strayed from the former baseline is no failure any more.
            failed = [each for each in failed if not each.blessable]
            comparison = self._compare(case, last, self._embedder(case))
        last = with_excuses(last, case.definition)
        tries = (*(Sample(n, each) for n, each in enumerate(failed, 1)),)
        return replace(case, tries=(*tries, Sample(len(tries) + 1, last, comparison)), most_tries=0)

    def finished(self, case: Case) -> CaseResult:
        """Give a case's result, with the differences from its baseline that only reports need."""
        result, redactor = case.result, self.host.redactor
        current, found = result.attempt.snapshot, result.comparison
        is_undescribed = found and found.similarity is None and not result.attempt.is_incomplete
        if isinstance(case, SampledCase) and case.held and found and is_undescribed:
            shown = self._aligned(case.held, current).differences(current, self._embedder(case))
            found = replace(found, similarity=shown.similarity, changes=shown.changes)
            result = replace(result, comparison=found)
        if embedder := self._embedders.get(case.key):
            findings = (*result.findings, *redactor.apply(embedder.session.findings))
            verdict = "fail" if findings else result.verdict
            spend = total_cost((result.spend, embedder.session.spend))
            result = replace(result, verdict=verdict, findings=findings, spend=spend)
        baseline = aligned_baseline(case.baseline, current, redactor)
        return result if baseline is result.baseline else replace(result, baseline=baseline)

    def _attempt(
        self, planned: PlannedCase, case: Case, session: Session, workers: WorkerPool
    ) -> Attempt:
        runtime = Runtime(
            session,
            workers,
            self.host.redactor,
            run_id=case.run_id,
            timeout_s=self.settings.timeout_s,
            baseline=case.baseline.snapshot if case.baseline else None,
            a2a_gateway=self.settings.a2a_gateway,
        )
        try:
            attempt = planned.execute(runtime)
        except Exception as error:  # a bug of ours costs one case, and never passes it
            bug = Diagnostic(f"driftgate itself failed: {error!r}", fix="please report this")
            snapshot = Snapshot(planned.definition, "failed")
            attempt = Attempt(snapshot, (), bug, traceback.format_exc(), lost=True)
        if attempt.snapshot.status != "completed" and attempt.passed:
            attempt = replace(attempt, error=Diagnostic(f"the run is {attempt.snapshot.status}"))
        stop_if_due(session, has_failed=not attempt.passed)
        attempt = _with_cache_savings(attempt, session)
        return with_secrets_masked(_with_replay_fault(attempt, session), session)

    def _compare(self, case: Case, attempt: Attempt, embed: Embed) -> Comparison | None:
        baseline = aligned_baseline(case.baseline, attempt.snapshot, self.host.redactor)
        if baseline is None or attempt.is_incomplete:
            return None
        threshold = self.settings.regression_threshold
        return compare(baseline.snapshot, attempt.snapshot, threshold, embed)

    def _aligned(self, held: SampledBaseline, current: Snapshot) -> SampledBaseline:
        """Spell the masks of a baseline's secrets as the sample that is compared with it does."""
        snapshot = self.host.redactor.aligned(held.snapshot, current)
        return held if snapshot is held.snapshot else replace(held, snapshot=snapshot)

    def _embedder(self, case: Case) -> Embed:
        def embed(model: str, texts: Sequence[str]) -> Sequence[Sequence[float]]:
            if case.key not in self._embedders:
                volatile = case.definition.volatile
                session = self.gateway.session(
                    case.key, _EMBEDDINGS_TRY, sample=_EMBEDDINGS_TRY, volatile=volatile
                )
                self._embedders[case.key] = _Embedder(session, self.settings.timeout_s)
            return self._embedders[case.key](model, texts)

        return embed

    def _stop_if_unscorable(self, case: Case, error: Diagnostic | None) -> None:
        if error and (embedder := self._embedders.get(case.key)):
            stop_if_due(embedder.session, has_failed=True)


def stop_if_due(session: Session, *, has_failed: bool) -> None:
    """Raise Stop if the run has spent what it may, or a try failed on a rejected key."""
    if reason := session.stop or (session.rejection if has_failed else None):
        raise Stop(reason)


def _baseline_id(case: Case | CaseResult) -> str | None:
    return case.baseline.snapshot_id if case.baseline else None


def _with_cache_savings(attempt: Attempt, session: Session) -> Attempt:
    """Note what the prompt cache saved. A request that saved nothing matters only under a limit."""
    snapshot = attempt.snapshot
    has_limit = snapshot.definition.thresholds.max_cost_delta is not None
    savings = sorted(each for each in session.cache_savings().items() if each[1] or has_limit)
    if not savings:
        return attempt
    return replace(attempt, snapshot=replace(snapshot, cache_savings=tuple(savings)))


def _with_replay_fault(attempt: Attempt, session: Session) -> Attempt:
    """Make a call that a replay could not answer an error, even if user code caught it."""
    if not session.findings:
        return attempt
    return replace(attempt, error=attempt.error or session.findings[0].diagnostic, lost=True)


def _as_its_own_baseline(attempt: Attempt) -> Attempt:
    """Clear the checks that compared this output with the baseline that it replaced."""
    asserts = (
        replace(each, status="passed", reason="this output was accepted as the baseline")
        if each.is_relative and each.status == "failed"
        else each
        for each in attempt.asserts
    )
    return replace(attempt, asserts=tuple(asserts))


def _id_of_answers(draw: Draw, attempt: Attempt, session: Session) -> str | None:
    """Name the answers that a sample reused, if it passed on them in the run that they are from.

    Should it fail now, the model is not to blame. A judge may be: when the code changes the
    output, the judge is asked anew. So a sample that only a new grade fails gets no name.
    """
    is_judged_alike = session.passed_before or not _failed_only_by_grades(attempt, session)
    if not (is_judged_alike and (session.passed_before or session.agent_passed_before)):
        return None
    own = (call for call in session.calls if not call.is_check)
    calls = sorted((call.request_hash, call.response_hash) for call in own)
    return content_id(encode((draw.number, calls)))


def _failed_only_by_grades(attempt: Attempt, session: Session) -> bool:
    graded = {"llm_judge", "no_worse", "node_assertion"}
    if any(call.is_check and not call.judge for call in session.calls):
        graded.add("python")
    failed = attempt.failed_asserts
    return bool(failed) and all(result.type in graded for result in failed)
