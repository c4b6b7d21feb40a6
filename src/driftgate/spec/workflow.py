"""Loads a workflow file, or a suite's `agent`, into a workflow that is ready to run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.core.values import Json, as_text
from driftgate.spec.document import Document, load_document
from driftgate.spec.explain import KeyPath
from driftgate.spec.references import CaseInput, References, Template
from driftgate.spec.workflow_agents import refuse_unsupported
from driftgate.spec.workflow_format import AgentSpec, Budget, WorkflowFile
from driftgate.spec.workflow_graph import Graph
from driftgate.spec.workflow_nodes import AGENT_ID, NodeReader, PlannedNode

DEFAULT_CONCURRENCY = 8


@dataclass(frozen=True)
class Workflow:
    name: str
    path: str
    folder: str
    """Absolute. User code is looked for there first."""
    nodes: tuple[PlannedNode, ...] = field(repr=False)
    """Each after those it depends on."""
    node_ids: tuple[str, ...]
    has_user_code: bool
    assertions: tuple[dict[str, Json], ...]
    """As written, so without values from the environment."""
    case_inputs: Mapping[str, Location]
    unset_credential: Diagnostic | None
    """An error only for a live run: a replay needs no key."""
    budget: Budget | None = None
    budget_location: Location | None = None
    concurrency: Mapping[str, int] = field(default_factory=dict)
    """By provider, and under `default` for all nodes together."""
    rebuild: "Callable[[Mapping[str, Json]], Workflow] | None" = None
    warnings: tuple[Diagnostic, ...] = ()

    def listens(self, node: PlannedNode) -> bool:
        """Whether a node is given a conversation: it names `messages`, or else comes first."""
        if node.inputs is None or "messages" not in self.case_inputs:
            return not node.depends_on
        return node.inputs.get("messages") == Template((CaseInput("messages"),))

    def for_case(self, inputs: Mapping[str, Json]) -> "Workflow":
        """Fill in the settings that case inputs decide. Raises NoVerdict if one is invalid."""
        return self.rebuild(inputs) if self.rebuild else self

    def missing_inputs(self, inputs: Mapping[str, Json]) -> list[Diagnostic]:
        """List each `${user.x}` that is not set, or whose value does not suit its setting."""
        missing = [
            Diagnostic(f"${{user.{name}}} is not set", location, f"pass --var {name}=VALUE")
            for name, location in self.case_inputs.items()
            if name not in inputs
        ]
        if not missing:
            try:
                self.for_case(inputs)
            except NoVerdict as error:
                return list(error.diagnostics)
        return missing


def load_workflow(path: Path, environment: Mapping[str, str], redactor: Redactor) -> Workflow:
    return _load(_read_file, load_document(path), environment, redactor)


def agent_workflow(
    document: Document, environment: Mapping[str, str], redactor: Redactor
) -> Workflow:
    return _load(_read_agent, document, environment, redactor)


def _load(
    read: Callable[[NodeReader], Workflow],
    document: Document,
    environment: Mapping[str, str],
    redactor: Redactor,
) -> Workflow:
    references = References(document, environment, None)
    workflow = read(NodeReader(references, redactor))
    names = sorted(references.in_settings)
    if not names:
        return workflow

    @lru_cache(maxsize=256)
    def with_values(*values: str) -> Workflow:
        case = dict(zip(names, values, strict=True))
        return read(NodeReader(References(document, environment, case), redactor))

    def rebuild(inputs: Mapping[str, Json]) -> Workflow:
        return with_values(*(as_text(inputs[name]) for name in names))

    return replace(workflow, rebuild=rebuild)


def _read_agent(reader: NodeReader) -> Workflow:
    document = reader.document
    written = document.data["agent"]
    written = written if isinstance(written, dict) else {"agent": written}
    refuse_unsupported(document, {("agent",): written})
    spec = document.validate(AgentSpec, reader.resolve(written, ("agent",)), ("agent",))
    return _workflow(document.data["name"], reader, [reader.read_agent(spec)], {AGENT_ID: written})


def _read_file(reader: NodeReader) -> Workflow:
    document = reader.document
    file = document.validate(WorkflowFile, _resolve_file(document, reader))
    graph = Graph(document, file.nodes)
    nodes = [reader.read_node(one, file.nodes[one], graph, file.defaults) for one in graph.order]
    return replace(
        _workflow(file.name, reader, nodes, document.data["nodes"]),
        budget=file.budget,
        budget_location=document.locate("budget"),
        concurrency={"default": DEFAULT_CONCURRENCY, **(file.concurrency or {})},
    )


def _resolve_file(document: Document, reader: NodeReader) -> Json:
    written = document.data
    if not isinstance(written, dict) or not isinstance(written.get("nodes"), dict):
        if isinstance(written, dict) and "cases" in written:
            raise document.refuse("this is a suite, where a workflow is needed", "cases")
        return written
    nodes: dict[KeyPath, Json] = {("nodes", name): node for name, node in written["nodes"].items()}
    refuse_unsupported(document, {(): written, **nodes})
    resolved = {**written, "nodes": {at[1]: reader.resolve(node, at) for at, node in nodes.items()}}
    for key in ("defaults", "budget", "concurrency"):
        if key in written:
            resolved[key] = reader.references.resolve(written[key], (key,))
    return resolved


def _workflow(
    name: str, reader: NodeReader, nodes: Sequence[PlannedNode], written: Mapping[str, Json]
) -> Workflow:
    return Workflow(
        name=name,
        path=reader.document.path,
        folder=str(Path(reader.document.path).parent.absolute()),
        nodes=tuple(nodes),
        node_ids=tuple(node.id for node in nodes),
        has_user_code=any(node.functions or node.service.command for node in nodes),
        assertions=tuple(
            {"type": "node_assertion", "node": node.id, **assertion}
            for node in nodes
            for assertion in written[node.id].get("assertions", ())
        ),
        case_inputs=reader.references.case_inputs,
        unset_credential=reader.references.unset_credential,
        warnings=tuple(reader.warnings),
    )
