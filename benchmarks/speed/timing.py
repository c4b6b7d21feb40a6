"""Times whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Command(NamedTuple):
    words: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str]
    prints: str = ""
    """Proof that it did all of the work."""


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    megabytes: float
    """The peak. Linux counts a child from its parent's size, so this process stays small."""


def run(command: Command) -> Timing:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command.words, cwd=command.folder, env=command.environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        said = output.read(5000).decode(errors="replace")
    if process.returncode or command.prints not in said:
        sys.exit(f"{' '.join(map(str, command.words))}: exit {process.returncode}\n{said}")
    return Timing(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def medians(commands: Mapping[str, Command], rounds: int) -> dict[str, Timing]:
    """The commands take turns, so a busy spell of the machine falls on all of them."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        for name, command in commands.items():
            timings[name].append(run(command))
    return {
        name: Timing(*map(statistics.median, zip(*each, strict=True)))
        for name, each in timings.items()
    }
