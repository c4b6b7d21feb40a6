"""`driftgate compare`: two bundles side by side. It needs no store."""

from pathlib import Path

from driftgate.compare.runs import compare_runs
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import read_bundle
from driftgate.report.pages import problem_page, write_report
from driftgate.report.two_runs import comparison_html
from driftgate.results.comparison import RunComparison


def compare_bundles(a: str, b: str, report: Path | None) -> RunComparison:
    """Compare the runs in two bundles, and write the page to `report`."""
    try:
        comparison = compare_runs(read_bundle(Path(a)).run, read_bundle(Path(b)).run, (a, b))
    except NoVerdict as error:
        if report and report.is_file():  # an older comparison must not pass for this one
            write_report(problem_page("No verdict", str(error)), report)
        raise
    if report:
        write_report(comparison_html(comparison), report)
    return comparison
