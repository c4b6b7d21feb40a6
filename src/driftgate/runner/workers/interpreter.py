"""Chooses the Python that runs user code."""

import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from driftgate.core.container import in_container
from driftgate.core.diagnostics import no_verdict
from driftgate.runner.workers.process import without_action_variables

_PROBE = """
import os, sys, sysconfig
if sys.version_info < (3, 9):
    sys.exit("it is Python %d.%d, and 3.9 or newer is needed" % sys.version_info[:2])
if sys.prefix != sys.base_prefix and not os.path.isdir(sysconfig.get_path("purelib")):
    sys.exit("its packages were installed for another version of Python")
print("usable")
"""
_PROBE_TIMEOUT_S = 60
_VERSION = re.compile(r"3(\.\d+){0,2}")


def choose_python(
    python: str | None,
    install: str | None,
    environment: Mapping[str, str],
    announce: Callable[[str], None],
) -> str:
    """Choose the Python for user code. Raises NoVerdict.

    It is one built by `install`, else `python`, else the active virtual environment, else `.venv`,
    else driftgate's own."""
    if python and _VERSION.fullmatch(python) and not Path(python).exists():
        from driftgate.runner.workers.install import python_of_version

        python = python_of_version(python, environment, announce)
    named = _named_python(python, environment) if python else None
    folder = environment.get("VIRTUAL_ENV") or (".venv" if Path(".venv").is_dir() else None)
    if folder and not named and in_container() and _problem_with(_python_in(folder), environment):
        announce(f"Passing over {folder}, which was made outside this container")
        folder, install = None, install or "auto"
    if install:
        from driftgate.runner.workers.install import build_environment

        if built := build_environment(install, named, environment, announce):
            return _virtual_python(built, environment)
    return named or (_virtual_python(Path(folder), environment) if folder else sys.executable)


def likely_python(python: str | None, environment: Mapping[str, str]) -> str:
    """Guess what `choose_python` gives without `install`, running nothing."""
    if python and not Path(python).is_dir():
        return str(Path(python).absolute())
    folder = python or environment.get("VIRTUAL_ENV") or (Path(".venv").is_dir() and ".venv")
    return str(Path(folder).absolute() / "bin" / "python") if folder else sys.executable


def _python_in(folder: str | Path) -> str:
    return str(Path(folder).absolute() / "bin" / "python")


def _named_python(name: str, environment: Mapping[str, str]) -> str:
    if Path(name, "pyvenv.cfg").is_file():
        return _virtual_python(Path(name), environment)
    import shutil

    found = shutil.which(name, path=environment.get("PATH"))
    # Not resolved: a virtual environment's Python is a link, and is known by the link's place.
    python = str(Path(found).absolute()) if found else None
    problem = _problem_with(python, environment) if python else "there is no such program"
    if not python or problem:
        raise no_verdict(
            f"cannot use --python {name}: {problem}",
            fix="name a Python 3.9 or newer, such as .venv/bin/python or 3.12 (in the Action, "
            "the input `python`)",
        )
    return python


def _virtual_python(folder: Path, environment: Mapping[str, str]) -> str:
    python = _python_in(folder)
    if python != sys.executable and (problem := _problem_with(python, environment)):
        raise no_verdict(
            f"cannot use the virtual environment {folder}: {problem}",
            fix="make it again, pass `--install auto` (in the Action, `install: auto`), or choose "
            "a Python with `--python`",
        )
    return python


def _problem_with(python: str, environment: Mapping[str, str]) -> str | None:
    try:
        probe = subprocess.run(
            [python, "-I", "-c", _PROBE],
            env=without_action_variables(environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PROBE_TIMEOUT_S,
            check=False,
        )
    except OSError as error:
        return f"its Python does not start ({error.strerror})"
    except subprocess.TimeoutExpired:
        return f"its Python did not answer in {_PROBE_TIMEOUT_S} s"
    if probe.returncode == 0 and "usable" in probe.stdout.split():
        return None
    return probe.stderr.strip().rpartition("\n")[2] or "it does not behave like Python"
