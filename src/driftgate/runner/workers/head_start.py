"""Has the first worker import the agent's SDK while driftgate itself is still starting.

Each takes about a second. The agent is only guessed, from the text of the suites, and none of the
user's code runs: a wrong guess costs some CPU time and changes no result.
"""

import ast
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from driftgate.runner.workers.worker import WorkerProcess

# Importing one of these connects to nothing, and reads no variable that the proxy sets.
_LIBRARIES = (
    *("openai", "anthropic", "boto3", "google.genai", "pydantic_ai", "langgraph"),
    *("langchain", "langchain_core", "langchain_openai", "pydantic", "httpx", "requests", "dotenv"),
)
_AGENT = re.compile(rb"python://([\w.]+):")
_MOST_FILES = 200
_HEAD_BYTES = 1 << 16


class _Guess(NamedTuple):
    python: str
    environment: Mapping[str, str]
    folder: str
    module: str


_waiting: list[tuple[_Guess, "WorkerProcess"]] = []


@contextmanager
def head_start(
    paths: Sequence[str], python: str | None, environment: Mapping[str, str]
) -> Iterator[None]:
    """Start a worker for the first Python agent under the paths, and stop it if none takes it."""
    with suppress(OSError, ValueError):  # the run itself will say what is wrong
        _start(paths, python, environment)
    try:
        yield
    finally:
        while _waiting:
            _waiting.pop()[1].close()


def take_started(
    python: str, environment: Mapping[str, str], folder: str, name: str
) -> "WorkerProcess | None":
    """Hand over the worker that was started early, if it was for this function."""
    needed = _Guess(python, environment, folder, name.partition(":")[0])
    if _waiting and _waiting[0][0] == needed and _waiting[0][1].alive:
        return _waiting.pop()[1]
    return None


def opening_libraries(module: str, folders: Sequence[Path]) -> list[str]:
    """List the known libraries that a module imports before any other code can have run."""
    found: list[str] = []
    seen: set[Path] = set()

    def follow(name: str) -> bool:
        """Say whether importing this does nothing but import what is known."""
        if files := _own_files(name, folders):
            return all(only_imports(file, package) for file, package in files)
        if _is_known(name):
            found.append(name)
        return _is_known(name) or name.partition(".")[0] in sys.stdlib_module_names

    def only_imports(file: Path, package: str) -> bool:
        if file in seen:
            return True
        seen.add(file)
        tree = ast.parse(file.read_bytes())
        for statement in tree.body[ast.get_docstring(tree) is not None :]:
            names = _imported_by(statement, package)
            if not (names and all(map(follow, names))):
                return False
        return True

    with suppress(SyntaxError, RecursionError):
        follow(module)
    return list(dict.fromkeys(found))


def _start(paths: Sequence[str], python: str | None, environment: Mapping[str, str]) -> None:
    if environment.get("DRIFTGATE_FORK") == "0" or not (agent := _first_agent(paths)):
        return
    folder, module = agent
    if libraries := opening_libraries(module, (folder, Path.cwd())):
        from driftgate.runner.workers.interpreter import likely_python
        from driftgate.runner.workers.process import worker_variables
        from driftgate.runner.workers.worker import WorkerProcess, new_python

        python = likely_python(python, environment)
        start = new_python(python, worker_variables(python, environment), str(folder), *libraries)
        _waiting.append((_Guess(python, environment, str(folder), module), WorkerProcess(start)))


def _first_agent(paths: Sequence[str]) -> tuple[Path, str] | None:
    """Find a suite's folder and its agent's module, near the top of the paths."""
    files = (
        file
        for path in map(Path, paths)
        for level in ((path,), path.glob("*"), path.glob("*/*"))
        for file in level
    )
    for file in islice(files, _MOST_FILES):
        if file.suffix in (".yaml", ".yml") and file.is_file():
            with file.open("rb") as suite:
                if named := _AGENT.search(suite.read(_HEAD_BYTES)):
                    return file.parent.absolute(), named[1].decode()
    return None


def _own_files(name: str, folders: Sequence[Path]) -> list[tuple[Path, str]]:
    """List the user's files that an import runs, in order, each with its package."""
    parts = name.split(".")
    for folder in folders:
        files = []
        for depth in range(1, len(parts) + 1):
            place = folder.joinpath(*parts[:depth])
            if (file := place / "__init__.py").is_file():
                files.append((file, ".".join(parts[:depth])))
            elif (file := place.with_name(f"{place.name}.py")).is_file():
                files.append((file, ".".join(parts[: depth - 1])))
        if files:
            return files
    return []


def _imported_by(statement: ast.stmt, package: str) -> list[str]:
    """Name what a statement imports. In `from a import b`, that is `a.b`, a module or not."""
    if isinstance(statement, ast.Import):
        return [each.name for each in statement.names]
    if not isinstance(statement, ast.ImportFrom):
        return []
    base = package.rsplit(".", statement.level - 1)[0] if statement.level else ""
    names = (each.name.strip("*") for each in statement.names)
    return [".".join(filter(None, (base, statement.module, name))) for name in names]


def _is_known(name: str) -> bool:
    return any(f"{name}.".startswith(f"{library}.") for library in _LIBRARIES)
