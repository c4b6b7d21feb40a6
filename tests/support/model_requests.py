from driftgate.llm.turns import Message, Request

KEY = "sk-test-5f0c1d7e9a3b4c62"


def ask(text="hi", model="gpt-4o-mini", **fields):
    return Request(model, (Message("user", text),), **fields)
