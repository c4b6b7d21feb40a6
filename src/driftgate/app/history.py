"""Looking at a store, and making an old version current again."""

from collections.abc import Sequence
from dataclasses import replace

from driftgate.app.basis import read_basis
from driftgate.app.laptop import Laptop
from driftgate.app.plan import plan_run
from driftgate.app.settings import now
from driftgate.app.store import Store
from driftgate.model.baselines import Blessing, Version, VersionInfo
from driftgate.model.diagnostics import cannot_judge
from driftgate.report.listings import SuiteBaselines

_SHORTEST_ID = 4


def list_baselines(paths: Sequence[str], laptop: Laptop) -> list[SuiteBaselines]:
    plan = plan_run(paths, laptop.host)
    basis = read_basis(laptop.viewpoint(), plan, plan.cases)
    for finding in basis.findings:
        if finding.kind != "store_new":
            laptop.host.announce(f"warning: {finding.diagnostic}")
    suites = {suite.name: SuiteBaselines(suite.name, [], []) for suite in plan.suites}
    for key in plan.cases:
        suites[key.suite].rows.append((key.case_id, basis.baseline_of.get(key)))
    for key in basis.baseline_of:
        if key not in plan.cases:
            suites.setdefault(key.suite, SuiteBaselines(key.suite, [], []))
            suites[key.suite].removed.append(key.case_id)
    return list(suites.values())


def find_version(store: Store, prefix: str) -> VersionInfo:
    prefix = prefix.strip().lower()
    found = [info for info in store.versions() if info.id.startswith(prefix)]
    if len(found) != 1 or len(prefix) < _SHORTEST_ID:
        problem = "is too short to name one version" if found else "names no version"
        raise cannot_judge(
            f"{prefix!r} {problem} in {store.name}",
            fix="take an id from a report, or from `driftgate baselines --history`",
        )
    return found[0]


def add_restored(store: Store, old: VersionInfo, blessing: Blessing) -> Version:
    """A version that never left this machine stays here."""
    reason = ": ".join(filter(None, [f"restores {old.short_id}", blessing.reason]))
    entries = [entry._replace(replaces=None) for entry in store.entries(old)]
    return store.database(local=old.local).add_version(replace(blessing, reason=reason), entries)


def restore(prefix: str, reason: str, laptop: Laptop) -> Version:
    old, context = find_version(laptop.store, prefix), laptop.context
    reason = laptop.host.redactor.text(reason)
    blessing = Blessing("restore", now(), laptop.author, reason, context.branch, context.commit)
    version = add_restored(laptop.store, old, blessing)
    laptop.save(local=old.local, commit=context.commit)
    if old.local:
        laptop.host.announce(f"note: this stays on this machine, as {old.short_id} did")
    return version
