"""Finds what an address asks for, and hands it to its page."""

import re
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from driftgate.baselines.store_view import lost_store
from driftgate.commands.dashboard.versions import Versions
from driftgate.commands.project import LocalProject
from driftgate.compare.runs import compare_runs
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.core.wording import listed
from driftgate.gate.settings import DEFAULT_STORE
from driftgate.report.comparison import comparison_html
from driftgate.report.dashboard import cases, runs, versions
from driftgate.report.dashboard.address import Address
from driftgate.report.dashboard.frame import LOCAL, Frame, Source
from driftgate.report.dashboard.history import History
from driftgate.report.html import html_report
from driftgate.results.findings import Finding
from driftgate.results.history import PastRun
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.store.local_runs import OUTLINED_RUNS
from driftgate.store.store import Store

_NUMBER = re.compile(r"[0-9]{1,18}")


class NotFound(Exception):
    def __init__(self, message: str, title: str = "Not found") -> None:
        super().__init__(message)
        self.title = title


def page_at(target: str, project: LocalProject) -> str:
    """Render the page for a request's path and query. Raises NotFound, or NoVerdict."""
    address = Address.parse(target)
    request = _Request(address, project)
    match [unquote(part) for part in address.path.strip("/").split("/")]:
        case [""] | ["runs"]:
            return runs.runs_page(request.frame, request.history(request.source))
        case ["runs", name]:
            return request.run(name)
        case ["compare"]:
            return request.comparison()
        case ["cases"]:
            return cases.cases_page(request.frame, request.history(request.source))
        case ["case"]:
            return request.case()
        case ["baselines"]:
            return request.versions()
        case ["baselines", prefix]:
            return request.version(prefix)
    raise NotFound("The dashboard has no such page.")


class _Request:
    def __init__(self, address: Address, project: LocalProject) -> None:
        self._address = address
        self._project = project
        self._histories: dict[Source, History] = {}

    def run(self, name: str) -> str:
        if whole := self._whole(name):
            return html_report(whole, in_dashboard=True)
        history, run = self._find(name)
        return runs.outline_page(self.frame, history.before(run), run)

    def comparison(self) -> str:
        names = self._address.get("a"), self._address.get("b")
        if not all(names):
            raise NotFound("Choose two on the list of runs.", "Nothing to compare")
        a, b = map(self._whole, names)
        if not (a and b):
            before, after = (self._find(name)[1] for name in names)
            return runs.outline_page(self.frame, before, after, is_comparison=True)
        try:
            comparison = compare_runs(a, b, (f"Run {names[0]}", f"Run {names[1]}"))
        except NoVerdict as error:
            raise NotFound(str(error), "Cannot compare these runs") from error
        return comparison_html(comparison, in_dashboard=True)

    def case(self) -> str:
        key = CaseKey(self._address.get("suite"), self._address.get("id"))
        holders = [source for source in self._sources if self.history(source).latest(key)]
        baselines = None
        if self._store:
            baselines = self._versions.of_case(key, self._address.number("depth"))
        if not holders and not (baselines and (baselines.changes or baselines.unread)):
            raise NotFound(f"No run or version holds the case {key}.")
        source = self._chosen(holders)
        history = self.history(source) if holders else History([])
        onset, result = history.onset(key), None
        if onset and (run := onset.first).is_kept:
            result = self._project.runs.case_at(int(run.id), run.outcomes.positions[key])
        frame = Frame(self._address, holders, source, self._notices)
        return cases.case_page(frame, key, history, result, baselines)

    def versions(self) -> str:
        stored = self._versions
        page = self._address.page_of(stored.all[::-1], versions.page_size(stored.all))
        described = [stored.describe(info) for info in page.items]
        return versions.versions_page(self._plain_frame, page, described, stored.in_force())

    def version(self, prefix: str) -> str:
        stored, prefix = self._versions, prefix.strip().lower()
        found = [info for info in stored.all if info.id.startswith(prefix)]
        if len(found) > 1:
            names = listed([info.short_id for info in found])
            raise NotFound(f"{prefix} is the start of {names}.", "More than one version")
        if not found:
            missing = f"The store {self._project.store.name} holds no version {prefix}."
            raise NotFound("\n".join([missing, *(str(n.diagnostic) for n in self._notices)]))
        return versions.version_page(self._plain_frame, stored.describe(found[0]))

    @cached_property
    def frame(self) -> Frame:
        return Frame(self._address, self._sources, self.source, self._notices)

    @property
    def source(self) -> Source:
        return self._chosen(self._sources)

    def history(self, source: Source) -> History:
        if source not in self._histories:
            self._histories[source] = History(
                self._project.runs.history()
                if source == LOCAL
                else self._project.store.shared.base_runs.history(*source)
            )
        return self._histories[source]

    @property
    def _plain_frame(self) -> Frame:
        return Frame(self._address, [], LOCAL, self._notices)

    def _chosen(self, sources: list[Source]) -> Source:
        if not (branch := self._address.get("branch")):
            return sources[0] if sources else LOCAL
        source = Source(self._address.get("gate") or "default", branch)
        if source not in self._sources and not self._notices:
            raise NotFound(f"The store holds no base runs of {source}.")
        return source if source in sources else sources[0] if sources else LOCAL

    @cached_property
    def _sources(self) -> list[Source]:
        stored = self._store.shared.base_runs.branches() if self._store else []
        return [LOCAL] * bool(self.history(LOCAL).runs) + [Source(*each) for each in stored]

    def _whole(self, name: str) -> RunResult | None:
        return self._project.runs.get(int(name)) if _NUMBER.fullmatch(name) else None

    def _find(self, name: str) -> tuple[History, PastRun]:
        """Find a run in outline: a local one by its number, a base run by its hash."""
        is_number = _NUMBER.fullmatch(name)
        for history in map(self.history, [LOCAL] if is_number else self._sources):
            if run := history.find(name):
                return history, run
        raise NotFound(
            f"There is no run {name}. This folder keeps the outlines of its last "
            f"{OUTLINED_RUNS:,} runs, and the store those of each branch."
        )

    @cached_property
    def _versions(self) -> Versions:
        return Versions(self._project, has_runs=bool(self.history(LOCAL).runs))

    @cached_property
    def _opened(self) -> Store | NoVerdict:
        try:
            return self._project.store
        except NoVerdict as error:
            return error

    @property
    def _store(self) -> Store | None:
        """The store, if it can be read. This folder's runs are shown either way."""
        return self._opened if isinstance(self._opened, Store) else None

    @cached_property
    def _notices(self) -> list[Finding]:
        """Say so if the store cannot be read, is lost, or was never there."""
        store = self._opened
        if isinstance(store, NoVerdict):
            return [Finding("cannot_judge", "error", each) for each in store.diagnostics]
        if self._project.has_lost_store:
            return [lost_store(store.name, "`driftgate bless`")]
        if store.presence == "new" and store.name != str(Path(DEFAULT_STORE)):
            fix = "check `--store` and `DRIFTGATE_STORE`; if it is new, `driftgate bless` makes it"
            missing = Diagnostic(f"there is no store at {store.name}", fix=fix)
            return [Finding("store_new", "warning", missing)]
        return []
