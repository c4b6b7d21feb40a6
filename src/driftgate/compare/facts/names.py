"""Finds a name, or a word in capitals, that stands where another one stood."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from driftgate.compare.facts.fact import Token
from driftgate.compare.facts.reading import Reading
from driftgate.compare.facts.words import Index, Terms
from driftgate.results.changes import Change

_NEIGHBOURS = 2


class _Name(NamedTuple):
    text: str
    neighbours: Terms
    """The words on each side, with their distance. Beyond its sentence, they are empty."""


def name_changes(old: Reading, new: Reading) -> Iterator[Change]:
    """Pair each lost name with a new one. It is minor unless the words around it all stayed."""
    lost, gained = list(_surplus(old, new)), list(_surplus(new, old))
    index = Index(name.neighbours for name in gained)
    for name in lost:
        shared = index.shared(name.neighbours)
        place = max(sorted(shared), key=shared.__getitem__, default=None)
        if place is not None and shared[place] > _NEIGHBOURS and not _akin(name, gained[place]):
            is_minor = name.neighbours != gained[place].neighbours
            yield Change("name", name.text, gained[place].text, minor=is_minor)


def _akin(old: _Name, new: _Name) -> bool:
    """Tell whether they are two spellings of one name."""
    from rapidfuzz.distance import Indel

    was, now = (unicodedata.normalize("NFKD", name.text[:100].lower()) for name in (old, new))
    return was in now or now in was or Indel.normalized_similarity(was, now) >= 0.7


def _surplus(reading: Reading, other: Reading) -> Iterator[_Name]:
    """Yield the names that have a word which the other text has less often."""
    own, others = (Counter(token.term for token in side.tokens) for side in (reading, other))
    known = {
        t.text for side in (reading, other) for each in side.sentences for t in each.tokens[1:]
    }
    for tokens in (sentence.tokens for sentence in reading.sentences):
        words = ["", *(token.text.lower() for token in tokens), ""]
        end = 0
        for is_capitalised, group in groupby(tokens, key=_is_capitalised):
            run = list(group)
            start, end = end, end + len(run)
            # Any word has a capital at the start of a sentence, in a heading or in a label.
            is_label = end == len(tokens) or reading.text.startswith(":", run[-1].end)
            if start == 0 and not (run[0].text.isupper() or run[0].text in known):
                run = [] if is_label else run[1:]
            if is_capitalised and any(own[token.term] > others[token.term] for token in run):
                near = (("", *words)[start : start + 2], (*words, "")[end + 1 : end + 3])
                neighbours = frozenset(enumerate(word for side in near for word in side))
                yield _Name(reading.text[tokens[start].start : run[-1].end], neighbours)


def _is_capitalised(token: Token) -> bool:
    return token.text[0].isupper() and token.term is not None and not token.facts
