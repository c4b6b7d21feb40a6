"""The rules of `facts` for two texts: which differences fail, and which are minor details."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.compare.facts.fact import Token
from driftgate.compare.facts.negations import APOLOGY, is_plain_negation, negation_changes
from driftgate.compare.facts.reading import Reading, read
from driftgate.compare.facts.stated import stated_changes
from driftgate.core.alignment import differing
from driftgate.core.wording import clip_pair
from driftgate.results.changes import Change

_LONGEST_SHOWN = 200
_SERIES = re.compile(r"(?:, [\w -]{1,60}?)*(?:,? (?:and|or|as well as) (?:[\w']+ )?|, )|\W*")
_KEPT_BY_CHANCE, _KEPT_BY_AN_APOLOGY = 0.15, 0.4
_FEWEST_TERMS = 6
"""A shorter text, such as "All done!", may be reworded without keeping a word."""
_FILLER_WORDS = 3
"""How many words may close the gap that a fact leaves, as "soon" or "in a while" do."""


def text_changes(old: str, new: str) -> list[Change]:
    """List the changes between two texts, each once, and the minor ones last."""
    if old == new:
        return []
    before, after = read(old), read(new)
    found: dict[object, Change] = {}
    for change in _changes(before, after):
        found.setdefault((change.old, change.new), change)
    if all(each.minor for each in found.values()) and _have_nothing_in_common(before, after):
        return [clipped(Change("unrelated", old.strip(), new.strip()))]
    return list(map(clipped, sorted(found.values(), key=lambda change: change.minor)))


def clipped(change: Change) -> Change:
    """Cut a change's long texts to where they differ."""
    old, new = clip_pair(change.old or "", change.new or "", _LONGEST_SHOWN)
    return replace(change, old=change.old and old, new=change.new and new)


def _changes(old: Reading, new: Reading) -> Iterator[Change]:
    replaced, dropped, added = stated_changes(old, new)
    are_most = 2 * len({token.term for token in dropped}) > len(_stated(old))
    is_a_loss = bool(dropped) and (are_most or _is_only_edit(dropped, old, new))
    for token in dropped:
        yield Change(token.facts[0].kind, token.in_range or token.text, None, minor=not is_a_loss)
    for token in added:
        yield Change(token.facts[0].kind, None, token.in_range or token.text, minor=True)
    negations = list(negation_changes(old, new))
    if len(negations) == 1 and _turns_the_answer(negations[0], old, new):
        negations = [replace(negations[0], minor=False)]
    yield from negations
    is_negated = not all(change.minor for change in negations)  # "not approved" is told once
    replaced = replaced or ([] if is_negated else _traded_words(old, new))
    yield from (change for change in replaced if not (is_negated and change.kind == "opposite"))


def _traded_words(old: Reading, new: Reading) -> list[Change]:
    """Find two words that trade places in an equal text, unless they are items of one series."""
    moved = [(a, b) for a, b in zip(old.tokens, new.tokens, strict=False) if a.term != b.term]
    if len(moved) != 2 or len(old.tokens) != len(new.tokens):
        return []
    (one, at_one), (other, at_other) = moved
    is_trade = one.term and other.term and (one.term, other.term) == (at_other.term, at_one.term)
    is_series = _SERIES.fullmatch(old.text, one.end, other.start)
    is_reordered = {s.text for s in old.sentences} == {s.text for s in new.sentences}
    found = [Change("name", was.text, now.text) for was, now in moved]
    return found if is_trade and not (is_series or is_reordered) else []


def _stated(reading: Reading) -> set[object]:
    return {token.term for token in reading.tokens if token.facts and not token.facts[0].weak}


def _is_only_edit(dropped: Sequence[Token], old: Reading, new: Reading) -> bool:
    """Tell whether the text stayed as it was, but for where these facts stood."""
    before, after = ([token.text.lower() for token in side.tokens] for side in (old, new))
    lost = set(dropped)
    return all(
        len(after[region.new]) <= _FILLER_WORDS and not lost.isdisjoint(old.tokens[region.old])
        for region in differing(before, after)
    )


def _turns_the_answer(negation: Change, old: Reading, new: Reading) -> bool:
    """Tell whether it is a refusal in place of the answer, or was dropped and nothing else was."""
    if negation.new:
        own = next((each.text for each in new.sentences if negation.new in each.text), "")
        is_instead = bool(old.sentences) and new.counterpart(old.sentences[0])[1] < 0.5
        return is_instead and bool(APOLOGY.search(own)) and not APOLOGY.search(old.text)
    is_aside = (negation.old or "").lower().startswith(("no ", "not "))  # "No sweat!"
    return not is_aside and {s.text for s in new.sentences} < {s.text for s in old.sentences}


def _have_nothing_in_common(old: Reading, new: Reading) -> bool:
    """Tell whether next to none of the words are left. An apology may repeat the question's."""
    kept = len(old.terms & new.terms) / (len(old.terms) or 1)
    if APOLOGY.search(new.text) and not APOLOGY.search(old.text):
        return kept < _KEPT_BY_AN_APOLOGY and not any(is_plain_negation(t, old) for t in old.tokens)
    keeps_a_fact = not _stated(old).isdisjoint(new.terms)
    return kept < _KEPT_BY_CHANCE and len(old.terms) >= _FEWEST_TERMS and not keeps_a_fact
