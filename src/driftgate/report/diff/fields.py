"""Splits outputs and tool calls into fields, each with its old and its new text."""

import copy
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from driftgate.core.alignment import differing
from driftgate.core.patterns import PatternError, json_path_matches
from driftgate.core.values import Json, as_structure, as_text, same_value
from driftgate.report.diff.words import TOKEN
from driftgate.results.snapshot import ToolCall

T = TypeVar("T")

_PLAIN_KEY = re.compile(r"[\w-]+")
_ABSENT = object()
_MOST_PAIRED_BY_LIKENESS = 400


class Field(NamedTuple):
    """A whole text, or one part of a structure. A side that lacks it is None."""

    label: str
    old: str | None
    new: str | None
    ignored: bool = False
    note: str = ""


@dataclass(frozen=True)
class _Ignored:
    value: Json


def value_fields(old: Json, new: Json, ignore: Sequence[str] = ()) -> list[Field]:
    """List every field, changed or not. `ignore` holds JSON paths."""
    was, now = as_structure(old), as_structure(new)
    if not (isinstance(was, dict | list) and isinstance(now, dict | list)):
        if (old is None) != (new is None):
            return [Field("", _text_or_none(old), _text_or_none(new))]
        return [_leaf("", old, new)]
    fields = list(_fields("", _marked(was, ignore), _marked(now, ignore)))
    if same_value(old, new) or any(field.old != field.new for field in fields):
        return fields
    if isinstance(old, str) and isinstance(new, str):
        return [Field("", old, new, note="the same JSON, written differently")]
    note = "JSON text became a structure" if isinstance(old, str) else "a structure became text"
    return [Field("", _literal(old), _literal(new), note=note)]


def call_fields(
    old: Sequence[ToolCall], new: Sequence[ToolCall], ignore: Sequence[str] = ()
) -> list[Field]:
    """List each call as one field, or as a field for each argument when those changed."""
    was, now = (
        [(call.name, _marked(as_structure(call.args), ignore)) for call in calls]
        for calls in (old, new)
    )
    pairs = list(aligned(was, now, lambda before, after: before[0] == after[0]))
    dropped = Counter(_key(was[i]) for i, j in pairs if j is None and i is not None)
    moved = dropped & Counter(_key(now[j]) for i, j in pairs if i is None and j is not None)
    fields: list[Field] = []
    for i, j in pairs:
        if i is not None and j is not None:
            arguments = list(_fields(new[j].name, was[i][1], now[j][1]))
            same = all(field.old == field.new for field in arguments)
            fields += [Field("", _call(new[j]), _call(new[j]))] if same else arguments
        elif i is not None:
            note = f"was call {i + 1}" if _key(was[i]) in moved else ""
            fields.append(Field("", _call(old[i]), None, note=note))
        elif j is not None:
            note = f"now call {j + 1}" if _key(now[j]) in moved else ""
            fields.append(Field("", None, _call(new[j]), note=note))
    return fields


def aligned(
    old: Sequence[T], new: Sequence[T], can_pair: Callable[[T, T], bool] = lambda *_: True
) -> Iterator[tuple[int | None, int | None]]:
    """Pair the positions of two lists of JSON values. An added or dropped item has no partner."""
    was, now = list(map(_key, old)), list(map(_key, new))
    i = j = 0
    for region in differing(was, now):
        yield from zip(range(i, region.old_start), range(j, region.new_start), strict=True)
        olds, news = range(len(old))[region.old], range(len(new))[region.new]
        for k, m in _partners(olds, news, was, now, lambda k, m: can_pair(old[k], new[m])):
            if k is None or m is None or can_pair(old[k], new[m]):
                yield k, m
            else:
                yield from ((k, None), (None, m))
        i, j = region.old_end, region.new_end
    yield from zip(range(i, len(old)), range(j, len(new)), strict=True)


def _partners(
    olds: range,
    news: range,
    was: Sequence[str],
    now: Sequence[str],
    can_pair: Callable[[int, int], bool],
) -> Iterator[tuple[int | None, int | None]]:
    """Pair the two items that are most alike, then those before them and those after."""
    if len(olds) * len(news) <= 1 or len(olds) * len(news) > _MOST_PAIRED_BY_LIKENESS:
        yield from zip_longest(olds, news)
        return
    before, after = (
        {k: set(TOKEN.findall(keys[k])) for k in places}
        for keys, places in ((was, olds), (now, news))
    )

    def likeness(pair: tuple[int, int]) -> tuple[bool, float, int]:
        k, m = pair
        distance = abs(k - olds.start - m + news.start)
        return can_pair(k, m), len(before[k] & after[m]) / len(before[k] | after[m]), -distance

    k, m = max(((k, m) for k in olds for m in news), key=likeness)
    yield from _partners(range(olds.start, k), range(news.start, m), was, now, can_pair)
    yield k, m
    yield from _partners(range(k + 1, olds.stop), range(m + 1, news.stop), was, now, can_pair)


def _fields(label: str, old: Json, new: Json) -> Iterator[Field]:
    if isinstance(old, _Ignored) or isinstance(new, _Ignored):
        values = [side.value if isinstance(side, _Ignored) else side for side in (old, new)]
        ignored = all(side is _ABSENT or isinstance(side, _Ignored) for side in (old, new))
        for field in _fields(label, *values):
            yield field._replace(ignored=ignored or field.ignored)
    elif isinstance(old, dict) and isinstance(new, dict) and (old or new):
        for key in old | new:
            step = f".{key}" if _PLAIN_KEY.fullmatch(str(key)) else f"[{_literal(key)}]"
            path = label + step if label else step.removeprefix(".")
            yield from _fields(path, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list) and (old or new):
        for i, j in aligned(old, new):
            sides = _ABSENT if i is None else old[i], _ABSENT if j is None else new[j]
            yield from _fields(f"{label}[{i if j is None else j}]", *sides)
    else:
        yield _leaf(label, old, new)


def _leaf(label: str, old: Json, new: Json) -> Field:
    if isinstance(old, str) and isinstance(new, str) and old and new:
        return Field(label, old, new)
    was, now = (None if side is _ABSENT else _literal(side) for side in (old, new))
    return Field(label, now if same_value(old, new) else was, now)


def _marked(value: Json, paths: Sequence[str]) -> Json:
    """Wrap each part that one of the paths names."""
    if not paths or not isinstance(value, dict | list):
        return value
    value = copy.deepcopy(value)
    try:
        matches = [match for path in paths for match in json_path_matches(path, value)]
    except PatternError:  # the comparison has reported it
        return value
    for match in matches:
        if match.value is value:
            return _Ignored(value)
        if match.context is not None:
            match.path.update(match.context.value, _Ignored(match.value))
    return value


def _key(value: Json) -> str:
    """Write a value so that those equal outside `ignore` read the same."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=lambda _: "")


def _literal(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda ignored: ignored.value)


def _text_or_none(value: Json) -> str | None:
    return None if value is None else as_text(value) or '""'


def _call(call: ToolCall) -> str:
    return f"{call.name}({as_text(call.args)})"
