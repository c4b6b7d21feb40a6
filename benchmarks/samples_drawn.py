"""Counts the model calls of the real command, on a suite that passes as tau-bench's airline does.

python -m benchmarks.samples_drawn [--runs 20]

The suite has 50 cases at `samples: 5`, and a sample is one call to a loopback model, which answers
rightly as often as GPT-4o solved that task. Each run has a fresh baseline. Exits 1 unless an
unchanged agent stops early after 60% of its samples, and a broken one is red after 300.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.noise import TASKS
from tests.support.model_server import ModelServer

CASES = [
    {"id": f"task-{n}", "inputs": {"task": n}, "asserts": [{"type": "equals", "value": "solved"}]}
    for n in range(len(TASKS))
]
SUITE = {"name": "airline", "agent": "llm://gpt-4o", "samples": 5, "cases": CASES}
PLANNED = 5 * len(TASKS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs, dice = parser.parse_args().runs, random.Random(1)

    def unchanged(body: dict) -> str:
        task = int(body["messages"][-1]["content"].split()[-1])
        return "solved" if dice.random() < TASKS[task] else "failed"

    with tempfile.TemporaryDirectory() as folder, ModelServer(unchanged) as model:
        (Path(folder) / "evals").mkdir()
        (Path(folder) / "evals/airline.yaml").write_text(json.dumps(SUITE))

        def driftgate(*words: str) -> tuple[int, int]:
            """Return the command's exit code, and the calls that it made."""
            model.requests.clear()
            command, environment = (
                [sys.executable, "-m", "driftgate", *words],
                os.environ | model.env,
            )
            ended = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, check=False
            )
            if ended.returncode > 1:
                sys.exit(ended.stdout.decode() + ended.stderr.decode())
            return ended.returncode, len(model.requests)

        early = []
        for _ in range(runs):
            driftgate("run")
            driftgate("bless")
            early.append(driftgate("run", "--stop-early"))
        model.answer = lambda body: "failed"
        broken = driftgate("run", "--stop-early")

    codes, calls = zip(*early, strict=True)
    print(f"Unchanged: {fmean(calls):.0f} of {PLANNED} calls ({min(calls)} to {max(calls)})")
    print(f"  red in {sum(codes)} of {runs} runs")
    print(f"Every case broken: {broken[1]} calls, exit {broken[0]}")
    return int(fmean(calls) > 0.6 * PLANNED or broken[0] != 1 or broken[1] > 300)


if __name__ == "__main__":
    sys.exit(main())
