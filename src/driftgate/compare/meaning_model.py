"""Finds, installs and loads the model of `unchanged: [meaning]`, when it is first needed."""

import importlib
import os
import subprocess
import sys
import threading
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.files import cache_folder
from driftgate.core.parallel import Stop
from driftgate.core.wording import clip
from driftgate.results.snapshot import Definition

if TYPE_CHECKING:
    from driftgate.compare.entailment import EntailmentModel

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
_DEFAULT_REVISION = "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"
_PACKAGES = ("ctranslate2", "huggingface_hub", "safetensors", "tokenizers")
_LOCKED_PROJECT = Path(sys.prefix, "locked")
"""Where the image and the Action keep the lock file that they installed driftgate from."""
_LOADING = threading.Lock()


class _NoModel(Stop, NoVerdict):
    """Ends a run with what it has, and any other command with no verdict."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        Stop.__init__(self, diagnostic)
        NoVerdict.__init__(self, diagnostic)


def can_check_meaning() -> bool:
    """Tell whether the extra is installed, or driftgate may install it."""
    return _is_installed() or _LOCKED_PROJECT.is_dir()


def contradiction(definition: Definition, old: str, new: str) -> float:
    """Return the probability that `new` contradicts `old`. Raises Stop if there is no model."""
    name = definition.meaning_model or DEFAULT_MODEL
    try:
        with _LOADING:
            model = _load(name, Path(definition.path).parent.absolute())
    except Exception as error:  # the hub's client and the runtime each raise kinds of their own
        reason = clip(" ".join(str(error).split()) or type(error).__name__, 400)
        message = f"the model of `meaning`, {name}, cannot be loaded: {reason}"
        fix = "let this machine reach the Hugging Face hub, or set `meaning_model` to a folder"
        raise _NoModel(Diagnostic(message, Location(definition.path), fix)) from error
    return _score(model, old, new)


@lru_cache(maxsize=4096)  # samples repeat their sentences
def _score(model: "EntailmentModel", old: str, new: str) -> float:
    return model.contradiction(old, new)


@cache
def _load(name: str, suite_folder: Path) -> "EntailmentModel":
    if not _is_installed():
        _install()
    folder = suite_folder / name
    if folder.is_dir() or name.startswith((".", "/")):
        return _model_at(folder.resolve())
    from driftgate.compare.entailment import download

    return _model_at(download(name, _DEFAULT_REVISION if name == DEFAULT_MODEL else None))


@cache
def _model_at(folder: Path) -> "EntailmentModel":
    from driftgate.compare.entailment import EntailmentModel

    return EntailmentModel(folder, cache_folder(os.environ) / "models")


def _is_installed() -> bool:
    return all(map(find_spec, _PACKAGES))


def _install() -> None:
    """Add the extra's locked packages to driftgate's own environment."""
    from uv import find_uv_bin

    if not _LOCKED_PROJECT.is_dir():
        raise ImportError("the extra driftgate[meaning] is not installed")
    options = "--frozen --inexact --no-config --no-default-groups --no-install-project --no-build"
    done = subprocess.run(
        [find_uv_bin(), "sync", "--quiet", "--extra=meaning", *options.split()],
        cwd=_LOCKED_PROJECT,
        # The job's own choice of a project or a Python must not move driftgate's.
        env={name: value for name, value in os.environ.items() if not name.startswith("UV_P")}
        | {"UV_PROJECT_ENVIRONMENT": sys.prefix, "UV_PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise ImportError(f"uv could not install driftgate[meaning]: {done.stderr}")
    importlib.invalidate_caches()
