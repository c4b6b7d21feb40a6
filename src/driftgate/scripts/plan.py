"""A script as the gate sees it: a suite named by its path, with a case for each block."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from driftgate.compare.metrics import fewer_values
from driftgate.core.diagnostics import Diagnostic, Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.wording import listed
from driftgate.llm.gateway import Metered
from driftgate.results.attempt import AssertResult, Attempt
from driftgate.results.block_run import BlockCall, BlockFailure, BlockRun
from driftgate.results.snapshot import Definition, Snapshot, ToolCall
from driftgate.runner.runtime import PlannedCase, PlannedSuite, Runtime
from driftgate.scripts.blocks import run_block
from driftgate.scripts.measurements import as_metric, as_subcases, summarize
from driftgate.scripts.questions import total_usage
from driftgate.scripts.syntax import Block, read_script

_NAMED_SUBCASES = 10


def is_script(path: Path) -> bool:
    """Say whether a file has blocks. Raises NoVerdict if it mentions `@evaluate` and is broken."""
    return path.suffix.lower() == ".py" and bool(read_script(path))


def plan_script(path: Path) -> PlannedSuite:
    """Make a suite of a script. Raises NoVerdict if it has no block, or two of one name."""
    name, blocks = display_path(path), read_script(path)
    if not blocks:
        raise no_verdict(
            "the script has no block",
            Location(name),
            fix='put `@evaluate("a name")` on a function that takes `ev`',
        )
    lines: dict[str, int] = {}
    for block in blocks:
        if block.name in lines:
            raise no_verdict(
                f"the block at line {lines[block.name]} is also named {block.name!r}",
                block.location,
                fix="rename one: a block's baseline is kept under its name",
            )
        lines[block.name] = block.line
    return PlannedSuite(name, name, tuple(map(plan_block, blocks)))


def plan_block(block: Block, *, in_detail: bool = False) -> PlannedCase:
    """Make a case of a block. With `in_detail`, each try keeps its `BlockRun`."""
    asserts = tuple({"type": "assert", "source": check.source} for check in block.checks)
    definition = Definition(block.path, kind="block", asserts=asserts)

    def execute(runtime: Runtime) -> Attempt:
        started, clock = time.time(), time.monotonic()
        run, log, warnings, faults = run_block(block, runtime)
        attempt = _attempt(block, definition, run, runtime)
        attempt = replace(
            attempt,
            snapshot=replace(attempt.snapshot, model_faults=faults),
            log=log,
            warnings=warnings + attempt.warnings,
            hosts=runtime.session.other_hosts(),
        )
        if not in_detail:
            return attempt
        run = replace(
            run,
            started=started,
            duration_ms=round((time.monotonic() - clock) * 1000),
            calls=tuple(map(_block_call, runtime.session.calls)),
            has_unseen_calls=bool(runtime.session.gaps()),
        )
        return replace(attempt, block=run)

    return PlannedCase(block.key, definition, block.location, execute, has_user_code=True)


def _attempt(block: Block, definition: Definition, run: BlockRun, runtime: Runtime) -> Attempt:
    error = next((failure.diagnostic for failure in run.failures if _is_crash(failure)), None)
    calls = [call for call in runtime.session.calls if not call.judge]
    usage = total_usage(calls)
    tool_calls = tuple(ToolCall(used.tool, used.args) for call in calls for used in call.tool_calls)
    snapshot = Snapshot(
        definition,
        status="failed" if error else "completed",
        tool_calls=runtime.redactor.apply(tool_calls),
        metrics=tuple(map(as_metric, summarize(run.counted_measurements))),
        subcases=as_subcases(
            (each.id, each.status, each.measurements, each.message) for each in run.subcases
        ),
        cost=None if runtime.session.gaps() else usage["cost"],
        latency_ms=usage["latency_ms"],
    )
    notes = fewer_values(runtime.baseline, snapshot) if runtime.baseline and not error else ()
    warnings = tuple(Diagnostic(f"{block.name}: {note}", block.location) for note in notes)
    return Attempt(snapshot, tuple(_assert_results(block, run)), error, warnings=warnings)


def _block_call(call: Metered) -> BlockCall:
    hashes = call.request_hash, call.response_hash
    return BlockCall(call.model, call.replayed, *hashes, call.error_kind, total_usage([call]))


def _is_crash(failure: BlockFailure) -> bool:
    return failure.kind == "error" and failure.subcase is None


def _assert_results(block: Block, run: BlockRun) -> Iterator[AssertResult]:
    """Yield a result for each assert, and one for each line that failed in any subcases."""
    by_line: dict[object, list[BlockFailure]] = {}
    for failure in run.failures:
        if not _is_crash(failure):
            place = failure.kind, failure.check, failure.diagnostic.location
            by_line.setdefault(place, []).append(failure)
    for first, *others in by_line.values():
        yield AssertResult(
            first.check,
            "subcase" if first.kind == "error" else first.kind,
            "error" if first.kind == "error" else "failed",
            _reason(first, others),
            first.diagnostic.location,
        )
    for index, check in enumerate(block.checks):
        if check.kind == "assert" and (status := run.status_of(index)) != "failed":
            reason = check.source if status == "passed" else f"not reached: {check.source}"
            yield AssertResult(index, "assert", status, reason, Location(block.path, check.line))


def _reason(first: BlockFailure, others: list[BlockFailure]) -> str:
    reason = first.diagnostic.message
    if first.subcase is not None:
        reason = f"subcase {first.subcase}: {reason}"
    if first.diagnostic.fix:
        reason += f"\n  fix: {first.diagnostic.fix}"
    if names := [failure.subcase for failure in others if failure.subcase is not None]:
        reason += f"\n  also in {listed(names, _NAMED_SUBCASES)}"
    return reason
