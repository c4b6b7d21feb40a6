"""`driftgate run`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from driftgate.cli import options
from driftgate.cli.options import setting_option
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.settings import parse_shard
from driftgate.runner.workers.head_start import head_start

_FOR_SUITES = (
    *("cases", "parallel", "format", "strict_baseline", "base", "regression_threshold"),
    *("weakened", "shard", "out", "tags", "reuse", "failed", "dry_run", "samples", "stop_early"),
)


@click.command(epilog=options.example("driftgate run evals --parallel 8 --out report"))
@options.paths_argument
@options.case_option
@options.tag_option
@click.option("--failed", is_flag=True, help="Only the cases that failed last time.")
@click.option("--dry-run", is_flag=True, help="List the cases and estimate the cost; run nothing.")
@setting_option("--parallel", "N", "Cases at once.")
@options.json_option
@click.option(
    "--format",
    type=click.Choice(["default", "github"]),
    default="default",
    help="`github` adds an annotation for each failure.",
)
@click.option("--strict-baseline", is_flag=True, help="Fail if a case has no baseline.")
@click.option("--base", metavar="REF", help="Take baselines from this history.  [default: HEAD]")
@options.threshold_option
@setting_option(
    "--weakened", "[warn|fail]", "What a removed case or a looser check does until it is blessed."
)
@setting_option("--replay", "FILE", "Answer calls from this fixture.")
@setting_option("--record", "FILE", "Write the calls to this fixture.")
@options.record_host_option
@options.volatile_option
@options.repeated_option(
    "--model", "OLD=NEW", "Send the agent's calls for one model to another.", "models"
)
@click.option("--reuse", is_flag=True, help="Pay only for the requests that have changed.")
@click.option(
    "--stop-early",
    is_flag=True,
    help="Stop drawing samples once a fall is no longer plausible. Cannot then be blessed.",
)
@setting_option("--samples", "N", "Samples a case, in place of the suites'. Cannot be blessed.")
@setting_option("--max-cost", "USD", "Start no more model calls once this much is spent.")
@click.option("--shard", metavar="I/N", help="Run one part of the cases, for `merge`.")
@options.python_option
@options.install_option
@options.timeout_option
@options.out_option
@options.store_option
@options.var_option
def run(as_json: bool, out: Path | None, variables: dict[str, str], **flags: Any) -> None:
    """Run suites and scripts against their baselines.

    PATH is a suite, a script or a folder of them (default: evals). Given a workflow file, runs it
    once and prints the run id.
    """
    if not (flags["dry_run"] or flags["install"]):
        with suppress(NoVerdict):  # a bad `.env` is reported once the --out folder is ready
            early = head_start(flags["paths"], flags["python"], options.this_host().environment)
            click.get_current_context().with_resource(early)

    from driftgate.cli.printing import end_with, end_with_single
    from driftgate.commands.run import run_here
    from driftgate.gate.bundle.out_folder import prepare_out_folder
    from driftgate.gate.planning.plan import is_workflow

    if flags["replay"] and flags["record"]:
        raise click.UsageError("give only one of --replay and --record")
    if flags["replay"]:
        options.refuse_given(("reuse",), "does not go with --replay, which calls no model")
    settings = options.settings_of(
        flags,
        replay=flags["replay"] and options.portable(flags["replay"]),
        reuse="true" if flags["reuse"] else "false",
        keep_traffic=True,
        shard=None if flags["shard"] is None else parse_shard(flags["shard"]),
    )
    if len(settings.paths) == 1 and is_workflow(Path(settings.paths[0])):
        from driftgate.commands.golden import run_single_workflow

        options.refuse_given(_FOR_SUITES, f"is for suites, and {settings.paths[0]} is a workflow")
        project = options.open_project(flags["store"])
        end_with_single(run_single_workflow(settings, variables, project), as_json=as_json)
    selection = {"base": flags["base"], "only_failed": flags["failed"]}
    if flags["dry_run"]:
        from driftgate.commands.dry_run import dry_run
        from driftgate.report.escaping import json_text
        from driftgate.report.listings import dry_run_json, dry_run_text

        options.refuse_given(("out", "record", "variables"), "does not go with --dry-run")
        rows = dry_run(settings, options.open_project(flags["store"]), **selection)
        click.echo(json_text(dry_run_json(rows)) if as_json else dry_run_text(rows))
        return
    prepare_out_folder(out)
    project = options.open_project(flags["store"], out)
    result = run_here(settings, project, out, variables=variables, **selection)
    annotate = flags["format"] == "github"
    browse = None if out or annotate else shlex.join(["driftgate", "ui", *project.store_flags])
    end_with(result, as_json=as_json, annotate=annotate, browse=browse)
