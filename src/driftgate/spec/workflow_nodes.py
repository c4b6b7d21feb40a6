"""One node, checked and ready to run."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.patterns import PatternError, compile_json_path
from driftgate.core.redaction import Redactor, looks_secret
from driftgate.core.values import Json
from driftgate.spec.assertions import AssertGroup, NodeAssertion
from driftgate.spec.explain import KeyPath, suggest
from driftgate.spec.files import read_text
from driftgate.spec.prompts import FILE, prompt_messages
from driftgate.spec.references import (
    REFERENCE,
    NodeOutput,
    OutputUse,
    References,
    Template,
    output_reference,
)
from driftgate.spec.service import Service, has_free_port, read_service
from driftgate.spec.workflow_agents import (
    SERVICES,
    USER_CODE,
    Agent,
    FunctionTool,
    NodeTool,
    read_agent,
    read_tools,
)
from driftgate.spec.workflow_format import AgentSpec, Config, Defaults, NodeSpec, RetryPolicy
from driftgate.spec.workflow_graph import Graph, unknown_source

AGENT_ID = "agent"
_CONDITION = re.compile(rf"\s*{REFERENCE.pattern}\s*(==|!=)\s*(\S.*)", re.DOTALL)
_FOREACH_SETTINGS = ("item_key", "max_items", "max_parallel", "on_item_failure")


@dataclass(frozen=True)
class Condition:
    subject: NodeOutput
    equal: bool
    text: str | Template


@dataclass(frozen=True)
class Loop:
    members: tuple[str, ...]
    """From the target through the node with the back edge."""
    when: Condition | bool
    max_iterations: int


@dataclass(frozen=True)
class Foreach:
    source: str
    item_key: str | None
    max_items: int
    max_parallel: int | None
    on_item_failure: str | None


@dataclass(frozen=True)
class PlannedNode:
    id: str
    location: Location
    agent: Agent
    settings: AgentSpec
    config: Config
    prompt: str | Template
    inputs: dict[str, Json] | None
    """For `fill`. None for a suite's agent that gets the case's own inputs."""
    tools: tuple[NodeTool, ...]
    assertions: tuple[AssertGroup, ...]
    deadline_ms: int | None
    retry_policy: RetryPolicy | None
    is_suite_agent: bool = True
    terminal: bool = True
    depends_on: tuple[str, ...] = ()
    waits_for: tuple[str, ...] = ()
    when: Condition | None = None
    loop: Loop | None = None
    foreach: Foreach | None = None
    service: Service = Service()

    @property
    def functions(self) -> list[str]:
        """The user's Python code that it calls."""
        tools = [tool.target for tool in self.tools if isinstance(tool, FunctionTool)]
        return [self.agent.target, *tools] if self.agent.scheme in USER_CODE else tools


class NodeReader:
    """Turns nodes as they are written into planned ones, and gathers their warnings."""

    def __init__(self, references: References, redactor: Redactor) -> None:
        self.document = references.document
        self.references = references
        self.warnings: list[Diagnostic] = []
        self._redactor = redactor

    def resolve(self, node: Json, at: KeyPath) -> Json:
        """Fill the references in a raw node's settings. What a run fills is left as written."""
        if not isinstance(node, dict):
            return node
        resolved = {}
        for key, value in node.items():
            if key == "back_edge" and isinstance(value, dict):
                resolved[key] = self.resolve(value, (*at, key))
            elif key in ("inputs", "prompt", "system_prompt", "when"):
                resolved[key] = value
            else:
                resolved[key] = self.references.resolve(value, (*at, key))
        return resolved

    def read_agent(self, spec: AgentSpec) -> PlannedNode:
        uses: list[OutputUse] = []
        node = self._read_common(AGENT_ID, spec, ("agent",), uses)
        if uses:
            raise unknown_source(self.document, uses[0], ())
        if self.document.data.get("service") is not None:
            if node.agent.scheme not in ("http", "https"):
                fix = "write `agent: http://127.0.0.1:${port}/PATH`"
                raise self.document.refuse("`service` needs an HTTP agent", "service", fix=fix)
            node = replace(node, service=read_service(self.references, node.agent.target))
        self._require_a_port(node)
        if spec.prompt is None:
            return node
        at = ("agent", "prompt")
        if spec.inputs is not None:
            raise self.document.refuse(
                "the agent has both `prompt` and `inputs`", *at, fix="keep one"
            )
        return replace(node, inputs={"messages": prompt_messages(spec.prompt, self.references, at)})

    def read_node(
        self, name: str, spec: NodeSpec, graph: Graph, defaults: Defaults | None
    ) -> PlannedNode:
        at = ("nodes", name)
        if not name or "::" in name:
            raise self.document.refuse('a node\'s id cannot be empty or hold "::"', *at)
        if spec.prompt is not None:
            message, fix = (
                '"prompt" works only on a suite\'s agent',
                "use `system_prompt` and `inputs`",
            )
            raise self.document.refuse(message, *at, "prompt", fix=fix)
        if spec.id and spec.id != name:
            message = f'the id "{spec.id}" differs from the node\'s key "{name}"'
            raise self.document.refuse(message, *at, "id", fix="remove `id`")
        uses: list[OutputUse] = []
        node = self._read_common(name, spec, at, uses)
        node = replace(
            node,
            is_suite_agent=False,
            inputs=node.inputs or {},
            deadline_ms=spec.deadline_ms or (defaults.deadline_ms if defaults else None),
            retry_policy=spec.retry_policy or (defaults.retry_policy if defaults else None),
            terminal=name in graph.terminals,
            depends_on=graph.dependencies[name],
            waits_for=graph.waits_for[name],
            when=self._condition(spec.when, (*at, "when"), uses) if spec.when else None,
            loop=self._loop(name, spec, graph, uses),
            foreach=self._foreach(spec, at),
        )
        self._require_a_port(node)
        for use in uses:
            graph.check_use(name, use)
        if node.when and node.when.subject.node not in node.depends_on:
            message = f'`when` reads "{node.when.subject.node}", which is not a direct dependency'
            raise self.document.refuse(message, *at, "when", fix="add it to `depends_on`")
        return node

    def _read_common(
        self, name: str, spec: AgentSpec, at: KeyPath, uses: list[OutputUse]
    ) -> PlannedNode:
        config = spec.config or Config.model_construct()
        agent = read_agent(self.document, spec, at)
        self._learn_secrets(agent, config)
        for key in (config.model_extra or ()) if agent.scheme == "llm" else ():
            location = self.document.locate(*at, "config", key)
            meant = suggest(key, Config.model_fields)
            fix = f'did you mean "{meant}"? If not, ' if meant else ""
            fix += "put it under `config.extra_body`"
            self.warnings.append(
                Diagnostic(f"`config.{key}` is not sent to the model", location, fix)
            )
        return PlannedNode(
            id=name,
            location=self.document.locate(*at),
            agent=agent,
            settings=spec,
            config=config,
            prompt=self._prompt(spec.system_prompt or "", (*at, "system_prompt"), uses),
            inputs=self.references.template(spec.inputs, (*at, "inputs"), uses),
            tools=read_tools(self.document, spec, at),
            assertions=tuple(
                self._assert_group(written, (*at, "assertions", index))
                for index, written in enumerate(spec.assertions)
            ),
            deadline_ms=spec.deadline_ms,
            retry_policy=spec.retry_policy,
        )

    def _require_a_port(self, node: PlannedNode) -> None:
        if has_free_port(node.agent.target) and not node.service.command:
            fix = "give the suite a `service` with a `start` command, or write the port"
            raise no_verdict("nothing is started on ${port}", node.location, fix=fix)

    def _assert_group(self, written: NodeAssertion, at: KeyPath) -> AssertGroup:
        asserts = tuple(written.as_asserts(self.references.environment))
        return AssertGroup(written.name, asserts, self.document.locate(*at))

    def _learn_secrets(self, agent: Agent, config: Config) -> None:
        self._redactor.add(config.api_key or "", "api_key")
        for name, value in config.headers.items():
            if looks_secret(name):
                self._redactor.add(value, name)
                self._redactor.add(value.strip().rpartition(" ")[2], name)  # without its scheme
        if agent.scheme in SERVICES:
            url = urlsplit(agent.target)
            parameters = (pair.partition("=") for pair in url.query.split("&"))
            secrets = [value for name, _, value in parameters if looks_secret(name)]
            for secret in (url.password or "", *secrets):
                self._redactor.add(unquote(secret), "url")

    def _prompt(self, written: str, where: KeyPath, uses: list[OutputUse]) -> str | Template:
        prompt: str | Template = self.references.template(written, where, uses)
        start = prompt if isinstance(prompt, str) else prompt.parts[0]
        if not (isinstance(start, str) and start.startswith(FILE)):
            return prompt
        folder = Path(self.document.path).parent
        name = self.references.resolve(written, where).removeprefix(FILE).strip()
        if isinstance(prompt, Template):
            if self.references.case is None:
                return ""  # a case input names the file, so it is read for each case
            self._require_inside(folder / name, folder / start.removeprefix(FILE), where)
        try:
            return read_text(folder / name)
        except NoVerdict as error:
            problem = error.diagnostics[0]
            message = f"the prompt {problem.location}: {problem.message}"
            fix = problem.fix or "a file:// path starts from the folder of this file"
            raise self.document.refuse(message, *where, fix=fix) from error

    def _require_inside(self, file: Path, written_start: Path, where: KeyPath) -> None:
        folder = written_start if written_start.is_dir() else written_start.parent
        if not file.is_relative_to(folder) or ".." in file.relative_to(folder).parts:
            raise self.document.refuse("a case input leads out of the prompt's folder", *where)

    def _condition(self, written: str, where: KeyPath, uses: list[OutputUse]) -> Condition:
        match = _CONDITION.fullmatch(written)
        if not match or match[1] in ("user", "env"):
            fix = "write ${node.output} == text, or != text"
            raise self.document.refuse("cannot read the condition", *where, fix=fix)
        subject = output_reference(match[1], match[2])
        uses.append(OutputUse(subject, where))
        text = self.references.template(match[4].strip(), where, uses)
        return Condition(subject, match[3] == "==", text)

    def _loop(self, name: str, spec: NodeSpec, graph: Graph, uses: list[OutputUse]) -> Loop | None:
        if spec.back_edge is None:
            return None
        written = str(spec.back_edge.when)
        when = {"true": True, "false": False}.get(written.strip().lower())
        where = ("nodes", name, "back_edge", "when")
        condition = self._condition(written, where, uses) if when is None else when
        return Loop(graph.loops[name], condition, spec.back_edge.max_iterations)

    def _foreach(self, spec: NodeSpec, at: KeyPath) -> Foreach | None:
        if spec.foreach is None:
            for key in spec.model_fields_set.intersection(_FOREACH_SETTINGS):
                raise self.document.refuse(f'"{key}" needs "foreach"', *at, key)
            return None
        if spec.item_key:
            try:
                compile_json_path(spec.item_key)
            except PatternError as error:
                raise self.document.refuse(str(error), *at, "item_key") from error
        return Foreach(spec.foreach, **{key: getattr(spec, key) for key in _FOREACH_SETTINGS})
