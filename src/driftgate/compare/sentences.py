"""Pairs the sentences of two texts, and finds those whose facts contradict each other."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.compare.facts.fact import Terms, overlap
from driftgate.compare.facts.reading import Sentence, read
from driftgate.compare.facts.texts import text_changes
from driftgate.results.changes import Change

_LEAST_OVERLAP = 0.3
"""Sentences that share less of their terms are about different things."""
_SAME_STATEMENT = 0.8
_REQUEST = re.compile(r"\?|\bplease\b", re.I)
"""What an agent asks depends on what its user has said, and states nothing."""


class SentencePair(NamedTuple):
    old: Sentence
    new: Sentence
    overlap: float
    """The share of their terms that they have in common."""

    def contradicting_facts(self) -> list[Change]:
        """List the facts that were replaced or negated, as against left out."""
        found = (each for each in text_changes(self.old.text, self.new.text) if not each.minor)
        return [each for each in found if each.kind == "negation" or (each.old and each.new)]


def reworded_sentences(old: str, new: str) -> Iterator[SentencePair]:
    """Pair each sentence that the old text lacks with its counterpart there, if it has one."""
    before, after = read(old), read(new)
    old_texts, new_texts = ({each.text for each in side.sentences} for side in (before, after))
    for at, sentence in enumerate(after.sentences):
        if sentence.text in old_texts:
            continue
        counterpart, likeness = before.counterpart(sentence)
        if not counterpart and at < len(before.sentences):
            counterpart = before.sentences[at]
        # Beside a sentence that stayed, a new one is an addition.
        if (
            counterpart
            and counterpart.text not in new_texts
            and _are_related(counterpart, sentence)
        ):
            yield SentencePair(counterpart, sentence, likeness)


def _are_related(old: Sentence, new: Sentence) -> bool:
    """One shared term may be chance, unless the small words agree too, as in "It is hot"."""
    if len(old.terms & new.terms) > 1:
        return overlap(old.terms, new.terms) >= _LEAST_OVERLAP
    was, now = (frozenset(token.text.lower() for token in side.tokens) for side in (old, new))
    return overlap(was, now) >= 0.5


def restated_sentences(old: str, new: str) -> Iterator[SentencePair]:
    """Pair the statements that two conversations both make, however differently they went.

    Each must be the other's only match, under the same heading: of ten prices in a list of
    offers, none contradicts one in another list."""
    before, after = read(old), read(new)
    old_uses, new_uses = (Counter(map(_wording, side.sentences)) for side in (before, after))
    for pair in reworded_sentences(old, new):
        was, now = _wording(pair.old), _wording(pair.new)
        is_alike = was and overlap(was, now) >= _SAME_STATEMENT
        is_only = old_uses[was] == new_uses[now] == 1 and old_uses[now] + new_uses[was] == 2 * (
            was == now
        )
        if is_alike and is_only and not _REQUEST.search(pair.old.text + pair.new.text):
            yield pair


def _wording(sentence: Sentence) -> Terms:
    words = (token.term for token in sentence.tokens if token.term and not token.facts)
    return frozenset(words) | sentence.clauses[0].labels


def contradicted_facts(old: str, new: str) -> Iterator[Change]:
    """Find the facts of one conversation that contradict another's."""
    for pair in restated_sentences(old, new):
        for change in pair.contradicting_facts():
            # A value that the other conversation also states may be said of something else here.
            is_firm = not (_states(new, change.old) or _states(old, change.new))
            if change.kind == "negation":
                is_firm = all(_states(x.text, change.old or change.new) for x in pair[:2])
            if is_firm or change.kind == "opposite":
                yield change


def _states(text: str, value: str | None) -> bool:
    return read(value or "").terms <= read(text).terms
