"""The page of `driftgate evaluate`, in a browser."""

import re

from tests.support.browser import PHONE, chromium, scrolls_sideways, serious_violations, visit

SCRIPT = """
import os
from driftgate import evaluate
NEW = int(os.environ["NEW"])

@evaluate("routing")
def routing(ev):
    for n in range(20):
        with ev.case(f"ticket-{n}"):
            ev.metric("correct", not (NEW and n == 13))
            ev.metric("route", {"team": "billing", "note": "<b>urgent</b>"})

@evaluate("index")
def index(ev):
    ev.metric("documents", 1234567 + NEW, better="lower")
    ev.budget(token=1)

@evaluate("greeting")
def greeting(ev):
    reply = "Go away." if NEW else "Hello."
    assert reply.startswith("Hello")
"""


def test_the_page_names_the_row_that_fell_and_shows_each_value_whole(project):
    project.write("s.py", SCRIPT)
    project.run("evaluate", "--report", "old.json", env={"NEW": 0}, expect=0)
    project.run("evaluate", "--baseline=old.json", "--report=page.html", env={"NEW": 1}, expect=1)

    with chromium() as browser, visit(browser, (project.path / "page.html").as_uri()) as page:

        def cells(table, name):
            row = table.get_by_role("row").filter(has=page.get_by_role("cell", name=name))
            return row.first.get_by_role("cell").all_inner_texts()

        assert "Failed" in page.locator("h1").inner_text()
        findings = " ".join(page.locator(".findings").all_inner_texts())
        assert "no longer true in ticket-13" in findings and "ignores 'token'" in findings
        failure = page.locator(".findings li", has_text="greeting failed").inner_text()
        assert "reply = 'Go away.'" in failure and "case_runtime_error" not in failure
        assert re.findall(r"s\.py:\d+", failure) == ["s.py:21"]
        route = '{"team": "billing", "note": "<b>urgent</b>"}'
        first = page.get_by_role("group", name="Subcases of routing").get_by_role("row").nth(1)
        assert first.is_visible()
        shown = first.get_by_role("cell").all_inner_texts()
        assert shown == ["ticket-13", "passed", "false was true", route]
        metrics = page.get_by_role("region", name="Metrics")
        assert cells(metrics, "route") == ["route", "table", f"{route} × 20"]
        comparison = page.get_by_role("region", name="Comparison")
        assert cells(comparison, "documents")[1:] == ["1,234,567", "1,234,568", "regressed"]
        assert serious_violations(page) == []
        page.set_viewport_size(PHONE)
        assert not scrolls_sideways(page)
