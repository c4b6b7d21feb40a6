"""Finds a name, or a word in capitals, that stands where another one stood."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from driftgate.compare.facts.fact import Token
from driftgate.compare.facts.reading import Reading
from driftgate.compare.facts.words import Index, Terms
from driftgate.results.changes import Change


class _Name(NamedTuple):
    text: str
    neighbours: Terms


def name_changes(old: Reading, new: Reading) -> list[Change]:
    """Pair each lost name with a new one that has the same word beside it."""
    lost, gained = list(_only_in(old, new)), list(_only_in(new, old))
    index = Index(name.neighbours for name in gained)
    changes = []
    for name in lost:
        shared = index.shared(name.neighbours)
        if places := [place for place in sorted(shared) if not _akin(name, gained[place])]:
            changes.append(
                Change("name", name.text, gained[max(places, key=shared.__getitem__)].text)
            )
    verdicts = zip(_capitals_lost(old, new), _capitals_lost(new, old), strict=False)
    return changes + [Change("name", was, now) for was, now in verdicts]


def _capitals_lost(reading: Reading, other: Reading) -> list[str]:
    """The words such as APPROVED that the other text has less often, in any letter case."""
    words = [token.text for token in reading.tokens() if _is_in_capitals(token)]
    if not words:
        return []
    own, others = (
        Counter(token.text.upper() for token in side.tokens()) for side in (reading, other)
    )
    return [word for word in dict.fromkeys(words) if own[word] > others[word]]


def _is_in_capitals(token: Token) -> bool:
    return token.text.isupper() and len(token.text) > 2 and bool(token.term) and not token.facts


def _akin(old: _Name, new: _Name) -> bool:
    """Whether they are two spellings of one name."""
    from rapidfuzz.distance import Indel

    return Indel.normalized_similarity(old.text[:100].lower(), new.text[:100].lower()) >= 0.75


def _only_in(reading: Reading, other: Reading) -> Iterator[_Name]:
    known = {token.term for token in other.tokens()}
    for _, clauses in groupby(reading.clauses, key=lambda clause: clause.sentence):
        tokens = [token for clause in clauses for token in clause.tokens]
        end = 0
        for capitalised, group in groupby(tokens, key=_is_capitalised):
            run = list(group)
            start, end = end, end + len(run)
            # Any word has a capital at the start of a sentence, in a heading or in a label.
            if not capitalised or (start == 0 and (end == 1 or _is_label(reading.text, run))):
                continue
            if any(token.term not in known for token in run[start == 0 :]):
                left = tokens[start - 1].text.lower() if start else ""
                right = tokens[end].text.lower() if end < len(tokens) else ""
                neighbours = {("left", left), ("right", right)} - {("left", "the"), ("right", "")}
                yield _Name(reading.text[run[0].start : run[-1].end], frozenset(neighbours))


def _is_capitalised(token: Token) -> bool:
    return token.text.istitle() and token.term is not None and not token.facts


def _is_label(text: str, run: list[Token]) -> bool:
    return text[run[-1].end : run[-1].end + 1] in (":", "\n")
