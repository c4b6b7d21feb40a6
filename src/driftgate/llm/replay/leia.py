"""Turns as JSON in Leia's spelling, which every format of a fixture uses."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, fields
from functools import cache
from typing import Any

from driftgate.core.values import Json
from driftgate.llm.replay.turn import Turn

_LEIA_KEYS = ("Request", "Result", "StreamEvents", "Error")
_FREE_FORM_KEYS = ("args", "value", "schema", "responseformat", "metadata", "body", "extrabody")
# Neither Leia nor format 1 has these, so they are written only when they are set.
_LATER_FIELDS = {
    *("reasoning", "state", "unread", "job", "reasoning_effort", "extra_body"),
    *("headers", "host", "file", "hosted", "hosted_results", "cache_saving"),
}
_INITIALISMS = {"id": "ID", "ms": "MS", "api": "API"}
_ENCODER = json.JSONEncoder(indent=2, ensure_ascii=False)
# By the first word of pydantic's type of error.
_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "tuple": "a list",
    "literal": "one of its known values",
}


def encode_array(turns: Iterable[Turn]) -> Iterator[bytes]:
    """Yield the bytes of a fixture in Leia's format, which is format 1, a turn at a time."""
    yield b"["
    for number, turn in enumerate(turns):
        yield (b",\n" if number else b"\n") + encode_turn(turn)
    yield b"\n]\n"


def encode_turn(turn: Turn) -> bytes:
    """Write one element of the array, indented as it stands in the file."""
    kept = {key: value for key, value in _in_full(turn).items() if value or key in _LEIA_KEYS}
    return b"  " + _ENCODER.encode(kept).encode(errors="replace").replace(b"\n", b"\n  ")


def set_fields(value: Any) -> dict[str, Any]:
    """Give the fields of a dataclass that differ from their defaults, by their keys."""
    held = vars(value)
    return {key: held[name] for name, key, usual in _layout(value.__class__) if held[name] != usual}


def read_as(kind: Any, value: Json, what: str) -> Any:
    """Build a `kind` from its JSON. Raises ValueError, which names the wrong key of `what`."""
    from pydantic import ValidationError

    try:
        return _validator(kind)([folded(value)])[0]
    except ValidationError as invalid:
        error = invalid.errors()[0]
        path = error["loc"][1:]
        where = "".join(f".{_key(at)}" if isinstance(at, str) else f"[{at}]" for at in path)
        expected = _EXPECTED.get(error["type"].partition("_")[0], "an object")
        raise ValueError(f"{what}{where} must be {expected}") from None


def folded(value: Json) -> Json:
    """Put keys in lower case and drop nulls, but for the null that is an unknown cost."""
    if isinstance(value, list):
        return [folded(item) for item in value]
    if isinstance(value, dict):
        return {
            name: item if name in _FREE_FORM_KEYS else folded(item)
            for name, item in zip(map(str.lower, value), value.values(), strict=True)
            if item is not None or name == "cost"
        }
    # A number beyond 64 bits could not be stored, so it is refused as infinity is.
    return math.inf if isinstance(value, int | float) and abs(value) >= 2**63 else value


@cache
def _validator(kind: Any) -> Callable[[Json], Any]:
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(
        alias_generator=lambda name: _key(name).lower(), loc_by_alias=False, allow_inf_nan=False
    )
    return TypeAdapter(list[kind], config=config).validate_python


@cache
def _key(field: str) -> str:
    return "".join(_INITIALISMS.get(word, word.title()) for word in field.split("_"))


@cache
def _layout(kind: Any) -> list[tuple[str, str, object]]:
    return [
        (f.name, _key(f.name), f.default if f.default_factory is MISSING else f.default_factory())
        for f in fields(kind)
    ]


def _in_full(value: Any, field: str = "") -> Json:
    if hasattr(value, "__dataclass_fields__"):
        return {
            key: _in_full(item, name)
            for name, key, _ in _layout(value.__class__)
            if (item := getattr(value, name)) or name not in _LATER_FIELDS
        }
    if isinstance(value, tuple):
        return [_in_full(item) for item in value] or ([] if field == "calls" else None)
    return (value or None) if field == "metadata" else value
