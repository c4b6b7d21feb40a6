"""`driftgate merge`: the shards of one run, joined into one."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.core.wording import listed
from driftgate.gate.bundle.contents import Bundle
from driftgate.gate.conclusion import UnconcludedRun, conclude
from driftgate.llm.replay.recording import Recording, by_case
from driftgate.results.baselines import BaseState
from driftgate.results.codec import encode
from driftgate.results.run import Shard
from driftgate.results.spending import Spending

_RUN_ALL_AGAIN = "run all shards of one commit, and merge those"


def merge(found: list[tuple[str, Bundle]]) -> Bundle:
    """Conclude all shards as one run. Each bundle comes with the name that messages use."""
    shards = _last_attempts(found)
    first = shards[0]
    results = {case.key: case for shard in shards for case in shard.run.cases}
    findings = {encode(each): each for shard in shards for each in shard.manifest.findings}
    order = first.manifest.order
    stopped = any(finding.kind in ("cannot_judge", "cost_limit") for finding in findings.values())
    if not stopped and (absent := [key.case_id for key in order if key not in results]):
        raise no_verdict(f"no shard ran {listed(absent)}", fix=_RUN_ALL_AGAIN)
    # As one run gives them: the findings of no one case come first.
    positions = {key: position for position, key in enumerate(order)}
    in_order = sorted(
        findings.values(), key=lambda each: positions.get(each.cases[0], -1) if each.cases else -1
    )
    latest = max(shards, key=lambda shard: shard.run.executed_at)
    settings = replace(first.manifest.settings, shard=None)
    traffic = [shard.traffic for shard in shards if shard.traffic is not None]
    spent = [shard.manifest.spending for shard in shards if shard.manifest.spending]
    secret_names = {name for shard in shards for name in shard.manifest.secret_names}
    whole = UnconcludedRun(
        min(shard.run.executed_at for shard in shards),
        replace(first.run.context, shard=None, attempt=max(s.run.context.attempt for s in shards)),
        replace(
            latest.manifest,
            settings=settings,
            order=(),
            findings=tuple(in_order),
            spending=sum(spent, Spending()) if len(spent) == len(shards) else None,
            secret_names=tuple(sorted(secret_names)),
        ),
        tuple(results[key] for key in order if key in results),
        _joined_base_state(latest.base_state, shards),
        Recording(by_case(turn for each in traffic for turn in each.turns))
        if len(traffic) == len(shards)
        else None,
    )
    return conclude(whole)


def _joined_base_state(base_state: BaseState, shards: list[Bundle]) -> BaseState:
    baselines = {each.key: each for shard in shards for each in shard.base_state.baselines}
    versions = {each.id: each for shard in shards for each in shard.base_state.versions}
    newest_first = sorted(versions.values(), key=lambda v: v.blessing.created_at, reverse=True)
    return replace(base_state, baselines=tuple(baselines.values()), versions=tuple(newest_first))


def _last_attempts(found: list[tuple[str, Bundle]]) -> list[Bundle]:
    """Pick each shard's last attempt, and refuse shards that are not one whole run."""
    if not found:
        raise no_verdict("there is no shard to merge", fix=_RUN_ALL_AGAIN)
    seen: dict[tuple[Shard, int], str] = {}
    given: dict[str, Bundle] = {}
    last: dict[int, tuple[str, Bundle]] = {}
    count = 0
    for name, bundle in sorted(found, key=lambda pair: pair[1].run.context.attempt):
        context = bundle.run.context
        if context.shard is None:
            raise no_verdict(f"{name} is a whole run, not a shard", fix="run with --shard I/N")
        if (other := seen.get((context.shard, context.attempt))) is not None:
            raise no_verdict(
                f"shard {context.shard} is given twice: {other} and {name}", fix="give each once"
            )
        seen[context.shard, context.attempt] = name
        label = f"shard {context.shard} ({name})"
        given[label] = bundle
        last[context.shard.index] = label, bundle
        count = context.shard.count
    shards = dict(last[index] for index in sorted(last))
    _refuse_unrun(shards)
    # A later attempt must not hide that an earlier one is another run's.
    _refuse_foreign({name: each for name, each in given.items() if each.manifest.order}, _identity)
    _refuse_foreign(shards, _conditions)
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in last]:
        raise no_verdict(f"a shard is missing: {listed(missing)}", fix=_RUN_ALL_AGAIN)
    return list(shards.values())


def _refuse_unrun(shards: Mapping[str, Bundle]) -> None:
    for name, bundle in shards.items():
        if not bundle.manifest.order:
            causes = (finding.diagnostic for finding in bundle.run.findings)
            raise NoVerdict(*no_verdict(f"{name} could not run").diagnostics, *causes)


def _identity(shard: Bundle) -> dict[str, object]:
    context = shard.run.context
    count = context.shard and context.shard.count
    return {"commit": context.commit, "gate": context.gate, "number of shards": count}


def _conditions(shard: Bundle) -> dict[str, object]:
    settings = shard.manifest.settings.shared_by_shards()
    return {
        "uncommitted work": "some" if shard.run.context.uncommitted else "none",
        "base commit": shard.base_state.base_commit,
        "list of cases": shard.manifest.order,
        **{f"setting {name.replace('_', '-')}": value for name, value in settings.items()},
    }


def _refuse_foreign(
    shards: Mapping[str, Bundle], describe: Callable[[Bundle], dict[str, object]]
) -> None:
    described = [describe(bundle) for bundle in shards.values()]
    for what in described[0]:
        values = [each[what] for each in described]
        usual = max(values, key=values.count)
        for name, value in zip(shards, values, strict=True):
            if value != usual:
                shown = f": {value}, not {usual}" if isinstance(value, str | int | float) else ""
                raise no_verdict(
                    f"{name} belongs to another run, as its {what} differs{shown}",
                    fix=_RUN_ALL_AGAIN,
                )
