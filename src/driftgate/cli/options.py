"""Options that several commands share, and how flags become settings."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from driftgate.cli import example as example
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.host import announce as announce
from driftgate.gate.host import this_host as this_host
from driftgate.gate.settings import DEFAULT_STORE, RunSettings, parse_setting

if TYPE_CHECKING:
    from driftgate.commands.project import LocalProject

Decorator = Callable[[Any], Any]
Given = TypeVar("Given", bound=str | tuple[str, ...] | None)


def value_option(*names: str, parse: Callable[[str], object], **options: Any) -> Decorator:
    """Declare a flag whose text is read by `parse`, which says in a ValueError what to give."""

    def read(context: click.Context, option: click.Parameter, text: str | None) -> object:
        return None if text is None else _parsed(not_empty(context, option, text), parse)

    return click.option(*names, type=str, callback=read, **options)


def agent_option(help: str) -> Decorator:
    """Declare `--agent`, which takes what a suite's `agent` does."""

    def checked(uri: str) -> str:
        from driftgate.spec.workflow_agents import check_agent_uri

        check_agent_uri(uri)
        return uri.strip()

    return value_option("--agent", parse=checked, metavar="AGENT", help=help)


def setting_option(flag: str, metavar: str, help: str, field: str = "") -> Decorator:
    """Declare the flag for a field of RunSettings, which has its default and its bounds."""
    field = field or flag.removeprefix("--").replace("-", "_")
    parse, default = partial(parse_setting, RunSettings, field), getattr(RunSettings, field)
    help += "" if default is None else f"  [default: {default}]"
    return value_option(flag, field, parse=parse, default=default, metavar=metavar, help=help)


def repeated_option(flag: str, metavar: str, help: str, field: str) -> Decorator:
    """Declare a flag that adds to a list in RunSettings each time that it is given."""

    def read(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
        parse = partial(parse_setting, RunSettings, field)
        lists = (_parsed(text, parse) for text in not_empty(context, option, texts))
        return tuple(value for values in lists for value in values)

    help += " Repeats."
    return click.option(flag, field, multiple=True, callback=read, metavar=metavar, help=help)


def settings_of(flags: Mapping[str, Any], **fixed: Any) -> RunSettings:
    """Make the settings from `fixed`, and from every flag that is named like a field."""
    given = {name: flags[name] for name in RunSettings.__annotations__ if name in flags}
    return RunSettings(**given | fixed)


def open_project(store: str, out: Path | None = None) -> "LocalProject":
    """Open the working directory's checkout and its store."""
    from driftgate.commands.project import LocalProject

    return LocalProject(store, this_host(), out)


def not_empty(context: click.Context, option: click.Parameter, value: Given) -> Given:
    """Refuse an empty value, as from an unset variable, which would be ignored or mean "."."""
    if "" in (value if isinstance(value, tuple) else (value,)):
        raise click.BadParameter("it is empty")
    return value


def portable(path: str) -> str:
    """Make a path relative if it can be, so that a bundle's paths hold in another checkout."""
    inside = Path(path).is_absolute() and Path(path).is_relative_to(Path.cwd())
    return Path(path).relative_to(Path.cwd()).as_posix() if inside else path


def refuse_given(names: Collection[str], why: str) -> None:
    """Refuse any of these flags that was typed, since it would do nothing."""
    context = click.get_current_context()
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source is ParameterSource.COMMANDLINE:
            shown = parameter.opts[0] if isinstance(parameter, click.Option) else "PATH"
            raise click.UsageError(f"{shown} {why}")


def _parsed(text: str, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(text)
    except ValueError as expected:
        raise click.BadParameter(f"it is {text!r}; give {expected}") from None


def _store(context: click.Context, option: click.Parameter, value: str | None) -> str:
    if value is not None:
        return value
    try:
        return this_host().environment.get("DRIFTGATE_STORE") or DEFAULT_STORE
    except NoVerdict:  # a bad .env: the command meets it again, and ends in its own way
        return DEFAULT_STORE


def _variables(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    if bad := [pair for pair in pairs if "=" not in pair[1:]]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def _paths(
    context: click.Context, option: click.Parameter, paths: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(map(portable, not_empty(context, option, paths))) or RunSettings.paths


paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...", callback=_paths)
store_option = click.option(
    "--store",
    metavar="PATH|S3-URL",
    callback=_store,
    help=f"Where baselines live.  [default: $DRIFTGATE_STORE, else {DEFAULT_STORE}]",
)
case_option = click.option(
    "--case", "cases", multiple=True, metavar="ID", help="Only this case, or SUITE:ID. Repeats."
)
tag_option = click.option(
    "--tag", "tags", multiple=True, metavar="NAME", help="Only cases with this tag. Repeats."
)
record_host_option = repeated_option(
    "--record-host", "HOST", "Also record and replay calls to this service.", "record_hosts"
)
volatile_option = repeated_option(
    "--volatile", "PATTERN", "Mask this when requests are matched with recorded ones.", "volatile"
)
var_option = click.option(
    "--var",
    "variables",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_variables,
    help="A workflow's ${user.NAME}. Repeats.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
out_option = value_option(
    "--out", parse=Path, metavar="DIR", help="Write the reports and bundle here."
)
reason_option = click.option("--reason", default="", help="Why. It is kept in the history.")
threshold_option = setting_option(
    "--regression-threshold", "X", "How far a script's pass rate may fall; 0.05 is five points."
)
python_option = click.option(
    "--python",
    metavar="EXE",
    help="The Python for your code.  [default: the active virtual environment, .venv, driftgate's]",
)
install_option = click.option(
    "--install",
    metavar="auto|PIP-ARGS",
    help="First build an environment for your code, outside the checkout.",
)
timeout_option = setting_option("--timeout", "SECONDS", "The time limit of each case.", "timeout_s")
