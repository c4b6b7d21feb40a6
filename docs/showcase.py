"""Makes the README's comment and screenshot: `uv run --group test python -m docs.showcase`.

The real Action gates a shop's support agent, on the tests' stand-ins for GitHub and for a model.
The scripted model follows its prompt, and like a real one it is sometimes vague.
"""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from tests.support.browser import chromium, visit
from tests.support.github import Hub
from tests.support.model_server import ModelServer, Reply
from tests.support.process import ROOT

START, END = "<!-- comment: made by docs/showcase.py -->\n", "<!-- end of comment -->"

SUITE = """\
name: support
agent:
  agent: llm://gpt-4o
  system_prompt: file://prompts/${user.topic}.md
  tools: [python://shop:find_order]
samples: 5
cases:
  - from: tickets.csv
    id_column: ticket
    inputs: {topic: "${row.topic}", message: "${row.message}"}
    tags: ["${row.topic}"]
    asserts:
      - {type: tool_called, name: find_order}
      - {type: contains, value: "${row.must_say}"}
"""
SHOP = '''\
ITEMS = "lamp jacket kettle backpack bookshelf mat blender tent helmet rug".split()


def find_order(number: int) -> dict:
    """Look up an order."""
    return {"item": ITEMS[number % 10], "total": 24 + 9 * (number % 10), "days": number % 100}
'''
REFUNDS = """\
You answer the customers of an online shop.
Look the order up before you answer.

Refund any order within 30 days of delivery.
After that, offer store credit.
"""
SHIPPING = "You answer the customers of an online shop.\nSay when the order was shipped.\n"


def repository() -> dict[str, str]:
    refunds = (
        f"refund-day-{day},refunds,Can I return order {1000 + day}?,refunded"
        for day in (2, 5, 9, 13, 16, 18, 21, 24, 27, 29)
    )
    shipping = (
        f"shipping-{day},shipping,Where is order {2000 + day}?,shipped" for day in range(1, 15)
    )
    return {
        "evals/support.yaml": SUITE,
        "evals/shop.py": SHOP,
        "evals/tickets.csv": "\n".join(["ticket,topic,message,must_say", *refunds, *shipping]),
        "evals/prompts/refunds.md": REFUNDS,
        "evals/prompts/shipping.md": SHIPPING,
    }


class ScriptedModel:
    def __init__(self) -> None:
        self._asked: Counter[int] = Counter()

    def __call__(self, request: dict[str, Any]) -> Reply:
        prompt, question, *later = (message["content"] for message in request["messages"])
        number = int(re.findall(r"order (\d+)", question)[0])
        if not later:
            calls = [("find_order", {"number": number})]
            return Reply(tool_calls=calls, input_tokens=640, output_tokens=18)
        self._asked[number] += 1
        vague = number % 3 == 0 and self._asked[number] % 5 in (2, 4)
        text = "Let me look into that." if vague else _answer(prompt, json.loads(later[-1]))
        return Reply(text, input_tokens=710, output_tokens=26)


def _answer(prompt: str, order: dict[str, Any]) -> str:
    window = re.search(r"within (\d+) days", prompt)
    if not window:
        return f"Your {order['item']} was shipped {order['days']} days ago."
    remedy = "refunded" if order["days"] <= int(window[1]) else "added store credit of"
    return f"Sorry about the {order['item']}. I have {remedy} ${order['total']}."


def red_check(folder: Path) -> tuple[str, Path]:
    """Give the comment as a quotation, and the report."""
    shorter = REFUNDS.replace("30 days", "14 days")
    with Hub(folder) as hub, ModelServer(ScriptedModel()) as model:
        hub.env = model.env
        # `auto` reuses only providers' own hosts. One case at a time keeps the script in order.
        hub.inputs = {"reuse": "true", "parallel": "1"}
        hub.push("main", repository()).execute(expect=0)
        pr = hub.open_pull("shorter-refunds", {"evals/prompts/refunds.md": shorter})
        step = pr.run.execute(expect=1)
    # The links, and the commands in the last fold, lead to the stand-in, which is gone.
    body = pr.comments[0].body.partition("\n")[2].rpartition("<details>")[0].rstrip()
    text = re.sub(r"\[([^]]+)\]\(http[^)]+\)", r"\1", body)
    quoted = "".join(f"> {line}".rstrip() + "\n" for line in text.splitlines())
    return quoted, step.workspace / step.outputs["report"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        comment, report = red_check(Path(folder))
        text = report.read_text(encoding="utf-8")  # its commands name the stand-in's host
        report.write_text(text.replace("http://github.localhost", "https://github.com"), "utf-8")
        with visit(browser, report.as_uri(), viewport={"width": 1200, "height": 960}) as page:
            page.screenshot(path=ROOT / "docs/report.png")
    readme = ROOT / "README.md"
    before, _, rest = readme.read_text(encoding="utf-8").partition(START)
    readme.write_text(f"{before}{START}{comment}\n{END}{rest.partition(END)[2]}", encoding="utf-8")


if __name__ == "__main__":
    main()
