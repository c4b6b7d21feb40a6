"""Notices when a case leaves data behind in the user's modules, where the next would find it.

The user's own data is whatever their modules reach through containers, functions and objects of
their own classes. Any change to it counts. A library's object, such as a client, changes all the
time, so it counts only when it has come to hold the text of the case, as a chat session does.
"""

from __future__ import annotations

import contextlib
import gc
import json
import operator
import os
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from types import (
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

_SCALARS = (str, bytes, int, float, type(None))
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, SimpleNamespace, CellType, MethodType)
# These keep no conversation, and lead to everything else in the process.
_PLUMBING = {"asyncio", "_asyncio", "anyio", "logging", "threading", "opentelemetry", "botocore"}
_TRANSPORTS = {"httpx", "httpx2", "httpcore", "httpcore2", "urllib3", "aiohttp"}
_SHORTEST_TEXT = 4
_LONGEST_TEXT = 200
# To look through more objects than this takes longer than to fork a new worker.
_MOST_OBJECTS_IN_A_FORK = 30_000


class _Contents(NamedTuple):
    variables: dict[tuple[str, str], object]
    """By module and name, without those that are None."""
    own: list[object]
    sizes: list[int]
    of_libraries: list[object]


class ModuleState:
    """Compares the user's modules with how their imports left them."""

    def __init__(self) -> None:
        self.is_fork = False
        self._has_changed = False
        self._modules: frozenset[str] = frozenset()
        self._before = _Contents({}, [], [], [])
        self._library_texts: dict[int, Any] = {}
        self._texts: list[str] = []
        self._environment: set[str] = set()

    def remember(self, modules: Iterable[str]) -> None:
        """Take these modules, as they are now, for what every case starts from."""
        self._modules, self._environment = frozenset(modules), set(os.environ.values())
        if not self._has_changed:
            with self._assuming_a_change_on_error():
                self._before = _read(_variables(self._modules), self._modules)
                self._library_texts = _texts_within(self._before.of_libraries)

    def look_for(self, inputs: Any) -> None:
        """Take the texts in a case's inputs as the sign of its history."""
        texts = {text[:_LONGEST_TEXT] for text in _texts_in(inputs) if len(text) >= _SHORTEST_TEXT}
        self._texts = [*texts, *{json.dumps(text)[1:-1] for text in texts} - texts]

    def has_changed(self) -> bool:
        """Say whether the next case needs a new worker."""
        size = len(self._before.own) + len(self._library_texts)
        self._has_changed |= self.is_fork and size > _MOST_OBJECTS_IN_A_FORK
        with self._assuming_a_change_on_error():
            self._has_changed = self._has_changed or self._differs()
        return self._has_changed

    @contextlib.contextmanager
    def _assuming_a_change_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # a thread changed what was being read, or a class is of an odd kind
            self._has_changed = True

    def _differs(self) -> bool:
        before, variables = self._before, _variables(self._modules)
        now = _read({name: variables.get(name) for name in before.variables}, self._modules)
        if now.sizes != before.sizes or any(map(operator.is_not, now.own, before.own)):
            return True
        # An object where there was None is a client or an index that was made on first use.
        added = [variables[name] for name in variables.keys() - before.variables.keys()]
        if any(issubclass(type(value), (*_SCALARS, *_CONTAINERS)) for value in added):
            return True
        if added:
            self._before = _read(variables, self._modules)
        if not self._texts:
            return False
        earlier = self._library_texts
        self._library_texts = _texts_within([*now.of_libraries, *added])
        new = (text for key, text in self._library_texts.items() if key not in earlier)
        set_since = set(os.environ.values()) - self._environment
        return any(map(self._is_of_the_case, (*new, *set_since)))

    def _is_of_the_case(self, text: str | bytes) -> bool:
        text = text if isinstance(text, str) else text.decode(errors="replace")
        return any(each in text for each in self._texts)


def _variables(modules: Collection[str]) -> dict[tuple[str, str], object]:
    return {
        (module, name): value
        for module in modules
        for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items())
        if value is not None and not name.startswith("__")
    }


def _read(variables: dict[tuple[str, str], object], modules: Collection[str]) -> _Contents:
    own, sizes, of_libraries = list(variables.values()), [], []
    seen: set[int] = set()
    for position, value in enumerate(own):  # it grows meanwhile
        if issubclass(type(value), _SCALARS):
            continue
        if not _is_own(value, modules):
            of_libraries.append(value)
            own[position] = None
        elif id(value) not in seen:
            seen.add(id(value))
            parts = _parts(value)
            sizes.append(len(parts))
            own += parts
    return _Contents(variables, own, sizes, of_libraries)


def _is_own(value: Any, modules: Collection[str]) -> bool:
    kind = type(value)
    defined = value if kind is FunctionType or issubclass(kind, type) else kind
    return issubclass(kind, _CONTAINERS) or getattr(defined, "__module__", None) in modules


def _parts(value: Any) -> list[Any]:
    """List what an object holds, without running any of its code."""
    kind = type(value)
    if kind is dict:
        return [*value, *value.values()]
    if kind is FunctionType:
        return [value.__defaults__, value.__kwdefaults__, value.__closure__, value.__dict__]
    if issubclass(kind, type):
        return [part for name, part in list(vars(value).items()) if not name.startswith("__")]
    if kind.__dictoffset__:
        with contextlib.suppress(Exception):  # Python makes it on demand, which would be a change
            object.__getattribute__(value, "__dict__")
    return gc.get_referents(value)


def _texts_within(roots: list[Any]) -> dict[int, Any]:
    """Find the texts that these objects lead to, by their ids."""
    objects, texts, seen = [*roots], {}, set()
    for value in objects:  # it grows meanwhile
        kind: Any = type(value)
        if kind is str or kind is bytes:
            texts[id(value)] = value
        elif _may_keep_history(kind) and id(value) not in seen:
            seen.add(id(value))
            objects += _rows_in_memory(value) if _is_database(kind) else _parts(value)
    return texts


@cache
def _may_keep_history(kind: type) -> bool:
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    is_code = issubclass(kind, (type, ModuleType, CodeType, FrameType))
    return not (is_code or issubclass(kind, _SCALARS) or packages & (_PLUMBING | _TRANSPORTS))


def _is_database(kind: type) -> bool:
    return kind.__name__ == "Connection" and kind.__module__ == "sqlite3"


def _rows_in_memory(connection: Any) -> list[str]:
    """List the rows of an in-memory SQLite database, where SDKs keep their sessions."""
    with contextlib.suppress(Exception):  # it is closed, or belongs to another thread
        if not connection.execute("PRAGMA database_list").fetchall()[0][2]:
            return [sys.intern(row.replace("''", "'")) for row in connection.iterdump()]
    return []


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, part in value.items():
            yield from () if key == "role" else _texts_in(part)
    elif isinstance(value, list):
        for part in value:
            yield from _texts_in(part)
