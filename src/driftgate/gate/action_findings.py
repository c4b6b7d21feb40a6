"""Checks a suite's `actions` key against the tools that its agent was seen to have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from driftgate.compare.actions import actions_line, drafted_actions, is_listed, lacks_results
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.wording import listed
from driftgate.results.attempt import Attempt
from driftgate.results.findings import Finding
from driftgate.results.run import CaseResult

_REVIEW = "add this line to the suite, with only the tools that change something: "


def action_drafts(
    cases: Sequence[CaseResult], locate: Callable[[CaseResult], Location]
) -> Iterator[Finding]:
    """Draft the `actions` key of each suite that lacks it, and relies on its baselines."""
    for own in _by_suite(case for case in cases if case.definition.actions is None):
        draft = drafted_actions(_called_now(own) | _called_before(own) | _offered(own))
        fix = _REVIEW + actions_line(draft or ["TOOL", "PREFIX_*"])
        if case := next((case for case in own if "actions" in case.definition.unchanged), None):
            message = "`unchanged: [actions]` needs the suite's `actions` key"
            yield Finding("cannot_judge", "error", Diagnostic(message, locate(case), fix))
        elif draft and any(c.definition.unchanged or not c.definition.asserts for c in own):
            message = f"`unchanged: [actions]` would check what {own[0].key.suite} does with tools"
            fix = f"list `actions` under `unchanged`, and {fix}"
            yield Finding("notice", "info", Diagnostic(message, _file(own), fix))


def action_findings(cases: Sequence[CaseResult], *, are_whole: bool) -> Iterator[Finding]:
    """Name what `actions` cannot check. Only a whole suite shows that a pattern matches nothing."""
    gated = [c for c in cases if c.definition.actions and "actions" in c.definition.unchanged]
    for suite in _by_suite(gated):
        own = [case for case in cases if case.key.suite == suite[0].key.suite]
        patterns = suite[0].definition.actions or ()
        new = drafted_actions(_called_now(own) - _called_before(own))
        if unlisted := [tool for tool in new if not is_listed(tool, patterns)]:
            message = f"new tools are called that `actions` does not list: {listed(unlisted)}"
            fix = "list those that change something; once a baseline calls the rest, this ends"
            yield Finding("notice", "warning", Diagnostic(message, _file(own), fix))
        if are_whole and not all(case.attempt.error for case in own):
            yield from _idle_patterns(own, patterns)
    if old := [c.key.case_id for c in gated if c.baseline and lacks_results(c.baseline.snapshot)]:
        message = (
            "these baselines hold no tool results, so `actions` does not compare which of their "
            f"calls succeeded: {listed(old)}"
        )
        yield Finding("notice", "warning", Diagnostic(message, fix="bless or accept them again"))


def _idle_patterns(cases: Sequence[CaseResult], patterns: Sequence[str]) -> Iterator[Finding]:
    tools = sorted(_called_now(cases) | _called_before(cases) | _offered(cases))
    idle = [each for each in patterns if not any(is_listed(tool, [each]) for tool in tools)]
    message = f"`actions` matches no tool of this agent with {listed(idle)}"
    fix = f"its tools are {listed(tools, 20)}" if tools else "driftgate saw no tool of this agent"
    diagnostic = Diagnostic(message, _file(cases), fix)
    # One idle pattern may name a tool of a sub-agent that no case has reached yet.
    if len(idle) == len(patterns):
        yield Finding("cannot_judge", "error", diagnostic)
    elif idle:
        yield Finding("notice", "warning", diagnostic)


def _by_suite(cases: Iterable[CaseResult]) -> Iterable[list[CaseResult]]:
    suites = defaultdict(list)
    for case in cases:
        if case.definition.kind == "case":
            suites[case.key.suite].append(case)
    return suites.values()


def _file(cases: Sequence[CaseResult]) -> Location:
    return Location(cases[0].definition.path)


def _attempts(cases: Sequence[CaseResult]) -> Iterator[Attempt]:
    for case in cases:
        yield from case.attempts
        yield from (sample.attempt for sample in case.sampling.samples) if case.sampling else ()


def _called_now(cases: Sequence[CaseResult]) -> set[str]:
    return {call.name for attempt in _attempts(cases) for call in attempt.snapshot.tool_calls}


def _offered(cases: Sequence[CaseResult]) -> set[str]:
    return {tool for attempt in _attempts(cases) for tool in attempt.offered_tools}


def _called_before(cases: Sequence[CaseResult]) -> set[str]:
    tools = set()
    for baseline in (case.baseline.snapshot for case in cases if case.baseline):
        samples = baseline.samples.passing if baseline.samples else ()
        tools |= {call.name for call in baseline.tool_calls}
        tools |= {call.name for sample in samples for call in sample.tool_calls}
    return tools
