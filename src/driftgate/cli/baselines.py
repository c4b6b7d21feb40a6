"""`driftgate bless` and `driftgate baselines`."""

from typing import TYPE_CHECKING, Any

import click

from driftgate.cli import options

if TYPE_CHECKING:
    from driftgate.app.laptop import Laptop

_reason_option = click.option("--reason", default="", help="Why. It is kept in the history.")


@click.command(epilog=options.example('driftgate bless evals --reason "shorter answers"'))
@options.paths_argument
@options.case_option
@click.option("--run", "run_id", metavar="ID", help="Bless this run instead of the latest.")
@click.option("--force", is_flag=True, help="With --run: take a run of another case or workflow.")
@_reason_option
@options.store_option
def bless(paths: tuple[str, ...], store: str, **flags: Any) -> None:
    """Make each case's latest run its baseline.

    Prints the id of the new version.
    """
    from driftgate.app import bless as app
    from driftgate.app.laptop import Laptop
    from driftgate.report.listings import version_summary

    version = app.bless(app.BlessSettings(paths, **flags), Laptop(store, options.this_host()))
    options.announce(f"Blessed {version_summary(version)}.")
    click.echo(version.id)


@click.command(epilog=options.example("driftgate baselines --history"))
@options.paths_argument
@options.json_option
@click.option("--history", is_flag=True, help="List the store's versions, newest first.")
@click.option("--restore", metavar="VERSION", help="Make an old version current, as a new one.")
@_reason_option
@options.store_option
def baselines(paths: tuple[str, ...], store: str, as_json: bool, **flags: Any) -> None:
    """List each case's baseline, or the history of them.

    Listing exits 0 even when it fails.
    """
    from driftgate.app.history import restore
    from driftgate.app.laptop import Laptop
    from driftgate.model.diagnostics import CannotJudge
    from driftgate.report.listings import version_summary

    if flags["restore"] is not None:
        why = "does not go with --restore, which restores every case of the version"
        options.refuse_given(("paths", "history", "as_json"), why)
        version = restore(flags["restore"], flags["reason"], Laptop(store, options.this_host()))
        options.announce(f"Restored {version_summary(version)}.")
        click.echo(version.id)
        return
    options.refuse_given(("reason",), "needs --restore")
    try:
        laptop = Laptop(store, options.this_host())
        if flags["history"]:
            _print_history(laptop, as_json=as_json)
        else:
            _print_baselines(paths, laptop, as_json=as_json)
    except CannotJudge as error:
        options.announce(f"error: {error}")


def _print_history(laptop: "Laptop", *, as_json: bool) -> None:
    from driftgate.cli.printing import print_json
    from driftgate.report.listings import history_json, history_text

    versions = laptop.store.versions()[::-1]
    if as_json:
        print_json(history_json(versions))
    else:
        click.echo(history_text(versions))


def _print_baselines(paths: tuple[str, ...], laptop: "Laptop", *, as_json: bool) -> None:
    from driftgate.app.history import list_baselines
    from driftgate.cli.printing import print_json
    from driftgate.report.listings import baselines_json, baselines_text

    suites = list_baselines(paths, laptop)
    if as_json:
        print_json(baselines_json(suites))
    else:
        click.echo("\n\n".join(baselines_text(*suite) for suite in suites))
