"""Finds what an address asks for, and hands it to its page."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from driftgate.baselines.store_view import lost_store
from driftgate.commands.dashboard import case_pages, run_pages, version_pages
from driftgate.commands.dashboard.frame import LOCAL, Address, PageFrame, RunSource
from driftgate.commands.dashboard.since import History
from driftgate.commands.dashboard.version_changes import Versions
from driftgate.commands.project import LocalProject
from driftgate.compare.runs import compare_runs
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.core.wording import listed
from driftgate.gate.checkout import OWN_FOLDER
from driftgate.gate.settings import DEFAULT_STORE
from driftgate.report.html import html_report
from driftgate.report.two_runs import comparison_html
from driftgate.results.findings import Finding, no_verdict_findings
from driftgate.results.history import PastRun
from driftgate.results.run import CaseResult, RunResult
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
    request = _PageRequest(address, project)
    match [unquote(part) for part in address.path.strip("/").split("/")]:
        case [""] | ["runs"]:
            return request.runs()
        case ["runs", name]:
            return request.run(name)
        case ["compare"]:
            return request.comparison()
        case ["cases"]:
            return case_pages.cases_page(request.frame, request.history(request.source))
        case ["case"]:
            return request.case()
        case ["baselines"]:
            return request.versions()
        case ["baselines", prefix]:
            return request.version(prefix)
    raise NotFound("The dashboard has no such page.")


class _PageRequest:
    def __init__(self, address: Address, project: LocalProject) -> None:
        self._address = address
        self._project = project
        self._histories: dict[RunSource, History] = {}

    def runs(self) -> str:
        history, blessed = self.history(self.source), None
        if self._store and history.runs and self.source == LOCAL:
            latest = history.runs[-1].outline
            later = (
                v for v in self._store.versions() if v.blessing.created_at > latest.executed_at
            )
            blessed = next((v for v in later if v.blessing.branch == latest.context.branch), None)
        return run_pages.runs_page(self.frame, history, blessed)

    def run(self, name: str) -> str:
        if whole := self._whole(name):
            return html_report(whole, in_dashboard=True)
        history, run = self._find(name)
        return run_pages.outline_page(self.frame, history.before(run), run)

    def comparison(self) -> str:
        names = self._address.get("a"), self._address.get("b")
        if not all(names):
            raise NotFound("Choose two on the list of runs.", "Nothing to compare")
        a, b = map(self._whole, names)
        if not (a and b):
            before, after = (self._find(name)[1] for name in names)
            return run_pages.outline_page(self.frame, before, after, is_comparison=True)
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

        def read_case(run: PastRun) -> CaseResult | None:
            return self._project.runs.case_at(int(run.id), run.outcomes.positions[key])

        frame = self._frame(holders, source)
        return case_pages.case_page(frame, key, history, read_case, baselines)

    def versions(self) -> str:
        stored = self._versions
        page = self._address.page_of(stored.all[::-1], version_pages.page_size(stored.all))
        described = [stored.describe(info) for info in page.items]
        return version_pages.versions_page(
            self._frame([], LOCAL), page, described, stored.in_force()
        )

    def version(self, prefix: str) -> str:
        stored, prefix = self._versions, prefix.strip().lower()
        found = [info for info in stored.all if info.id.startswith(prefix)]
        if len(found) > 1:
            names = listed([info.short_id for info in found])
            raise NotFound(f"{prefix} is the start of {names}.", "More than one version")
        if not found:
            missing = f"The store {self._project.store.name} holds no version {prefix}."
            raise NotFound("\n".join([missing, *(str(n.diagnostic) for n in self._notices)]))
        return version_pages.version_page(self._frame([], LOCAL), stored.describe(found[0]))

    @cached_property
    def frame(self) -> PageFrame:
        return self._frame(self._sources, self.source)

    @property
    def source(self) -> RunSource:
        return self._chosen(self._sources)

    def history(self, source: RunSource) -> History:
        if source not in self._histories:
            self._histories[source] = History(
                self._local_runs[0]
                if source == LOCAL
                else self._project.store.shared.base_runs.history(*source)
            )
        return self._histories[source]

    @cached_property
    def _local_runs(self) -> tuple[list[PastRun], list[Finding]]:
        """This folder's runs, or why there are none. The store is shown either way."""
        try:
            if runs := self._project.runs.history():
                return runs, []
        except NoVerdict as error:
            fix = "delete it: it holds only this folder's past runs, and no baseline"
            return [], no_verdict_findings([replace(each, fix=fix) for each in error.diagnostics])
        above = next((each for each in Path.cwd().parents if (each / OWN_FOLDER).is_dir()), None)
        if above and not OWN_FOLDER.is_dir():
            message = f"this folder has no runs, and {above} has"
            return [], [Finding("notice", "warning", Diagnostic(message, fix="start it there"))]
        return [], []

    def _frame(self, sources: list[RunSource], source: RunSource) -> PageFrame:
        place = " · ".join(filter(None, [str(Path.cwd()), self._project.context.branch]))
        notices = [*self._notices, *self._local_runs[1]]
        return PageFrame(self._address, sources, source, notices, place)

    def _chosen(self, sources: list[RunSource]) -> RunSource:
        if not (branch := self._address.get("branch")):
            return sources[0] if sources else LOCAL
        source = RunSource(self._address.get("gate") or "default", branch)
        if source not in self._sources and not self._notices:
            raise NotFound(f"The store holds no base runs of {source}.")
        return source if source in sources else sources[0] if sources else LOCAL

    @cached_property
    def _sources(self) -> list[RunSource]:
        stored = self._store.shared.base_runs.branches() if self._store else []
        return [LOCAL] * bool(self.history(LOCAL).runs) + [RunSource(*each) for each in stored]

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
            return no_verdict_findings(store.diagnostics)
        if not self._local_runs[1] and self._project.has_lost_store:
            return [lost_store(store.name, "`driftgate bless`")]
        if store.presence == "new" and store.name != str(Path(DEFAULT_STORE)):
            fix = "check `--store` and `DRIFTGATE_STORE`; if it is new, `driftgate bless` makes it"
            missing = Diagnostic(f"there is no store at {store.name}", fix=fix)
            return [Finding("store_new", "warning", missing)]
        return []
