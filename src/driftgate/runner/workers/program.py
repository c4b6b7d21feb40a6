"""Runs a program once, under a worker's limits."""

import os
import selectors
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import IO, cast

from driftgate.core.container import missing_program_advice, refused_advice
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.limits import MAX_OUTPUT_BYTES
from driftgate.runner.workers.process import (
    CHUNK_BYTES,
    CappedLog,
    ProcessGroup,
    WorkerResult,
    ending,
    ends_of,
    time_out,
)

_POLL_S = 0.05


def run_program(
    command: Sequence[str],
    given: bytes,
    variables: Mapping[str, str],
    group: ProcessGroup,
    timeout_s: float,
) -> WorkerResult:
    """Run a command with `given` on its stdin. The value is its stdout, and the log its stderr."""
    started = time.monotonic()
    with tempfile.TemporaryFile() as stdin:  # unlike a pipe, it never waits for a reader
        stdin.write(given)
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
                process_group=group.id,
            )
        except (OSError, ValueError) as error:
            return WorkerResult(error=cannot_start(command[0], error))
    output, log = bytearray(), CappedLog()
    with process:
        in_time = _read(process, output, log, started + timeout_s)
        latency_ms = round((time.monotonic() - started) * 1000)
        group.kill()
        process.kill()
    if not in_time:
        return WorkerResult(None, time_out(timeout_s), log.text(), True, latency_ms)
    try:
        value = _output_of(command[0], process.returncode, output, log.text())
    except _Failed as failure:
        return WorkerResult(None, failure.args[0], log.text(), False, latency_ms, "exit")
    return WorkerResult(value, None, log.text(), False, latency_ms)


class _Failed(Exception):
    """Holds the diagnostic of a program that gave no output to check."""


def _read(
    process: subprocess.Popen[bytes], output: bytearray, log: CappedLog, deadline: float
) -> bool:
    """Read until the program ends or its output passes the cap. False if time ran out first."""
    with selectors.PollSelector() as selector:
        selector.register(cast(IO[bytes], process.stdout), selectors.EVENT_READ, output.extend)
        selector.register(cast(IO[bytes], process.stderr), selectors.EVENT_READ, log.add)
        while selector.get_map():
            if time.monotonic() >= deadline:
                return False
            exited = process.poll() is not None
            for key, _ in selector.select(0 if exited else _POLL_S):
                if chunk := os.read(key.fd, CHUNK_BYTES):
                    key.data(chunk)
                else:
                    selector.unregister(key.fileobj)
            if exited or len(output) > MAX_OUTPUT_BYTES:  # its children may still hold the pipes
                return True
    try:
        process.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        return False
    return True


def _output_of(program: str, code: int, output: bytearray, stderr: str) -> str:
    if len(output) > MAX_OUTPUT_BYTES:
        message = f"the output of {program} is past the limit of {MAX_OUTPUT_BYTES // 10**6} MB"
        raise _Failed(Diagnostic(message, fix="print only what the case checks"))
    if code != 0:
        said = ends_of(stderr)
        if "ECONNREFUSED" in stderr or "onnection refused" in stderr:
            said += refused_advice("localhost")
        raise _Failed(Diagnostic(f"{program} {ending(code)}" + (f": {said}" if said else "")))
    try:
        return output.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        message = f"the output of {program} is not UTF-8"
        raise _Failed(Diagnostic(message, fix="print it as UTF-8")) from None


def cannot_start(program: str, error: OSError | ValueError) -> Diagnostic:
    fix = "name a program on the PATH, or an executable file by its path from the working directory"
    reason = getattr(error, "strerror", None) or error
    advice = missing_program_advice() if isinstance(error, FileNotFoundError) else ""
    return Diagnostic(f"cannot start {program}: {reason}{advice}", fix=fix)
