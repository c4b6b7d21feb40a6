"""The job summary and the pull request comment: verdict, cause, the worst cases, one next step."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import listed
from driftgate.report import case_text, causes, figures, rates
from driftgate.report.escaping import (
    markdown_advice,
    markdown_block,
    markdown_cell,
    markdown_code,
    markdown_text,
)
from driftgate.report.excerpts import ROOM, Line, edits_line, excerpt, file_lines
from driftgate.report.formats import last_lines, one_line, plural
from driftgate.report.sections import (
    CHANGED,
    FELL,
    FLAKY,
    KNOWN,
    NEW,
    PARTLY,
    PASSED,
    Group,
    NextCommand,
    Sections,
)
from driftgate.results.cause import CauseGroup
from driftgate.results.findings import Finding
from driftgate.results.run import CaseResult, MetricChange, RunResult
from driftgate.results.samples import PassRate
from driftgate.results.snapshot import CaseKey

T = TypeVar("T")

_ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️"}
_MOST_PROBLEMS = 3
_MOST_TAGS = 4
_MOST_LINES = 15
_CODE_COLUMNS = 96


class _Size(NamedTuple):
    bytes: int
    detailed: int
    """The cases, and the causes, that are told in full."""
    open_lines: int
    folded_lines: int
    lists_passes: bool


# GitHub takes 65,536 characters in a comment and 1 MiB in a summary. Each section spends a
# share of `bytes`. The shares add up to one, and what is left of the limit is for the headings.
_COMMENT = _Size(bytes=60_000, detailed=3, open_lines=5, folded_lines=50, lists_passes=False)
_SUMMARY = _Size(bytes=1_000_000, detailed=20, open_lines=25, folded_lines=500, lists_passes=True)


def job_summary(run: RunResult, *, report_url: str | None = None) -> str:
    return _Page(run, _SUMMARY).text({"Full report": report_url})


def pr_comment(run: RunResult, *, report_url: str | None = None, run_url: str | None = None) -> str:
    return _Page(run, _COMMENT).text({"Full report": report_url, "Job": run_url})


class _Page:
    def __init__(self, run: RunResult, size: _Size) -> None:
        self._sections = Sections(run)
        self._size = size

    def text(self, links: dict[str, str | None]) -> str:
        sections, run = self._sections, self._sections.run
        gate = "" if run.context.gate == "default" else f" {_code(run.context.gate)}"
        step, *_ = *sections.next_commands, None
        blocks = [
            f"## {_ICONS[run.verdict]} driftgate{gate} · {sections.headline}",
            self._list(sections.rates, self._rate, share=0.05, separator="\n\n"),
            self._list(sections.alerts, _alert, share=0.08, separator="\n>\n"),
            self._list(
                sections.causes,
                lambda group: _cause(group, sections),
                share=0.08,
                most=self._size.detailed,
                separator="\n\n",
            ),
            *self._worst(share=0.40),
            _section("Gate changes", self._list(sections.gate_changes, _finding, share=0.06)),
            _section("Removed cases", self._list(run.removed, self._removed, share=0.02)),
            _section(
                CHANGED.title, self._list(sections.cases[CHANGED], self._case_line, share=0.03)
            ),
            _section("Metric changes", self._metrics(share=0.03)),
            _section("Notes", self._list(sections.notices, _finding, share=0.04)),
            self._list([step] if step else [], _next_step, share=0.03),
            self._footer(links),
            self._details(),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _list(
        self,
        items: Sequence[T],
        write: Callable[[T], str],
        *,
        share: float,
        most: int | None = None,
        separator: str = "\n",
    ) -> str:
        """Write the first items that fit the share, and count the rest."""
        shown = _fitting(items[: most or self._size.open_lines], write, self._size.bytes * share)
        rest = len(items) - len(shown)
        more = f"… and {rest:,} more in the full report." if rest else ""
        return "\n\n".join(filter(None, (separator.join(shown), more)))

    def _rate(self, named: tuple[str, PassRate]) -> str:
        name, passes = named
        remarks = rates.remarks(passes, green=self._sections.could_have_missed(passes))
        suite = f" of {_code(name)}" if name else ""
        line = f"**Pass rate{suite}: {rates.figure(passes)} ({rates.detail(passes)}).**"
        tags = [f"{_code(tag.name)} {rates.tag_figure(tag)}" for tag in rates.fallen_tags(passes)]
        by_tag = f"<br>By tag: {listed(tags, _MOST_TAGS, ' · ')}" if tags else ""
        return " ".join([line, *remarks]) + by_tag

    def _worst(self, share: float) -> Iterator[str]:
        cases = self._sections.worst
        room = self._size.bytes * share
        stories: set[object] = set()

        def line(case: CaseResult) -> str:
            if case_text.story(case) in stories:
                return self._case_line(case, "fails the same way")
            return self._case_line(case)

        def write(case: CaseResult) -> str:
            """Give a case one line if it broke like one above it."""
            story = case_text.story(case)
            text = line(case) if story in stories else self._failure(case)
            stories.add(story)
            return text

        told = _fitting(cases[: self._size.detailed], write, room)
        for are_lines, texts in groupby(told, key=lambda text: text.startswith("- ")):
            yield ("\n" if are_lines else "\n\n").join(texts)
        if rest := cases[len(told) :]:
            left = (room - sum(len(text.encode()) for text in told)) / self._size.bytes
            lines = self._list(rest, line, share=left, most=self._size.folded_lines)
            yield _folded(plural(len(rest), "more case"), lines) if told else lines

    def _failure(self, case: CaseResult) -> str:
        errored = ["errored"] if case.verdict == "fail" and not case.regressed else []
        title = [f"**{self._name(case.key)}**", *errored, *_labels(case)]
        problems = case_text.main_problems(case)
        places = {problem.location for problem in problems} - {None}
        if len(places) <= 1:
            title.append(_code(str(next(iter(places), case.location))))
        lines = [f"- {_diagnostic(each, len(places) > 1)}" for each in problems[:_MOST_PROBLEMS]]
        if rest := len(problems[_MOST_PROBLEMS:]):
            lines.append(f"- … and {rest:,} more")
        lines += (f"- {_prose(text)}" for text in case_text.behaviour(case))
        blocks = [" · ".join(title), "\n".join(lines), _diff_block(excerpt(case))]
        if missed := case_text.replay_diff(case, _MOST_LINES):
            blocks.append(markdown_block("\n".join(missed), "diff"))
        if log := case_text.crash_log(case):
            log = "\n".join(last_lines(log, _MOST_LINES))
            blocks.append(_folded("Log", markdown_block(log)))
        return "\n\n".join(filter(None, blocks))

    def _footer(self, links: dict[str, str | None]) -> str:
        run = self._sections.run
        spent = filter(None, (figures.calls(run), figures.cost(run)))
        parts = [f"{figure.label}: {_prose(str(figure))}" for figure in spent]
        parts += (f"[{name}]({quote(url, ':/?=&%#')})" for name, url in links.items() if url)
        return " · ".join(filter(None, parts))

    def _details(self) -> str:
        """Fold all that a reviewer needs only now and then, under the counts."""
        sections = self._sections
        rows = figures.run_figures(sections.run, most_suites=self._size.open_lines)
        rows = [row for row in rows if row[0] not in ("Calls", "Cost")]
        about = self._list(rows, _figure, share=0.06, most=len(rows))
        groups = NEW, FLAKY, KNOWN, FELL, *((PARTLY, PASSED) if self._size.lists_passes else ())
        blocks = [
            self._list(sections.next_commands[1:], _command, share=0.04, separator="\n\n"),
            sections.caveat,
            *(self._cases(group, share=0.08 / len(groups)) for group in groups),
            _section("This run", about) if sections.counts else about,
        ]
        body = "\n\n".join(filter(None, blocks))
        return body and _folded(" · ".join(sections.counts) or "This run", body)

    def _cases(self, group: Group, share: float) -> str:
        told = {case.key for case in self._sections.worst}
        cases = [case for case in self._sections.cases[group] if case.key not in told]
        lines = self._list(cases, self._case_line, share=share, most=self._size.folded_lines)
        return _section(group.title, lines)

    def _case_line(self, case: CaseResult, reason: str = "") -> str:
        """Sum a case up. A failure has its edits, for the start of an output may not show them."""
        edits = edits_line(case) if (problems := case_text.main_problems(case)) else ""
        reason = reason or (problems[0].message if edits else case_text.gist(case))
        parts = (self._name(case.key), *_labels(case), _prose(reason, 200), _prose(edits, 1000))
        return f"- {' · '.join(filter(None, parts))}"

    def _removed(self, key: CaseKey) -> str:
        return f"- {self._name(key)}"

    def _name(self, key: CaseKey) -> str:
        return _code(self._sections.name(key))

    def _metrics(self, share: float) -> str:
        def row(change: tuple[CaseResult, MetricChange]) -> str:
            case, metric = change
            names = (self._sections.name(case.key), metric.name)
            cells = [markdown_cell(one_line(name, 120)) for name in names]
            cells.append(case_text.metric_change(metric) + (" **regressed**" * metric.regressed))
            return f"| {' | '.join(cells)} |"

        rows = self._list(self._sections.metric_changes, row, share=share)
        return rows and f"| Case | Metric | Baseline → now |\n|---|---|---|\n{rows}"


def _cause(group: CauseGroup, sections: Sections) -> str:
    cause = group.cause
    what = _prose(causes.what(cause))
    if cause.kind == "request" and cause.location:
        what = f"one change in {_code(str(cause.location))}"
    headline = f"{causes.followers(group, sections)} {what}"
    if (edit := causes.inline(cause)) and (edit.old + edit.new).strip():
        old = edit.old.strip() and _marked(edit.old, "~~", "del")
        new = edit.new.strip() and _marked(edit.new, "**", "strong")
        changed = edit.old + edit.new
        before = _prose(edit.before) + " " * (" " in edit.before[-1:] + changed[0])
        after = " " * (" " in changed[-1] + edit.after[:1]) + _prose(edit.after)
        return f"> **{headline}:** {before}{' '.join(filter(None, (old, new)))}{after}"
    if diff := file_lines(causes.cause_diff(cause, ROOM)):
        return f"> **{headline}:**\n\n{_diff_block(diff)}"
    return f"> **{headline}.** {_prose(causes.evidence(cause))}".rstrip()


def _marked(text: str, marker: str, tag: str) -> str:
    """Mark words. Markdown's own markers do not hold next to punctuation."""
    words = _prose(text)
    plain = words[0].isalnum() and words[-1].isalnum()
    return f"{marker}{words}{marker}" if plain else f"<{tag}>{words}</{tag}>"


def _next_step(step: NextCommand) -> str:
    return f"**{step.title}:**\n\n{markdown_block(step.command)}"


def _command(step: NextCommand) -> str:
    return f"{step.title}:\n\n{markdown_block(step.command)}"


def _figure(row: tuple[str, str]) -> str:
    return f"- **{row[0]}:** {_prose(row[1])}"


def _fitting(items: Sequence[T], write: Callable[[T], str], room: float) -> list[str]:
    shown = []
    for text in map(write, items):
        room -= len(text.encode()) + 3
        if room < 0:
            break
        shown.append(text)
    return shown


def _section(title: str, body: str) -> str:
    return body and f"#### {title}\n\n{body}"


def _folded(title: str, body: str) -> str:
    """Fold a body under a title, which is HTML and so must be our own words."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _diff_block(lines: Sequence[Line]) -> str:
    """Write lines as a diff. GitHub does not wrap code, and a change is often at the far end."""
    wrapped = (
        part
        for line in lines
        for part in wrap(
            str(line), _CODE_COLUMNS, subsequent_indent=f"{line.sign}   ", break_on_hyphens=False
        )
    )
    return markdown_block("\n".join(wrapped), "diff") if lines else ""


def _prose(text: str, limit: int = 500) -> str:
    return markdown_text(one_line(text, limit))


def _code(text: str) -> str:
    return markdown_code(one_line(text, 120))


def _labels(case: CaseResult) -> list[str]:
    return [_prose(label, 120) for label in case_text.labels(case)]


def _diagnostic(diagnostic: Diagnostic, placed: bool = True) -> str:
    place = f" · {_code(str(diagnostic.location))}" if placed and diagnostic.location else ""
    fix = f"<br>**Fix:** {markdown_advice(one_line(diagnostic.fix, 500))}" if diagnostic.fix else ""
    return f"{_prose(diagnostic.message)}{place}{fix}"


def _alert(finding: Finding) -> str:
    return f"> {_diagnostic(finding.diagnostic)}"


def _finding(finding: Finding) -> str:
    blocks = "**Blocks:** " if finding.severity == "error" else ""
    return f"- {blocks}{_diagnostic(finding.diagnostic)}"
