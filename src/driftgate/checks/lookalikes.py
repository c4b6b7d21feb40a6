"""Text as a reader sees it, whichever characters and escapes spell it."""

import re
import unicodedata
from collections.abc import Iterable

from driftgate.core.values import shared_prefix

_PLAIN_FORMS = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032\u00b4", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2028\u2029", "\n"),
    **dict.fromkeys("\ufe0e\ufe0f\u034f", ""),
}
_VISIBLY_OTHER = ("<super>", "<sub>", "<fraction>", "<circle>")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}+)(?=\S)([^*\n]{1,200}+)(?<=\S)\1(?![\w*])")
_MARKUP = re.compile(
    r"(?<!\w)(_{1,3}+|`)(?P<marked>[^_`\n]{1,200}+)\1(?!\w)|\[(?P<linked>[^\[\]\n]{1,200}+)\]\([^()\s]*+\)"
    r"|</?(?:a|b|i|u|em|strong|code|mark|span)\b[^<>]{0,200}+>"
)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(["'\\/nrt_*$#.!()\[\]-]))""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


class _PlainForms(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        self[code] = _plain_form(chr(code))
        return self[code]


_TABLE = _PlainForms()


def plain(text: str) -> str:
    """Give each character its plainest look-alike, and drop those that cannot be seen."""
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TABLE))


def _plain_form(character: str) -> str:
    if character in _PLAIN_FORMS:
        return _PLAIN_FORMS[character]
    if unicodedata.category(character) == "Cf":
        return ""
    if unicodedata.decomposition(character).startswith(_VISIBLY_OTHER):
        return character
    return unicodedata.normalize("NFKC", character)


def without_emphasis(text: str) -> str:
    """Drop Markdown's asterisks around words."""
    return _EMPHASIS.sub(r"\2", text) if "*" in text else text


def without_markup(text: str) -> str:
    """Drop the other Markdown and HTML that can stand within a phrase, and keep its words."""
    has_marks = "_" in text or "`" in text or "[" in text or "<" in text
    return _MARKUP.sub(r"\g<marked>\g<linked>", text) if has_marks else text


def unescaped(text: str) -> str:
    """Undo the backslash escapes of JSON, Python and Markdown, wherever they stand."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2]
        return chr(int(code, 16)) if code else _ESCAPED.get(escape[3], escape[3])

    halves = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def hidden_difference(expected: str, actual: str) -> str:
    """Name the first characters that differ if they are hard to tell apart, else give ""."""
    at = shared_prefix(expected, actual)
    pair = expected[at : at + 1], actual[at : at + 1]
    rest_looks_equal = plain(expected[at + 1 :]) == plain(actual[at + 1 :])
    is_odd = any(not (one.isascii() and one.isprintable()) for one in pair)
    if not (is_odd and (plain(expected) == plain(actual) or rest_looks_equal)):
        return ""
    return f" (character {at + 1:,} is {_named(pair[1])}, not {_named(pair[0])})"


def odd_characters(texts: Iterable[str]) -> list[str]:
    """Name the characters that only look like plainer ones."""
    found = dict.fromkeys(character for text in texts for character in text)
    return [
        _named(one)
        for one in found
        if one == "\r" or unicodedata.combining(one) or _plain_form(one) != one
    ]


def _named(character: str) -> str:
    if not character:
        return "the end"
    name = "CARRIAGE RETURN" if character == "\r" else unicodedata.name(character, "")
    return f"U+{ord(character):04X} {name}".rstrip()
