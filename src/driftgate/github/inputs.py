"""The Action's inputs, which the runner passes as text in INPUT_* variables."""

import posixpath
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from driftgate.core.diagnostics import no_verdict
from driftgate.gate.checkout import gate_name
from driftgate.gate.settings import FRACTION, RunSettings, choose, parse_setting
from driftgate.github.step import StepSettings

_RUN_INPUTS = (
    *("paths", "cases", "tags", "parallel", "timeout", "strict-baseline", "regression-threshold"),
    *("weakened", "replay", "record", "record-hosts", "volatile", "reuse", "max-cost", "shard"),
    *("python", "install", "stop-early"),
)
_STEP_INPUTS = (
    "store",
    "comment",
    "retention-days",
    "image",
    "reason",
    "pr",
    "sha",
    "restore",
    "bisect",
)
_FIELD_NAMES = {"timeout": "timeout_s", "record": "keep_traffic"}


def _field(name: str) -> str:
    return _FIELD_NAMES.get(name, name.replace("-", "_"))


def _default(model: type, name: str) -> str:
    value = getattr(model, _field(name))
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(value) if isinstance(value, tuple) else str(value or "")


# `uses: docker://…` skips action.yml, so its defaults are needed here too.
DEFAULTS = {
    **{name: _default(RunSettings, name) for name in _RUN_INPUTS},
    **{name: _default(StepSettings, name) for name in _STEP_INPUTS},
    # These differ from the command line's.
    **{"parallel": "4", "record": "true", "reuse": "auto", "install": "auto"},
    **{"stop-early": "true"},
    **{"command": "run", "working-directory": ".", "name": "", "github-token": ""},
}


class Inputs:
    def __init__(self, environment: Mapping[str, str], *, on_host: bool = False) -> None:
        self._environment = environment
        self._on_host = on_host
        self._defaults = DEFAULTS | {"install": ""} if on_host else DEFAULTS

    def text(self, name: str) -> str:
        """Return an input or, if it is empty, its default. An empty `install` means none."""
        given = self._environment.get(f"INPUT_{name.upper()}", self._defaults[name]).strip()
        return given if name == "install" else given or self._defaults[name]

    def command(self) -> str:
        """Return what the step is to do."""
        return str(self._read("command", partial(choose, choices=("run", "bless", "merge"))))

    def settings(self) -> StepSettings:
        """Read every input. Raises NoVerdict, naming the first that is wrong."""
        if self.text("regression-threshold"):  # "5", meant as 5%, would turn the check off
            self._read("regression-threshold", FRACTION)
        run = RunSettings(**self._fields(RunSettings, _RUN_INPUTS))
        if not run.python:
            python = self._python_of_the_job() if self._on_host else self._version_of_the_job()
            run = replace(run, python=python)
        fields = self._fields(StepSettings, _STEP_INPUTS)
        return StepSettings(run, self._gate(), on_host=self._on_host, **fields)

    def settings_for_reporting(self) -> StepSettings:
        """Return the settings that publishing needs, for a step that has a wrong input."""
        comment = self.text("comment").lower() != "false"
        return StepSettings(Inputs({}).settings().run, self._gate(), comment=comment)

    def _python_of_the_job(self) -> str | None:
        """Name the Python on the job's PATH, unless a virtual environment or `install` decides."""
        if self.text("install") or self._environment.get("VIRTUAL_ENV") or Path(".venv").is_dir():
            return None
        path = self._environment.get("PATH")
        return next((name for name in ("python3", "python") if shutil.which(name, path=path)), None)

    def _version_of_the_job(self) -> str | None:
        """Give the version that actions/setup-python chose, unless the container has it anyway.
        Only the variable reaches the container, not that Python."""
        chosen = re.search(r"/Python/(3\.[0-9]+)\.", self._environment.get("pythonLocation", ""))
        return chosen[1] if chosen and chosen[1] != f"3.{sys.version_info.minor}" else None

    def _gate(self) -> str:
        return gate_name(self.text("name") or posixpath.normpath(self.text("working-directory")))

    def _fields(self, model: type, names: tuple[str, ...]) -> dict[str, Any]:
        values = {
            _field(name): self._read(name, partial(parse_setting, model, _field(name)))
            for name in filter(self.text, names)
        }
        return {field: value for field, value in values.items() if value != ()}

    def _read(self, name: str, parse: Callable[[str], object]) -> object:
        try:
            return parse(self.text(name))
        except ValueError as expected:
            message = f"the input `{name}` is {self.text(name)!r}"
            raise no_verdict(message, fix=f"give {expected}") from None
