"""`driftgate baselines`."""

from typing import Any

import click

from driftgate.cli import options
from driftgate.core.diagnostics import NoVerdict


@click.command(epilog=options.example("driftgate baselines --history"))
@options.paths_argument
@options.json_option
@click.option("--history", is_flag=True, help="List the store's versions, newest first.")
@click.option(
    "--restore",
    metavar="VERSION",
    help="Make an old version current, as a new one. 4 characters of its id may do.",
)
@options.reason_option
@options.store_option
def baselines(paths: tuple[str, ...], store: str, as_json: bool, **flags: Any) -> None:
    """List each case's baseline, or the history of them.

    Listing exits 0 even when it fails.
    """
    from driftgate.commands.baselines import listing, restore
    from driftgate.report.listings import version_summary

    if flags["restore"] is not None:
        why = "does not go with --restore, which restores every case of the version"
        options.refuse_given(("paths", "history", "as_json"), why)
        version = restore(flags["restore"], flags["reason"], options.open_project(store))
        options.announce(f"Restored {version_summary(version)}.")
        click.echo(version.id)
        return
    options.refuse_given(("reason",), "needs --restore")
    try:
        project = options.open_project(store)
        click.echo(listing(paths, project, history=flags["history"], as_json=as_json))
    except NoVerdict as error:
        options.announce(f"error: {error}")
