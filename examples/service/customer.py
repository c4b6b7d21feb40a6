"""A customer who wants a refund, and gives the order's number only when asked."""


def next_message(messages: list[dict[str, str]], inputs: dict[str, str]) -> str | None:
    if not messages:
        return "I would like my money back."
    asked = messages[-1]["content"]
    if asked.startswith("Which order"):
        return f"It is {inputs['order']}."
    return inputs["answer"] if asked.startswith("Shall I") and len(messages) < 6 else None
