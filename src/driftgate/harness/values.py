"""What user code returns: awaited if need be, and made into JSON."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import uuid
from collections.abc import Mapping
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from driftgate.harness.capture.relay import open_streams
from driftgate.harness.faults import Misuse

if TYPE_CHECKING:
    import asyncio


@cache
def event_loop() -> asyncio.AbstractEventLoop:
    """Return the worker's one event loop: an async client made at import belongs to its first."""
    import asyncio

    return asyncio.new_event_loop()


def awaited(value: Any) -> Any:
    if not inspect.isawaitable(value):
        return value
    result = event_loop().run_until_complete(value)
    finish_streams()
    return result


def finish_streams() -> None:
    """Read to their end the replies that user code left half read, so that they are metered."""
    for stream in list(open_streams):
        # One of another event loop, or that another thread is reading, is metered as it is.
        with contextlib.suppress(Exception):
            loop = event_loop() if event_loop.cache_info().currsize else None
            if closing := open_streams.pop(stream)(loop):
                event_loop().run_until_complete(closing)


def has_unfinished_tasks() -> bool:
    if not event_loop.cache_info().currsize:
        return False
    import asyncio

    return bool(asyncio.all_tasks(event_loop()))


def json_text(value: object) -> str:
    """Write a value of user code as JSON. Raises Misuse if it has no such form."""
    try:
        return json.dumps(value, default=_simpler, ensure_ascii=False)
    except RecursionError:
        raise Misuse("the value is nested past the limit of 100 levels", "flatten it") from None
    except (TypeError, ValueError) as error:
        raise Misuse(
            f"the value cannot be written as JSON: {error}",
            "use text, numbers, lists, dicts, dataclasses or pydantic models",
        ) from None


def checked_json(value: object, max_bytes: int) -> Any:
    """Make JSON of what a function returned. Raises Misuse if it is too large."""
    text = json_text(value)
    size = len((value if isinstance(value, str) else text).encode(errors="replace"))
    if size > max_bytes:
        raise Misuse(
            f"the output of {size:,} bytes is past the limit of {max_bytes // 10**6} MB",
            "return only what the case checks",
        )
    return json.loads(text)


def as_json(value: object) -> Any:
    return json.loads(json_text(value))


def _simpler(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__fields__") and hasattr(value, "dict"):  # pydantic 1
        return value.dict()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=json_text)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, uuid.UUID, PurePath)):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    # Its `str` may hold a memory address, which would differ from every baseline.
    raise TypeError(f"it holds an object of type {type(value).__name__}")
