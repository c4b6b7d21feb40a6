"""The `unchanged` check: what a try did and stated against its baseline, whatever the wording."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from driftgate.compare.facts.values import value_changes
from driftgate.compare.similarity import Unscorable, compared_part, outputs_by_node
from driftgate.compare.state import state_changes
from driftgate.compare.tool_calls import tool_call_changes
from driftgate.core.patterns import PatternError
from driftgate.core.values import Json, as_structure, same_value
from driftgate.core.wording import listed
from driftgate.results.changes import Change
from driftgate.results.run import Violation
from driftgate.results.snapshot import Ignore, Snapshot

_CHECKS = {
    "action": ("actions",),
    "state": ("state",),
    "tool": ("tools", "tool_args"),
    "tool_args": ("tool_args",),
    "meaning": ("meaning",),
}
"""The values of `unchanged` that each kind of change fails. Any other kind is a fact."""
_FENCED = re.compile(r"```[\w-]*+(.*)```", re.DOTALL)


def changes(baseline: Snapshot, current: Snapshot) -> tuple[Change, ...]:
    """List what changed outside the current `ignore`: actions first, and minor details last.

    Raises Unscorable when the two cannot be compared."""
    try:
        found = [
            *state_changes(baseline, current),
            *_output_changes(baseline, current, current.definition.ignore),
            *tool_call_changes(baseline, current),
        ]
    except PatternError as error:
        raise Unscorable(f"`ignore` cannot be applied: {error}") from error
    return tuple(sorted(dict.fromkeys(found), key=lambda each: (each.kind != "action", each.minor)))


def breaks(change: Change, unchanged: Collection[str]) -> bool:
    """Tell whether a change fails a case that has these values under `unchanged`."""
    return not change.minor and any(
        key in unchanged for key in _CHECKS.get(change.kind, ("facts",))
    )


def violations(found: Sequence[Change], unchanged: Sequence[str]) -> Iterator[Violation]:
    """Give one violation for each value of `unchanged` that the changes fail, actions first."""
    by_check: dict[str, list[Change]] = {}
    for change in found:
        if check := next((key for key in unchanged if breaks(change, [key])), None):
            by_check.setdefault(check, []).append(change)
    for check, own in by_check.items():
        text = f"unchanged: {listed(list(map(str, own)))}"
        yield Violation("unchanged", text, name=check, changes=tuple(own))


def _output_changes(baseline: Snapshot, current: Snapshot, ignore: Ignore) -> Iterator[Change]:
    before, after = outputs_by_node(baseline), outputs_by_node(current)
    if len(before) == len(after) == 1:
        # The only node is the same one under any name.
        before = dict(zip(after, before.values(), strict=True))
    several = len(before | after) > 1
    for node, old in before.items():
        new = after.get(node)
        if same_value(old, new) or (old is None and isinstance(new, str)):
            continue
        for change in value_changes(_compared(old, ignore), _compared(new, ignore)):
            yield replace(change, where=f"{node} {change.where}".rstrip()) if several else change


def _compared(value: Json, ignore: Ignore) -> Json:
    fenced = _FENCED.fullmatch(value.strip()) if isinstance(value, str) else None
    if fenced and not isinstance(structure := as_structure(fenced[1]), str):
        value = structure
    return compared_part(value, ignore)
