"""Runs one block: the script's top level, then the block's body, all in fresh state."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType

from driftgate.harness.asserts import compile_watched
from driftgate.harness.blocks.api import Harness, Registration, registrations, returned_failure
from driftgate.harness.blocks.journal import Journal
from driftgate.harness.blocks.work import BlockWork
from driftgate.harness.blocks.work_hooks import note_kept_coroutines, work_watched
from driftgate.harness.channel import Channel
from driftgate.harness.faults import Misuse
from driftgate.harness.messages import CountCalls, Outcome, RunBlock
from driftgate.harness.modules import UserModules, compile_plainly
from driftgate.harness.values import awaited, has_unfinished_tasks

_MODULE_NAME = "__driftgate_script__"


def run_block(job: RunBlock, modules: UserModules, channel: Channel) -> Outcome:
    """Run the block that a job names, and return its journal as the job's outcome."""
    path = Path(job.path)

    has_coroutines = b"async" in path.read_bytes()

    def compile_source(source: bytes, name: str) -> CodeType:
        nonlocal has_coroutines
        has_coroutines |= b"async" in source
        # The application under test runs as it is written.
        beside_script = Path(name).is_relative_to(path.parent)
        return (compile_watched if beside_script else compile_plainly)(source, name)

    modules.start_afresh(str(path.parent), compile_source)
    journal = Journal(lambda: channel.ask(CountCalls()))
    work = BlockWork(journal, str(path), job.grace_s)
    threads = set(threading.enumerate())
    with _variables_restored(), work_watched(work):
        block = _load(path, job.names)[job.position]
        harness = Harness(journal, channel, path.parent, job.max_bytes)
        try:
            _call(block.function, harness)
            _refuse_hidden_blocks(path, job.names)
            work.wait()
        except BaseException as error:
            journal.add_uncaught(error)
        work.note_unread_failures()
        journal.note_early_budget()
        if has_coroutines:
            note_kept_coroutines(work)
    held = [[line, column] for name, line, column in journal.asserts.held if name == str(path)]
    value = {
        "metrics": journal.metrics,
        "subcases": journal.subcases,
        "failures": journal.failures,
        "unfinished": journal.unfinished,
        "skips": journal.skips_of_the_rest(),
        "warnings": journal.warnings,
        "checks": journal.checks,
        "corpora": journal.corpora,
        "held": held,
    }
    # Whatever still runs would go on into the next block.
    quiet = set(threading.enumerate()) <= threads and not has_unfinished_tasks()
    return Outcome(value, reusable=quiet)


def _load(path: Path, names: list[str]) -> list[Registration]:
    registrations.clear()
    script = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    script.__file__ = str(path)
    exec(compile_watched(path.read_bytes(), str(path)), vars(script))
    return _refuse_hidden_blocks(path, names)


def _refuse_hidden_blocks(path: Path, names: list[str]) -> list[Registration]:
    """Return the script's blocks, and raise if they are not those that its syntax tree showed."""
    own = [each for each in registrations if each.path == str(path)]
    for each in registrations:
        # A script beside this one, imported for its helpers, is found and run by itself.
        found = each.at_top_level and Path(each.path).is_relative_to(path.parent)
        if not found or (each in own and each.name not in names):
            raise Misuse(
                f"the block {each.name!r}, made at {os.path.relpath(each.path)}:{each.line}, "
                "would never run",
                'write each block at the top level of a script, under `@evaluate("its name")`; '
                "keep shared code in a module without blocks",
            )
    if [each.name for each in own] != names:
        raise Misuse(
            f"the script shows {len(names)} block(s), but running it made {len(own)}",
            "use the `evaluate` of `from driftgate import evaluate`, and only as a decorator",
        )
    return own


def _call(function: Callable[[Harness], object], harness: Harness) -> None:
    result = awaited(function(harness))
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise Misuse("the block has a `yield`, so its body did not run", "remove the `yield`")
    if failure := returned_failure(result):
        raise Misuse(f"the block returned {failure}, which fails nothing", "use `assert`")


@contextlib.contextmanager
def _variables_restored() -> Iterator[None]:
    variables = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(variables)
