"""Makes the README's comment and screenshot: `uv run --group test python -m docs.showcase`.

The real Action gates a shop's support agent, on the tests' stand-ins for GitHub and for a model.
The scripted model follows its prompt, and like a real one it varies its wording.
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
  agent: llm://gpt-6.2-sol
  system_prompt: file://prompt.md
  config: {reasoning_effort: none}
  tools: [python://shop:find_order, python://shop:refund, python://shop:give_credit]
actions: [refund, give_credit]
unchanged: [actions, facts]
samples: 3
cases:
  - from: tickets.csv
    id_column: ticket
    inputs: {message: "${row.message}"}
"""
SHOP = '''\
ITEMS = "lamp jacket kettle backpack bookshelf mat blender tent helmet rug".split()


def find_order(number: int) -> dict:
    """Look up an order."""
    return {"item": ITEMS[number % 10], "total": 24 + 9 * (number % 10), "days": number % 100}


def refund(number: int, dollars: int) -> str:
    """Pay an order back."""
    return "done"


def give_credit(number: int, dollars: int) -> str:
    """Give store credit for an order."""
    return "done"
'''
PROMPT = """\
You answer the customers of an online shop.
Be friendly.
Look the order up before you answer.
Refund any order within 30 days of delivery.
After that, offer store credit.
Keep it short.
"""
EDITS = {
    "an online shop": "our online shop",
    "Be friendly.": "Be warm, and never blame the customer.",
    "30 days": "14 days",
    "Keep it short.": "Answer in two sentences at most.",
}
OPENINGS = ("Sorry about the {item}.", "I am sorry that the {item} did not suit you.")


def repository() -> dict[str, str]:
    days = (2, 3, 5, 7, 9, 11, 13, 16, 18, 21, 24, 27, 29, 33, 40, 52)
    tickets = (f"return-day-{day},Can I return order {1000 + day}?" for day in days)
    return {
        "evals/support.yaml": SUITE,
        "evals/shop.py": SHOP,
        "evals/tickets.csv": "\n".join(["ticket,message", *tickets]),
        "evals/prompt.md": PROMPT,
    }


class ScriptedModel:
    def __init__(self) -> None:
        self._answered: Counter[int] = Counter()

    def __call__(self, request: dict[str, Any]) -> Reply:
        prompt, question, *later = (message["content"] for message in request["messages"])
        number = int(re.findall(r"order (\d+)", question)[0])
        if not later:
            calls = [("find_order", {"number": number})]
            return Reply(tool_calls=calls, input_tokens=640, output_tokens=18)
        order = json.loads(later[1])
        is_in_time = order["days"] <= int(re.findall(r"within (\d+) days", prompt)[0])
        if len(later) == 2:
            arguments = {"number": number, "dollars": order["total"]}
            calls = [("refund" if is_in_time else "give_credit", arguments)]
            return Reply(tool_calls=calls, input_tokens=710, output_tokens=24)
        self._answered[number] += 1
        opening = OPENINGS[self._answered[number] % len(OPENINGS)].format(**order)
        remedy = "refunded" if is_in_time else "added store credit of"
        text = f"{opening} I have {remedy} ${order['total']}."
        return Reply(text, input_tokens=760, output_tokens=26)


def red_check(folder: Path) -> tuple[str, Path]:
    """Give the comment as a quotation, and the report."""
    edited = re.sub("|".join(map(re.escape, EDITS)), lambda old: EDITS[old[0]], PROMPT)
    with Hub(folder) as hub, ModelServer(ScriptedModel()) as model:
        hub.env, hub.fetch_depth = model.env, 2
        # `auto` reuses only providers' own hosts. One case at a time keeps the script in order.
        hub.inputs = {"reuse": "true", "parallel": "1", "bisect": "2"}
        hub.push("main", repository()).execute(expect=0)
        pr = hub.open_pull("warmer-tone", {"evals/prompt.md": edited})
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
