"""Notices a gate that left its cache store behind, by a new `name` or `working-directory`."""

import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic
from driftgate.gate.checkout import gate_name
from driftgate.github.step import Step
from driftgate.github.store.backup import store_name
from driftgate.github.store.cache import stores_in_the_cache
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey
from driftgate.store.database import Database


def refuse_renamed_gate(step: Step, branch: str, cases: Collection[CaseKey]) -> Iterator[Finding]:
    """Refuse a new store if one that no gate uses any more has baselines of the same cases."""
    workspace = step.job.workspace
    named = {store_name(gate, branch) for gate in _names_in_workflows(workspace)}
    for name, database in stores_in_the_cache(step.cache, branch, but=named):
        suites = _suite_files(database, cases)
        folders = (folder for suite in suites for folder in _folders_holding(workspace, suite))
        if suites and all(store_name(gate_name(each), branch) != name for each in folders):
            message = (
                f"the gate `{step.settings.gate}` has no baselines, while those of its cases are "
                f"in {name}, whose gate was renamed or moved"
            )
            fix = (
                "to keep them, set the input `name` to the former `name` or `working-directory` "
                f"(`default` for none) in both workflows; or run the bless workflow on {branch}"
            )
            yield Finding("cannot_judge", "error", Diagnostic(message, fix=fix))


def _suite_files(database: Database, cases: Collection[CaseKey]) -> set[str]:
    definitions = {
        entry.suite: entry.definition_id
        for version in database.versions()
        for entry in database.entries(version.id)
        if entry.key in cases and entry.definition_id
    }
    return {database.blobs.definition(each).path for each in definitions.values()}


def _names_in_workflows(workspace: Path) -> set[str]:
    """Take each word of the workflows for a gate's name, as one may stand in a matrix."""
    texts = (path.read_text("utf-8", "replace") for path in workspace.glob(".github/**/*.y*ml"))
    words = (word for text in texts for word in re.findall(r"[\w./-]+", re.sub("#.*", "", text)))
    return {gate_name(posixpath.normpath(word)) for word in words} - {gate_name("")}


def _folders_holding(workspace: Path, suite: str) -> Iterator[str]:
    for file in workspace.rglob(posixpath.basename(suite)):
        path = f"/{file.relative_to(workspace).as_posix()}"
        if path.endswith(f"/{suite}"):
            yield path.removesuffix(suite)
