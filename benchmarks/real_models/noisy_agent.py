"""Gates a real model that passes only in part: unchanged, reused, and with a damaged prompt.

Exits 1 unless those are green, green with no model call, and red with the edited line named. The
damage is one of four edits, and `bisect` must name that one alone.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from command import driftgate

EDITED_LINE = "evals/prompt.txt:2"
EDITS = {
    "for a shop": "for our shop",
    "30 days": "14 days",
    "is in Lisbon": "is located in Lisbon",
    "warranty lasts": "warranty runs for",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8091/v1", help="the chat server")
    parser.add_argument("--runs", type=int, default=10, help="how many unchanged live runs")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copytree(Path(__file__).with_name("shop"), folder / "evals")
        for step in "init --quiet", "add .", "commit --quiet --message shop":
            author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
            subprocess.run(["git", *author, *step.split()], cwd=folder, check=True)

        def command(*args: str) -> str:
            return driftgate(*args, folder=folder, url=options.url, expect=(0, 1, 2))

        def run(title: str, *flags: str) -> tuple[dict[str, Any], str]:
            printed = command("run", "--out", "out", *flags)
            results = json.loads((folder / "out/results.json").read_bytes())
            rate, calls = results["suites"][0]["pass_rate"], results["spending"]
            cells = [title, results["verdict"], f"{rate['passed']} of {rate['total']}"]
            print(f"| {' | '.join(cells)} | {calls['made']} | {calls['reused']} |", flush=True)
            return results, printed

        print("| Run | Verdict | Samples passed | Calls made | Reused |\n|---|---|---|---:|---:|")
        run("Baseline")
        command("bless")
        live = [run(f"Unchanged {number}")[0] for number in range(1, options.runs + 1)]
        reused, _ = run("Unchanged, `--reuse`", "--reuse")
        prompt = folder / "evals/prompt.txt"
        text = prompt.read_text(encoding="utf-8")
        prompt.write_text(re.sub("|".join(EDITS), lambda old: EDITS[old[0]], text), "utf-8")
        damaged, printed = run("Four edits: 30 days becomes 14", "--reuse")
        proof = command("bisect")
        print(f"\n{printed}\n{proof}")

    met = {
        "the live runs are green": all(each["verdict"] == "pass" for each in live),
        "the reused run is green": reused["verdict"] == "pass",
        "the reused run makes no call": reused["spending"]["made"] == 0,
        "the damaged prompt is red": damaged["verdict"] == "fail",
        "its line is named": EDITED_LINE in printed,
        "bisect blames it alone": re.findall(r"evals/prompt.txt:\d+", proof) == [EDITED_LINE],
    }
    if missed := [target for target, holds in met.items() if not holds]:
        sys.exit(f"not true: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
