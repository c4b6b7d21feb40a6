"""`driftgate init`."""

from dataclasses import replace
from pathlib import Path

import click

from driftgate.cli.options import agent_option, example, value_option
from driftgate.commands.init import enclosing_repository, write_starter
from driftgate.commands.init_action import (
    UNKNOWN,
    Action,
    installed_action,
    needs_of_the_host,
    parse_action,
)

_ON_THIS_MACHINE = """
Next, on this machine:
  driftgate run      run the starter suite; it needs no key
  driftgate bless    keep those answers as the baseline
  driftgate run      again after editing evals/starter_agent.py, to see what changed
"""
_WITH_YOUR_AGENT = """
Next, put your own cases in evals/starter.yaml. Then, on this machine:
  driftgate run      run them on your agent
  driftgate bless    keep those answers as the baseline
  driftgate run      again after editing a prompt, to see what changed
"""
_NAME_THE_ACTION = """In driftgate.yml and driftgate-bless.yml, replace OWNER with the owner of your
     fork of driftgate, and @v1 with @main or a commit: the tag v1 exists only once that
     fork has made a release."""
_SET_UP = """In driftgate.yml and driftgate-bless.yml, add the steps that set up your agent
     where the comment says."""
_PUSH = """Check that `branches:` names your default branch, add your model's key as a
     repository secret, and push. The first run on that branch makes the baselines."""


@click.command(
    epilog=example(
        "driftgate init && driftgate run",
        "driftgate init --agent python://app:answer",
        "driftgate init --action my-org/driftgate@main",
    )
)
@agent_option("Your own agent, such as python://app:answer, in place of the toy.")
@value_option(
    "--action",
    "named",
    metavar="OWNER/REPO@REF",
    parse=parse_action,
    help="The copy of driftgate that the workflows use. Before it has a release, REF is a branch "
    "or a commit.",
)
@click.option(
    "--host/--container",
    default=None,
    help="Run on the job's own machine, or in driftgate's image. By default, on the host if the "
    "project needs its own tools or localhost.",
)
def init(agent: str | None, named: Action | None, host: bool | None) -> None:
    """Write a starter suite and the GitHub workflows.

    Also adds the local store to .gitignore. Files that exist are kept as they are.
    """
    folder, action = Path.cwd(), named or installed_action() or UNKNOWN
    need = next(needs_of_the_host(folder, agent), None) if host is None else None
    action = replace(action, on_host=bool(need or action.on_host) if host is None else host)
    changes = {}
    for path, change in write_starter(folder, action, agent):
        changes[path] = change
        click.echo(f"{change:8}{path}")
    click.echo(_WITH_YOUR_AGENT if agent else _ON_THIS_MACHINE)
    if agent and changes["evals/starter.yaml"] == "kept":
        click.echo(f"The suite was kept. To run your agent, write `agent: {agent}` in it.\n")
    if changes[".github/workflows/driftgate.yml"] == "created":
        click.echo(f"{_which_action(action, need)}\n")
    elif named or host is not None:
        click.echo(f"The workflow was kept. To change its Action, write `uses: {action.uses}`.\n")
    steps = [
        "" if agent else "Point `agent:` in evals/starter.yaml at your own agent.",
        _NAME_THE_ACTION if action.repository == UNKNOWN.repository else "",
        _SET_UP if action.on_host else "",
        _PUSH,
    ]
    click.echo("Then, for pull requests:")
    for number, step in enumerate(filter(None, steps), 1):
        click.echo(f"  {number}. {step}")
    if enclosing_repository(folder) not in (None, folder):
        click.echo(
            "warning: GitHub reads workflows only at the root of the repository\n"
            "  fix: move .github/ there, and set `working-directory` to this folder in both files",
            err=True,
        )


def _which_action(action: Action, need: str | None) -> str:
    if action.on_host:
        why = f", as {need}" if need else ""
        return f"The workflows use {action.uses}, which runs on the job's own machine{why}."
    return (
        f"The workflows use {action.uses}, which runs in a container with Python alone.\n"
        f"For the job's own Python, Node or localhost, use {replace(action, on_host=True).uses}."
    )
