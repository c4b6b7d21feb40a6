"""Looking for a case's cause in the calls of the base's run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from driftgate.clients.git import Git
from driftgate.core.diagnostics import Location
from driftgate.gate.causes.difference import Call, Difference, calls_of, first_difference
from driftgate.gate.causes.locate import Locator
from driftgate.gate.recording.answers import Answers, StoredAnswers, open_answers, output_id
from driftgate.gate.recording.transcripts import transcript_of
from driftgate.gate.settings import Host
from driftgate.llm.replay.grouping import by_sample, of_try
from driftgate.llm.replay.turn import Turn
from driftgate.results.cause import Cause
from driftgate.results.run import Attempt, CaseResult

# Each search reads the whole checkout.
_MOST_SEARCHES = 50


class Search:
    """Compares cases with the base's run."""

    def __init__(self, answers: StoredAnswers, volatile: Sequence[str], host: Host) -> None:
        self._answers, self._volatile, self._host = answers, volatile, host
        self._usual: dict[str, set[object]] = {}
        self._places: dict[object, dict[object, Location | None]] = {}
        self._searches = 0

    @cached_property
    def _base(self) -> Answers | None:
        base = self._answers.base()  # empty if the base's were pruned: no other run stands in
        return open_answers(self._answers.reusable() if base is None else base)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(Git(self._host.environment), self._base.commit if self._base else None)

    def with_cause(self, case: CaseResult, turns: Sequence[Turn]) -> CaseResult:
        """Add the strongest cause that any of the case's tries shows, and the base's transcript."""
        base = self._base
        if not (base and (old := base.samples.get(case.former_key))):
            return case
        best: tuple[Difference, int] | None = None
        for number, attempt, own in _tries(case, turns):
            counterpart = number if number in old else min(old)
            outputs = base.outcomes[case.former_key].outputs.get(counterpart)
            found = self._difference(
                case, old[counterpart], own, outputs != output_id(attempt.snapshot)
            )
            if found and (best is None or _rank(found.cause) < _rank(best[0].cause)):
                best = replace(found, cause=replace(found.cause, sample=number)), counterpart
            if best and not _rank(best[0].cause):
                break
        if best is None:
            return case
        cause = replace(best[0].cause, location=self._place(best[0]))
        cause, transcript = self._host.redactor.apply((cause, transcript_of(old[best[1]])))
        return replace(case, cause=cause, base_transcript=transcript)

    def _difference(
        self, case: CaseResult, old: Sequence[Turn], new: Sequence[Turn], has_other_output: bool
    ) -> Difference | None:
        volatile = (*self._volatile, *case.definition.volatile)
        before, after = calls_of(old, volatile), calls_of(new, volatile)

        def is_usual(call: Call) -> bool:
            return any(call.steady_settings == each.steady_settings for each in before) or (
                call.steady_settings in self._usual_settings(case.former_key.suite, volatile)
            )

        if before and (found := first_difference(before, after, is_usual)):
            return found
        if has_other_output:
            return Difference(Cause("code")) if before else None
        before, after = (calls_of(turns, volatile, checks=True) for turns in (old, new))
        if len(before) != len(after):  # a check was added or taken out, which is said elsewhere
            return None
        return first_difference(before, after, is_usual)

    def _usual_settings(self, suite: str, volatile: Sequence[str]) -> set[object]:
        """Give the settings of all of a suite's calls, since another answer may lead to any."""
        if suite not in self._usual:
            assert self._base
            self._usual[suite] = {
                Call(turn, 0, volatile).steady_settings
                for turn in self._base.turns
                if turn.key.suite == suite and turn.is_model_call
            }
        return self._usual[suite]

    def _place(self, found: Difference) -> Location | None:
        """Search once for each edit with its nearest words, which tell two prompts apart."""
        cause = found.cause
        around = tuple((*e.before.split()[-3:], "", *e.after.split()[:3]) for e in found.edits)
        places = self._places.setdefault((cause.part, cause.name, cause.edits), {})
        if found.edits and around not in places and self._searches < _MOST_SEARCHES:
            self._searches += 1
            places[around] = self._locator.find(found.edits)
        return places.get(around, next(iter(places.values()), None))


def _rank(cause: Cause) -> int:
    """Order what the samples of one case show, the strongest evidence first."""
    return ("request", "code", "answer").index(cause.kind)


def _tries(case: CaseResult, turns: Sequence[Turn]) -> Iterator[tuple[int, Attempt, list[Turn]]]:
    """Yield the tries to look at, each with its sample's number. Failed samples come first."""
    if not (sampling := case.sampling):
        yield 1, case.attempt, of_try(turns, len(case.attempts))
        return
    own = by_sample(turns).get(case.key, {})
    for each in sorted(sampling.samples, key=lambda s: (s.passed, s.number != sampling.shown)):
        if not each.attempt.lost:
            yield each.number, each.attempt, own.get(each.number, [])
