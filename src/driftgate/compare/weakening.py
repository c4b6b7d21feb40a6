"""The ways in which a case has become easier to pass."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.compare.actions import is_listed
from driftgate.compare.strictness import is_implied
from driftgate.core.values import Json, same_value
from driftgate.core.wording import clip, listed
from driftgate.results.snapshot import Definition, Snapshot, percentage

_LONGEST_ASSERT = 200
_DIGESTS = {"code": "the code", "row": "the dataset row"}
"""The fields of a Python check that hold only a hash, and what each stands for."""


class Weakening(NamedTuple):
    setting: str
    """As `PlannedCase.locate` names it."""
    message: str
    old_assert: int | None = None
    """The position of the assert that is gone."""
    new_assert: int | None = None
    """The position of the one that took its place."""


NEWLY_KNOWN_FAILING = Weakening("known_failing", "newly listed under known_failing")


def weakenings(old: Definition, new: Definition) -> Iterator[Weakening]:
    """Find each way in which the new definition is easier to pass than the old."""
    if old == new:
        return
    yield from _asserts(old, new)
    yield from _fixtures(old, new)
    yield from _thresholds(old, new)
    if old.thresholds.min_similarity and _measure(old) != _measure(new):
        message = f"text_similarity changed from {_measure(old)} to {_measure(new)}"
        yield Weakening("text_similarity", message)
    wider = [path for path in new.ignore.paths if path not in old.ignore.paths]
    wider += (pattern for pattern in new.ignore.patterns if pattern not in old.ignore.patterns)
    if wider:
        yield Weakening("ignore", f"ignore now also leaves out {', '.join(wider)}")
    if new.confirm > old.confirm:
        yield Weakening("confirm", f"confirm rose from {old.confirm} to {new.confirm}")
    if new.known_failing and not old.known_failing:
        yield NEWLY_KNOWN_FAILING
    kept = {*new.unchanged, *(["tools"] if "tool_args" in new.unchanged else [])}
    if dropped := [value for value in old.unchanged if value not in kept]:
        yield Weakening("unchanged", f"unchanged no longer holds {', '.join(dropped)}")
    if "meaning" in old.unchanged and old.meaning_model != new.meaning_model:
        yield Weakening("meaning_model", f"meaning_model is now {new.meaning_model or 'unset'}")
    if dropped_actions := _no_longer_actions(old, new):
        yield Weakening("actions", f"actions no longer covers {', '.join(dropped_actions)}")
    if masked := [pattern for pattern in new.volatile if pattern not in old.volatile]:
        yield Weakening("volatile", f"volatile now also masks {', '.join(masked)}")
    yield from _sampling(old, new)


def _fixtures(old: Definition, new: Definition) -> Iterator[Weakening]:
    """Find any edit to `setup` or `state`, which decide what a case meets and what is seen."""
    for key, before, after in ("setup", old.setup, new.setup), ("state", old.state, new.state):
        if before and after and before != after:
            yield Weakening(key, f"the {key} {after['function']} changed")
        elif before and not after:
            yield Weakening(key, f"the {key} {before['function']} was removed")
        elif after and not before and key == "setup":
            yield Weakening(key, f"the setup {after['function']} was added")


def _no_longer_actions(old: Definition, new: Definition) -> list[str]:
    if {"actions", "tools", "tool_args"}.isdisjoint(old.unchanged):
        return []
    # Two NULs stand for any text, so that only another `*` covers a `*`.
    patterns = new.actions or ()
    return [p for p in old.actions or () if not is_listed(p.replace("*", "\0\0"), patterns)]


def _sampling(old: Definition, new: Definition) -> Iterator[Weakening]:
    """Find weaker settings of samples. To lose `samples` is stricter, as every try must pass."""
    if not new.samples:
        return
    if old.critical and not new.critical:
        yield Weakening("critical", "no longer critical")
    if not old.samples:
        if not new.critical:
            message = "samples was added, so a failed assert no longer fails the case"
            yield Weakening("samples", message)
        return
    if new.samples < old.samples:
        yield Weakening("samples", f"samples fell from {old.samples} to {new.samples}")
    if (floor := old.min_pass_rate) and (new.min_pass_rate or 0) < floor:
        change = f"was lowered from {floor:.12g} to {new.min_pass_rate or 0:.12g}"
        if new.min_pass_rate is None:
            change = f"(was {floor:.12g}) is no longer checked"
        yield Weakening("min_pass_rate", f"min_pass_rate {change}")
    if left := [tag for tag in old.tags if tag not in new.tags]:
        yield Weakening("tags", f"no longer counted in the pass rate of the tag {', '.join(left)}")


def _asserts(old: Definition, new: Definition) -> Iterator[Weakening]:
    """Find the asserts that were removed, or edited and not provably made stricter."""
    unmatched, lost = dict(enumerate(new.asserts)), {}
    for position, check in enumerate(old.asserts):
        twin = next((at for at, kept in unmatched.items() if same_value(check, kept)), None)
        if twin is not None:
            del unmatched[twin]
        # In a script, one line written twice checks two things.
        elif old.kind == "block" or not is_implied(check, new.asserts):
            lost[position] = check
    for position, check in lost.items():
        kind = check.get("type")
        if kind == "todo" and unmatched:  # it asked to be replaced
            continue
        heir = next((at for at, added in unmatched.items() if added.get("type") == kind), None)
        if heir is None:
            message = f"an assert was removed: {_written(check)}"
        else:
            message = _edit(check, unmatched.pop(heir))
        if kind == "node_assertion":
            yield Weakening("workflow", message)
        else:
            yield Weakening("asserts", message, position, heir)


def _edit(old: dict[str, Json], new: dict[str, Json]) -> str:
    edited = {name for name in old | new if not same_value(old.get(name), new.get(name))}
    if old.get("type") == "python" and edited <= _DIGESTS.keys():
        what = " and ".join(words for name, words in _DIGESTS.items() if name in edited)
        return f"{what} of the check {old.get('function')} changed"
    return f"an assert was changed from {_written(old)} to {_written(new)}"


def _written(check: dict[str, Json]) -> str:
    fields = (
        f"{name}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in check.items()
        if name != "type" and name not in _DIGESTS
    )
    text = check.get("source") or f"{check.get('type')} ({', '.join(fields)})"
    return clip(text, _LONGEST_ASSERT)


def _measure(definition: Definition) -> str:
    model = f" ({definition.embedding_model})" if definition.embedding_model else ""
    return definition.text_similarity + model


def _thresholds(old: Definition, new: Definition) -> Iterator[Weakening]:
    def shown(limit: float | str) -> str:
        return limit if isinstance(limit, str) else f"{limit:.12g}"

    for name, before in vars(old.thresholds).items():
        after, is_floor = getattr(new.thresholds, name), name.startswith("min_")
        if before is None or (is_floor and not before):
            continue
        if after is None:
            yield Weakening(name, f"{name} (was {shown(before)}) is no longer checked")
            continue
        was, is_now = (
            percentage(each) if isinstance(each, str) else each for each in (before, after)
        )
        change = f"from {shown(before)} to {shown(after)}"
        if isinstance(before, str) != isinstance(after, str):
            yield Weakening(name, f"{name} changed {change}")
        elif is_now < was if is_floor else is_now > was:
            yield Weakening(name, f"{name} was loosened {change}")


def block_weakenings(baseline: Snapshot, current: Snapshot) -> Iterator[Weakening]:
    """Find the weakenings that a script's text does not show until it has run."""
    now = {metric.name: metric for metric in current.metrics}
    for old in baseline.metrics:
        new = now.get(old.name)
        if not (old.better and new):
            continue
        if new.better != old.better:
            worse = "fall" if old.better == "higher" else "rise"
            yield Weakening("metrics", f"metric {old.name} may now {worse} without failing")
        elif new.tolerance > old.tolerance:
            change = f"from {old.tolerance:.12g} to {new.tolerance:.12g}"
            yield Weakening("metrics", f"the tolerance of metric {old.name} rose {change}")
    ran = {subcase.id for subcase in current.subcases if subcase.status != "skipped"}
    if lost := [s.id for s in baseline.subcases if s.status != "skipped" and s.id not in ran]:
        yield Weakening("subcases", f"subcases no longer run: {listed(lost)}")
    passed = {s.id: s.metrics for s in current.subcases if s.status == "passed"}
    for name in (
        m.name for m in baseline.metrics if m.name in now and (m.type == "bool" or m.better)
    ):
        had = (s.id for s in baseline.subcases if name in s.metrics and s.status != "skipped")
        if silent := [id for id in had if id in passed and name not in passed[id]]:
            yield Weakening("metrics", f"metric {name} is no longer reported by {listed(silent)}")
