"""What is measured, in groups that can each be run alone."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.bench import DRIFTGATE, ROOT, Bench
from benchmarks.speed.timing import Command, Timing, peak_pss_mb, run

MODEL_ALONE_S = 6.4  # 32 waves of 200 ms
PUSHES = 200

Measure = Callable[[Mapping[str, Command]], list[Timing]]
"""Times commands in turns, and gives their medians in order."""


class Row(NamedTuple):
    measure: str
    target: str
    result: str
    met: bool


def llm(bench: Bench, measure: Measure) -> Iterator[Row]:
    one, thousand = bench.project("one", 1), bench.project("thousand", 1000)
    many, slow = "1,000 cases, `--parallel 16`", "1,000 cases, 200 ms stub, `--parallel 32`"
    single, its_peer, ours, peer, waiting, _, _ = measure(
        {
            "1 case": bench.gate(one, 1),
            "Peer: 1 case": bench.peer(1, 1),
            many: bench.gate(thousand, 16),
            f"Peer: {many}": bench.peer(1000, 16),
            slow: bench.gate(thousand, 32, delay_ms=200),
            f"Peer: {slow}": bench.peer(1000, 32, delay_ms=200),
            "1,000 cases, `--out`": bench.gate(thousand, 16, "--out", str(bench.home / "out")),
        }
    )
    yield _faster("`llm://`, 1 case", single, its_peer, 2.5)
    yield _faster(f"`llm://`, {many}", ours, peer, 1.2)
    over = waiting.wall_s / MODEL_ALONE_S - 1
    yield Row(
        f"{slow}: over the model's {MODEL_ALONE_S} s", "at most 15%", f"{over:.1%}", over <= 0.15
    )
    yield _under("Memory for 1,000 cases", ours.megabytes, 100)


def scale(bench: Bench, measure: Measure) -> Iterator[Row]:
    fresh = bench.gate(bench.project("fresh", 1000), 16)
    aged = bench.project("aged", 1000, aged=True)
    thousand, old, large, helps, bare = measure(
        {
            "1,000 cases, fresh store": fresh,
            "1,000 cases, aged store": bench.gate(aged, 16),
            "10,000 cases, `--parallel 16`": bench.gate(bench.project("large", 10_000), 16),
            "`driftgate --help`": Command([DRIFTGATE, "--help"], aged, fresh.environment),
            "`python -c pass`": Command([sys.executable, "-c", "pass"], aged, fresh.environment),
        }
    )
    yield _slower("10,000 cases against 1,000", large, thousand, 11)
    yield _slower("Aged store against a fresh one", old, thousand, 1.3)
    yield _slower("`driftgate --help` against `python -c pass`", helps, bare, 6)
    yield _under("Memory for 10,000 cases", large.megabytes, 400)
    yield _under("The aged store's file", _megabytes(aged / ".driftgate/driftgate.db"), 50)


def async_agent(bench: Bench, measure: Measure) -> Iterator[Row]:
    command, row = _beside_the_peer(bench, measure, "async", most=1)
    yield row
    yield _under("The async agent's memory, over all processes (PSS)", peak_pss_mb(command), 600)


def sync_agent(bench: Bench, measure: Measure) -> Iterator[Row]:
    yield _beside_the_peer(bench, measure, "sync", most=1.25)[1]


def turns(bench: Bench, measure: Measure) -> Iterator[Row]:
    """Both suites send the same number of distinct messages."""

    def record(cases: int, count: int) -> tuple[Command, Command, Path]:
        folder = bench.project(f"turns-{count}", cases, agent="tool_agent", blessed=False)
        out, variables = (
            bench.home / f"bundle-{count}",
            {**bench.environment(), "TURNS": str(count)},
        )
        words: list[str | Path] = [DRIFTGATE, "run", "--record", "calls.json", "--out", out]
        again: list[str | Path] = [DRIFTGATE, "reproduce", out]
        return Command(words, folder, variables), Command(again, folder, variables), out

    recording, reproducing, short = record(50, 30)
    longer, _, long = record(5, 300)
    measure({"50 cases of 30 turns, recorded": recording, "The same, reproduced": reproducing})
    run(longer)
    yield _under("The bundle of 50 cases of 30 turns", _megabytes(short), 15)
    yield _under("Memory to record them (PSS)", peak_pss_mb(recording), 300)
    yield _under("Memory to reproduce them (PSS)", peak_pss_mb(reproducing), 300)
    times = (_megabytes(long) / 5) / (_megabytes(short) / 50)
    measured = "A case's share of the bundle at 300 turns: times that at 30"
    yield Row(measured, "at most 11", f"{times:.1f}", times <= 11)


def reuse(bench: Bench, measure: Measure) -> Iterator[Row]:
    folder = bench.project("reuse", 500, agent="async_agent")
    run(bench.gate(folder, 32, delay_ms=200))
    reusing = bench.gate(folder, 4, "--reuse", delay_ms=200)._replace(prints="500 reused")
    name = "500 cases, 200 ms stub, `--parallel 4`"
    ours, peer = measure({f"{name}, `--reuse`": reusing, f"Peer: {name}": bench.peer(500, 4, 200)})
    yield _faster("A change that touches no request", ours, peer, 8)


def pushes(bench: Bench, _: Measure) -> Iterator[Row]:
    words = [sys.executable, "-m", "benchmarks.speed.pushes", str(bench.home), str(PUSHES)]
    size = int(subprocess.check_output(words, cwd=ROOT, env=bench.environment()))
    yield _under(f"The store after {PUSHES} pushes of a new prompt, 500 cases", size / 1e6, 50)


GROUPS = {
    "llm": llm,
    "scale": scale,
    "async": async_agent,
    "sync": sync_agent,
    "turns": turns,
    "reuse": reuse,
    "pushes": pushes,
}


def _beside_the_peer(bench: Bench, measure: Measure, kind: str, most: float) -> tuple[Command, Row]:
    agent, name = f"{kind}_agent", f"500 cases of the {kind} agent, 200 ms stub, `--parallel 32`"
    command = bench.gate(bench.project(kind, 500, agent=agent), 32, delay_ms=200)
    ours, peer = measure({name: command, f"Peer: {name}": bench.peer(500, 32, 200, agent)})
    return command, _slower(f"The {kind} agent against the peer", ours, peer, most)


def _ratio(slower: Timing, faster: Timing) -> tuple[float, str]:
    wall, cpu = slower.wall_s / faster.wall_s, slower.cpu_s / faster.cpu_s
    return wall, f"{wall:.2f} (CPU {cpu:.2f})"


def _faster(what: str, ours: Timing, peer: Timing, least: float) -> Row:
    times, shown = _ratio(peer, ours)
    return Row(f"{what}: times as fast as the peer", f"at least {least}", shown, times >= least)


def _slower(what: str, slower: Timing, faster: Timing, most: float) -> Row:
    times, shown = _ratio(slower, faster)
    return Row(f"{what}: times as long", f"at most {most}", shown, times <= most)


def _under(what: str, megabytes: float, limit: int) -> Row:
    return Row(what, f"under {limit} MB", f"{megabytes:.1f} MB", megabytes < limit)


def _megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 1e6
