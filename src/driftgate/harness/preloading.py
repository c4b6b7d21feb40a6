"""Imports libraries before a worker is told of its run."""

from __future__ import annotations

import gc
import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def preload(folder: str, names: list[str]) -> bool:
    """Import each module, or the module of each object. False if the worker is spoiled by it.

    It is when an import failed halfway, or took a name that one of the user's own modules has.
    """
    earlier = set(sys.modules)
    gc.disable()  # nearly all that an import creates stays alive
    try:
        for name in names:
            module, _, last = name.rpartition(".")
            if not (module and hasattr(importlib.import_module(module), last)):
                importlib.import_module(name)
    except Exception:
        return False
    gc.freeze()
    gc.enable()
    folders = [folder, str(Path.cwd())]
    specs = (
        PathFinder.find_spec(name, folders) for name in {*sys.modules} - earlier if "." not in name
    )
    return not any(spec and spec.origin for spec in specs)
