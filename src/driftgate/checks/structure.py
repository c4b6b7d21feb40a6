"""Checks on an output as JSON."""

import math
from collections.abc import Sequence
from decimal import Decimal

from driftgate.checks import text
from driftgate.checks.bounds import bounds_of, is_within
from driftgate.checks.evidence import NotJson, as_json, content_of, path_matches
from driftgate.checks.lookalikes import hidden_difference
from driftgate.checks.outcome import BadOutput, Outcome, Uncheckable, failed, passed, quote
from driftgate.checks.schemas import schema_mismatch
from driftgate.core.values import Json, same_value
from driftgate.spec.assertions import JsonPath
from driftgate.spec.cells import Cell


def is_expected(expected: Json, actual: Json) -> bool:
    """Compare two JSON values. A dataset's text cell also matches the value that it spells."""
    if isinstance(expected, Cell) and not isinstance(actual, str):
        spelling = expected.lower() if isinstance(actual, bool) else expected
        try:
            return same_value(as_json(spelling), actual)
        except Uncheckable:
            return actual is None and not expected
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(
            is_expected(expected[key], actual[key]) for key in actual
        )
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(is_expected, expected, actual))
    return same_value(expected, actual)


def equals(outputs: Sequence[Json], value: Json, subject: str) -> Outcome:
    """Check that the output is a value: text is compared as text, and the rest as JSON."""
    content = content_of(outputs)
    is_structure = len(outputs) == 1 and isinstance(outputs[0], dict | list | int | float)
    if isinstance(value, str) and not (is_structure and isinstance(value, Cell)):
        return text.equals(content, value, subject)
    expected = f"expected {subject} to be {quote(value)}"
    try:
        actual = as_json(outputs[0] if len(outputs) == 1 else content)
    except NotJson:
        if value is None and not content:
            return passed("equals null")
        return failed(f"{expected}, but it was the text {quote(content)}")
    if is_expected(value, actual):
        return passed(f"equals {quote(value)}")
    return failed(f"{expected}, but {_difference(value, actual)}")


def _difference(expected: Json, actual: Json, path: str = "$") -> str:
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, item in expected.items():
            if key not in actual:
                return f"{path}.{key} is missing"
            if not is_expected(item, actual[key]):
                return _difference(item, actual[key], f"{path}.{key}")
        return f"it also has {path}.{next(key for key in actual if key not in expected)}"
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (item, other) in enumerate(zip(expected, actual, strict=True)):
            if not is_expected(item, other):
                return _difference(item, other, f"{path}[{index}]")
    return f"{'it' if path == '$' else path} was {_shown_beside(expected, actual)}"


def _shown_beside(expected: Json, actual: Json) -> str:
    if isinstance(expected, str) and isinstance(actual, str):
        return quote(actual) + hidden_difference(expected, actual)
    return quote(actual)


def json_path(outputs: Sequence[Json], check: JsonPath) -> Outcome:
    """Check that a path has no match, or that it has some and all are as wanted."""
    path = check.path
    documents, found = path_matches(path, outputs)
    if not check.exists:
        if found:
            return failed(f"expected no {path} in the output, but it was {quote(found[0])}")
        if not any(isinstance(one, dict | list) for one in documents):
            raise BadOutput(f"expected a JSON object or array, but it was {quote(documents[0])}")
        return passed(f"has no {path}")
    wanted = _wanted(check)
    expected = f"expected {path} to " + (f"be {wanted}" if wanted else "exist")
    if not found:
        return failed(f"{expected}, but it is not in the output: {quote(documents[0])}")
    for value in found:
        if not _is_wanted(value, check):
            subject = "it" if len(found) == 1 else f"one of its {len(found)} matches"
            return failed(f"{expected}, but {subject} was {_shown_beside(check.equals, value)}")
    return passed(f"{path} is {wanted}" if wanted else f"has {path}")


def _wanted(check: JsonPath) -> str:
    within = "" if check.tolerance is None else f"within {check.tolerance:.15g} of "
    value = within + quote(check.equals) if check.compares else ""
    return " and ".join(filter(None, (value, bounds_of(check))))


def _is_wanted(value: Json, check: JsonPath) -> bool:
    needs_number = check.is_bounded or check.tolerance is not None
    if needs_number and not (_is_number(value) and is_within(value, check)):
        return False
    if check.tolerance is None:
        return not check.compares or is_expected(check.equals, value)
    # In decimals, where 1.1 is within 0.1 of 1.
    distance = abs(Decimal(str(value)) - Decimal(str(check.equals)))
    return distance <= Decimal(str(check.tolerance))


def _is_number(value: Json) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def json_schema(outputs: Sequence[Json], schema: dict[str, Json]) -> Outcome:
    for output in outputs or [None]:
        try:
            mismatch = schema_mismatch(schema, as_json(output))
        except NotJson as error:
            return failed(str(error))
        if mismatch:
            return failed(f"the output does not fit the schema: {mismatch}")
    return passed("fits the schema")
