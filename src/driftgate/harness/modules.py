"""Imports the user's own modules: always from source, and apart for each folder."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from driftgate.harness.module_state import ModuleState

Compiler = Callable[[bytes, str], CodeType]

_NOT_THE_USERS = (f"{Path(os.__file__).parent}/", f"{Path(__file__).parents[1]}/")


@cache
def is_user_file(file: str | Path) -> bool:
    """Say whether a file is outside the standard library, installed packages and the harness."""
    name = str(file)  # pathlib is too slow for each of an SDK's thousand modules
    return (
        name.startswith("/")
        and not {"site-packages", "dist-packages"}.intersection(name.split("/"))
        and not f"{name}/".startswith(_NOT_THE_USERS)
    )


def compile_plainly(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


class UserModules:
    """Libraries stay imported for the worker's life. The user's modules belong to a folder."""

    def __init__(self) -> None:
        self.state = ModuleState()
        self.watched: set[str] = set()
        """The modules of Python checks, whose failed asserts are explained."""
        self._working_directory = str(Path.cwd())
        self._own_path = list(sys.path)
        self._folder: str | None = None
        self._put_aside: dict[str, tuple[dict[str, ModuleType], list[str]]] = {}
        self._compiler: Compiler = compile_plainly
        self._names: set[str] = set()
        self._imports_under_way = 0
        self._take_over_loading()

    def use_folder(self, folder: str) -> None:
        """Bring back this folder's modules as its last call left them."""
        if folder != self._folder:
            self.start_afresh(folder, compile_plainly)
            self._folder = folder
            modules, sys.path[:] = self._put_aside.pop(folder, ({}, list(sys.path)))
            sys.modules.update(modules)
            self._names = set(modules)
            self.state.remember(self._names)

    def start_afresh(self, folder: str, compiler: Compiler) -> None:
        """Put the user's modules aside, so that each is imported anew from here on."""
        names = [name for name, module in list(sys.modules.items()) if _is_users(module)]
        modules = {name: sys.modules.pop(name) for name in names}
        if self._folder:
            self._put_aside[self._folder] = modules, list(sys.path)
        self._folder = None
        self._compiler = compiler
        self.state.remember(())
        sys.path[:] = [*folder.split("\0"), self._working_directory, *self._own_path]
        importlib.invalidate_caches()

    @contextlib.contextmanager
    def watching_asserts(self) -> Iterator[None]:
        """Compile what is imported meanwhile so that its failed asserts are explained."""
        self._compiler = _compile_watched
        try:
            yield
        finally:
            self._compiler = compile_plainly

    def _take_over_loading(self) -> None:
        from_bytecode, execute = SourceFileLoader.get_code, SourceFileLoader.exec_module

        # Bytecode would litter the checkout, and it misses an edit made within the same second.
        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            if not is_user_file(loader.path):
                return from_bytecode(loader, fullname)
            is_watched = self._folder and fullname in self.watched
            compiler = _compile_watched if is_watched else self._compiler
            return compiler(loader.get_data(loader.path), loader.path)

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            is_kept = self._folder and is_user_file(loader.path)
            with self._importing(module.__name__) if is_kept else contextlib.nullcontext():
                execute(loader, module)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]

    @contextlib.contextmanager
    def _importing(self, name: str) -> Iterator[None]:
        """Keep what an import does to the modules from counting as what a case did."""
        if not self._imports_under_way:
            self.state.has_changed()
        self._names.add(name)
        self._imports_under_way += 1
        try:
            yield
        finally:
            self._imports_under_way -= 1
            if not self._imports_under_way:
                self.state.remember(self._names)


def _compile_watched(source: bytes, path: str) -> CodeType:
    from driftgate.harness.asserts import compile_watched

    return compile_watched(source, path)


def _is_users(module: object) -> bool:
    try:
        names = object.__getattribute__(module, "__dict__")  # does not wake a lazy module
        if file := names.get("__file__"):
            return bool(file.endswith(".py")) and is_user_file(file)
        folders = list(names.get("__path__", ()))  # a namespace package
    except (AttributeError, KeyError, TypeError):
        return False
    return bool(folders) and all(map(is_user_file, folders))
