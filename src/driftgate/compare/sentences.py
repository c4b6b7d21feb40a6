"""Pairs the sentences of two texts, and finds those whose facts contradict each other."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.compare.facts.reading import Sentence, read
from driftgate.compare.facts.texts import text_changes
from driftgate.results.changes import Change

_LEAST_OVERLAP = 0.3
"""Sentences that share less of their terms are about different things."""
_SAME_STATEMENT = 0.8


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
    for sentence in (each for each in after.sentences if each.text not in old_texts):
        counterpart, overlap = before.counterpart(sentence)
        # Beside a sentence that stayed, a new one is an addition.
        if counterpart and overlap >= _LEAST_OVERLAP and counterpart.text not in new_texts:
            yield SentencePair(counterpart, sentence, overlap)


def restated_sentences(old: str, new: str) -> Iterator[SentencePair]:
    """Pair the statements that two conversations both make, however differently they went.

    Each must be the other's only match, under the same heading: of ten prices in a list of
    offers, none contradicts one in another list."""
    before, after = read(old), read(new)
    old_uses, new_uses = (Counter(map(_wording, side.sentences)) for side in (before, after))
    for pair in reworded_sentences(old, new):
        was, now = _wording(pair.old), _wording(pair.new)
        is_alike = 2 * len(was & now) >= _SAME_STATEMENT * (len(was) + len(now)) > 0
        is_only = old_uses[was] == new_uses[now] == 1 and old_uses[now] + new_uses[was] == 2 * (
            was == now
        )
        if is_alike and is_only and "?" not in pair.old.text + pair.new.text:
            yield pair


def _wording(sentence: Sentence) -> frozenset[object]:
    words = (token.term for token in sentence.tokens if token.term and not token.facts)
    return frozenset(words) | sentence.clauses[0].labels


def contradicted_facts(old: str, new: str) -> Iterator[Change]:
    """Find the facts of one conversation that contradict another's."""
    for pair in restated_sentences(old, new):
        for change in pair.contradicting_facts():
            # A value that the other conversation also states may be said of something else here.
            is_word = change.kind in ("negation", "opposite")
            if is_word or not (_states(new, change.old) or _states(old, change.new)):
                yield change


def _states(text: str, value: str | None) -> bool:
    return read(value or "").terms <= read(text).terms
