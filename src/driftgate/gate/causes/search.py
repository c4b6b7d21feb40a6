"""Looking for a case's cause in the calls of the base's run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from driftgate.clients.git import Git
from driftgate.core.diagnostics import Location
from driftgate.core.wording import listed
from driftgate.gate.causes.changed_files import Checksums
from driftgate.gate.causes.difference import (
    ComparedCall,
    Difference,
    calls_of,
    first_difference,
    have_same_answers,
)
from driftgate.gate.causes.edits import Edit
from driftgate.gate.causes.locate import Locator
from driftgate.gate.recording.answers import StoredAnswers, output_id
from driftgate.gate.recording.transcripts import transcript_of
from driftgate.gate.settings import Host
from driftgate.llm.replay.recording import Recording, by_sample, of_try
from driftgate.llm.replay.turn import Turn
from driftgate.results.attempt import Attempt
from driftgate.results.cause import Cause, CauseKind
from driftgate.results.run import CaseResult

# Each search reads the whole checkout.
_MOST_SEARCHES = 100


class CauseSearch:
    """Compares cases with the base's run."""

    def __init__(
        self, answers: StoredAnswers, volatile: Sequence[str], files: Checksums, host: Host
    ) -> None:
        self._answers, self._volatile, self._files, self._host = answers, volatile, files, host
        self._usual: dict[str, set[object]] = {}
        self._places: dict[object, dict[object, Location | None]] = {}
        self._searches = 0

    @cached_property
    def _base(self) -> Recording | None:
        base = self._answers.base()  # empty if the base's were pruned: no other run stands in
        return base or self._answers.reusable()

    @cached_property
    def _locator(self) -> Locator:
        git = Git(self._host.environment)
        before = set(self._base.run.files if self._base else ())
        return Locator(git, {self._files[each] for each in self._files.keys() - before})

    def with_cause(self, case: CaseResult, turns: Sequence[Turn]) -> CaseResult:
        """Add the strongest cause that any of the case's tries shows, and the base's transcript."""
        base = self._base
        if not (base and (old := base.samples.get(case.former_key))):
            return case
        outcome = base.outcomes[case.former_key]
        best: tuple[int, Difference, int] | None = None
        for number, attempt, own in _tries(case, turns):
            counterpart = number if number in old else min(old)
            broke = counterpart in outcome.passed and number not in case.passed_samples
            if best and best[0] <= _rank("code" if broke else "request", broke):
                continue
            has_other_output = outcome.outputs.get(counterpart) != output_id(attempt.snapshot)
            found = self._difference(case, old[counterpart], own, has_other_output, attempt)
            if found and (best is None or _rank(found.cause.kind, broke) < best[0]):
                found = replace(found, cause=replace(found.cause, sample=number))
                best = _rank(found.cause.kind, broke), found, counterpart
        if best is None:
            return case
        passing = [number for number in (best[2], *old) if number in outcome.passed]
        cause, transcript = self._located(best[1]), transcript_of(old[[*passing, best[2]][0]])
        cause, transcript = self._host.redactor.apply((cause, transcript))
        return replace(case, cause=cause, base_transcript=transcript, base_passed=bool(passing))

    def _difference(
        self,
        case: CaseResult,
        old: Sequence[Turn],
        new: Sequence[Turn],
        has_other_output: bool,
        attempt: Attempt,
    ) -> Difference | None:
        volatile = (*self._volatile, *case.definition.volatile)
        before, after = calls_of(old, volatile), calls_of(new, volatile)

        def is_usual(call: ComparedCall) -> bool:
            return any(call.steady_settings == each.steady_settings for each in before) or (
                call.steady_settings in self._usual_settings(case.former_key.suite, volatile)
            )

        found = first_difference(before, after, is_usual) if before else None
        # An edited prompt that got the same answers changed nothing. A tool's result or a case's
        # input may reach the output without passing the model.
        may_reach_output = found and found.cause.part in ("tool_result", "message")
        if has_other_output and have_same_answers(before, after) and not may_reach_output:
            is_untouched = self._base and set(self._base.run.files) == self._files.keys() != set()
            hosts = listed(sorted(attempt.hosts))
            return Difference(Cause("outside" if is_untouched else "code", name=hosts))
        if found or has_other_output:
            return found
        before, after = (calls_of(turns, volatile, checks=True) for turns in (old, new))
        if len(before) != len(after):  # a check was added or taken out, which is said elsewhere
            return None
        return first_difference(before, after, is_usual)

    def _usual_settings(self, suite: str, volatile: Sequence[str]) -> set[object]:
        """Give the settings of all of a suite's calls, since another answer may lead to any."""
        if suite not in self._usual:
            assert self._base
            self._usual[suite] = {
                ComparedCall(turn, 0, volatile).steady_settings
                for turn in self._base.turns
                if turn.key.suite == suite and turn.is_model_call
            }
        return self._usual[suite]

    def _located(self, found: Difference) -> Cause:
        """Give a cause the place of each line that changed in its request."""
        places: list[Location | str] = []
        for part in (found, *found.others):
            lines = [tuple(edits) for _, edits in groupby(part.edits, lambda edit: edit.line)]
            for edits in lines or [()]:
                place = self._place(part, edits) or part.cause.subject
                places += [place] if isinstance(place, str) or place not in places else []
        own = places[: len({edit.line for edit in found.edits})]
        location = next((each for each in own if isinstance(each, Location)), None)
        places.remove(location or places[0])
        return replace(found.cause, location=location, other_places=tuple(map(str, places)))

    def _place(self, part: Difference, edits: Sequence[Edit]) -> Location | None:
        """Search once for each line with its nearest words, which tell two prompts apart."""
        around = tuple((*e.before.split(), "", *e.after.split()) for e in edits)
        changed = part.cause.part, part.cause.name, *(edit.words for edit in edits)
        places = self._places.setdefault(changed, {})
        if edits and around not in places and self._searches < _MOST_SEARCHES:
            self._searches += 1
            places[around] = self._locator.find(edits, part.text)
        return places.get(around, next(iter(places.values()), None))


def _rank(kind: CauseKind, broke: bool) -> int:
    """Order what the samples of one case show, the strongest evidence first.

    A sample that `broke`, from passing to failing, on the same answers leaves no doubt.
    """
    return {"request": 1, "answer": 3}.get(kind, 0 if broke else 2)


def _tries(case: CaseResult, turns: Sequence[Turn]) -> Iterator[tuple[int, Attempt, list[Turn]]]:
    """Yield the tries to look at, each with its sample's number. Failed samples come first."""
    if not (sampling := case.sampling):
        yield 1, case.attempt, of_try(turns, len(case.attempts))
        return
    own = by_sample(turns).get(case.key, {})
    for each in sorted(sampling.samples, key=lambda s: (s.passed, s.number != sampling.shown)):
        if not each.attempt.lost:
            yield each.number, each.attempt, own.get(each.number, [])
