"""`driftgate action`."""

import click

from driftgate.cli.options import example


@click.command(epilog=example("INPUT_PATHS=evals driftgate action"))
@click.option("--host", is_flag=True, hidden=True)
def action(host: bool) -> None:
    """The GitHub Action's entry point."""
    from driftgate.github.entry import run_action
    from driftgate.github.launch import stop_with_the_launcher

    if host:
        stop_with_the_launcher()
    raise SystemExit(run_action(on_host=host))
