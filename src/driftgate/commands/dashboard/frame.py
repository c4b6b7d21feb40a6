"""What every page of the dashboard is given, and how its pages name and link to things."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlencode

from driftgate.report.formats import money, short_commit
from driftgate.report.pages import render
from driftgate.report.sections import GROUPS, VERDICT_WORDS
from driftgate.results.findings import Finding
from driftgate.results.history import Outcome, PastRun, RunOutline
from driftgate.results.snapshot import CaseKey

_STATES: dict[Outcome, str] = {
    "regressed": "Failing",
    "errored": "Erroring",
    "partly": "Failing some samples",
    "flaky": "Flaky",
    "known": "Known failing",
    "passed": "Passing",
}


T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    """A part of a long list."""

    items: Sequence[T]
    start: int
    total: int
    previous: str | None
    next: str | None


@dataclass(frozen=True)
class Address:
    """A page's address. It holds every filter, so a reload or a link gives the same page."""

    path: str
    query: dict[str, str]

    @classmethod
    def parse(cls, target: str) -> "Address":
        path, _, query = target.partition("?")
        return cls("/" + path.lstrip("/\\"), dict(parse_qsl(query)))

    def get(self, name: str) -> str:
        return self.query.get(name, "")

    def number(self, name: str, default: int = 1) -> int:
        """Read a parameter that counts from 1. Anything else gives the default."""
        text = self.get(name)
        return (text.isdecimal() and len(text) < 10 and int(text)) or default

    def but(self, **changes: object) -> str:
        """Link to the first page of this list, with some parameters changed. None drops one."""
        return link(self.path, **{**self.query, "page": None, **changes})

    def page_of(self, items: Sequence[T], size: int) -> Page[T]:
        last = max(-(-len(items) // size), 1)
        number = min(self.number("page"), last)
        start = (number - 1) * size
        return Page(
            items[start : start + size],
            start,
            len(items),
            self.but(page=number - 1) if number > 1 else None,
            self.but(page=number + 1) if number < last else None,
        )


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"{path}?{given}" if given else path


class RunSource(NamedTuple):
    """Where a series of runs comes from: a gate on a base branch, or else this folder."""

    gate: str
    branch: str

    @property
    def query(self) -> dict[str, str | None]:
        return {"gate": None if self.gate == "default" else self.gate, "branch": self.branch}

    def __str__(self) -> str:
        if not self.branch:
            return "This folder"
        return self.branch if self.gate == "default" else f"{self.gate} on {self.branch}"


LOCAL = RunSource("", "")


@dataclass(frozen=True)
class PageFrame:
    address: Address
    sources: Sequence[RunSource]
    source: RunSource
    notices: Sequence[Finding]
    """What is wrong with the store, or with this folder's runs."""
    place: str = ""
    """The folder and the branch that the dashboard was started in."""

    def link(self, path: str, **query: object) -> str:
        """Link to another page about the same source."""
        return link(path, **query, **self.source.query)

    def case_link(self, key: CaseKey) -> str:
        return self.link("/case", suite=key.suite, id=key.case_id)

    def run_link(self, run: PastRun) -> str:
        context = run.outline.context
        source = RunSource(context.gate, context.branch or "") if run.is_base else LOCAL
        return link(f"/runs/{run.id}", **source.query)

    def render(self, template: str, **values: object) -> str:
        return render(
            f"dashboard/{template}",
            frame=self,
            in_dashboard=True,
            groups={group.id: group for group in GROUPS},
            states=_STATES,
            verdicts=VERDICT_WORDS,
            run_name=run_name,
            spent=spent,
            **values,
        )


def run_name(run: PastRun) -> str:
    commit = short_commit(run.outline.context.commit or "")
    return f"commit {commit}" if run.is_base else f"run {run.id}"


def spent(outline: RunOutline) -> str:
    """Say what a run cost. An unknown cost is never written as an amount."""
    if outline.case_cost is None:
        return f"at least {money(outline.spent)}" if outline.spent else "unknown"
    return money(outline.spent) if outline.spent else "nothing"
