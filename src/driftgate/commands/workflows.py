"""What a repository's GitHub workflows say of the gate in one of its folders."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from driftgate.core.values import Json
from driftgate.gate.checkout import gate_name


class WorkflowGate(NamedTuple):
    name: str
    store: str


def gates_of(root: Path, folder: str) -> list[WorkflowGate]:
    """List the gates that run in `folder`, which is relative to the repository's `root`.
    A step whose folder or name is an expression is passed over: only a job knows its value."""
    found = set()
    for inputs in _driftgate_steps(root):
        own_folder = posixpath.normpath(inputs.get("working-directory") or ".")
        name = inputs.get("name") or own_folder
        if own_folder == folder and "${{" not in name and inputs.get("command") != "bless":
            found.add(WorkflowGate(gate_name(name), inputs.get("store") or "cache"))
    return sorted(found)


def _driftgate_steps(root: Path) -> Iterator[dict[str, Json]]:
    for file in root.glob(".github/workflows/*.y*ml"):
        # GitHub runs no workflow that is malformed.
        with suppress(OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
            for job in yaml.load(file.read_bytes(), yaml.BaseLoader)["jobs"].values():
                for step in job.get("steps", ()):
                    if "driftgate" in step.get("uses", ""):
                        yield {name: text.strip() for name, text in step.get("with", {}).items()}
