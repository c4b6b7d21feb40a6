"""A classifier against a JSONL corpus. One wrong label lowers a pass rate; it fails no assert."""

from driftgate import Harness, evaluate

LABELS = ("refund", "exchange", "other")
PROMPT = f"Classify the customer's message. Answer with one word: {', '.join(LABELS)}."


@evaluate("refund classifier corpus")
def refunds(ev: Harness) -> None:
    for row in ev.load_jsonl("refund_cases.jsonl"):
        with ev.case(row["id"]):
            if ev.skip_if("skip" in row, row.get("skip", "")):
                continue
            reply = ev.turn(model="gpt-6-luna", system=PROMPT, user=row["input"])
            label = reply.text.strip().lower()
            assert label in LABELS
            ev.metric("correct", label == row["expected"])
            ev.metric("label", label)
            ev.metric("prompt_tokens", reply.usage.input_tokens, better="lower", tolerance=20)
    ev.budget(tokens=5000, cost=0.02)
