"""`driftgate evaluate`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftgate.cli import options
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.gate.settings import Host

if TYPE_CHECKING:
    from driftgate.evaluate.leia_report import Report
    from driftgate.evaluate.selection import Selection

Command = Callable[..., None]

_FIXTURE_FLAGS = ("replay", "record", "update_golden")


def _one_file(
    context: click.Context, option: click.Parameter, files: tuple[str, ...]
) -> str | None:
    if len(set(files)) > 1:
        raise click.UsageError(f"{' and '.join(option.opts)} name different files")
    return options.not_empty(context, option, files[0]) if files else None


def _file_option(*names: str, help: str) -> Callable[[Command], Command]:
    return click.option(*names, metavar="FILE", multiple=True, callback=_one_file, help=help)


class _Evaluate(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Remove the older report first, so that not even a refused flag leaves its verdict."""
        from driftgate.gate.own_files import remove_older_report

        lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
        given, _, _ = self.make_parser(lenient).parse_args(list(args))
        words = [word.partition("=")[2] if word.startswith("--") else word for word in args]
        for file in given.get("report", ()) if "help" not in given else ():
            # A report that is also named as a baseline is still needed.
            if sum(_is_among(file, [word]) for word in words) == given["report"].count(file):
                remove_older_report(file)
        return super().parse_args(ctx, args)


@click.command(
    cls=_Evaluate,
    epilog=options.example("driftgate evaluate evals --replay fixture.json --format text"),
)
@click.argument("paths", nargs=-1, metavar="[PATH]...", callback=options.not_empty)
@click.option(
    "--format",
    type=click.Choice(["json", "text", "html"]),
    help="The report's format.  [default: html if --report names an .html file, else json]",
)
@click.option("--json", is_flag=True, help="Write JSON, whatever --format says.")
@_file_option("--report", "--output", help="Write the report here, not to stdout.")
@click.option(
    "--gate",
    is_flag=True,
    expose_value=False,
    help="Say that this is a CI gate. A failed report exits 1 with or without it.",
)
@options.setting_option("--parallel", "N", "Cases at once. With a fixture they run one at a time.")
@click.option("--filter", default="", help="Keep cases whose name, path or id contains this.")
@click.option("--list", is_flag=True, help="Report the cases and their asserts, and run nothing.")
@_file_option("--baseline", help="Run, then compare with this JSON report.")
@click.option("--compare", is_flag=True, help="Run nothing: compare two JSON reports, OLD NEW.")
@options.threshold_option
@_file_option("--replay", "--llm-replay", help="Answer model calls from this fixture.")
@_file_option(
    "--record",
    "--llm-record",
    help="Call the provider, and write these cases' calls to this fixture.",
)
@_file_option("--update-golden", help="As --record, and the report says `golden_updated`.")
@options.volatile_option
@options.record_host_option
@options.python_option
@options.install_option
@options.timeout_option
def evaluate(paths: tuple[str, ...], **flags: Any) -> None:
    """Run the @evaluate blocks of Python scripts, and report.

    PATH is a script or a folder (default: the current one). No store is used; `driftgate run`
    compares scripts with stored baselines.
    """
    from driftgate.evaluate.baseline_report import load_report, with_comparison
    from driftgate.evaluate.selection import Selection
    from driftgate.evaluate.views import render_report
    from driftgate.report.pages import write_report

    host, baseline = options.this_host(), None if flags["list"] else flags["baseline"]
    with _exit_on(NoVerdict, 1):  # as in Leia, for a file that cannot be read or written
        if flags["compare"]:
            _check_compare(paths, flags)
            baseline = paths[0]
        if flags["report"]:
            _check_report_file(paths, flags)
        old = load_report(baseline) if baseline else None
        if flags["compare"]:
            report, selects = load_report(paths[1]), None
        else:
            selection = Selection(paths or (".",), flags["filter"].strip())
            report, selects = _run(selection, flags, host), selection.covers
        if baseline and old:
            # The baseline's names were redacted when it was written.
            report, threshold = host.redactor.apply(report), float(flags["regression_threshold"])
            report = with_comparison(report, old, baseline, threshold, selects)
        write_report(render_report(host.redactor.apply(report), _format(flags)), flags["report"])
    if report["status"] != "ok":
        if flags["report"]:
            options.announce(f"evaluate failed; the report is in {flags['report']}")
        raise SystemExit(1)


@contextmanager
def _exit_on(kind: type[NoVerdict], code: int) -> Iterator[None]:
    try:
        yield
    except kind as error:
        options.announce(f"error: {error}")
        raise SystemExit(code) from error


def _format(flags: dict[str, Any]) -> str:
    is_page = (flags["report"] or "").lower().endswith((".html", ".htm"))
    return "json" if flags["json"] else flags["format"] or ("html" if is_page else "json")


def _check_report_file(paths: tuple[str, ...], flags: dict[str, Any]) -> None:
    from driftgate.gate.own_files import refuse_unwritable

    inputs = [*(() if flags["compare"] else paths), *(flags[name] for name in _FIXTURE_FLAGS)]
    refuse_unwritable(Path(flags["report"]), "the report")
    if _is_among(flags["report"], inputs) or flags["report"].endswith(".py"):
        raise click.UsageError("--report names a script or the fixture, and would overwrite it")


def _is_among(file: str, others: Iterable[str | None]) -> bool:
    """Say whether one of the other paths leads to the same file."""
    return any(Path(file).resolve() == Path(other).resolve() for other in others if other)


def _check_compare(paths: tuple[str, ...], flags: dict[str, Any]) -> None:
    if len(paths) != 2:
        raise click.UsageError("--compare takes exactly two reports: OLD NEW")
    if any(flags[name] for name in ("list", "filter", "baseline", *_FIXTURE_FLAGS)):
        raise click.UsageError(
            "--compare runs nothing, so it takes no --list, --filter, --baseline or fixture"
        )


def _run(selection: "Selection", flags: dict[str, Any], host: Host) -> "Report":
    from driftgate.evaluate.run import CannotStart, evaluate_blocks, list_blocks

    fixtures = [name for name in _FIXTURE_FLAGS if flags[name]]
    if len(fixtures) > 1:
        raise no_verdict("give only one of --replay, --record and --update-golden")
    record, parallel = flags["record"] or flags["update_golden"], flags["parallel"]
    settings = options.settings_of(
        flags, paths=selection.paths, record=record, parallel=1 if fixtures else parallel
    )
    if flags["list"] or not selection.blocks:
        return list_blocks(selection)
    with _exit_on(CannotStart, 2):
        return evaluate_blocks(
            selection, settings, host, update_golden=bool(flags["update_golden"])
        )
