"""Compares the facts of two outputs, be they texts or structures."""

import json
import math
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest

from driftgate.compare.facts.reading import read
from driftgate.compare.facts.texts import clipped, text_changes
from driftgate.core.alignment import differing
from driftgate.core.values import Json, same_value
from driftgate.core.wording import clip
from driftgate.results.changes import Change

CompareTexts = Callable[[str, str], Iterable[Change]]

_LONGEST_MOVED = 60
_ROUNDING_NOISE = 1e-12
_LABEL = re.compile(r"[^\s，。！？]{1,200}(?: \S{1,63}){0,2}(?<![.!?])")
_ABSENT = object()


def value_changes(
    old: Json, new: Json, of_texts: CompareTexts = text_changes, path: str = "$"
) -> Iterator[Change]:
    """Compare texts by their facts, and all else exactly but for rounding noise."""
    where = "" if path == "$" else path
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            step = f".{key}" if str(key).isidentifier() else f"[{shown(key)}]"
            was, now = old.get(key, _ABSENT), new.get(key, _ABSENT)
            yield from value_changes(was, now, of_texts, path + step)
    elif _is_prose_list(old) and _is_prose_list(new):
        yield from (replace(c, where=where) for c in of_texts("\n".join(old), "\n".join(new)))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_changes(old, new, of_texts, path)
    elif isinstance(old, str) and isinstance(new, str):
        if is_told := _is_replaced(old, new, is_field=bool(where)):
            yield _other_value(old, new, where)
        found = of_texts(old, new)
        yield from (replace(c, where=where) for c in found if c.kind == "meaning" or not is_told)
    elif not _equal(old, new):
        yield _other_value(old, new, where)


def _other_value(old: Json, new: Json, where: str) -> Change:
    was, now = (None if side is _ABSENT else shown(side) for side in (old, new))
    return clipped(Change("value", was, now, where))


def shown(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _list_changes(
    old: list[Json], new: list[Json], of_texts: CompareTexts, path: str
) -> Iterator[Change]:
    """Align two lists first, so that an added or moved item does not shift all the others."""
    before, after = ([json.dumps(item, sort_keys=True) for item in side] for side in (old, new))
    gaps = [(range(len(old))[r.old], range(len(new))[r.new]) for r in differing(before, after)]
    arrivals: dict[str, deque[int]] = defaultdict(deque)
    for at in (at for _, news in gaps for at in news):
        arrivals[after[at]].append(at)
    moves = {
        at: arrivals[before[at]].popleft()
        for olds, _ in gaps
        for at in olds
        if arrivals[before[at]]
    }
    for start, end in moves.items():
        item = f"{path}: {clip(shown(old[start]), _LONGEST_MOVED)} moved"
        yield Change("value", f"position {start + 1}", f"position {end + 1}", item)
    arrived = set(moves.values())
    for olds, news in gaps:
        lost, gained = (i for i in olds if i not in moves), (j for j in news if j not in arrived)
        for i, j in zip_longest(lost, gained):
            was, now = _ABSENT if i is None else old[i], _ABSENT if j is None else new[j]
            yield from value_changes(was, now, of_texts, f"{path}[{i if j is None else j}]")


def _is_prose_list(value: Json) -> bool:
    """Whether it is a list of sentences, which a rewording may reorder, merge or split."""
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, str) and item.count(" ") >= 2 for item in value)
    )


def _is_replaced(old: str, new: str, *, is_field: bool) -> bool:
    """Tell whether a text became blank, or a label, such as a status or a name, another.

    A whole output is a label if it is one word, and a field if it is up to three."""
    old, new = old.strip().casefold(), new.strip().casefold()
    if old == new or not all(map(_LABEL.fullmatch, (old or new, new))):
        return bool(old and not new)
    was, now = ({t.term or t.text for t in read(x).tokens} for x in (old, new))
    if re.search(r"[\d.]", old + new):  # its facts are left to their own rules
        lost, gained = (any(isinstance(term, str) for term in x) for x in (was - now, now - was))
        return is_field and lost and gained
    return " " not in old + new or (is_field and was != now)


def _equal(old: Json, new: Json) -> bool:
    if (is_same := same_value(old, new)) or {type(old), type(new)} not in ({float}, {int, float}):
        return is_same
    try:
        both_nan = math.isnan(old) and math.isnan(new)
        return both_nan or math.isclose(old, new, rel_tol=_ROUNDING_NOISE, abs_tol=1e-15)
    except OverflowError:
        return False
