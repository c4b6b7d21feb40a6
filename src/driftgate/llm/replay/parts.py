"""The parts that requests repeat, such as a conversation's messages, kept once.

In memory, equal parts are one object. In a file, each is written once under its id, and a turn's
`Shared` names the fields that were taken out of it. A single part is its id. A list is the first
`Keep` items of the same field `Back` turns earlier, and then the ids in `Add`.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from driftgate.core.values import Json, content_id
from driftgate.llm.replay.leia import read_as, set_fields
from driftgate.llm.replay.turn import Turn
from driftgate.llm.turns import Message, Tool

_LONG_TEXT = 200
_ID_LENGTH = 16
_BODY = "Body."
_OF_REQUEST = {"Messages": Message, "Tools": Tool}
_ENCODER = json.JSONEncoder(
    default=set_fields, ensure_ascii=False, separators=(",", ":"), check_circular=False
)


def encoded(value: Any) -> bytes:
    """Write a value on one line, and a dataclass without the fields that have their defaults."""
    return _ENCODER.encode(value).encode(errors="replace")


def _is_list_of_parts(value: Json) -> bool:
    """Whether a field of a request's body is a list of messages, tools or the like."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_part(value: Json) -> bool:
    """Whether a field of a request's body may be large, as a system prompt or a schema is."""
    return isinstance(value, dict) or (isinstance(value, str) and len(value) >= _LONG_TEXT)


def map_parts(turn: Turn, convert: Callable[[Any], Any]) -> Turn:
    """Copy a turn with each part of its request converted."""
    request, raw = turn.request, turn.raw_request
    if request.messages or request.tools:
        messages, tools = map(convert, request.messages), map(convert, request.tools)
        request = replace(request, messages=tuple(messages), tools=tuple(tools))
    if raw and isinstance(raw.body, dict):
        body = dict(raw.body)
        for name, value in body.items():
            if _is_list_of_parts(value):
                body[name] = list(map(convert, value))
            elif _is_part(value):
                body[name] = convert(value)
        raw = replace(raw, body=body)
    return replace(turn, request=request, raw_request=raw)


class SharedParts:
    """Each distinct part under its id, so that size is linear in the length of a conversation."""

    def __init__(self) -> None:
        self.by_id: dict[str, Any] = {}
        self._ids: dict[int, str] = {}
        """By each held part's address, which saves hashing it again."""

    def share(self, turn: Turn) -> Turn:
        """Copy a turn with each of its parts replaced by the first equal one."""
        return map_parts(turn, lambda part: self.by_id[self.id_of(part)])

    def id_of(self, part: object) -> str:
        if not (name := self._ids.get(id(part))):
            name = content_id(_ENCODER.encode(part).encode(errors="surrogatepass"))[:_ID_LENGTH]
            self._ids[id(self.by_id.setdefault(name, part))] = name
        return name


class TurnWriter:
    """Writes turns as lines that name their parts."""

    def __init__(self) -> None:
        self.parts = SharedParts()
        self._case: object = None
        self._starts: dict[str, Any] = {}
        """For each field, a tree of the lists that this case has had, with the turn of each."""

    def line(self, number: int, turn: Turn) -> bytes:
        if turn.key != self._case:  # so that one case's change leaves the others' lines alone
            self._case, self._starts = turn.key, {}
        written, shared = set_fields(turn), dict[str, Json]()
        request = written["Request"] = set_fields(turn.request)
        for name in _OF_REQUEST:
            if name in request:
                shared[name] = self._list(number, name, request.pop(name))
        if (raw := turn.raw_request) and isinstance(raw.body, dict):
            body = dict(raw.body)
            for name, value in raw.body.items():
                if _is_list_of_parts(value):
                    shared[_BODY + name], body[name] = self._list(number, _BODY + name, value), None
                elif _is_part(value):
                    shared[_BODY + name], body[name] = self.parts.id_of(value), None
            written["RawRequest"] = {**set_fields(raw), "Body": body}
        case = {"Case": turn.case} if turn.case else {}
        return encoded({**case, **written, "Shared": shared})

    def _list(self, number: int, field: str, parts: Sequence[object]) -> Json:
        branches, kept, earlier, added = self._starts.setdefault(field, {}), 0, number, []
        for id in map(self.parts.id_of, parts):
            if id in branches:
                kept, earlier = kept + 1, branches[id][0]
            else:
                added.append(id)
                branches[id] = (number, {})
            branches = branches[id][1]
        return {"Back": number - earlier, "Keep": kept, "Add": added} if kept else {"Add": added}


class TurnReader:
    """Reads turns, in their order, with their parts put back. Raises ValueError."""

    def __init__(self, messages: dict[str, Json]) -> None:
        self._messages = messages
        self._read: dict[tuple[str, str], object] = {}
        self._fields: list[dict[str, Any]] = []

    def turn(self, number: int, written: Json) -> Turn:
        shared = written.pop("Shared", {}) if isinstance(written, dict) else {}
        turn: Turn = read_as(Turn, written, f"turn {number}")
        try:
            found = {name: self._field(number, name, each) for name, each in shared.items()}
            self._fields.append(found)
            own: Any = {name.lower(): tuple(found[name]) for name in _OF_REQUEST if name in found}
            for name in found.keys() - _OF_REQUEST.keys():
                assert turn.raw_request
                turn.raw_request.body[name.removeprefix(_BODY)] = found[name]
        except (LookupError, TypeError, AttributeError, AssertionError):
            raise ValueError(f"turn {number}.Shared names a message that is not there") from None
        return replace(turn, request=replace(turn.request, **own)) if own else turn

    def _field(self, number: int, name: str, written: Json) -> Any:
        if isinstance(written, str):
            return self._messages[written]
        keep = written.get("Keep")
        kept = self._fields[number - written["Back"]][name][:keep] if keep else []
        return kept + [self._part(name, id) for id in written["Add"]]

    def _part(self, field: str, id: str) -> object:
        if field not in _OF_REQUEST:
            return self._messages[id]
        if (field, id) not in self._read:
            self._read[field, id] = read_as(_OF_REQUEST[field], self._messages[id], f"message {id}")
        return self._read[field, id]
