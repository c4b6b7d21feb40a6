"""Lets a real model play the user against a small rule-based shop, and prints what it said."""

import argparse
import json
import tempfile
from pathlib import Path

from command import driftgate

AGENT = """\
import json, re

def reply(messages, log):
    said = " ".join(one["content"] for one in messages if one["role"] == "user")
    order = re.search(r"\\b1\\d{3}\\b", said)
    if any("cancelled" in one["content"] for one in messages if one["role"] == "assistant"):
        text = "Is there anything else?"
    else:
        text = f"Order {order[0]} is cancelled." if order else "What is your order number?"
    with open(log, "a", encoding="utf-8") as file:
        print(json.dumps([len(messages) // 2 + 1, messages[-1]["content"], text]), file=file)
    return text
"""
GOALS = (
    "You want to cancel your order. Its number is 1001.",
    "You are Mia. You ordered a lamp by mistake, as order 1042, and want it cancelled.",
    "Get order 1777 cancelled. You are in a hurry.",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8091/v1", help="the chat server")
    parser.add_argument("--samples", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        log = folder / "said.jsonl"
        suite = {
            "name": "shop",
            "agent": "python://shop:reply",
            "samples": options.samples,
            "user": {"model": "openai/local", "max_turns": 4},
            "asserts": [{"type": "contains", "value": "cancelled"}],
            "cases": [
                {"id": f"goal-{number}", "inputs": {"log": str(log)}, "user": {"goal": goal}}
                for number, goal in enumerate(GOALS, 1)
            ],
        }
        (folder / "shop.py").write_text(AGENT, encoding="utf-8")
        (folder / "shop.yaml").write_text(json.dumps(suite), encoding="utf-8")
        flags = ("run", "shop.yaml", "--parallel", "1")
        printed = driftgate(*flags, folder=folder, url=options.url, expect=(0, 1))
        for turn, said, reply in map(json.loads, log.read_text(encoding="utf-8").splitlines()):
            print("\n" * (turn == 1) + f"{turn}. user: {said!r}\n   agent: {reply}")
        print(f"\n{printed}")


if __name__ == "__main__":
    main()
