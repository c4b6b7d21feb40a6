"""Two runs of a case against each other: node by node, then the tool calls and the state."""

from collections.abc import Sequence
from typing import NamedTuple

from driftgate.core.values import Json
from driftgate.report.diff.fields import Field, call_fields, value_fields
from driftgate.report.diff.layout import Diff, lay_out
from driftgate.report.formats import one_line
from driftgate.results.changes import Change
from driftgate.results.snapshot import NodeRun, Snapshot

_LEAST_ROOM = 200
TOOL_CALLS, STATE = "Tool calls", "State"


class Section(NamedTuple):
    """One node's output, the tool calls or the state."""

    title: str
    status: str
    """Said only when the node did not complete, or when its status changed."""
    diff: Diff
    terminal: bool = True


class _Subject(NamedTuple):
    title: str
    name: str
    status: str
    fields: list[Field]
    terminal: bool = True


def diff_values(old: Json, new: Json, room: int, *, folds: bool = True) -> Diff:
    """Diff two texts or structures in about `room` characters a side."""
    return lay_out(value_fields(old, new), room, folds=folds)


def diff_snapshots(
    old: Snapshot, new: Snapshot, room: int, facts: Sequence[Change] = ()
) -> list[Section]:
    """Diff each node and the tool calls. Those that changed share the room."""
    parts = _parts(old, new)
    changed = [any(field.old != field.new for field in part.fields) for part in parts]
    shares = {True: room // max(sum(changed), 1), False: room // max(len(parts), 1)}
    patterns = new.definition.ignore.patterns
    return [
        Section(
            part.title,
            part.status,
            lay_out(part.fields, max(shares[differs], _LEAST_ROOM), facts=facts, ignore=patterns),
            part.terminal,
        )
        for part, differs in zip(parts, changed, strict=True)
    ]


def brief_diff(old: Snapshot, new: Snapshot, room: int, facts: Sequence[Change] = ()) -> Diff:
    """Diff everything at once, without folds: tool calls, the last nodes, then the others."""
    parts = sorted(_parts(old, new), key=lambda part: (bool(part.name), not part.terminal))
    named = sum(bool(part.name) for part in parts) > 1
    fields = [
        field._replace(label=f"{part.name} {field.label}".strip()) if named else field
        for part in parts
        for field in part.fields
    ]
    return lay_out(fields, room, facts=facts, ignore=new.definition.ignore.patterns, folds=False)


def shown_output(node: NodeRun) -> Json:
    """Give a node's output as it was returned. To the checks, an empty text is no output."""
    return node.outputs[0] if len(node.outputs) == 1 else node.value


def status_changes(old: Snapshot, new: Snapshot) -> list[str]:
    """Name each node that came, went or ended otherwise."""
    return [
        f"node {one_line(name, 60)} {_status(was, now)}"
        for name, was, now in _nodes(old, new)
        if (was and was.status) != (now and now.status)
    ]


def _parts(old: Snapshot, new: Snapshot) -> list[_Subject]:
    paths = new.definition.ignore.paths
    nodes = _nodes(old, new)
    parts = [
        _Subject(
            f"Node {one_line(name, 120)}" if nodes[1:] else "Output",
            one_line(name, 60) or "node",
            _status(was, now),
            _output_fields(was and shown_output(was), now and shown_output(now), paths),
            bool(now and now.terminal),
        )
        for name, was, now in nodes
    ]
    if old.tool_calls or new.tool_calls:
        parts.append(
            _Subject(TOOL_CALLS, "", "", call_fields(old.tool_calls, new.tool_calls, paths))
        )
    if new.state is not None:
        parts.append(_Subject(STATE, "", "", _state_fields(old.state, new.state, paths)))
    return parts


def _state_fields(old: Json, new: Json, paths: Sequence[str]) -> list[Field]:
    fields = value_fields(old, new, paths)
    return [field._replace(label=f"state {field.label}".strip()) for field in fields]


def _output_fields(old: Json, new: Json, paths: Sequence[str]) -> list[Field]:
    return [] if old is None and new is None else value_fields(old, new, paths)


def _nodes(old: Snapshot, new: Snapshot) -> list[tuple[str, NodeRun | None, NodeRun | None]]:
    if new.definition.user:  # the turns of two simulated conversations do not line up
        return []
    before, after = ({node.id: node for node in each.nodes} for each in (old, new))
    return [(name, before.get(name), after.get(name)) for name in after | before]


def _status(old: NodeRun | None, new: NodeRun | None) -> str:
    if old is None or new is None:
        return "is new" if new else "is gone"
    if old.status != new.status:
        return f"{new.status} (was {old.status})"
    return "" if new.status == "completed" else new.status
