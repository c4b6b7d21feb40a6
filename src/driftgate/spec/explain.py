"""Turns pydantic's errors into the words of someone editing a file."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, RootModel, Tag, ValidationError

from driftgate.core.values import Json, as_text

KeyPath = tuple[str | int, ...]

_REQUIREMENTS = {
    "string_type": "must be text",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "finite_number": "must be a finite number",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "list_type": "must be a list",
    "tuple_type": "must be a list",
    "dict_type": "must be a mapping",
    "model_type": "must be a mapping",
    "model_attributes_type": "must be a mapping",
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than_equal": "must be at most {le:g}",
    "literal_error": "must be {expected}",
}


class Problem(NamedTuple):
    where: KeyPath
    message: str
    fix: str | None = None


def suggest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Find the known word that this one is most likely a slip for."""
    return _closest(word.strip().lower(), tuple(known), cutoff)


@lru_cache(maxsize=256)
def _closest(word: str, known: tuple[str, ...], cutoff: float) -> str | None:
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    matches = get_close_matches(word, spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def choices_fix(word: str, known: Iterable[str]) -> str:
    """Word a fix for a name that is not one of the known ones."""
    names = list(known)
    if match := suggest(word, names):
        return f'did you mean "{match}"?'
    return f"use one of: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"


def explain(model: type[BaseModel], error: ValidationError, at: KeyPath = ()) -> Iterator[Problem]:
    """Yield one problem for each place in the file that the model refused."""
    found = [(details, *_follow(model, details["loc"])) for details in error.errors()]
    misspelt = {
        (*where[:-1], suggest(str(where[-1]), known))
        for details, where, known in found
        if details["type"] == "extra_forbidden"
    }
    explained: set[KeyPath] = set()
    for details, where, known in found:
        # One message a place: not one for each member of a union, nor two for one slip.
        if where not in explained and not (details["type"] == "missing" and where in misspelt):
            explained.add(where)
            yield _problem(details, (*at, *where), known)


def _problem(details: Mapping[str, Any], where: KeyPath, known: list[str]) -> Problem:
    kind, given, context = details["type"], details["input"], details.get("ctx", {})
    subject = _subject(where)
    if kind == "extra_forbidden":
        return Problem(where, f"unknown key {subject}", choices_fix(str(where[-1]), known))
    if kind == "missing":
        return Problem(where, f"missing key {subject}")
    if kind == "union_tag_not_found":
        return Problem(where, f'{subject} has no "type"')
    if kind == "union_tag_invalid":
        fix = choices_fix(context["tag"], context["expected_tags"].replace("'", "").split(", "))
        return Problem((*where, "type"), f'unknown type "{context["tag"]}"', fix)
    if kind in ("too_short", "string_too_short") and context["min_length"] == 1:
        return Problem(where, f"{subject} must not be empty")
    if kind == "value_error":
        return Problem(where, f"{subject}: {context['error']}")
    if kind not in _REQUIREMENTS:
        return Problem(where, f"{subject}: {details['msg']}")
    message = f"{subject} {_REQUIREMENTS[kind].format(**context)}, not {_describe(given)}"
    unquoted = kind == "string_type" and isinstance(given, int | float)
    return Problem(where, message, "put it in quotes" if unquoted else None)


def _subject(where: KeyPath) -> str:
    if not where:
        return "the file"
    if isinstance(where[-1], int):
        return f"item {where[-1] + 1} of {_subject(where[:-1])}"
    return f'"{where[-1]}"'


def _describe(value: Json) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        # The text itself may be a secret that was filled in from the environment.
        return f'"{value}"' if len(value) < 8 else "this text"
    return as_text(value) or "empty"


def _follow(kind: Any, location: KeyPath) -> tuple[KeyPath, list[str]]:
    """An error's location without pydantic's labels for union members, and the keys of the last
    model on the way."""
    where: list[str | int] = []
    known: list[str] = []
    for key in location:
        members = _members(kind)
        if len(members) > 1:
            kind = next((member for member in members if _is_labelled(member, str(key))), Any)
            continue
        where.append(key)
        kind = _bare(members[0])
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            fields = {field.alias or name: field for name, field in kind.model_fields.items()}
            known = list(fields)
            kind = fields[key].annotation if isinstance(key, str) and key in fields else Any
        else:
            kind = [Any, *(item for item in get_args(kind) if item is not ...)][-1]
    return tuple(where), known


def _bare(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, RootModel):
        return kind.model_fields["root"].annotation
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _members(kind: Any) -> list[Any]:
    if get_origin(_bare(kind)) not in (Union, UnionType):
        return [kind]
    members = [member for member in get_args(_bare(kind)) if member is not NoneType]
    return _members(members[0]) if len(members) == 1 else members


def _is_labelled(member: Any, label: str) -> bool:
    if any(isinstance(note, Tag) and note.tag == label for note in get_args(member)):
        return True
    kind = _bare(member)
    type_field = getattr(kind, "model_fields", {}).get("type")
    if type_field and label in get_args(type_field.annotation):
        return True
    return getattr(kind, "__name__", "") in label.rstrip("]").replace(" ", "[").split("[")
