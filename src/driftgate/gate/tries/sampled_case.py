"""The rule for a case with `samples`: which to draw next, and whether it blocks by itself.

It draws the planned samples that the run wants, each again if it is lost. If it then looks wrong,
and the run follows it up, it draws repeats and further samples until they decide.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

from driftgate.compare.cases import inputs_differ, with_spending
from driftgate.compare.samples import suspects
from driftgate.compare.samples.baseline import BaselineCount, SampledBaseline
from driftgate.compare.samples.summary import mean_scores, mean_snapshot, most_typical
from driftgate.core.diagnostics import Diagnostic
from driftgate.gate.tries.case_rules import MOST_REDRAWS, CaseSoFar, Draw, Drawn, SingleCase
from driftgate.results.attempt import Sample, SampleFault, Sampling
from driftgate.results.changes import Comparison
from driftgate.results.run import CaseResult, CaseVerdict
from driftgate.results.samples import Count, CountPair

MOST_REPEATS = 10
_UNRECORDED = Diagnostic(
    "it does worse than its baseline, and the replay lacks the further samples "
    "that would tell whether that is chance",
    fix="run it live, or record again",
)


class FollowUp(NamedTuple):
    """What the run's baselines say about how far one case must fall."""

    level: float
    """The case's share of the budget for false alarms."""
    unsteady_cases: int | None = None
    """How many baselines of the run have a failed sample. None unless this suite has few."""


@dataclass(frozen=True, kw_only=True)
class SampledCase(CaseSoFar):
    """A case with `samples`. `tries` has the last draw of each sample, further ones included."""

    goal: int = 0
    """How many of its planned samples the run wants so far."""
    follow_up: FollowUp | None = None
    """Set once the run wants to know whether what looks wrong with it is chance."""
    held: SampledBaseline | None = None
    """The samples that its baseline holds."""
    before: BaselineCount | None = None
    """The count of `held` that its samples are tested against."""
    known_crashes: frozenset[str] | None = None
    """The kinds of crash in its suite's baselines. None when the suite has no baseline."""
    is_stored: Callable[[int], bool] = ().__contains__
    """Says whether a replay or reuse has answers for the try of that number."""
    is_replayed: bool = False

    @cached_property
    def wanted(self) -> tuple[Draw, ...]:
        """The tries to make next, side by side. Once there are none, `result` is final."""
        if lost := [each for each in self.tries if each.attempt.lost]:
            if self.findings or any(each.redraws >= MOST_REDRAWS for each in lost):
                return ()
            return tuple(Draw(each.number, each.redraws + 1) for each in lost)
        if self._is_unchecked:  # the case is an error, whatever the other samples would do
            return ()
        if len(self.tries) < self.goal:
            return self._next(self.goal - len(self.tries))
        if not self.follow_up or self._faults:
            return ()
        if broken := self._broken_on_reuse:
            return (Draw(broken[0].number, repeats=broken[0].repeats + 1),)
        draws = self._next(self._further_needed)
        return tuple(draw for draw in draws if self.can_draw(draw))

    def after(self, draw: Draw, drawn: Drawn) -> "SampledCase":
        sample = replace(drawn.sample, redraws=draw.redraws) if draw.redraws else drawn.sample
        if draw.repeats and not sample.attempt.failed_critically:
            # The first run counts either way, or a repeat would be a second chance.
            first = self.tries[draw.number - 1]
            answers_id = None if sample.passed else first.answers_id
            sample = replace(first, answers_id=answers_id, repeats=draw.repeats)
        at = draw.number - 1
        return self._with((*self.tries[:at], sample, *self.tries[at + 1 :]), drawn)

    def can_draw(self, draw: Draw) -> bool:
        """Say whether a try can be made: a replay has only those that were recorded."""
        return not (self.is_replayed and self.is_stored(1)) or self.is_stored(draw.try_number)

    @property
    def planned(self) -> int:
        """How many samples make up its pass rate."""
        return self.definition.samples or 1

    @property
    def samples(self) -> tuple[Sample, ...]:
        return self.tries[: self.planned]

    @property
    def undrawn(self) -> int:
        """How many of its planned samples it could still get."""
        return 0 if self._is_unchecked else self.planned - len(self.samples)

    @cached_property
    def pair(self) -> CountPair | None:
        after = Count.of(each.passed for each in self.samples)
        return CountPair(self.before.passes, after) if self.before else None

    @cached_property
    def acts(self) -> CountPair | None:
        """Its counts by what the agent did alone, if its wording is checked too."""
        if not (self.before and self.before.acts):
            return None
        return CountPair(self.before.acts, Count.of(each.acts_alike for each in self.samples))

    @cached_property
    def looks_wrong(self) -> bool:
        """Whether its samples so far show something that a follow-up could confirm."""
        pair = self.pair
        has_fallen = pair and (suspects.fell_sharply(pair) or suspects.stopped_passing(pair))
        has_fallen = has_fallen or (self.acts and suspects.fell_sharply(self.acts))
        return bool(has_fallen or self._new_crashes or self._broken_on_reuse)

    @cached_property
    def result(self) -> CaseResult:
        faults, samples = dict(self._faults), self.samples
        shown = next(iter(faults.values()), None) or min(samples, key=_least_telling)
        comparison = self._comparison(shown, is_to_blame=bool(faults))
        if comparison and comparison.error:
            faults.setdefault("errored", shown)
        verdict: CaseVerdict = "pass" if self.baseline else "no_baseline"
        if faults or self.findings or (comparison and comparison.broken):
            verdict = "fail"
        broken = self._broken_on_reuse if "broke_on_reuse" in faults else ()
        sampling = Sampling(
            samples,
            self._further,
            baseline=self.before.passes if self.before else None,
            faults=tuple(faults),
            broken_on_reuse=tuple(each.number for each in broken),
            shown=shown.number,
            scores=mean_scores(samples, self.held.samples.scores if self.held else ()),
            matching_skipped=bool(self.held and self.held.is_matching_skipped),
            undrawn=self.undrawn,
            acts=self.acts,
            new_crashes=self._new_crashes,
            breaks_needed=self._breaks_needed,
            is_unresolved=self.looks_wrong and not self.follow_up,
        )
        return CaseResult(
            self.key,
            self.location,
            self.run_id,
            verdict,
            (shown.attempt,),
            self.baseline,
            comparison,
            self.findings,
            self.spend,
            sampling=sampling,
        )

    def _next(self, many: int) -> tuple[Draw, ...]:
        return tuple(Draw(len(self.tries) + step) for step in range(1, many + 1))

    @property
    def _further(self) -> tuple[Sample, ...]:
        return self.tries[self.planned :]

    @cached_property
    def _is_unchecked(self) -> bool:
        return any(map(_is_unchecked, self.tries)) or bool(self.before and self.before.error)

    @cached_property
    def _faults(self) -> dict[SampleFault, Sample]:
        """Find the reasons for which it blocks by itself, each with a sample that shows it."""
        return dict(self._find_faults())

    def _find_faults(self) -> Iterator[tuple[SampleFault, Sample]]:
        failed = [each for each in self.tries if not each.passed]
        if not (failed or self._is_unchecked):
            return
        if critical := [each for each in failed if each.attempt.failed_critically]:
            yield "critical", critical[0]
        all_crashed = not self.undrawn and all(each.attempt.error for each in self.samples)
        if self._is_unchecked or all_crashed:
            yield "errored", next(filter(_is_unchecked, self.tries), self.samples[-1])
            return
        if self.definition.critical and not critical:
            yield "critical", min(failed, key=lambda each: each.attempt.blessable)
        is_new = self.baseline is None and self.known_crashes is not None
        if is_new and not (self.undrawn or any(each.passed for each in self.samples)):
            yield "never_passed", _typical(failed)
        if not self.follow_up:
            return
        if broken := [each for each in self._broken_on_reuse if self._is_repeated_enough(each)]:
            yield "broke_on_reuse", broken[0]
        if self._new_crashes and suspects.crash_standing(self._uncrashed) == "confirmed":
            yield "crashed", next(each for each in failed if each.crash in self._new_crashes)
        if self._acts_standing(Count(0, 0)) == "confirmed":
            yield "declined", _typical([each for each in self.samples if not each.acts_alike])
        elif self._fall_standing(self._further_count) == "confirmed":
            yield "declined", _typical([each for each in failed if each.number <= self.planned])

    @cached_property
    def _broken_on_reuse(self) -> tuple[Sample, ...]:
        """The samples that fail on answers which made them pass, with nobody's approval."""
        accepted = self.held.samples.accepted_failures if self.held else ()
        reused = (each for each in self.tries if each.answers_id not in (None, *accepted))
        return tuple(each for each in reused if not each.passed)

    def _is_repeated_enough(self, sample: Sample) -> bool:
        again = Draw(sample.number, repeats=sample.repeats + 1)
        return sample.repeats >= MOST_REPEATS or not self.can_draw(again)

    @cached_property
    def _new_crashes(self) -> tuple[str, ...]:
        if self.known_crashes is None:
            return ()
        kinds = {each.crash for each in self.samples if each.crash}
        return tuple(sorted(kinds - self.known_crashes))

    @property
    def _further_count(self) -> Count:
        return Count.of(each.passed for each in self._further)

    @property
    def _uncrashed(self) -> Count:
        further = self._further[: suspects.FURTHER_SAMPLES_FOR_A_CRASH]
        return Count.of(each.crash not in self._new_crashes for each in further)

    def _fall_standing(self, further: Count) -> suspects.Standing:
        if not (self.pair and self.follow_up):
            return "cleared"
        return suspects.fall_standing(self.pair, self.follow_up.level, further)

    def _acts_standing(self, more: Count) -> suspects.Standing:
        if not (self.acts and self.follow_up):
            return "cleared"
        further = Count.of(each.acts_alike for each in self._further) + more
        return suspects.fall_standing(self.acts, self.follow_up.level, further)

    @property
    def _may_be_broken(self) -> bool:
        """Whether it stopped passing, in a suite so steady that this is worth a closer look."""
        is_steady = self.follow_up and self.follow_up.unsteady_cases is not None
        return bool(is_steady and self.pair and suspects.stopped_passing(self.pair))

    @property
    def _breaks_needed(self) -> int | None:
        if not self._may_be_broken or suspects.break_standing(self._further_count) != "confirmed":
            return None
        assert self.pair and self.follow_up
        return suspects.breaks_needed(self.pair, self.follow_up.unsteady_cases or 0)

    def _standings(self, more: Count) -> Iterator[suspects.Standing]:
        """Say how each of its tests would stand after `more` samples, whose failures crash."""
        further = self._further_count + more
        yield self._fall_standing(further)
        yield self._acts_standing(more)
        if self._may_be_broken:
            yield suspects.break_standing(further)
        if self._new_crashes and self.follow_up:
            yield suspects.crash_standing(self._uncrashed + more)

    @cached_property
    def _further_needed(self) -> int:
        """Count the further samples that it will get at least, however they come out."""

        def is_decided(more: Count) -> bool:
            standings = set(self._standings(more))
            return "confirmed" in standings or "suspect" not in standings

        extremes = (Count(passed, total) for total in count() for passed in (0, total))
        return next(filter(is_decided, extremes)).total

    def _comparison(self, shown: Sample, *, is_to_blame: bool) -> Comparison | None:
        """Give the shown sample's comparison, with that of the mean cost and latency."""
        if self._further_needed and not self._faults and not self.wanted:
            return Comparison(error=_UNRECORDED)
        if self.baseline is None or all(each.attempt.error for each in self.samples):
            return None
        baseline, own = self.baseline.snapshot, shown.comparison or Comparison()
        outputs = replace(
            own,
            broken=own.broken if is_to_blame else (),
            error=own.error or (self.before.error if self.before else None),
            inputs_changed=inputs_differ(baseline.definition, shown.attempt.snapshot.definition),
        )
        if self._is_unchecked:  # the means of a part of the samples prove nothing
            return outputs
        return with_spending(outputs, baseline, mean_snapshot(self.samples))


Case = SingleCase | SampledCase


def _is_unchecked(sample: Sample) -> bool:
    """Say whether it neither passed nor failed. A sample in which the agent raised has failed."""
    attempt = sample.attempt
    if attempt.error:
        return attempt.lost
    return attempt.errored or bool(sample.comparison and sample.comparison.error)


def _typical(samples: list[Sample]) -> Sample:
    return samples[most_typical([each.attempt for each in samples])]


def _least_telling(sample: Sample) -> tuple[bool, bool]:
    """Rank a passing sample first, and then one with an output."""
    return not sample.passed, bool(sample.attempt.error)
