"""Counts how often `driftgate bisect` names the guilty edit, and the samples that it draws.

`bisect_edits FOLDER [TRIALS]` takes the folder that holds a clone of sierra-research/tau-bench. The
suite is its 50 airline tasks at `samples: 5`, under its policy. A loopback model solves each 90% of
the time. Each trial edits 8 lines of the policy, one of which takes 10 tasks to 10%, and then runs
`run` and `bisect`. Exits 1 if a target is missed.
"""

import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.unchanged.data import airline_tasks
from tests.support.model_server import ModelServer
from tests.support.process import Project

EDITS, BROKEN_TASKS, SAMPLES = 8, 10, 5
GUILTY, INNOCENT = " Never do this.", " Be exact."
POLICY = "evals/policy.md"


def main(folder: Path, trials: int) -> int:
    tasks, dice = airline_tasks(folder), random.Random(1)
    policy = tasks[0][0].messages[0]["content"].split("\n")
    openings = {f"{task}: {own[0].messages[1]['content']}": task for task, own in tasks.items()}
    broken: list[int] = []

    def answer(body: dict) -> str:
        system, opening = (message["content"] for message in body["messages"])
        rate = 0.1 if GUILTY in system and openings[opening.removeprefix("q: ")] in broken else 0.9
        return "Solved." if dice.random() < rate else "Sorry."

    suite = {
        "name": "airline",
        "agent": {"agent": "llm://gpt-6-luna", "system_prompt": "file://policy.md"},
        "samples": SAMPLES,
        "asserts": [{"type": "contains", "value": "Solved"}],
        "cases": [{"id": f"task-{n}", "inputs": {"q": text}} for text, n in openings.items()],
    }
    right = innocent = 0
    drawn = []
    with ModelServer(answer) as model:
        while len(drawn) < trials:
            with tempfile.TemporaryDirectory() as scratch:
                project = Project(Path(scratch))
                project.env = model.env
                project.write("evals/airline.yaml", json.dumps(suite))
                project.write(POLICY, "\n".join(policy))
                project.commit()
                project.run("run", expect=0)
                project.run("bless", expect=0)
                broken[:] = dice.sample(sorted(tasks), BROKEN_TASKS)
                lines = dice.sample([at for at, line in enumerate(policy) if line], EDITS)
                added = dict.fromkeys(lines, INNOCENT) | {lines[0]: GUILTY}
                edited = (line + added.get(at, "") for at, line in enumerate(policy))
                project.write(POLICY, "\n".join(edited))
                project.run("run", expect=1)
                proof = project.run("bisect", "--json").json
            named = {edit["line"] - 1 for each in proof["culprits"] for edit in each["edits"]}
            right, innocent = right + (lines[0] in named), innocent + bool(named - {lines[0]})
            drawn.append(proof["samples"])
            model.requests.clear()
    full_run = len(tasks) * SAMPLES
    print(
        f"Named the guilty edit in {right} of {trials} trials, and an innocent one in {innocent}."
    )
    print(f"Samples: mean {statistics.mean(drawn):.0f}, most {max(drawn)}; a run has {full_run}.")
    return int(right < 0.95 * trials or innocent > 0.02 * trials or max(drawn) > full_run)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100))
