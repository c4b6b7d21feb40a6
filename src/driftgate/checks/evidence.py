"""What asserts may look at, as text or as JSON, and whether it is whole."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from driftgate.checks.outcome import BadOutput, Skipped, Uncheckable, quote
from driftgate.core.emptiness import is_empty
from driftgate.core.patterns import json_path_matches
from driftgate.core.values import Json, as_text, nests_too_deep
from driftgate.results.snapshot import NodeRun, Snapshot, ToolCall
from driftgate.spec.tree import TOO_DEEP

Subject = Literal["output", "traffic"]
_ONE_BLOCK = re.compile(r"(`{3,}+)[ \t]*+(?i:json[c5]?)?(.*[^`])\1", re.DOTALL)


class NotJson(BadOutput):
    """An output that is needed as JSON, and is not."""


class NoSuchPart(BadOutput):
    """A path that matches nothing in the output."""


@dataclass(frozen=True)
class Evidence:
    """One run of a workflow. Each `name` below is a node's, or None for the run as a whole."""

    nodes: Sequence[NodeRun]
    tool_calls: Sequence[ToolCall] = ()
    crashed: bool = False
    """The run has an error. Without one, a node can only have failed its own assertions."""
    observed: frozenset[str] = frozenset()
    """The nodes whose model calls were seen."""
    baseline: Snapshot | None = None
    gaps: Mapping[str, str] = field(default_factory=dict)
    """By node: why its model traffic is known to be partial."""
    offered: Sequence[str] = ()
    """The tools that the seen model calls offered."""
    unseen: Sequence[str] = ()
    """The hosts and remote nodes that were reached, and may have models of their own."""
    inputs: Mapping[str, Json] = field(default_factory=dict)
    row: Mapping[str, Json] | None = None
    messages: Sequence[dict[str, Json]] = ()
    """A conversation, up to and with this run's reply."""
    state: Json = None
    """What the suite's `state` returned after this run."""

    def known_state(self) -> Json:
        if self.state is None:
            cause = "the agent crashed" if self.crashed else "no state was read"
            raise Uncheckable(f"not checked, because {cause}")
        return self.state

    def of_state(self) -> "Evidence":
        """Put the state in the place of the output, here and in the baseline."""

        def as_output(state: Json) -> tuple[NodeRun, ...]:
            return () if state is None else (NodeRun("state", "completed", (state,)),)

        baseline = self.baseline and replace(self.baseline, nodes=as_output(self.baseline.state))
        return replace(self, nodes=as_output(self.known_state()), baseline=baseline)

    def missing(self, subject: Subject, name: str | None, path: str | None = None) -> str | None:
        """Say why finding nothing in the subject would prove nothing, or None if it is whole."""
        if subject == "traffic":
            gap = self.gaps.get(name) if name else next(iter(self.gaps.values()), None)
            return gap and f"not all of the model calls were seen: {gap}"
        outputs = self.outputs(name, path) if path else _answers(self.finished_nodes(name))
        if not all(map(is_empty, outputs)):
            return None
        return f"{path or 'the output'} is empty, so there was nothing to look at"

    def finished_nodes(self, name: str | None) -> list[NodeRun]:
        """Select the nodes to check, or raise: the lack of an output must not satisfy anything."""
        nodes = _selected(name, self.nodes)
        for node in nodes:
            subject = "it" if name else f'node "{node.id}"'
            if node.status == "failed" and not node.outputs:
                raise Uncheckable(f"not checked, because {subject} crashed")
            if node.status == "blocked":
                stopped = Uncheckable if self.crashed else Skipped
                raise stopped(
                    f"not checked, because an earlier failure kept {subject} from running"
                )
        if finished := [node for node in nodes if node.ran]:
            return finished
        cause = "it did not run" if name else "no last node ran"
        raise Uncheckable(f"not checked, because {cause}")

    def outputs(self, name: str | None, path: str | None = None) -> list[Json]:
        """List the outputs, or their parts at a JSON path."""
        outputs = [output for node in self.finished_nodes(name) for output in node.outputs]
        return parts_at(path, outputs) if path else outputs

    def baseline_outputs(self, name: str | None) -> list[Json] | None:
        nodes = _selected(name, self.baseline.nodes) if self.baseline else []
        finished = [node for node in nodes if node.ran]
        return [output for node in finished for output in node.outputs] if finished else None

    def calls(self, name: str | None) -> list[ToolCall]:
        calls = self.tool_calls
        return [call for call in calls if name in (None, (call.node or "").partition("::")[0])]

    def require_traffic(self, name: str | None) -> None:
        """Raise Uncheckable if no model call was seen, as no tool call could have been."""
        if not (name in self.observed if name else self.observed):
            cause = self.missing("traffic", name) or "no model call of this agent was seen"
            raise Uncheckable(f"tool calls cannot be checked, because {cause}")


def content_of(outputs: Sequence[Json]) -> str:
    """Join outputs into the text that asserts see."""
    return "\n".join(map(as_text, outputs))


def parts_at(path: str, outputs: Sequence[Json]) -> list[Json]:
    """List what a JSON path matches in the outputs, which is never nothing."""
    documents, found = path_matches(path, outputs)
    if not found:
        raise NoSuchPart(f"{path} is not in the output: {quote(documents[0])}")
    return found


def path_matches(path: str, outputs: Sequence[Json]) -> tuple[list[Json], list[Json]]:
    """Return the outputs as JSON, and what the path matches in them."""
    documents = [as_json(output) for output in outputs or [None]]
    return documents, [match.value for one in documents for match in json_path_matches(path, one)]


def as_json(output: Json) -> Json:
    """Read an output as JSON. A reply that is one fenced block stands for what is in it."""
    if not isinstance(output, str) and output is not None:
        return output
    if not output:
        raise NotJson("expected JSON, but the output was empty")
    block = _ONE_BLOCK.fullmatch(output.strip())
    try:
        value = json.loads(block[2] if block else output, parse_constant=_no_constant)
        if not nests_too_deep(value):
            return value
    except ValueError as error:
        kind = "not one fenced block alone" if "```" in output and not block else "not JSON"
        raise NotJson(f"expected JSON, but the output was {kind}: {quote(output)}") from error
    except RecursionError:
        pass
    raise BadOutput(f"the output is {TOO_DEEP}")


def _no_constant(name: str) -> Json:
    raise ValueError(f"{name} is not JSON")


def _answers(nodes: Sequence[NodeRun]) -> list[Json]:
    """List the nodes' outputs, without the counts that a `foreach` puts around its results."""
    return [
        output["results"] if node.id.endswith("::aggregate") else output
        for node in nodes
        for output in node.outputs
    ]


def _selected(name: str | None, nodes: Sequence[NodeRun]) -> list[NodeRun]:
    if name is None:
        return [node for node in nodes if node.terminal]
    return [node for node in nodes if node.id in (name, f"{name}::aggregate")]
