"""The part of a run's verdict that its sampled cases give together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from driftgate.compare.samples.rates import CaseCounts, case_level, pass_rates
from driftgate.compare.samples.suspects import can_gate_a_case
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.values import Json
from driftgate.core.wording import listed
from driftgate.results.attempt import Sampling
from driftgate.results.changes import Comparison
from driftgate.results.findings import Finding, FindingKind, Severity
from driftgate.results.run import LOW_RATE_FINDINGS, CaseResult
from driftgate.results.samples import Count, CountPair, PassRate

Extent = Literal["whole", "selection", "fragment"]
"""How much of its suites a run has. A selection is tested against its own baselines, and a whole
suite is also held to its floor. A fragment (a shard, or a run with no verdict) is neither."""

_Sampled = Sequence[tuple[CaseResult, Sampling]]


class SampledSuites(NamedTuple):
    rates: dict[str, PassRate]
    findings: list[Finding]
    cases: tuple[CaseResult, ...]
    """All the run's cases, with what has been found of them together."""


def assess_sampled_suites(cases: Sequence[CaseResult], extent: Extent) -> SampledSuites:
    """Give each sampled suite its pass rate, and find those that block."""
    cases = _with_broken_failed(cases)
    checked: dict[str, list[tuple[CaseResult, Sampling]]] = defaultdict(list)
    for case in cases:
        if case.sampling and "errored" not in case.sampling.faults:
            checked[case.key.suite].append((case, case.sampling))
    rates = pass_rates({name: _counts(own, extent) for name, own in checked.items()})
    before = [each.baseline for own in checked.values() for _, each in own if each.baseline]
    findings: list[Finding] = []
    under_floor = set()
    for name, own in checked.items():
        rate = rates[name] = replace(
            rates[name],
            floor=own[0][0].definition.min_pass_rate,
            gates_single_cases=_gates_single_cases(own, before),
        )
        findings += (*_verdicts(name, rate, own, extent), *_notices(own))
        # A new baseline mends a sample that only strayed from the old one, but no failed assert.
        by_asserts = Count.of(s.attempt.blessable for _, each in own for s in each.samples)
        if extent == "whole" and _is_under_floor(by_asserts, rate.floor):
            under_floor.add(name)
    marked = (
        replace(case, sampling=replace(case.sampling, under_floor=True))
        if case.sampling and case.key.suite in under_floor
        else case
        for case in cases
    )
    blocked = {key for each in findings if each.kind in LOW_RATE_FINDINGS for key in each.cases}
    named = (_declined(c) if c.key in blocked and _has_collapsed(c) else c for c in marked)
    return SampledSuites(rates, findings, tuple(named))


def _has_collapsed(case: CaseResult) -> bool:
    """Say whether a case mostly passed, and now never does. Where a rate blocks, it is why."""
    sampling = case.sampling
    if not (sampling and sampling.baseline and case.passed):
        return False
    pairs = CountPair(sampling.baseline, sampling.count), *filter(None, [sampling.acts])
    return any(before.rate > 0.5 and not after.passed for before, after in pairs)


def _declined(case: CaseResult) -> CaseResult:
    """Fail a case for its fall, and show the sample that does the worst."""
    assert case.sampling
    shown = min(case.sampling.samples, key=lambda each: (each.acts_alike, each.passed))
    own = shown.comparison or Comparison()
    comparison = case.comparison and replace(case.comparison, broken=own.broken)
    if comparison and shown.number != case.sampling.shown:
        comparison = replace(
            comparison,
            similarity=own.similarity,
            changes=own.changes,
            baseline_sample=own.baseline_sample,
        )
    sampling = replace(case.sampling, faults=("declined",), shown=shown.number)
    return replace(
        case, verdict="fail", attempts=(shown.attempt,), comparison=comparison, sampling=sampling
    )


def _with_broken_failed(cases: Sequence[CaseResult]) -> Sequence[CaseResult]:
    """Fail the cases that have stopped passing, if they are too many to be chance."""
    needed = sorted(filter(None, (case.sampling.breaks_needed for case in cases if case.sampling)))
    broken = max((count for count, each in enumerate(needed, 1) if each <= count), default=0)

    def failed_if_broken(case: CaseResult) -> CaseResult:
        sampling = case.sampling
        if not sampling or sampling.faults or (sampling.breaks_needed or broken + 1) > broken:
            return case
        return _declined(case)

    return list(map(failed_if_broken, cases)) if broken else cases


def _gates_single_cases(cases: _Sampled, baselines: Sequence[Count]) -> bool:
    sizes = {(each.baseline.total, each.planned) for _, each in cases if each.baseline}
    is_flawless = not any(count.failed for count in baselines)
    return is_flawless or all(can_gate_a_case(*each, case_level(baselines)) for each in sizes)


def _counts(cases: _Sampled, extent: Extent) -> list[CaseCounts]:
    is_tested = extent != "fragment"
    return [
        CaseCounts(
            case.definition.tags,
            sampling.baseline if is_tested else None,
            sampling.count,
            acts=sampling.acts,
        )
        for case, sampling in cases
    ]


def _is_under_floor(count: Count, floor: float | None) -> bool:
    return not count.passed or count.rate < (floor or 0)


def _verdicts(name: str, rate: PassRate, sampled: _Sampled, extent: Extent) -> Iterator[Finding]:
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

    # A few hard cases may well pass no sample, which their baselines then show to be usual.
    must_pass_one = extent == "whole" or (extent == "selection" and not rate.change)
    if must_pass_one and not rate.count.passed:
        yield finding("no_sample_passed", f"no sample of {name} passed ({rate.count})")
    elif extent == "whole" and _is_under_floor(rate.count, rate.floor):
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
    if skipped := [case for case, sampling in cases if sampling.matching_skipped]:
        message = (
            "min_similarity and unchanged are skipped, as the baseline has fewer than two "
            f"passing samples: {listed([case.key.case_id for case in skipped])}"
        )
        fix = "raise `samples`, and bless these cases"
        yield Finding("notice", "warning", Diagnostic(message, skipped[0].location, fix))
