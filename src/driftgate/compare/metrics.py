"""The rule by which a metric regresses, for `driftgate run` and `driftgate evaluate` alike."""

from collections.abc import Iterator
from typing import NamedTuple

from driftgate.results.changes import Flip, MetricChange, Violation
from driftgate.results.snapshot import Metric, Snapshot

# 1.0 - 0.95 is a hair over 0.05 in binary floating point.
_SLACK = 1e-9


def dropped(delta: float, allowed: float) -> bool:
    """Say whether a change is a fall of more than `allowed`."""
    return delta < -allowed - _SLACK


class MetricPair(NamedTuple):
    """A metric in the baseline and in the current run. A side that lacks it is None."""

    name: str
    type: str
    old: Metric | None
    new: Metric | None
    retyped: int = 0
    """How many of its values have become None, or of another type."""

    @property
    def values(self) -> tuple[float, float]:
        """The pass rate or mean before and after, with 0 for a missing one."""
        return (self.old and self.old.value) or 0.0, (self.new and self.new.value) or 0.0

    @property
    def counts(self) -> tuple[int, int]:
        return self.old.count if self.old else 0, self.new.count if self.new else 0

    def allowance(self, threshold: float) -> float | None:
        """Return how much worse the metric may get, or None if it cannot regress."""
        latest = self.new or self.old
        if not (self.old and latest):
            return None
        if self.type == "bool":
            return threshold
        return latest.tolerance if self.type == "number" and latest.better else None

    def regressed(self, threshold: float) -> bool:
        """Say whether a metric that can regress has vanished, changed type or got too bad."""
        allowed, (before, after) = self.allowance(threshold), self.values
        if allowed is None or self.new is None:
            return allowed is not None
        lost = self.retyped / max(self.new.count + self.retyped, 1)
        if self.type == "bool":
            after *= 1 - lost
        change = before - after if self.new.better == "lower" else after - before
        return dropped(change, allowed) or dropped(-lost, threshold)

    def retyping(self) -> str:
        """Say how many values changed type."""
        verb = "is" if self.retyped == 1 else "are"
        total = self.counts[1] + self.retyped
        return f"{self.retyped:,} of its {total:,} values {verb} no longer a {self.type}"


def pair_metrics(baseline: Snapshot, current: Snapshot) -> list[MetricPair]:
    """Match two runs' metrics by name and type, in that order."""
    old, new = ({(m.name, m.type): m for m in side.metrics} for side in (baseline, current))
    pairs = (MetricPair(*key, old.get(key), new.get(key)) for key in sorted(old | new))
    return [pair._replace(retyped=_retyped(pair, baseline, current)) for pair in pairs]


def _retyped(pair: MetricPair, baseline: Snapshot, current: Snapshot) -> int:
    """Count by subcase, and by the totals too: a loop may report a metric without subcases."""
    types = {"bool": (bool,), "number": (int, float)}.get(pair.type)
    if not (types and pair.old and pair.new and pair.new.others):
        return 0
    before, after = (
        {
            subcase.id: type(subcase.metrics[pair.name]) in types
            for subcase in side.subcases
            if pair.name in subcase.metrics and subcase.status != "skipped"
        }
        for side in (baseline, current)
    )
    gained = pair.new.others - pair.old.others
    by_subcase = sum(fits and after.get(name) is False for name, fits in before.items())
    return max(by_subcase, min(gained, pair.old.count - pair.new.count))


def compare_metrics(
    baseline: Snapshot, current: Snapshot, threshold: float
) -> tuple[tuple[MetricChange, ...], tuple[Violation, ...]]:
    """Return the change of every pass rate and mean, and a violation for each that regressed."""
    changes, violations = [], []
    for pair in pair_metrics(baseline, current):
        before, after = (side.value if side else None for side in (pair.old, pair.new))
        regressed = pair.regressed(threshold)
        if (before, after) != (None, None):
            changes.append(MetricChange(pair.name, pair.type, before, after, regressed))
        if regressed:
            text = f"metric {pair.name}: {_what_happened(pair, threshold)}"
            allowed = pair.allowance(threshold)
            violations.append(Violation("metric", text, after, allowed, pair.name))
    return tuple(changes), tuple(violations)


def fewer_values(baseline: Snapshot, current: Snapshot) -> Iterator[str]:
    """Name each metric that can regress, and that covers less than it did in the baseline."""
    for pair in pair_metrics(baseline, current):
        before, after = pair.counts
        if 0 < after < before and pair.allowance(0) is not None:
            fewer = f"covers fewer values than in the baseline: {after:,}, down from {before:,}"
            yield f"metric {pair.name} {fewer}"


def told_apart(*numbers: float) -> list[str]:
    """Write numbers in full if they are whole, else with the digits that it takes to differ."""
    shown: list[str] = []
    for digits in range(6, 18):
        shown = [
            f"{each:,.0f}" if each % 1 == 0 and abs(each) < 1e18 else _rounded(each, digits)
            for each in numbers
        ]
        if len(set(shown)) == len(set(numbers)):
            break
    return shown


def _rounded(number: float, digits: int) -> str:
    whole_digits = len(f"{abs(number):.0f}")
    return f"{number:,.{max(digits, min(whole_digits + 1, 17))}g}"


def _what_happened(pair: MetricPair, threshold: float) -> str:
    before, after = pair.values
    if pair.new is None:
        return "no longer reported"
    if pair.retyped:
        return pair.retyping()
    if pair.type == "bool":
        return f"pass rate fell from {before:.1%} to {after:.1%} (allowed: {threshold:g})"
    verb = "fell" if after < before else "rose"
    old, new = told_apart(before, after)
    return f"mean {verb} from {old} to {new} (tolerance: {pair.new.tolerance:g})"


def flipped_subcases(baseline: Snapshot, current: Snapshot) -> Iterator[Flip]:
    """Yield each subcase status and bool metric that began or ceased to pass."""
    before = {subcase.id: subcase for subcase in baseline.subcases}
    for new in current.subcases:
        old = before.get(new.id)
        if old is None or "skipped" in (old.status, new.status):
            continue
        if old.status != new.status:
            yield Flip(new.id, None, new.status == "passed")
        for name, value in new.metrics.items():
            was = old.metrics.get(name)
            if (was is True and value is not True) or (was is False and value is True):
                yield Flip(new.id, name, value is True)
