"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from docs import generate
from docs.showcase import END, START, red_check
from tests.support.model_server import ModelServer
from tests.support.process import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
NAMED_FILE = re.compile(r"^```\w+\n# (evals/\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall("^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub("`.*?`", "", prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")

    assert broken == []
    manual = (page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))
    assert [page for page in manual if page not in README] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if NAMED_FILE.search(page.read_text(encoding="utf-8"))]
)
def test_the_files_that_a_page_shows_run_and_can_be_blessed(page, project):
    for name, text in NAMED_FILE.findall(page.read_text(encoding="utf-8")):
        project.write(name, text)

    with ModelServer() as model:
        project.env = model.env
        total = project.run("run", "--json", expect=0).json["total"]
        project.run("bless", expect=0)

        assert project.run("run", "--json", expect=0).json["passed"] == total > 0


@pytest.mark.parametrize("name", generate.PAGES)
def test_a_generated_page_is_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == generate.page_text(name), "run `uv run python -m docs.generate`"


def test_the_readme_shows_the_comment_that_the_action_writes(tmp_path):
    def steady(comment):
        timeless = re.sub(r"Latency:.*|[\d-]+ [\d:]+ UTC", "", comment)
        return re.sub(r"\b[0-9a-f]{7,12}\b", "", timeless).strip()

    shown = README.partition(START)[2].partition(END)[0]

    assert steady(shown) == steady(red_check(tmp_path)[0]), "run `python -m docs.showcase`"


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^(\S+) +# runs driftgate's tests", README, re.MULTILINE)[1]

    assert f"all) lint; {command} ;;" in (ROOT / ".ci/run").read_text(encoding="utf-8")
