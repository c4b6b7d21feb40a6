"""Agent and tool URIs, and the parts of Binex's language that driftgate does not run."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args
from urllib.parse import urlsplit

from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.core.values import Json
from driftgate.spec.document import Document, refuse_all
from driftgate.spec.explain import KeyPath, suggest
from driftgate.spec.service import with_numbers
from driftgate.spec.workflow_format import AgentSpec, InlineTool

Scheme = Literal[
    "local",
    "llm",
    "human",
    "python",
    "exec",
    "http",
    "https",
    "a2a",
    "langchain",
    "crewai",
    "autogen",
]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)
USER_CODE = ("python", "langchain", "crewai", "autogen")
SERVICES = ("http", "https", "a2a")
BUILTIN_TOOLS = ("calculator", "json_parse")

_UNSUPPORTED_IN_FILE = ("mcp_servers", "workspace")
_UNSUPPORTED_IN_NODE = ("pattern", "cao", "workspace", "routing")
_USE_A_FUNCTION = "put this in a Python function, and name it as python://module:function"
_DOTTED = r"[^\W\d][\w-]*(?:\.[^\W\d]\w*)*"
_CODE = re.compile(rf"({_DOTTED}):({_DOTTED})|({_DOTTED})\.([^\W\d]\w*)")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Agent:
    scheme: Scheme
    target: str
    """A model, a role, a whole URL, `module:function` or `module.object`."""


@dataclass(frozen=True)
class BuiltinTool:
    name: str


@dataclass(frozen=True)
class FunctionTool:
    name: str
    target: str


NodeTool = BuiltinTool | FunctionTool | InlineTool


def refuse_unsupported(document: Document, parts: Mapping[KeyPath, Json]) -> None:
    """Refuse unsupported keys in the raw file and nodes, before a lesser complaint hides them."""
    found: list[KeyPath] = []
    for at, part in parts.items():
        if isinstance(part, dict):
            unsupported = _UNSUPPORTED_IN_NODE if at else _UNSUPPORTED_IN_FILE
            found += [(*at, key) for key in unsupported if key in part]
            if at and isinstance(part.get("config"), dict) and "adapter_class" in part["config"]:
                found.append((*at, "config", "adapter_class"))
    if found:
        raise refuse_all(
            Diagnostic(f'"{at[-1]}" is not supported', document.locate(*at), _USE_A_FUNCTION)
            for at in found
        )


def read_agent(document: Document, node: AgentSpec, at: KeyPath) -> Agent:
    where = (*at, "agent")
    scheme, separator, target = node.agent.strip().partition("://")
    if not separator:
        fix = "write a URI, such as python://app:answer, llm://gpt-6-luna or https://host/path"
        raise document.refuse("the agent has no scheme", *where, fix=fix)
    if scheme not in SCHEMES:
        match = suggest(scheme, SCHEMES)
        fix = f"did you mean {match}://? If not, {_USE_A_FUNCTION}" if match else _USE_A_FUNCTION
        raise document.refuse(f"{scheme}:// agents are not supported", *where, fix=fix)
    if scheme in ("http", "https"):
        target = _url(document, f"{scheme}://{target}", where)
    elif scheme == "a2a":
        endpoint = target if "://" in target else f"http://{target}"
        target = _url(document, f"{endpoint.rstrip('/')}/execute", where)
    elif scheme in USER_CODE:
        module, name = _code(document, scheme, target, where)
        target = f"{module}:{name}" if scheme == "python" else f"{module}.{name}"
    elif scheme == "exec":
        _check_command(document, target, where)
    elif scheme == "llm" and not target:
        raise document.refuse("llm:// names no model", *where, fix="write llm://gpt-6-luna")
    agent = Agent(scheme, target)
    _check_settings(document, agent, node, at)
    return agent


def check_agent_uri(uri: str) -> None:
    """Raise a ValueError that says what is wrong with an agent that a flag names."""
    try:
        read_agent(Document("", None), AgentSpec.model_validate({"agent": uri}), ())
    except NoVerdict as error:
        problem = error.diagnostics[0]
        raise ValueError("; ".join(filter(None, (problem.message, problem.fix)))) from None


def _url(document: Document, url: str, where: KeyPath) -> str:
    try:
        parts = urlsplit(with_numbers(url, slot=1, port=1))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise document.refuse("the agent's URL has no valid host and port", *where)
    return url


def _check_command(document: Document, command: str, where: KeyPath) -> None:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise document.refuse(f"the command cannot be read: {error}".lower(), *where) from None
    if not words:
        raise document.refuse("exec:// names no program", *where, fix="write exec://node agent.js")
    if "${" in with_numbers(command, slot=1):
        fix = "read the inputs as JSON from stdin, and settings from the environment"
        raise document.refuse("nothing but ${slot} is filled into a command", *where, fix=fix)


def _code(document: Document, scheme: str, target: str, where: KeyPath) -> tuple[str, str]:
    match = _CODE.fullmatch(target)
    if not match or target.endswith(".py") or ".py:" in target:
        shape = "package.module:function" if scheme == "python" else "package.module.object"
        fix = f"write {scheme}://{shape}, with dots for folders and no .py"
        raise document.refuse(f"{scheme}://{target} names no Python object", *where, fix=fix)
    return match[1] or match[3], match[2] or match[4]


def _check_settings(document: Document, agent: Agent, node: AgentSpec, at: KeyPath) -> None:
    for key in ("prompt", "tools", "fallbacks", "repair"):
        if getattr(node, key) and agent.scheme != "llm":
            message = f'"{key}" works only on llm:// nodes'
            raise document.refuse(message, *at, key, fix="remove it")
    if node.repair and node.output_schema is None:
        raise document.refuse('"repair" needs an "output_schema"', *at, "repair")
    if node.config and node.config.headers:
        where = (*at, "config", "headers")
        if agent.scheme not in SERVICES:
            message = '"headers" works only on http://, https:// and a2a:// nodes'
            raise document.refuse(message, *where, fix="remove it")
        _check_headers(document, node.config.headers, where)


def _check_headers(document: Document, headers: Mapping[str, str], at: KeyPath) -> None:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise document.refuse(f'"{name}" is not a header name', *at, name)
        if not (value.isascii() and value.strip().isprintable()):
            raise document.refuse(f"the header {name} must be one line of ASCII", *at, name)


def read_tools(document: Document, node: AgentSpec, at: KeyPath) -> tuple[NodeTool, ...]:
    tools: dict[str, NodeTool] = {}
    for index, written in enumerate(node.tools):
        where = (*at, "tools", index)
        tool = _tool(document, written, where)
        if tool.name in tools:
            raise document.refuse(f'two tools are named "{tool.name}"', *where)
        tools[tool.name] = tool
    return tuple(tools.values())


def _tool(document: Document, written: Json, where: KeyPath) -> NodeTool:
    if not isinstance(written, str):
        return document.validate(InlineTool, written, where)
    scheme, _, target = written.partition("://")
    if scheme == "python":
        module, name = _code(document, scheme, target, where)
        return FunctionTool(name.rpartition(".")[2], f"{module}:{name}")
    if scheme == "builtin" and target in BUILTIN_TOOLS:
        return BuiltinTool(target)
    builtins = " and ".join(f"builtin://{name}" for name in BUILTIN_TOOLS)
    fix = f"{_USE_A_FUNCTION}; the built-in tools are {builtins}"
    raise document.refuse(f"the tool {written} is not supported", *where, fix=fix)
