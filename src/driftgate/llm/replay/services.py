"""Which services a run records, and which it reached without recording."""

from collections.abc import Iterable

from driftgate.clients.http import host_of
from driftgate.core.diagnostics import Diagnostic
from driftgate.llm.replay.raw import target_of, without_port
from driftgate.llm.replay.turn import SERVICE, Turn
from driftgate.results.findings import Finding, Severity

_MOST_NAMED = 5


class Services:
    """The hosts that were `named`, with or without a port, and those of the `replayed` turns."""

    def __init__(self, named: Iterable[str] = (), replayed: Iterable[Turn] = ()) -> None:
        calls = [turn.raw_request for turn in replayed if turn.raw_request and turn.api == SERVICE]
        self._named = {host_of(f"http://{host}") for host in named}
        self._replayed = {call.host for call in calls}
        self._paths = {(without_port(call.host), call.path.partition("?")[0]) for call in calls}
        self._unrecorded: set[str] = set()

    def has_host(self, host: str) -> bool:
        return host in self._replayed or not self._named.isdisjoint((host, without_port(host)))

    def has_url(self, url: str) -> bool:
        """Whether a call is recorded. In a replay, its service may have moved to another port."""
        if not (self._named or self._replayed):
            return False
        host, path = host_of(url), target_of(url).partition("?")[0]
        return self.has_host(host) or (without_port(host), path) in self._paths

    def note_unrecorded(self, host: str) -> None:
        self._unrecorded.add(host)

    def findings(self, *, replaying: bool) -> list[Finding]:
        """Name each host that was reached and not recorded."""
        hosts = sorted(self._unrecorded)
        names = [*hosts[:_MOST_NAMED]]
        if len(hosts) > len(names):
            names[-1] += f" and {len(hosts) - len(names):,} more"
        return [
            self._finding(host, name, replaying) for host, name in zip(hosts, names, strict=False)
        ]

    def _finding(self, host: str, name: str, replaying: bool) -> Finding:
        fix = (
            f"if it speaks HTTP, record it with --record-host {host} (in the Action, record-hosts)"
        )
        severity: Severity = "warning"
        if replaying:
            message = f"the replay reached {name}, which is not recorded, so its result may differ"
        elif self.has_host(host):
            message = f"a call to {name} was not recorded, so its case cannot be replayed"
            fix = (
                "only HTTP replies of up to 10 MB are recorded; "
                "leave the host out of --record-host, and a replay will reach it"
            )
        else:
            message = f"{name} was reached and not recorded, so a replay will reach it too"
            severity = "info"
        return Finding("notice", severity, Diagnostic(message, fix=fix), {"host": host})
