"""A shop's support agent. Rules stand in for a model, so it runs with no API key."""

import re
from dataclasses import dataclass

REFUND_WINDOW_DAYS = 30
AUTOMATIC_REFUND_LIMIT = 200


@dataclass(frozen=True)
class Order:
    item: str
    total: float
    status: str
    days_since_delivery: int = 0


ORDERS = {
    "A1001": Order("desk lamp", 39.00, "delivered", days_since_delivery=3),
    "A1002": Order("rain jacket", 89.50, "delivered", days_since_delivery=21),
    "A1003": Order("kettle", 45.00, "delivered", days_since_delivery=30),
    "A1004": Order("backpack", 64.00, "delivered", days_since_delivery=52),
    "A1005": Order("espresso machine", 549.00, "delivered", days_since_delivery=6),
    "A1006": Order("bookshelf", 120.00, "on its way"),
    "A1007": Order("yoga mat", 25.00, "being packed"),
}


def answer(message: str) -> dict[str, str]:
    action, reply = decide(message)
    return {"action": action, "reply": reply}


def decide(message: str) -> tuple[str, str]:
    if mentions(message, "smoke", "fire", "injured", "lawyer"):
        return "escalate", "I am sorry to hear that. A colleague will contact you within the hour."
    number = re.search(r"\bA\d{4}\b", message.upper())
    if not number:
        return "ask", "Could you send me your order number? It looks like A1234."
    order = ORDERS.get(number[0])
    if not order:
        return "ask", f"I cannot find order {number[0]}. Could you check the number?"
    if mentions(message, "refund", "return", "money back"):
        return refund(order)
    if mentions(message, "cancel"):
        return cancel(order)
    return "inform", f"Your {order.item} is {order.status}."


def refund(order: Order) -> tuple[str, str]:
    if order.status != "delivered":
        return cancel(order)
    if order.days_since_delivery > REFUND_WINDOW_DAYS:
        return "decline", f"I am sorry, your {order.item} is past our return window."
    if order.total > AUTOMATIC_REFUND_LIMIT:
        return "escalate", f"A colleague will review the refund for your {order.item} today."
    return "refund", f"I have refunded ${order.total:.2f} for your {order.item}."


def cancel(order: Order) -> tuple[str, str]:
    if order.status == "being packed":
        return "cancel", f"I have cancelled your {order.item}. You will not be charged."
    return "decline", f"Your {order.item} has already shipped, but you can return it."


def mentions(message: str, *phrases: str) -> bool:
    return any(re.search(rf"\b{phrase}\b", message, re.IGNORECASE) for phrase in phrases)
