"""When two requests are the same."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from driftgate.core.patterns import PatternError, without_matches
from driftgate.core.redaction import MASK, Redactor, map_texts
from driftgate.core.values import Json, content_id
from driftgate.llm.replay.raw import without_port
from driftgate.llm.replay.turn import Turn
from driftgate.llm.wires.wire import LABELS

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))
_UNSET_IS_NOT_ZERO = ("temperature", "top_p", "value", "response_format", "schema")


@dataclass(frozen=True)
class Identity:
    """What a turn is matched by."""

    view: Json
    """The request in snake_case, without empty fields."""

    @classmethod
    def of(cls, turn: Turn) -> "Identity":
        raw = turn.raw_request
        if raw is None:
            return cls(_view(turn.request, {}))
        body, path = raw.body, without_port(raw.host) + raw.path
        if turn.is_model_call:
            path = path.removeprefix("/v1") if path.startswith("/v1/") else path
            if isinstance(body, dict):
                body = {key: value for key, value in body.items() if key not in LABELS}
        return cls({"api": raw.api, "call": f"{raw.method} {path}", "body": _view(body, [])})

    @cached_property
    def text(self) -> str:
        return _CANONICAL.encode(self.view)

    @cached_property
    def hash(self) -> str:
        return content_id(self.text.encode())

    def distance(self, other: "Identity") -> int:
        """Count the words that only one of the two requests has."""
        return len(set(self.text.split()) ^ set(other.text.split()))

    def without_secrets(self, redactor: Redactor) -> "Identity":
        view = redactor.apply(self.view)
        return self if view == self.view else Identity(view)

    def without(self, volatile: Sequence[str]) -> "Identity":
        """Leave out what the `volatile` patterns match."""
        if not volatile:
            return self
        return Identity(map_texts(self.view, lambda text: without_volatile(text, volatile)))


def without_volatile(text: str, patterns: Sequence[str]) -> str:
    for pattern in patterns:
        with suppress(PatternError):  # it must then match as it is, and the case names the pattern
            text = without_matches(pattern, text)
    return text


def filling(recorded: str, actual: str) -> dict[str, str] | None:
    """Find the word of `actual`, which may be empty, at each mask of `recorded`. Both are JSON.

    Returns None when the two differ in any other way.
    """
    first, *pieces = MASK.split(recorded)[::2]
    if not actual.startswith(first):
        return None
    at, words = len(first), {}
    for mask, piece in zip(MASK.finditer(recorded), pieces, strict=True):
        found = actual.find(piece, at)
        if found < 0 or any(mark in actual[at:found] for mark in ' "\\'):
            return None
        words[mask[0]], at = actual[at:found], found + len(piece)
    return words if at == len(actual) else None


def unmasked(turn: Turn, words: Mapping[str, str]) -> Turn:
    """Put into a turn's answer the word that each mask stands for."""
    if not words:
        return turn
    result, events, reply = map_texts(
        (turn.result, turn.stream_events, turn.raw_reply),
        lambda text: MASK.sub(lambda mask: words.get(mask[0], mask[0]), text),
    )
    return replace(turn, result=result, stream_events=events, raw_reply=reply)


def fingerprint(value: Any) -> str:
    """Hash a value, so that those which a replay takes as equal agree."""
    return content_id(_CANONICAL.encode(_view(value, [])).encode())


def _view(value: Any, empty_list: Json) -> Json:
    """Write a value as it is compared: 2.0 as 2, and a dataclass without its empty fields.
    An empty list becomes `empty_list`, since Leia stores one as `{}`."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {str(key): _view(item, empty_list) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_view(item, empty_list) for item in value] or empty_list
    if hasattr(value, "__dataclass_fields__"):
        return {
            name: _view(item, empty_list)
            for name, item in vars(value).items()
            if item or (item is not None and name in _UNSET_IS_NOT_ZERO)
        }
    return value
