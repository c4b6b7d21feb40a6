"""Finds a verdict that was swapped for its opposite: approved and denied, safe and unsafe."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from driftgate.compare.facts.fact import Token
from driftgate.compare.facts.negations import is_plain_negation
from driftgate.compare.facts.reading import Reading
from driftgate.compare.facts.words import Index, Terms, stem
from driftgate.results.changes import Change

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
_NEGATIVE_PREFIX = re.compile(
    r"(?:un(?!der|i[tvfoq])|non|dis|in(?!ter|to|cl|form)|im|ir|il)(\w{4,})"
)
_ANSWER = re.compile(r"(?:no|yes) ?(?:[,.!;|—-](?!\w)|$)", re.I | re.M)
_REACH = 8
_NEGATION_REACH = 4


def _poles(table: str) -> dict[str, tuple[str, bool]]:
    """Give each word its row, and whether it is on the row's first side."""
    return {
        word: (row, side == 0)
        for row in table.strip().splitlines()
        for side, words in enumerate(row.split("/"))
        for word in words.split()
    }


_VERDICT_POLES, _RELATION_POLES = _poles(_VERDICTS), _poles(_RELATIONS)


class _Pole(NamedTuple):
    """A word that is one end of a scale."""

    scale: Hashable
    is_positive: bool
    text: str
    context: Terms


def opposite_changes(old: Reading, new: Reading) -> Iterator[Change]:
    """Find the words whose nearest match in the other text is their opposite, both ways round."""
    roots = {root for side in (old, new) for token in side.tokens if (root := _root(token, side))}
    before, after = list(_poles_in(old, roots)), list(_poles_in(new, roots))
    backwards = list(_nearest(after, before))
    for was, place in zip(before, _nearest(before, after), strict=True):
        if place is not None and (back := backwards[place]) is not None:
            now = after[place]
            if now.is_positive not in (was.is_positive, before[back].is_positive):
                yield Change("opposite", was.text, now.text)


def _nearest(poles: Sequence[_Pole], others: Sequence[_Pole]) -> Iterator[int | None]:
    """Find where the other text has each one's scale, said of the same thing."""

    def keyed(pole: _Pole) -> Terms:
        return frozenset((pole.scale, term) for term in (*pole.context, None))

    index = Index(map(keyed, others))
    for pole in poles:
        ranks = [
            (count, others[at].is_positive == pole.is_positive, at)
            for at, count in index.shared(keyed(pole)).items()
            if 2 * (count - 1) >= min(len(pole.context), len(others[at].context))
        ]
        yield max(ranks)[-1] if ranks else None


def _root(token: Token, reading: Reading) -> Hashable:
    """Give the term that a word negates with a prefix, as "unsafe" does "safe"."""
    if reading.text.endswith(("non-", "Non-"), 0, token.start):
        return token.term
    prefixed = _NEGATIVE_PREFIX.fullmatch(token.text.lower())
    return prefixed and stem(prefixed[1])


def _poles_in(reading: Reading, roots: set[Hashable]) -> Iterator[_Pole]:
    for clause in (clause for sentence in reading.sentences for clause in sentence.clauses):
        for place, token in enumerate(clause.tokens):
            word, root = token.text.lower(), _root(token, reading)
            if not (
                root or token.term in roots or word in _VERDICT_POLES or word in _RELATION_POLES
            ):
                continue
            near = clause.tokens[max(place - _REACH, 0) : place + _REACH]
            context = frozenset(t.term for t in near if t.term and t.text != "non") - {token.term}
            context = context or clause.labels
            before = clause.tokens[max(place - _NEGATION_REACH, 0) : place]
            is_negated = any(is_plain_negation(each, reading) for each in before)
            if word in ("yes", "no") and not _ANSWER.match(reading.text, token.start):
                pass
            elif word in _VERDICT_POLES:
                row, sign = _VERDICT_POLES[word]
                yield _Pole(row, sign != is_negated, token.text, context)
            elif word in _RELATION_POLES:
                row, sign = _RELATION_POLES[word]
                following = next((t for t in near if t.start > token.start and t.term), None)
                if following:
                    text = reading.text[token.start : following.end]
                    yield _Pole((row, following.term), sign != is_negated, text, context)
            if root or token.term in roots:
                text = f"non-{token.text}" if root == token.term else token.text
                yield _Pole(root or token.term, (not root) != is_negated, text, context)
