"""`driftgate run --dry-run`: what a run would do and cost, without calling anything."""

from collections.abc import Mapping, Sequence

from driftgate.commands.project import LocalProject
from driftgate.commands.run import narrow_to_failed
from driftgate.gate.planning.changes import gate_changes
from driftgate.gate.planning.plan import plan_run
from driftgate.gate.settings import RunSettings
from driftgate.llm.gateway.swaps import ModelSwaps
from driftgate.llm.replay.turn import Turn
from driftgate.report.listings import PlannedRow
from driftgate.results.spending import total_cost
from driftgate.results.transcript import USER_NODE


def dry_run(
    settings: RunSettings, project: LocalProject, *, base: str | None, only_failed: bool
) -> list[PlannedRow]:
    """Validate the suites, and list the selected cases with the cost of their baselines."""
    host = project.host
    plan = plan_run(settings.paths, host)
    if only_failed:
        settings = narrow_to_failed(settings, plan, project)
    selected = plan.select(settings.cases, settings.shard, tags=settings.tags)
    keys = [case.key for case in selected]
    view = project.store_view(base)
    base_state = project.base_state(view, plan, keys)
    renames = gate_changes(plan, base_state, settings, host).renames
    warnings = [warning for suite in plan.suites for warning in suite.warnings]
    # What a new store says is about a run that has checked something.
    warnings += (each.diagnostic for each in base_state.findings if each.kind != "store_new")
    for warning in warnings:
        host.announce(f"warning: {warning}")
    latest = project.runs.latest(keys)
    swaps = ModelSwaps(settings.models)
    answers = project.stored_answers(view, keys).reusable() if swaps else None
    rows = []
    for case in selected:
        tries = case.definition.samples or 1
        cost = None
        if baseline := base_state.baseline_of.get(renames.get(case.key, case.key)):
            cost = baseline.snapshot.cost
        elif case.key in latest:
            cost = latest[case.key][1].attempt.snapshot.cost
        if swaps:
            cost = _cost_with(swaps, answers.samples.get(case.key, {}) if answers else {})
        rows.append(PlannedRow(case.key, tries, None if cost is None else cost * tries))
    return host.redactor.apply(rows)


def _cost_with(swaps: ModelSwaps, samples: Mapping[int, Sequence[Turn]]) -> float | None:
    """Price the agent's calls in a case's stored samples at the models that will be called."""
    own = (
        turn
        for turns in samples.values()
        for turn in turns
        if turn.is_model_call and not (turn.is_check or (turn.case and turn.case.node == USER_NODE))
    )
    total = total_cost(map(swaps.cost_of, own)) if samples else None
    return total and total / len(samples)
