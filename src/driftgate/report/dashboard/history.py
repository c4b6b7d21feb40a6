"""Questions about a series of runs: how each case stands, and since when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.core.files import is_within
from driftgate.results.history import CaseOutcome, Outcome, PastRun
from driftgate.results.snapshot import CaseKey


class Moment(NamedTuple):
    """One case in one run."""

    run: PastRun
    result: CaseOutcome


class Stretch(NamedTuple):
    """Runs in a row in which a case ended alike."""

    outcome: Outcome
    first: PastRun
    before: Moment | None
    """The case's last result ahead of them, if one is kept."""


@dataclass(frozen=True)
class History:
    runs: Sequence[PastRun]
    """Oldest first."""

    def find(self, run_id: str) -> PastRun | None:
        return next((run for run in self.runs if run.id == run_id), None)

    def before(self, run: PastRun) -> PastRun | None:
        """Return the last run with cases ahead of this one."""
        position = [each.id for each in self.runs].index(run.id)
        return next((r for r in reversed(self.runs[:position]) if r.outcomes.letters), None)

    def moments(self, key: CaseKey) -> Iterator[Moment]:
        """Yield a case's results, newest first."""
        for run in reversed(self.runs):
            if result := run.outcomes.of(key):
                yield Moment(run, result)

    def latest(self, key: CaseKey) -> Moment | None:
        return next(self.moments(key), None)

    def standing(self) -> dict[CaseKey, Moment]:
        """Give each case's latest result, but for cases that a later run no longer found."""
        found: dict[CaseKey, Moment] = {}
        covered: set[str] = set()
        seen = set()
        for run in reversed(self.runs):
            outline, outcomes = run.outline, run.outcomes
            if id(outcomes.positions) not in seen:
                seen.add(id(outcomes.positions))
                gone = {name for name, path in outline.suites.items() if is_within(path, covered)}
                for key in outcomes.positions:
                    if key not in found and key.suite not in gone and (result := outcomes.of(key)):
                        found[key] = Moment(run, result)
            covered.update(outline.whole_paths or ())
            if "." in covered:
                break
        return found

    def stretches(self, key: CaseKey) -> Iterator[Stretch]:
        """Yield a case's stretches, newest first.

        An error says nothing of the agent, so it ends no stretch: only the latest ones make one.
        """
        alike: list[Moment] = []
        for moment in self._checked(key):
            if alike and moment.result.outcome != alike[0].result.outcome:
                yield _stretch(alike, moment)
                alike = []
            alike.append(moment)
        if alike:
            yield _stretch(alike, None)

    def since(self, key: CaseKey) -> Stretch | None:
        return next(self.stretches(key), None)

    def breaks(self, key: CaseKey) -> list[Stretch]:
        """List the stretches in which a case failed, newest first."""
        return [each for each in self.stretches(key) if each.outcome == "regressed"]

    def onset(self, key: CaseKey) -> Stretch | None:
        """Return the stretch whose start explains the most: the present one, or the last break."""
        since = self.since(key)
        return since if since and since.outcome != "passed" else next(iter(self.breaks(key)), None)

    def _checked(self, key: CaseKey) -> Iterator[Moment]:
        is_latest = True
        for moment in self.moments(key):
            is_error = moment.result.outcome == "errored"
            is_latest &= is_error
            if is_latest or not is_error:
                yield moment


def _stretch(moments: list[Moment], before: Moment | None) -> Stretch:
    return Stretch(moments[0].result.outcome, moments[-1].run, before)
