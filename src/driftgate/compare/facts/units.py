"""Currencies and units of measure, by every name that they are written with."""

from decimal import Decimal
from typing import NamedTuple


class Unit(NamedTuple):
    base: str
    size: Decimal
    """In the base unit, so that two weeks equal 14 days."""


def _by_name(*rows: tuple[str, str, str]) -> dict[str, Unit]:
    """A `*` in a name stands for the plural's optional s."""
    return {
        name.replace("*", plural): Unit(base, Decimal(size))
        for base, size, names in rows
        for name in names.split(",")
        for plural in ("", "s")
    }


_CODES = "cad aud nzd hkd sgd chf sek nok dkk pln czk brl mxn zar aed"

CURRENCIES = _by_name(
    ("usd", "1", "$,us$,usd,dollar*,us dollar*,u.s. dollar*,buck*"),
    ("eur", "1", "€,eur,euro*"),
    ("gbp", "1", "£,gbp,pound* sterling"),
    ("jpy", "1", "¥,jpy,yen"),
    ("cny", "1", "cny,rmb,yuan"),
    ("inr", "1", "₹,inr,rs,rs.,rupee*"),
    ("rub", "1", "₽,ruble*,rouble*"),
    ("krw", "1", "₩,krw"),
    ("cad", "1", "c$,ca$,canadian dollar*"),
    ("aud", "1", "a$,au$,australian dollar*"),
    *((code, "1", code) for code in _CODES.split()),
)

UNITS = CURRENCIES | _by_name(
    ("usd", "0.01", "¢,cent*"),
    ("%", "1", "%,percent,per cent,pct"),
    ("percentage point", "1", "percentage point*"),
    ("second", "0.001", "ms,millisecond*"),
    ("second", "1", "sec*,second*"),
    ("second", "60", "min*,minute*"),
    ("second", "3600", "h,hr*,hour*"),
    ("second", "86400", "day*,calendar day*"),
    ("second", "604800", "wk*,week*"),
    ("business day", "1", "business day*,working day*,workday*,weekday*"),
    ("month", "1", "mo,month*"),
    ("month", "12", "yr*,year*"),
    ("month", "120", "decade*"),
    ("metre", "0.001", "mm,millimeter*,millimetre*"),
    ("metre", "0.01", "cm,centimeter*,centimetre*"),
    ("metre", "1", "m,meter*,metre*"),
    ("metre", "1000", "km,kilometer*,kilometre*"),
    ("square metre", "1", "m2,sq m,square meter*,square metre*"),
    ("square metre", "1e6", "km2,sq km,square kilometer*,square kilometre*"),
    ("square foot", "1", "ft2,sq ft,square foot,square feet"),
    ("inch", "1", "inch,inches"),
    ("inch", "12", "ft,foot,feet"),
    ("inch", "36", "yd,yard*"),
    ("mile", "1", "mi,mile*"),
    ("mph", "1", "mph,mile* per hour,mile* an hour"),
    ("km/h", "1", "km/h,kph,kmh,km per hour,kilometer* per hour,kilometre* per hour"),
    ("gram", "0.000001", "mcg,µg,μg,microgram*"),
    ("gram", "0.001", "mg,milligram*"),
    ("gram", "1", "g,gram*"),
    ("gram", "1000", "kg,kilo*,kilogram*"),
    ("ton", "1", "ton*,tonne*"),
    ("ounce", "1", "oz,ounce*"),
    ("lb", "1", "lb*"),
    ("pound", "1", "pound*"),
    ("litre", "0.001", "ml,milliliter*,millilitre*"),
    ("litre", "1", "l,liter*,litre*"),
    ("gallon", "1", "gal,gallon*"),
    ("teaspoon", "1", "tsp,teaspoon*"),
    ("teaspoon", "3", "tbsp,tablespoon*"),
    ("celsius", "1", "°c,° c,℃,celsius,degree* celsius,degree* c"),
    ("fahrenheit", "1", "°f,° f,℉,fahrenheit,degree* fahrenheit,degree* f"),
    ("byte", "1", "byte*"),
    ("byte", "1e3", "kb,kilobyte*"),
    ("byte", "1e6", "mb,megabyte*"),
    ("byte", "1e9", "gb,gigabyte*"),
    ("byte", "1e12", "tb,terabyte*"),
    ("hertz", "1e6", "mhz"),
    ("hertz", "1e9", "ghz"),
    ("watt", "1", "w,watt*"),
    ("watt", "1000", "kw,kilowatt*"),
    ("volt", "1", "v,volt*"),
)

MAY_MEAN = {"pound": ("gbp", "lb"), "jpy": ("cny",)}
"""Units that share a name or a sign with others."""
