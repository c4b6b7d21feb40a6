"""Puts a run where people see it. What cannot be published is a warning, never a verdict."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from driftgate.clients.archive import zip_files
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import REPORT, Bundle, bundle_files
from driftgate.gate.bundle.out_folder import write_bundle
from driftgate.gate.checkout import OWN_FOLDER, make_ignored_folder
from driftgate.gate.conclusion import conclude, with_findings
from driftgate.github.api.errors import GitHubError
from driftgate.github.api.results_service import CONFLICT
from driftgate.github.bundle_artifacts import artifact_name, bundle_name
from driftgate.github.next_commands import next_commands
from driftgate.github.step import Step, StepResult
from driftgate.report.markdown import job_summary, pr_comment
from driftgate.results.findings import no_verdict_findings
from driftgate.results.run import RunResult


@contextmanager
def warning_on_failure(step: Step) -> Iterator[None]:
    """Turn an error from GitHub into a warning."""
    try:
        yield
    except GitHubError as error:
        clash = ": give each gate of a workflow its own `name`" * (error.status == CONFLICT)
        step.warn(f"{error}{clash}")


def publish(step: Step, bundle: Bundle) -> StepResult:
    """Write the bundle, upload it and the report, and update the pull request's comment."""
    run = replace(bundle.run, commands=next_commands(step, bundle))
    files = bundle_files(replace(bundle, run=run))
    folder = OWN_FOLDER / "out" / step.settings.gate
    make_ignored_folder(OWN_FOLDER)
    write_bundle(files, folder)

    uploaded = report_url = None
    if run.context.shard:
        # `merge` needs it, so a shard that cannot hand it over has failed.
        step.upload(bundle_name(step), zip_files(files))
    else:
        with warning_on_failure(step):
            uploaded = step.upload(bundle_name(step), zip_files(files))
        with warning_on_failure(step):
            name = f"{artifact_name(step, 'report')}.html"
            report_url = step.upload(name, files[REPORT], "text/html").url
        if not uploaded:
            run = replace(run, commands=replace(run.commands, download=None, reproduce=None))
        if step.settings.comment and run.context.pr and run.context.pr_head:
            with warning_on_failure(step):
                _keep_comment(step, run.context.pr, run, report_url)
    return StepResult(
        job_summary(run, report_url=report_url),
        run,
        folder=folder.as_posix(),
        report_url=report_url,
        version_id=run.versions[0].id if run.versions else None,
    )


def publish_unsaved(step: Step, bundle: Bundle, error: NoVerdict) -> StepResult:
    """Publish a run whose cases ended, with the error that kept it out of the store."""
    findings = step.host.redactor.apply(no_verdict_findings(error.diagnostics))
    return publish(step, conclude(with_findings(bundle, findings)))


def _keep_comment(step: Step, pr: int, run: RunResult, report_url: str | None) -> None:
    marker = f"<!-- driftgate gate:{step.settings.gate} "
    text = pr_comment(run, report_url=report_url, run_url=step.job.run_url)
    body = f"{marker}head:{run.context.pr_head} -->\n{text}"
    if not (existing := step.github.own_comment(pr, marker)):
        step.github.post_comment(pr, body)
        return
    shown = existing.body.removeprefix(f"{marker}head:").partition(" ")[0]
    if shown != run.context.pr_head and shown == step.github.pull(pr).head_sha:
        step.host.announce("The comment already shows a later commit, and is left as it is.")
    else:
        step.github.edit_comment(existing.id, body)
