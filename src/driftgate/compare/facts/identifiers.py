"""Reads what must be copied to the letter: URLs, addresses, phone numbers and ids."""

import re
from collections.abc import Iterator
from decimal import Decimal

from driftgate.compare.facts.fact import Fact, Reader, one_of
from driftgate.compare.facts.numbers import number_key
from driftgate.compare.facts.units import CURRENCIES, UNITS

_URL = (
    # Without a scheme: any dotted name in lower case, so that file names are kept too.
    r"(?<![\w.@-])(?:https?://|www\.|(?=(?:[a-z\d-]{1,63}\.){1,4}(?:com|org|net)\b"
    r"|(?-i:(?=\w*[a-z])(?:[a-z\d-]{2,63}\.){1,4}[a-z]{2,12}\b)))"
    r"[^\s<>\"'`|*\[\]\0]*[\w/=#&%+-]"
)
_EMAIL = r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++"
_PHONE = (
    r"(?<![\w.+-])(?:\+\d(?:[ .()-]{0,2}\d){7,14}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0\d{2,4}[ -]\d{3,4}[ -]?\d{3,4})(?!\w|-\w)"
)
# An IBAN or a card number, in groups of four.
_ACCOUNT = r"\b(?:[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?|\d{4}(?:[ -]\d{4}){3})\b"
_STREETS = {"st": "street", "ave": "avenue", "rd": "road", "blvd": "boulevard", "ln": "lane"}
_STREETS |= {"dr": "drive", "ct": "court", "pl": "place", "sq": "square", "ter": "terrace"}
_STREET = (
    r"\b(?P<house>\d{1,5}[A-Za-z]?),? (?P<name>(?:(?:[A-Z][\w']{0,30}\.?|\d{1,3}[a-z]{2}) ){1,3})"
    rf"(?P<type>{one_of(name.title() for name in [*_STREETS, *_STREETS.values(), 'way'])})\b"
)
_TOKEN = r"(?:(?<!\S)--)?\w++(?:[.-]\w++|(?<=\d),\d\w*+)*+"
_LABELS = (f"{label}{link} " for label in ("code", "reference") for link in ("", ":", " is"))
_CODE = rf"\b(?=[A-Z]{{4}})(?i:{'|'.join(f'(?<={label})' for label in _LABELS)})[A-Z]++\b"
_VERSION = r"\b(?:v|version )(\d{1,9}(?:\.\d{1,9}){1,4})(?![\w-]|\.\d)"
_FLIGHT = r"(?<=\b[Ff]light )([A-Z]{2}) (\d{1,4})\b"
_NOT_A_WORD = re.compile(r"\d|^--|[^_]_[^_]")  # without a digit, a flag or a name in code is weak
_NUMBER = r"\d{1,15}(?:\.\d{3}(?=[\d.]*,)|,\d{1,15}){0,8}(?:\.\d{1,20})?(?:e-?\d\d?)?"
_SUFFIX = one_of([*UNITS, "st", "nd", "rd", "th", "s", "k", "b", "bn", "mn", "x"])
# Digits among letters that are still a quantity: 5kg, 3rd, 3-5, USD20, 24-year-old, mid-2020.
_QUANTITY = re.compile(
    r"k?m2|ft2|"
    rf"(?:(?:mid|top|pre|post|under|over|early|late)-|no\.|{one_of(CURRENCIES)})?"
    rf"(?!0\d\d){_NUMBER}{_SUFFIX}?(?:-(?:to-)?(?!0\d){_NUMBER}{_SUFFIX}?)?(?:[-.][a-z]{{2,}})*",
    re.I,
)


def _url(match: re.Match[str]) -> Iterator[Fact]:
    host, _, path = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", match[0]).partition("/")
    yield Fact("url", ("url", host.lower(), path.rstrip("/")))


def _phone(match: re.Match[str]) -> Iterator[Fact]:
    digits = re.sub(r"\D", "", match[0])
    # The last ten digits are the number without its country code.
    readings = (("id", digits[-10:]), ("id", f"0{digits[-10:]}"), number_key(int(digits)))
    yield Fact("id", ("id", digits), readings)


def _account(match: re.Match[str]) -> Iterator[Fact]:
    joined = re.sub("[ -]", "", match[0]).lower()
    yield Fact("id", ("id", joined), (number_key(int(joined)),) if joined.isdigit() else ())


def _street(match: re.Match[str]) -> Iterator[Fact]:
    house, name, kind = (part.lower() for part in match.groups())
    name = re.sub(r"\b(?=north|south|east|west)(\w)\w{3,4}\b|\.", r"\1", name)
    yield Fact("address", ("street", house, name, _STREETS.get(kind, kind)))


def _flight(match: re.Match[str]) -> Iterator[Fact]:
    yield Fact("id", ("id", match[1].lower() + match[2]), (number_key(int(match[2])),))


def _id(match: re.Match[str]) -> Iterator[Fact]:
    if _NOT_A_WORD.search(match[0]) and not _QUANTITY.fullmatch(match[0]):
        is_weak = not any(map(str.isdigit, match[0]))
        yield Fact("id", ("id", re.sub(r"(?<=[a-z])-", "", match[0].lower())), weak=is_weak)


def _version(match: re.Match[str]) -> Iterator[Fact]:
    """Read a version as an id, since 2.10 is not 2.1."""
    as_number = (number_key(Decimal(match[1])),) if match[1].count(".") == 1 else ()
    yield Fact("id", ("id", match[1]), as_number)


ADDRESS_READERS = (
    Reader(re.compile(_URL + r"(?![\w.+-]{0,64}@)", re.I), _url),
    Reader(re.compile(_EMAIL), lambda match: [Fact("address", ("email", match[0].lower()))]),
    Reader(re.compile(_ACCOUNT), _account),
    Reader(re.compile(_PHONE), _phone),
    Reader(re.compile(_STREET), _street),
)
# ASCII, so that in a script without spaces the words around a number do not make it an id.
ID_READERS = (
    Reader(re.compile(_VERSION, re.I), _version),
    Reader(re.compile(_FLIGHT), _flight),
    Reader(re.compile(_TOKEN, re.A), _id),
    Reader(re.compile(_CODE), lambda match: [Fact("id", ("id", match[0].lower()), weak=True)]),
)
