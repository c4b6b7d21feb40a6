"""What answers and keeps a run's calls, for every command that runs cases."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftgate.core.diagnostics import NoVerdict
from driftgate.core.files import display_path, is_within
from driftgate.core.redaction import Redactor
from driftgate.gate.planning.plan import is_in_shard
from driftgate.gate.recording.answers import NO_ANSWERS, StoredAnswers
from driftgate.gate.recording.fixture_file import check_recordable, record_into
from driftgate.gate.settings import RunSettings
from driftgate.llm.gateway import Gateway
from driftgate.llm.gateway.call_log import Sources
from driftgate.llm.gateway.ledger import Ledger
from driftgate.llm.gateway.swaps import ModelSwaps
from driftgate.llm.replay.recorder import Recorder
from driftgate.llm.replay.recording import Recording, by_case, load_fixture
from driftgate.llm.replay.replayer import Replayer
from driftgate.llm.replay.reuser import Reuser
from driftgate.llm.replay.services import Services
from driftgate.llm.replay.turn import NO_CASE, Turn
from driftgate.results.findings import Finding, no_verdict_findings
from driftgate.results.run import CaseResult, Shard
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending


@dataclass(frozen=True)
class Traffic:
    """What a run replays, reuses and records. With none, its calls are live and not kept."""

    sources: Sources = field(default_factory=Sources)
    paths: tuple[str, ...] = ()
    suite_files: Mapping[str, str] | None = None
    """The file of each suite in those paths, by its name. None: any suite may be this run's."""
    is_partial: bool = False

    @property
    def replayer(self) -> Replayer | None:
        return self.sources.replayer

    @property
    def in_order(self) -> bool:
        """Whether a plain Leia fixture is replayed, so that cases must run one at a time."""
        return bool(self.replayer and self.replayer.in_order)

    @property
    def spending(self) -> Spending:
        return self.sources.ledger.total

    def gateway(self, environment: Mapping[str, str], redactor: Redactor) -> Gateway:
        """Open the gateway for the run's calls."""
        return Gateway(environment, redactor, self.sources)

    def recorded(self, only: CaseKey | None = None) -> list[Turn]:
        """List the recorded turns of one case, or of all in the order that they ran."""
        recorder = self.sources.recorder
        return recorder.turns(only) if recorder else []

    def findings(self) -> list[Finding]:
        """Report the hosts that were not recorded, and a price that --max-cost lacked."""
        unknown = self.sources.ledger.unknown_price
        hosts = self.sources.services.findings(replaying=self.replayer is not None)
        return [*no_verdict_findings([unknown] if unknown else []), *hosts]

    def unused_swaps(self) -> list[Finding]:
        return no_verdict_findings(self.sources.swaps.unused())

    def unused_calls(self, shard: Shard | None = None) -> list[Finding]:
        """Report recorded calls that were never made. A `shard` answers for its own cases."""
        if not self.replayer or (self.is_partial and not shard):
            return []
        return self.replayer.unused_calls(
            lambda turn: self._covers(turn) and (not shard or is_in_shard(shard, turn.key))
        )

    def save(
        self,
        path: str | None,
        replacing: Collection[CaseKey] | None = None,
        cases: Iterable[CaseResult] = (),
        *,
        leia: bool = False,
    ) -> list[Finding]:
        """Write the recording to `path`, if any, or report why not.

        The file keeps the turns of suites outside this run, and with `replacing`, those of every
        other case. Those of the `cases` that ended in an error keep theirs too. It is written in
        Leia's format if `leia`.
        """
        if not path:
            return []
        is_replaced = self._covers if replacing is None else lambda turn: turn.key in replacing
        turns = list(map(self._for_fixture, self.recorded()))
        errored = {case.key for case in cases if self._has_errored(case)}
        try:
            return record_into(Path(path), turns, is_replaced, errored, leia=leia)
        except NoVerdict as error:
            return no_verdict_findings(error.diagnostics)

    def for_bundle(
        self, earlier: Recording | None = None, reused: Collection[CaseKey] = ()
    ) -> Recording:
        """Give the recording, with the `earlier` run's turns of the cases that were `reused`."""
        old = earlier.turns if earlier and reused else []
        turns = self.recorded()
        made = {(turn.key, turn.case.attempt) for turn in turns if turn.case} if old else ()
        kept = [
            turn
            for turn in old
            if turn.key == NO_CASE
            or (turn.case and turn.key in reused and (turn.key, turn.case.attempt) not in made)
        ]
        return Recording(by_case([*turns, *kept]))

    def _has_errored(self, case: CaseResult) -> bool:
        """Whether every try ended in an error, other than a known failure that made its calls."""
        tries = [each.attempt for each in case.sampling.samples] if case.sampling else case.attempts
        is_expected = case.verdict == "known_failure" and self.recorded(case.key)
        return all(each.error for each in tries) and not is_expected

    def _covers(self, turn: Turn) -> bool:
        """Whether a recorded turn is of a suite that is, or would be, in this run's paths."""
        if self.suite_files is None or turn.case is None or turn.case.suite in self.suite_files:
            return True
        # A script is named by its path. Format 1 does not say where a suite is.
        suite = turn.case.suite
        file = turn.case.file or (suite if suite.endswith(".py") else RunSettings.paths[0])
        return is_within(file, self.paths)

    def _for_fixture(self, turn: Turn) -> Turn:
        assert turn.case
        file = (self.suite_files or {}).get(turn.case.suite, "")
        case = replace(turn.case, file="" if file == turn.case.suite else file)
        return replace(turn, case=case, origin=None)


def open_traffic(
    settings: RunSettings,
    redactor: Redactor,
    *,
    partial: bool,
    command: str = "run",
    answers: StoredAnswers = NO_ANSWERS,
    suite_files: Mapping[str, str] | None = None,
) -> Traffic:
    """Open the fixtures and answers that the settings name. A `partial` run has only some cases."""
    if settings.record:
        check_recordable(Path(settings.record))
    replayer = reuser = None
    if settings.replay:
        path = Path(settings.replay)
        hosts = (word for host in settings.record_hosts for word in ("--record-host", host))
        again = ["driftgate", command, *settings.paths, "--record", settings.replay, *hosts]
        fix = f"if the change is meant, record again: {shlex.join(again)}"
        replayer = Replayer(load_fixture(path), redactor, display_path(path), fix, partial=partial)
    elif settings.reuse != "false":
        base, own = answers.reusable(), answers.own()
        reuser = Reuser(base or Recording(), own, any_host=settings.reuse == "true")
    recorder = Recorder(redactor) if settings.record or settings.keep_traffic else None
    sources = replace(_sources(settings, replayer, recorder), reuser=reuser)
    return Traffic(sources, settings.paths, suite_files, partial)


def open_bundle_traffic(
    recording: Recording | None, name: str, settings: RunSettings, redactor: Redactor, fix: str
) -> Traffic:
    """Replay a bundle's fixture for any of its cases. `fix` is the advice for a missing call."""
    turns = recording.turns if recording else []
    replayer = Replayer(turns, redactor, name, fix, partial=True)
    return Traffic(_sources(settings, replayer, Recorder(redactor)), is_partial=True)


def _sources(
    settings: RunSettings, replayer: Replayer | None, recorder: Recorder | None
) -> Sources:
    return Sources(
        replayer,
        recorder,
        volatile=settings.volatile,
        services=Services(settings.record_hosts, replayer.turns if replayer else ()),
        ledger=Ledger(None if replayer else settings.max_cost),
        swaps=ModelSwaps(settings.models),
    )
