"""A YAML or JSON file whose errors can name their line."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.files import display_path
from driftgate.core.values import Json
from driftgate.spec.explain import KeyPath, explain
from driftgate.spec.files import read_text
from driftgate.spec.tree import Lines, Respelt, parse_json, parse_yaml

M = TypeVar("M", bound=BaseModel)

MAX_ERRORS_SHOWN = 20


class Strict(BaseModel):
    """A part of a user's file. A key it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Document:
    path: str
    data: Json
    lines: Lines = field(default_factory=dict, repr=False)
    respelt: Respelt = field(default_factory=dict, repr=False)

    def locate(self, *where: str | int) -> Location:
        """Find the line of a key or item by its path, or of the last one on it that exists."""
        value, line = self.data, 1
        for key in where:
            lines = self.lines.get(id(value), {})
            if not isinstance(value, dict | list) or key not in lines:
                break
            value, line = value[key], lines[key]  # type: ignore[index]
        return Location(self.path, line)

    def validate(self, model: type[M], data: Json = ..., at: KeyPath = ()) -> M:
        """Validate the whole file, or `data` as the part of it at `at`."""
        try:
            return model.model_validate(self.data if data is ... else data)
        except ValidationError as error:
            problems = [
                Diagnostic(message, self.locate(*where), fix)
                for where, message, fix in explain(model, error, at)
            ]
            raise refuse_all(problems) from error

    def file_beside(self, name: str, *where: str | int) -> Path:
        """Find the file that is named at `where`, relative to this one's folder."""
        path = Path(self.path).parent / name.replace("\\", "/")
        try:
            if path.is_file():
                return path
            fix = "the path is relative to the suite file"
        except OSError as error:
            fix = f"check the path: {error.strerror}"
        raise self.refuse(f'there is no file "{name}"', *where, fix=fix)

    def refuse(self, message: str, *where: str | int, fix: str | None = None) -> NoVerdict:
        return no_verdict(message, self.locate(*where), fix=fix)


def refuse_all(problems: Iterable[Diagnostic]) -> NoVerdict:
    """Make one error of a file's problems: the first few by line, and a count of the rest."""
    distinct = sorted(
        dict.fromkeys(problems), key=lambda one: (one.location and one.location.line) or 0
    )
    shown, rest = distinct[:MAX_ERRORS_SHOWN], distinct[MAX_ERRORS_SHOWN:]
    if rest:
        shown.append(Diagnostic(f"and {len(rest):,} more from here on", rest[0].location))
    return NoVerdict(*shown)


def load_document(path: Path) -> Document:
    shown = display_path(path)
    parse = parse_json if path.suffix.lower() == ".json" else parse_yaml
    return Document(shown, *parse(read_text(path), shown))
