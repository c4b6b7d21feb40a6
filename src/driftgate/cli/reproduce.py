"""`driftgate reproduce`."""

from pathlib import Path
from typing import Any

import click

from driftgate.cli import options


@click.command(epilog=options.example("driftgate reproduce driftgate-bundle --case refund"))
@click.argument("bundle", callback=options.not_empty)
@options.case_option
@click.option("--live", is_flag=True, help="Call the real model, against the bundle's baselines.")
@click.option("--reuse", is_flag=True, help="With --live, take unchanged calls from the bundle.")
@options.setting_option("--max-cost", "USD", "With --live, a limit in place of the run's own.")
@options.json_option
@options.python_option
@options.install_option
@options.out_option
def reproduce(bundle: str, live: bool, as_json: bool, out: Path | None, **flags: Any) -> None:
    """Repeat a run from its bundle, with no key and no store.

    BUNDLE is a folder that --out wrote, or the Action's bundle artifact, zipped or not. The code
    that is checked out runs against the bundle's recorded traffic and baselines, with the run's
    settings and packages. A request that was not recorded is exit 2, so add --live after changing a
    prompt.
    """
    from driftgate.cli.printing import end_with
    from driftgate.commands.reproduce import reproduce_run
    from driftgate.gate.bundle.out_folder import prepare_out_folder

    if not live:
        options.refuse_given(("reuse", "max_cost"), "needs --live")
    settings = options.settings_of(flags, reuse="true" if flags["reuse"] else "false")
    prepare_out_folder(out, reading=[bundle])
    run = reproduce_run(Path(bundle), settings, out, live=live)
    end_with(run, as_json=as_json)
