"""Validation against a user's JSON Schema."""

import json
import re
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache, partial
from typing import Any

from driftgate.checks.outcome import Uncheckable, quote, shorten
from driftgate.core.patterns import regex_finds
from driftgate.core.values import Json
from driftgate.spec.explain import suggest

# Keywords with no validating function of their own, from JSON Schema's drafts and OpenAPI.
_PASSIVE_KEYWORDS = (
    *("$anchor", "$comment", "$defs", "$dynamicAnchor", "$id", "$recursiveAnchor", "$schema"),
    *("contentEncoding", "contentMediaType", "contentSchema", "default", "definitions"),
    *("deprecated", "description", "discriminator", "else", "example", "examples", "id"),
    *("exclusiveMaximum", "exclusiveMinimum", "maxContains", "minContains", "nullable"),
    *("propertyOrdering", "readOnly", "then", "title", "writeOnly"),
)
_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_FORMATS = {
    "date-time": rf"(?P<day>\d{{4}}-\d\d-\d\d)T{_TIME}",
    "time": _TIME,
    "duration": r"P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?",
    "email": r"[^@\s]+@[^@\s]+",
    "hostname": r"([a-z\d][a-z\d-]{0,62}+(?<!-)(\.|$))++",
    "uri": r"[a-z][a-z\d+.-]*:[^\s<>]*",
}
_SHORT_FORMS = {"min": "minimum", "max": "maximum", "regex": "pattern", "equals": "const"}


def schema_mismatch(schema: dict[str, Json], value: Json) -> str | None:
    """Say where and how the value departs from the schema, or return None if it fits.

    Raises Uncheckable for a bad schema and PatternError for a regex that runs out of time.
    """
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(json.dumps(schema)).iter_errors(value))
    except Unresolvable as unresolved:
        raise Uncheckable(
            f"the schema's $ref {quote(unresolved.ref)} is not in the schema, and nothing is "
            "fetched; put it under $defs"
        ) from unresolved
    except RecursionError as endless:
        raise Uncheckable("the schema's $ref leads back to itself") from endless
    if error is None:
        return None
    # The library's messages start with the whole value, which can crowd out the cause.
    message = error.message.replace(repr(error.instance), quote(error.instance), 1)
    return f"at {error.json_path}, {shorten(message, 400)}"


@lru_cache(maxsize=256)
def _validator(schema_text: str) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    schema = json.loads(schema_text)
    draft: Any = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        # Left in, it would bring back the stock keywords wherever a $ref leads to the root.
        draft = validators.validator_for({"$schema": schema.pop("$schema")}, default=draft)
    try:
        draft.check_schema(schema, format_checker=None)
    except SchemaError as error:
        message = f"the schema is invalid at {error.json_path}: {shorten(error.message)}"
        raise Uncheckable(message) from error
    referred_to = re.findall(r'"#/([^/"]+)', schema_text)
    _refuse_misspelt_keywords(schema, {*draft.VALIDATORS, *_PASSIVE_KEYWORDS, *referred_to})
    timed = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    extend: Any = validators.extend
    # An empty registry, because the default one fetches any URL that a $ref names.
    return extend(draft, timed)(schema, registry=Registry(), format_checker=_formats())


@cache
def _formats() -> Any:
    """Make the checker of `format`, with those that the library skips without further packages."""
    from jsonschema import FormatChecker

    checker = FormatChecker(["date", "ipv4", "ipv6", "uuid"])
    for name, pattern in _FORMATS.items():
        checker.checks(name, ValueError)(partial(_has_format, re.compile(pattern, re.IGNORECASE)))
    return checker


def _has_format(pattern: re.Pattern[str], value: Json) -> bool:
    if not isinstance(value, str):
        return True
    match = pattern.fullmatch(value)
    return bool(match and ("day" not in pattern.groupindex or date.fromisoformat(match["day"])))


def _refuse_misspelt_keywords(schema: Json, known: set[str]) -> None:
    """Refuse a misspelt keyword, which JSON Schema itself would skip."""
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if keyword == "format":
            # One that is not near a known format, such as OpenAPI's `int32`, is only a remark.
            meant = suggest(str(value), _formats().checkers, cutoff=0.9)
            if meant not in (None, value):
                raise Uncheckable(
                    f'the schema has an unknown format "{value}"; did you mean "{meant}"?'
                )
        if keyword in known or keyword.startswith("x-"):
            continue
        unknown = f'the schema has an unknown keyword "{keyword}"'
        if meant := _SHORT_FORMS.get(keyword) or suggest(keyword, sorted(known)):
            raise Uncheckable(f'{unknown}; did you mean "{meant}"?')
        if isinstance(value, dict) and not {"type", "enum", "const"}.isdisjoint(value):
            raise Uncheckable(f'{unknown}; if it is a field, put it under "properties"')
    for part in DRAFT202012.subresources_of(schema):
        _refuse_misspelt_keywords(part, known)


# The keywords that run a regex, under the time limit that the library's own do not have.


def _pattern(validator: Any, pattern: str, value: Json, schema: Json) -> Iterator[Any]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not regex_finds(pattern, value):
        yield ValidationError(f"{value!r} does not match /{pattern}/")


def _pattern_properties(validator: Any, patterns: Json, value: Json, schema: Json) -> Iterator[Any]:
    for key in value if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if regex_finds(pattern, key):
                yield from validator.descend(value[key], part, path=key, schema_path=pattern)


def _additional_properties(validator: Any, part: Json, value: Json, schema: Json) -> Iterator[Any]:
    from jsonschema import ValidationError

    for key in value if isinstance(value, dict) else ():
        if key in schema.get("properties", ()):
            continue
        if any(regex_finds(pattern, key) for pattern in schema.get("patternProperties", ())):
            continue
        if part is False:
            yield ValidationError(f"the key {quote(key)} is not allowed")
        else:
            yield from validator.descend(value[key], part, path=key)
