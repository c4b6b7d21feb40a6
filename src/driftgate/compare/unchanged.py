"""The `unchanged` check: what a try did and stated against its baseline, whatever the wording."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from driftgate.compare.facts.texts import text_changes
from driftgate.compare.facts.values import CompareTexts, value_changes
from driftgate.compare.meaning import contradictions
from driftgate.compare.meaning_model import contradiction
from driftgate.compare.sentences import contradicted_facts, restated_sentences, reworded_sentences
from driftgate.compare.similarity import Unscorable, compared_part, outputs_by_node
from driftgate.compare.state import state_changes
from driftgate.compare.tool_calls import tool_call_changes
from driftgate.core.patterns import PatternError
from driftgate.core.values import Json, as_structure, as_text, leaves, same_value
from driftgate.core.wording import listed
from driftgate.results.changes import Change, Violation
from driftgate.results.snapshot import Ignore, Snapshot

_CHECKS = {
    "action": ("actions",),
    "state": ("state",),
    "tool": ("tools", "tool_args"),
    "tool_args": ("tool_args",),
    "meaning": ("meaning",),
}
"""The values of `unchanged` that each kind of change fails. Any other kind is a fact."""
_NOT_DETAILS = ("negation", "tool_args")
_FENCED = re.compile(r"```[\w-]*+(.*)```", re.DOTALL)


def changes(baseline: Snapshot, current: Snapshot) -> tuple[Change, ...]:
    """List what changed outside the current `ignore`: actions first, and minor details last.

    Raises Unscorable when the two cannot be compared, and Stop when `meaning` has no model."""
    try:
        found = [
            *state_changes(baseline, current),
            *_output_changes(baseline, current),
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


def stated_by_all(
    found: Sequence[Change], matched: Snapshot, others: Sequence[Snapshot]
) -> tuple[Change, ...]:
    """Let a detail that a try left out fail it, if every sample of the baseline states it."""
    left_out = {c for c in found if c.minor and c.new is None and c.kind not in _NOT_DETAILS}
    for other in others:
        if left_out:
            lost = list(_node_changes(matched, other, text_changes))
            left_out -= {c for c in left_out for each in lost if _is_about(each, c)}
    return tuple(replace(change, minor=False) if change in left_out else change for change in found)


def _is_about(change: Change, detail: Change) -> bool:
    is_in_place = detail.where.startswith(change.where)
    return is_in_place and (change.kind == "value" or (change.old or "\0") in (detail.old or ""))


def _output_changes(baseline: Snapshot, current: Snapshot) -> Iterator[Change]:
    definition = current.definition
    is_simulated = definition.user is not None

    def of_texts(old: str, new: str) -> Iterator[Change]:
        if old == new:
            return
        yield from contradicted_facts(old, new) if is_simulated else text_changes(old, new)
        if "meaning" in definition.unchanged:
            pairs = restated_sentences(old, new) if is_simulated else reworded_sentences(old, new)
            yield from contradictions(pairs, partial(contradiction, definition))

    if is_simulated:  # its turns do not line up with the baseline's
        return of_texts(*(_all_said(side, definition.ignore) for side in (baseline, current)))
    return _node_changes(baseline, current, of_texts)


def _all_said(snapshot: Snapshot, ignore: Ignore) -> str:
    outputs = (_compared(value, ignore) for value in outputs_by_node(snapshot).values())
    return "\n".join(
        f"{path[-1]}: {as_text(leaf)}" if path else as_text(leaf)
        for output in outputs
        for path, leaf in leaves(output).items()
    )


def _node_changes(
    baseline: Snapshot, current: Snapshot, of_texts: CompareTexts
) -> Iterator[Change]:
    ignore = current.definition.ignore
    before, after = outputs_by_node(baseline), outputs_by_node(current)
    if len(before) == len(after) == 1:
        # The only node is the same one under any name.
        before = dict(zip(after, before.values(), strict=True))
    several = len(before | after) > 1
    for node, old in before.items():
        new = after.get(node)
        if same_value(old, new) or (old is None and isinstance(new, str)):
            continue
        for change in value_changes(_compared(old, ignore), _compared(new, ignore), of_texts):
            yield replace(change, where=f"{node} {change.where}".rstrip()) if several else change


def _compared(value: Json, ignore: Ignore) -> Json:
    fenced = _FENCED.fullmatch(value.strip()) if isinstance(value, str) else None
    if fenced and not isinstance(structure := as_structure(fenced[1]), str):
        value = structure
    return compared_part(value, ignore)
