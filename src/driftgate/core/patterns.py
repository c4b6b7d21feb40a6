"""Users' regular expressions and JSON paths, with a time limit and plain errors."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from driftgate.core.limits import MAX_REGEX_SECONDS
from driftgate.core.values import Json

_LONG_TEXT = 10_000
_timed_out: set[str] = set()


class PatternError(ValueError):
    """A pattern or path that is invalid, or that ran out of time."""


@lru_cache(maxsize=1024)
def compile_regex(pattern: str) -> Any:
    import regex

    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise PatternError(f"invalid regex {pattern!r}: {error}") from error


def regex_finds(pattern: str, text: str) -> bool:
    try:
        # Handing over to other threads takes longer than searching a reply does.
        found = compile_regex(pattern).search(
            text, timeout=MAX_REGEX_SECONDS, concurrent=len(text) > _LONG_TEXT
        )
        return found is not None
    except TimeoutError as error:
        raise _too_slow(pattern) from error


@lru_cache(maxsize=1024)
def only_forbids(pattern: str) -> bool:
    """Tell whether a regex matches whatever lacks something, as `^(?!.*bad)` and `^[^@]*$` do."""
    try:
        is_negative = "(?!" in pattern or "^[^" in pattern or regex_finds(pattern, "")
        # Long, so that a bound on the length is not taken for a prohibition.
        return is_negative and any(regex_finds(pattern, one * 5000) for one in ("qz ", "q", "7"))
    except PatternError:
        return False


def match_spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """Find what a pattern of `ignore` or `volatile` leaves out.

    Those meet many texts, so one that ran out of time is not tried again."""
    if pattern not in _timed_out:
        try:
            matches = compile_regex(pattern).finditer(text, timeout=MAX_REGEX_SECONDS)
            return [match.span() for match in matches if match[0]]
        except TimeoutError:
            _timed_out.add(pattern)
    raise _too_slow(pattern)


def without_matches(pattern: str, text: str) -> str:
    edges = [0, *(edge for span in match_spans(pattern, text) for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def timeout_among(patterns: Iterable[str]) -> PatternError | None:
    """Give the error of the first of these patterns that has run out of time."""
    return next((_too_slow(pattern) for pattern in patterns if pattern in _timed_out), None)


def _too_slow(pattern: str) -> PatternError:
    return PatternError(
        f"regex {pattern!r} ran past the limit of {MAX_REGEX_SECONDS:g} s; "
        "remove its nested repetition"
    )


@lru_cache(maxsize=1024)
def compile_json_path(path: str) -> Any:
    from jsonpath_ng.ext import parse

    try:
        return parse(path)
    except Exception as error:  # the parser raises bare Exception for some input
        raise PatternError(f"invalid JSON path {path!r}: {error}") from error


def json_path_matches(path: str, value: Json) -> list[Any]:
    """The library's matches: each has `.value`, `.path` and `.context`."""
    compiled = compile_json_path(path)
    try:
        return list(compiled.find(value))
    except (KeyError, IndexError):
        return []  # an index into something that is not a list
    except Exception as error:
        raise PatternError(f"JSON path {path!r} cannot be applied: {error}") from error
