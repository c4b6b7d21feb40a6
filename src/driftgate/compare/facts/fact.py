"""A fact as it was read from a text."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from driftgate.results.changes import ChangeKind


class Fact(NamedTuple):
    kind: ChangeKind
    key: tuple[Hashable, ...]
    """Equal for every way to write the fact."""
    readings: tuple[Hashable, ...] = ()
    """Keys that may mean the same: "30 days" may be written "30", and 3:00 may be 15:00."""
    implies: Hashable = None
    """The key of a vaguer fact that this one keeps, as "March 3" keeps "March"."""
    weak: bool = False
    """Often a figure of speech, like "one" and "first": it can be replaced, but not dropped."""


class Token(NamedTuple):
    text: str
    term: Hashable
    """What it is recognised by in another wording: a word's stem, or a fact's key. None for a
    word that every text has."""
    start: int
    facts: tuple[Fact, ...] = ()
    in_range: str = ""
    """The range that it is one end of, such as "3 to 5 days"."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_weekday_of_date(self) -> bool:
        """Whether it is the Monday of "Monday, 9 June"."""
        return any(fact.weak and fact.key[0] == "weekday" for fact in self.facts)


class Reader(NamedTuple):
    """One written form, and the facts that a match of it states."""

    pattern: re.Pattern[str]
    read: Callable[[re.Match[str]], Iterable[Fact]]


def one_of(words: Iterable[str]) -> str:
    """A pattern for any of the words, the longest first."""
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))})"
