"""What a run warns of, whatever its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.compare.samples.matching import asks_for_a_match
from driftgate.compare.similarity import ignored_too_much, outputs_by_node
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import listed
from driftgate.gate.action_findings import action_drafts
from driftgate.gate.planning.plan import Plan
from driftgate.results.findings import Finding
from driftgate.results.run import CaseResult


def notices(plan: Plan, cases: Sequence[CaseResult]) -> Iterator[Finding]:
    """Warn of what the files say oddly, what nothing checks, and what went wrong in a try."""
    for suite in plan.suites:
        yield from (Finding("notice", "warning", warning) for warning in suite.warnings)
    if moved := [case for case in cases if _has_moved_unchecked(case)]:
        names = listed([case.key.case_id for case in moved])
        message = f"the output changed, and no assert or threshold checks it: {names}"
        fix = "add an assert, or `unchanged: [actions, facts]`"
        yield Finding("notice", "warning", Diagnostic(message, moved[0].location, fix))
    if untimed := [case for case in cases if _has_untimed_node(case)]:
        names = listed([case.key.case_id for case in untimed])
        message = f"max_latency_delta_ms leaves out the nodes that the baseline lacks: {names}"
        fix = "check their latency, and bless or accept these cases"
        yield Finding("notice", "warning", Diagnostic(message, untimed[0].location, fix))
    yield from action_drafts(cases, lambda c: plan.cases[c.key].locate("unchanged") or c.location)
    yield from _ignoring_too_much(plan, cases)
    for warning in dict.fromkeys(each for case in cases for each in _warnings(case)):
        yield Finding("notice", "warning", warning)


def _ignoring_too_much(plan: Plan, cases: Sequence[CaseResult]) -> Iterator[Finding]:
    found = (
        replace(warning, location=plan.cases[case.key].locate("ignore") or case.location)
        for case in cases
        if (warning := ignored_too_much(case.attempt.snapshot))
    )
    return (Finding("notice", "warning", warning) for warning in dict.fromkeys(found))


def _warnings(case: CaseResult) -> Iterator[Diagnostic]:
    attempts = [s.attempt for s in case.sampling.samples] if case.sampling else [case.attempt]
    return (warning for attempt in attempts for warning in attempt.warnings)


def _has_untimed_node(case: CaseResult) -> bool:
    if case.baseline is None or case.definition.thresholds.max_latency_delta_ms is None:
        return False
    before, after = map(outputs_by_node, (case.baseline.snapshot, case.attempt.snapshot))
    return not after.keys() <= before.keys()


def _has_moved_unchecked(case: CaseResult) -> bool:
    definition, similarity = case.definition, case.changes.similarity
    is_checked = definition.asserts or asks_for_a_match(definition)
    return definition.kind == "case" and not is_checked and similarity not in (None, 1)
