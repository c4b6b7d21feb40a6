"""Finds the numbers, dates, ids and addresses that were replaced, swapped, dropped or added."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from driftgate.compare.facts.fact import Fact, Token
from driftgate.compare.facts.numbers import quantity_of
from driftgate.compare.facts.reading import Reading
from driftgate.compare.facts.units import UNITS
from driftgate.compare.facts.words import Index, Terms
from driftgate.results.changes import Change

_REACH = 8
_LONGEST_COUNT = 3
_ROLES = {"from": "from"} | dict.fromkeys(("to", "until", "till", "through"), "to")


@dataclass(frozen=True, eq=False)
class _Mention:
    fact: Fact
    token: Token
    context: Terms
    """What the fact is said of: its place in the text."""


class StatedChanges(NamedTuple):
    replaced: list[Change]
    dropped: list[Token]
    added: list[Token]


def stated_changes(old: Reading, new: Reading) -> StatedChanges:
    """Compare the facts that two texts state."""
    before, after = list(_mentions(old)), list(_mentions(new))
    # A stray "first" or "one" must not stand for the 1 of "1 to 3".
    ends = {each.fact.key for each in before if each.token.in_range}
    after = [each for each in after if not (each.fact.weak and each.fact.key in ends)]
    lost, gained = _unmatched(before, after, new.loose_units)
    # What a text still states elsewhere is not gone, and a figure of speech is no loss.
    gone, come = (
        [each for each in side if not each.fact.weak and each.fact.key not in kept]
        for side, kept in ((lost, _keys(before, lost)), (gained, _keys(after, gained)))
    )
    pairs = [*_replacements(lost, gained, {*gone, *come}, before, after), *_swaps(before, after)]
    pairs.sort(key=lambda pair: pair[0].token.start)
    used = {mention.token for pair in pairs for mention in pair}
    dropped, added = ([m.token for m in side if m.token not in used] for side in (gone, come))
    return StatedChanges([_change(*pair) for pair in pairs], dropped, added)


def _keys(mentions: Iterable[_Mention], but_for: Iterable[_Mention]) -> set[Hashable]:
    return {mention.fact.key for mention in {*mentions} - {*but_for}}


def _change(was: _Mention, now: _Mention) -> Change:
    old, new = was.token, now.token
    if old.in_range and new.in_range and old.in_range != new.in_range:
        return Change(was.fact.kind, old.in_range, new.in_range)
    return Change(was.fact.kind, old.text, new.text)


def _mentions(reading: Reading) -> Iterator[_Mention]:
    previous: list[Token] = []
    for clause in (clause for sentence in reading.sentences for clause in sentence.clauses):
        tokens = clause.tokens
        for place, token in enumerate(tokens):
            if not token.facts:
                continue
            left = tokens[max(place - _REACH, 0) : place][::-1]
            left = left[1:] if left and left[0].is_weekday_of_date else left
            right = tokens[place + 1 : place + _REACH]
            if not left and reading.text.endswith((" - ", "— "), 0, token.start):
                left = previous  # a label: "Deluxe - $175"
            context = {*_near(token, left), *_near(token, right), *clause.labels} - {token.term}
            # A clause may leave its subject to the one before: "For shipping, it is $5".
            context = context or {*_near(token, previous)}
            if left and (role := _ROLES.get(left[0].text.lower())):
                context.add(("after", role))
            if right and right[0].term and not right[0].facts:
                context.add(("before", right[0].term))
            yield from (_Mention(fact, token, frozenset(context)) for fact in token.facts)
        previous = tokens[: -_REACH - 1 : -1]


def _near(token: Token, outwards: Iterable[Token]) -> Iterator[Hashable]:
    """Yield the terms on one side of a fact, as far as an "or" or the next fact of its sort."""
    for other in outwards:
        if other.text == "or" or (other.facts and _sort(other.facts[0]) == _sort(token.facts[0])):
            return
        if other.term is not None:
            yield other.term


def _sort(fact: Fact) -> Hashable:
    """Give a key that is equal for facts that could trade places, such as two prices."""
    return fact.kind, fact.key[1] if fact.kind == "number" else fact.key[0] == "zone"


def _unmatched(
    before: list[_Mention], after: list[_Mention], loose_units: frozenset[str]
) -> tuple[list[_Mention], list[_Mention]]:
    """Pair off equal facts, the surest pairs first, and return what is left of each text."""

    def own(fact: Fact) -> Iterable[Hashable]:
        return (fact.key,)

    def offered(fact: Fact) -> Iterable[Hashable]:
        return (fact.key, fact.implies, *fact.readings)

    def readings(fact: Fact) -> Iterable[Hashable]:
        """Let "30 days" match a bare 30 only if the new text names the unit, or as an age."""
        quantity = quantity_of(fact)
        if not quantity or quantity.unit in loose_units:
            return fact.readings
        return fact.readings[(quantity.unit, quantity.size) != UNITS["year"] :]

    def if_bare(fact: Fact) -> Iterable[Hashable]:
        return fact.readings if _sort(fact) == ("number", None) else ()

    # Where a text states one value twice, the mention that is left must be the one that changed.
    paired = {mention for pair in _in_place(before, after, _with_key) for mention in pair}
    for wanted, given in (own, own), (own, offered), (readings, own), (if_bare, offered):
        waiting: dict[Hashable, deque[_Mention]] = defaultdict(deque)
        for mention in sorted(after, key=lambda each: each.fact.weak):
            for key in given(mention.fact):
                waiting[key].append(mention)
        for mention in sorted(before, key=lambda each: each.fact.weak):
            queues = (waiting[key] for key in wanted(mention.fact) if mention not in paired)
            if partner := _take(queues, paired):
                paired |= {mention, partner}
    lost, gained = ([each for each in side if each not in paired] for side in (before, after))
    return lost, gained


def _take(queues: Iterable[deque[_Mention]], taken: set[_Mention]) -> _Mention | None:
    for queue in queues:
        while queue:
            if (mention := queue.popleft()) not in taken:
                return mention
    return None


def _with_key(mention: _Mention) -> Terms:
    return frozenset((mention.fact.key, term) for term in mention.context)


def _in_place(
    before: Sequence[_Mention],
    after: Sequence[_Mention],
    terms: Callable[[_Mention], Terms],
    fits: Callable[[_Mention, _Mention, int], bool] = lambda *_: True,
) -> Iterator[tuple[_Mention, _Mention]]:
    """Pair the mentions that share terms and fit each other, those that share most first."""
    index = Index(map(terms, after))
    candidates = [
        (count, old, after[place])
        for old in before
        for place, count in sorted(index.shared(terms(old)).items())
    ]
    taken: set[_Mention] = set()
    for count, old, new in sorted(candidates, key=lambda candidate: -candidate[0]):
        if old not in taken and new not in taken and fits(old, new, count):
            taken |= {old, new}
            yield old, new


def _replacements(
    lost: Sequence[_Mention],
    gained: Sequence[_Mention],
    firm: set[_Mention],
    before: Sequence[_Mention],
    after: Sequence[_Mention],
) -> list[tuple[_Mention, _Mention]]:
    """Pair each lost fact with the one in its place. `firm` are those that one text alone has."""

    def fits(old: _Mention, new: _Mention, shared: int) -> bool:
        kinds = {old.fact.kind, new.fact.kind}
        in_ranges = old.token.in_range and new.token.in_range  # where a number may be a date
        if old.fact.key == new.fact.key or not (len(kinds) == 1 or in_ranges):
            return False
        is_plain = 2 * shared >= max(len(old.context), len(new.context))
        if old.fact.weak:
            periods = {old.fact.key[1], new.fact.key[1]} <= {"second", "month"}
            return is_plain or periods or (new in firm and _sort(old.fact) == _sort(new.fact))
        return old in firm or (is_plain and not new.fact.weak)

    pairs = list(_in_place(lost, gained, lambda mention: mention.context, fits))
    for group_of in _rough_sort, _written_value:
        left = firm - {mention for pair in pairs for mention in pair}
        groups: dict[Hashable, tuple[list[_Mention], ...]] = defaultdict(lambda: ([], []))
        for side, mentions in enumerate((before, after)):
            for mention in (each for each in mentions if not each.fact.weak):
                groups[group_of(mention)][side].append(mention)
        # Whatever the words, a new price stands for a lost one if there are as many prices as
        # before, or if none of the old ones is left.
        for olds, news in groups.values():
            if len(olds) == len(news) or left.issuperset(olds):
                pairs += zip(*(filter(left.__contains__, x) for x in (olds, news)), strict=False)
    return pairs


def _rough_sort(mention: _Mention) -> Hashable:
    """Tell a count from a long number too, which is more often a year or an id."""
    sort = _sort(mention.fact)
    return sort, sort == ("number", None) and len(mention.token.text) > _LONGEST_COUNT


def _written_value(mention: _Mention) -> Hashable:
    """Give a key that is equal for "100 miles" and "100 mph"."""
    return quantity.value if (quantity := quantity_of(mention.fact)) else mention


def _swaps(
    before: Sequence[_Mention], after: Sequence[_Mention]
) -> Iterator[tuple[_Mention, _Mention]]:
    """Find the facts that are all still stated, but each of what another was said of."""
    # A weekday shares its date's context, and would be taken for the date.
    after = [each for each in after if not each.token.is_weekday_of_date]
    old_keys, new_keys = _keys(before, ()), _keys(after, ())
    index = Index(mention.context for mention in after)
    moved: list[tuple[_Mention, _Mention]] = []
    strayed: dict[tuple[Hashable, Hashable], tuple[_Mention, _Mention]] = {}

    def key(mention: _Mention) -> Hashable:
        """Give an ambiguous date or time, such as 11:00, its meaning in the other text."""
        fact = mention.fact
        if fact.key[0] not in ("am or pm", "day or month") or (
            fact.key in old_keys and fact.key in new_keys
        ):
            return fact.key
        return next((k for k in fact.readings if k in old_keys or k in new_keys), fact.key)

    kept = set(map(key, after))
    for mention in (each for each in before if not each.fact.weak and key(each) in kept):
        rivals = [
            (count + (after[place].context == mention.context), after[place])
            for place, count in sorted(index.shared(mention.context).items())
            if _sort(after[place].fact) == _sort(mention.fact)
        ]
        rivals.sort(key=lambda rival: -rival[0])
        own = [(count, rival) for count, rival in rivals if key(rival) == key(mention)]
        if rivals and (not own or own[0][0] < rivals[0][0]):
            moved.append((mention, rivals[0][1]))
        left_behind = mention.context.difference(*(rival.context for _, rival in own))
        for _, rival in rivals:
            if left_behind & rival.context:
                strayed.setdefault((key(mention), key(rival)), (mention, rival))
    left, arrived = ({key(pair[side]) for pair in moved} for side in (0, 1))
    for was, now in moved:
        # One fact alone in another's context is what any rewording gives.
        if key(now) in left and key(was) in arrived:
            yield was, now
        elif (back := strayed.get((key(now), key(was)))) and back[0].context != was.context:
            yield from ((was, now), back)
