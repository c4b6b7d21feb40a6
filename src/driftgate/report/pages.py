"""Renders the HTML templates, each a page that asks for no other file, and writes reports out."""

import base64
import hashlib
import sys
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.values import as_text
from driftgate.core.wording import clip, points
from driftgate.report import case_text, causes, figures, formats, proof, rates
from driftgate.report.escaping import direction, isolated, visible

if TYPE_CHECKING:
    from jinja2 import Environment

_FILTERS = (
    as_text,
    clip,
    formats.duration,
    formats.first_lines,
    formats.head,
    formats.last_lines,
    formats.metric_value,
    formats.moment,
    formats.money,
    formats.one_line,
    formats.plural,
    points,
    formats.rate,
    direction,
    isolated,
)


def render(template: str, **values: object) -> str:
    return visible(_templates().get_template(template).render(values))


def problem_page(title: str, message: str, *, in_dashboard: bool = False) -> str:
    return render("dashboard/problem.html", title=title, message=message, in_dashboard=in_dashboard)


def macros(template: str, **values: object) -> Any:
    """Load a template's macros as functions. What they return may be handed to `render`."""
    return _templates().get_template(template).make_module(values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("driftgate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update({function.__name__: function for function in _FILTERS})
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates.globals.update(style=_asset("page.css"), script=script, script_hash=digest)
    templates.globals.update(case_text=case_text, causes=causes, figures=figures, rates=rates)
    templates.globals.update(proof=proof)
    templates.tests["code"] = lambda piece: isinstance(piece, formats.Code)
    return templates


def _asset(name: str) -> str:
    return (files("driftgate.report") / "templates" / name).read_text(encoding="utf-8")


def write_report(text: str, file: Path | str | None) -> None:
    """Write a report to `file`, or else to stdout. Raises NoVerdict if that fails."""
    data = f"{text}\n".encode()
    try:
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_bytes(data)
        else:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    except OSError as error:
        message = f"cannot write the report: {error.strerror}"
        raise no_verdict(message, Location(str(file or "stdout"))) from error
