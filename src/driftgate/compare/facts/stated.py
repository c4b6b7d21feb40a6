"""Finds the numbers, dates, ids and addresses that were changed, swapped or dropped."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from driftgate.compare.facts.fact import Fact, Token
from driftgate.compare.facts.numbers import number_key, quantity_of
from driftgate.compare.facts.reading import Reading
from driftgate.compare.facts.units import UNITS
from driftgate.compare.facts.words import Index, Terms
from driftgate.results.changes import Change

_REACH = 8
_FREE = Fact(
    "amount", number_key(0, "usd"), (number_key(0, "eur"), number_key(0, "gbp")), weak=True
)
_ROLES = {"from": "from"} | dict.fromkeys(("to", "until", "till", "through"), "to")


@dataclass(frozen=True, eq=False)
class _Mention:
    fact: Fact
    token: Token
    context: Terms
    """What the fact is said of."""


def stated_changes(old: Reading, new: Reading) -> list[Change]:
    """Find the facts that were replaced, dropped or swapped. An added one is no change."""
    singles = _after_an_article(new)
    before = [_as_article(_keeping_its_unit(each, new), singles) for each in _mentions(old)]
    after = _without_chance_ends(before, list(_mentions(new)))
    lost, gained = _unmatched(before, after)
    pairs = [*_replacements(lost, gained, before, after), *_swaps(before, after)]
    pairs.sort(key=lambda pair: pair[0].token.start)
    return [_change(was, now) for was, now in pairs]


def _change(was: _Mention, now: _Mention | None) -> Change:
    old, new = was.token, now.token if now else None
    if new and old.in_range and new.in_range and old.in_range != new.in_range:
        return Change(was.fact.kind, old.in_range, new.in_range)
    return Change(was.fact.kind, old.text, new.text if new else None)


def _keeping_its_unit(mention: _Mention, new: Reading) -> _Mention:
    """Let "30 days" match a bare 30 only if the new text names the unit, or as an age."""
    quantity = quantity_of(mention.fact)
    if not quantity or quantity.unit in new.loose_units:
        return mention
    if (quantity.unit, quantity.size) == UNITS["year"]:
        return mention
    return replace(mention, fact=mention.fact._replace(readings=mention.fact.readings[1:]))


def _after_an_article(reading: Reading) -> set[Hashable]:
    pairs = pairwise(reading.tokens())
    return {noun.term for article, noun in pairs if article.text.lower() in ("a", "an")}


def _as_article(mention: _Mention, singles: set[Hashable]) -> _Mention:
    """Let the 1 of "1 lamp" be dropped if the new text says "a lamp"."""
    if mention.fact.key != number_key(1) or singles.isdisjoint(mention.context):
        return mention
    return replace(mention, fact=mention.fact._replace(weak=True))


def _without_chance_ends(before: list[_Mention], after: list[_Mention]) -> list[_Mention]:
    """Drop a stray "first" or "one", which must not stand for the 1 of "1 to 3"."""
    if not any(each.token.in_range for each in after):
        return after
    ends = {each.fact.key for each in before if each.token.in_range}
    return [
        each
        for each in after
        if each.token.in_range or not (each.fact.weak and each.fact.key in ends)
    ]


def _mentions(reading: Reading) -> Iterator[_Mention]:
    previous: list[Token] = []
    for clause in reading.clauses:
        tokens = clause.tokens
        for place, token in enumerate(tokens):
            if token.text.lower() == "free" and not reading.text.endswith("eel ", 0, token.start):
                token = token._replace(facts=(_FREE,))
            if not token.facts:
                continue
            left = tokens[max(place - _REACH, 0) : place][::-1]
            left = left[1:] if left and left[0].is_weekday_of_date else left
            right = tokens[place + 1 : place + _REACH]
            # A clause may leave its subject to the one before: "For shipping, it is $5".
            if not left and reading.text.endswith((" - ", "— "), 0, token.start):
                left = previous  # a label: "Deluxe - $175"
            context = {*_near(token, left), *_near(token, right)} or {*_near(token, previous)}
            if left and (role := _ROLES.get(left[0].text.lower())):
                context.add(("after", role))
            if right and right[0].term and not right[0].facts:
                context.add(("before", right[0].term))
            yield from (_Mention(fact, token, frozenset(context)) for fact in token.facts)
        previous = tokens[: -_REACH - 1 : -1]


def _near(token: Token, outwards: Iterable[Token]) -> Iterator[Hashable]:
    """The terms on one side of a fact, as far as an "or" or the next fact of its sort."""
    for other in outwards:
        if other.text == "or":
            return
        if other.facts and _sort(other.facts[0]) == _sort(token.facts[0]):
            return
        if other.term is not None:
            yield other.term


def _sort(fact: Fact) -> Hashable:
    """Equal for facts that could stand in each other's place, such as two prices."""
    return fact.kind, fact.key[1] if fact.kind == "number" else fact.key[0] == "zone"


Keys = Callable[[Fact], Iterable[Hashable]]


def _own(fact: Fact) -> tuple[Hashable, ...]:
    return (fact.key,)


def _offered(fact: Fact) -> tuple[Hashable, ...]:
    return (fact.key, fact.implies, *fact.readings)


def _is_bare(fact: Fact) -> bool:
    return fact.kind == "number" and fact.key[1] is None


def _unmatched(
    before: list[_Mention], after: list[_Mention]
) -> tuple[list[_Mention], list[_Mention]]:
    """What is left of each text once equal facts are paired off, the surest pairs first."""
    rounds: list[tuple[Keys, Keys]] = [
        (_own, _own),
        (_own, _offered),
        (lambda fact: fact.readings, _own),
        (lambda fact: fact.readings if _is_bare(fact) else (), _offered),
    ]
    paired = _in_like_contexts(before, after)
    before, after = (
        sorted((each for each in side if each not in paired), key=lambda each: each.fact.weak)
        for side in (before, after)
    )
    for wanted, offered in rounds:
        waiting: dict[Hashable, deque[_Mention]] = defaultdict(deque)
        for mention in after:
            for key in offered(mention.fact):
                waiting[key].append(mention)
        for mention in before:
            if partner := _take((waiting[key] for key in wanted(mention.fact)), paired):
                paired |= {mention, partner}
        before, after = ([each for each in side if each not in paired] for side in (before, after))
    return before, after


def _in_like_contexts(before: list[_Mention], after: list[_Mention]) -> set[_Mention]:
    """Pairs equal facts by what they are said of, so that where a text states one value twice,
    the mention that is left over is the one that changed."""

    def keyed(mention: _Mention) -> Terms:
        return frozenset((mention.fact.key, term) for term in mention.context)

    index = Index(map(keyed, after))
    candidates = [
        (count, old, after[place])
        for old in before
        for place, count in _ranked(index.shared(keyed(old)))
    ]
    paired: set[_Mention] = set()
    for _, old, new in sorted(candidates, key=lambda candidate: -candidate[0]):
        if old not in paired and new not in paired:
            paired |= {old, new}
    return paired


def _take(queues: Iterable[deque[_Mention]], taken: set[_Mention]) -> _Mention | None:
    for queue in queues:
        while queue:
            if (mention := queue.popleft()) not in taken:
                return mention
    return None


def _replacements(
    lost: list[_Mention], gained: list[_Mention], before: list[_Mention], after: list[_Mention]
) -> Iterator[tuple[_Mention, _Mention | None]]:
    """Each lost fact with what stands in its place. One that the new text still states
    elsewhere, or that may be a figure of speech, counts only if something does."""
    keys = {mention.fact.key for mention in after}
    offered = keys | {mention.fact.implies for mention in after}
    # The 3 of a "March 3" that both texts have does not keep another 3.
    known = {mention.fact.key for mention in before}
    offered |= {
        key
        for each in after
        if each.fact.key not in known or each.fact.kind != "date"
        for key in each.fact.readings
    }
    index = Index(mention.context for mention in gained)
    by_kind: dict[Hashable, deque[_Mention]] = defaultdict(deque)
    for mention in gained:
        if not mention.fact.weak:
            by_kind[mention.fact.kind].append(mention)
    taken: set[_Mention] = set()
    for mention in lost:
        fact = mention.fact
        gone = not (fact.key in offered or keys.intersection(fact.readings))
        needed = gone and not fact.weak
        alike = deque(
            gained[place]
            for place, count in _ranked(index.shared(mention.context))
            if _alike(gained[place], mention)
            and (
                needed
                or _stands_in(gained[place], mention, count)
                or (gone and _one_sort(gained[place].fact, fact))
            )
        )
        partner = _take([alike, by_kind[fact.kind]] if needed else [alike], taken)
        if partner:
            taken.add(partner)
        if partner or needed:
            yield mention, partner


def _alike(new: _Mention, old: _Mention) -> bool:
    """Whether the one could replace the other. In a range, a bare number may be a date."""
    kinds = {new.fact.kind, old.fact.kind}
    in_ranges = bool(new.token.in_range and old.token.in_range)
    return len(kinds) == 1 or ("number" in kinds and in_ranges)


def _one_sort(new: Fact, old: Fact) -> bool:
    """Whether both are counts, as "once" and "two" are, or rates, as "daily" and "per week" are."""
    if _is_bare(new) and _is_bare(old):
        return not new.weak
    return new.weak and {new.key[1], old.key[1]} <= {"second", "month"}


def _stands_in(new: _Mention, old: _Mention, shared: int) -> bool:
    """Whether a new fact is so plainly in an old one's place that it is no mere addition."""
    if new.fact.weak and not old.fact.weak:
        return False
    return 2 * shared >= max(len(old.context), len(new.context)) and new.fact.key != old.fact.key


def _ranked(shared: dict[int, int]) -> list[tuple[int, int]]:
    return sorted(shared.items(), key=lambda item: (-item[1], item[0]))


def _spelt_as(others: Sequence[_Mention], mentions: Sequence[_Mention]) -> list[_Mention]:
    """Give an ambiguous date or time, such as 11:00, the meaning that it has in the other text."""
    keys = {other.fact.key for other in others}

    def settled(mention: _Mention) -> _Mention:
        fact = mention.fact
        meant = [
            key
            for key in fact.readings
            if key in keys and isinstance(key, tuple) and key[0] in ("day", "time")
        ]
        if fact.kind not in ("date", "time") or fact.key in keys or len(meant) != 1:
            return mention
        return replace(mention, fact=fact._replace(key=meant[0]))

    return [settled(mention) for mention in mentions]


def _swaps(
    before: Sequence[_Mention], after: Sequence[_Mention]
) -> list[tuple[_Mention, _Mention]]:
    """Facts that are all still stated, but each of what another was said of."""
    # A weekday shares its date's context, and would be taken for the date.
    after = _spelt_as(before, [each for each in after if not each.token.is_weekday_of_date])
    before = _spelt_as(after, before)
    index = Index(mention.context for mention in after)
    kept = {mention.fact.key for mention in after}
    moved: list[tuple[_Mention, _Mention]] = []
    strayed: dict[tuple[Hashable, Hashable], tuple[_Mention, _Mention]] = {}
    for mention in before:
        key = mention.fact.key
        if mention.fact.weak or key not in kept:
            continue
        rivals = [
            (count + (after[place].context == mention.context), after[place])
            for place, count in _ranked(index.shared(mention.context))
            if _sort(after[place].fact) == _sort(mention.fact)
        ]
        rivals.sort(key=lambda rival: -rival[0])
        own = [(count, rival) for count, rival in rivals if rival.fact.key == key]
        if rivals and (not own or own[0][0] < rivals[0][0]):
            moved.append((mention, rivals[0][1]))
        left_behind = mention.context.difference(*(rival.context for _, rival in own))
        for _, rival in rivals:
            if left_behind & rival.context:
                strayed.setdefault((key, rival.fact.key), (mention, rival))
    left = {was.fact.key for was, _ in moved}
    arrived = {now.fact.key for _, now in moved}
    swaps = []
    for was, now in moved:
        # One fact alone in another's context is what any rewording gives.
        if now.fact.key in left and was.fact.key in arrived:
            swaps.append((was, now))
        elif (back := strayed.get((now.fact.key, was.fact.key))) and back[0].context != was.context:
            swaps += [(was, now), back]
    return swaps
