"""The size of a large run's HTML report, and how soon it can be used in Chromium.

python -m benchmarks.large_report [--cases 10000] [--failures 500]
"""

# The test helpers that it borrows have no types.
# mypy: allow-untyped-calls

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser

from driftgate.report.html import html_report
from tests.support.browser import chromium
from tests.support.results import ENGLISH, large_run

MOST_BYTES = 10_000_000
MOST_SECONDS = 2.0
ROUNDS = 5
VOCABULARIES = {"English": ENGLISH, "Japanese": ("注文", "返金", "荷物", "月曜日", "発送", "です")}
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def seconds_in_browser(browser: Browser, report: Path, last_case: str) -> tuple[float, float]:
    """From opening the file until a click on the grid has shown a diff; then one search."""
    with browser.new_context() as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate("document.querySelector('.grid a:nth-child(20)').click()")
        page.wait_for_function("() => document.querySelector('.case:target[open] .diff')")
        page.evaluate(PAINTED)
        usable = time.perf_counter()
        page.evaluate(
            """(text) => {
                const search = document.querySelector("#search");
                search.value = text;
                search.dispatchEvent(new Event("input", { bubbles: true }));
            }""",
            last_case,
        )
        page.evaluate(PAINTED)
        searched = time.perf_counter()
        assert page.inner_text("#matches").startswith("1 of")
        return usable - start, searched - usable


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--failures", type=int, default=500)
    options = parser.parse_args()

    print("| Outputs | Size | Written in | Usable in | First search |\n|---|---|---|---|---|")
    met = True
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for language, words in VOCABULARIES.items():
            run = large_run(options.cases, options.failures, words=words)
            report = Path(folder, "report.html")
            start = time.perf_counter()
            size = report.write_bytes(html_report(run).encode())
            written = time.perf_counter() - start
            name = run.cases[-1].key.case_id
            rounds = [seconds_in_browser(browser, report, name) for _ in range(ROUNDS)]
            usable, search = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"| {language} | {size / 1e6:.1f} MB | {written:.2f} s | {usable:.2f} s "
                f"| {search:.2f} s |"
            )
            met &= size < MOST_BYTES and usable < MOST_SECONDS
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
