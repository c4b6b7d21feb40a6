"""`contains` and `not_contains`, which look for text as a reader would."""

import re
from collections.abc import Iterator, Sequence

from driftgate.checks.lookalikes import (
    plain,
    unescaped,
    without_emphasis,
    without_markup,
)
from driftgate.checks.outcome import Outcome, Uncheckable, failed, passed, quote
from driftgate.checks.structure import as_json, content_of
from driftgate.checks.text import mismatch, near
from driftgate.core.emptiness import without_terminal_codes
from driftgate.core.values import Json, leaves
from driftgate.spec.assertions import Contains
from driftgate.spec.filling import ListCell
from driftgate.spec.rows import Cell

_MOST_ENCODINGS = 3
"""How often a text may have been put into JSON, one inside the other."""


def contains(outputs: Sequence[Json], check: Contains) -> Outcome:
    subject, text = check.path or "the output", content_of(outputs)
    for value in _values(check):
        if _find(value, _readings(outputs, value), check.ignore_case):
            continue
        expected = f"expected {subject} to contain {quote(value)}"
        if _find(value, _readings(outputs, value), ignore_case=True):
            return failed(f"{expected}, but it has that only in another letter case")
        if value.strip() and " ".join(value.split()) in " ".join(text.split()):
            return failed(f"{expected}, but it has that only with other spaces or line breaks")
        return mismatch(expected, text, subject)
    return passed(f"contains {' and '.join(map(quote, _values(check)))}")


def lacks(outputs: Sequence[Json], check: Contains) -> Outcome:
    for value in _values(check):
        found = _find(value, _suspicious_readings(outputs, value), check.ignore_case)
        # A YAML block, written with `|` or `>`, ends in a line break that nobody typed.
        if not found and (isinstance(value, Cell) or re.search(r"\S\n\Z", value)):
            found = _find_as_word(value, _suspicious_readings(outputs, value), check.ignore_case)
        if found:
            expected = f"expected {check.path or 'the output'} not to contain {quote(value)}"
            return failed(f"{expected}, but it does: {near(*found)}")
    return passed(f"does not contain {' or '.join(map(quote, _values(check)))}")


def _values(check: Contains) -> list[str]:
    written = [check.value] if isinstance(check.value, str) else check.value
    values = [
        text for one in written for text in (one.items if isinstance(one, ListCell) else [one])
    ]
    if not all(values):
        raise Uncheckable("the text to look for is empty, so this check could never fail")
    return values


def _readings(outputs: Sequence[Json], value: str) -> Iterator[str]:
    """Yield the outputs as one text, then each text within them, free of JSON's escapes."""
    yield content_of(outputs)
    level = [output for output in outputs if not isinstance(output, str)]
    texts = [output for output in outputs if isinstance(output, str)]
    for _ in range(_MOST_ENCODINGS + 1):
        fields = (part for path, leaf in leaves(level).items() for part in (*path, leaf))
        found = list(dict.fromkeys(part for part in fields if isinstance(part, str)))
        yield from found
        if value.isspace():
            return  # a line break is then about the JSON's own layout
        level, texts = [parsed for text in (*texts, *found) for parsed in _as_json(text)], []


def _as_json(text: str) -> Iterator[Json]:
    try:
        if "\\" in text:
            yield as_json(text)
    except Uncheckable:
        return


def _suspicious_readings(outputs: Sequence[Json], value: str) -> Iterator[str]:
    """Also yield each text without stray escapes, spaces and markup, which excuse nothing."""
    for text in _readings(outputs, value):
        yield text
        if "\\" in text and not value.isspace():
            yield unescaped(text)
        if "  " in text and value.strip():
            yield re.sub(" +", " ", text)
        if any(map(str.isalnum, value)) and (bare := without_markup(text)) != text:
            yield bare
        # One who forbids markup wants it escaped.
        if "&" in text and not re.search("[<>&]", value):
            import html

            yield html.unescape(text)


def _find(value: str, readings: Iterator[str], ignore_case: bool) -> tuple[str, int] | None:
    """Find the reading that holds the value, and the position in it."""
    # A value without a letter or digit, such as a curly quote, is about that very character.
    is_words = any(map(str.isalnum, value))
    for text in readings:
        for sought, seen in _spellings(value, text) if is_words else [(value, text)]:
            at = seen.casefold().find(sought.casefold()) if ignore_case else seen.find(sought)
            if at >= 0:
                return seen, at
    return None


def _spellings(value: str, text: str) -> Iterator[tuple[str, str]]:
    yield value, text
    value, text = plain(value), plain(text)
    yield value, text
    yield value, without_emphasis(without_terminal_codes(text))


def _find_as_word(value: str, readings: Iterator[str], ignore_case: bool) -> tuple[str, int] | None:
    """Find a value with a space at its edge as a whole word: "free " finds "free."."""
    whole = plain(value)
    word = whole.strip()
    if word == whole or not any(map(str.isalnum, word)):
        return None
    start, end = r"(?<!\w)" * whole[0].isspace(), r"(?!\w)" * whole[-1].isspace()
    pattern = re.compile(start + re.escape(word) + end, re.IGNORECASE if ignore_case else 0)
    matches = filter(None, (pattern.search(plain(text)) for text in readings))
    return next(((match.string, match.start()) for match in matches), None)
