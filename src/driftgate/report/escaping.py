"""Keeps arbitrary text as text, and in its reading order, in each place it is sent to."""

import json
import re

from driftgate.core.values import Json
from driftgate.core.wording import RIGHT_TO_LEFT

# Control codes, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSAFE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_INVISIBLE = re.compile(f"[\x00-\x08\x0b-\x1f{_UNSAFE}]")
_UNSAFE_IN_JSON = re.compile(rf"[{_UNSAFE}]|(?<=##)\[")
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*)::", re.MULTILINE)

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")
_QUOTED_COMMAND = re.compile(r"(?<!\S)`([^`]+)`(?=[.,;:)]?(?:\s|$))")
_STARTS_A_BLOCK = re.compile(r"^(?=[-+=])|^\d+(?=[.)])")
# GitHub makes mentions, links and emoji of these even when they are backslash-escaped.
_LIVE_ON_GITHUB = re.compile(r"@|://|www\.|(#|gh-)\d|:[\w+-]+:", re.IGNORECASE)
_LATIN = re.compile("[A-Za-z]")
_QUOTATION = re.compile(r'(?<=")([^"]*)(?=")')


def visible(text: str) -> str:
    """Spell out control codes, as in `\\x1b`. Line feeds and tabs stay."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def log_text(text: str) -> str:
    """Escape text for a terminal or an Actions log, where `::` and `##[` start commands."""
    return _WORKFLOW_COMMAND.sub(r"\1\\::", visible(text)).replace("##[", "##\\[")


def json_text(value: Json) -> str:
    """Write indented JSON that is safe in a log and still parses to the same value."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def markdown_text(text: str) -> str:
    """Escape one line of prose, so that GitHub shows it as it is written."""
    words = (
        markdown_code(word) if _LIVE_ON_GITHUB.search(word) else _escaped(word)
        for word in visible(text).split()
    )
    return _STARTS_A_BLOCK.sub(r"\g<0>\\", " ".join(words), count=1)


def markdown_advice(text: str) -> str:
    """Escape one of our own sentences, keeping the commands that it marks with backticks."""
    parts = _QUOTED_COMMAND.split(text)
    marked = (
        f" {markdown_code(part)}"
        if position % 2
        else f"{part[:1].isspace() * ' '}{markdown_text(part)}"
        for position, part in enumerate(parts)
    )
    return "".join(marked).strip()


def markdown_code(text: str) -> str:
    text = " ".join(visible(text).split()) or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def markdown_block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{visible(text)}\n{fence}"


def _escaped(word: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", word)


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def direction(text: str) -> str:
    """Give the attribute for an element that holds the text: most letters decide."""
    if text.isascii() or len(RIGHT_TO_LEFT.findall(text)) <= len(_LATIN.findall(text)):
        return ""
    return " dir=rtl"


def isolated(text: str) -> list[tuple[str, bool]]:
    """Split a sentence of ours at the right-to-left texts that it quotes, and mark those."""
    if not RIGHT_TO_LEFT.search(text):
        return [(text, False)]
    return [(part, bool(direction(part))) for part in _QUOTATION.split(text)]
