"""The one place that gives a run its verdict, from its cases and findings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftgate.compare.statistics import paired_test, wilson_interval
from driftgate.core.diagnostics import Diagnostic, Location, diagnostics_of
from driftgate.core.wording import listed
from driftgate.gate.action_findings import action_findings
from driftgate.gate.bundle.contents import Bundle, Manifest
from driftgate.gate.causes import group_causes
from driftgate.gate.causes.blame import blame_elsewhere
from driftgate.gate.pass_rates import Extent, assess_sampled_suites
from driftgate.gate.settings import Host, RunSettings, now
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import BaseState
from driftgate.results.findings import Finding, FindingKind, no_verdict_findings
from driftgate.results.run import (
    CaseResult,
    PairedTest,
    RunContext,
    RunResult,
    RunVerdict,
    SuiteResult,
)
from driftgate.results.samples import Count, PassRate


@dataclass(frozen=True)
class UnconcludedRun:
    """A run whose cases have ended, and that has no verdict yet."""

    executed_at: str
    context: RunContext
    manifest: Manifest
    cases: tuple[CaseResult, ...] = ()
    base_state: BaseState = field(default_factory=BaseState)
    traffic: Recording | None = None


def conclude(run: UnconcludedRun) -> Bundle:
    """Work out a run's suites, last findings and verdict. Returns the result in its bundle."""
    manifest, base_state = run.manifest, run.base_state
    # A shard answers for its own cases only; `merge` adds what concerns a suite or the gate.
    is_whole = run.context.shard is None
    extent = _extent(run)
    rates, rate_findings, cases = assess_sampled_suites(run.cases, extent)
    by_suite: dict[str, list[CaseResult]] = defaultdict(list)
    for case in cases:
        by_suite[case.key.suite].append(case)
    against = base_state if is_whole else BaseState()
    suites = tuple(_suite(name, own, against, rates.get(name)) for name, own in by_suite.items())
    gate_changes = manifest.gate_changes if is_whole else ()
    findings = (
        *_at_changed_asserts((*manifest.findings, *gate_changes), cases),
        *_declines(suites),
        *rate_findings,
        *_shortcuts(run),
        *(_untested_retries(suites, by_suite) if is_whole else ()),
        *action_findings(cases, are_whole=extent == "whole"),
        *_now_passing(cases),
        *_not_compared_yet(cases),
        *(_missing_baselines(cases) if manifest.settings.strict_baseline else ()),
    )
    used = {case.baseline.version_id for case in cases if case.baseline}
    result = RunResult(
        _verdict(cases, findings),
        run.executed_at,
        run.context,
        cases,
        suites,
        findings,
        removed=manifest.removed if is_whole else (),
        versions=tuple(version for version in base_state.versions if version.id in used),
        base_commit=base_state.base_commit,
        trend=base_state.trend,
        spending=manifest.spending,
        overrides=_overrides(run),
    )
    result = replace(result, causes=group_causes(result))
    result = replace(result, findings=(*findings, *blame_elsewhere(result, base_state)))
    return Bundle(result, base_state, manifest, run.traffic)


def with_findings(bundle: Bundle, findings: Sequence[Finding]) -> UnconcludedRun:
    """Reopen a run for what was found after its verdict, such as a store that was not saved."""
    run = bundle.run
    manifest = replace(bundle.manifest, findings=(*bundle.manifest.findings, *findings))
    return UnconcludedRun(
        run.executed_at, run.context, manifest, run.cases, bundle.base_state, bundle.traffic
    )


def stopped_run(
    error: Exception, settings: RunSettings, context: RunContext, host: Host
) -> UnconcludedRun:
    """Describe a run that an error stopped before any case, so that it still gets a report."""
    manifest = Manifest(settings, findings=tuple(no_verdict_findings(diagnostics_of(error))))
    return UnconcludedRun(now(), context, host.redactor.apply(manifest))


def _has(run: UnconcludedRun, kind: FindingKind) -> bool:
    return any(finding.kind == kind for finding in run.manifest.findings)


def _extent(run: UnconcludedRun) -> Extent:
    if run.context.shard or _has(run, "cannot_judge"):
        return "fragment"
    return "selection" if run.manifest.settings.is_narrowed or _has(run, "cost_limit") else "whole"


def _overrides(run: UnconcludedRun) -> tuple[str, ...]:
    flags = run.manifest.settings.overrides
    if _has(run, "cost_limit"):
        return (*flags, "--max-cost")
    is_short = any(case.sampling and case.sampling.undrawn for case in run.cases)
    return (*flags, "--stop-early") if is_short else flags


def _shortcuts(run: UnconcludedRun) -> Iterator[Finding]:
    """Say in which ways the run was not the one that its suites describe."""
    if flags := run.manifest.settings.overrides:
        message = f"this run was made with {' and '.join(flags)}, and so cannot be blessed"
        yield Finding("notice", "info", Diagnostic(message))
    if "--stop-early" in _overrides(run):
        samplings = [case.sampling for case in run.cases if case.sampling]
        drawn = Count(sum(len(s.samples) for s in samplings), sum(s.planned for s in samplings))
        message = f"stopped early, after {drawn} samples: the rest could not plausibly show a fall"
        yield Finding("notice", "info", Diagnostic(message))


def _verdict(cases: Sequence[CaseResult], findings: Sequence[Finding]) -> RunVerdict:
    if any(finding.kind == "cannot_judge" for finding in findings):
        return "error"
    blocked = any(finding.severity == "error" for finding in findings)
    return "fail" if blocked or any(case.verdict == "fail" for case in cases) else "pass"


def _at_changed_asserts(
    findings: Sequence[Finding], cases: Sequence[CaseResult]
) -> Iterator[Finding]:
    """Point findings at their assert's line, which its result has and a definition lacks."""
    by_key = {case.key: case for case in cases}
    for finding in findings:
        case, index = by_key.get(finding.cases[0]) if finding.cases else None, finding.assert_index
        results = case.attempt.asserts if case and index is not None else ()
        place = next((result.location for result in results if result.index == index), None)
        if place:
            yield replace(finding, diagnostic=replace(finding.diagnostic, location=place))
        else:
            yield finding


def _suite(
    name: str, cases: Sequence[CaseResult], base_state: BaseState, rate: PassRate | None
) -> SuiteResult:
    passed = sum(case.first_try_passed for case in cases)
    interval = wilson_interval(passed, len(cases))
    path = cases[0].definition.path
    paired = _paired([case for case in cases if not case.sampling], base_state)
    return SuiteResult(name, path, len(cases), passed, interval, paired, rate)


def _paired(cases: Sequence[CaseResult], base_state: BaseState) -> PairedTest | None:
    pairs = []
    for case in cases:
        base = base_state.expected_of.get(case.key)
        if base is None and case.baseline:
            base = base_state.expected_of.get(case.baseline.key)
        if base and base.first_try_passed is not None and not case.definition.known_failing:
            pairs.append((base.first_try_passed, case.first_try_passed))
    return paired_test(pairs.count((True, False)), pairs.count((False, True))) if pairs else None


def _declines(suites: Sequence[SuiteResult]) -> Iterator[Finding]:
    for suite in suites:
        if (test := suite.paired) and test.declined:
            message = (
                f"{suite.name} declined: {test.newly_failed:,} cases newly failed their first try, "
                f"{test.newly_passed:,} newly passed; unlikely to be chance"
            )
            details = {"suite": suite.name, **vars(test)}
            yield Finding(
                "suite_declined", "error", Diagnostic(message, Location(suite.path)), details
            )


def _untested_retries(
    suites: Sequence[SuiteResult], cases: Mapping[str, Sequence[CaseResult]]
) -> Iterator[Finding]:
    """Warn of many retries that no base run tests. Baselines, all passes, cannot test them."""
    for suite in suites:
        flaky = sum(case.flaky for case in cases[suite.name])
        if suite.paired is None and paired_test(flaky, 0).declined:
            message = (
                f"{flaky:,} cases of {suite.name} passed only on a retry, and the base has no "
                "record of first tries to tell whether that is a decline"
            )
            fix = "the Action saves one on every run of the base branch"
            diagnostic = Diagnostic(message, Location(suite.path), fix)
            yield Finding("notice", "warning", diagnostic, {"suite": suite.name})


def _now_passing(cases: Sequence[CaseResult]) -> Iterator[Finding]:
    for case in cases:
        if case.definition.known_failing and case.passed and not case.sampling:
            message = f"{case.key.case_id} is listed under known_failing, and now passes"
            fix = "take it off the list, so that it blocks if it fails again"
            diagnostic = Diagnostic(message, case.location, fix)
            yield Finding("now_passing", "info", diagnostic, case.key._asdict(), (case.key,))


def _not_compared_yet(cases: Sequence[CaseResult]) -> Iterator[Finding]:
    waiting = [
        case
        for case in cases
        if case.verdict == "no_baseline"
        and any(each.type == "no_worse" for each in case.attempt.asserts)
    ]
    if waiting:
        names = listed([case.key.case_id for case in waiting])
        message = f"no_worse is skipped until there is a baseline: {names}"
        yield Finding("notice", "info", Diagnostic(message, waiting[0].location))


def _missing_baselines(cases: Sequence[CaseResult]) -> Iterator[Finding]:
    if new := [case for case in cases if case.verdict == "no_baseline"]:
        names = listed([case.key.case_id for case in new])
        message = f"every case must have a baseline (strict-baseline), and these have none: {names}"
        yield Finding("missing_baseline", "error", Diagnostic(message, new[0].location))
