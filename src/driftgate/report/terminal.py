"""A run as text, for a terminal or a CI log."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TextIO, TypeVar

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import as_text
from driftgate.report import case_text, rates
from driftgate.report.figures import run_figures
from driftgate.report.formats import (
    duration,
    first_lines,
    last_lines,
    money,
    one_line,
    plural,
    some_of,
    table,
)
from driftgate.report.paint import BOLD, COLORS, CYAN, DIM, RED, YELLOW, Paint
from driftgate.report.sections import CHANGED, FLAKY, KNOWN, PASSED, Sections, group_of
from driftgate.results.cause import CauseGroup
from driftgate.results.findings import Finding
from driftgate.results.run import CaseResult, MetricChange, RunResult
from driftgate.results.samples import PassRate

T = TypeVar("T")

_MOST_ROWS = 25
_MOST_DETAILS = 10
_MOST_OF_ONE_CAUSE = 3
_MOST_LINES = 20
_LINES_OF_A_SCREEN = 40


def print_run(run: RunResult, stream: TextIO, *, color: bool, browse: str | None = None) -> None:
    """Print a run. `browse` is the command that opens the dashboard, if the run is kept there."""
    paragraphs = ("\n".join(lines) for lines in _Page(run, color).paragraphs(browse))
    print("\n\n".join(filter(None, paragraphs)), file=stream, flush=True)


def single_run_text(run: RunResult, *, color: bool) -> str:
    """Describe one run of one workflow: its nodes, its result, and what is wrong."""
    return "\n\n".join("\n".join(lines) for lines in _Page(run, color).single() if lines)


class _Page:
    def __init__(self, run: RunResult, color: bool) -> None:
        self._sections = Sections(run)
        self._paint = Paint(color)

    def paragraphs(self, browse: str | None) -> Iterator[Sequence[str]]:
        sections = self._sections
        verdict = self._paint(sections.headline, BOLD, COLORS[sections.run.verdict])
        body = list(filter(None, self._body(verdict)))
        yield from body
        if sum(len(lines) + 1 for lines in body) > _LINES_OF_A_SCREEN:  # the top has scrolled away
            yield [verdict]
        yield list(self._next_commands())
        if browse and (sections.worst or sections.cases[CHANGED]):
            yield ["To see every diff:", self._paint(f"  {browse}", BOLD)]

    def _body(self, verdict: str) -> Iterator[Sequence[str]]:
        sections = self._sections
        counts = [", ".join(sections.counts)] if sections.counts else []
        yield [verdict, *counts]
        yield _first(sections.rates, _MOST_DETAILS, self._rate)
        yield self._findings(sections.alerts)
        yield _first(sections.causes, _MOST_OF_ONE_CAUSE, self._cause)
        yield self._table()
        # Cases that follow one cause, or one pass rate, tell much the same story.
        alike = sections.rates or any(len(g.regressed) > _MOST_DETAILS for g in sections.causes)
        most = _MOST_OF_ONE_CAUSE if alike else _MOST_DETAILS
        yield from self._failures(sections.worst[:most])
        if rest := len(sections.worst[most:]):
            yield [f"… {plural(rest, 'more case')} in the HTML report"]
        yield self._titled("Gate changes", self._findings(sections.gate_changes))
        for group in CHANGED, FLAKY, KNOWN:
            gists = _first(sections.cases[group], _MOST_DETAILS, self._case_line)
            yield self._titled(group.title, gists)
        metrics = _first(sections.metric_changes, _MOST_LINES, self._metric)
        yield self._titled("Metric changes", metrics)
        yield self._findings(sections.notices)
        yield self._figures()

    def _failures(self, cases: Sequence[CaseResult]) -> Iterator[Sequence[str]]:
        """Tell each case in full, but an error that several share only once."""
        alike: dict[object, list[CaseResult]] = {}
        for case in cases:
            crashed = case_text.told(case).attempt.error
            alike.setdefault(case_text.story(case) if crashed else case.key, []).append(case)
        for first, *others in alike.values():
            names = ", ".join(map(self._name, others))
            same = [self._paint(f"  The same error in: {names}")] if others else []
            yield [*self._failure(first), *same]

    def single(self) -> Iterator[Sequence[str]]:
        run = self._sections.run
        (case,) = run.cases
        snapshot = case.attempt.snapshot
        rows = [(n.id, n.status, money(n.cost), duration(n.latency_ms)) for n in snapshot.nodes]
        yield list(map(self._paint, table([("NODE", "STATUS", "COST", "LATENCY"), *rows])))
        if case.verdict == "fail":
            yield list(self._failure(case))
        elif not case.baseline:
            for node in snapshot.nodes:
                if node.terminal and node.value is not None:
                    lines = first_lines(as_text(node.value), _MOST_LINES)
                    yield self._titled(node.id, list(map(self._paint, lines)))
        yield self._findings(run.findings)
        against = f" against {case.baseline.run_id}" if case.baseline else ""
        outcome = "passed" if run.verdict == "pass" else "failed"
        yield [self._paint(f"{case.run_id} {outcome}{against}", BOLD, COLORS[run.verdict])]

    def _name(self, case: CaseResult) -> str:
        return one_line(self._sections.name(case.key), 80)

    def _titled(self, title: str, lines: Sequence[str]) -> list[str]:
        return [self._paint(title, BOLD), *(f"  {line}" for line in lines)] if lines else []

    def _case_line(self, case: CaseResult, text: str = "") -> list[str]:
        return [self._paint(one_line(f"{self._name(case)}: {text or case_text.gist(case)}", 300))]

    def _rate(self, named: tuple[str, PassRate]) -> list[str]:
        name, passes = named
        suite = f" of {one_line(name, 80)}" if name else ""
        figure = f"Pass rate{suite}: {rates.figure(passes)} ({rates.detail(passes)})"
        remarks = rates.remarks(passes, green=self._sections.could_have_missed(passes))
        tags = _first(
            rates.fallen_tags(passes),
            _MOST_DETAILS,
            lambda tag: [f"tag {one_line(tag.name, 60)}: {rates.tag_figure(tag)}"],
        )
        return [self._paint(figure, BOLD), *(self._paint(f"  {t}") for t in (*remarks, *tags))]

    def _cause(self, group: CauseGroup) -> list[str]:
        from driftgate.report import causes
        from driftgate.report.excerpts import ROOM, file_lines

        lines = file_lines(causes.cause_diff(group.cause, ROOM))
        evidence = [] if lines else filter(None, [causes.evidence(group.cause)])
        return [
            self._paint(causes.headline(group, self._sections), BOLD, YELLOW),
            *(self._paint(f"  {text}") for text in evidence),
            *(f"  {self._paint.diff_line(line)}" for line in lines),
        ]

    def _table(self) -> list[str]:
        sections = self._sections
        cases = [case for group in sections.cases.values() for case in group]
        if len(cases) > _MOST_ROWS:
            others = [case for case in cases if group_of(case) != PASSED and not case.sampling]
            cases = list({c.key: c for c in (*sections.worst, *others)}.values())[:_MOST_ROWS]
        if not cases:
            return []
        rows = [
            {
                "Result": group_of(case).word,
                "Case": self._name(case),
                "Passed": case_text.sample_counts(case).removeprefix("passed "),
                **case_text.measurements(case),
            }
            for case in cases
        ]
        columns = [name for name in rows[0] if any(row[name] not in ("", "1.00") for row in rows)]
        cells = [[row[name] for name in columns] for row in rows]
        heading, *lines = table([[name.upper() for name in columns], *cells])
        painted = [
            self._paint(group.word, COLORS[group.id]) + self._paint(line[len(group.word) :])
            for group, line in zip(map(group_of, cases), lines, strict=True)
        ]
        return [self._paint(heading, DIM), *painted, *_rest(len(sections.run.cases) - len(cases))]

    def _failure(self, case: CaseResult) -> Iterator[str]:
        from driftgate.report.excerpts import excerpt  # a green run needs no diff

        labels = "".join(f"  [{one_line(label, 100)}]" for label in case_text.labels(case))
        yield (
            self._paint(f"{group_of(case).word.upper()} {self._name(case)}", BOLD, RED)
            + self._paint(f"  {one_line(str(case.location), 200)}", DIM)
            + self._paint(labels, YELLOW)
        )
        problems = [
            replace(problem, location=None) if problem.location == case.location else problem
            for problem in case_text.main_problems(case)
        ]
        yield from (f"  {line}" for line in _first(problems, _MOST_DETAILS, self._diagnostic))
        yield from (self._paint(f"  {one_line(text, 400)}") for text in case_text.behaviour(case))
        yield from (f"    {self._paint.diff_line(line)}" for line in excerpt(case))
        for line in case_text.replay_diff(case, _MOST_LINES):
            yield self._paint(f"    {line}", COLORS.get(line[:1], DIM))
        if log := case_text.crash_log(case):
            for line in last_lines(log, _MOST_LINES):
                yield self._paint(f"    | {line}", DIM)

    def _diagnostic(self, diagnostic: Diagnostic, *codes: str) -> list[str]:
        place = f"{diagnostic.location}: " if diagnostic.location else ""
        first, *others = first_lines(place + diagnostic.message, 8, 600)
        lines = [self._paint(first, *codes), *(self._paint(f"  {line}") for line in others)]
        if diagnostic.fix:
            lines.append(self._paint(f"  fix: {diagnostic.fix}", CYAN))
        return lines

    def _findings(self, findings: Sequence[Finding]) -> list[str]:
        return _first(
            findings, _MOST_LINES, lambda f: self._diagnostic(f.diagnostic, COLORS[f.severity])
        )

    def _metric(self, change: tuple[CaseResult, MetricChange]) -> list[str]:
        case, metric = change
        text = f"{metric.name} {case_text.metric_change(metric)}"
        return self._case_line(case, f"{text} (regressed)" if metric.regressed else text)

    def _figures(self) -> list[str]:
        run = self._sections.run
        rows = run_figures(run, most_suites=_MOST_LINES)
        if run.removed:
            rows.insert(0, ("Removed", some_of([self._sections.name(key) for key in run.removed])))
        return [
            self._paint(f"{label:<11}", DIM) + self._paint(one_line(text, 500))
            for label, text in rows
        ]

    def _next_commands(self) -> Iterator[str]:
        for title, command in self._sections.next_commands:
            yield f"{title}:"
            yield from (self._paint(f"  {line}", BOLD) for line in command.split("\n"))
        if self._sections.caveat:
            yield self._sections.caveat


def _first(items: Sequence[T], most: int, write: Callable[[T], list[str]]) -> list[str]:
    return [line for item in items[:most] for line in write(item)] + _rest(len(items[most:]))


def _rest(count: int) -> list[str]:
    return [f"… and {count:,} more"] if count else []
