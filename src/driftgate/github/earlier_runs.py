"""What a job takes over from earlier runs on GitHub: the base's answers, and accepted results."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice

from driftgate.baselines.store_view import StoreView
from driftgate.baselines.stored_answers import answers_on_branch
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import Bundle, unzip_bundle
from driftgate.gate.recording.answers import StoredAnswers, answers_of
from driftgate.gate.run import EarlierResults
from driftgate.gate.settings import RunSettings
from driftgate.github.api.job import BRANCH_EVENTS
from driftgate.github.api.repository import GitHub
from driftgate.github.bundle_artifacts import bundles_of
from driftgate.github.later_push import own_answers
from driftgate.github.step import Step
from driftgate.github.trigger import Trigger
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import BaseState
from driftgate.results.run import RunContext, RunResult

# The others call the model for everything, and so notice when it has changed by itself.
_REUSING_EVENTS = ("pull_request", "merge_group", "push")
_RUNS_LISTED = 100
_BUNDLES_READ = 4


def shares_answers(settings: RunSettings) -> bool:
    """Whether a run with these settings leaves its answers for others."""
    return settings.reuse != "false" and settings.keep_traffic and not settings.replay


def answers_for(step: Step, view: StoreView, trigger: Trigger) -> StoredAnswers:
    """Give a check the answers that it finds causes against, and those that it may reuse."""
    read = base_answers(step, view, trigger.base_branch)
    if step.job.event_name not in _REUSING_EVENTS:
        return StoredAnswers(read)
    return StoredAnswers(read, read, lambda: own_answers(step, trigger.context))


def base_answers(step: Step, view: StoreView, branch: str) -> Callable[[], Recording | None]:
    """Make a function that reads the base's answers once. A store's backup holds none."""
    gate, branches = step.settings.gate, dict.fromkeys([branch, step.job.default_branch])

    @cache
    def read() -> Recording | None:
        stored = answers_on_branch(view, gate, branches)
        may_be_a_backup = view.store.shared.has_versions and shares_answers(step.settings.run)
        if (stored and stored.outcomes) or not may_be_a_backup:
            return stored
        with suppress(NoVerdict):  # the calls are then made again
            for name in branches:
                if found := latest_base_answers(step.github, gate, name):
                    return found[1]
        return None

    return read


def latest_base_answers(
    github: GitHub, gate: str, branch: str
) -> tuple[RunResult, Recording] | None:
    """Take the answers of the branch's latest whole run, for a reader of the store's backup."""
    other_workflows, read = set(), 0
    for run in islice(github.runs_on(branch, status="completed"), _RUNS_LISTED):
        # A pull request's run is listed under the name of its head, which may be `branch` too.
        if run.event not in BRANCH_EVENTS or run.workflow_file in other_workflows:
            continue
        if not (artifacts := bundles_of(github, run.id, gate)):
            if run.conclusion == "success":
                other_workflows.add(run.workflow_file)
            continue
        bundle = unzip_bundle(github.download_artifact(artifacts[0].id), artifacts[0].name)
        if not shares_answers(bundle.manifest.settings):
            return None
        # A job that passed although its cases failed has blessed them.
        answers = answers_of(bundle, leave_out_blocked=run.conclusion != "success")
        if answers and _is_whole(bundle):
            return bundle.run, answers
        if (read := read + 1) == _BUNDLES_READ:
            break
    return None


def _is_whole(bundle: Bundle) -> bool:
    return bundle.run.verdict != "error" and not bundle.manifest.settings.is_narrowed


def accepted_results(
    step: Step, view: StoreView, base_state: BaseState, context: RunContext
) -> EarlierResults:
    """Fetch the accepted results, which a re-run checks instead of the model's next answers."""
    accepted = [
        blessing.bundle_id
        for version in view.store.versions()
        if (blessing := version.blessing).bundle_id
        and (blessing.pr, blessing.judged_commit) == (context.pr, context.commit)
    ]
    if not accepted or context.attempt == 1 or step.settings.run.replay:
        return EarlierResults()
    try:
        bundle = unzip_bundle(step.github.download_artifact(accepted[-1]), "the accepted bundle")
    except NoVerdict as error:
        step.warn(f"the accepted results cannot be read, so the cases ran again: {error}")
        return EarlierResults()
    cases = {case.key: case for case in bundle.run.cases}
    if context.attempt > bundle.run.context.attempt + 1:
        # A person asked for this re-run, so what is still failing gets another try.
        settled = {each.key for each in base_state.baselines if each.source == "accepted"}
        cases = {
            key: case
            for key, case in cases.items()
            if (case.first_try_passed and not case.sampling) or (key in settled and case.blessable)
        }
    step.host.announce(
        f"Checking the accepted run's results again for {len(cases):,} of the cases."
    )
    return EarlierResults(cases, bundle.traffic)
