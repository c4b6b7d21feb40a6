"""Runs one block in a worker and reads what came back."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.limits import MAX_FILE_BYTES, MAX_NESTING
from driftgate.core.values import Json, nests_too_deep
from driftgate.harness.messages import RunBlock
from driftgate.results.block_run import BlockFailure, BlockRun, Measurement, SubcaseRun
from driftgate.runner.model_calls import check_faults, model_faults, never_answered
from driftgate.runner.runtime import Runtime
from driftgate.runner.workers.process import user_location
from driftgate.scripts.model_faults import add_model_faults
from driftgate.scripts.questions import Answerer
from driftgate.scripts.syntax import Block

_SHOWN_CHARACTERS = 400
_MAX_WARNINGS = 20
_GRACE_S = 5.0
"""How long a block's threads and tasks may go on after it."""


class Ran(NamedTuple):
    """What came back from a block, with secrets redacted."""

    run: BlockRun
    log: str
    warnings: tuple[Diagnostic, ...] = ()
    model_faults: tuple[str, ...] = ()


def run_block(block: Block, runtime: Runtime) -> Ran:
    """Run a block once in a worker. Whatever goes wrong in it is among the failures."""
    session, redactor, timeout_s = runtime.session, runtime.redactor, runtime.timeout_s
    path = os.path.abspath(block.path)  # noqa: PTH100 - drops `..` and keeps links
    grace_s = min(_GRACE_S, timeout_s / 10)
    job = RunBlock(path, list(block.names_in_file), block.position, MAX_FILE_BYTES, grace_s)
    answerer = Answerer(session, time.monotonic() + timeout_s)
    called = runtime.workers.run(job, session=session, timeout_s=timeout_s, answerer=answerer)
    log = redactor.text(called.log)
    here = block.location
    error = called.error
    if nests_too_deep(called.value):
        error = Diagnostic(f"a metric nests past the limit of {MAX_NESTING} levels")
    if error:
        error = redactor.apply(replace(error, location=error.location or here))
        return Ran(BlockRun((BlockFailure("error", error),)), log)
    if not session.findings:  # a call that a fixture lacks is reported as that
        add_model_faults(called.value, list(session.calls), answerer.raised, block.name)
    journal = redactor.apply(called.value)
    failures = [_failure(entry, block) for entry in journal["failures"]]
    numbered = enumerate(session.calls)
    calls = [call for at, call in numbered if not (call.judge or at in answerer.raised)]
    if refused := never_answered(calls):
        failures.append(BlockFailure("error", redactor.apply(replace(refused, location=here))))
    faults = [] if refused else model_faults(calls)
    for result in redactor.apply([*check_faults(faults, runtime.baseline)]):
        failures.append(BlockFailure("model_calls", Diagnostic(result.reason, here)))
    subcases = tuple(_subcase(entry, here) for entry in journal["subcases"])
    if not failures and (gap := _nothing_checked(journal, block, subcases)):
        failures.append(BlockFailure("error", gap))
    warnings = [_diagnostic(entry, here) for entry in journal["warnings"]]
    if not failures:
        warnings += _unchecked(journal, block)
    held = set(map(tuple, journal["held"]))
    run = BlockRun(
        tuple(failures),
        subcases,
        tuple(Measurement(**metric) for metric in journal["metrics"]),
        tuple(at for at, check in enumerate(block.checks) if (check.line, check.column) in held),
    )
    return Ran(
        run, log, tuple(dict.fromkeys(warnings))[:_MAX_WARNINGS], tuple(one.kind for one in faults)
    )


def _failure(entry: Json, block: Block) -> BlockFailure:
    diagnostic = _diagnostic(entry, block.location)
    where = diagnostic.location or block.location
    checks = (
        position
        for position, check in enumerate(block.checks)
        if (check.kind, block.path) == (entry["kind"], where.path)
        and check.line <= (where.line or 0) <= check.end_line
        and check.column == entry.get("column", check.column)
    )
    return BlockFailure(entry["kind"], diagnostic, entry.get("subcase"), next(checks, None))


def _diagnostic(entry: Json, here: Location) -> Diagnostic:
    operands = entry.get("values", ())
    start = _first_difference([shown for _, shown in operands])
    excerpts = {source: _excerpt(shown, start) for source, shown in operands}
    for source, shown in entry.get("parts", ()):
        excerpts.setdefault(source, _excerpt(shown, 0))
    values = [f"\n  {source} = {shown}" for source, shown in excerpts.items() if source != shown]
    message = _excerpt(entry["message"], 0, 5 * _SHOWN_CHARACTERS) + "".join(values)
    return Diagnostic(message, user_location(entry["path"], entry["line"]) or here, entry["fix"])


def _first_difference(texts: list[str]) -> int:
    pairs = zip(*texts, strict=False) if len(texts) == 2 else ()
    return next((index for index, (left, right) in enumerate(pairs) if left != right), 0)


def _excerpt(text: str, around: int, length: int = _SHOWN_CHARACTERS) -> str:
    if len(text) <= length:
        return text
    start = max(0, around - length // 4)
    before, after = "…" * (start > 0), "…" * (start + length < len(text))
    return before + text[start : start + length] + after


def _subcase(entry: Json, here: Location) -> SubcaseRun:
    status: Literal["passed", "failed", "skipped"]
    if "failure" in entry:
        status, diagnostic = "failed", _diagnostic(entry["failure"], here)
    elif not entry.get("finished"):
        fix = "write `with ev.case(id):`, and await `ev.case(id, fn)` when `fn` is async"
        message = f"subcase {entry['id']!r} did not run to its end"
        status, diagnostic = "failed", Diagnostic(message, here, fix)
    elif "skipped" in entry:
        status, diagnostic = "skipped", Diagnostic(entry["skipped"])
    else:
        status, diagnostic = "passed", None
    measurements = tuple(Measurement(**metric) for metric in entry["metrics"])
    duration_ms = round(entry.get("seconds", 0) * 1000)
    return SubcaseRun(entry["id"], status, entry["started"], duration_ms, measurements, diagnostic)


def _unchecked(journal: Json, block: Block) -> Iterator[Diagnostic]:
    """Warn of what a block that passed did not get to."""
    for skip in (_diagnostic(entry, block.location) for entry in journal["skips"]):
        yield replace(skip, message=f"the rest of the block was skipped: {skip.message}")
    if not journal["checks"] and any(check.source != "assert False" for check in block.checks):
        yield Diagnostic(f"{block.name} passed without reaching any check", block.location)


def _nothing_checked(
    journal: Json, block: Block, subcases: tuple[SubcaseRun, ...]
) -> Diagnostic | None:
    """Say why a block that did not fail has not passed either, if that is so."""
    if unfinished := [each for each in subcases if each.status == "failed"]:
        return unfinished[0].diagnostic
    if journal["unfinished"]:
        return _diagnostic(journal["unfinished"][0], block.location)
    if any(each.status == "passed" for each in subcases):
        return None
    corpora = journal["corpora"]
    if subcases:
        cause = f"every subcase was skipped ({subcases[0].id}: {subcases[0].diagnostic})"
    elif journal["skips"]:
        cause = f"the block was skipped ({journal['skips'][0]['message']})"
    elif corpora and not any(corpora.values()):
        cause = f"{', '.join(corpora)} has no rows"
    elif block.has_subcases and not journal["held"] and not journal["metrics"]:
        cause = "no subcase ran"
    else:
        return None
    fix = "give the block at least one subcase that runs, or remove the block"
    return Diagnostic(f"nothing was checked: {cause}", block.location, fix)
