"""Reads a fact in the light of the one beside it: "1 hour 30 minutes", "3 to 5 days"."""

import re
from collections.abc import Hashable, Iterable
from decimal import Decimal
from itertools import pairwise

from driftgate.compare.facts.dates import day_of
from driftgate.compare.facts.fact import Fact, Token
from driftgate.compare.facts.numbers import number_key, quantity_of

_IN_PARTS = frozenset({"second", "month", "inch"})
_RANGE = re.compile(r" ?- ?| (?:to|through|until) (?:the )?|-to-", re.I)
_SERIES = re.compile(r",? (?:and|or) |, | (?:out )?of (?:your |the )?|/", re.I)
_PREFIX = re.compile(r"\b[A-Z]{2,4} $")


def with_neighbours(tokens: Iterable[Token], text: str) -> list[Token]:
    """Join the parts of one quantity, and lend a bare number its neighbour's unit or month."""
    found = [_with_prefix(token, text) for token in _summed(tokens, text)]
    for left, right in reversed(list(pairwise(range(len(found))))):
        first, last = found[left], found[right]
        between = text[first.end : last.start]
        is_range = _RANGE.fullmatch(between) or (
            between == " and " and text.endswith("etween ", 0, first.start)
        )
        if is_range or _SERIES.fullmatch(between):
            first, last = _sharing(first, last), _sharing(last, first)
        if is_range and _may_span(first, last):
            whole = text[first.start : last.end]
            first, last = _as_an_end(first, whole), _as_an_end(last, whole)
        found[left], found[right] = first, last
    return found


def _summed(tokens: Iterable[Token], text: str) -> list[Token]:
    """Join the parts of one quantity, such as "1 hour" and "30 minutes"."""
    found: list[Token] = []
    for token in tokens:
        if found and text[found[-1].end : token.start] in (" ", " and ", ", "):
            large, small = quantity_of(found[-1].facts[0]), quantity_of(token.facts[0])
            if (
                large
                and small
                and large.unit == small.unit
                and large.unit in _IN_PARTS
                and small.value * small.size < large.size
                and not token.facts[0].weak
            ):
                key = number_key(large.value * large.size + small.value * small.size, large.unit)
                start = found.pop().start
                found.append(Token(text[start : token.end], key, start, (Fact("number", key),)))
                continue
        found.append(token)
    return found


def _as_an_end(token: Token, whole: str) -> Token:
    """Mark one end of a range, where "one" is no figure of speech."""
    first, *rest = token.facts
    return token._replace(in_range=whole, facts=(first._replace(weak=False), *rest))


def _may_span(first: Token, last: Token) -> bool:
    """Whether the two can be the ends of one range."""
    start, end = first.facts[0], last.facts[0]
    alike = start.kind == end.kind or "number" in (start.kind, end.kind)
    is_taken = last.in_range or last.is_weekday_of_date
    return alike and not is_taken and not {start.kind, end.kind} & {"id", "url", "address"}


def _with_prefix(token: Token, text: str) -> Token:
    """Let the 249 of "BA 249" also match "BA249"."""
    prefix = token.text.isdigit() and _PREFIX.search(text, max(token.start - 5, 0), token.start)
    return _also(token, ("id", prefix[0].strip().lower() + token.text)) if prefix else token


def _sharing(token: Token, other: Token) -> Token:
    """Let a bare number also match itself with the other's unit or month."""
    fact, lender = token.facts[0], other.facts[0]
    value = fact.key[0]
    if fact.kind != "number" or not isinstance(value, Decimal) or fact.key[1]:
        return token
    if quantity := quantity_of(lender):
        return _also(token, number_key(value * quantity.size, quantity.unit))
    if lender.key[0] == "day" and isinstance(month := lender.key[1], int) and value in range(32):
        return _also(token, day_of(month, int(value)).key)
    return token


def _also(token: Token, reading: Hashable) -> Token:
    fact = token.facts[0]
    return token._replace(facts=(fact._replace(readings=(*fact.readings, reading)),))
