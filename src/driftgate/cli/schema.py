"""`driftgate schema`."""

import click

from driftgate.cli.options import example
from driftgate.report.escaping import json_text


@click.command(epilog=example("driftgate schema > suite.schema.json"))
def schema() -> None:
    """Print the JSON Schema of a suite, for editors."""
    from driftgate.spec.suite import suite_schema

    click.echo(json_text(suite_schema()))
