"""Counts the model calls of a pull request's pushes, through the Action on the stand-in for GitHub.

`later_push FOLDER` takes the folder that holds a clone of sierra-research/tau-bench. The suite is
its 50 airline tasks at `samples: 5`. A loopback model plays one of the four conversations that
GPT-4o had for the task, drawn at random, and the agent gives the user's and the tools' recorded
replies. Exits 1 if a later push calls the model.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.unchanged.data import airline_tasks
from tests.support.github import Hub
from tests.support.model_server import ModelServer, Reply

PROMPT = "evals/policy.md"
BREAKING_EDIT = "Never change a booking."
SUITE = """\
name: airline
agent: python://agent:converse
actions: [book_*, cancel_*, send_*, update_*]
unchanged: [actions]
samples: 5
cases:
"""
AGENT = """\
import json, os, pathlib, urllib.request

HERE = pathlib.Path(__file__).parent

def converse(task):
    replies = json.loads((HERE / f"replies/{task}.json").read_text())
    system = f"{(HERE / 'policy.md').read_text()}\\nTask {task}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]
    url, said = os.environ["OPENAI_BASE_URL"] + "/chat/completions", "The end."
    while True:
        body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        step, _, text = message["content"].partition(" ")
        if step not in replies:
            return said
        said, reply = text or said, {"role": "user", "content": replies[step]}
        for call in message.get("tool_calls") or ():
            reply |= {"role": "tool", "tool_call_id": call["id"]}
        messages += [message, reply]
"""


class Airline:
    """Each of the model's messages starts with TRIAL.STEP, by which both sides keep their place."""

    def __init__(self, folder):
        tasks = airline_tasks(folder)
        self.policy = tasks[0][0].messages[0]
        self._trials = {task: [each.messages[2:] for each in own] for task, own in tasks.items()}
        self._random = random.Random(0)

    def files(self):
        cases = "".join(f"  - {{id: task-{n}, inputs: {{task: {n}}}}}\n" for n in self._trials)
        files = {"evals/airline.yaml": SUITE + cases, "evals/agent.py": AGENT}
        for task, trials in self._trials.items():
            replies = {
                f"{trial}.{step}": message["content"]
                for trial, messages in enumerate(trials)
                for step, message in enumerate(messages[1::2])
            }
            files[f"evals/replies/{task}.json"] = json.dumps(replies)
        return files | self.edited("")

    def edited(self, line):
        return {PROMPT: f"{self.policy['content']}\n{line}"}

    def answer(self, body):
        system, _, *history = (message["content"] for message in body["messages"])
        trials = self._trials[int(system.rpartition(" ")[2])]
        trial = int(history[0].partition(".")[0]) if history else self._random.randrange(4)
        step = len(history) // 2
        if 2 * step >= len(trials[trial]):
            return "Goodbye."
        message = trials[trial][2 * step]
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        if BREAKING_EDIT in system and any(c["name"].startswith("update_") for c in calls):
            return "Goodbye."
        return Reply(
            f"{trial}.{step} {message['content'] or ''}",
            [(call["name"], json.loads(call["arguments"])) for call in calls],
        )


def main(folder):
    airline, later_calls = Airline(folder), 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        ModelServer(airline.answer) as model,
        Hub(Path(scratch)) as hub,
    ):
        hub.fresh = True
        hub.env.update(model.env)
        hub.inputs.update(install="", reuse="true")

        def measure(what, run):
            model.requests.clear()
            model.seen.clear()
            verdict = run.execute().outputs["verdict"]
            print(f"{what:48}{len(model.requests):6,} calls  {verdict}", flush=True)
            return len(model.requests)

        measure("The base", hub.push("main", airline.files()))
        for kind, line in ("harmless", "Be polite."), ("breaking", BREAKING_EDIT):
            pr = hub.open_pull(kind, airline.edited(line))
            measure(f"A pull request with a {kind} edit", pr.run)
            later_calls += measure("  a later push", pr.push({"README.md": "Hello\n"}))
    return int(later_calls > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
