"""Compares the texts in a tool's arguments. A program reads most of them, and to the letter."""

import re
from collections.abc import Hashable

from driftgate.compare.facts.fact import stem
from driftgate.compare.facts.reading import read
from driftgate.compare.facts.texts import clipped, text_changes
from driftgate.results.changes import Change

_FEWEST_WORDS = 4
_SENTENCE_END = re.compile(r"""[\w%)"'][.!?](?!\S)|。""")
_CODE_MARK = re.compile(r"(?<!\S)(?:--?[a-zA-Z]|[.~]*/[\w*])|[=<>{}\\]|&&|\w\(")
_NOT_A_PHRASE = re.compile(r"[^\w\s,.'’$€£%-]|_|[^\W\d]\.\w")


def argument_changes(old: str, new: str) -> list[Change]:
    """Compare prose by its facts, and a name, a path, a query or a command as it is written."""
    if _is_prose(old) and _is_prose(new):
        return text_changes(old, new)
    if old.strip() == new.strip() or _spelling(old) == _spelling(new):
        return []
    return [clipped(Change("value", old, new))]


def _is_prose(text: str) -> bool:
    """Tell whether it has sentences or small words, and no more marks of code than sentences."""
    words, sentences = text.split(), len(_SENTENCE_END.findall(text))
    has_small_word = any(word.islower() and stem(word) is None for word in words)
    is_worded = len(words) >= _FEWEST_WORDS and (sentences > 0 or has_small_word)
    return (is_worded or "。" in text) and len(_CODE_MARK.findall(text)) <= sentences


def _spelling(text: str) -> str | list[Hashable]:
    """Give a key that is equal for "May 20" and "20 may". Only a plain phrase has two spellings."""
    is_id = len(text.split()) == 1 and not text.isalpha()
    if is_id or _CODE_MARK.search(text) or _NOT_A_PHRASE.search(text):
        return text
    reading = read(text)
    pieces: list[Hashable] = []
    done = 0
    for fact in (token for token in reading.tokens if token.facts):
        pieces += [*reading.text[done : fact.start].casefold().split(), fact.term]
        done = fact.end
    return [*pieces, *reading.text[done:].casefold().split()]
