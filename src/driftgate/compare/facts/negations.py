"""Finds the statements that gained or lost a negation."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from driftgate.compare.facts.fact import Index, Terms, Token, stem
from driftgate.compare.facts.reading import REACH, Clause, Reading, Sentence
from driftgate.results.changes import Change

_PLAIN = re.compile(
    r"(?:no|not|never|cannot|none|nothing|nobody|nowhere|neither|unable|\w+n't"
    r"|(?:do|does|did|is|are|was|ca|wo|could|would|has|have)nt"
    r"|out of stock|sold out|(?:fail(?:s|ed)?|refused) to)\b",
    re.I,
)
# From the negation on, these deny nothing.
_IDIOM = re.compile(
    r"(?<![a-z] )no (?:problem|trouble|worries)\b(?! (?:with|was|found)\b)|no ?(?:[,.!;|—-]|$)"
    r"|no (?:doubt|matter)|not (?:only|just|least|to mention)\b"
    r"|(?:not|don't|never) (?:hesitate|worry|forget|mind)\b|(?:can't|cannot) wait\b"
    r"|(?:(?<=\bor )|(?<=\bif ))not ?(?:[,.?!]|$)|(?<=whether or )not|(?<=\bwhy )not"
    r"|not? (?:more|less|fewer|later|earlier) than|(?<=feel )free|unfortunately",
    re.I | re.M,
)
_IMPLYING_WORDS = """
    without fail failure refuse decline deny denied reject lack avoid prevent prohibit forbid
    forbidden ban barred exclude except instead rather hardly barely free missing absent only
    outside pending awaiting final zero impossible ineligible invalid incorrect insufficient
    waive maximum closed disabled inactive
"""
_IMPLYING = frozenset(map(stem, _IMPLYING_WORDS.split()))
_NEGATIVE_FORM = re.compile(
    r"(?i:un(?!der|it)\w+(?:ble|ed|ly|wn|fe|re|id)|(?:non-?|dis)\w{4,}|\w{3,}less|out of)\b"
)
APOLOGY = re.compile(r"\b(?:sorry|apolog|unfortunately|afraid)", re.I)
_SAME_STATEMENT = 0.4  # the share of their terms that two sentences must have in common


@dataclass(frozen=True, eq=False)
class _Negation:
    word: str
    sentence: Sentence
    clause: Clause
    terms: Terms  # of the statement that it negates
    after: list[Hashable]  # the terms that follow it
    excerpt: str
    is_plain: bool
    """A "not" or the like. A word such as "unavailable" can stand for one, but need not be kept."""


def is_plain_negation(token: Token, reading: Reading) -> bool:
    text, at = reading.text, token.start
    return bool(_PLAIN.match(text, at)) and not _IDIOM.match(text, at)


def negation_changes(old: Reading, new: Reading) -> Iterator[Change]:
    """Find the negations that only one text makes. That of a new or dropped statement is minor."""
    before, after = list(_negations(old)), list(_negations(new))
    # An "unable" that stands in both texts says nothing of a "not" that only one has.
    common = {each.word for each in before} & {each.word for each in after}
    before, after = ([n for n in x if n.is_plain or n.word not in common] for x in (before, after))
    for each, is_minor in _unanswered(before, after, old, new):
        yield Change("negation", each.excerpt, None, minor=is_minor)
    for each, is_minor in _unanswered(after, before, new, old):
        yield Change("negation", None, each.excerpt, minor=is_minor)


def _negations(reading: Reading) -> Iterator[_Negation]:
    text = reading.text
    for sentence, clause in ((s, clause) for s in reading.sentences for clause in s.clauses):
        for place, token in enumerate(clause.tokens):
            is_plain = is_plain_negation(token, reading)
            is_implied = stem(token.text) in _IMPLYING or _NEGATIVE_FORM.match(text, token.start)
            if is_plain or (is_implied and not _IDIOM.match(text, token.start)):
                near = clause.tokens[max(place - REACH, 0) : place + REACH]
                terms = [each.term for each in near if each.term and each is not token]
                after = [each.term for each in near if each.term and each.start > token.start]
                excerpt = text[near[0].start : near[-1].end]
                word = stem(token.text) or token.text.lower()
                yield _Negation(word, sentence, clause, frozenset(terms), after, excerpt, is_plain)


def _unanswered(
    own: Sequence[_Negation], others: Sequence[_Negation], reading: Reading, other: Reading
) -> Iterator[tuple[_Negation, bool]]:
    """Yield each plain negation that the other text does not make, and whether that is minor."""
    clauses, negations = (Index(each.terms for each in side) for side in (other.clauses, others))
    negated, denied = {each.clause for each in others}, {each.terms for each in others}
    own_count = Counter(each.sentence for each in own if each.is_plain)
    other_count = Counter(each.sentence for each in others)
    own_claims, other_claims = _affirmed(reading, own), _affirmed(other, others)
    for negation in (each for each in own if each.is_plain and each.terms not in denied):
        terms, is_conditional = negation.terms, negation.clause.conditional
        same = (other.clauses[at] for at, n in clauses.shared(terms).items() if n == len(terms))
        counterpart, likeness = other.counterpart(negation.sentence)
        # "I cancelled A" stays as it was beside a new "I can't cancel B".
        is_extra = any(own_claims[head] >= other_claims[head] > 0 for head in negation.after[:1])
        if alike := [clause for clause in same if clause.conditional == is_conditional]:
            if negated.isdisjoint(alike):
                yield negation, is_extra and len(terms) == 1
        elif not counterpart:
            # Where no word is shared at all, as in "You don't qualify", it is the whole answer.
            is_whole = reading.terms.isdisjoint(other.terms) and negation.word != "no"
            if not (is_whole and (others or APOLOGY.search(other.text))):
                yield negation, not is_whole
        elif other_count[counterpart] < own_count[negation.sentence]:
            if any(_says_the_same(others[at], negation) for at in negations.shared(terms)):
                continue
            # "If you don't see it, write to us" denies nothing, and may come or go.
            is_aside = is_conditional and not any(c.conditional for c in counterpart.clauses)
            is_extra |= counterpart.terms <= negation.sentence.terms - {*negation.after}
            known = len(terms & counterpart.terms)
            is_same = 3 * known >= len(terms) and likeness >= _SAME_STATEMENT
            is_only_one = len(reading.sentences) == len(other.sentences) == 1
            yield negation, is_aside or is_extra or not (known and (is_same or is_only_one))


def _affirmed(reading: Reading, negations: Sequence[_Negation]) -> Counter[Hashable]:
    negated = {each.clause for each in negations if each.is_plain}
    return Counter(term for each in reading.clauses if each not in negated for term in each.terms)


def _says_the_same(other: _Negation, own: _Negation) -> bool:
    is_like = 2 * len(own.terms & other.terms) > min(len(own.terms), len(other.terms))
    return is_like or not other.terms.isdisjoint(own.after[:1])
