"""Keeps Hebrew and Arabic in reading order in a page that runs left to right."""

import re

from driftgate.core.wording import RIGHT_TO_LEFT

_LATIN = re.compile("[A-Za-z]")
_QUOTATION = re.compile(r'(?<=")([^"]*)(?=")')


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
