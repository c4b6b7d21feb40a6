"""`driftgate import`."""

from pathlib import Path

import click

from driftgate.cli.options import agent_option, example, value_option


@click.command(
    "import",
    epilog=example(
        "driftgate import promptfooconfig.yaml",
        "driftgate import chats.jsonl --agent python://app:answer",
    ),
)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@agent_option("The agent to run, in place of the file's own models.")
@value_option(
    "--to",
    parse=Path,
    default="evals",
    metavar="PATH",
    help="The suite's file, or a folder for it.  [default: evals]",
)
def import_(file: Path, agent: str | None, to: Path) -> None:
    """Write a suite from a promptfoo config, a chat log or traces.

    A chat log is JSON lines of OpenAI's or Anthropic's messages. Traces are OTLP JSON with GenAI or
    OpenInference spans. It says what was not carried over, and overwrites nothing.
    """
    from driftgate.commands.importing import import_file

    for line in import_file(file, agent, to):
        click.echo(line)
