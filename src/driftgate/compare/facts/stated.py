"""Finds the facts, verdicts and names that were replaced, swapped, dropped or added."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from driftgate.compare.facts.fact import Index, Terms, Token, overlap
from driftgate.compare.facts.mentions import Mention, mentions
from driftgate.compare.facts.numbers import BARE, quantity_of
from driftgate.compare.facts.reading import Reading
from driftgate.compare.facts.units import UNITS
from driftgate.results.changes import Change

_LONGEST_COUNT = 3
_Pair = tuple[Mention, Mention]


def stated_changes(old: Reading, new: Reading) -> tuple[list[Change], list[Token], list[Token]]:
    """Return the replaced and swapped facts, the dropped ones and the added ones."""
    before, after = mentions(old, new)
    gone, come = _only_in(before, after, new.loose_units), _only_in(after, before, old.loose_units)
    pairs = [*_replacements(before, after, {*gone, *come}), *_swaps(before, after)]
    pairs.sort(key=lambda pair: pair[0].token.start)
    used = {mention.token for pair in pairs for mention in pair}
    dropped, added = (
        [each.token for each in side if not each.fact.weak and each.token not in used]
        for side in (gone, come)
    )
    return [_change(*pair) for pair in pairs], dropped, added


def _change(was: Mention, now: Mention) -> Change:
    old, new = was.token, now.token
    if old.in_range and new.in_range and old.in_range != new.in_range:
        return Change(was.fact.kind, old.in_range, new.in_range)
    return Change(was.fact.kind, old.text, new.text)


def _only_in(own: list[Mention], others: list[Mention], units: frozenset[str]) -> list[Mention]:
    """List the facts that the other text, which names these units, does not state in any form."""
    # A stray "first" does not keep the 1 of "1 to 3", nor does a "March 3" of both another 3.
    known, ends = {m.fact.key for m in own}, {m.fact.key for m in own if m.token.in_range}
    facts = [m.fact for m in others if not (m.fact.weak and m.fact.key in ends)]
    keys = {fact.key for fact in facts}
    offered = keys | {fact.implies for fact in facts}
    offered.update(*(f.readings for f in facts if f.kind != "date" or f.key not in known))

    def is_kept(mention: Mention) -> bool:
        fact, quantity = mention.fact, quantity_of(mention.fact)
        # "30 days" matches a bare 30 only if the other text names the unit, or as an age.
        is_age = quantity and (quantity.unit, quantity.size) == UNITS["year"]
        needs_unit = quantity and quantity.unit not in units and not is_age
        readings = fact.readings[1:] if needs_unit else fact.readings
        return fact.key in offered or bool({*readings} & (offered if fact.sort == BARE else keys))

    return [mention for mention in own if not is_kept(mention)]


def _in_place(
    before: Sequence[Mention], after: Sequence[Mention], fits: Callable[[Mention, Mention], bool]
) -> Iterator[_Pair]:
    """Pair the mentions that are said of the same thing, the most alike first.

    Yields the pairs whose facts differ and that `fits` allows."""

    def terms(mention: Mention) -> Terms:
        fact = mention.fact
        family = fact.sort if fact.kind == "opposite" else bool(mention.token.in_range) or fact.kind
        return frozenset((family, term) for term in mention.context or [None])

    def rank(pair: _Pair) -> tuple[float, bool]:
        old, new = pair
        return -overlap(
            old.context | old.labels, new.context | new.labels
        ), old.fact.key != new.fact.key

    index, taken = Index(map(terms, after)), set()
    candidates = [(old, after[at]) for old in before for at in sorted(index.shared(terms(old)))]
    for old, new in sorted(candidates, key=rank):
        is_equal = not old.fact.meanings.isdisjoint(new.fact.meanings)
        if old not in taken and new not in taken and (is_equal or fits(old, new)):
            taken |= {old, new}
            yield from [] if is_equal else [(old, new)]


def _replacements(before: list[Mention], after: list[Mention], unique: set[Mention]) -> list[_Pair]:
    """Pair each lost fact with the one in its place. `unique` are those that one text alone has."""
    old_uses, new_uses = (Counter(each.fact.key for each in side) for side in (before, after))

    def fits(old: Mention, new: Mention) -> bool:
        was, now, likeness = old.fact, new.fact, overlap(old.context, new.context)
        if was.kind == "opposite":
            is_near = 2 * len(old.context & new.context) >= min(len(old.context), len(new.context))
            return is_near and old.token.text.lower() != new.token.text.lower()
        # Of a value that is stated twice, one mention may have changed.
        is_lost = old in unique or 0 < new_uses[was.key] < old_uses[was.key]
        if not (is_lost and (new in unique or 0 < old_uses[now.key] < new_uses[now.key])):
            return False
        if was.kind == "name":
            return old.context == new.context and not _akin(old.token.text, new.token.text)
        if was.weak and now.weak:
            return likeness == 1 or {was.key[1], now.key[1]} <= {"second", "month"}
        if was.weak:
            return likeness >= 0.5 or was.sort == now.sort
        return old in unique or (likeness >= 0.5 and not now.weak)

    pairs = list(_in_place(before, after, fits))
    for group_of in _rough_sort, _written_value:
        left = unique - {mention for pair in pairs for mention in pair}
        groups: dict[Hashable, tuple[list[Mention], ...]] = defaultdict(lambda: ([], []))
        for side, own in enumerate((before, after)):
            for mention in (each for each in own if not each.fact.weak):
                groups[group_of(mention)][side].append(mention)
        # Whatever the words, a new price stands for a lost one if there are as many prices as
        # before, or if none of the old ones is left.
        for olds, news in groups.values():
            if len(olds) == len(news) or left.issuperset(olds):
                pairs += zip(*(filter(left.__contains__, x) for x in (olds, news)), strict=False)
    return pairs


def _rough_sort(mention: Mention) -> Hashable:
    """Tell a count from a long number too, which is more often a year or an id."""
    sort = mention.fact.sort
    return sort, sort == BARE and len(mention.token.text) > _LONGEST_COUNT


def _written_value(mention: Mention) -> Hashable:
    """Give a key that is equal for "100 miles" and "100 mph"."""
    return quantity.value if (quantity := quantity_of(mention.fact)) else mention


def _akin(old: str, new: str) -> bool:
    """Tell whether they are two spellings of one name."""
    from rapidfuzz.distance import Indel

    was, now = (unicodedata.normalize("NFKD", name[:100].lower()) for name in (old, new))
    return was in now or now in was or Indel.normalized_similarity(was, now) >= 0.7


def _swaps(before: list[Mention], after: list[Mention]) -> list[_Pair]:
    """Find the facts that are all still stated, but each of what another was said of."""
    before, after = ([each for each in side if not each.fact.weak] for side in (before, after))
    moves = list(_in_place(before, after, lambda old, new: old.fact.sort == new.fact.sort))
    left, arrived = ({key for move in moves for key in move[at].fact.meanings} for at in (0, 1))
    # One fact alone in another's place is what any rewording gives.
    return [(a, b) for a, b in moves if a.fact.meanings & arrived and b.fact.meanings & left]
