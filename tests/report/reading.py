"""Reads each surface back the way its destination does."""

import io
import re
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from driftgate.report.html import html_report
from driftgate.report.markdown import job_summary, pr_comment
from driftgate.report.terminal import print_run

AWKWARD = [
    "::error::boom",
    "\n::error::boom",
    "\r  ::stop-commands::x",
    "##[error]boom",
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</details></pre>",
    "<!--",
    "]]>",
    "a | b \\| c",
    "`",
    "`a`",
    "\n```\n",
    "~~~",
    "@octocat",
    "&#64;octocat",
    "![x](https://example.com/x.png)",
    "[x]: www.example.com",
    "#12",
    ":smile:",
    "$x$",
    "**bold** _it_",
    "\n# title",
    "\n- item",
    "1. item",
    "---",
    "\\",
    "%0A",
    "\x00\x1b[31m\x07\x85",
    "\u202e\u2028\ufffe\ud83d",
    "日本語😀",
    " ",
]
awkward_text = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=5), min_size=1, max_size=5).map(
    "".join
)

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_UNCLOSED = {"br", "meta", "link", "input"}


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.open, self.attributes = [], [], set()
        self.text = self.prose = ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag not in _UNCLOSED:
            self.open.append(tag)

    def handle_endtag(self, tag):
        if self.open[-1:] == [tag]:
            self.open.pop()

    def handle_data(self, data):
        self.text += "" if "template" in self.open else data
        self.prose += " " if "code" in self.open else data


def rendered(markdown):
    return Markup(_MARKDOWN.render(markdown))


def terminal_text(run, color=False):
    stream = io.StringIO()
    print_run(run, stream, color=color)
    return stream.getvalue()


PAGES = {
    "terminal": terminal_text,
    "comment": lambda result: rendered(pr_comment(result)).text,
    "summary": lambda result: rendered(job_summary(result)).text,
    "html": lambda result: Markup(html_report(result).partition("<main>")[2]).text,
}
on_every_page = pytest.mark.parametrize("read", PAGES.values(), ids=PAGES)


def commands_in(log):
    """The lines that the Actions runner would act on."""
    lines = re.split(r"[\r\n]", log)
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


def parse_annotation(line):
    level, properties, text = re.fullmatch(r"::(\w+) ?([^\r\n]*?)::([^\r\n]*)", line).groups()
    pairs = (pair.split("=", 1) for pair in properties.split(",") if pair)
    return {"level": level, "text": unquote(text), **{k: unquote(v) for k, v in pairs}}


def listed(page):
    """The names of the cases that a browser shows."""
    return page.locator(".case:visible > summary > b").all_inner_texts()
