"""Agents that repeat what a data set holds. They run in the scratch project."""

import json
import os
from pathlib import Path

import requests

TEXTS = json.loads(Path("texts.json").read_bytes()) if Path("texts.json").exists() else []


def say(row):
    return TEXTS[row]


def converse(row, messages):
    return TEXTS[row][len(messages) // 2]


def next_message(messages, inputs):
    return "Go on." if len(messages) // 2 < len(TEXTS[inputs["row"]]) else None


def act(row):
    """Ask the model for a conversation's tool calls, and send their recorded results back."""
    messages = [{"role": "user", "content": str(row)}]
    reply = ask(messages)
    calls = reply.get("tool_calls") or ()
    results = (
        {"role": "tool", "tool_call_id": call["id"], "content": result}
        for call, result in zip(calls, json.loads(reply["content"]), strict=True)
    )
    if calls:
        ask([*messages, reply, *results])
    return "Done."


def ask(messages):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = requests.post(url, json={"model": "gpt-4o", "messages": messages}, timeout=60)
    return reply.json()["choices"][0]["message"]
