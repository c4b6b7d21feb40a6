"""The gate: runs a plan's cases against their baselines, and gathers the findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from driftgate.compare.samples.budget import case_levels
from driftgate.gate.bundle.contents import Manifest
from driftgate.gate.causes import with_causes
from driftgate.gate.conclusion import UnconcludedRun
from driftgate.gate.planning.changes import block_changes, gate_changes
from driftgate.gate.planning.notices import notices
from driftgate.gate.planning.plan import Plan
from driftgate.gate.recording.answers import NO_ANSWERS, StoredAnswers
from driftgate.gate.recording.traffic import Traffic, open_traffic
from driftgate.gate.settings import Host, RunSettings, now
from driftgate.gate.tries.case import CaseRunner, has_baseline
from driftgate.gate.tries.loop import run_cases
from driftgate.gate.tries.masking import without_secrets
from driftgate.results.baselines import Baseline, BaseState
from driftgate.results.findings import no_verdict_findings
from driftgate.results.run import CaseResult, RunContext
from driftgate.results.snapshot import CaseKey
from driftgate.runner.runtime import PlannedCase


@dataclass(frozen=True)
class Earlier:
    """Results to compare again instead of running their cases."""

    cases: Mapping[CaseKey, CaseResult] = field(default_factory=dict)
    traffic: bytes | None = None


def run_gate(
    plan: Plan,
    base_state: BaseState,
    settings: RunSettings,
    context: RunContext,
    host: Host,
    *,
    traffic: Traffic | None = None,
    earlier: Earlier = Earlier(),
    answers: StoredAnswers = NO_ANSWERS,
) -> UnconcludedRun:
    """Run the cases that the settings select, compare each with its baseline, save the fixture."""
    started = now()
    base_state = without_secrets(base_state, host.redactor)
    selected = plan.select(settings.cases, settings.shard, tags=settings.tags)
    keys = {case.key for case in selected}
    reused = keys.intersection(earlier.cases)
    changes = gate_changes(plan, base_state, settings, host)
    is_partial = len(keys - reused) < len(plan.cases)
    traffic = traffic or open_traffic(
        settings,
        host.redactor,
        partial=is_partial,
        answers=answers,
        suite_files={suite.name: suite.path for suite in plan.suites},
    )
    levels = case_levels(case.definition.samples for case in plan.cases.values())

    def baseline_of(key: CaseKey) -> Baseline | None:
        former = changes.renames.get(key, key)
        return base_state.baseline_of.get(former) or base_state.baseline_of.get(key)

    def result_of(runner: CaseRunner, case: PlannedCase) -> CaseResult:
        baseline, before = baseline_of(case.key), earlier.cases.get(case.key)
        if samples := case.definition.samples:
            from driftgate.gate.tries.samples import run_samples

            result = run_samples(runner, case, baseline, levels[samples], before)
        elif before:
            result = runner.compare_again(case, before, baseline)
        else:
            result = runner.run(case, baseline)
        base = base_state.expected_of.get(changes.renames.get(case.key, case.key))
        failed_there = bool(base and (base.failed or (base.errored and not result.regressed)))
        return replace(result, fails_on_base=failed_there and result.verdict == "fail")

    def may_run(case: PlannedCase) -> bool:
        """Against another baseline, a sampled case may have become a suspect."""
        if not (before := earlier.cases.get(case.key)):
            return True
        baseline = baseline_of(case.key)
        is_its_own = baseline and baseline.run_id == before.run_id
        return bool(before.sampling) and not (is_its_own or has_baseline(before, baseline))

    # A case that does not run needs no Python installed for it.
    to_do = [each if may_run(each) else replace(each, has_user_code=False) for each in selected]
    finished = run_cases(to_do, result_of, settings, host, traffic)
    cases = tuple(result for _, result in sorted(finished.results.items()))
    cases = with_causes(cases, traffic, answers, host)
    findings = [*base_state.findings, *notices(plan, cases), *block_changes(cases, settings)]
    findings += (each for each in traffic.findings() if each.diagnostic != finished.stop)
    if finished.stop:
        findings += no_verdict_findings([finished.stop])
    else:
        findings += traffic.unused_calls(
            settings.shard if settings.replay and not settings.is_narrowed else None
        )
        is_a_part = settings.is_narrowed or settings.shard or reused
        findings += traffic.save(settings.record, keys - reused if is_a_part else None)
    of_all_shards = plan.select(settings.cases, tags=settings.tags) if settings.shard else ()
    order = tuple(case.key for case in of_all_shards)
    manifest = Manifest(
        settings,
        plan.variables,
        order,
        changes.findings,
        changes.removed,
        tuple(findings),
        spending=traffic.spending,
        secret_names=host.redactor.names,
    )
    kept = traffic.for_bundle(earlier.traffic, reused) if settings.keep_traffic else None
    return UnconcludedRun(started, context, host.redactor.apply(manifest), cases, base_state, kept)
