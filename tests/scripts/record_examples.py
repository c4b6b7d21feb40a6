"""Records the fixtures of examples/scripts against a scripted model."""

import json
import re
import shutil

from tests.support.model_server import ModelServer, Reply
from tests.support.process import ROOT, Project

EXAMPLES = sorted(path for path in (ROOT / "examples/scripts").iterdir() if path.is_dir())


def answer(body):
    system, last = body["messages"][0]["content"], body["messages"][-1]
    said = last["content"]
    tokens = {"input_tokens": len(json.dumps(body["messages"])) // 4}
    if "tools" in body and last["role"] == "user":
        return Reply(tool_calls=[("find_order", {"id": re.search(r"\w-\d+", said)[0]})], **tokens)
    if "tools" in body:
        arrives = json.loads(said).get("arrives")
        text = (
            f"It has shipped and arrives on {arrives}." if arrives else "I cannot find that order."
        )
    elif system.startswith("Classify"):
        other = "exchange" if re.search("swap|send", said) else "other"
        text = "refund" if re.search("money|charged|refund", said) else other
    elif system.startswith("Score"):
        text = '{"score": 5, "reason": "It apologises and says what happens next."}'
    else:
        text = "I am sorry that your parcel is late. I will ask the carrier and write back today."
    return Reply(text, output_tokens=len(text) // 4, **tokens)


if __name__ == "__main__":
    with ModelServer(answer) as server:
        for folder in EXAMPLES:
            Project(folder).run("evaluate", "--record", "fixture.json", env=server.env, expect=0)
            shutil.rmtree(folder / "fixture.cases")
