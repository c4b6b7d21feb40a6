"""The core's dataclasses as JSON, for stores and bundles."""

import json
from dataclasses import MISSING, field, fields
from functools import cache
from typing import Any, TypeVar, cast

T = TypeVar("T")


_ADDED = "added after format 1"


def added(default: T, *, compare: bool = True) -> T:
    """Declare a field that is stored only when it differs from `default`.

    Ids are hashes of the JSON, so what was stored before the field existed keeps its id.
    """
    return field(default=default, compare=compare, metadata={_ADDED: True})


@cache
def _layout(kind: Any) -> tuple[tuple[str, object], ...]:
    """List a class's fields, each with the value at which it is left out."""
    return tuple((f.name, f.default if _ADDED in f.metadata else MISSING) for f in fields(kind))


def _fields(value: Any) -> dict[str, Any]:
    held = vars(value)
    return {
        name: given
        for name, omitted in _layout(value.__class__)
        if (given := held[name]) is not omitted and (omitted is MISSING or given != omitted)
    }


_ENCODER = json.JSONEncoder(default=_fields, separators=(",", ":"), check_circular=False)


def encode(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def decode(kind: type[T], data: bytes) -> T:
    """Raises ValueError when the data does not have the shape of `kind`."""
    return cast(T, _adapter(cast(Any, kind)).validate_json(data))


def rebuild(kind: type[T], value: Any) -> T:
    """Like `decode`, for JSON that is already parsed."""
    return cast(T, _adapter(cast(Any, kind)).validate_python(value))
