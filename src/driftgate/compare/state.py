"""How the state that a try left differs from its baseline's. Every value counts, exactly."""

import json
from collections.abc import Iterator
from itertools import islice, zip_longest

from driftgate.compare.similarity import compared_part
from driftgate.core.alignment import differing
from driftgate.core.values import Json, same_value
from driftgate.core.wording import clip
from driftgate.results.changes import Change
from driftgate.results.snapshot import Snapshot

_MOST_CHANGES = 50
_LONGEST_VALUE = 120
_ABSENT = object()


def state_changes(baseline: Snapshot, current: Snapshot) -> Iterator[Change]:
    """Find the values that differ outside `ignore`. Raises PatternError or Unscorable."""
    if current.state is None or same_value(baseline.state, current.state):
        return
    if baseline.state is None:
        # Passing would leave the case unchecked for good, since only accepting stores a state.
        yield Change("state", None, "the first state to compare with")
        return
    old, new = (compared_part(one.state, current.definition.ignore) for one in (baseline, current))
    yield from islice(_changes(old, new, "state $"), _MOST_CHANGES)


def _changes(old: Json, new: Json, path: str) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        # Aligned, so that one new row is one change.
        for region in differing(list(map(_text, old)), list(map(_text, new))):
            before = old[region.old_start : region.old_end]
            after = new[region.new_start : region.new_end]
            for at, pair in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
                yield from _changes(*pair, f"{path}[{region.new_start + at}]")
    elif not same_value(old, new):
        yield Change("state", _shown(old), _shown(new), path)


def _text(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _shown(value: Json) -> str | None:
    return None if value is _ABSENT else clip(_text(value), _LONGEST_VALUE)
