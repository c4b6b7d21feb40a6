"""`driftgate pull`."""

from functools import partial

import click

from driftgate.cli import options
from driftgate.gate.checkout import gate_name


@click.command(epilog=options.example("driftgate pull", "driftgate run --reuse"))
@options.value_option(
    "--branch", parse=str, metavar="NAME", help="The base branch.  [default: the repository's]"
)
@options.value_option(
    "--repo",
    parse=str,
    metavar="OWNER/REPO",
    help="The repository.  [default: the git remote `upstream`, else `origin`]",
)
@options.value_option(
    "--name",
    parse=gate_name,
    metavar="GATE",
    help="The Action's `name`.  [default: that of this folder's gate in the workflows]",
)
@options.value_option(
    "--from", "source", parse=str, metavar="PATH|S3-URL", help="Copy this store, without GitHub."
)
@options.store_option
def pull(
    branch: str | None, repo: str | None, name: str | None, source: str | None, store: str
) -> None:
    """Fetch the Action's baselines and answers into the local store.

    Runs are then compared as a pull request is. It asks GitHub with $GH_TOKEN, $GITHUB_TOKEN or
    the token of `gh`. Local blessings are kept.
    """
    from driftgate.commands.pull import pull_store
    from driftgate.github.download import download_store

    if source:
        options.refuse_given(("branch", "repo"), "does not go with --from, which copies a store")
    # Without the checkout's .env, which must not choose where the person's token is sent.
    host = options.this_host(dotenv=False)
    download = partial(download_store, repository=repo, branch=branch, host=host)
    click.echo(pull_store(options.open_project(store), source, name, download))
