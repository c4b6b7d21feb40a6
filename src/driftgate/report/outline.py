"""The parts of a text report, built once. `markdown.py` and `terminal.py` only lay them out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.report import case_text, causes, proof, rates
from driftgate.report.excerpts import ROOM, DiffLine, edits_line, excerpt, file_lines
from driftgate.report.formats import Code, Sentence, last_lines, one_line, plural, some_of
from driftgate.report.sections import (
    CHANGED,
    FELL,
    FLAKY,
    KNOWN,
    NEW,
    PARTLY,
    PASSED,
    Group,
    Sections,
    group_of,
)
from driftgate.results.cause import CauseGroup
from driftgate.results.changes import MetricChange
from driftgate.results.findings import Finding
from driftgate.results.proof import Proof
from driftgate.results.run import CaseResult
from driftgate.results.samples import PassRate
from driftgate.results.snapshot import CaseKey

_MOST_ROWS = 4
_MOST_LINES = 15


class Statement(NamedTuple):
    """Something said of the whole run, such as a pass rate or a cause."""

    lead: Sentence
    remarks: Sequence[str] = ()
    rows: Sequence[Sentence] = ()
    diff: Sequence[DiffLine] = ()
    edit: causes.Inline | None = None
    """The diff as one phrase, where a page can strike words out."""
    is_cause: bool = False


class CaseDetail(NamedTuple):
    """A case in full."""

    name: str
    description: str
    group: Group
    labels: Sequence[str]
    location: Location
    problems: Sequence[Diagnostic]
    remarks: Sequence[str]
    diff: Sequence[DiffLine]
    replay_diff: Sequence[str]
    log: Sequence[str]


class CaseLine(NamedTuple):
    """A case on one line."""

    name: str
    phrases: Sequence[str] = ()


Block = Statement | Finding | CaseDetail | CaseLine


class Part(NamedTuple):
    """A part of a report. Its blocks are built as they are read, since most are only counted."""

    title: str
    total: int
    blocks: Iterable[Block]
    share: float
    """Of the bytes of a comment."""
    is_folded: bool = False


class Outline(NamedTuple):
    """A report's parts, in reading order."""

    opening: list[Part]
    """What holds for the whole run."""
    worst: list[Part]
    """The cases that explain a red run: the first, the next few, and the rest."""
    others: list[Part]
    background: dict[Group, Part]
    """The cases that a reader needs only now and then."""


def outline(sections: Sections, *, detailed: int) -> Outline:
    """Build a run's report, with up to `detailed` cases in full."""
    run, worst, causes_shown = sections.run, sections.worst, sections.causes
    worst_keys = {case.key for case in worst}

    def findings(title: str, items: Sequence[Finding], share: float) -> Part:
        return Part(title, len(items), items, share)

    def cases(group: Group, share: float) -> Part:
        items = [case for case in sections.cases[group] if case.key not in worst_keys]
        return Part(group.title, len(items), (_line(case, sections) for case in items), share)

    pass_rates = (_rate(name, passes, sections) for name, passes in sections.rates)
    removed = (CaseLine(sections.name(key)) for key in run.removed)
    metrics = (_metric(case, metric, sections) for case, metric in sections.metric_changes)
    # One case tells of its own actions just below.
    actions = [_actions(sections)] if sections.changed_actions and worst[1:] else []
    proven = proof_statements(run.proof, sections.name) if run.proof else []
    next_worst = islice(_worst(sections, detailed, 1), detailed - 1)
    rest = len(worst[detailed:])
    return Outline(
        opening=[
            Part("", len(actions), actions, 0.05),
            Part("", len(sections.rates), pass_rates, 0.05),
            findings("", sections.alerts, 0.08),
            Part("", len(proven), proven, 0.08),
            Part("", len(causes_shown), (_cause(each, sections) for each in causes_shown), 0.08),
        ],
        worst=[
            Part("", len(worst[:1]), islice(_worst(sections, detailed), 1), 0.1),
            Part("", len(worst[1:detailed]), next_worst, 0.13),
            Part(
                plural(rest, "more case"),
                rest,
                _worst(sections, detailed, detailed),
                0.07,
                is_folded=True,
            ),
        ],
        others=[
            findings("Gate changes", sections.gate_changes, 0.06),
            Part("Removed cases", len(run.removed), removed, 0.02),
            cases(CHANGED, 0.03),
            Part("Metric changes", len(sections.metric_changes), metrics, 0.03),
            findings("Notes", sections.notices, 0.04),
        ],
        background={g: cases(g, 0.013) for g in (NEW, FLAKY, KNOWN, FELL, PARTLY, PASSED)},
    )


def recap(sections: Sections) -> list[Statement]:
    """Repeat what a reader needs beside the next command: the changed actions and the cause."""
    causes_shown = [_cause(each, sections) for each in sections.causes[:1] if each.regressed]
    if found := sections.run.proof:
        causes_shown = [*proof_statements(found, sections.name)[:1], *causes_shown]
    return [*([_actions(sections)] if sections.changed_actions else []), *causes_shown]


def _actions(sections: Sections) -> Statement:
    rows: list[Sentence] = [
        (Code(text), f" ({some_of([sections.name(key) for key in keys], 3)})")
        for text, keys in sections.changed_actions[:_MOST_ROWS]
    ]
    if rest := len(sections.changed_actions[_MOST_ROWS:]):
        rows.append([f"… and {plural(rest, 'more change')}"])
    return Statement([sections.actions_title], rows=rows)


def _rate(suite: str, passes: PassRate, sections: Sections) -> Statement:
    of_suite = (" of ", Code(suite)) if suite else ()
    tags = rates.fallen_tags(passes)
    rows: list[Sentence] = [
        ("tag ", Code(tag.name), f": {rates.tag_figure(tag)}") for tag in tags[:_MOST_ROWS]
    ]
    if rest := len(tags[_MOST_ROWS:]):
        rows.append([f"… and {plural(rest, 'more tag')}"])
    return Statement(
        ("Pass rate", *of_suite, f": {rates.figure(passes)} ({rates.detail(passes)})"),
        list(rates.remarks(passes, green=sections.could_have_missed(passes))),
        rows,
    )


def proof_statements(found: Proof, name: Callable[[CaseKey], str]) -> list[Statement]:
    """State each guilty edit. The evidence follows the last one."""
    first, *rest = conclusions = list(proof.conclusions(found, name))
    statements = [
        Statement(
            proof.accusation(culprit, found),
            remarks=conclusions if culprit is found.culprits[-1] else (),
            diff=file_lines(proof.culprit_diff(culprit, ROOM)),
            edit=causes.inline_edit(*proof.culprit_texts(culprit)),
        )
        for culprit in found.culprits
    ]
    return statements or [Statement([first.removesuffix(".")], rest)]


def _cause(group: CauseGroup, sections: Sections) -> Statement:
    cause = group.cause
    diff = file_lines(causes.cause_diff(cause, ROOM))
    return Statement(
        (f"{causes.followers(group, sections)} ", *causes.difference(cause)),
        remarks=[] if diff else list(filter(None, [causes.evidence(cause)])),
        diff=diff,
        edit=causes.inline(cause),
        is_cause=True,
    )


def _worst(sections: Sections, detailed: int, start: int = 0) -> Iterator[Block]:
    """Give the first cases in full, but for one that fails like a case above it."""
    seen = {case_text.failure_key(case) for case in sections.worst[:start]}
    for position, case in enumerate(sections.worst[start:], start):
        if (key := case_text.failure_key(case)) in seen:
            yield _line(case, sections, "fails the same way")
        elif position < detailed:
            seen.add(key)
            yield _detail(case, sections)
        else:
            yield _line(case, sections)


def _detail(case: CaseResult, sections: Sections) -> CaseDetail:
    log = case_text.crash_log(case)
    return CaseDetail(
        sections.name(case.key),
        one_line(case.description, 300),
        group_of(case),
        case_text.labels(case),
        case.location,
        case_text.main_problems(case),
        case_text.behaviour(case),
        excerpt(case),
        case_text.replay_diff(case, _MOST_LINES),
        last_lines(log, _MOST_LINES) if log else [],
    )


def _line(case: CaseResult, sections: Sections, reason: str = "") -> CaseLine:
    """Sum a case up. A failure has its edits, for the start of an output may not show them."""
    edits = edits_line(case) if (problems := case_text.main_problems(case)) else ""
    reason = reason or (problems[0].message if edits else case_text.summary(case))
    edits = "" if edits in reason else edits
    phrases = *case_text.labels(case), one_line(reason, 200), edits
    return CaseLine(sections.name(case.key), list(filter(None, phrases)))


def _metric(case: CaseResult, metric: MetricChange, sections: Sections) -> CaseLine:
    text = f"{one_line(metric.name, 120)} {case_text.metric_change(metric)}"
    return CaseLine(sections.name(case.key), [text + " (regressed)" * metric.regressed])
