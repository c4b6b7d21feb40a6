"""`junit.xml`, for tools that collect test results."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import clip
from driftgate.report import case_text, causes, rates
from driftgate.report.escaping import visible
from driftgate.report.excerpts import excerpt
from driftgate.report.formats import last_lines, one_line
from driftgate.report.sections import Sections
from driftgate.results.run import CaseResult, RunResult

_MOST_CHARACTERS = 4000
_MOST_LINES = 100


def junit_xml(run: RunResult) -> str:
    root = Element("testsuites", name="driftgate")
    suites: dict[str, Element] = {}
    for case in run.cases:
        name = case.key.suite
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=name, timestamp=run.executed_at)
        suites[name].append(_case(case))
    for suite in run.suites:
        if suite.rate and suite.name in suites:
            rate = f"{rates.figure(suite.rate)} ({rates.detail(suite.rate)})"
            suites[suite.name].insert(0, _properties({"pass rate": rate}))
    if blockers := list(_blockers(run)):
        SubElement(root, "testsuite", name="driftgate", timestamp=run.executed_at).extend(blockers)
    for element in root, *root:
        _count(element)
    indent(root)
    text = tostring(root, encoding="unicode")
    return visible(f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n')


def _properties(values: dict[str, str]) -> Element:
    element = Element("properties")
    element.extend(Element("property", name=name, value=value) for name, value in values.items())
    return element


def _case(case: CaseResult) -> Element:
    element = Element(
        "testcase",
        classname=case.key.suite,
        name=case.key.case_id,
        file=case.location.path,
        time=f"{case.usage.latency_ms / 1000:.3f}",
    )
    if case.location.line:
        element.set("line", str(case.location.line))
    if case.sampling:
        element.append(_properties({"samples": case_text.sample_counts(case)}))
    if case.verdict == "fail":
        tag = "failure" if case.regressed else "error"
        _outcome(element, tag, case_text.summary(case), _details(case))
        if case.attempt.log.strip():
            log = last_lines(case.attempt.log, _MOST_LINES)
            SubElement(element, "system-out").text = "\n".join(log)
    elif case.verdict == "known_failure":
        _outcome(element, "skipped", f"known failure: {case_text.summary(case)}", _details(case))
    return element


def _details(case: CaseResult) -> list[str]:
    lines = [clip(str(problem), _MOST_CHARACTERS) for problem in case_text.problems(case)]
    if case.cause:
        lines.append(f"follows {causes.what(case.cause)}")
    lines += [*case_text.behaviour(case), *case_text.labels(case), *map(str, excerpt(case))]
    lines += filter(None, [clip(case.description, _MOST_CHARACTERS)])
    return lines + case_text.replay_diff(case, _MOST_LINES)


def _blockers(run: RunResult) -> Iterator[Element]:
    """What keeps the run from passing besides its cases, so the file is red when the run is."""
    sections = Sections(run)
    reasons: list[tuple[str, Diagnostic]]
    reasons = [(each.kind, each.diagnostic) for each in run.findings if each.severity == "error"]
    if run.verdict != "pass" and not reasons and not sections.failures:
        reasons.append(("verdict", Diagnostic(sections.headline)))
    tag = "error" if run.verdict == "error" else "failure"
    for number, (kind, reason) in enumerate(reasons, 1):
        element = Element("testcase", classname="driftgate", name=f"{kind} {number}", time="0")
        lines = [clip(str(reason), _MOST_CHARACTERS)]
        lines += (causes.headline(group, sections) for group in sections.causes[:3])
        _outcome(element, tag, reason.message, lines)
        yield element


def _outcome(case: Element, tag: str, message: str, lines: Sequence[str]) -> None:
    SubElement(case, tag, message=one_line(message, 300)).text = "\n".join(lines)


def _count(parent: Element) -> None:
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in counted.items():
        parent.set(attribute, str(sum(1 for _ in parent.iter(tag))))
    seconds = sum(float(case.attrib["time"]) for case in parent.iter("testcase"))
    parent.set("time", f"{seconds:.3f}")
