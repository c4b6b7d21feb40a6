"""Imports a file as suites, and words what became of it."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.redaction import Redactor
from driftgate.gate.host import this_host
from driftgate.importing.drafts import Masker, is_suite_file, write_suites
from driftgate.importing.logs import import_log
from driftgate.importing.promptfoo import import_promptfoo
from driftgate.report.escaping import log_text


def import_file(file: Path, agent: str | None, to: Path) -> Iterator[str]:
    """Write the suites, and yield the lines to print."""
    mask = Masker(Redactor(this_host().environment))
    if file.suffix.lower() in (".js", ".cjs", ".mjs", ".ts"):
        fix = "write the config as YAML or JSON, and import that"
        raise no_verdict(
            "the file is code, which is not run", Location(display_path(file)), fix=fix
        )
    if is_suite_file(file) or fnmatch(file.name.lower(), "*promptfoo*.json"):
        imported = import_promptfoo(file, agent, to.parent if is_suite_file(to) else to, mask)
    else:
        imported = import_log(file, agent, mask)
    suites = write_suites(imported, to, mask)
    masked = ["Secrets were masked, as [redacted]."] if mask.has_masked else []
    for path, count in suites:
        yield f"created {display_path(path)}, with {count:,} case{'s' * (count != 1)}"
    yield from ("", *imported.summary, *masked)
    fixes = set()
    for note in imported.notes:
        shown = replace(note, fix=None) if note.fix in fixes else note
        yield log_text(mask(f"warning: {shown}"))
        fixes.add(note.fix)
    own = suites[0][0] if len(suites) == 1 else suites[0][0].parent
    where = "" if to == Path("evals") else f" {shlex.quote(display_path(own))}"
    yield f"\nNext: `driftgate run{where}`, then `driftgate bless{where}` to keep a baseline."
