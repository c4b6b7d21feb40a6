"""`${env.X}`, `${user.x}` and `${node.out}` in a workflow.

Only the author's own text is ever searched for references. What fills one is not read again,
so a case input, a dataset row or a model's reply cannot pull in a secret or a file.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.values import Json, as_text
from driftgate.spec.document import Document
from driftgate.spec.explain import KeyPath

REFERENCE = re.compile(r"\$\{\s*([\w-]+)\.([^{}\n]+)\}")

# Passes for a number, a name and a pattern, so settings can be checked before any case is known.
_STAND_IN = "1"
_CREDENTIALS = {("config", "api_key"), ("config", "api_base"), ("config", "headers")}


@dataclass(frozen=True)
class CaseInput:
    name: str


@dataclass(frozen=True)
class NodeOutput:
    node: str
    output: str


Reference = CaseInput | NodeOutput


@dataclass(frozen=True)
class Template:
    """Text with references that are filled when its node runs."""

    parts: tuple[str | Reference, ...]


class OutputUse(NamedTuple):
    reference: NodeOutput
    where: KeyPath


def fill(value: Json, look_up: Callable[[Reference], Json]) -> Json:
    """Fill a value's references. One that stands alone keeps its type; one in text is text."""
    if isinstance(value, Template):
        filled = [part if isinstance(part, str) else look_up(part) for part in value.parts]
        return filled[0] if len(filled) == 1 else "".join(map(as_text, filled))
    if isinstance(value, dict):
        return {key: fill(item, look_up) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, look_up) for item in value]
    return value


def output_reference(scope: str, name: str) -> NodeOutput:
    """Read a reference to a node's output, as `${ID.out}` or `${node.ID.out}`."""
    if scope == "node" and "." in name:
        scope, name = name.split(".", 1)
    return NodeOutput(scope, name.strip())


class References:
    """Reads the references of one file, and remembers what they ask for."""

    def __init__(
        self, document: Document, environment: Mapping[str, str], case: Mapping[str, str] | None
    ) -> None:
        self.document = document
        self.environment = environment
        self.case = case
        self.case_inputs: dict[str, Location] = {}
        self.in_settings: set[str] = set()
        """Case inputs that change a setting, so that the workflow differs from case to case."""
        self.unset_credential: Diagnostic | None = None

    def resolve(self, value: Json, where: KeyPath) -> Json:
        """Fill a setting's references now."""
        return map_references(value, where, self._resolve_text)

    def template(self, value: Json, where: KeyPath, uses: list[OutputUse]) -> Json:
        """Prepare a value for `fill`, and add its references to nodes to `uses`."""

        def convert(text: str, at: KeyPath) -> str | Template:
            parts = tuple(self._parts(text, at))
            uses.extend(OutputUse(part, at) for part in parts if isinstance(part, NodeOutput))
            literals = [part for part in parts if isinstance(part, str)]
            return "".join(literals) if len(literals) == len(parts) else Template(parts)

        return map_references(value, where, convert)

    def input_parts(self, text: str, where: KeyPath) -> Iterator[str | CaseInput]:
        """Split a text that may refer to the environment and to inputs, but to no node."""
        for part in self._parts(text, where):
            if isinstance(part, NodeOutput):
                raise self.document.refuse(
                    f"${{{part.node}.{part.output}}} cannot be used here",
                    *where,
                    fix="a node's output can fill only `inputs`, `system_prompt` and `when`; "
                    "a case input is ${user.NAME}",
                )
            yield part

    def _resolve_text(self, text: str, where: KeyPath) -> str:
        resolved = []
        for part in self.input_parts(text, where):
            if isinstance(part, CaseInput):
                self.in_settings.add(part.name)
                part = _STAND_IN if self.case is None else self.case[part.name]
            resolved.append(part)
        return "".join(resolved)

    def _parts(self, text: str, where: KeyPath) -> Iterator[str | Reference]:
        end = 0
        for match in REFERENCE.finditer(text):
            if match.start() > end:
                yield text[end : match.start()]
            end = match.end()
            scope, name = match[1], match[2].strip()
            if scope == "env":
                yield self._variable(name, where)
            elif scope == "user":
                self.case_inputs.setdefault(name, self.document.locate(*where))
                yield CaseInput(name)
            else:
                yield output_reference(scope, name)
        if end < len(text):
            yield text[end:]

    def _variable(self, name: str, where: KeyPath) -> str:
        if name in self.environment:
            return self.environment[name]
        unset = Diagnostic(
            f"the environment variable {name} is not set",
            self.document.locate(*where),
            "export it, or put it in .env",
        )
        within_node = where[1:] if where[0] == "agent" else where[2:]
        if within_node[:2] not in _CREDENTIALS:
            raise NoVerdict(unset)
        self.unset_credential = self.unset_credential or unset
        return ""


def map_references(value: Json, where: KeyPath, convert: Callable[[str, KeyPath], Json]) -> Json:
    """Convert each text in a value that may hold a reference."""
    if isinstance(value, str):
        return convert(value, where) if "${" in value else value
    if isinstance(value, dict):
        return {key: map_references(item, (*where, key), convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_references(item, (*where, index), convert) for index, item in enumerate(value)]
    return value
