"""Makes an old version current again, as a new one."""

from dataclasses import replace

from driftgate.core.diagnostics import no_verdict
from driftgate.results.baselines import Blessing, Version, VersionInfo
from driftgate.store.store import Store

_SHORTEST_ID = 4


def find_version(store: Store, prefix: str) -> VersionInfo:
    """Find the one version whose id starts so. Raises NoVerdict."""
    prefix = prefix.strip().lower()
    found = [info for info in store.versions() if info.id.startswith(prefix)]
    if len(found) != 1 or len(prefix) < _SHORTEST_ID:
        problem = "is too short to name one version" if found else "names no version"
        raise no_verdict(
            f"{prefix!r} {problem} in {store.name}",
            fix="take an id from a report, or from `driftgate baselines --history`",
        )
    return found[0]


def add_restored(store: Store, old: VersionInfo, blessing: Blessing) -> Version:
    """Add a copy of `old` as the newest version. The copy of a local one stays local."""
    reason = ": ".join(filter(None, [f"restores {old.short_id}", blessing.reason]))
    entries = [entry._replace(replaces=None) for entry in store.entries(old)]
    return store.database(local=old.local).add_version(replace(blessing, reason=reason), entries)
