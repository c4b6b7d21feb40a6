"""The Action's entry point: reads the inputs and the event, and picks what to do."""

import os
from contextlib import suppress
from pathlib import Path

from driftgate.core.diagnostics import NoVerdict, diagnostics_of, no_verdict
from driftgate.gate.host import this_host
from driftgate.github.accept import accept
from driftgate.github.accept_comment import request_acceptance
from driftgate.github.api.job import BRANCH_EVENTS, Job
from driftgate.github.bless_branch import bless_branch
from driftgate.github.check import check, publish_failure
from driftgate.github.inputs import Inputs
from driftgate.github.outputs import failure, write_outputs
from driftgate.github.step import Step, StepResult
from driftgate.results.run import EXIT_CODES


def run_action(*, on_host: bool = False) -> int:
    """Do what the inputs ask, hand the outcome to the runner, and return the exit code."""
    inputs, bare_host = Inputs(os.environ, on_host=on_host), this_host(dotenv=False)
    job = step = None
    try:
        job = Job.from_environment(os.environ, inputs.text("github-token"))
        if job.event_name != "issue_comment":  # whose job checks nothing out
            _enter(job.workspace, inputs.text("working-directory"))
        step = Step(job, inputs.settings(), this_host())
        outcome = _dispatch(inputs.command(), step)
    except Exception as error:
        outcome = failure(bare_host.redactor.apply(diagnostics_of(error)))
        if job and _has_a_comment(job, inputs):
            step = Step(job, inputs.settings_for_reporting(), bare_host)
            with suppress(NoVerdict):  # the log tells the first cause either way
                outcome = publish_failure(step, error)
    warnings = step.take_warnings() if step else []
    folder = os.path.relpath(Path.cwd(), job.workspace.resolve()) if job else "."
    write_outputs(outcome, warnings, folder, os.environ)
    return EXIT_CODES[outcome.verdict]


def _has_a_comment(job: Job, inputs: Inputs) -> bool:
    is_the_gate = inputs.text("command").lower() != "bless" and not inputs.text("shard")
    return job.event_name == "pull_request" and is_the_gate


def _enter(workspace: Path, folder: str) -> None:
    try:
        os.chdir(workspace / folder)
    except OSError as error:
        raise no_verdict(
            f"cannot enter the `working-directory` {folder!r}: {error.strerror}",
            fix="give a folder of the repository, and run actions/checkout before this step",
        ) from None


def _dispatch(command: str, step: Step) -> StepResult:
    settings, event = step.settings, step.job.event_name
    if settings.run.shard and command != "run":
        raise no_verdict(f"`shard` does not go with `command: {command}`", fix="leave it out")
    if command != "bless":
        if settings.pr or settings.restore:
            raise no_verdict("`pr` and `restore` are for blessing", fix="add `command: bless`")
        return check(step, merging=command == "merge")
    if event == "issue_comment":
        return request_acceptance(step)
    if event not in BRANCH_EVENTS:
        raise no_verdict(
            f"a `{event}` event cannot bless, as the change would approve itself",
            fix="bless from a `workflow_dispatch`, or comment `/driftgate accept SHA`",
        )
    if settings.restore and (settings.pr or settings.run.is_narrowed):
        raise no_verdict(
            "`restore` takes a whole version", fix="leave out `pr`, `cases` and `tags`"
        )
    if settings.pr:
        return accept(step, settings.pr)
    if settings.sha:
        raise no_verdict("`sha` is given without `pr`", fix="add `pr`, or leave `sha` out")
    return bless_branch(step)
