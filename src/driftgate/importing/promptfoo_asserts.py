"""Translates promptfoo's asserts. One without a counterpart becomes a `todo`, which is red."""

import csv
import re
from collections.abc import Iterator
from functools import cache

import yaml
from pydantic import TypeAdapter, ValidationError

from driftgate.core.diagnostics import Location
from driftgate.core.patterns import PatternError, compile_regex
from driftgate.core.values import Json
from driftgate.core.wording import clip
from driftgate.importing.promptfoo_config import Config, NotCarried, js_text, render
from driftgate.importing.promptfoo_providers import judge_model
from driftgate.spec.assertions import Assert

_CONTAINS = re.compile(r"(i?)contains(?:-(any|all))?")
_ANY_JSON = {"type": ["object", "array", "string", "number", "boolean", "null"]}
# Asserts on JSON also take it from a code fence, which promptfoo's do not.
_NO_FENCE = {"type": "regex", "pattern": r"^\s*[^\s`]"}
_REGEX_PART = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$")
_RUBRICS = {
    "llm-rubric": "{}",
    "model-graded-closedqa": "The output meets this criterion: {}",
    "factuality": "The output does not disagree with the facts of the reference answer.",
}
_KNOWN_KEYS = {"type", "value", "provider", "metric", "weight", "threshold", "assert", "config"}
_TODO_FIX = (
    "replace its `todo` in the suite, as with a `python` assert; till then its cases are red"
)


def todo(config: Config, what: str, reason: object, location: Location) -> dict[str, Json]:
    """Name what was not carried, and give the assert that keeps its case red."""
    config.note(f"{what} is not carried: {reason}", location, _TODO_FIX)
    return {"type": "todo", "note": f"{what} at {location}, as {reason}"}


def translate(
    config: Config, written: list[Json], variables: dict[str, Json], options: dict[str, Json]
) -> Iterator[dict[str, Json]]:
    """Yield the asserts that stand for a test's."""
    for item in written:
        location, what = config.where(item), "this assert"
        try:
            check = config.mapping(item, location)
            what = f"the assert {clip(str(check.get('type')), 40)}"
            is_a_set = check.get("type") == "assert-set"  # which fails whatever its weight
            if check.get("weight") == 0 and not is_a_set:
                config.note(f"{what} is left out, as with `weight: 0` it cannot fail", location)
            elif is_a_set and check.get("threshold") is None:
                members = [one for one, _ in config.listed(check, "assert")]
                yield from translate(config, members, variables, options)
            else:
                found = _counterparts(config, check, variables, options)
                yield from [_validated(one) for one in found]
        except NotCarried as reason:
            yield todo(config, what, reason, location)


@cache
def _assert_reader() -> TypeAdapter[Assert]:
    return TypeAdapter(Assert)


def is_critical(check: dict[str, Json]) -> bool:
    return _assert_reader().validate_python(check).is_critical


def _validated(check: dict[str, Json]) -> dict[str, Json]:
    try:
        _assert_reader().validate_python(check)
        compile_regex(check.get("pattern", ""))
    except ValidationError as error:
        raise NotCarried("its value is empty or of another type") from error
    except PatternError as error:
        raise NotCarried(f"Python reads it as an {error}") from error
    return check


def _counterparts(
    config: Config, check: dict[str, Json], variables: dict[str, Json], options: dict[str, Json]
) -> list[dict[str, Json]]:
    kind = str(check.get("type")).removeprefix("not-").replace("model-graded-fact", "fact")
    negated = kind != check.get("type") and str(check.get("type")).startswith("not-")
    is_exact = _CONTAINS.fullmatch(kind) or kind in ("equals", "regex", "starts-with")
    if not is_exact and (negated or kind not in (*_RUBRICS, "is-json", "word-count")):
        raise NotCarried("driftgate has none like it")
    for key in sorted(check.keys() - _KNOWN_KEYS | options.keys() & {"transform", "postprocess"}):
        raise NotCarried(f"it depends on `{key}`")
    value = config.content(check.get("value"))
    value = value if isinstance(value, dict) else render(value, variables)
    if contains := _CONTAINS.fullmatch(kind):
        return [_contains(value, contains[2], ignore_case=bool(contains[1]), negated=negated)]
    if kind in _RUBRICS:
        return [_judged(kind, value, check, options)]
    if kind == "is-json":
        return [{"type": "json_schema", "schema": _schema(value)}, _NO_FENCE]
    if kind == "word-count":
        bounds = value if isinstance(value, dict) else {"min": value, "max": value}
        count = f"{js_text(bounds.get('min', 0))},{js_text(bounds.get('max'))}"
        return [{"type": "regex", "pattern": rf"^\s*(?:\S++\s*+){{{count}}}$", "critical": False}]
    is_structure = isinstance(value, dict | list)
    if kind == "equals" and not negated:
        equals = {"type": "equals", "value": value if is_structure else js_text(value)}
        return [equals, *[_NO_FENCE] * is_structure]
    if is_structure or (not js_text(value) and kind != "equals"):
        raise NotCarried("its value is empty or of another type")
    if kind == "regex":
        own = _REGEX_PART.sub(_as_javascript_reads_it, js_text(value))
        # Before a lookahead, `.` must say that it stops at a line break, or driftgate doubts it.
        own = f"(?-s:{own})" if negated or "(?!" in own else own
        pattern = f"(?s)^(?!.*{own})" if negated else own
    else:
        start = re.escape(js_text(value)) + (r"\Z" if kind == "equals" else "")
        pattern = f"^(?!{start})" if negated else f"^{start}"
    return [{"type": "regex", "pattern": pattern}]


def _as_javascript_reads_it(part: re.Match[str]) -> str:
    """There, `$` matches before no last line break, and only ASCII has words and digits."""
    if part[0] == "$":
        return r"\Z"
    return f"(?a:{part[0]})" if re.search(r"\\[wbdWBD]", part[0]) else part[0]


def _contains(value: Json, mode: str | None, *, ignore_case: bool, negated: bool) -> Json:
    if mode and isinstance(value, str):
        cells = next(csv.reader([value.replace("\n", " ")], skipinitialspace=True))
        value = [*filter(None, map(str.strip, cells))]
    texts = [*map(js_text, value)] if mode and isinstance(value, list) else js_text(value)
    if negated and mode == "all":
        each = "".join(f"(?=.*{re.escape(text)})" for text in texts)
        return {"type": "regex", "pattern": f"(?{'i' * ignore_case}s)^(?!{each})"}
    flags = {"any": mode == "any" and not negated, "ignore_case": ignore_case}
    written = {key: True for key, is_set in flags.items() if is_set}
    return {"type": "not_contains" if negated else "contains", "value": texts, **written}


def _judged(kind: str, value: Json, check: dict[str, Json], options: dict[str, Json]) -> Json:
    for key in ("rubricPrompt", "factuality"):
        if options.get(key):
            raise NotCarried(f"it depends on `{key}`")
    if check.get("threshold") is not None:
        raise NotCarried("it has a `threshold`, and a judge gives no score")
    judged = {
        "type": "llm_judge",
        "model": judge_model(check.get("provider") or options.get("provider")),
        "prompt": _RUBRICS[kind].format(js_text(value).strip()),
    }
    reference = {"reference": js_text(value)} if kind == "factuality" else {}
    return judged if kind == "llm-rubric" else {**judged, **reference, "with_inputs": True}


def _schema(value: Json) -> Json:
    try:
        schema = yaml.safe_load(value) if isinstance(value, str) else value
    except yaml.YAMLError as error:
        raise NotCarried("its schema is neither JSON nor YAML") from error
    return schema or _ANY_JSON
