"""What an event asks to have checked, and against which commit."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from driftgate.core.diagnostics import no_verdict
from driftgate.github.api.job import BRANCH_EVENTS, queued_pull, target_branch
from driftgate.github.step import Step
from driftgate.results.run import RunContext

PULL_EVENTS = ("pull_request", "merge_group")


@dataclass(frozen=True)
class Trigger:
    """What is checked, and the branch and commit that it is compared with."""

    context: RunContext
    base_branch: str
    """The branch whose baselines count."""
    base_commit: str
    is_branch_tip: bool = False
    """Only such a run may write to the store."""
    is_queued: bool = False
    pull_base: str | None = None
    """A pull request's own base. In one of GitHub's stacks, the branch of the one below it."""


def event_context(step: Step) -> RunContext:
    """Describe the run from the event alone, so that a step that fails early can still report."""
    job = step.job
    root = step.git.root() or job.workspace.resolve()
    context = RunContext(
        job.sha,
        job.ref_name,
        gate=step.settings.gate,
        attempt=job.run_attempt,
        shard=step.settings.run.shard,
        working_directory=Path(os.path.relpath(Path.cwd(), root)).as_posix(),
    )
    if job.event_name == "pull_request":
        pull = job.event["pull_request"]
        head = pull["head"]
        return replace(context, branch=head["ref"], pr=pull["number"], pr_head=head["sha"])
    if job.event_name == "merge_group":
        return replace(context, pr=queued_pull(job.event["merge_group"]["head_ref"]))
    return context


def read_trigger(step: Step) -> Trigger:
    """Work out from the event which branch and commit the run is compared with."""
    job, context = step.job, event_context(step)
    if job.event_name not in (*PULL_EVENTS, *BRANCH_EVENTS):
        raise no_verdict(
            f"driftgate does not run on a `{job.event_name}` event",
            fix=f"start the workflow on one of: {', '.join(PULL_EVENTS + BRANCH_EVENTS)}",
        )
    checked_out = step.git.resolve("HEAD") or job.sha
    if checked_out not in (job.sha, context.pr_head):
        raise no_verdict(
            f"the checkout is at {checked_out[:12]}, but this run is of {job.sha[:12]}",
            fix="leave out the `ref` of actions/checkout, and commit nothing before this step",
        )
    if job.event_name == "pull_request":
        return _pull_trigger(step, replace(context, commit=checked_out))
    if job.event_name == "merge_group":
        group = job.event["merge_group"]
        base = group["base_ref"].removeprefix("refs/heads/")
        return Trigger(context, base, group["base_sha"], is_queued=True)
    if job.ref.startswith("refs/heads/"):
        return Trigger(context, job.ref_name, job.sha, is_branch_tip=True)
    return Trigger(replace(context, branch=None), job.default_branch, job.sha)


def _pull_trigger(step: Step, context: RunContext) -> Trigger:
    pull, commit = step.job.event["pull_request"], context.commit or step.job.sha
    base, target = pull["base"], target_branch(pull)
    if target != base["ref"]:
        # In a stack, the test merge is made on the test merge of the pull request below.
        base_commit = step.github.merge_base(target, commit)
    elif commit == context.pr_head:
        base_commit = step.github.merge_base(base["sha"], commit)
    else:
        # The event's `base.sha` can be older than what the merge commit was made from.
        parents = step.git.first_parents(commit) or step.github.first_parents(commit)
        base_commit = parents.get(commit) or base["sha"]
    return Trigger(context, target, base_commit, pull_base=base["ref"])
