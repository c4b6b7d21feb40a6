"""A fact or a word as it was read from a text, and how it is recognised in another."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from driftgate.results.changes import ChangeKind

Terms = frozenset[Hashable]

_COMMON_WORDS = """
    a an the this that these those there here it its i me my we us our you your he him his she her
    they them their who which what is are was were be been being am do does did have has had will
    would shall should can could may might must of in on at to from by for with as or into about
    than then also just please any some all very yet still now not no never cannot nor neither
    non
"""
_COMMON = frozenset(_COMMON_WORDS.split())
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|(?<!s)s|ly)$")
_MOST_PLACES = 16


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

    @property
    def sort(self) -> Hashable:
        """Equal for facts that could trade places, such as two prices."""
        if self.kind in ("number", "opposite"):
            return self.kind, self.key[self.kind == "number"]  # its unit, or its scale
        return self.kind, self.key[0] == "zone"

    @property
    def meanings(self) -> set[Hashable]:
        """Its key, and what it may mean if it is an ambiguous date or time, such as 11:00."""
        return {self.key, *(self.readings if self.key[0] in ("am or pm", "day or month") else ())}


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


@lru_cache(maxsize=4096)
def stem(word: str) -> str | None:
    """What "ships", "shipped" and "shipping" share. None for a word that every text has."""
    word = word.lower().replace(" ", "-")
    if word.endswith("n't") or (word := word.partition("'")[0]) in _COMMON:
        return None
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word).rstrip("eiy")) or word


def overlap(one: Terms, other: Terms) -> float:
    """Return the share of their terms that two sets have in common."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1


class Index:
    """Finds the sets of terms that share something with a given one."""

    def __init__(self, entries: Iterable[Terms]) -> None:
        places: dict[Hashable, list[int]] = defaultdict(list)
        for place, terms in enumerate(entries):
            for term in terms:
                places[term].append(place)
        self._places = {term: each for term, each in places.items() if len(each) <= _MOST_PLACES}

    def shared(self, terms: Terms) -> dict[int, int]:
        """How many terms each entry shares, by its place. A term that is in many entries tells
        none of them apart, and leaving it out keeps the time linear."""
        counts: dict[int, int] = {}
        for term in terms:
            for place in self._places.get(term, ()):
                counts[place] = counts.get(place, 0) + 1
        return counts
