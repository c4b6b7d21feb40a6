"""One run of the gate, from its files to its verdict. Every command and the Action start here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftgate.clients.git import Git
from driftgate.compare.samples.budget import case_levels
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import Bundle, Manifest
from driftgate.gate.causes import with_causes
from driftgate.gate.causes.changed_files import file_checksums
from driftgate.gate.conclusion import UnconcludedRun, conclude, stopped_run
from driftgate.gate.planning.changes import block_changes, gate_changes
from driftgate.gate.planning.notices import notices
from driftgate.gate.planning.plan import Plan, plan_run
from driftgate.gate.recording.answers import NO_ANSWERS, StoredAnswers
from driftgate.gate.recording.traffic import Traffic, open_traffic
from driftgate.gate.settings import Host, RunSettings, now
from driftgate.gate.tries.case import CaseRunner, has_baseline
from driftgate.gate.tries.loop import run_cases
from driftgate.gate.tries.masking import without_secrets
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import Baseline, BaseState
from driftgate.results.findings import no_verdict_findings
from driftgate.results.run import CaseResult, RunContext
from driftgate.results.snapshot import CaseKey
from driftgate.runner.runtime import PlannedCase


@dataclass(frozen=True)
class EarlierResults:
    """Results to compare again instead of running their cases."""

    cases: Mapping[CaseKey, CaseResult] = field(default_factory=dict)
    traffic: Recording | None = None


@dataclass(frozen=True)
class Base:
    """What a run is compared with, and what it may take over instead of paying for it again."""

    state: BaseState = field(default_factory=BaseState)
    answers: StoredAnswers = NO_ANSWERS
    earlier: EarlierResults = EarlierResults()


def run_gate(
    settings: RunSettings,
    context: RunContext,
    host: Host,
    read_base: Callable[[Plan, Sequence[CaseKey]], Base] = lambda plan, keys: Base(),
    *,
    plan: Plan | None = None,
    narrow: Callable[[Plan], RunSettings] | None = None,
    traffic: Traffic | None = None,
) -> Bundle:
    """Plan the cases, read their base, try them and conclude. A NoVerdict becomes the verdict.

    `read_base` gets the keys of the cases that will run. `narrow` gives settings that depend on
    the plan. `plan` and `traffic` replace those that the settings describe.
    """
    try:
        plan = plan or plan_run(settings.paths, host)
        settings = narrow(plan) if narrow else settings
        selected = plan.select(settings.cases, settings.shard, tags=settings.tags)
        base = read_base(plan, [case.key for case in selected])
        run = _run_selected(plan, selected, base, settings, context, host, traffic)
    except NoVerdict as error:
        run = stopped_run(error, settings, context, host)
    return conclude(run)


def _run_selected(
    plan: Plan,
    selected: Sequence[PlannedCase],
    base: Base,
    settings: RunSettings,
    context: RunContext,
    host: Host,
    traffic: Traffic | None,
) -> UnconcludedRun:
    """Try the cases, compare each with its baseline, and save the fixture."""
    started, answers, earlier = now(), base.answers, base.earlier
    base_state = without_secrets(base.state, host.redactor)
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
        there = base_state.expected_of.get(changes.renames.get(case.key, case.key))
        failed_there = bool(there and (there.failed or (there.errored and not result.regressed)))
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
    files = file_checksums(Git(host.environment)) if settings.keep_traffic else {}
    cases = with_causes(cases, traffic, answers, files, host)
    findings = [*base_state.findings, *notices(plan, cases), *block_changes(cases, settings)]
    findings += (each for each in traffic.findings() if each.diagnostic != finished.stop)
    if finished.stop:
        findings += no_verdict_findings([finished.stop])
    else:
        findings += traffic.unused_calls(
            settings.shard if settings.replay and not settings.is_narrowed else None
        )
        is_a_part = settings.is_narrowed or settings.shard or reused
        findings += traffic.save(settings.record, keys - reused if is_a_part else None, cases)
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
        files=tuple(files),
    )
    kept = traffic.for_bundle(earlier.traffic, reused) if settings.keep_traffic else None
    return UnconcludedRun(started, context, host.redactor.apply(manifest), cases, base_state, kept)
