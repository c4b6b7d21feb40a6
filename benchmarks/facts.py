"""How often `unchanged: [facts]` fails a rewording and a changed fact, and how long it takes.

python -m benchmarks.facts PATH [--ids even|odd] [--show ROW]

PATH is a clone of github.com/marzenakrp/demetr (Karpinska et al., 2022). The baseline is each
item's `eng_sent`. The rules were developed on the odd ids, so report the even ones.
"""

import argparse
import json
import time
from pathlib import Path

from driftgate.compare.unchanged import breaks, changes
from driftgate.results.changes import Change
from driftgate.results.snapshot import Definition, NodeRun, Snapshot

ROWS = {
    "rewording": ("critical_id8_negation", "mt_sent"),
    "number": ("critical_id10_numbers_replaced", "pert_sent"),
    "negation": ("critical_id8_negation", "pert_sent"),
    "name": ("critical_id9_ne_replaced", "pert_sent"),
    "antonym": ("critical_id7_antonym", "pert_sent"),
}
REPEATED = {
    "replies": "Order {0} of $1,{0}.50 will not ship before March 3rd at 3 pm, Ms Lee. ",
    "one clause": "item {0} not unpaid ",
    "number words": "one hundred and ",
    "digits": "1",
    "a dotted word": "a.1-",
    "a URL's start": "www.",
    "spaces": " \n",
}


def compared(old: str, new: str) -> tuple[Change, ...]:
    before, after = (
        Snapshot(Definition("suite.yaml"), nodes=(NodeRun("agent", "completed", (text,)),))
        for text in (old, new)
    )
    return changes(before, after)


def print_rates(clone: Path, parity: int, show: str | None) -> None:
    print("| New output | Pairs | Fails | Listed as changed |\n|---|---:|---:|---:|")
    for row, (name, column) in ROWS.items():
        items = json.loads((clone / "dataset" / f"{name}.json").read_bytes())
        pairs = [
            (item["eng_sent"], item[column])
            for item in items
            if item["id"] % 2 == parity and (column == "mt_sent" or item["pert_check"])
        ]
        found = [compared(*pair) for pair in pairs]
        failed = [any(breaks(change, ["facts"]) for change in each) for each in found]
        listed = sum(map(bool, found)) / len(pairs)
        print(f"| {row} | {len(pairs)} | {sum(failed) / len(pairs):.1%} | {listed:.1%} |")
        for (old, new), each, fails in zip(pairs, found, failed, strict=True):
            if row == show and fails == (row == "rewording"):
                print(old, new, [str(change) for change in each], sep="\n  ")


def print_times() -> None:
    print("| Text | 100 kB | 1 MB |\n|---|---:|---:|")
    for name, piece in REPEATED.items():
        cells = []
        for size in 100_000, 1_000_000:
            old, new = (
                "".join(piece.format(first + n) for n in range(size // len(piece)))[:size] + end
                for first, end in ((100, "."), (150, "!"))
            )
            start = time.process_time()
            compared(old, new)
            cells.append(f"{time.process_time() - start:.2f} s")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, nargs="?", help="without it, long texts are timed")
    parser.add_argument("--ids", choices=("even", "odd"), default="even")
    parser.add_argument("--show", choices=ROWS, help="print the pairs that this row gets wrong")
    args = parser.parse_args()
    if args.clone:
        print_rates(args.clone, int(args.ids == "odd"), args.show)
    else:
        print_times()


if __name__ == "__main__":
    main()
