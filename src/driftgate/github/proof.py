"""The input `bisect`: a red check that proves which edit broke it."""

from dataclasses import replace

from driftgate.clients.git import Git
from driftgate.core.diagnostics import Diagnostic, NoVerdict, no_verdict
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.recording.answers import StoredAnswers
from driftgate.github.step import Step
from driftgate.results.findings import Finding
from driftgate.results.proof import Proof


def with_proof(step: Step, bundle: Bundle, answers: StoredAnswers) -> Bundle:
    """Bisect a change's red run, if there is a budget. The verdict stays, whatever happens."""
    run, settings = bundle.run, bundle.manifest.settings
    is_whole_and_live = not (settings.shard or settings.replay)
    if step.settings.bisect is None or not (is_whole_and_live and run.regressed_cases):
        return bundle
    try:
        run = replace(run, proof=_bisect(step, bundle, answers))
    except NoVerdict as error:
        why = step.host.redactor.apply(error.diagnostics[0])
        notice = Diagnostic(f"bisect could not run: {why.message}", why.location, why.fix)
        run = replace(run, findings=(*run.findings, Finding("notice", "warning", notice)))
    return replace(bundle, run=run)


def _bisect(step: Step, bundle: Bundle, answers: StoredAnswers) -> Proof:
    from driftgate.bisection.run import bisect_run

    git, base = Git(step.host.environment), bundle.run.base_commit
    if not (base and git.resolve(base)):
        raise no_verdict(
            "the checkout lacks the base commit",
            fix="give actions/checkout `fetch-depth: 2`, or 0 for pushes of several commits",
        )
    settings = replace(bundle.manifest.settings, max_cost=step.settings.bisect)
    return bisect_run(bundle.run, base, answers.base(), settings, step.host)
