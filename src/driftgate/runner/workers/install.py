"""Builds the user's environment with uv, outside the checkout."""

import os
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path

from uv import find_uv_bin

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import cache_folder
from driftgate.core.redaction import Redactor
from driftgate.core.values import content_id
from driftgate.runner.workers.process import without_action_variables

_SHOWN_LINES = 40


def build_environment(
    install: str,
    python: str | None,
    environment: Mapping[str, str],
    announce: Callable[[str], None],
) -> Path | None:
    """Install the dependencies and return their folder, or None if `auto` finds none."""
    locked = install == "auto" and Path("uv.lock").is_file()
    requirements = [] if locked else _requirements(install)
    if not locked and not requirements:
        return None
    identity = repr((str(Path.cwd()), requirements, python)).encode(errors="replace")
    folder = cache_folder(environment) / "environments" / content_id(identity)
    source = "uv.lock" if locked else shlex.join(requirements)
    announce(Redactor(environment).text(f"Installing {source} into {folder}"))
    base = ["--python", python] if python else []
    if locked:
        _uv(["sync", "--frozen", *base], folder, environment)
    else:
        _uv(["venv", "--allow-existing", *base, str(folder)], folder, environment)
        pip = ["pip", "install", "--exact", "--python", str(folder)]
        _uv([*pip, *requirements], folder, environment)
    _expose_source_folder(folder)
    return folder


def python_of_version(
    version: str, environment: Mapping[str, str], announce: Callable[[str], None]
) -> str:
    """Find a Python of this version, and have uv download one if the machine has none."""
    variables = _uv_variables(cache_folder(environment), environment)
    find = ["python", "find", "--system", "--no-project", version]
    finished = _run_uv(find, variables)
    if finished.returncode != 0:
        announce(f"Installing Python {version}")
        finished = _run_uv(["python", "install", "--no-bin", version], variables)
        finished = finished if finished.returncode else _run_uv(find, variables)
    if finished.returncode != 0:
        raise no_verdict(
            _with_uvs_words(f"cannot get Python {version}", finished, environment),
            fix="give `--python` (in the Action, `python`) another version, or a path",
        )
    return finished.stdout.strip()


def _requirements(install: str) -> list[str]:
    """Arguments for `uv pip install`."""
    if install != "auto":
        try:
            return shlex.split(install)
        except ValueError as error:
            raise no_verdict(
                f"cannot read --install: {error}",
                fix='give `auto` or arguments for pip, such as "-r requirements-dev.txt"',
            ) from error
    if Path("requirements.txt").is_file():
        return ["-r", "requirements.txt"]
    if not Path("pyproject.toml").is_file():
        return []
    try:
        tables = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise no_verdict(f"cannot read it: {error}", Location("pyproject.toml")) from error
    if "build-system" in tables:
        return ["-e", "."]  # editable, so that a cached build never stands in for the checkout
    return ["-r", "pyproject.toml"] if "project" in tables else []


def _expose_source_folder(folder: Path) -> None:
    """A project that is not a package is not installed, yet its `src/` should import."""
    for packages in folder.glob("lib/*/site-packages"):
        (packages / "driftgate-checkout.pth").write_bytes(os.fsencode(Path("src").absolute()))


def _uv(arguments: list[str], folder: Path, environment: Mapping[str, str]) -> None:
    variables = _uv_variables(folder.parent, environment)
    finished = _run_uv(arguments, {**variables, "UV_PROJECT_ENVIRONMENT": str(folder)})
    if finished.returncode != 0:
        raise no_verdict(
            _with_uvs_words("cannot install the dependencies", finished, environment),
            fix="correct the dependencies, or say what to install with `--install PIP-ARGS`",
        )


def _uv_variables(spare_folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    variables = without_action_variables(environment)
    variables.pop("VIRTUAL_ENV", None)
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    if not os.access(variables.get("HOME", ""), os.W_OK):
        variables.setdefault("UV_CACHE_DIR", str(spare_folder / "uv"))
        variables.setdefault("UV_PYTHON_INSTALL_DIR", str(spare_folder / "python"))
    # driftgate's own Python comes last, so uv need not download one when that will do.
    own = str(Path(sys.executable).resolve().parent)
    variables["PATH"] = os.pathsep.join([variables.get("PATH", os.defpath), own])
    return variables


def _run_uv(arguments: list[str], variables: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_uv_bin(), "--color=never", "--no-progress", *arguments],
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def _with_uvs_words(
    problem: str, finished: subprocess.CompletedProcess[str], environment: Mapping[str, str]
) -> str:
    said = Redactor(environment).text(finished.stderr).strip().splitlines()[-_SHOWN_LINES:]
    return "\n".join([f"{problem}. uv said:", *said])
