"""A checkout and its stores, as a person at a terminal sees them."""

import os
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from driftgate.baselines.choice import in_checkout
from driftgate.baselines.lineage import FIRST_PARENTS_TO_STORE, walk_first_parents
from driftgate.baselines.store_view import StoreView, lost_store, new_store, read_base_state
from driftgate.baselines.stored_answers import add_answers, answers_in_checkout
from driftgate.clients.git import Git
from driftgate.commands.workflows import WorkflowGate, gates_of
from driftgate.core.diagnostics import Diagnostic, NoVerdict, no_verdict
from driftgate.core.files import display_path
from driftgate.core.values import content_id
from driftgate.core.wording import listed
from driftgate.gate.bundle.out_folder import bundle_paths
from driftgate.gate.checkout import OWN_FOLDER, context_of, make_ignored_folder
from driftgate.gate.planning.plan import Plan
from driftgate.gate.recording.answers import StoredAnswers, join_answers, read_answers
from driftgate.gate.settings import DEFAULT_STORE, Host, RunSettings
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import BaseState, Version, VersionInfo
from driftgate.results.findings import Finding
from driftgate.results.run import RunContext, RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.store.local_runs import LocalRuns, Scope
from driftgate.store.remote import PathRemote
from driftgate.store.store import Store, remote_at

USUAL_TRUNKS = ("main", "master")


class LocalProject:
    """The working directory: its git checkout, its store and its recent runs."""

    def __init__(self, address: str, host: Host, out: Path | None = None) -> None:
        self.host = host
        self.git = Git(host.environment)
        self._remote = remote_at(address, host.environment)
        self.has_file_store = is_file = isinstance(self._remote, PathRemote)
        self._seen_as = display_path(address) if is_file else address
        self._own_files = [*([Path(address)] if is_file else []), *bundle_paths(out)]
        # Never beside the store, which may be committed, or shared with other checkouts.
        folder = OWN_FOLDER.absolute()
        self._private = folder / f"{_private_stem(self._seen_as)}.local.db"
        self.runs = LocalRuns(folder / "driftgate.runs.db")
        implied = address == (host.environment.get("DRIFTGATE_STORE") or DEFAULT_STORE)
        self.store_flags = () if implied else ("--store", address)

    @cached_property
    def context(self) -> RunContext:
        return context_of(self.git.checkout(), self._own_files)

    @cached_property
    def store(self) -> Store:
        return Store(self._remote, PathRemote(self._private))

    @cached_property
    def workflow_gates(self) -> list[WorkflowGate]:
        """The gates that the repository's workflows run in this folder."""
        root = self.git.root()
        return gates_of(root, self.context.working_directory) if root else []

    @property
    def author(self) -> str:
        environment = self.host.environment
        return self.git.user() or environment.get("USER") or environment.get("USERNAME", "someone")

    @property
    def has_lost_store(self) -> bool:
        """Whether the store held baselines, and they are gone."""
        if self.store.shared.has_versions:
            return False
        return self.store.presence == "lost" or self.runs.has_seen(self._seen_as)

    def store_view(self, base: str | None = None) -> StoreView:
        """Read the store as of `base`, or else of the commit that is checked out."""
        commit = self.git.resolve(base) if base is not None else self.context.commit
        if base is not None and not commit:
            raise no_verdict(f"git knows no commit {base!r}", fix="check --base, or `git fetch`")
        store, versions = self.store, self.store.versions()
        base_runs = store.shared.base_runs.of_gate(self.context.gate)
        ancestry = self.ancestry(commit) if commit and (versions or base_runs) else None
        in_force = in_checkout(versions, store.entries, ancestry, self.context.branch)
        findings = tuple(self._warnings(versions))
        return StoreView(store, in_force, ancestry or (), base_runs, findings)

    def base_state(self, view: StoreView, plan: Plan, keys: Collection[CaseKey]) -> BaseState:
        """Read what the cases are compared with. A baseline that the checkout's history does not
        reach is used in a shallow clone, which cannot tell, and is otherwise named in a warning."""
        unseen = [key for key in keys if key not in view.in_force.snapshots]
        if not (unseen and view.ancestry):
            return read_base_state(view, plan, keys)
        versions = self.store.versions()
        trunk = [v for v in versions if v.merged_as or v.blessing.branch in USUAL_TRUNKS]
        newest = in_checkout(versions, self.store.entries, None, None)
        held = [key.case_id for key in unseen if newest.snapshot_id(key)]
        if self.git.is_shallow():
            view.in_force.fill_gaps(in_checkout(trunk, self.store.entries, None, None))
            view.in_force.fill_gaps(newest)
        elif held:
            message = (
                f"the baselines in {self.store.name} belong to other branches or later commits, "
                f"for {listed(held)}"
            )
            fix = "name one with `--base REF`, or bless this run"
            warning = Finding("baseline_fallback", "warning", Diagnostic(message, fix=fix))
            view = replace(view, findings=(*view.findings, warning))
        return read_base_state(view, plan, keys)

    def stored_answers(self, view: StoreView, keys: Collection[CaseKey]) -> StoredAnswers:
        """Give the blessed answers for finding causes, and each case's latest ones for reuse.

        The blessed ones answer what those do not, as after a bad edit was undone.
        """
        blessed = cache(lambda: answers_in_checkout(view, self.context, with_local=True))
        return StoredAnswers(
            blessed,
            lambda: join_answers([(blessed(), None), *_read(self.runs.latest_answers(keys))]),
            lambda: list(filter(None, [blessed()])),
        )

    def add_answers(
        self, version: Version, newer: Iterable[tuple[bytes, Collection[CaseKey]]], *, local: bool
    ) -> None:
        """Put `newer` in the place of the answers of a version's cases."""
        earlier = answers_in_checkout(self.store_view(), self.context, with_local=local)
        keys = {entry.key for entry in version.entries}
        database, gate = self.store.database(local=local), self.context.gate
        add_answers(database, gate, version.blessing, earlier, _read(newer), dropping=keys)

    def begin(self, unfinished: RunResult, settings: RunSettings) -> int | None:
        """Note that a run has begun, so that `bless` takes no older one if it never ends."""
        scope = Scope(tuple(map(display_path, settings.paths)), settings.cases, settings.tags)
        with suppress(NoVerdict):  # `keep` will say why
            self._make_own_folder()
            return self.runs.begin(unfinished, self.host.redactor.apply(scope))
        return None

    def keep(
        self, run: RunResult, answers: Recording | None = None, number: int | None = None
    ) -> None:
        """Keep a run for `bless`, `--reuse` and the dashboard. Failing to is only a warning."""
        try:
            self._make_own_folder()
            self.runs.add(run, answers.to_bytes() if answers else None, number)
        except NoVerdict as error:
            self.host.announce(f"warning: this run is not kept, so it cannot be blessed: {error}")

    def save(self, *, local: bool, commit: str | None) -> None:
        """Save the local or the shared store, the latter with the history of `commit`."""
        shared = self.store.shared
        if commit and not local:
            known, ask = shared.first_parents(), self.git.first_parents
            shared.add_first_parents(
                walk_first_parents(commit, known, ask, (), FIRST_PARENTS_TO_STORE).learned
            )
        self._make_own_folder()
        self.store.save(local=local)
        with suppress(NoVerdict):
            if shared.has_versions:
                self.runs.note_seen(self._seen_as)
            else:
                self.runs.forget_seen(self._seen_as)

    def _make_own_folder(self) -> None:
        with suppress(OSError):  # the write that follows says what is wrong
            make_ignored_folder(OWN_FOLDER)

    def ancestry(self, commit: str) -> list[str]:
        """List a commit's ancestors, by the stored parents past the edge of a shallow clone."""
        ancestry = self.git.ancestors(commit) or [commit]
        known = self.store.shared.first_parents()
        beyond = walk_first_parents(ancestry[-1], known, self.git.first_parents, (), 1).commits
        return list(dict.fromkeys([*ancestry, *beyond]))

    def _warnings(self, versions: Sequence[VersionInfo]) -> Iterator[Finding]:
        store = self.store
        if store.shared.has_versions:
            with suppress(NoVerdict):
                self._make_own_folder()
                self.runs.note_seen(self._seen_as)
        elif self.has_lost_store:
            yield lost_store(store.name, "`driftgate bless`")
            return
        if not versions:
            how = "`driftgate bless` keeps this run's outputs as baselines"
            if self.has_file_store and self.workflow_gates and self.git.remotes():
                pull = shlex.join(["driftgate", "pull", *self.store_flags])
                how = f"`{pull}` fetches those that the Action has saved on GitHub; or {how}"
            yield new_store(store.name, how)


def _private_stem(store: str) -> str:
    """Name the file of a store's local blessings, so that a new store starts afresh."""
    return "driftgate" if store == DEFAULT_STORE else content_id(os.fsencode(store))[:12]


def _read(
    parts: Iterable[tuple[bytes, Collection[CaseKey]]],
) -> list[tuple[Recording | None, Collection[CaseKey]]]:
    return [(read_answers(data), keys) for data, keys in parts]
