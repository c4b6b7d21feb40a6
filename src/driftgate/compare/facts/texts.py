"""The rules of `facts` for two texts: which differences fail, and which are minor details."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.compare.facts.fact import Token
from driftgate.compare.facts.names import name_changes
from driftgate.compare.facts.negations import negation_changes
from driftgate.compare.facts.opposites import opposite_changes
from driftgate.compare.facts.reading import Reading, read
from driftgate.compare.facts.stated import stated_changes
from driftgate.core.alignment import differing
from driftgate.core.wording import clip_pair
from driftgate.results.changes import Change

_LONGEST_SHOWN = 200
_FEWEST_TERMS = 4
"""A shorter text, such as "All done!", may be reworded without keeping a word."""
_FILLER_WORDS = 3
"""How many words may close the gap that a fact leaves, as "soon" or "in a while" do."""
_APOLOGY = re.compile(r"\b(?:sorry|apolog)", re.I)


def text_changes(old: str, new: str) -> list[Change]:
    """List the changes between two texts, each once, and the minor ones last."""
    if old == new:
        return []
    found: dict[object, Change] = {}
    for change in _changes(read(old), read(new)):
        found.setdefault((change.old, change.new), change)
    return list(map(clipped, sorted(found.values(), key=lambda change: change.minor)))


def clipped(change: Change) -> Change:
    """Cut a change's long texts to where they differ."""
    old, new = clip_pair(change.old or "", change.new or "", _LONGEST_SHOWN)
    return replace(change, old=change.old and old, new=change.new and new)


def _changes(old: Reading, new: Reading) -> Iterator[Change]:
    replaced, dropped, added = stated_changes(old, new)
    yield from replaced
    is_a_loss = bool(dropped) and (_are_most(dropped, old) or _is_only_edit(dropped, old, new))
    for token in dropped:
        yield Change(token.facts[0].kind, token.in_range or token.text, None, minor=not is_a_loss)
    for token in added:
        yield Change(token.facts[0].kind, None, token.in_range or token.text, minor=True)
    negations = list(negation_changes(old, new))
    yield from negations
    if all(change.minor for change in negations):  # else "not approved" would be told twice
        yield from opposite_changes(old, new)
    yield from name_changes(old, new)
    if not (replaced or is_a_loss) and _have_nothing_in_common(old, new):
        yield Change("unrelated", old.text.strip(), new.text.strip())


def _stated(reading: Reading) -> set[object]:
    return {token.term for token in reading.tokens if token.facts and not token.facts[0].weak}


def _are_most(dropped: Sequence[Token], old: Reading) -> bool:
    return 2 * len({token.term for token in dropped}) > len(_stated(old))


def _is_only_edit(dropped: Sequence[Token], old: Reading, new: Reading) -> bool:
    """Tell whether the text stayed as it was, but for where these facts stood."""
    before, after = ([token.text.lower() for token in side.tokens] for side in (old, new))
    lost = set(dropped)
    return all(
        len(after[region.new]) <= _FILLER_WORDS and not lost.isdisjoint(old.tokens[region.old])
        for region in differing(before, after)
    )


def _have_nothing_in_common(old: Reading, new: Reading) -> bool:
    """Tell whether next to none of the words are left. An apology may repeat the question's."""
    apologises = _APOLOGY.search(new.text) and not _APOLOGY.search(old.text)
    if len(old.terms) < _FEWEST_TERMS or _stated(old) & new.terms:
        return False
    return len(old.terms & new.terms) < len(old.terms) * (0.4 if apologises else 0.15)
