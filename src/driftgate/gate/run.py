"""One run of the gate, from its files to its verdict. Every command and the Action start here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftgate.clients.git import Git
from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.bundle.contents import Bundle, Manifest
from driftgate.gate.causes import with_causes
from driftgate.gate.causes.changed_files import file_checksums
from driftgate.gate.causes.live_calls import why_not_reused
from driftgate.gate.conclusion import UnconcludedRun, conclude, stopped_run
from driftgate.gate.planning.changes import block_changes, gate_changes
from driftgate.gate.planning.notices import notices
from driftgate.gate.planning.plan import Plan, plan_run
from driftgate.gate.recording.answers import NO_ANSWERS, StoredAnswers
from driftgate.gate.recording.fixture_file import edited_fixture, fixture_digest
from driftgate.gate.recording.traffic import Traffic, open_traffic
from driftgate.gate.settings import Host, RunSettings, now
from driftgate.gate.tries.loop import Reference, run_cases
from driftgate.gate.tries.masking import without_secrets
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import BaseState
from driftgate.results.findings import Finding, StopCause
from driftgate.results.run import CaseResult, RunContext
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending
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
    of_all_shards = plan.select(settings.cases, tags=settings.tags)
    order = tuple(case.key for case in of_all_shards)
    reference = Reference(
        base_state, changes, tuple(plan.cases.values()), frozenset(order), earlier.cases
    )
    finished = run_cases(selected, settings, host, traffic, reference)
    cases = tuple(result for _, result in sorted(finished.results.items()))
    files = file_checksums(Git(host.environment)) if settings.keep_traffic else {}
    cases = with_causes(cases, traffic, answers, files, host)
    findings = [*base_state.findings, *notices(plan, cases), *block_changes(cases, settings)]
    fixture = fixture_digest(settings.replay)
    findings += edited_fixture(settings.replay, fixture, base_state, Git(host.environment))
    findings += (each for each in traffic.findings() if each.diagnostic != finished.stop)
    if finished.stop and finished.is_certainly_red:
        message = f"{finished.stop.message}; no further try could have made it pass"
        findings.append(Finding("cost_limit", "error", replace(finished.stop, message=message)))
    elif finished.stop:
        stop: StopCause = "signal" if finished.interrupted else "refusal"
        findings.append(Finding("cannot_judge", "error", finished.stop, stop=stop))
    else:
        findings += traffic.unused_calls(
            settings.shard if settings.replay and not settings.is_narrowed else None
        )
        findings += [] if settings.shard or reused else traffic.unused_swaps()
        is_a_part = settings.is_narrowed or settings.shard or reused
        findings += traffic.save(settings.record, keys - reused if is_a_part else None, cases)
    manifest = Manifest(
        settings,
        plan.variables,
        order if settings.shard else (),
        changes.findings,
        changes.removed,
        tuple(findings),
        spending=_spending(traffic),
        secret_names=host.redactor.names,
        files=tuple(files),
        fixture=fixture,
    )
    kept = traffic.for_bundle(earlier.traffic, reused) if settings.keep_traffic else None
    return UnconcludedRun(started, context, host.redactor.apply(manifest), cases, base_state, kept)


def _spending(traffic: Traffic) -> Spending:
    """Give what the calls cost and, under reuse, why those that were made were not reused."""
    spending, reuser = traffic.spending, traffic.sources.reuser
    if not (reuser and spending.made):
        return spending
    return replace(spending, not_reused=why_not_reused(traffic.recorded(), reuser))
