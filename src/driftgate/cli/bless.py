"""`driftgate bless`."""

from typing import Any

import click

from driftgate.cli import options


@click.command(epilog=options.example('driftgate bless evals --reason "shorter answers"'))
@options.paths_argument
@options.case_option
@options.tag_option
@click.option("--skip-failed", is_flag=True, help="Leave out the cases that cannot be blessed.")
@click.option(
    "--run",
    "run_id",
    metavar="ID",
    help="Bless this `run_id` of `run --json`, from the last 50 runs.",
)
@click.option("--force", is_flag=True, help="With --run: take a run of another case or workflow.")
@options.reason_option
@options.store_option
def bless(store: str, **flags: Any) -> None:
    """Make each case's latest run its baseline.

    It runs nothing, and prints the id of the new version. Without --case, --tag or --run, it also
    drops the baselines of removed cases. Nothing is blessed if a chosen case errored, or failed an
    assert other than in some of its samples. If the run had uncommitted changes, the blessing
    stays on this machine.
    """
    from driftgate.commands.bless import BlessSettings, bless_runs
    from driftgate.report.listings import version_summary

    version = bless_runs(BlessSettings(**flags), options.open_project(store))
    options.announce(f"Blessed {version_summary(version)}.")
    click.echo(version.id)
