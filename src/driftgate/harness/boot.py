"""A worker's entry point: `boot.py CONNECTION`, in a Python that need not have driftgate."""

import importlib
import importlib.util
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
    worker.serve(int(sys.argv.pop()))


if __name__ == "__main__":
    main()
