"""Gives one case its verdict: tries it, compares it, and tries again if it may."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from driftgate.compare.cases import compare, verdict_of, wants_another_try
from driftgate.compare.similarity import Embed, Unscorable
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.parallel import IdleSlots, Stop
from driftgate.gate.settings import Host, RunSettings
from driftgate.gate.tries.masking import aligned_baseline, settled
from driftgate.llm.gateway import Gateway, Session
from driftgate.llm.turns import LLMError
from driftgate.results.baselines import Baseline
from driftgate.results.run import Attempt, CaseResult, CaseVerdict, Comparison
from driftgate.results.snapshot import Snapshot
from driftgate.results.spending import total_cost
from driftgate.runner.runtime import PlannedCase, Runtime
from driftgate.runner.workers.pool import WorkerPool


@dataclass(frozen=True)
class CaseRunner:
    """Runs cases on one gateway and one pool of workers."""

    settings: RunSettings
    host: Host
    gateway: Gateway
    workers: WorkerPool
    slots: IdleSlots = field(default_factory=IdleSlots)
    """Those of `--parallel` that a case may borrow for its samples."""

    def run(self, case: PlannedCase, baseline: Baseline | None) -> CaseResult:
        """Try a case until it passes or has no try left. Raises Stop if the run cannot go on."""
        run_id = new_run_id()
        attempts: list[Attempt] = []
        verdicts: list[CaseVerdict] = []
        spends: list[float | None] = []
        while True:
            session = self.session(case, len(attempts) + 1, sample=None if attempts else 1)
            attempt = self.try_once(case, baseline, session, run_id)
            aligned = aligned_baseline(baseline, attempt.snapshot, self.host.redactor)
            comparison = self._compare(attempt, aligned, session)
            attempts.append(_with_replay_fault(attempt, session))
            verdicts.append(verdict_of(attempts[-1], comparison))
            spends.append(session.spend)
            stop_if_due(session, has_failed=verdicts[-1] == "fail")
            if session.findings or not wants_another_try(case.definition, verdicts):
                break
        return CaseResult(
            case.key,
            case.location,
            run_id,
            verdicts[-1],
            tuple(attempts),
            aligned,
            comparison,
            self.host.redactor.apply(tuple(session.findings)),
            total_cost(spends),
        )

    def compare_again(
        self, case: PlannedCase, earlier: CaseResult, baseline: Baseline | None
    ) -> CaseResult:
        """Compare an earlier result with today's baseline. No agent is called."""
        baseline = aligned_baseline(baseline, earlier.attempt.snapshot, self.host.redactor)
        if has_baseline(earlier, baseline):
            return replace(earlier, baseline=baseline)
        last = earlier.attempt
        if baseline and baseline.run_id == earlier.run_id:
            last = _as_its_own_baseline(last)
        # A try that only strayed from the former baseline is no failure any more.
        attempts = (*(each for each in earlier.attempts[:-1] if not each.blessable), last)
        comparison = self._compare(last, baseline, self.session(case, len(earlier.attempts), None))
        verdict = verdict_of(last, comparison)
        return replace(
            earlier, verdict=verdict, attempts=attempts, baseline=baseline, comparison=comparison
        )

    def session(self, case: PlannedCase, attempt: int, sample: int | None) -> Session:
        """Start the model calls of one try. They may be reused from the same `sample`."""
        return self.gateway.session(
            case.key, attempt, sample=sample, volatile=case.definition.volatile
        )

    def try_once(
        self, case: PlannedCase, baseline: Baseline | None, session: Session, run_id: str
    ) -> Attempt:
        """Execute a case and check its asserts. Raises Stop if the run cannot go on."""
        runtime = Runtime(
            session,
            self.workers,
            self.host.redactor,
            run_id=run_id,
            timeout_s=self.settings.timeout_s,
            baseline=baseline.snapshot if baseline else None,
            a2a_gateway=self.settings.a2a_gateway,
        )
        try:
            attempt = case.execute(runtime)
        except Exception as error:  # a bug of ours costs one case, and never passes it
            import traceback

            bug = Diagnostic(f"driftgate itself failed: {error!r}", fix="please report this")
            snapshot = Snapshot(case.definition, "failed")
            attempt = Attempt(snapshot, (), bug, traceback.format_exc(), lost=True)
        if attempt.snapshot.status != "completed" and attempt.passed:
            attempt = replace(attempt, error=Diagnostic(f"the run is {attempt.snapshot.status}"))
        stop_if_due(session, has_failed=not attempt.passed)
        return settled(_with_replay_fault(attempt, session), session)

    def embedder(self, session: Session) -> Embed:
        """Return the function that `text_similarity: embedding` gets its vectors from."""

        def embed(model: str, texts: Sequence[str]) -> Sequence[Sequence[float]]:
            try:
                return session.embed(model, texts, timeout_s=self.settings.timeout_s)
            except LLMError as error:
                raise Unscorable(f"the embedding model {model} failed: {error}") from error

        return embed

    def _compare(
        self, attempt: Attempt, baseline: Baseline | None, session: Session
    ) -> Comparison | None:
        if baseline is None or attempt.error:
            return None
        threshold = self.settings.regression_threshold
        return compare(baseline.snapshot, attempt.snapshot, threshold, self.embedder(session))


def stop_if_due(session: Session, *, has_failed: bool) -> None:
    """Raise Stop if the run has spent what it may, or a try failed on a rejected key."""
    if reason := session.stop or (session.rejection if has_failed else None):
        raise Stop(reason)


def new_run_id() -> str:
    """Make the id by which `bless --run` names one case's result."""
    return f"run_{os.urandom(6).hex()}"


def has_baseline(result: CaseResult, baseline: Baseline | None) -> bool:
    """Whether a result was compared with this very baseline."""
    return (baseline and baseline.snapshot_id) == (result.baseline and result.baseline.snapshot_id)


def _with_replay_fault(attempt: Attempt, session: Session) -> Attempt:
    """Make a call that a replay could not answer an error, even if user code caught it."""
    if not session.findings:
        return attempt
    return replace(attempt, error=attempt.error or session.findings[0].diagnostic, lost=True)


def _as_its_own_baseline(attempt: Attempt) -> Attempt:
    """Clear `no_worse`, whose judge compared this output with the baseline that it replaced."""
    asserts = (
        replace(each, status="passed", reason="this output was accepted as the baseline")
        if each.type == "no_worse" and each.status == "failed"
        else each
        for each in attempt.asserts
    )
    return replace(attempt, asserts=tuple(asserts))
