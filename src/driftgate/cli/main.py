"""The `driftgate` command. Commands import their work on use, so that `--help` is instant."""

import atexit
import gc
import io
import signal
import sys
import time
from collections import UserDict
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from driftgate import __version__
from driftgate.cli import example

# Each is in the module of its name. With these summaries, `--help` imports none of them.
_COMMANDS = {
    "action": "The GitHub Action's entry point.",
    "baselines": "List each case's baseline, or the history of them.",
    "bisect": "Prove which edit broke the cases of a red run.",
    "bless": "Make each case's latest run its baseline.",
    "compare": "Set two runs side by side, such as those of two models.",
    "eval": "The same commands, spelled as in Binex.",
    "evaluate": "Run the @evaluate blocks of Python scripts, and report.",
    "golden": "Run one workflow, and compare it with an earlier run.",
    "import": "Write a suite from a promptfoo config, a chat log or traces.",
    "init": "Write a starter suite and the GitHub workflows.",
    "merge": "Join the --out folders of all shards into one run, with one verdict.",
    "pull": "Fetch the Action's baselines and answers into the local store.",
    "reproduce": "Repeat a run from its bundle, with no key and no store.",
    "run": "Run suites and scripts against their baselines.",
    "schema": "Print the JSON Schema of a suite, for editors.",
    "ui": "Browse recent runs, their diffs and the baseline history.",
}
_NO_VERDICT = 2
_SECONDS_TO_SAVE = 10


class _Commands(UserDict[str, Any]):
    """Commands by name. One that is None is imported on use, from the module of its name."""

    def __getitem__(self, name: str) -> Any:
        spelt = f"{name}_" if iskeyword(name) else name
        return self.data[name] or getattr(import_module(f"driftgate.cli.{spelt}"), spelt)


class _Driftgate(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. Whatever stops it is exit 2: neither a pass nor a failed gate."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            from driftgate.core.diagnostics import diagnostics_of
            from driftgate.gate.host import announce

            for cause in diagnostics_of(error) if isinstance(error, Exception) else ["interrupted"]:
                announce(f"error: {cause}")
        raise SystemExit(_NO_VERDICT)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


class _Binex(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_a_workflow = (
            args
            and args[0] not in (*self.commands, *ctx.help_option_names)
            and not args[0].isalpha()  # a mistyped command, as a workflow has a suffix
        )
        return super().parse_args(ctx, ["golden", *args] if names_a_workflow else args)


@click.group(
    cls=_Driftgate,
    commands=_Commands(dict.fromkeys(_COMMANDS)),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("driftgate init", "driftgate run", "driftgate bless"),
)
@click.version_option(__version__, message="driftgate %(version)s")
def driftgate() -> None:
    """A regression gate for LLM agents.

    Commands exit 0 on a pass, 1 when the gate fails, and 2 when there is no verdict.
    """


_eval = _Binex(
    "eval",
    _Commands(dict.fromkeys(["run", "bless", "baselines", "golden"])),
    help=_COMMANDS["eval"],
    epilog=example("driftgate eval run suite.yaml --format github"),
)
driftgate.add_command(_eval)


def _interrupt_on_signals() -> None:
    """Raise KeyboardInterrupt on SIGINT or SIGTERM, and ignore repeats while results are saved.

    GitHub follows the one with the other, and people press Ctrl-C twice.
    """
    ignored_until = 0.0

    def interrupt(*_: object) -> None:
        nonlocal ignored_until
        if time.monotonic() >= ignored_until:
            ignored_until = time.monotonic() + _SECONDS_TO_SAVE
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as in a background job
        signal.signal(signal.SIGINT, interrupt)


def main() -> None:
    """Set up the process, and run the command line."""
    gc.set_threshold(50_000)  # nearly all that imports and a run allocate stays alive
    atexit.register(gc.freeze)  # nor is it worth a search for cycles at the exit
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    _interrupt_on_signals()
    driftgate(prog_name="driftgate")
