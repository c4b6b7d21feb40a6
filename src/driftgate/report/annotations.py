"""Workflow commands that put each failure at its line of the pull request."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.wording import clip
from driftgate.report import causes, proof
from driftgate.report.case_text import behaviour, facts_line, labels, problems
from driftgate.report.escaping import log_text
from driftgate.report.excerpts import ROOM, edits_line, file_lines
from driftgate.report.formats import one_line, plural
from driftgate.report.sections import NEW, Sections
from driftgate.results.cause import CauseGroup
from driftgate.results.findings import Finding, Severity
from driftgate.results.proof import Proof
from driftgate.results.run import CaseResult, RunResult

Level = Literal["error", "warning", "notice"]

_LEVELS: dict[Severity, Level] = {"error": "error", "warning": "warning", "info": "notice"}
# GitHub shows ten of each level in a step. One warning is left for a failure to publish.
_MOST: dict[Level, int] = {"error": 10, "warning": 9, "notice": 10}
# GitHub cuts the text at 4,096 UTF-16 units, and an emoji takes two.
_MOST_CHARACTERS = 2000
_MOST_CAUSES = 3


class _Annotation(NamedTuple):
    level: Level
    text: str
    location: Location | None
    title: str


def command(
    level: Level, text: str, location: Location | None = None, title: str | None = None
) -> str:
    """Write one workflow command, such as `::error file=a.yaml,line=3::text`."""
    properties = {
        "file": location and location.path,
        "line": location and location.line,
        "title": title and one_line(title, 120),
    }
    written = ",".join(
        f"{name}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{f'{level} {written}'.rstrip()}::{_data(text)}"


def _data(text: str) -> str:
    shown = clip(log_text(text[: _MOST_CHARACTERS + 1]), _MOST_CHARACTERS)
    return shown.replace("%", "%25").replace("\n", "%0A")


def annotations(run: RunResult) -> list[str]:
    """Annotate the worst of each level, and count the rest in one more annotation."""
    found = list(_all(Sections(run)))
    commands: list[str] = []
    for level, most in _MOST.items():
        of_level = [annotation for annotation in found if annotation.level == level]
        shown = of_level if len(of_level) <= most else of_level[: most - 1]
        commands += (
            command(level, text, location and _in_repository(location, run), title)
            for _, text, location, title in shown
        )
        if rest := len(of_level) - len(shown):
            text = f"{plural(rest, f'more {level}')}: see the job summary and the report"
            commands.append(command(level, text, title="driftgate"))
    return commands


def _all(sections: Sections) -> Iterator[_Annotation]:
    stops = [finding for finding in sections.alerts if finding.kind == "cannot_judge"]
    others = [finding for finding in sections.alerts if finding.kind != "cannot_judge"]
    yield from _of_findings(stops, "driftgate")
    yield from _of_proof(sections.run.proof) if sections.run.proof else ()
    placed = [group for group in sections.causes if group.cause.location or group.regressed]
    yield from (_of_cause(group, sections) for group in placed[:_MOST_CAUSES])
    yield from _of_findings([*others, *sections.rate_findings], "driftgate")
    # Every failing case gets one annotation before any gets a second.
    by_case = [
        list(_of_case(case, sections.name(case.key), in_full=position < _MOST["error"]))
        for position, case in enumerate(sections.failures)
    ]
    yield from (first for of_case in by_case for first in of_case[:1])
    yield from _of_findings(sections.gate_changes, "Gate weakened")
    yield from _of_findings(sections.notices, "driftgate")
    yield from (later for of_case in by_case for later in of_case[1:])
    if new := sections.cases[NEW]:
        text = f"{plural(len(new), 'case')} passed with no baseline to compare with"
        yield _Annotation("notice", text, new[0].location, "New cases")


def _of_proof(found: Proof) -> Iterator[_Annotation]:
    for culprit in found.culprits[:_MOST_CAUSES]:
        text = "".join(proof.accusation(culprit, found))
        yield from (_Annotation("error", text, e.location, "Proven cause") for e in culprit.edits)


def _of_cause(group: CauseGroup, sections: Sections) -> _Annotation:
    diff = map(str, file_lines(causes.cause_diff(group.cause, ROOM)))
    lines = filter(None, [causes.headline(group, sections), causes.evidence(group.cause), *diff])
    level: Level = "error" if group.regressed else "notice"
    return _Annotation(level, "\n".join(lines), group.cause.location, "Likely cause")


def _of_findings(findings: Sequence[Finding], title: str) -> Iterator[_Annotation]:
    for finding in findings:
        diagnostic = finding.diagnostic
        yield _Annotation(_LEVELS[finding.severity], _text(diagnostic), diagnostic.location, title)


def _of_case(case: CaseResult, name: str, *, in_full: bool) -> Iterator[_Annotation]:
    """Annotate each line at which something broke. A case that is only counted needs no diff."""
    by_place: dict[Location, list[str]] = {}
    for problem in problems(case) or [Diagnostic("its pass rate fell")]:
        place, text = problem.location or case.location, _text(problem)
        # A row of a dataset shares its asserts with all others, and a crash may be in a library.
        if place.path != case.location.path:
            place, text = case.location, f"{place}: {text}"
        by_place.setdefault(place, []).append(text)
    title = f"{name} {'regressed' if case.regressed else 'errored'}"
    context = []
    if in_full:
        changes = filter(None, [facts_line(case), edits_line(case)])
        context = [*behaviour(case), *changes, *labels(case)]
        context += filter(None, [one_line(case.description, 300)])
    for place, texts in by_place.items():
        yield _Annotation("error", "\n".join([*texts, *context]), place, title)
        context = []


def _text(diagnostic: Diagnostic) -> str:
    message = clip(diagnostic.message, 800)
    return f"{message}\nfix: {diagnostic.fix}" if diagnostic.fix else message


def _in_repository(location: Location, run: RunResult) -> Location:
    path = posixpath.normpath(posixpath.join(run.context.working_directory, location.path))
    return Location(path, location.line)


def binex_annotations(run: RunResult) -> list[str]:
    """Write `--format github`: errors for what blocks and why, a warning for a new case."""
    commands = []
    for case in run.cases:
        place, title = Location(case.definition.path), case.key.case_id
        if case.verdict == "fail":
            reasons = "; ".join(problem.message for problem in problems(case))
            commands.append(command("error", reasons, place, title))
        elif case.verdict == "no_baseline":
            commands.append(command("warning", "no baseline to compare with", place, title))
    # A run can be red though no case fails, as when a pass rate fell.
    sections = Sections(run)
    causes_first = [_of_cause(group, sections) for group in sections.causes if group.regressed]
    blocking = [finding for finding in run.findings if finding.severity == "error"]
    of_the_run = (*causes_first[:_MOST_CAUSES], *_of_findings(blocking, "driftgate"))
    return [*(command(*each) for each in of_the_run), *commands]
