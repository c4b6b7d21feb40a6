"""Reads the words that have an opposite: approved and denied, safe and unsafe."""

import re
from collections.abc import Hashable, Iterator

from driftgate.compare.facts.fact import Fact, Token, stem
from driftgate.compare.facts.negations import is_plain_negation
from driftgate.compare.facts.reading import Reading

_VERDICTS = """
    approve approved accepted granted / deny denied reject rejected declined refused dismissed
    succeeded successful successfully passed / failed unsuccessful unsuccessfully
    allowed permitted / forbidden prohibited banned blocked disallowed
    confirmed booked renewed / cancelled canceled
    enabled activated active / disabled deactivated inactive suspended expired
    included includes / excluded excludes
    required mandatory / optional
    credited refunded / debited charged
    added / removed
    open / closed
    true correct / false wrong incorrect
    yes / no
    positive / negative
    increased increase rose raised / decreased decrease fell dropped reduced lowered
    upgraded / downgraded
    maximum / minimum
"""
# These oppose each other only before the same word: "with a receipt", "at least 5".
_RELATIONS = """
    with / without
    before / after
    more higher greater / less fewer lower
    above over / below under
    least / most
    earlier / later
"""
_PREFIXED = re.compile(r"(?:un(?!der|i[tvfoq])|non|dis|in(?!ter|to|cl|form)|im|ir|il)(\w{4,})")
_ANSWER = re.compile(r"no ?(?:[,.!;|—-](?!\w)|$)", re.I | re.M)
_NEGATION_REACH = 4


def _ends(table: str) -> dict[str, tuple[str, bool]]:
    """Give each word its row, and whether it is on the row's first side."""
    return {
        word: (row, side == 0)
        for row in table.strip().splitlines()
        for side, words in enumerate(row.split("/"))
        for word in words.split()
    }


_VERDICT_ENDS, _RELATION_ENDS = _ends(_VERDICTS), _ends(_RELATIONS)


def negated_root(token: Token, reading: Reading) -> Hashable:
    """Give the term that a word negates with a prefix, as "unsafe" does "safe"."""
    if reading.text.endswith(("non-", "Non-"), 0, token.start):
        return token.term
    prefixed = _PREFIXED.fullmatch(token.text.lower())
    return stem(prefixed[1]) if prefixed else None


def opposite_facts(
    token: Token, left: list[Token], right: list[Token], reading: Reading, roots: set[Hashable]
) -> Iterator[Fact]:
    """Read a word as one end of a scale, given its neighbours, the nearest first."""
    word, ends = token.text.lower(), list[tuple[Hashable, bool]]()
    if word in _VERDICT_ENDS and (word != "no" or _ANSWER.match(reading.text, token.start)):
        ends.append(_VERDICT_ENDS[word])
    elif word in _RELATION_ENDS and (term := next((t.term for t in right if t.term), None)):
        row, is_first = _RELATION_ENDS[word]
        ends.append(((row, term), is_first))
    if (root := negated_root(token, reading)) in roots or token.term in roots:
        ends.append((root, False) if root in roots else (token.term, True))
    for scale, is_first in ends:
        is_negated = any(is_plain_negation(each, reading) for each in left[:_NEGATION_REACH])
        yield Fact("opposite", (scale, is_first != is_negated), weak=True)
