"""Reads from a store all that a run is compared with."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from driftgate.baselines.choice import AppliedVersion, BaselinesInForce
from driftgate.core.diagnostics import Diagnostic, no_verdict
from driftgate.core.files import is_within
from driftgate.core.wording import listed
from driftgate.gate.planning.plan import Plan
from driftgate.results.baselines import BaseCase, Baseline, BaseRun, BaseState, LowRate, VersionInfo
from driftgate.results.findings import Finding
from driftgate.results.run import RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.store.base_runs import BaseRunRef
from driftgate.store.store import Store

_TREND_POINTS = 60


@dataclass(frozen=True)
class StoreView:
    """The store as seen from one commit."""

    store: Store
    in_force: BaselinesInForce
    ancestry: Sequence[str] = ()
    """From the base commit back."""
    base_runs: Sequence[BaseRunRef] = ()
    """Those that may lie in `ancestry`, oldest first."""
    findings: tuple[Finding, ...] = ()

    def baseline(self, key: CaseKey) -> Baseline | None:
        if not (snapshot_id := self.in_force.snapshot_id(key)):
            return None
        entry, applied = self.in_force.snapshots[key]
        snapshot = self.store.database(local=applied.version.local).blobs.snapshot(snapshot_id)
        return Baseline(
            key, snapshot, snapshot_id, applied.version.id, entry.run_id, applied.source
        )


def read_base_state(view: StoreView, plan: Plan, keys: Collection[CaseKey]) -> BaseState:
    """Read the baselines of the cases in `keys`, which will run, and the base's own results."""
    distances = {commit: distance for distance, commit in enumerate(view.ancestry)}
    refs = [ref for ref in view.base_runs if ref.commit in distances]
    refs.sort(key=lambda ref: -distances[ref.commit])
    stored = view.store.shared.base_runs
    trend = tuple(stored.summary(ref.id) for ref in refs[-_TREND_POINTS:])

    expected = {case.key: case for case in stored.cases(refs[-1].id)} if refs else {}
    nearest = trend[-1] if trend else None
    distance = distances[nearest.commit] if nearest else 0
    _update_from_versions(expected, view, nearest, distance)
    # A case that is gone may have been renamed, and then hands its baseline on.
    gone = {key for key, case in expected.items() if plan.may_have_renamed(key, case.definition)}
    baselines = tuple(filter(None, map(view.baseline, [*keys, *sorted(gone)])))
    # A sampled case is also held against what is usual in the others.
    running = set(keys)
    sampled = (key for key, case in plan.cases.items() if case.definition.samples)
    has_samples = any(plan.cases[key].definition.samples for key in running)
    others = [key for key in sampled if key not in running] if has_samples else []

    used = {view.in_force.snapshots[baseline.key].applied.version for baseline in baselines}
    versions = sorted(used, key=lambda info: (info.blessing.created_at, info.id), reverse=True)
    return BaseState(
        (*baselines, *filter(None, map(view.baseline, others))),
        tuple(case for key, case in expected.items() if key in plan.cases or key in gone),
        tuple(versions),
        view.ancestry[0] if view.ancestry else None,
        trend,
        (*view.findings, *_fallbacks(view, baselines), *_lapses(view, plan)),
        _low_rates(view, nearest, distance) if nearest and nearest.low_rates else (),
    )


def _is_later(applied: AppliedVersion, run: BaseRun | None, distance: int) -> bool:
    """Whether a version came after the base run that lies `distance` commits back."""
    if run is None or applied.distance != distance:
        return run is None or applied.distance < distance
    blessing = applied.version.blessing
    return blessing.kind != "first" and blessing.created_at >= run.created_at


def _low_rates(view: StoreView, run: BaseRun, distance: int) -> tuple[LowRate, ...]:
    blessed = {
        key.suite
        for key, (_, applied) in view.in_force.snapshots.items()
        if _is_later(applied, run, distance)
    }
    return tuple(each for each in run.low_rates if each.suite not in blessed)


def _update_from_versions(
    expected: dict[CaseKey, BaseCase], view: StoreView, run: BaseRun | None, distance: int
) -> None:
    """Update `expected`, the cases of the base run `distance` commits back, with what was
    blessed or accepted after that run, and with blessed cases outside the paths that it ran."""
    for key, (entry, applied) in view.in_force.definitions.items():
        later, ran = _is_later(applied, run, distance), expected.get(key)
        if ran and not later:
            continue
        if not entry.definition_id:
            expected.pop(key, None)
            continue
        blobs = view.store.database(local=applied.version.local).blobs
        definition = blobs.definition(entry.definition_id)
        if ran and (ran.failed or ran.errored) and entry.snapshot_id:
            expected[key] = BaseCase(key, definition, first_try_passed=True)
        elif ran:
            expected[key] = replace(ran, definition=definition)
        elif later or not (run and is_within(definition.path, run.paths)):
            expected[key] = BaseCase(key, definition)


def _fallbacks(view: StoreView, baselines: Sequence[Baseline]) -> Iterator[Finding]:
    names = [baseline.key.case_id for baseline in baselines if baseline.source == "newest"]
    if names and view.ancestry:
        message = (
            f"no baseline was found in the history of {view.ancestry[0][:12]}, so the newest "
            f"was used for {listed(names)}"
        )
        fix = (
            "update the branch from its base, or bless the base again if its history was rewritten"
        )
        yield Finding("baseline_fallback", "warning", Diagnostic(message, fix=fix))


def _lapses(view: StoreView, plan: Plan) -> Iterator[Finding]:
    by_version: dict[VersionInfo, list[str]] = defaultdict(list)
    for key, version in view.in_force.lapsed.items():
        if key in plan.cases:
            by_version[version].append(key.case_id)
    for version, names in by_version.items():
        message = (
            f"the acceptance on PR {version.blessing.pr} has lapsed, "
            f"as the baseline it replaced has moved: {listed(names)}"
        )
        bless = f"it is merged, so review and bless {version.blessing.branch}"
        fix = bless if version.merged_as else "review it and accept again"
        yield Finding("notice", "warning", Diagnostic(message, fix=fix))


def new_store(name: str, how: str) -> Finding:
    """Build the warning for a store without baselines. `how` says how to make the first."""
    message = f"the store {name} holds no baselines yet, so only asserts were checked"
    return Finding("store_new", "warning", Diagnostic(message, fix=how))


def lost_store(name: str, how: str) -> Finding:
    """Build the error for a store that has disappeared. `how` says how to bless again."""
    message = f"the store {name} held baselines, and they are gone"
    fix = f"restore it, or start again from today's outputs: {how}"
    return Finding("cannot_judge", "error", Diagnostic(message, fix=fix))


def refuse_unused_baselines(run: RunResult, view: StoreView) -> None:
    """Refuse a merged run that compared a case with nothing, though the store has its baseline."""
    # The base's first baselines may be saved between a pull request's shards and their merge.
    held = {
        key
        for key, (entry, applied) in view.in_force.snapshots.items()
        if entry.snapshot_id
        and (
            applied.version.blessing.kind != "first"
            or applied.version.blessing.created_at < run.executed_at
        )
    }
    uncompared = [case.key for case in run.cases if case.baseline is None]
    missed = [key for key in uncompared if key in held]
    # With no store, shards cannot tell a renamed case from a new one either.
    if held and not run.versions and any(each.kind == "store_new" for each in run.findings):
        missed = missed or uncompared
    if missed:
        raise no_verdict(
            f"the shards ran without the baselines in {view.store.name}, and compared "
            f"nothing for {listed([key.case_id for key in missed])}",
            fix="run every shard again, with the same store",
        )
