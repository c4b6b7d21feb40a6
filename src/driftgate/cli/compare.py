"""`driftgate compare`."""

import os
import sys
from pathlib import Path

import click

from driftgate.cli import options


@click.command(epilog=options.example("driftgate compare out-mini out-large --report both.html"))
@click.argument("a", callback=options.not_empty)
@click.argument("b", callback=options.not_empty)
@options.json_option
@options.value_option("--report", parse=Path, metavar="FILE", help="Also write a page there.")
def compare(a: str, b: str, as_json: bool, report: Path | None) -> None:
    """Set two runs side by side, such as those of two models.

    A and B are folders that --out wrote, or their zips. It exits 1 when B is worse than A: by
    more than chance, or by cases that broke or crash.
    """
    from driftgate.commands.compare import compare_bundles
    from driftgate.report.escaping import json_text
    from driftgate.report.paint import wants_color
    from driftgate.report.two_runs import comparison_json, comparison_text

    comparison = compare_bundles(a, b, report)
    if as_json:
        print(json_text(comparison_json(comparison)))
    else:
        print(comparison_text(comparison, color=wants_color(sys.stdout, os.environ)))
    raise SystemExit(int(comparison.is_worse))
