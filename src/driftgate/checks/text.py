"""Checks on an output's text. `contains` reads it as a person would; the others are exact."""

import re
from collections.abc import Iterator, Sequence

from driftgate.checks.evidence import as_json, content_of
from driftgate.checks.lookalikes import (
    hidden_difference,
    odd_characters,
    plain,
    unescaped,
    without_emphasis,
    without_markup,
)
from driftgate.checks.outcome import (
    LONGEST_WORD,
    QUOTED_CHARACTERS,
    Outcome,
    Uncheckable,
    failed,
    passed,
    quote,
)
from driftgate.core.emptiness import without_terminal_codes
from driftgate.core.patterns import PatternError, only_forbids, regex_finds
from driftgate.core.values import Json, leaves, shared_prefix
from driftgate.core.wording import listed
from driftgate.spec.assertions import Contains
from driftgate.spec.cells import Cell, ListCell

_SHORT_OUTPUT = 30
_MOST_ENCODINGS = 3
"""How often a text may have been put into JSON, one inside the other."""


def contains(outputs: Sequence[Json], check: Contains) -> Outcome:
    subject, text, values = check.path or "the output", content_of(outputs), _values(check)
    found = [one for one in values if _find(one, _readings(outputs, one), check.ignore_case)]
    if found if check.any else found == values:
        return passed(f"contains {' and '.join(map(quote, found))}")
    absent = values if check.any else [next(one for one in values if one not in found)]
    expected = f"expected {subject} to contain {' or '.join(map(quote, absent))}"
    for value in absent:
        if _find(value, _readings(outputs, value), ignore_case=True):
            return failed(f"{expected}, but it has that only in another letter case")
        if value.strip() and " ".join(value.split()) in " ".join(text.split()):
            return failed(f"{expected}, but it has that only with other spaces or line breaks")
    return mismatch(expected, text, subject)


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


def matches(text: str, pattern: str, subject: str = "the output") -> Outcome:
    if not pattern:
        raise Uncheckable("the pattern is empty, so this check could never fail")
    if regex_finds(pattern, text):
        if "(?!" in pattern and "\n" in text and not regex_finds(f"(?s){pattern}", text):
            if only_forbids(pattern):
                return mismatch(f"expected every line to match /{pattern}/", text, subject)
            raise Uncheckable(
                f"/{pattern}/ matches only because `.` stops at a line break; start it with (?s) "
                r"to look at every line, or write [^\n] for `.` to look at one"
            )
        return passed(f"matches /{pattern}/")
    hint = _hidden_mismatch(text, pattern)
    return mismatch(f"expected {subject} to match /{pattern}/", text, subject, hint)


def _hidden_mismatch(text: str, pattern: str) -> str:
    try:
        if (plain(pattern), plain(text)) == (pattern, text):
            return ""
        if not regex_finds(plain(pattern), plain(text)):
            return ""
    except PatternError:
        return ""
    sides = {"the output": odd_characters([text]), "the pattern": odd_characters([pattern])}
    odd = " and ".join(f"{side} has {listed(names)}" for side, names in sides.items() if names)
    return f" (it only looks like a match: {odd})" if odd else ""


def equals(text: str, value: str, subject: str = "the output") -> Outcome:
    if text == value:
        return passed(f"equals {quote(value)}")
    expected, hint = f"expected {subject} to be {quote(value)}", hidden_difference(value, text)
    if text.split() == value.split():
        return failed(f"{expected}, but it differs in spaces or line breaks: {quote(text)}{hint}")
    agreed = shared_prefix(text, value)
    if agreed > QUOTED_CHARACTERS // 2:
        return failed(
            f"{subject} differs from character {agreed + 1:,} on: "
            f"expected {near(value, agreed)}, but it was {near(text, agreed)}{hint}"
        )
    return mismatch(expected, text, subject, hint)


def mismatch(expected: str, text: str, subject: str, hint: str = "") -> Outcome:
    """Fail with what was expected, and a quotation of the text that was found."""
    reason = f"{expected}, but it was {quote(text) if text else 'empty'}{hint}"
    repeats_output = subject == "the output" and len(text) >= _SHORT_OUTPUT
    return Outcome("failed", reason, brief=expected + hint if repeats_output else "")


def near(text: str, position: int) -> str:
    """Quote the text from shortly before the position, at the start of a word if one is near."""
    before = max(position - QUOTED_CHARACTERS // 4, 0)
    start = max(text.rfind(gap, 0, before) for gap in ' \n"。') + 1
    start = start if before - start <= LONGEST_WORD else before
    return quote("…" + text[start:] if start else text)
