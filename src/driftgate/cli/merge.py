"""`driftgate merge`."""

from pathlib import Path

import click

from driftgate.cli import options


@click.command(epilog=options.example("driftgate merge shard-1 shard-2 --out report"))
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", callback=options.not_empty)
@options.json_option
@options.out_option
@options.store_option
def merge(folders: tuple[str, ...], as_json: bool, out: Path | None, store: str) -> None:
    """Join the --out folders of all shards into one run, with one verdict.

    A shard that is missing, repeated or from another run is exit 2, and so are shards that ran
    without the baselines in --store.
    """
    from driftgate.cli.printing import end_with
    from driftgate.commands.run import merge_here
    from driftgate.gate.bundle.out_folder import prepare_out_folder

    prepare_out_folder(out, reading=folders)
    end_with(merge_here(folders, options.open_project(store, out), out), as_json=as_json)
