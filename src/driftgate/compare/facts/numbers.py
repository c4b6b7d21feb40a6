"""Reads numbers, in digits or in words, with their currency or unit."""

import re
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import NamedTuple

from driftgate.compare.facts.fact import Fact, Reader, one_of
from driftgate.compare.facts.units import CURRENCIES, MAY_MEAN, UNITS, Unit


def _counted(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * place for place, word in enumerate(words.split())}


_ONES = _counted("one two three four five six seven eight nine", 1)
_TEENS = _counted(
    "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10
)
_TENS = _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_FIRSTS = _counted("first second third fourth fifth sixth seventh eighth ninth", 1)
_ORDINALS = (
    _FIRSTS
    | {"twelfth" if word == "twelve" else f"{word}th": value for word, value in _TEENS.items()}
    | {f"{word[:-1]}ieth": value for word, value in _TENS.items()}
)
_WORDS = _ONES | _TEENS | _TENS | _ORDINALS | {"zero": 0, "a": 1, "an": 1}
_SCALES = {"thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
_SCALES |= {"billion": 10**9, "trillion": 10**12}
_MULTIPLES = {"dozen": 12, "hundred": 100}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_LOOSE = {"once": 1, "single": 1, "twice": 2, "both": 2, "double": 2, "couple": 2, "pair": 2}
_LOOSE |= {"thrice": 3, "triple": 3}
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_PERIODS |= dict.fromkeys(("yearly", "annual", "annually", "per annum"), "year")
_PERIODS |= dict.fromkeys(("nightly", "per night", "/night"), "day")

BARE = ("number", None)
"""The sort of a number without a unit."""
SMALL = rf"(?:{one_of(_TENS)}(?:[ -]{one_of(_ONES)})?|{one_of(_ONES | _TEENS)})\b"
ORDINAL = rf"(?:(?:{one_of(_TENS)}[ -])?{one_of(_FIRSTS)}|{one_of(_ORDINALS)})\b"
_SCALE = rf"{one_of(_SCALES | _MULTIPLES)}\b"
_SPELLED = (
    rf"(?:zero\b|{SMALL}|a(?= {_SCALE}))(?: point(?: {one_of([*_ONES, 'zero'])}\b){{1,6}})?"
    rf"(?:[ -](?P<scale>{_SCALE})(?:(?: and)? (?>{SMALL})(?! (?P=scale)))?){{0,8}}"
)
_DECIMAL_COMMA = (
    r"\d{1,3}(?:\.\d{3}){1,4},\d\d?(?!\d)|\d{1,9},\d\d?(?= ?(?:€|eur|[mb]illion))"
    r"|\d{1,3}(?: \d{3}){1,4}(?:,\d\d?)?(?= ?(?:€|eur))|(?<=€)\d{1,9},\d\d(?!\d)"
)
_DIGITS = r"\d{1,3}(?:,\d\d){0,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,20})?|\d{1,20}(?:\.\d{1,20})?"
_UNIT = rf"{one_of(UNITS)}(?![a-z]|(?<=[$€£¥₹])\.?\d)"
_QUANTITY = (
    r"(?:(?<![a-z])|(?=[\d$€£]))(?=[\w$€£¥₹₽₩.-])"
    r"(?P<minus>(?<![\w%)\0.-])-|(?:minus|negative) )?"
    rf"(?:(?P<currency>{one_of(CURRENCIES)}) ?(?P<inner_minus>-)?(?=\.?\d))?"
    r"(?:(?:(?P<whole>\d{1,3}) )?(?P<above>\d)/(?P<below>[2-8])(?![\d/])"
    rf"|(?P<decimal_comma>{_DECIMAL_COMMA})"
    rf"|(?P<digits>(?:{_DIGITS}|(?<![\w.])\.\d{{1,20}})(?:e[+-]?\d\d?\b)?)(?:(?:st|nd|rd|th)\b)?"
    rf"|(?P<half_of>half(?: an?)?)(?=[ -](?:{_SCALE}|{_UNIT}))"
    rf"|(?P<ordinal>{ORDINAL})"
    rf"|(?P<words>{_SPELLED}|an?(?! second)(?= {_UNIT})))"
    r"(?P<half> and a half)?"
    rf"(?P<scales>(?:[ -]?{_SCALE}){{0,2}})"
    r"(?P<short>(?:k|bn|mn|(?-i:[MB])|(?(currency)[mb]|(?!)))\b)?"
    rf"(?(ordinal)|(?:[ -]?(?:(?:more|full|extra|additional) )?(?P<unit>{_UNIT}))?)"
    rf"(?(unit)(?: and (?P<cents>\d\d?|{SMALL}) cents\b|(?P<last_half> and a half\b))?)"
)
_RANGE_END = re.compile(rf"(?: ?- ?| to | and | or )(?:{_DIGITS}|{SMALL}) ({_SCALE})", re.I | re.A)
_PERIOD = one_of([*_PERIODS.values(), "hr", "wk", "mo", "yr"])
_RATE = rf"(?:\b(?:per|each|every) |/)(?P<period>{_PERIOD})\b|(?:\b|(?=/)){one_of(_PERIODS)}\b"
_ANNOUNCED = (
    rf"(?<=[a-z] )(?:(?<=\bhere are )|(?<=below are )|(?=[a-z\d ]{{1,60}}(?::(?!\d)|\.\n.*\n)))"
    rf"(?:[2-9]|{one_of(_ONES)})(?= (?!{_UNIT}|{_SCALE}|to |or )[a-z]+(?:s\b| [a-z]+s\b))"
)
_ARTICLE = re.compile("1 [a-z]")  # "1 lamp" is "a lamp"
_FIGURES_OF_SPEECH = frozenset({"one", "zero", "first", "second", "third"})
# After a number, which stands as NULs: "30s" and "20 degrees".
_VAGUE_UNITS = {"second": re.compile(r"\0 ?s\b")}
_VAGUE_UNITS |= dict.fromkeys(("celsius", "fahrenheit"), re.compile(r"\0[ -]?(?:°|degree)"))
_LOOSE_UNIT = re.compile(rf"(?<![a-z']){one_of(UNITS)}(?![a-z])", re.I)


class Quantity(NamedTuple):
    value: Decimal
    """As it is written: 2, for two weeks."""
    size: Decimal
    unit: str
    """The base unit."""


def quantity_of(fact: Fact) -> Quantity | None:
    """The number and the unit of a fact that is written with both."""
    match fact:
        case Fact(key=(Decimal() as total, str(unit)), readings=((Decimal() as value, None), *_)):
            return Quantity(value, total / value if value else Decimal(1), unit)
    return None


def units_in(text: str) -> frozenset[str]:
    """The base units of all that the text names."""
    names = {name.lower() for name in _LOOSE_UNIT.findall(text)}
    vague = {base for base, pattern in _VAGUE_UNITS.items() if pattern.search(text)}
    return frozenset({UNITS[name].base for name in names & UNITS.keys()} | vague)


def number_key(value: Decimal | int, unit: str | None = None) -> tuple[Hashable, ...]:
    return (value, unit)


def small_number(text: str) -> int:
    """The value of "21", "21st", "twenty-one" or "twenty-first"."""
    return int(text.lower().rstrip("stndrh")) if text[0].isdigit() else int(_spelled(text))


def _spelled(text: str) -> Decimal:
    total = group = Decimal(0)
    place = None
    for word in re.findall("[a-z]+", text.lower()):
        if word in _SCALES:
            total, group, place = total + group * _SCALES[word], Decimal(0), None
        elif word in _MULTIPLES:
            group *= _MULTIPLES[word]
        elif word == "point":
            place = Decimal(1)
        elif word != "and":
            place = place and place / 10
            group += _WORDS[word] * (place or 1)
    return total + group


def _written_value(match: re.Match[str]) -> Decimal:
    if match["above"]:
        return int(match["whole"] or 0) + Decimal(match["above"]) / int(match["below"])
    if match["decimal_comma"]:
        return Decimal(re.sub("[. ]", "", match["decimal_comma"]).replace(",", "."))
    if match["digits"]:
        return Decimal(match["digits"].replace(",", ""))
    return Decimal("0.5") if match["half_of"] else _spelled(match["ordinal"] or match["words"])


def _value(match: re.Match[str]) -> Decimal:
    value = _written_value(match)
    if match["half"] or match["last_half"]:
        value += Decimal("0.5")
    for scale in re.findall(_SCALE, match["scales"].lower()):
        value *= _SCALES.get(scale) or _MULTIPLES[scale]
    if match["short"]:
        value *= _SHORT_SCALES[match["short"].lower()]
    if match["cents"]:
        value += Decimal(small_number(match["cents"])) / 100
    return -value if match["minus"] or match["inner_minus"] else value


def _unit(match: re.Match[str]) -> Unit | None:
    before, after = (UNITS.get((match[part] or "").lower()) for part in ("currency", "unit"))
    # The code in "$5 CAD" says which dollar is meant.
    return after if after and (not before or after in CURRENCIES.values()) else before


def _quantity(match: re.Match[str]) -> Iterator[Fact]:
    value, unit = _value(match), _unit(match)
    end = _RANGE_END.match(match.string, match.end())
    scaled = (
        (number_key(value * _spelled(f"a {end[1]}"), unit.base if unit else None),) if end else ()
    )
    if unit is None:
        weak = match[0].lower() in _FIGURES_OF_SPEECH or _ARTICLE.match(match.string, match.start())
        yield Fact("number", number_key(value), scaled, weak=bool(weak))
        return
    others = (number_key(value, other) for other in MAY_MEAN.get(unit.base, ()))
    yield Fact(
        "amount" if Unit(unit.base, Decimal(1)) in CURRENCIES.values() else "number",
        number_key(value * unit.size, unit.base),
        (number_key(value), *others, *scaled),
        # "a day" is as often "per day" as "one day".
        weak=(match["words"] or "").lower() in ("a", "an") and not match["last_half"],
    )


def _loose(match: re.Match[str]) -> Iterator[Fact]:
    yield Fact("number", number_key(_LOOSE[match[0].lower()]), weak=True)


def _every(period: str) -> Fact:
    return Fact("number", number_key(UNITS[period].size, UNITS[period].base), weak=True)


def _rate(match: re.Match[str]) -> Iterator[Fact]:
    yield _every(_PERIODS.get(match[0].lower()) or match["period"].lower())


def _announced(match: re.Match[str]) -> Iterator[Fact]:
    """Read the 3 of "here are 3 options" as weak: it only counts the list that follows."""
    yield Fact("number", number_key(small_number(match[0])), weak=True)


_FREE = Fact("amount", (0, "usd"), ((0, "eur"), (0, "gbp")), weak=True)
_HALF = Fact("number", (50, "%"), ((Decimal("0.5"), None),), weak=True)
READERS = (
    Reader(re.compile(r"(?<![\d/])24/7(?![\d/])"), lambda _: map(_every, ("day", "week"))),
    Reader(re.compile(_ANNOUNCED, re.I | re.A), _announced),
    Reader(re.compile(r"(?<!feel )\bfree\b", re.I), lambda _: [_FREE]),
    Reader(re.compile(_QUANTITY, re.I | re.A), _quantity),
    Reader(re.compile(rf"\b{one_of(_LOOSE)}\b", re.I | re.A), _loose),
    Reader(re.compile(_RATE, re.I | re.A), _rate),
    Reader(re.compile(r"\bhalf\b", re.I | re.A), lambda _: [_HALF]),
)
