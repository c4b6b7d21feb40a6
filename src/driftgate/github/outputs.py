"""What a step hands to the runner: log, annotations, job summary and outputs."""

import posixpath
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic
from driftgate.gate.bundle.contents import REPORT, RESULTS
from driftgate.github.step import StepResult
from driftgate.report.annotations import annotations, command
from driftgate.report.escaping import markdown_block
from driftgate.report.terminal import print_run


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
