"""`driftgate bisect`."""

from pathlib import Path
from typing import Any

import click

from driftgate.cli import options


@click.command(epilog=options.example("driftgate bisect --max-cost 2"))
@click.argument("bundle", required=False, callback=options.not_empty)
@click.option(
    "--base",
    metavar="REF",
    callback=options.not_empty,
    help="The last good commit.  [default: that of the base's run]",
)
@options.setting_option("--max-cost", "USD", "Start no more model calls once this much is spent.")
@options.setting_option("--parallel", "N", "Cases at once.")
@options.json_option
@options.python_option
@options.install_option
@options.timeout_option
@options.store_option
def bisect(bundle: str | None, base: str | None, as_json: bool, store: str, **flags: Any) -> None:
    """Prove which edit broke the cases of a red run.

    It takes the latest run in this folder, or BUNDLE, and reruns the regressed cases in a scratch
    copy with some edits undone. It exits 2 if a case is left without an answer.
    """
    from driftgate.cli.printing import end_with_proof
    from driftgate.commands.bisect import bisect_here

    source = Path(bundle) if bundle else None
    end_with_proof(bisect_here(source, base, options.settings_of(flags), store), as_json=as_json)
