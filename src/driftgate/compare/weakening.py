"""The ways in which a case has become easier to pass."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.model.snapshot import Definition, Snapshot
from driftgate.model.values import Json, same_value

_LONGEST_ASSERT = 200


class Weakening(NamedTuple):
    setting: str
    """As `PlannedCase.locate` names it."""
    message: str


def weakenings(old: Definition, new: Definition) -> Iterator[Weakening]:
    if old == new:
        return
    for check in old.asserts:
        if not any(same_value(check, kept) for kept in new.asserts):
            yield Weakening("asserts", f"an assert was removed or changed: {_written(check)}")
    yield from _thresholds(old, new)
    if old.thresholds.min_similarity and _measure(old) != _measure(new):
        message = f"text_similarity changed from {_measure(old)} to {_measure(new)}"
        yield Weakening("text_similarity", message)
    before = (*old.ignore.paths, *old.ignore.patterns)
    if wider := [rule for rule in (*new.ignore.paths, *new.ignore.patterns) if rule not in before]:
        yield Weakening("ignore", f"ignore now also leaves out {', '.join(wider)}")
    if new.confirm > old.confirm:
        yield Weakening("confirm", f"confirm rose from {old.confirm} to {new.confirm}")
    if new.known_failing and not old.known_failing:
        yield Weakening("known_failing", "newly listed under known_failing")


def _written(check: dict[str, Json]) -> str:
    fields = (
        f"{name}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in check.items()
        if name != "type"
    )
    text = check.get("source") or f"{check.get('type')} ({', '.join(fields)})"
    return text if len(text) <= _LONGEST_ASSERT else f"{text[:_LONGEST_ASSERT]}…"


def _measure(definition: Definition) -> str:
    model = f" ({definition.embedding_model})" if definition.embedding_model else ""
    return definition.text_similarity + model


def _thresholds(old: Definition, new: Definition) -> Iterator[Weakening]:
    for name, before in vars(old.thresholds).items():
        after, is_floor = getattr(new.thresholds, name), name.startswith("min_")
        if before is None or (is_floor and not before):
            continue
        if after is None:
            yield Weakening(name, f"{name} (was {before:g}) is no longer checked")
        elif after < before if is_floor else after > before:
            yield Weakening(name, f"{name} was loosened from {before:g} to {after:g}")


def block_weakenings(baseline: Snapshot, current: Snapshot) -> Iterator[Weakening]:
    """What a script's text does not show until it has run."""
    now = {metric.name: metric for metric in current.metrics}
    for old in baseline.metrics:
        new = now.get(old.name)
        if not (old.better and new):
            continue
        if new.better != old.better:
            yield Weakening("metrics", f"metric {old.name} no longer has to stay {old.better}")
        elif new.tolerance > old.tolerance:
            change = f"from {old.tolerance:g} to {new.tolerance:g}"
            yield Weakening("metrics", f"the tolerance of metric {old.name} rose {change}")
    ran = {subcase.id for subcase in current.subcases if subcase.status != "skipped"}
    if lost := [s.id for s in baseline.subcases if s.status != "skipped" and s.id not in ran]:
        yield Weakening("subcases", f"subcases no longer run: {listed(lost)}")


def listed(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
