"""Gates tau-bench's airline agent and database, with a simulated user.

    git clone https://github.com/sierra-research/tau-bench && pip install litellm
    python -m benchmarks.tau_airline tau-bench --python python

A model on loopback speaks both sides of GPT-4o's published conversations. The baseline is one that
solved its task, and the later runs get another that did, and one that did not.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.unchanged.data import airline_trials
from tests.support.model_server import ModelServer, Reply
from tests.support.process import Project

AGENT_MODEL = "gpt-4o"


class Script:
    """Answers the agent and the user from one published conversation of each task."""

    def __init__(self, trials):
        self._by_goal = {one["info"]["task"]["instruction"]: one for one in trials}
        self._by_task = {str(one["task_id"]): one for one in trials}

    def __call__(self, body):
        messages = body["messages"]
        done = sum(message["role"] == "assistant" for message in messages)
        if body["model"] != AGENT_MODEL:
            system = messages[0]["content"]
            return self._user(next(t for goal, t in self._by_goal.items() if goal in system), done)
        trial = self._by_task[messages[1]["content"].rpartition("#")[2]]
        replies = [message for message in trial["traj"] if message["role"] == "assistant"]
        reply = replies[done] if done < len(replies) else {"content": "Goodbye."}
        calls = [call["function"] for call in reply.get("tool_calls") or ()]
        return Reply(reply["content"] or "", [(call["name"], call["arguments"]) for call in calls])

    def _user(self, trial, done):
        said = [message["content"] for message in trial["traj"] if message["role"] == "user"]
        if done == len(said) or "###STOP###" in said[done]:
            return "[END]"
        # Some tasks open with the same words, so the first message names its task.
        return said[done] if done else f"{said[0]} #{trial['task_id']}"


def pick_trials(clone):
    """Give a solved, another solved and a failed conversation of each task that has all three."""
    picked = []
    for own in airline_trials(clone).values():
        failed, solved = ([one for one in own if one["reward"] == reward] for reward in (0, 1))
        if len(solved) > 1 and failed:
            picked.append((*solved[:2], failed[0]))
    return picked


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path, help="a clone of sierra-research/tau-bench")
    parser.add_argument("--python", required=True, help="an interpreter that has litellm")
    parser.add_argument("--tasks", type=int, help="take only the first so many")
    parser.add_argument("--out", type=Path, help="keep the last run's report here")
    options = parser.parse_args()
    trials = pick_trials(options.checkout)
    solved, solved_again, failed = zip(*trials[: options.tasks], strict=True)

    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        project = Project(Path(folder))
        project.env = model.env | {
            "PYTHONPATH": options.checkout.absolute(),
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        for name in ("airline.yaml", "glue.py"):
            project.write(f"evals/{name}", Path(__file__).with_name(name).read_bytes())
        tasks = ({"id": one["task_id"], **one["info"]["task"]} for one in solved)
        project.write("evals/tasks.jsonl", "\n".join(map(json.dumps, tasks)))

        def run(title, conversations, *flags):
            model.answer, earlier, started = Script(conversations), len(model.requests), time.time()
            flags += ("--json", "--out", "out", "--python", options.python)
            with project.start("run", *flags) as process:
                printed, complaint = process.communicate()
            if process.returncode > 1:
                sys.exit(complaint + printed)
            red = sum(case["verdict"] == "fail" for case in json.loads(printed)["cases"])
            calls, seconds = len(model.requests) - earlier, time.time() - started
            print(f"| {title} | {red} of {len(solved)} | {calls} | {seconds:.0f} s |", flush=True)
            return red, calls

        print("| Run | Red | Model calls | Time |\n|---|---:|---:|---:|")
        run("The baseline: a solved conversation", solved)
        project.run("bless", expect=0)
        reused = run("The same, with `--reuse`", solved, "--reuse")
        harmless, _ = run("Another solved conversation", solved_again)
        caught, _ = run("A failed conversation", failed)
        if options.out:
            shutil.copytree(project.path / "out", options.out, dirs_exist_ok=True)
    if reused != (0, 0) or harmless or caught < len(failed) / 2:
        sys.exit("a reused or solved run was red or called a model, or most failed runs were green")


if __name__ == "__main__":
    main()
