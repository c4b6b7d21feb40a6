"""A worker's entry point. Run by path, in a Python that need not have driftgate installed.

boot.py CONNECTION [FOLDER LIBRARY...]
"""

import importlib
import importlib.util
import os
import sys
from pathlib import Path


def _load_package(name: str, folder: Path, submodules: list[str]) -> None:
    spec = importlib.util.spec_from_file_location(
        name, folder / "__init__.py", submodule_search_locations=submodules
    )
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    _load_package("driftgate", here.parent, [])
    sys.modules["driftgate"].__path__ = []  # the rest of driftgate needs its own dependencies
    _load_package("driftgate.harness", here, [str(here)])
    worker = importlib.import_module("driftgate.harness.worker")
    script, connection, *early = sys.argv
    del sys.argv[1:]
    if early:
        preload = importlib.import_module("driftgate.harness.preloading").preload
        if not preload(early[0], early[1:]):
            os.execv(sys.executable, [sys.executable, "-u", "-X", "utf8", script, connection])
    worker.serve(int(connection))


if __name__ == "__main__":
    main()
