"""The environment variables that user code sees."""

import os
from collections.abc import Mapping
from pathlib import Path

PLACEHOLDER_KEY = "driftgate-placeholder"
_LOOPBACK = "127.0.0.1"


def without_action_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The Action's inputs and runtime token are not for user code or for its build scripts."""
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith(("INPUT_", "ACTIONS_"))
    }


def worker_variables(python: str, environment: Mapping[str, str]) -> dict[str, str]:
    variables = without_action_variables(environment)
    variables.pop("PYTHONOPTIMIZE", None)  # it would switch off every assert
    # A prompt built from a set must come out the same on replay.
    variables.setdefault("PYTHONHASHSEED", "0")
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        # The SDKs refuse to start without a key, even for a replay.
        variables[name] = variables.get(name) or PLACEHOLDER_KEY
    direct = variables.get("no_proxy") or variables.get("NO_PROXY")
    if direct != "*":
        direct = f"{direct},{_LOOPBACK}" if direct else _LOOPBACK
    variables["no_proxy"] = variables["NO_PROXY"] = direct
    search_path = variables.get("PATH", os.defpath)
    variables["PATH"] = os.pathsep.join([str(Path(python).parent), search_path])
    return variables
