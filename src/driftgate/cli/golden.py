"""`driftgate golden`."""

from typing import Any

import click

from driftgate.cli import options
from driftgate.gate.settings import FRACTION, NOT_NEGATIVE
from driftgate.results.snapshot import Thresholds


@click.command(
    epilog=options.example("driftgate golden flow.yaml --var topic=tides --baseline research:tides")
)
@click.argument("workflow", callback=options.not_empty)
@options.var_option
@click.option("--baseline", metavar="RUN|SUITE:CASE", help="What to compare with.")
@options.value_option(
    "--min-similarity",
    parse=FRACTION,
    default="1",
    metavar="X",
    help="The least similarity to the baseline.  [default: 1]",
)
@options.value_option(
    "--max-cost-delta", parse=NOT_NEGATIVE, metavar="USD", help="How much more it may cost."
)
@click.option(
    "--max-latency-delta-ms",
    type=click.IntRange(min=0),
    metavar="MS",
    help="How much longer it may take.",
)
@click.option(
    "--gateway", "a2a_gateway", metavar="URL", help="Send a2a:// nodes through this gateway."
)
@click.option("--json", "--json-output", "as_json", is_flag=True, help="Print the result as JSON.")
@options.python_option
@options.install_option
@options.timeout_option
@options.store_option
def golden(workflow: str, **flags: Any) -> None:
    """Run one workflow, and compare it with an earlier run.

    It exits 1 if the workflow does not complete, a limit is broken, or a node's status differs from
    the baseline's. --json prints run_id, run_status, baseline_run_id, node_errors, divergences,
    passed, error and outputs.
    """
    from driftgate.cli.printing import end_with_single
    from driftgate.commands.golden import run_single_workflow

    settings = options.settings_of(flags, paths=(workflow,))
    limits = Thresholds(
        flags["min_similarity"], flags["max_cost_delta"], flags["max_latency_delta_ms"]
    )
    project = options.open_project(flags["store"])
    run = run_single_workflow(settings, flags["variables"], project, flags["baseline"], limits)
    end_with_single(run, as_json=flags["as_json"])
