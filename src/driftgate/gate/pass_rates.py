"""The part of a run's verdict that its sampled suites give as wholes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.compare.samples.suites import CaseCounts, pass_rates
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.core.wording import listed
from driftgate.results.findings import Finding, FindingKind, Severity
from driftgate.results.run import CaseResult, Sampling
from driftgate.results.samples import Count, PassRate

_Sampled = Sequence[tuple[CaseResult, Sampling]]


class SampledSuites(NamedTuple):
    rates: dict[str, PassRate]
    findings: list[Finding]
    cases: tuple[CaseResult, ...]
    """All the run's cases. Those of a suite that is under its floor are now marked so."""


def assess_sampled_suites(cases: Sequence[CaseResult], *, are_whole: bool) -> SampledSuites:
    """Give each sampled suite its pass rate. Only whole suites are tested, and held to a floor."""
    checked: dict[str, list[tuple[CaseResult, Sampling]]] = defaultdict(list)
    for case in cases:
        if case.sampling and "errored" not in case.sampling.faults:
            checked[case.key.suite].append((case, case.sampling))
    rates = pass_rates({name: _counts(own, are_whole) for name, own in checked.items()})
    findings: list[Finding] = []
    under_floor = set()
    for name, own in checked.items():
        rate = rates[name] = replace(
            rates[name],
            floor=own[0][0].definition.min_pass_rate,
            gates_single_cases=all(sampling.is_gated for _, sampling in own),
        )
        findings += (*(_verdicts(name, rate, own) if are_whole else ()), *_notices(own))
        # A new baseline mends a sample that only strayed from the old one, but no failed assert.
        by_asserts = Count.of(s.attempt.blessable for _, each in own for s in each.samples)
        if are_whole and _is_under_floor(by_asserts, rate.floor):
            under_floor.add(name)
    marked = (
        replace(case, sampling=replace(case.sampling, under_floor=True))
        if case.sampling and case.key.suite in under_floor
        else case
        for case in cases
    )
    return SampledSuites(rates, findings, tuple(marked))


def untested_rates(cases: Sequence[CaseResult]) -> Iterator[Finding]:
    """Warn that a run of selected cases can be green though their pass rate has fallen."""
    if suites := list(dict.fromkeys(case.key.suite for case in cases if _has_fallen(case))):
        message = f"cases were selected, so the pass rate of {listed(suites)} is not tested"
        fix = "run without --case, --tag and --failed"
        yield Finding("notice", "warning", Diagnostic(message, fix=fix))


def _has_fallen(case: CaseResult) -> bool:
    """Whether it passes less often than its baseline, or than its suite has to."""
    if not (sampling := case.sampling) or not case.passed:
        return False
    return sampling.change < 0 or _is_under_floor(sampling.count, case.definition.min_pass_rate)


def _counts(cases: _Sampled, are_whole: bool) -> list[CaseCounts]:
    return [
        CaseCounts(case.definition.tags, sampling.baseline if are_whole else None, sampling.count)
        for case, sampling in cases
    ]


def _is_under_floor(count: Count, floor: float | None) -> bool:
    return not count.passed or count.rate < (floor or 0)


def _verdicts(name: str, rate: PassRate, sampled: _Sampled) -> Iterator[Finding]:
    """Report a suite under its floor, a decline of it or of a tag, and a clear gain."""
    cases = [case for case, _ in sampled]

    def finding(
        kind: FindingKind, message: str, fix: str | None = None, tag: str | None = None
    ) -> Finding:
        severity: Severity = "info" if kind == "suite_improved" else "error"
        details: dict[str, Json] = {"suite": name} if tag is None else {"suite": name, "tag": tag}
        keys = tuple(case.key for case in cases if tag is None or tag in case.definition.tags)
        diagnostic = Diagnostic(message, Location(cases[0].definition.path), fix)
        return Finding(kind, severity, diagnostic, details, keys)

    if not rate.count.passed:
        yield finding("no_sample_passed", f"no sample of {name} passed ({rate.count})")
    elif _is_under_floor(rate.count, rate.floor):
        message = f"{name} passed {rate.count} samples ({rate.count.rate:.1%})"
        yield finding("below_min_pass_rate", f"{message}, under its min_pass_rate of {rate.floor}")
    if rate.change and rate.change.declined:
        yield finding("suite_declined", f"{name} declined by more than chance: {rate.change}")
    for tag in rate.tags:
        if tag.change and tag.change.declined:
            message = f"the tag {tag.name} of {name} declined by more than chance: {tag.change}"
            yield finding("tag_declined", message, tag=tag.name)
    if rate.change and rate.change.gained:
        fix = "make it the baseline, or a later fall back to the old rate will pass"
        yield finding("suite_improved", f"{name} improved by more than chance: {rate.change}", fix)


def _notices(cases: _Sampled) -> Iterator[Finding]:
    if untested := [case for case, _ in cases if case.lacks_counts]:
        message = "the pass rate is not tested, as the baseline is from before `samples`"
        fix = "bless these cases; in the Action, the next run of the base branch adds the counts"
        yield _notice("warning", message, fix, untested)
    if skipped := [case for case, sampling in cases if sampling.matching_skipped]:
        message = (
            "min_similarity and unchanged are skipped, "
            "as the baseline has fewer than two passing samples"
        )
        yield _notice("warning", message, "raise `samples`, and bless these cases", skipped)


def _notice(severity: Severity, message: str, fix: str, cases: Sequence[CaseResult]) -> Finding:
    names = listed([case.key.case_id for case in cases])
    return Finding("notice", severity, Diagnostic(f"{message}: {names}", cases[0].location, fix))
