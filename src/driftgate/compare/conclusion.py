"""A whole run's verdict, from its cases and findings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.compare.statistics import paired_test, wilson_interval
from driftgate.compare.weakening import listed
from driftgate.model.baselines import Basis
from driftgate.model.diagnostics import Diagnostic, Finding, Location
from driftgate.model.results import CaseResult, PairedTest, RunResult, RunVerdict, SuiteResult


def conclude(run: RunResult, basis: Basis, *, strict_baseline: bool) -> RunResult:
    """Fills in the suites, the versions used, what follows from them, and the verdict."""
    by_suite: dict[str, list[CaseResult]] = defaultdict(list)
    for case in run.cases:
        by_suite[case.key.suite].append(case)
    # A shard holds too few of a suite's cases to speak for it; `merge` does.
    against = Basis() if run.context.shard else basis
    suites = tuple(_suite(name, cases, against) for name, cases in by_suite.items())
    findings = (
        *run.findings,
        *_declines(suites),
        *_now_passing(run.cases),
        *(_missing_baselines(run.cases) if strict_baseline else ()),
    )
    used = {case.baseline.version_id for case in run.cases if case.baseline}
    return replace(
        run,
        verdict=_verdict(run.cases, findings),
        suites=suites,
        findings=findings,
        versions=tuple(version for version in basis.versions if version.id in used),
        base_commit=basis.base_commit,
        trend=basis.trend,
    )


def _verdict(cases: Sequence[CaseResult], findings: Sequence[Finding]) -> RunVerdict:
    if any(finding.kind == "cannot_judge" for finding in findings):
        return "error"
    blocked = any(finding.severity == "error" for finding in findings)
    return "fail" if blocked or any(case.verdict == "fail" for case in cases) else "pass"


def _suite(name: str, cases: Sequence[CaseResult], basis: Basis) -> SuiteResult:
    passed = sum(case.first_try_passed for case in cases)
    interval = wilson_interval(passed, len(cases))
    path = cases[0].definition.path
    return SuiteResult(name, path, len(cases), passed, interval, _paired(cases, basis))


def _paired(cases: Sequence[CaseResult], basis: Basis) -> PairedTest | None:
    pairs = []
    for case in cases:
        base = basis.expected_of.get(case.key)
        if base is None and case.baseline:
            base = basis.expected_of.get(case.baseline.key)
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


def _now_passing(cases: Sequence[CaseResult]) -> Iterator[Finding]:
    for case in cases:
        if case.definition.known_failing and case.passed:
            message = f"{case.key.case_id} is listed under known_failing, and now passes"
            fix = "take it off the list, so that it blocks if it fails again"
            diagnostic = Diagnostic(message, case.location, fix)
            yield Finding("now_passing", "info", diagnostic, case.key._asdict())


def _missing_baselines(cases: Sequence[CaseResult]) -> Iterator[Finding]:
    if new := [case for case in cases if case.verdict == "no_baseline"]:
        names = listed([case.key.case_id for case in new])
        message = f"every case must have a baseline (strict-baseline), and these have none: {names}"
        yield Finding("missing_baseline", "error", Diagnostic(message, new[0].location))
