"""What a Python agent must be given, so that a drafted suite fits it."""

import ast
from contextlib import suppress
from pathlib import Path


def required_parameters(agent: str, folder: Path) -> list[str] | None:
    """Read a Python agent's parameters from its source, which is not run. None if not found."""
    module, _, name = agent.removeprefix("python://").partition(":")
    stem = module.replace(".", "/")
    roots = ("evals", ".", "src") if agent.startswith("python://") else ()
    for path in (folder / root / (stem + end) for root in roots for end in (".py", "/__init__.py")):
        with suppress(OSError, SyntaxError, ValueError):
            for node in ast.parse(path.read_bytes()).body:
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
                    given = node.args
                    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
                    required = given.args[: len(given.args) - len(given.defaults)]
                    required += [one for one, default in keywords if default is None]
                    return [one.arg for one in required or given.args[:1]]
    return None
