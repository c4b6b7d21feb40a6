"""Reads what an HTTP agent answered: one document, or a stream of events."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from driftgate.core.patterns import json_path_matches
from driftgate.core.values import Json, as_structure, as_text
from driftgate.llm.streams import split_events
from driftgate.results.snapshot import ToolCall

_DONE = "[DONE]"
_EVENT_FIELD = re.compile(r"^(event|data): ?([^\r\n]*)", re.MULTILINE)
_STARTS_AS_EVENTS = re.compile(r"\s*+(?:(?:id|retry)?:.*+\s++)*+(?:data|event):.*+\n")
# Version 4 of the Vercel AI SDK writes a line `CODE:JSON` for each event.
_CODED_LINE = re.compile(r'([0-9a-k]):(["{\[].*)')
_CODED_TYPES = {"0": "text-delta", "3": "error", "f": "start-step", "d": "finish"}
_ERROR_TYPES = ("error", "abort", "response.failed", "response.incomplete", "RUN_ERROR")
_LAST_EVENT_AFTER = {
    "message_start": "message_stop",
    "response.created": "response.completed",
    "start-step": "finish",
}


class BadReply(Exception):
    """Says what is wrong with a reply. `shown` is the part of it to quote, once it is redacted."""

    def __init__(self, message: str, shown: Json, fix: str | None = None) -> None:
        super().__init__(message)
        self.shown, self.fix = as_text(shown), fix


class ServiceReply(NamedTuple):
    documents: Sequence[Json]
    """The body, or each event's data."""
    is_stream: bool = False

    def values_at(self, path: str) -> list[Json]:
        """List a path's matches. In a stream, one that starts with a filter picks events."""
        picks_events = self.is_stream and path.startswith("$[?")
        documents = [list(self.documents)] if picks_events else self.documents
        return [match.value for each in documents for match in json_path_matches(path, each)]

    def output(self, path: str | None) -> Json:
        """Give the answer. Raises BadReply or PatternError."""
        if path is None:
            return _known_stream(self.documents) if self.is_stream else self.documents[0]
        if not (found := self.values_at(path)):
            subject = "no event of the stream has" if self.is_stream else "the reply has no"
            raise BadReply(f"{subject} {path}", self._start, "correct `service.output`")
        if not self.is_stream:
            return found[0] if len(found) == 1 else found
        return as_structure("".join(map(as_text, found)))

    def tool_calls(self, path: str) -> list[ToolCall] | None:
        """Give the calls that it lists, or None if it has no such list. Raises BadReply."""
        if not (found := self.values_at(path.removesuffix("[*]"))):
            return None
        listed = (call for each in found for call in (each if isinstance(each, list) else [each]))
        return [_tool_call(call) for call in listed if call is not None]

    @property
    def _start(self) -> Json:
        return self.documents[:3] if self.is_stream else self.documents[0]


def read_reply(text: str, content_type: str) -> ServiceReply:
    """Parse a body. Raises BadReply for a stream that reports an error or is cut short.

    The body counts for more than its type, which frameworks leave to their users to set."""
    if "event-stream" in content_type or _STARTS_AS_EVENTS.match(text):
        events = _server_sent_events(text)
    elif (lines := _json_lines(text, "ndjson" in content_type or "jsonl" in content_type)) is None:
        return ServiceReply([as_structure(text)])
    else:
        events = lines
    types = [_type_of(event) for event in events]
    for event, kind in zip(events, types, strict=True):
        if kind in _ERROR_TYPES or (isinstance(event, dict) and event.get("error")):
            raise BadReply("the stream reported an error", event)
    for first, last in _LAST_EVENT_AFTER.items():
        if first in types and last not in types and _DONE not in events:
            raise BadReply(f"the stream ended before its `{last}` event", events[-1])
    return ServiceReply([event for event in events if event != _DONE], is_stream=True)


def _server_sent_events(text: str) -> list[Json]:
    """List each event's data. An object also gets the event's name, as `event`."""
    events: list[Json] = []
    for fields in map(_EVENT_FIELD.findall, split_events(text)):
        name = dict(fields).get("event", "").strip()
        lines = [value for key, value in fields if key == "data"]
        data = "\n".join(lines)
        if isinstance(parsed := as_structure(data), dict):
            events.append({"event": name, **parsed} if name else parsed)
        elif name == "error":
            events.append({"error": data or name})
        elif lines:
            events.append(parsed if data.startswith("[{") else data)
    # Pieces of text are sent bare, or all in JSON's quotes.
    quoted = {each: _unquoted(each) for each in events if isinstance(each, str) and each != _DONE}
    if None in quoted.values():
        return events
    return [quoted.get(each, each) if isinstance(each, str) else each for each in events]


def _unquoted(text: str) -> str | None:
    parsed = as_structure(f"[{text}]") if text.startswith('"') else None
    return parsed[0] if isinstance(parsed, list) and len(parsed) == 1 else None


def _json_lines(text: str, is_labelled: bool) -> list[Json] | None:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(lines) < 2 and not (is_labelled or text.startswith(('0:"', '3:"'))):
        return None
    events = []
    for line in lines:
        event = as_structure(line)
        coded = _CODED_LINE.fullmatch(line)
        if coded and isinstance(data := as_structure(f"[{coded[2]}]"), list):
            event = {"type": _CODED_TYPES.get(coded[1]), "delta": data[0]}
        if not isinstance(event, dict):
            if is_labelled:
                raise BadReply("a line of the stream is not a JSON object", line)
            return None
        events.append(event)
    return events


def _type_of(event: Json) -> Json:
    if not isinstance(event, dict):
        return None
    return "error" if event.get("event") == "error" else event.get("type")


def _known_stream(events: Sequence[Json]) -> Json:
    """Join the text of a stream of OpenAI's, Anthropic's or the Vercel AI SDK's."""
    objects = [event for event in events if isinstance(event, dict)]
    for is_its, pieces in _KNOWN_STREAMS:
        if any(map(is_its, objects)):
            texts = (piece for event in objects for piece in pieces(event))
            return as_structure("".join(text for text in texts if isinstance(text, str)))
    fix = "set `service.output` to the path of the text in an event, or to `$` for bare text"
    raise BadReply("the reply is a stream whose text cannot be found", events[:3], fix)


def _of_type(*types: str) -> Callable[[Json], bool]:
    return lambda event: event.get("type") in types


def _at(path: str, *types: str) -> Callable[[Json], Iterator[Json]]:
    def pieces(event: Json) -> Iterator[Json]:
        if not types or event.get("type") in types:
            yield from (match.value for match in json_path_matches(path, event))

    return pieces


_KNOWN_STREAMS = (
    (lambda event: any(_at("$.choices[0].delta")(event)), _at("$.choices[0].delta.content")),
    (
        _of_type("response.created", "response.output_text.delta"),
        _at("$.delta", "response.output_text.delta"),
    ),
    (_of_type("content_block_delta"), _at("$.delta.text", "content_block_delta")),
    (_of_type("start-step", "text-delta"), _at("$['delta','textDelta','text']", "text-delta")),
)
"""For each format: how one of its events is recognised, and the pieces of text in an event."""


def _tool_call(listed: Json) -> ToolCall:
    """Read a call as OpenAI, Anthropic, LangChain or the Vercel AI SDK writes it, or its name."""
    fields = listed if isinstance(listed, dict) else {"name": listed}
    if isinstance(fields.get("function"), dict):
        fields = fields | fields["function"]

    def first(*keys: str) -> Json:
        return next((fields[key] for key in keys if key in fields), None)

    name = first("name", "toolName", "tool_name", "tool")
    if not (name and isinstance(name, str)):
        fix = 'list each call as {"name": ..., "args": ..., "result": ...}'
        raise BadReply("a tool call in the reply has no name", listed, fix)
    args = as_structure(first("args", "arguments", "input", "parameters"))
    return ToolCall(name, args, reply=1, result=first("result", "output"))
