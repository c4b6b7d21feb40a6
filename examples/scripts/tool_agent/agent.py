"""An ordinary tool-calling agent on the openai SDK. It knows nothing of driftgate."""

import json

from openai import OpenAI

ORDERS = {"A-1042": {"status": "shipped", "arrives": "Friday"}}
MAX_ROUNDS = 4
FIND_ORDER = {
    "type": "function",
    "function": {
        "name": "find_order",
        "description": "Look up an order by its id.",
        "parameters": {
            "type": "object",
            "properties": {"id": {"type": "string"}},
            "required": ["id"],
        },
    },
}

client = OpenAI()


def answer(question: str) -> str:
    messages = [
        {"role": "system", "content": "Answer questions about orders. Look each order up first."},
        {"role": "user", "content": question},
    ]
    for _ in range(MAX_ROUNDS):
        completion = client.chat.completions.create(
            model="gpt-5.4-mini", messages=messages, tools=[FIND_ORDER]
        )
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            order = ORDERS.get(json.loads(call.function.arguments)["id"], {"status": "not found"})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(order)})
    raise RuntimeError(f"no answer after {MAX_ROUNDS} rounds")
