"""Makes the README's comment and screenshot: `uv run python -m docs.showcase`.

The Action runs on examples/support, against the tests' stand-in for GitHub.
"""

import re
import tempfile
from pathlib import Path

from tests.support.browser import chromium, visit
from tests.support.github import Hub
from tests.support.process import ROOT

START, END = "<!-- comment: made by docs/showcase.py -->\n", "<!-- end of comment -->"


def red_check(folder: Path) -> tuple[str, Path]:
    """The comment as a quotation, and the report."""
    files = {
        f"evals/{name}": (ROOT / "examples/support" / name).read_text(encoding="utf-8")
        for name in ("agent.py", "suite.yaml", "tickets.csv")
    }
    shorter = files["evals/agent.py"].replace("REFUND_WINDOW_DAYS = 30", "REFUND_WINDOW_DAYS = 14")
    with Hub(folder) as hub:
        hub.push("main", files).execute(expect=0)
        pr = hub.open_pull("shorter-refunds", {"evals/agent.py": shorter})
        step = pr.run.execute(expect=1)
    # The links lead to the stand-in, which is gone.
    text = re.sub(r"\[([^]]+)\]\(http[^)]+\)", r"\1", pr.comments[0].body.partition("\n")[2])
    quoted = "".join(f"> {line}".rstrip() + "\n" for line in text.splitlines())
    return quoted, step.workspace / step.outputs["report"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        comment, report = red_check(Path(folder))
        with visit(browser, report.as_uri(), viewport={"width": 1100, "height": 900}) as page:
            page.screenshot(path=ROOT / "docs/report.png")
    readme = ROOT / "README.md"
    before, _, rest = readme.read_text(encoding="utf-8").partition(START)
    readme.write_text(f"{before}{START}{comment}\n{END}{rest.partition(END)[2]}", encoding="utf-8")


if __name__ == "__main__":
    main()
