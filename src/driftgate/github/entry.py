"""The Action's entry point: reads the inputs and the event, picks what to do, and hands the
runner its log, annotations, job summary and outputs."""

import os
import posixpath
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, NoVerdict, diagnostics_of, no_verdict
from driftgate.gate.bundle.contents import REPORT, RESULTS
from driftgate.gate.host import this_host
from driftgate.github.accept import accept
from driftgate.github.accept_comment import request_acceptance
from driftgate.github.api.job import BRANCH_EVENTS, Job
from driftgate.github.bless_branch import bless_branch
from driftgate.github.check import check, publish_failure
from driftgate.github.inputs import Inputs
from driftgate.github.step import Step, StepResult
from driftgate.report.annotations import annotations, command
from driftgate.report.escaping import markdown_block
from driftgate.report.terminal import print_run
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


def failure(errors: Sequence[Diagnostic]) -> StepResult:
    """Describe a step that errors stopped."""
    text = markdown_block("\n".join(map(str, errors)))
    return StepResult(f"### ⚠️ driftgate could not do this\n\n{text}\n", errors=tuple(errors))


def write_outputs(
    outcome: StepResult, warnings: Sequence[str], folder: str, environment: Mapping[str, str]
) -> None:
    """Print the log, and write the summary and outputs. `folder` is the working directory."""
    lines = [command("error", str(error), title="driftgate") for error in outcome.errors]
    if outcome.notice:
        lines.append(command("notice", outcome.notice, title="driftgate"))
    elif outcome.run:
        print_run(outcome.run, sys.stdout, color=False)
        lines += annotations(outcome.run)
    if warnings:
        lines.append(command("warning", "\n".join(warnings), title="driftgate"))
    print(*lines, sep="\n", flush=True)
    outputs = "".join(f"{name}={value}\n" for name, value in _outputs(outcome, folder).items())
    for variable, text in ("GITHUB_STEP_SUMMARY", outcome.summary), ("GITHUB_OUTPUT", outputs):
        if path := environment.get(variable):
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(text)


def _outputs(outcome: StepResult, folder: str) -> dict[str, object]:
    passed = failed = new = 0
    if run := outcome.run:
        passed, failed, new = run.count("pass"), run.count("fail"), run.count("no_baseline")
    if outcome.notice:
        # They have just been blessed.
        passed, failed, new = passed + failed + new, 0, 0

    def path(name: str) -> str:
        """Locate a file from the workspace, which a container mounts elsewhere."""
        found = outcome.folder and posixpath.normpath(posixpath.join(folder, outcome.folder, name))
        return found or ""

    return {
        "verdict": outcome.verdict,
        "passed": passed,
        "failed": failed,
        "no-baseline": new,
        "report": path(REPORT),
        "results": path(RESULTS),
        "report-url": outcome.report_url or "",
        "baseline-version": outcome.version_id or "",
    }
