"""The `meaning` check: sentences that contradict their counterparts in the baseline."""

from collections.abc import Callable, Iterable, Iterator

from driftgate.compare.facts.texts import clipped
from driftgate.compare.sentences import SentencePair
from driftgate.core.alignment import differing
from driftgate.results.changes import Change

Contradiction = Callable[[str, str], float]
"""Gives the probability that the second sentence contradicts the first."""

_NEARLY_EQUAL = 0.7
# The model is seldom wrong about one edit in a sentence, and often about a sentence written anew.
_LIMIT_IF_NEARLY_EQUAL, _LIMIT = 0.3, 0.8
_CONTEXT_WORDS = 4


def contradictions(pairs: Iterable[SentencePair], score: Contradiction) -> Iterator[Change]:
    """Ask the model about each pair that could be a contradiction."""
    for old, new, overlap in filter(_says_otherwise, pairs):
        limit = _LIMIT_IF_NEARLY_EQUAL if overlap >= _NEARLY_EQUAL else _LIMIT
        if score(*_around_the_edits(old.text, new.text)) > limit:
            yield clipped(Change("meaning", old.text, new.text))


def _says_otherwise(pair: SentencePair) -> bool:
    """Tell whether a sentence does more than leave words out, add some or respell its facts."""
    before, after = (
        [token.text.lower() for token in side.tokens if not token.facts]
        for side in (pair.old, pair.new)
    )
    regions = differing(before, after)
    loses, gains = any(before[r.old] for r in regions), any(after[r.new] for r in regions)
    return (loses and gains) or bool(pair.contradicting_facts())


def _around_the_edits(old: str, new: str) -> tuple[str, str]:
    """Cut the long start and end that two sentences share, which would drown a small edit."""
    before, after = old.split(), new.split()
    regions = differing(before, after)
    start = max(regions[0].old_start - _CONTEXT_WORDS, 0)
    end = max(len(before) - regions[-1].old_end - _CONTEXT_WORDS, 0)
    return " ".join(before[start : len(before) - end]), " ".join(after[start : len(after) - end])
