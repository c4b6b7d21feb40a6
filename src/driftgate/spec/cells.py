"""A dataset's rows and cells, and the `${row.COLUMN}` and `${user.NAME}` that they fill in a case.

What fills a reference is data, and is never expanded."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.core.diagnostics import Location, NoVerdict, no_verdict
from driftgate.core.values import Json, as_structure, as_text
from driftgate.spec.assertions import Assert, Contains, Equals, PartOfOutput
from driftgate.spec.explain import KeyPath, choices_fix
from driftgate.spec.references import map_references

NUMBER_FIX = "write it as 1234.5, with a decimal point and no other separator or unit"
_REFERENCE = re.compile(
    r"\$\{\s*(?:row\.(?P<column>[^{}]*)|user\.(?P<input>[^{}]*)|[^\W\d][^{}]*)\}"
)
_STEP = re.compile(r"\.([^.\[\]]+)|\[(-?\d{1,9}|\*)\]")
_STEPS = re.compile(f"(?:{_STEP.pattern})*")
_JSON_FIELDS = ("equals", "args", "shape", "extra_body")
_NUMBER_FIELDS = ("min", "max", "tolerance")
_QUOTED = r"""'([^'\\]*+)'|"([^"\\]*+)\""""
_PYTHON_LIST = re.compile(rf"\[\s*+(?:(?:{_QUOTED})[,\s]*+)+\]")


class Cell(str):
    """A whole cell of text. It has no type of its own, so `123` may stand for a number."""

    __slots__ = ()


class ListCell(Cell):
    """A cell that lists texts to look for. Its own text is what a definition stores."""

    items: tuple[str, ...]


class UnclearNumber(str):
    """A cell such as `1.200` in a file with decimal commas, where it may mean 1200 or 1.2."""

    __slots__ = ()

    def refusal(self, location: Location) -> NoVerdict:
        message = f'"{self}" may mean {self.replace(".", "")} or {float(self):.15g}, '
        message += "as files like this one write decimals with a comma"
        return no_verdict(message, location, fix=NUMBER_FIX)


class Row(NamedTuple):
    """The cells of one row by column, and its place in its file."""

    location: Location
    cells: dict[str, Json]

    def column(self, name: str) -> str | None:
        """Find the key of a column, whatever its letter case or padding."""
        if name in self.cells:
            return name
        return next((key for key in self.cells if folded(key) == folded(name)), None)

    def split(self, reference: str) -> tuple[str | None, str]:
        """Split `a.b[0]` into its column and the steps into that cell. A name may hold dots."""
        if column := self.column(reference):
            return column, ""
        reference = reference.rstrip()
        cuts = [mark.start() for mark in re.finditer(r"[.\[]", reference)]
        for cut in reversed(cuts):
            column = self.column(reference[:cut])
            if column is not None and _STEPS.fullmatch(reference, cut):
                return column, reference[cut:]
        return None, ""

    def reach(self, reference: str) -> Json:
        """Return the cell, or the part of one, that a reference names."""
        if reference in self.cells:
            return self.cells[reference]
        column, steps = self.split(reference)
        if column is None:
            fix = choices_fix(reference, self.cells)
            raise no_verdict(f'the row has no "{reference}"', self.location, fix=fix)
        values = [self.cells[column]]
        for step in _STEP.finditer(steps):
            parts = [_parts_at(step, as_structure(value)) for value in values]
            if None in parts:
                holder = as_structure(values[parts.index(None)])
                fix = _what_it_holds(column + steps[: step.start()], holder, step[1])
                raise no_verdict(f'the row has no "{reference}"', self.location, fix=fix)
            values = [part for found in parts for part in found or ()]
        return values if "[*]" in steps else values[0]


def _parts_at(step: re.Match[str], value: Json) -> list[Json] | None:
    """Take one step into a value: `.key`, `[0]`, or `[*]` for every item."""
    key, index = step.groups()
    if key:
        return [value[key]] if isinstance(value, dict) and key in value else None
    if not isinstance(value, list):
        return None
    if index == "*":
        return value
    return [value[int(index)]] if -len(value) <= int(index) < len(value) else None


def _what_it_holds(name: str, value: Json, key: str | None) -> str:
    if isinstance(value, list):
        return f'"{name}" is a list of {len(value)}, counted from [0]'
    if isinstance(value, dict) and value:
        return choices_fix(key or "", value)
    return f'"{name}" has no parts'


def folded(name: str) -> str:
    return name.strip().lower()


class Mention(NamedTuple):
    """One `${...}` in a suite."""

    where: KeyPath
    written: str
    column: str | None
    """What follows `row.`, if it names a cell."""
    input: str | None
    """What follows `user.`, if it names an input."""


def mentions(value: Json, at: KeyPath) -> list[Mention]:
    """Find every `${...}` in the texts of a value."""
    texts: list[tuple[str, KeyPath]] = []
    map_references(value, at, lambda text, where: texts.append((text, where)))
    return [
        Mention(where, one[0], one["column"], one["input"] and one["input"].strip())
        for text, where in texts
        for one in _REFERENCE.finditer(text)
    ]


@dataclass(frozen=True)
class Filler:
    """Fills references from a row and from a case's inputs. Any other stays as it is written."""

    row: Row
    inputs: Mapping[str, Json]

    def text(self, template: str) -> str:
        return _REFERENCE.sub(lambda match: as_text(self._look_up(match)), template)

    def value(self, template: str) -> Json:
        """Fill a text. A reference that stands alone keeps its cell's type."""
        whole = _REFERENCE.fullmatch(template)
        return self._look_up(whole) if whole else self.text(template)

    def tags(self, templates: Sequence[str]) -> tuple[str, ...]:
        """A cell that is a list gives a tag for each item, and an empty cell gives none."""
        tags = (as_text(tag).strip() for one in templates for tag in self._items(one))
        return tuple(dict.fromkeys(filter(None, tags)))

    def turns(self, template: str) -> Iterator[str]:
        """Yield what the user says. A cell that is a list gives a turn for each item."""
        for said in self._items(template) or [""]:
            if isinstance(said, dict | list):
                fix = "a list of turns holds what the user says, as text"
                raise self._refuse(f"{template} holds {as_text(said)[:60]}, not a turn", fix)
            if not as_text(said).strip():
                raise self._refuse(f"{template} has an empty turn in this row", "fill in the cell")
            yield as_text(said)

    def check(self, template: Assert) -> Assert:
        """Fill the fields of an assert."""
        changes = {
            name: self._field(template, name, written)
            for name in template.model_fields_set
            if not isinstance(written := getattr(template, name), str) or "${" in written
        }
        return template.model_copy(update=changes) if changes else template

    def _look_up(self, reference: re.Match[str]) -> Json:
        if reference["column"] is not None:
            return self.row.reach(reference["column"])
        return self.inputs.get((reference["input"] or "").strip(), reference[0])

    def _items(self, template: str) -> list[Json]:
        value = self.value(template)
        listed = as_structure(value) if _REFERENCE.fullmatch(template) else value
        return listed if isinstance(listed, list) else [value]

    def _field(self, check: Assert, name: str, written: Json) -> Json:
        is_sought = name == "value" and type(check) is Contains and isinstance(written, str)
        if is_sought and _REFERENCE.fullmatch(written):
            return self._sought(written, self.value(written), check)
        if name == "args" and isinstance(written, str):
            return self._arguments(written)
        if name == "equals" and isinstance(written, str) and "tolerance" in check.model_fields_set:
            return self._number(written, name)
        if name in _JSON_FIELDS or (name == "value" and type(check) is Equals):
            return map_references(written, (), lambda text, _: self._expected(text))
        if type(written) is PartOfOutput:
            return PartOfOutput(path=self._required(written.path, check))
        if isinstance(written, list):
            return [self._field(check, name, item) for item in written]
        if not isinstance(written, str):
            return written
        if name in _NUMBER_FIELDS:
            return self._number(written, name)
        text = self._required(written, check)
        return text.strip() if name in ("name", "names") and text != written else text

    def _expected(self, template: str) -> Json:
        value = self.value(template)
        return Cell(value) if type(value) is str and _REFERENCE.fullmatch(template) else value

    def _arguments(self, template: str) -> dict[str, Json]:
        arguments = as_structure(self.value(template))
        if isinstance(arguments, dict):
            return arguments
        message = f'`args` needs a JSON object, but {template} is "{as_text(arguments)[:40]}"'
        raise self._refuse(message, 'write it as {"city": "Ghent"}, or as {} for any arguments')

    def _required(self, template: str, check: Assert) -> str:
        text = self.text(template)
        if text.strip() or text == template:
            return text
        raise self._empty(template, check)

    def _sought(self, template: str, items: Json, check: Assert) -> Cell:
        text = as_text(items)
        if not text.strip():
            raise self._empty(template, check)
        is_choice = check.forbids or (isinstance(check, Contains) and check.any)
        if is_choice and isinstance(items, str):
            items = _listed_texts(items) or items
        if not isinstance(items, list):
            return Cell(text)
        if check.type == "not_contains" and any(isinstance(one, list) for one in items):
            raise self._refuse(f"{template} holds a list within a list", "list the texts alone")
        cell = ListCell(text)
        cell.items = tuple(Cell(as_text(item)) for item in items)
        if not (items and all(item.strip() for item in cell.items)):
            raise self._empty(template, check)
        return cell

    def _number(self, template: str, name: str) -> float:
        if isinstance(cell := self.value(template), UnclearNumber):
            raise cell.refusal(self.row.location)
        text = as_text(cell)
        with suppress(ValueError):
            if math.isfinite(number := float(text)) and (number >= 0 or name != "tolerance"):
                return number
        message = f'`{name}` needs a number, but {template} is "{text[:40]}" in this row'
        raise self._refuse(message, NUMBER_FIX)

    def _empty(self, template: str, check: Assert) -> NoVerdict:
        return self._refuse(
            f"{template} is empty in this row, which leaves its `{check.type}` nothing to check",
            "fill in the cell, or move the row to a dataset without that assert",
        )

    def _refuse(self, message: str, fix: str) -> NoVerdict:
        return no_verdict(message, self.row.location, fix=fix)


def _listed_texts(cell: str) -> list[str]:
    """Read a list of texts as JSON, Python or NumPy writes it into a CSV."""
    if _PYTHON_LIST.fullmatch(cell):
        return [single or double for single, double in re.findall(_QUOTED, cell)]
    items = as_structure(cell)
    return items if isinstance(items, list) and any(isinstance(one, str) for one in items) else []
