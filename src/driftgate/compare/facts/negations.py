"""Finds the statements that gained or lost a negation."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from driftgate.compare.facts.fact import Token
from driftgate.compare.facts.reading import Clause, Reading
from driftgate.compare.facts.words import Index, Terms, stem
from driftgate.results.changes import Change

_NEGATION = re.compile(
    r"no|not|never|cannot|none|nothing|nobody|nowhere|neither|nor|unable|\w+n't"
    r"|(?:do|does|did|is|are|was|ca|wo|could|would|has|have)nt"
)
# From the negation on, these deny nothing.
_IDIOM = re.compile(
    r"(?:(?<![a-z] )|(?<='s |is |be |ly ))(?:no|not an?) (?:problem|trouble|bother)\b"
    r"(?! (?:with|was|found|in|on)\b)|no worries|not to worry|(?<![a-z] )not at all ?[,.!]"
    r"|no (?:doubt|matter|need to (?:worry|apologi|thank))|no\. ?\d|not least"
    r"|not (?:only|just|to mention)\b|(?:not|don't|never) (?:hesitate|worry|forget|mind)\b"
    r"|(?<=feel )free|(?<!sold )out(?! of|side)|unfortunately"
    r"|(?:can't|cannot) wait (?:to|for)\b|nothing (?:but|to worry)|none other"
    r"|(?:(?<=if there's )|(?<=if there is ))nothing else"
    r"|(?:(?<=\bor )|(?<=\bif ))not ?(?:[,.?!]|$)|(?<=whether or )not|(?<=\bwhy )not",
    re.I,
)
_LIMIT = re.compile(r"not? (?:more|less|fewer|later|earlier) than", re.I)
_ANSWER = re.compile(r"no ?[,.!;—-](?!\w)|no$", re.I)
_PREFIXED = re.compile(r"(?:un(?!der|i[tvfoq])|non|dis|in(?!ter|to|cl|form)|im|ir|il)(\w{4,})")
_NEGATIVE_FORM = re.compile(r"un(?!der|it)\w+(?:ble|ed|ly|wn|fe|re|id)|non\w{4,}|\w{3,}less", re.I)
_FAILED_TO = re.compile(r"(?:fail(?:s|ed)?|refused) to\b", re.I)
_YES = stem("yes")
_OPPOSITES = {"closed": stem("open"), "disabled": stem("enabled"), "excluded": stem("included")}
_IMPLYING_WORDS = """
    without non fail failure refuse decline deny denied reject lack avoid prevent prohibit forbid
    forbidden ban barred exclude except instead rather hardly barely free missing absent
    out outside pending awaiting final zero impossible ineligible invalid incorrect insufficient
    waive maximum
"""
_IMPLYING = frozenset(map(stem, _IMPLYING_WORDS.split()))
_REACH = 8


@dataclass(frozen=True, eq=False)
class _Negation:
    token: Token
    clause: int
    before: tuple[Hashable, ...]
    after: tuple[Hashable, ...]
    """The terms on each side in its clause, the nearest first."""
    excerpt: str
    plain: bool
    """A "not" or the like. The others, such as "unavailable" and "without", often stand for
    one, but need not be kept."""
    opposite: Hashable = None
    """What says the reverse of one that is not plain: "available", "with a receipt"."""

    @property
    def terms(self) -> Terms:
        return frozenset(self.before + self.after)


class _Side:
    """One text's negations, and what it says without one."""

    def __init__(self, reading: Reading) -> None:
        self.clauses = reading.clauses
        found = [each for place in range(len(self.clauses)) for each in _negations(reading, place)]
        self.plain = [each for each in found if each.plain]
        self.implied = [each for each in found if not each.plain]
        self.negated = {each.clause for each in self.plain}
        self.terms = [frozenset(_terms(clause.tokens)) for clause in self.clauses]
        self.index = Index(self.terms)
        self.vocabulary = frozenset().union(*self.terms)
        self.sentences = len({clause.sentence for clause in self.clauses})
        after_non = {(e.clause, e.opposite) for e in found if e.token.text.lower() == "non"}
        self.affirmed: set[Hashable] = set()
        self.supposed: set[Hashable] = set()
        for place, clause in enumerate(self.clauses):
            if clause.conditional:
                self.supposed.update(self.terms[place])
            if place not in self.negated:
                said = (term for term in self.terms[place] if (place, term) not in after_non)
                self.affirmed.update(said, _pairs(clause))

    def affirms(self, negation: _Negation) -> bool:
        """Whether it says, without a negation, the very thing that this one denies."""
        shared = self.index.shared(negation.terms)
        whole = {place for place, count in shared.items() if count == len(negation.terms)}
        return bool(whole) and whole.isdisjoint(self.negated)

    def polarities(self, negation: _Negation) -> set[bool]:
        """Whether each of the clauses most like the negation's own is negated."""
        shared = Counter(self.index.shared(negation.terms))
        # Where a clause was split in two, the part with the denied word is the one that counts.
        shared.update(self.index.shared(frozenset(negation.after[:1])))
        most = max(shared.values(), default=0)
        return {place in self.negated for place, count in shared.items() if count == most}


def negation_changes(old: Reading, new: Reading) -> list[Change]:
    """Find the negations that only one of the texts makes, in any words."""
    before, after = _Side(old), _Side(new)
    lost, gained = _unanswered(before, after), _unanswered(after, before)
    # A negation that is left on each side was reworded, unless both statements are found again
    # without it: then it moved from one to the other.
    moved = all(
        any(other.polarities(each) == {False} for each in side)
        for side, other in ((lost, after), (gained, before))
    )
    surplus = len(after.plain) - len(before.plain)
    if not surplus and not (lost and gained):
        # The count is even only because "failed" became "didn't work" somewhere else.
        lost = [each for each in lost if after.affirms(each)]
        gained = [each for each in gained if before.affirms(each)]
    elif not moved:
        lost, gained = (
            _surest(lost, after, max(len(lost) - len(gained), 0) if surplus < 0 else 0),
            _surest(gained, before, max(len(gained) - len(lost), 0) if surplus > 0 else 0),
        )
    mostly_kept = 2 * len(before.vocabulary & after.vocabulary) > len(before.vocabulary)
    if mostly_kept and after.sentences > before.sentences:
        gained = [each for each in gained if not _is_new_statement(each, before)]
    lost += _reversed(before, after)
    gained += _reversed(after, before)
    return [
        *(Change("negation", each.excerpt, None) for each in lost),
        *(Change("negation", None, each.excerpt) for each in gained),
    ]


def _unanswered(side: _Side, other: _Side) -> list[_Negation]:
    """The plain negations that the other text does not make, in any words."""
    own = Counter(each.token.text.lower() for each in side.implied)
    stand_ins = [each for each in other.implied if not own[each.token.text.lower()]]
    index = Index(each.terms | {each.opposite} for each in stand_ins)
    denied = {term for each in other.plain for term in each.after}
    heads = {term for each in other.plain for term in each.after[:1]}
    left = []
    for negation in side.plain:
        head = negation.after[:1]
        # "If you don't see it, write to us" may come or go: it denies nothing.
        if side.clauses[negation.clause].conditional and not negation.terms & other.supposed:
            continue
        polarities = other.polarities(negation)
        if True in polarities and (not head or head[0] in denied):
            continue
        # "No alcohol" says "don't take it with alcohol".
        if polarities == {True} and negation.after[-1] in heads:
            continue
        near = [stand_ins[place] for place in index.shared(negation.terms)] or stand_ins[:1]
        if not any(_stands_for(each, negation, other) for each in near):
            left.append(negation)
    return left


def _stands_for(implied: _Negation, plain: _Negation, other: _Side) -> bool:
    """Whether the one says what the other does, as "unavailable" does "not in stock"."""
    if implied.opposite in plain.after[:2]:
        return True
    word = implied.token.text.lower()
    if word == "only":
        return stem("until") in plain.after
    if implied.token.term in plain.terms or not (
        implied.opposite == _YES or _implies_not(implied.token)
    ):
        return False
    if not plain.after or (word.startswith("exc") and plain.terms & {*implied.after[:1]}):
        return True
    denied = plain.after[0]
    return denied in (implied.after[:2] or implied.before[:2]) or denied not in other.vocabulary


def _implies_not(token: Token) -> bool:
    return token.term in _IMPLYING or _NEGATIVE_FORM.fullmatch(token.text) is not None


def _surest(negations: list[_Negation], other: _Side, count: int) -> list[_Negation]:
    return sorted(negations, key=lambda each: other.polarities(each) != {False})[:count]


def _is_new_statement(negation: _Negation, baseline: _Side) -> bool:
    known = negation.terms & baseline.vocabulary
    return 2 * len(known) < len(negation.terms) and known.isdisjoint(negation.after[:1])


def _reversed(side: _Side, other: _Side) -> list[_Negation]:
    """The implied negations whose very opposite only the other text says."""
    kept = {each.opposite for each in other.implied}
    kept |= {term for each in other.implied for term in each.after[:1]}
    return [
        each
        for each in side.implied
        if each.opposite in other.affirmed
        and each.opposite not in kept
        and each.clause not in side.negated
        and (each.opposite not in side.affirmed or _LIMIT.search(each.excerpt))
    ]


def _negations(reading: Reading, clause: int) -> Iterator[_Negation]:
    tokens, text = reading.clauses[clause].tokens, reading.text
    for place, token in enumerate(tokens):
        word = token.text.lower()
        plain = bool(_NEGATION.fullmatch(word) or _FAILED_TO.match(text, token.start))
        implied = _implies_not(token) or _PREFIXED.match(word) or word in ("only", *_OPPOSITES)
        if not (plain or implied):
            continue
        if _IDIOM.match(text, token.start):
            continue
        left, right = tokens[max(place - _REACH, 0) : place], tokens[place + 1 : place + _REACH]
        after = _terms(right)
        opposite = _opposite(token, text, after)
        excerpt = text[(left or [token])[0].start : (right or [token])[-1].end]
        # "nor" only carries on a negation that came before it.
        plain = plain and not opposite and word != "nor"
        yield _Negation(token, clause, _terms(left[::-1]), after, excerpt, plain, opposite)


def _opposite(token: Token, text: str, after: tuple[Hashable, ...]) -> Hashable:
    word = token.text.lower()
    if _ANSWER.match(text, token.start):
        return _YES
    if _LIMIT.match(text, token.start):
        return after[0], "than"
    if word == "without":
        return ("with", *after[:1])
    if word == "non":
        return after[0] if after else None
    if word in _OPPOSITES:
        return _OPPOSITES[word]
    prefixed = _PREFIXED.fullmatch(word)
    return stem(prefixed[1]) if prefixed and word != "unable" else None


def _pairs(clause: Clause) -> Iterator[Hashable]:
    """The opposites that take two words, as `_opposite` writes them."""
    for place, token in enumerate(clause.tokens):
        if token.text.lower() == "with":
            yield ("with", *_terms(clause.tokens[place + 1 : place + _REACH])[:1])
        elif token.text.lower() == "than" and place:
            yield clause.tokens[place - 1].term, "than"


def _terms(tokens: list[Token]) -> tuple[Hashable, ...]:
    return tuple(token.term for token in tokens if token.term is not None)
