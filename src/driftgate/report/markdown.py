"""The job summary and the pull request comment: verdict, cause, the worst cases, one next step."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from textwrap import wrap
from typing import NamedTuple
from urllib.parse import quote

from driftgate.core.diagnostics import Diagnostic
from driftgate.report import figures
from driftgate.report.causes import Inline
from driftgate.report.escaping import markdown_advice, markdown_block, markdown_code, markdown_text
from driftgate.report.excerpts import DiffLine
from driftgate.report.formats import Code, Sentence, one_line
from driftgate.report.outline import Block, CaseDetail, CaseLine, Part, Statement, outline
from driftgate.report.sections import ERRORED, PARTLY, PASSED, NextCommand, Sections
from driftgate.results.findings import Finding
from driftgate.results.run import RunResult

_ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️"}
_MOST_PROBLEMS = 3
_CODE_COLUMNS = 96


class _Size(NamedTuple):
    bytes: int
    detailed: int
    """How many cases are shown in full."""
    open_lines: int
    folded_lines: int
    lists_passes: bool


# GitHub takes 65,536 characters in a comment and 1 MiB in a summary. Each part spends a share
# of `bytes`. The shares add up to one, and what is left of the limit is for the headings.
_COMMENT = _Size(bytes=60_000, detailed=3, open_lines=5, folded_lines=50, lists_passes=False)
_SUMMARY = _Size(bytes=1_000_000, detailed=20, open_lines=25, folded_lines=500, lists_passes=True)


def job_summary(run: RunResult, *, report_url: str | None = None) -> str:
    return _MarkdownPage(run, _SUMMARY).text({"Full report": report_url})


def pr_comment(run: RunResult, *, report_url: str | None = None, run_url: str | None = None) -> str:
    return _MarkdownPage(run, _COMMENT).text({"Full report": report_url, "Job": run_url})


class _MarkdownPage:
    def __init__(self, run: RunResult, size: _Size) -> None:
        self._sections = Sections(run)
        self._outline = outline(self._sections, detailed=size.detailed)
        self._size = size
        self._room = 0.0

    def text(self, links: dict[str, str | None]) -> str:
        sections, run, parts = self._sections, self._sections.run, self._outline
        gate = "" if run.context.gate == "default" else f" {_code(run.context.gate)}"
        steps = [_command(step) for step in sections.next_commands if step.is_open]
        # What to type follows the first thing that explains the verdict.
        lead = 0 if sections.causes or run.proof else 1
        paragraphs = [
            f"## {_ICONS[run.verdict]} driftgate{gate} · {sections.headline}",
            *map(self._part, [*parts.opening, *parts.worst[:lead]]),
            self._fitted(steps, len(steps), share=0.03),
            *map(self._part, [*parts.worst[lead:], *parts.others]),
            self._footer(links),
            self._details(),
        ]
        return "\n\n".join(filter(None, paragraphs)) + "\n"

    def _part(self, part: Part, *, in_a_fold: bool = False) -> str:
        most = self._size.folded_lines if in_a_fold or part.is_folded else self._size.open_lines
        texts = (_block(block, is_listed=bool(part.title)) for block in islice(part.blocks, most))
        body = self._fitted(texts, part.total, part.share)
        if not (body and part.title):
            return body
        return _folded(part.title, body) if part.is_folded else _section(part.title, body)

    def _fitted(self, texts: Iterable[str], total: int, share: float) -> str:
        """Join the texts that fit the share, with what earlier parts left. Count the rest."""
        shown = []
        self._room += self._size.bytes * share
        for text in texts:
            if (size := len(text.encode()) + 3) > self._room:
                break
            self._room -= size
            shown.append(text)
        if rest := total - len(shown):
            shown.append(f"… and {rest:,} more in the full report.")
        return "".join(
            ("\n" if above.startswith("- ") and text.startswith("- ") else "\n\n") + text
            for above, text in pairwise(["", *shown])
        ).lstrip()

    def _footer(self, links: dict[str, str | None]) -> str:
        run = self._sections.run
        spent = filter(None, (figures.calls(run), figures.cost(run)))
        parts = [f"{figure.label}: {_prose(str(figure))}" for figure in spent]
        parts += (f"[{name}]({quote(url, ':/?=&%#')})" for name, url in links.items() if url)
        return " · ".join(filter(None, parts))

    def _details(self) -> str:
        """Fold all that a reviewer needs only now and then, under the counts."""
        sections = self._sections
        rows = [
            f"- **{label}:** {_prose(text)}"
            for label, text in figures.run_figures(sections.run, most_suites=self._size.open_lines)
            if label not in ("Calls", "Cost")
        ]
        about = self._fitted(rows, len(rows), share=0.06)
        commands = [step for step in sections.next_commands if not step.is_open]
        paragraphs = [
            self._fitted(map(_command, commands), len(commands), share=0.04),
            sections.caveat,
            *(
                self._part(part, in_a_fold=True)
                for group, part in self._outline.background.items()
                if self._size.lists_passes or group not in (PARTLY, PASSED)
            ),
            _section("This run", about) if sections.counts else about,
        ]
        body = "\n\n".join(filter(None, paragraphs))
        return body and _folded(" · ".join(sections.counts) or "This run", body)


def _block(block: Block, *, is_listed: bool) -> str:
    match block:
        case Statement():
            return _statement(block)
        case Finding() if is_listed:
            blocks = "**Blocks:** " if block.severity == "error" else ""
            return f"- {blocks}{_diagnostic(block.diagnostic)}"
        case Finding():
            return f"> {_diagnostic(block.diagnostic)}"
        case CaseDetail():
            return _case_detail(block)
        case CaseLine():
            phrases = (_prose(phrase, 1000) for phrase in block.phrases)
            return f"- {' · '.join([_code(block.name), *phrases])}"


def _statement(block: Statement) -> str:
    lead = f"{'> ' * block.is_cause}**{_sentence(block.lead)}"
    after = [*map(_prose, block.remarks), *(f"<br>{_sentence(row)}" for row in block.rows)]
    remarks = " ".join(after)
    if (edit := block.edit) and (edit.old + edit.new).strip():
        return f"{lead}:** {_edit(edit)}" + (f"<br>{remarks}" if remarks else "")
    if block.diff:
        return "\n\n".join(filter(None, [f"{lead}:**", _diff_block(block.diff), remarks]))
    return f"{lead}.** {remarks}".replace(" <br>", "<br>").rstrip()


def _sentence(pieces: Sentence) -> str:
    def escaped(piece: str) -> str:
        if isinstance(piece, Code):
            return markdown_code(one_line(piece, 400))
        return f"{' ' * piece[:1].isspace()}{_prose(piece)}{' ' * piece[-1:].isspace()}"

    return "".join(map(escaped, pieces))


def _case_detail(case: CaseDetail) -> str:
    labels = [*["errored"] * (case.group == ERRORED), *case.labels]
    title = [f"**{_code(case.name)}**", *(_prose(label, 120) for label in labels)]
    places = {problem.location for problem in case.problems} - {None}
    if len(places) <= 1:
        title.append(_code(str(next(iter(places), case.location))))
    lines = [_diagnostic(each, len(places) > 1) for each in case.problems[:_MOST_PROBLEMS]]
    if rest := len(case.problems[_MOST_PROBLEMS:]):
        lines.append(f"… and {rest:,} more")
    lines += map(_prose, case.remarks)
    heading = "<br>".join(filter(None, [" · ".join(title), _prose(case.description)]))
    paragraphs = [heading, "\n".join(f"- {line}" for line in lines)]
    paragraphs.append(_diff_block(case.diff))
    if case.replay_diff:
        paragraphs.append(markdown_block("\n".join(case.replay_diff), "diff"))
    if case.log:
        paragraphs.append(_folded("Log", markdown_block("\n".join(case.log))))
    return "\n\n".join(filter(None, paragraphs))


def _edit(edit: Inline) -> str:
    old = edit.old.strip() and _marked(edit.old, "~~", "del")
    new = edit.new.strip() and _marked(edit.new, "**", "strong")
    changed = edit.old + edit.new
    before = _prose(edit.before) + " " * (" " in edit.before[-1:] + changed[0])
    after = " " * (" " in changed[-1] + edit.after[:1]) + _prose(edit.after)
    return f"{before}{' '.join(filter(None, (old, new)))}{after}"


def _marked(text: str, marker: str, tag: str) -> str:
    """Mark words. Markdown's own markers do not hold next to punctuation."""
    words = _prose(text)
    plain = words[0].isalnum() and words[-1].isalnum()
    return f"{marker}{words}{marker}" if plain else f"<{tag}>{words}</{tag}>"


def _command(step: NextCommand) -> str:
    title = f"**{step.title}:**" if step.is_open else f"{step.title}:"
    return f"{title}\n\n{markdown_block(step.command)}"


def _section(title: str, body: str) -> str:
    return body and f"#### {title}\n\n{body}"


def _folded(title: str, body: str) -> str:
    """Fold a body under a title, which is HTML and so must be our own words."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _diff_block(lines: Sequence[DiffLine]) -> str:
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


def _diagnostic(diagnostic: Diagnostic, placed: bool = True) -> str:
    place = f" · {_code(str(diagnostic.location))}" if placed and diagnostic.location else ""
    fix = f"<br>**Fix:** {markdown_advice(one_line(diagnostic.fix, 500))}" if diagnostic.fix else ""
    return f"{_prose(diagnostic.message)}{place}{fix}"
