"""Acts on imports: patches a library once it is loaded, and tells when user code is loading."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from driftgate.harness import messages
from driftgate.harness.capture.link import gateway
from driftgate.harness.modules import is_user_file

Hook = Callable[[Any], None]


def hook_from(module: str) -> Hook:
    """Give the `install` of one of our modules, which is imported only when it is needed."""

    def hook(library: Any) -> None:
        importlib.import_module(module).install(library)
        gateway.ask(messages.Hooked())

    return hook


def after_import(hooks: Mapping[str, Hook]) -> None:
    """Call each hook with its module, now if that is loaded and else right after its import."""
    sys.meta_path.insert(0, _Finder(hooks))
    for name in hooks.keys() & sys.modules.keys():
        hooks[name](sys.modules[name])


class _Finder:
    def __init__(self, hooks: Mapping[str, Hook]) -> None:
        self._hooks = hooks
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._hooks or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and spec.loader and spec.origin and not target:
            spec.loader = _HookingLoader(spec.loader, self._hooks[name])  # type: ignore[assignment]
        return spec


class _HookingLoader:
    def __init__(self, loader: Any, hook: Hook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        # A user's own module of that name has nothing to hook. Its connections are still seen.
        with contextlib.suppress(AttributeError):
            self._hook(module)


class _Importing:
    """Tells the gateway when the first import begins and the last one ends."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, step: int) -> None:
        with self._lock:
            before, self._depth = self._depth, self._depth + step
            if not (before and self._depth):
                gateway.ask(messages.Importing(bool(self._depth)))


importing = _Importing()
"""Calls that are made within it belong to no case."""


def announce_user_imports() -> None:
    execute = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        with importing() if is_user_file(loader.path) else contextlib.nullcontext():
            execute(loader, module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]
