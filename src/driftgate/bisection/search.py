"""Finds the guilty edits among noisy samples. It runs nothing itself: `draw` does.

A mix is the set of edits that are applied to the base. The search takes four steps, and repeats
them while any case is still broken:

1. Show, on fresh samples, that the cases do worse with the edits than without.
2. Drop halves, then quarters, then single edits, for as long as the cases stay broken.
3. Show, on fresh samples again, that each edit that is left is needed to break them.
4. Undo those edits, and see which cases pass again.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import CaseKey

Mix = frozenset[int]
Cases = Sequence[CaseKey]
Draw = Callable[[Mix, Mapping[CaseKey, int]], Mapping[CaseKey, Count] | None]
"""Draws so many more samples of each case under a mix. Gives None for a mix that does not run."""

_BASE: Mix = frozenset()
_MOST_CASES = 10
_SMALLEST_ROUND = 4
_MOST_SAMPLES = 200
"""Of one mix, in one test."""
_MOST_SAMPLES_TO_CLEAR = 5
_SMALLEST_FALL = 0.1
_Z_TO_START = 3.5
_Z_TO_BLAME = 3.0
_SURE = math.log(1000)
_FAIRLY_SURE = math.log(20)
_NONE = Count(0, 0)


class Guilty(NamedTuple):
    edits: Mix
    cases: tuple[CaseKey, ...]


@dataclass
class Findings:
    """What is known so far, so that a search that runs out of money keeps it."""

    guilty: list[Guilty] = field(default_factory=list)
    undone: dict[CaseKey, Count] = field(default_factory=dict)
    """The samples of each case with its guilty edits undone."""
    not_the_change: list[CaseKey] = field(default_factory=list)
    by_chance: list[CaseKey] = field(default_factory=list)
    stopped: str | None = None


class _Rates(NamedTuple):
    """How often cases pass when they are sound, and when they are broken."""

    sound: float
    broken: float

    def evidence(self, count: Count) -> float:
        """Give the log of how much likelier these samples are from a broken case."""
        passed = math.log(self.broken / self.sound)
        failed = math.log((1 - self.broken) / (1 - self.sound))
        return count.passed * passed + count.failed * failed


class _Gap(NamedTuple):
    """Fresh samples of a mix that should pass, and of one that should not."""

    sound: Count
    broken: Count
    is_proven: bool

    @property
    def rates(self) -> _Rates:
        return _Rates(*((each.passed + 1) / (each.total + 2) for each in (self.sound, self.broken)))


class EditSearch:
    """`counts` has each regressed case's samples in its baseline and in the red run."""

    def __init__(self, edits: int, counts: Mapping[CaseKey, CountPair], draw: Draw) -> None:
        self.findings = Findings()
        self._applied: Mix = frozenset(range(edits))
        self._baseline = {key: pair.before for key, pair in counts.items()}
        self._now = {key: pair.after for key, pair in counts.items()}
        self._edits, self._draw = edits, draw
        self._counts: dict[tuple[Mix, CaseKey], Count] = defaultdict(lambda: _NONE)
        self._skipped: set[Mix] = set()

    def run(self) -> None:
        """Fill in `findings`. A case that is in none of them is unproven."""
        pending = sorted(self._now, key=lambda key: self._now[key].rate - self._baseline[key].rate)
        while pending:
            first = pending[:_MOST_CASES]
            fall = _sum(self._baseline, first).rate - _sum(self._now, first).rate
            expected = max(fall, _SMALLEST_FALL)
            gap = self._gap(_BASE, self._applied, first, expected, _Z_TO_START)
            if not self._skipped.isdisjoint((_BASE, self._applied)):
                edits = "with every edit undone" if _BASE in self._skipped else "as they are now"
                self.findings.stopped = f"the cases do not run {edits}"
                return
            if gap.is_proven:
                settled = self._blame(first, pending, gap.rates)
            else:
                self._clear_the_change(first, gap, expected)
                settled = first
            pending = [key for key in pending if key not in settled]

    def _clear_the_change(self, cases: Cases, gap: _Gap, expected: float) -> None:
        """Say why cases do no better without the edits, if the samples show it."""
        halfway = _sum(self._baseline, cases).rate - expected / 2
        if gap.sound.total and gap.sound.rate < halfway:
            self.findings.not_the_change += cases
        elif gap.broken.total and gap.broken.rate > halfway and self.findings.guilty:
            # Undoing the last guilty edits did mend them, though their first samples failed.
            edits, mended = self.findings.guilty[-1]
            self.findings.guilty[-1] = Guilty(edits, tuple(dict.fromkeys((*mended, *cases))))
            self.findings.undone.update({key: self._counts[self._applied, key] for key in cases})
        elif gap.broken.total and gap.broken.rate > halfway:
            self.findings.by_chance += cases

    def _blame(self, first: Cases, pending: Cases, rates: _Rates) -> Cases:
        """Find one set of guilty edits and undo it. Returns the cases that need no more search."""
        mix, cases = self._smallest_broken_mix(first, rates)
        if not mix:
            self.findings.not_the_change += cases
            return cases
        expected = rates.sound - rates.broken
        gaps = {edit: self._gap(mix - {edit}, mix, cases, expected, _Z_TO_BLAME) for edit in mix}
        # An edit without which the mix does not run, such as an import, only makes another work.
        needed = frozenset(edit for edit in mix if mix - {edit} not in self._skipped)
        if not all(gaps[edit].is_proven for edit in needed):
            return cases
        guilty = needed or mix
        self.findings.guilty.append(Guilty(guilty, tuple(cases)))
        # Some of the cases fell only by chance, and undoing anything would seem to mend them.
        unlucky = [key for key in pending if self._looks_sound_now(key, rates)]
        self.findings.by_chance += unlucky
        others = [key for key in pending if key not in unlucky]
        for rest in (self._applied - guilty, self._applied - mix):
            if (undone := self._evidence_for_each(rest, others, rates)) is not None:
                mended = [key for key in others if undone[key] < _FAIRLY_SURE]
                self._applied = rest
                self.findings.guilty[-1] = Guilty(guilty, tuple(mended or cases))
                self.findings.undone.update({key: self._counts[rest, key] for key in mended})
                return [*unlucky, *mended]
        return pending

    def _looks_sound_now(self, key: CaseKey, rates: _Rates) -> bool:
        whole = frozenset(range(self._edits))
        return rates.evidence(self._now[key] + self._counts[whole, key]) < 0

    def _smallest_broken_mix(self, cases: Cases, rates: _Rates) -> tuple[Mix, Cases]:
        """Drop edits for as long as some of the cases stay broken."""
        mix, size = self._applied, len(self._applied)
        while True:
            size, before = math.ceil(min(size, len(mix)) / 2) or 1, mix
            edits = sorted(mix)
            for start in range(0, len(edits), size):
                smaller = mix.difference(edits[start : start + size])
                if broken := self._broken(smaller, cases, rates):
                    mix, cases = smaller, broken
            if not mix or (size == 1 and mix == before):
                return mix, cases

    def _broken(self, mix: Mix, cases: Cases, rates: _Rates) -> Cases:
        """List the cases that a mix breaks, by a sequential test of "none", "all" and "some"."""
        while mix not in self._skipped:
            evidence = {key: rates.evidence(self._counts[mix, key]) for key in cases}
            for_all, for_some = sum(evidence.values()), _for_some(list(evidence.values()))
            if for_all > _SURE and for_all >= for_some:
                return cases
            if for_some > _SURE:
                return [key for key in cases if evidence[key] >= max(evidence.values()) / 2]
            drawn = sum(self._counts[mix, key].total for key in cases)
            if (for_all < -_SURE and for_some < -_FAIRLY_SURE) or drawn >= _MOST_SAMPLES:
                break
            suspects = [key for key in cases if evidence[key] > 0] if for_all < -_SURE else ()
            self._round(mix, suspects or cases)
        return ()

    def _evidence_for_each(
        self, mix: Mix, cases: Cases, rates: _Rates
    ) -> dict[CaseKey, float] | None:
        """Test each case under a mix on its own samples. Gives None if the mix does not run."""

        def evidence(key: CaseKey) -> float:
            return rates.evidence(self._counts[mix, key])

        def is_open(key: CaseKey) -> bool:
            has_room = self._counts[mix, key].total < _MOST_SAMPLES_TO_CLEAR
            return has_room and abs(evidence(key)) < _FAIRLY_SURE

        while mix not in self._skipped and (undecided := list(filter(is_open, cases))):
            self._add(mix, dict.fromkeys(undecided, 1))
        return None if mix in self._skipped else {key: evidence(key) for key in cases}

    def _gap(self, sound: Mix, broken: Mix, cases: Cases, expected: float, z: float) -> _Gap:
        """Draw fresh samples of two mixes, until one is plainly worse or plainly is not.

        The samples that made the cases, or the mixes, look different must not count again.
        """
        good = bad = _NONE
        while good.total < _MOST_SAMPLES and self._skipped.isdisjoint((sound, broken)):
            good, bad = good + self._round(sound, cases), bad + self._round(broken, cases)
            if not (good.total and bad.total):
                break
            both = good + bad
            rate = (both.passed + 0.5) / (both.total + 1)
            error = math.sqrt(rate * (1 - rate) * (1 / good.total + 1 / bad.total))
            if good.rate - bad.rate >= z * error:
                return _Gap(good, bad, True)
            if good.rate - bad.rate + 2 * error < expected / 2:
                break
        return _Gap(good, bad, False)

    def _round(self, mix: Mix, cases: Cases) -> Count:
        return self._add(mix, dict.fromkeys(cases, math.ceil(_SMALLEST_ROUND / len(cases))))

    def _add(self, mix: Mix, wanted: Mapping[CaseKey, int]) -> Count:
        drawn = None if mix in self._skipped else self._draw(mix, wanted)
        # A case that gives no sample at all would be drawn for ever.
        if drawn is None or not all(drawn[key].total for key in wanted):
            self._skipped.add(mix)
            return _NONE
        for key, count in drawn.items():
            self._counts[mix, key] += count
        return _sum(drawn, list(drawn))


def _for_some(evidence: Sequence[float]) -> float:
    """Average the evidence over every choice of which cases are the broken ones."""
    log_of_all_choices = sum(max(each, 0) + math.log1p(math.exp(-abs(each))) for each in evidence)
    without_none = log_of_all_choices + math.log(-math.expm1(-log_of_all_choices) or 1e-300)
    return without_none - math.log(2 ** len(evidence) - 1)


def _sum(counts: Mapping[CaseKey, Count], cases: Cases) -> Count:
    return sum((counts[key] for key in cases), _NONE)
