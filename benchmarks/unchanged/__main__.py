"""How often `unchanged` is red on harmless differences and on errors, through the real command.

python -m benchmarks.unchanged FOLDER [--half even|odd|both] [--runs N] [TABLE ...]

FOLDER holds clones of sierra-research/tau-bench, dataminr-ai/BUMP and marzenakrp/demetr.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.unchanged import data
from benchmarks.unchanged.data import PATTERNS
from benchmarks.unchanged.gate import Gate, scratch_gate
from benchmarks.unchanged.suite import STRAY, red_runs
from driftgate.compare.unchanged import changes
from driftgate.results.snapshot import Definition, NodeRun, Snapshot
from tests.support.model_server import ModelServer, Reply

SHARES = (0, 0.02, 0.06, 0.1, 0.14)
REPEATED = {
    "replies": "Order {0} of $1,{0}.50 will not ship before March 3rd at 3 pm, Ms Lee. ",
    "a table": "| Item {0} | {0} | $1{0} |\n",
    "one clause": "item {0} not unpaid ",
    "number words": "one hundred and ",
    "digits": "1",
    "a dotted word": "a.1-",
    "a URL's start": "www.",
    "spaces": " \n",
}
FIVE_SENTENCES = (
    "Your {0} to Denver has been {1}. The refund goes to the {2} on file. "
    "It usually takes about a week to {3}. We have sent a {4} to your email address. "
    "Let me know if I can {5} with anything else."
)


def rows(count: int) -> list[dict]:
    return [{"id": str(row), "inputs": {"row": row}} for row in range(count)]


def share(red: int, total: int) -> str:
    return f"{red} of {total} ({red / (total or 1):.1%})"


def red_texts(gate: Gate, pairs: list[data.Pair], agent: str = "say", **keys: object) -> int:
    gate.set_up(agent, rows(len(pairs)), **keys)
    gate.write("texts.json", json.dumps([pair.old for pair in pairs]))
    gate.bless()
    gate.write("texts.json", json.dumps([pair.new for pair in pairs]))
    return len(gate.red_cases())


def in_half(pairs: list[data.Pair], half: str) -> list[data.Pair]:
    return [pair for pair in pairs if half in ("both", ("even", "odd")[pair.group % 2])]


def print_texts(gate: Gate, args: argparse.Namespace) -> None:
    sets = {
        "GPT-4o's rewordings": data.airline_rewordings(args.folder),
        "DEMETR's rewordings": data.demetr(args.folder, None),
        "A changed number": data.demetr(args.folder, "critical_id10_numbers_replaced"),
        "A negation": data.demetr(args.folder, "critical_id8_negation"),
        "An antonym": data.demetr(args.folder, "critical_id7_antonym"),
        "BUMP's errors": data.bump(args.folder),
    }
    print("| New output | `facts` | With `meaning` |\n|---|---:|---:|")
    for name, pairs in sets.items():
        pairs = in_half(pairs, args.half)
        red = (red_texts(gate, pairs, unchanged=keys) for keys in (["facts"], ["facts", "meaning"]))
        print(f"| {name} | {' | '.join(share(each, len(pairs)) for each in red)} |", flush=True)


def print_conversations(gate: Gate, args: argparse.Namespace) -> None:
    user = {"function": "agents:next_message", "max_turns": 40}
    print("| Whole conversation | `facts` | With `meaning` |\n|---|---:|---:|")
    for name, solved in ("Solved", True), ("Failed", False):
        pairs = [
            data.Pair(old.task, old.replies, new.replies)
            for old, new in data.against_solved(args.folder)
            if new.solved == solved
        ]
        pairs = in_half(pairs, args.half)
        checks = ["facts"], ["facts", "meaning"]
        red = (red_texts(gate, pairs, "converse", unchanged=keys, user=user) for keys in checks)
        print(f"| {name} | {' | '.join(share(each, len(pairs)) for each in red)} |", flush=True)


@contextmanager
def acting(gate: Gate, calls_of: Callable[[int], list[data.Call]]) -> Iterator[None]:
    """Serve a model that makes these calls for a row. Its text tells the agent their results."""

    def answer(body: dict) -> Reply | str:
        if len(body["messages"]) > 1:
            return "Done."
        calls = calls_of(int(body["messages"][0]["content"]))
        return Reply(json.dumps([call.result for call in calls]), [call[:2] for call in calls])

    with ModelServer(answer) as server:
        gate.env |= server.env
        yield


def print_actions(gate: Gate, args: argparse.Namespace) -> None:
    pairs = data.against_solved(args.folder)
    print("| `unchanged` | Solved, yet red | Failed, and red |\n|---|---:|---:|")
    for check in "actions", "tools", "tool_args":
        gate.set_up("act", rows(len(pairs)), unchanged=[check], actions=PATTERNS)
        with acting(gate, lambda row: pairs[row][0].calls):
            gate.bless()
        with acting(gate, lambda row: pairs[row][1].calls):
            red = gate.red_cases()
        solved = {row for row, (_, new) in enumerate(pairs) if new.solved}
        cells = (
            share(len(red & solved), len(solved)),
            share(len(red - solved), len(pairs) - len(solved)),
        )
        print(f"| `{check}` | {' | '.join(cells)} |", flush=True)


def print_suite(gate: Gate, args: argparse.Namespace) -> None:
    """Each run has a fresh baseline. A task that acts otherwise also cancels a reservation."""
    tasks, dice = data.airline_tasks(args.folder), random.Random(args.seed)
    broken: list[int] = []
    red = dict.fromkeys(args.shares, 0)
    with acting(gate, lambda row: dice.choice(tasks[row]).calls + [STRAY] * (row in broken)):
        for _ in range(args.runs):
            gate.set_up("act", rows(len(tasks)), unchanged=["actions"], actions=PATTERNS, samples=3)
            broken.clear()
            gate.bless()
            for part in red:
                broken[:] = dice.sample(sorted(tasks), round(part * len(tasks)))
                red[part] += gate.judge()["verdict"] == "fail"
    simulated = red_runs(tasks, args.shares, args.simulated, dice)
    print("| Tasks that act otherwise | Red runs of the command | Simulated |\n|---|---:|---:|")
    for part, count in red.items():
        print(
            f"| {part:.0%} | {share(count, args.runs)} | {share(simulated[part], args.simulated)} |"
        )


def seconds(old: str, new: str, *checks: str) -> float:
    before, after = (
        Snapshot(Definition("s.yaml", unchanged=checks), nodes=(NodeRun("a", "completed", (x,)),))
        for x in (old, new)
    )
    start = time.process_time()
    changes(before, after)
    return time.process_time() - start


def print_times(_gate: Gate, _args: argparse.Namespace) -> None:
    old = FIVE_SENTENCES.format("flight", "cancelled", "card", "arrive", "receipt", "help")
    new = FIVE_SENTENCES.format("trip", "called off", "account", "show up", "note", "assist")
    print(f"Loading the model: {seconds('It is warm.', 'It is hot.', 'meaning'):.2f} s")
    print(f"`meaning` on five changed sentences: {seconds(old, new, 'meaning'):.2f} s")
    print("| Text | `facts`, 100 kB | 1 MB |\n|---|---:|---:|")
    for name, piece in REPEATED.items():
        cells = []
        for size in 100_000, 1_000_000:
            old, new = (
                "".join(piece.format(first + n) for n in range(size // len(piece)))[:size] + end
                for first, end in ((100, "."), (150, "!"))
            )
            cells.append(f"{seconds(old, new, 'facts'):.2f} s")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


TABLES = {
    "actions": print_actions,
    "suite": print_suite,
    "texts": print_texts,
    "conversations": print_conversations,
    "times": print_times,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}")
    parser.add_argument("--half", choices=("even", "odd", "both"), default="even")
    parser.add_argument("--runs", type=int, default=20, help="of the sampled suite")
    parser.add_argument("--simulated", type=int, default=1000, help="its runs without the command")
    parser.add_argument("--shares", type=float, nargs="+", default=SHARES)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.tables or TABLES:
        with scratch_gate() as gate:
            TABLES[name](gate, args)


if __name__ == "__main__":
    main()
