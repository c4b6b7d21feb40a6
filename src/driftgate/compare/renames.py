"""Pairs new case ids with removed ones, so that a new name does not shed a baseline."""

import json
import posixpath
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping

from driftgate.results.snapshot import CaseKey, Definition

Cases = Mapping[CaseKey, Definition]


def _content(definition: Definition) -> Hashable:
    """Give what a case asks: its inputs and turns, or a block's asserts."""
    if definition.kind == "block":
        return "block", tuple(check.get("source") for check in definition.asserts)
    goal = definition.user and (definition.user.goal, definition.user.code)
    return "case", json.dumps([definition.inputs, definition.turns, goal], sort_keys=True)


def _has_content(definition: Definition) -> bool:
    if definition.kind == "block":
        return bool(definition.asserts)
    return bool(definition.inputs or definition.turns or definition.user)


# What two cases may have in common, the surest first. None matches nothing.
_LIKENESSES: tuple[Callable[[CaseKey, Definition], Hashable], ...] = (
    lambda key, definition: (key.case_id, definition.path),
    lambda key, definition: (key.case_id, _content(definition)),
    lambda key, definition: (key.suite, _content(definition), repr(definition.asserts)),
    lambda key, definition: (key.suite, _content(definition)),
    lambda key, definition: (definition.path, _content(definition)),
    lambda key, definition: _content(definition) if _has_content(definition) else None,
    lambda key, definition: (key.case_id, posixpath.basename(definition.path)),
    lambda key, definition: (posixpath.basename(definition.path), _content(definition)),
)


def find_renames(gone: Cases, added: Cases) -> dict[CaseKey, CaseKey]:
    """Map each renamed case to its former key."""
    renames: dict[CaseKey, CaseKey] = {}
    for likeness in _LIKENESSES:
        taken = set(renames.values())
        candidates: dict[Hashable, deque[CaseKey]] = defaultdict(deque)
        for key in sorted(gone.keys() - taken):
            candidates[likeness(key, gone[key])].append(key)
        candidates.pop(None, None)
        for key, definition in added.items() if candidates else ():
            if key not in renames and (alike := candidates.get(likeness(key, definition))):
                renames[key] = alike.popleft()
    return renames
