"""Checks that the shards of a run saw the baselines of the store that they are merged on."""

from driftgate.baselines.store_view import StoreView
from driftgate.core.diagnostics import no_verdict
from driftgate.core.wording import listed
from driftgate.results.run import RunResult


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
