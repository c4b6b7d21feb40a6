"""A live run, its replay and its reproduction agree, for seeded random agents and models."""

import json
import random
import threading

import pytest

from tests.support.model_server import Reply

SECRET = "7f3c9a1e5b2d4f6a8c0e1b3d"
AGENT = """\
import json, os, urllib.error, urllib.request
from concurrent.futures import ThreadPoolExecutor

def ask(text, **fields):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}], **fields}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        reply = urllib.request.urlopen(url, json.dumps(body).encode()).read().decode()
    except urllib.error.HTTPError as error:
        return f"sorry, {error.code}"
    if fields:
        events = [json.loads(line[6:]) for line in reply.splitlines() if line[:7] == "data: {"]
        return "".join(event["choices"][0]["delta"].get("content") or "" for event in events)
    return json.loads(reply)["choices"][0]["message"]["content"] or ""

def together(said):
    with ThreadPoolExecutor() as pool:
        return " ".join(pool.map(ask, ["left", "middle", "right"]))

STEPS = {
    "same": lambda said: ask("the same question"),
    "follow": lambda said: ask(f"after {said}"),
    "stream": lambda said: ask("go on", stream=True),
    "secret": lambda said: ask("for " + os.environ["TENANT"]),
    "together": together,
}

def answer(steps):
    said = []
    for step in steps:
        said.append(STEPS[step](said))
    return " | ".join(said)
"""
STEPS = ["same", "same", "follow", "stream", "secret", "together"]
ASSERTS = [
    {"type": "contains", "value": "yes"},
    {"type": "not_contains", "value": "never", "critical": False},
    {"type": "regex", "pattern": "7f3c|yes|no"},
    {"type": "tool_called", "name": "refund", "times": 0, "critical": False},
]


def erratic_model(seed):
    draw, lock = random.Random(seed), threading.Lock()
    odd = [
        Reply("too long", status=400),
        Reply("cut sh", stop="length"),
        Reply("no", [("refund", {"order": 7})]),
        Reply(f"yes, {SECRET}"),
        Reply("<think>never</think>yes"),
        Reply("never"),
    ]

    def answer(body):
        with lock:
            usual = Reply(f"yes {draw.randrange(3)}", output_tokens=draw.randrange(1, 99))
            return draw.choice(odd) if draw.random() < 0.25 else usual

    return answer


def write_suites(project, seed, settings):
    draw = random.Random(seed)
    for name, agent in (("code", "python://agent:answer"), ("model", "llm://gpt-4o-mini")):
        cases = [
            {
                "id": f"{name}{number}",
                "inputs": {"steps": draw.choices(STEPS, k=draw.randint(1, 4))},
                "asserts": draw.sample(ASSERTS, 2),
            }
            for number in range(8)
        ]
        suite = {"name": name, "agent": agent, **settings, "cases": cases}
        project.write(f"evals/{name}.yaml", json.dumps(suite))
    project.write("agent.py", AGENT)


def gist(project, folder):
    """What a run found, without its times and without what it says of its own calls."""
    run = json.loads((project.path / folder / "run.json").read_text())

    def of_try(attempt):
        snapshot = attempt["snapshot"]
        outputs = [node["outputs"] for node in snapshot["nodes"]]
        statuses = [each["status"] for each in attempt["asserts"]]
        tools = sorted(each["name"] for each in snapshot["tool_calls"])
        return outputs, tools, snapshot["cost"], statuses, bool(attempt["error"])

    def tries(case):
        sampling = case.get("sampling") or {"samples": [], "further": []}
        drawn = [each["attempt"] for each in sampling["samples"] + sampling["further"]]
        return [*map(of_try, case["attempts"] + drawn)]

    return run["verdict"], {case["key"][1]: (case["verdict"], tries(case)) for case in run["cases"]}


@pytest.mark.parametrize(("seed", "settings"), [(1, {}), (2, {"confirm": 2}), (3, {"samples": 2})])
def test_live_replayed_and_reproduced_runs_agree(project, model, seed, settings):
    model.answer, project.env["TENANT"] = erratic_model(seed), SECRET
    write_suites(project, seed, settings)
    project.run("run", "--parallel", 2)
    project.run("bless", "--skip-failed", expect=0)
    live = project.run("run", "--parallel", 2, "--record", "calls.json", "--out", "live")
    model.seen.clear()

    project.run("run", "--replay", "calls.json", "--out", "replayed", expect=live.code)
    project.run("reproduce", "live", "--out", "reproduced", expect=live.code)

    found = gist(project, "live")
    assert all(status in repr(found) for status in ("'passed'", "'failed'", "sorry, 400"))
    assert gist(project, "replayed") == found
    assert gist(project, "reproduced") == found
    assert model.seen == []
