"""The answers that a pull request takes from its own earlier runs.

Its code could have written them, so they serve it alone and never reach the store.
"""

import gzip
import zlib
from collections.abc import Iterator
from itertools import islice

from driftgate.core.diagnostics import NoVerdict
from driftgate.core.values import content_id
from driftgate.gate.bundle.contents import Bundle, unzip_bundle
from driftgate.gate.recording.answers import answers_of, join_answers, read_answers
from driftgate.github.api.errors import GitHubError
from driftgate.github.bundle_artifacts import bundles_of
from driftgate.github.step import Step
from driftgate.llm.replay.recording import Recording
from driftgate.results.run import CaseResult, RunContext

_RUNS_LISTED = 100
_RUNS_TRIED = 5


def own_answers(step: Step, context: RunContext) -> list[Recording]:
    """List what a pull request's check may reuse beyond the base's answers, newest first.

    A push gets all of it. A re-run asks the model again, so it gets only critical failures.
    """
    if not _applies(step):
        return []
    is_rerun, found = context.attempt > 1, list[Recording | None]()
    try:
        for attempt in reversed(range(1, context.attempt)):
            if entry := step.cache.find([_key(step, attempt)]):
                found.append(read_answers(gzip.decompress(step.cache.download(entry))))
        for bundle in _bundles_of_ancestors(step, context):
            found.append(_critical_answers(bundle) if is_rerun else answers_of(bundle))
    except (NoVerdict, OSError, EOFError, zlib.error) as error:
        step.warn(f"this pull request's earlier answers were not all reused: {error}")
    return list(filter(None, found))


def keep_critical_answers(step: Step, bundle: Bundle) -> None:
    """Save the answers of critical failures for a re-run, which deletes this attempt's bundle.
    They go to the pull request's part of the cache, which nothing else can read."""
    if not (_applies(step) and (answers := _critical_answers(bundle)) and answers.turns):
        return
    try:
        step.cache.save(_key(step, step.job.run_attempt), gzip.compress(answers.to_bytes()))
    except GitHubError as error:
        step.warn(f"a re-run will not see this run's critical failures: {error}")


def _applies(step: Step) -> bool:
    settings = step.settings.run
    is_reusing = settings.reuse != "false" and not settings.replay
    return (
        is_reusing and step.job.event_name == "pull_request" and not step.job.is_enterprise_server
    )


def _key(step: Step, attempt: int) -> str:
    """Name an entry by its run, whose id no earlier commit could know."""
    job = content_id(f"{step.settings.gate} {step.settings.run.shard}".encode())[:16]
    return f"driftgate-critical-{job}-run-{step.job.run_id}-attempt-{attempt}-"


def _critical_answers(bundle: Bundle) -> Recording | None:
    """Take all tries of those cases: they are red whatever their other samples would do."""
    keys = {case.key for case in bundle.run.cases if _failed_critically(case)}
    return join_answers([(answers_of(bundle), keys)])


def _failed_critically(case: CaseResult) -> bool:
    """Whether it failed a critical assert, or is a critical case of which a sample failed."""
    return case.failed_critically or bool(case.sampling and "critical" in case.sampling.faults)


def _bundles_of_ancestors(step: Step, context: RunContext) -> Iterator[Bundle]:
    """Yield the bundles of this pull request's earlier heads, back to one that ran to its end.

    A commit that was force-pushed away is not in the pull request for anyone to review, so
    what its code wrote does not count.
    """
    github, job, gate = step.github, step.job, step.settings.gate
    listed = islice(github.runs_on(context.branch or "", event="pull_request"), _RUNS_LISTED)
    earlier = (r for r in listed if r.workflow_file == job.workflow_file and r.id != job.run_id)
    for run in islice(earlier, _RUNS_TRIED):
        if not github.is_ancestor(run.head_sha, context.pr_head or ""):
            continue
        artifacts = bundles_of(github, run.id, gate, context.shard) if context.shard else []
        if not (artifacts := artifacts or bundles_of(github, run.id, gate)):
            continue
        bundle = unzip_bundle(github.download_artifact(artifacts[0].id), artifacts[0].name)
        if (bundle.run.context.pr, bundle.run.context.pr_head) == (context.pr, run.head_sha):
            yield bundle
            if bundle.run.verdict != "error":
                return
