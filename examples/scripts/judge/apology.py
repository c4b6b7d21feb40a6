"""One model writes a reply, and a judge scores it against a rubric."""

import json

from driftgate import Harness, evaluate

RUBRIC = (
    "Score this support reply from 1 to 5. A 5 apologises and names a next step. "
    'Answer in JSON: {"score": 1-5, "reason": "..."}'
)


@evaluate("a late parcel gets an apology")
def apology(ev: Harness) -> None:
    reply = ev.turn(
        model="gpt-6-luna",
        system="You answer for a shop's support desk, in two sentences.",
        user="My parcel is nine days late.",
    )
    ev.fail_if("guarantee" in reply.text.lower(), "the reply makes a promise")

    judged = ev.judge(
        model="gpt-6.2-sol", system=RUBRIC, user=reply.text, output={"score": "number"}
    )
    verdict = json.loads(judged.text)
    ev.metric("score", verdict["score"], better="higher", tolerance=1)
    assert verdict["score"] >= 3, verdict["reason"]
