"""Reads the public data sets that `unchanged` is measured on, each from a clone in one folder.

The rules were developed on the odd tasks, articles and sentences, so the even ones are reported.
"""

import json
from collections import defaultdict
from itertools import pairwise, permutations
from pathlib import Path
from typing import NamedTuple

_AIRLINE = "historical_trajectories/gpt-4o-airline.json"
ACTIONS = ("book_", "cancel_", "send_", "update_")
PATTERNS = tuple(f"{prefix}*" for prefix in ACTIONS)


class Pair(NamedTuple):
    group: int
    """The task, article or sentence that it comes from."""
    old: str
    new: str


class Call(NamedTuple):
    name: str
    args: dict
    result: str


class Conversation(NamedTuple):
    task: int
    solved: bool
    calls: list[Call]
    messages: list[dict]

    @property
    def replies(self) -> list[str]:
        return [m["content"] for m in self.messages if m["role"] == "assistant" and m["content"]]


def airline_trials(clone: Path) -> dict[int, list[dict]]:
    """Give GPT-4o's four trials of each airline task, as a clone of tau-bench has them."""
    trials = defaultdict(list)
    for trial in json.loads((clone / _AIRLINE).read_bytes()):
        trials[trial["task_id"]].append(trial)
    return trials


def airline_tasks(folder: Path) -> dict[int, list[Conversation]]:
    """Give each of tau-bench's airline tasks with GPT-4o's four conversations."""
    trials = airline_trials(folder / "tau-bench")
    return {task: list(map(_conversation, own)) for task, own in trials.items()}


def _conversation(trial: dict) -> Conversation:
    messages = trial["traj"]
    asked = (call["function"] for m in messages for call in m.get("tool_calls") or ())
    results = (m["content"] for m in messages if m["role"] == "tool")
    calls = [
        Call(call["name"], json.loads(call["arguments"]), result)
        for call, result in zip(asked, results, strict=True)
    ]
    return Conversation(trial["task_id"], trial["reward"] == 1, calls, messages)


def against_solved(folder: Path) -> list[tuple[Conversation, Conversation]]:
    """Pair each solved conversation with every other of its task."""
    pairs = (pair for task in airline_tasks(folder).values() for pair in permutations(task, 2))
    return [(old, new) for old, new in pairs if old.solved]


def airline_rewordings(folder: Path) -> list[Pair]:
    """Pair the replies that two conversations gave straight after the same successful action."""
    replies = defaultdict(dict)
    for task, conversations in airline_tasks(folder).items():
        for trial, conversation in enumerate(conversations):
            messages = conversation.messages
            for result, reply in pairwise(messages):
                is_action = result["role"] == "tool" and result["name"].startswith(ACTIONS)
                if is_action and not result["content"].startswith("Error") and reply["content"]:
                    own = replies[task, result["name"], result["content"]]
                    own.setdefault(trial, reply["content"])
    return [
        Pair(task, *pair)
        for (task, *_), own in replies.items()
        for pair in permutations(own.values(), 2)
    ]


def bump(folder: Path) -> list[Pair]:
    items = json.loads((folder / "BUMP/data/task1_dataset.json").read_bytes())
    return [Pair(x["article_id"], x["reference_summary"], x["edited_summary"]) for x in items]


def demetr(folder: Path, name: str | None) -> list[Pair]:
    """Pair one translation with another that has the named error in it, or none."""
    file = folder / "demetr/dataset" / f"{name or 'critical_id8_negation'}.json"
    return [
        Pair(item["id"], item["eng_sent"], item["pert_sent" if name else "mt_sent"])
        for item in json.loads(file.read_bytes())
        if item["pert_check"] or not name
    ]
