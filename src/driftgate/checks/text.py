"""`regex` and `equals` on an output's text. Both are exact."""

from driftgate.checks.lookalikes import hidden_difference, odd_characters, plain
from driftgate.checks.outcome import (
    LONGEST_WORD,
    QUOTED_CHARACTERS,
    Outcome,
    Uncheckable,
    failed,
    passed,
    quote,
)
from driftgate.core.patterns import PatternError, regex_finds
from driftgate.core.values import shared_prefix
from driftgate.core.wording import listed

_SHORT_OUTPUT = 30


def matches(text: str, pattern: str, subject: str = "the output") -> Outcome:
    if not pattern:
        raise Uncheckable("the pattern is empty, so this check could never fail")
    if regex_finds(pattern, text):
        if "(?!" in pattern and "\n" in text and not regex_finds(f"(?s){pattern}", text):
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
