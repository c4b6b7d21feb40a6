"""`driftgate run --dry-run`: what a run would do and cost, without calling anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftgate.commands.project import LocalProject
from driftgate.commands.run import narrow_to_failed
from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.compare.samples.suspects import MOST_FURTHER_SAMPLES, fell_sharply, stopped_passing
from driftgate.gate.planning.changes import gate_changes
from driftgate.gate.planning.plan import plan_run
from driftgate.gate.settings import RunSettings
from driftgate.gate.tries.case_rules import RETRIES_FOR_UNCHANGED
from driftgate.gate.tries.loop import Reference, as_sampled
from driftgate.llm.gateway.own_calls import pricing_of
from driftgate.llm.gateway.swaps import ModelSwaps
from driftgate.llm.prices import Tokens
from driftgate.llm.providers import route_model
from driftgate.llm.replay.turn import Turn
from driftgate.llm.turns import Endpoint, LLMError
from driftgate.report.listings import PlannedRow
from driftgate.results.baselines import Baseline
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import Definition
from driftgate.results.spending import total_cost
from driftgate.results.transcript import USER_NODE
from driftgate.runner.runtime import PlannedCase


def dry_run(
    settings: RunSettings, project: LocalProject, *, base: str | None, only_failed: bool
) -> list[PlannedRow]:
    """Validate the suites, and list the selected cases with their tries and the cost of one."""
    host = project.host
    plan = plan_run(settings.paths, host)
    if only_failed:
        settings = narrow_to_failed(settings, plan, project)
    selected = plan.select(settings.cases, settings.shard, tags=settings.tags)
    keys, view = [case.key for case in selected], project.store_view(base)
    base_state = project.base_state(view, plan, keys)
    reference = Reference(base_state, gate_changes(plan, base_state, settings, host))
    warnings = [warning for suite in plan.suites for warning in suite.warnings]
    # What a new store says is about a run that has checked something.
    warnings += (each.diagnostic for each in base_state.findings if each.kind != "store_new")
    for warning in warnings:
        host.announce(f"warning: {warning}")
    # A run under --model says nothing of the models that the agent names.
    latest = {key: ran for key, ran in project.runs.latest(keys).items() if not ran[0].model_swaps}
    answers = project.stored_answers(view, latest).reusable()
    prices = _Prices(ModelSwaps(settings.models), host.environment)
    rows = []
    for case in selected:
        definition, baseline = (
            as_sampled(case.definition, settings),
            reference.baseline_of(case.key),
        )
        recorded = answers.samples.get(baseline.key if baseline else case.key) if answers else None
        if settings.replay:
            cost: float | None = 0.0
        elif recorded:
            cost = prices.mean_of(case, list(recorded.values()))
        elif prices.swaps:  # what it cost is another model's price
            cost = None
        elif baseline:
            cost = baseline.snapshot.cost
        else:
            cost = latest[case.key][1].attempt.snapshot.cost if case.key in latest else None
        tries = definition.samples or 1
        rows.append(PlannedRow(case.key, tries, tries + _extra_tries(definition, baseline), cost))
    return host.redactor.apply(rows)


def _extra_tries(definition: Definition, baseline: Baseline | None) -> int:
    """Count the retries or further samples that a case gets if it does as badly as it can."""
    if not definition.samples:
        is_matched = bool(baseline and definition.unchanged)
        return max(definition.confirm, RETRIES_FOR_UNCHANGED * is_matched)
    if baseline is None:
        return 0
    held = SampledBaseline(baseline.snapshot, definition).samples
    at_worst = CountPair(held.count, Count(0, definition.samples))
    return MOST_FURTHER_SAMPLES * (fell_sharply(at_worst) or stopped_passing(at_worst))


@dataclass(frozen=True)
class _Prices:
    """Prices recorded calls, a judge's and a simulated user's too, as they would be made now."""

    swaps: ModelSwaps
    environment: Mapping[str, str]

    def mean_of(self, case: PlannedCase, samples: Sequence[Sequence[Turn]]) -> float | None:
        calls = (turn for turns in samples for turn in turns if turn.is_model_call)
        total = total_cost(self._cost(case, turn) for turn in calls if not turn.error)
        return None if total is None else total / len(samples)

    def _cost(self, case: PlannedCase, turn: Turn) -> float | None:
        if not (written := self._written_model(case, turn)):
            return turn.result.usage.cost if turn.is_check else self.swaps.cost_of(turn)
        (model, endpoint), usage = written, turn.result.usage
        if model == turn.request.model and not endpoint.price:
            return usage.cost  # which knows of cached tokens too
        try:
            pricing = pricing_of(route_model(model, endpoint, self.environment), endpoint)
        except LLMError:
            return None
        return pricing.cost(Tokens(usage.input_tokens, usage.output_tokens), [pricing.model], ())

    def _written_model(self, case: PlannedCase, turn: Turn) -> tuple[str, Endpoint] | None:
        """Name the model that the suite now gives a call, unless the user's code chooses it."""
        node, recorded = turn.node, turn.request.model
        definition = case.definition
        if turn.is_check:
            judges = {str(check["model"]) for check in definition.asserts if "model" in check}
            is_judge = turn.origin and turn.origin.judge and not turn.raw_request
            is_replaced = is_judge and judges and recorded not in judges
            return (min(judges), Endpoint()) if is_replaced else None
        if node == USER_NODE:
            return (definition.user and definition.user.model) or recorded, Endpoint()
        if own := case.models.get(node or ""):
            return self.swaps.of_own_call(*own)
        return None
