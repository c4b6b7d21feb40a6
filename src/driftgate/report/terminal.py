"""A run as text, for a terminal or a CI log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TextIO

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import as_text
from driftgate.report import case_text
from driftgate.report.figures import run_figures
from driftgate.report.formats import duration, first_lines, money, one_line, table
from driftgate.report.outline import (
    Block,
    CaseDetail,
    CaseLine,
    Part,
    Statement,
    outline,
    proof_statements,
    recap,
)
from driftgate.report.paint import BOLD, COLORS, CYAN, DIM, RED, YELLOW, Paint
from driftgate.report.sections import CHANGED, FLAKY, KNOWN, PASSED, Sections, group_of
from driftgate.results.findings import Finding
from driftgate.results.proof import Proof
from driftgate.results.run import RunResult

_MOST_ROWS = 25
_MOST_DETAILS = 10
_MOST_OF_ONE_CAUSE = 3
_MOST_LINES = 20
_LINES_OF_A_SCREEN = 40


def print_run(run: RunResult, stream: TextIO, *, color: bool, browse: str | None = None) -> None:
    """Print a run. `browse` is the command that opens the dashboard, if the run is kept there."""
    paragraphs = ("\n".join(lines) for lines in _TerminalPage(run, color).paragraphs(browse))
    print("\n\n".join(filter(None, paragraphs)), file=stream, flush=True)


def single_run_text(run: RunResult, *, color: bool) -> str:
    """Describe one run of one workflow: its nodes, its result, and what is wrong."""
    return "\n\n".join("\n".join(lines) for lines in _TerminalPage(run, color).single() if lines)


def proof_text(proof: Proof, *, color: bool) -> str:
    statements, paint = proof_statements(proof, lambda key: key.case_id), Paint(color)
    return "\n".join(line for each in statements for line in _statement(each, paint))


def _statement(block: Statement, paint: Paint) -> Iterator[str]:
    yield paint(one_line("".join(block.lead), 400), BOLD, *[YELLOW] * block.is_cause)
    yield from (f"  {paint.diff_line(line)}" for line in block.diff)
    for text in *block.remarks, *map("".join, block.rows):
        yield paint(f"  {one_line(text, 400)}")


class _TerminalPage:
    def __init__(self, run: RunResult, color: bool) -> None:
        self._sections = sections = Sections(run)
        self._paint = Paint(color)
        # Cases that follow one cause, or one pass rate, fail in much the same way.
        alike = sections.rates or any(len(g.regressed) > _MOST_DETAILS for g in sections.causes)
        self._outline = outline(sections, detailed=_MOST_OF_ONE_CAUSE if alike else _MOST_DETAILS)

    def paragraphs(self, browse: str | None) -> Iterator[Sequence[str]]:
        sections = self._sections
        verdict = self._paint(sections.headline, BOLD, COLORS[sections.run.verdict])
        body = list(filter(None, self._body(verdict)))
        yield from body
        if sum(len(lines) + 1 for lines in body) > _LINES_OF_A_SCREEN:  # the top has scrolled away
            yield [verdict, *(line for each in recap(sections) for line in self._block(each))]
        yield list(self._next_commands())
        if browse and (sections.worst or sections.cases[CHANGED]):
            yield ["To see every diff:", self._paint(f"  {browse}", BOLD)]

    def _body(self, verdict: str) -> Iterator[Sequence[str]]:
        parts, counts = self._outline, self._sections.counts
        yield [verdict, ", ".join(counts)] if counts else [verdict]
        yield from map(self._part, parts.opening)
        yield self._table()
        excused = [parts.background[FLAKY], parts.background[KNOWN]]
        yield from map(self._part, [*parts.worst, *parts.others, *excused])
        yield [
            self._paint(f"{label:<11}", DIM) + self._paint(one_line(text, 500))
            for label, text in run_figures(self._sections.run, most_suites=_MOST_LINES)
        ]

    def single(self) -> Iterator[Sequence[str]]:
        run = self._sections.run
        (case,) = run.cases
        snapshot = case.attempt.snapshot
        rows = [(n.id, n.status, money(n.cost), duration(n.latency_ms)) for n in snapshot.nodes]
        yield list(map(self._paint, table([("NODE", "STATUS", "COST", "LATENCY"), *rows])))
        if case.verdict == "fail":
            yield self._part(self._outline.worst[0])
        elif not case.baseline:
            for node in snapshot.nodes:
                if node.terminal and node.value is not None:
                    lines = first_lines(as_text(node.value), _MOST_LINES)
                    yield self._titled(node.id, list(map(self._paint, lines)))
        yield [line for finding in run.findings for line in self._block(finding)]
        against = f" against {case.baseline.run_id}" if case.baseline else ""
        outcome = "passed" if run.verdict == "pass" else "failed"
        yield [self._paint(f"{case.run_id} {outcome}{against}", BOLD, COLORS[run.verdict])]

    def _part(self, part: Part) -> list[str]:
        if part.is_folded:
            return [f"… {part.title} in the HTML report"] if part.total else []
        lines: list[str] = []
        for block in islice(part.blocks, _MOST_LINES):
            lines += [""] * bool(lines and isinstance(block, CaseDetail))
            lines += self._block(block)
        lines += _rest(part.total - _MOST_LINES)
        return self._titled(part.title, lines) if part.title else lines

    def _titled(self, title: str, lines: Sequence[str]) -> list[str]:
        return [self._paint(title, BOLD), *(f"  {line}" for line in lines)] if lines else []

    def _block(self, block: Block) -> Iterator[str]:
        paint = self._paint
        match block:
            case Statement():
                yield from _statement(block, paint)
            case Finding():
                yield from self._diagnostic(block.diagnostic, COLORS[block.severity])
            case CaseDetail():
                yield from self._case_detail(block)
            case CaseLine():
                texts = filter(None, [one_line(block.name, 80), " · ".join(block.phrases)])
                yield paint(one_line(": ".join(texts), 400))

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
                "Case": one_line(sections.name(case.key), 80),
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

    def _case_detail(self, case: CaseDetail) -> Iterator[str]:
        paint = self._paint
        yield (
            paint(f"{case.group.word.upper()} {one_line(case.name, 80)}", BOLD, RED)
            + paint(f"  {one_line(str(case.location), 200)}", DIM)
            + paint("".join(f"  [{one_line(label, 100)}]" for label in case.labels), YELLOW)
        )
        if case.description:
            yield paint(f"  {case.description}", DIM)
        for problem in case.problems[:_MOST_DETAILS]:
            place = None if problem.location == case.location else problem.location
            yield from (f"  {line}" for line in self._diagnostic(replace(problem, location=place)))
        yield from (f"  {line}" for line in _rest(len(case.problems) - _MOST_DETAILS))
        yield from (paint(f"  {one_line(text, 400)}") for text in case.remarks)
        yield from (f"    {paint.diff_line(line)}" for line in case.diff)
        yield from (paint(f"    {line}", COLORS.get(line[:1], DIM)) for line in case.replay_diff)
        yield from (paint(f"    | {line}", DIM) for line in case.log)

    def _diagnostic(self, diagnostic: Diagnostic, *codes: str) -> list[str]:
        place = f"{diagnostic.location}: " if diagnostic.location else ""
        first, *others = first_lines(place + diagnostic.message, 8, 600)
        lines = [self._paint(first, *codes), *(self._paint(f"  {line}") for line in others)]
        if diagnostic.fix:
            lines.append(self._paint(f"  fix: {diagnostic.fix}", CYAN))
        return lines

    def _next_commands(self) -> Iterator[str]:
        for title, command, _ in self._sections.next_commands:
            yield f"{title}:"
            yield from (self._paint(f"  {line}", BOLD) for line in command.split("\n"))
        if self._sections.caveat:
            yield self._sections.caveat


def _rest(count: int) -> list[str]:
    return [f"… and {count:,} more"] if count > 0 else []
