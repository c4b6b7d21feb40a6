"""Compares the facts of two outputs, be they texts or structures."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from operator import eq

from driftgate.compare.facts.names import name_changes
from driftgate.compare.facts.negations import negation_changes
from driftgate.compare.facts.reading import read
from driftgate.compare.facts.stated import stated_changes
from driftgate.core.alignment import Region, differing
from driftgate.core.values import Json, same_value
from driftgate.core.wording import clip
from driftgate.results.changes import Change

_ROUNDING_NOISE = 1e-12
_LONGEST_SHOWN = 200
_LABEL = re.compile(r"[^\W\d][^\s\d.!?]{0,63}(?: [^\s\d.!?]{1,63}){0,2}")
_ABSENT = object()


def text_changes(old: str, new: str) -> list[Change]:
    """The changed facts, then the changed names, each once."""
    if old == new:
        return []
    before, after = read(old), read(new)
    finders = stated_changes, negation_changes, name_changes
    found = dict.fromkeys(change for find in finders for change in find(before, after))
    return [
        replace(each, old=_clipped(each.old), new=_clipped(each.new), minor=each.kind == "name")
        for each in found
    ]


def _clipped(text: str | None) -> str | None:
    return text and clip(text, _LONGEST_SHOWN)


def value_changes(old: Json, new: Json, path: str = "$") -> Iterator[Change]:
    """Texts are compared by their facts, and all else exactly but for rounding noise."""
    where = "" if path == "$" else path
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            step = f".{key}" if str(key).isidentifier() else f"[{shown(key)}]"
            yield from value_changes(old.get(key, _ABSENT), new.get(key, _ABSENT), path + step)
    elif _is_prose_list(old) and _is_prose_list(new):
        yield from value_changes("\n".join(old), "\n".join(new), path)
    elif isinstance(old, list) and isinstance(new, list):
        for region in _unequal_regions(old, new):
            for left, right in zip_longest(
                range(len(old))[region.old], range(len(new))[region.new]
            ):
                was = _ABSENT if left is None else old[left]
                now = _ABSENT if right is None else new[right]
                yield from value_changes(was, now, f"{path}[{left if right is None else right}]")
    elif isinstance(old, str) and isinstance(new, str) and not _is_replaced(old, new):
        yield from (replace(change, where=where) for change in text_changes(old, new))
    elif not _equal(old, new):
        was, now = (None if side is _ABSENT else shown(side) for side in (old, new))
        yield Change("value", was, now, where)


def shown(value: Json) -> str:
    return clip(json.dumps(value, ensure_ascii=False), _LONGEST_SHOWN)


def _unequal_regions(old: list[Json], new: list[Json]) -> list[Region]:
    """Find the places to compare in each list, so that an added item does not shift the rest."""
    before, after = ([json.dumps(item, sort_keys=True) for item in side] for side in (old, new))
    regions = differing(before, after)
    kept = len(old) - sum(region.old_end - region.old_start for region in regions)
    # One chance match must not turn rewordings in place into an item gained and one lost.
    if kept - sum(map(eq, before, after)) <= (len(old) == len(new)):
        return [Region(0, len(old), 0, len(new))]
    return regions


def _is_prose_list(value: Json) -> bool:
    """Whether it is a list of sentences, which a rewording may reorder, merge or split."""
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, str) and item.count(" ") >= 2 for item in value)
    )


def _is_replaced(old: str, new: str) -> bool:
    """Tell whether a text became blank, or a label, such as a status or a name, another."""
    old, new = old.strip().casefold(), new.strip().casefold()
    if old == new or not new:
        return old != new
    if not all(not text or _LABEL.fullmatch(text) for text in (old, new)):
        return False
    before, after = ({token.term or token.text for token in read(t).tokens()} for t in (old, new))
    return before != after or " " not in old + new


def _equal(old: Json, new: Json) -> bool:
    if same_value(old, new):
        return True
    types = {type(old), type(new)}
    if float not in types or not types <= {int, float}:
        return False
    try:
        both_nan = math.isnan(old) and math.isnan(new)
        return both_nan or math.isclose(old, new, rel_tol=_ROUNDING_NOISE, abs_tol=1e-15)
    except OverflowError:
        return False
