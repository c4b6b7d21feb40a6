"""Reads conversations out of chat logs and OpenTelemetry traces."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.core.diagnostics import Location
from driftgate.core.values import Json, as_structure
from driftgate.importing.json_stream import JsonStream

_OTLP_LEVELS = {"resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans"}
_ROLES = {"human": "user", "model": "assistant", "ai": "assistant", "developer": "system"}
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_TOOL_PARTS = ("tool_use", "tool_call", "function_call", "function")
_TOOL_LISTS = ("tool_calls", "tools")
_MEDIA = re.compile("image|audio|file|document|blob|uri")
_FLAT_MESSAGE = re.compile(r"(?:llm\.input_messages|gen_ai\.prompt)\.(\d{1,6})\.(.+)")
_FLAT_TOOL = re.compile(
    r"(gen_ai\.)?tool\.name|llm\.request\.functions\.\d+\.name|.*tool_calls\..*name"
)
_DEEPEST = 8


class Exchange(NamedTuple):
    """What one line of a log, or one span, holds of a conversation."""

    location: Location
    messages: list[tuple[str, str]]
    """The role and text of each message that has text."""
    tools: set[str]
    model: Json = None
    has_media: bool = False
    trace: str | None = None
    started: str = ""


def exchanges(stream: JsonStream) -> Iterator[Exchange]:
    """Read a file of JSON lines, a JSON array of records, or OTLP JSON."""
    for location in stream.records():
        if stream.peek() != "[":
            yield from _record(stream)
            continue
        messages: list[Json] = []
        for _ in stream.items():
            yield from _record(stream, messages)
        if any(map(_is_message, messages)):
            yield _logged(location, messages)


def _record(stream: JsonStream, messages: list[Json] | None = None) -> Iterator[Exchange]:
    """Read the next value. In an array, a lone message is added to `messages`."""
    location = stream.location
    if stream.peek() != "{":
        yield _logged(location, stream.value())
        return
    fields, is_otlp = {}, False
    for key in stream.fields():
        if key in _OTLP_LEVELS and stream.peek() == "[":
            is_otlp = True
            yield from _spans(stream, key)
        else:
            fields[key] = stream.value()
    if messages is not None and (messages or _is_message(fields)):
        messages.append(fields)
    elif not is_otlp:
        yield _logged(location, fields)


def _spans(stream: JsonStream, level: str) -> Iterator[Exchange]:
    for _ in stream.items():
        if level == "spans":
            yield _span(stream.location, stream.value())
            continue
        for key in stream.fields():
            if key in (*_OTLP_LEVELS, "spans") and stream.peek() == "[":
                yield from _spans(stream, key)
            else:
                stream.value()


def _logged(location: Location, record: Json) -> Exchange:
    """Find the messages of a record wherever its logger put them, as under `request`."""
    parts = list(_containers(record))
    lists = (one for _, one in parts if isinstance(one, list) and any(map(_is_message, one)))
    messages = list(filter(_is_message, next(lists, [])))
    request = next((one for _, one in parts if isinstance(one, dict) and "model" in one), {})
    if not messages and isinstance(request.get("input"), str):
        messages = [{"role": "user", "content": request["input"]}]
    if system := request.get("system") or request.get("instructions"):
        messages.insert(0, {"role": "system", "content": system})
    return _exchange(location, messages, _tool_names(parts), request.get("model"))


def _span(location: Location, span: Json) -> Exchange:
    """Read a span of either convention: OpenTelemetry's GenAI, or OpenInference."""
    span = span if isinstance(span, dict) else {}
    events = _mappings(span.get("events"))
    found = {key: value for one in (*events, span) for key, value in _attributes(one).items()}
    listed = as_structure(found.get("gen_ai.input.messages"))
    messages = list(filter(_is_message, _mappings(listed))) or _flat_messages(found)
    messages = messages or [
        {"role": role[1], "content": as_structure(_attributes(event).get("content"))}
        for event in events
        if (role := re.fullmatch(r"gen_ai\.(\w+)\.message", str(event.get("name"))))
    ]
    if system := as_structure(found.get("gen_ai.system_instructions")):
        messages.insert(0, {"role": "system", "content": system})
    offered = [value for key, value in found.items() if key.endswith(".tool.json_schema")]
    structures = {
        "tools": as_structure(found.get("gen_ai.tool.definitions"))
        or [*map(as_structure, offered)],
        "messages": [messages, as_structure(found.get("gen_ai.output.messages"))],
    }
    tools = _tool_names(list(_containers(structures)))
    tools.update(str(value) for key, value in found.items() if _FLAT_TOOL.fullmatch(key))
    model = found.get("gen_ai.request.model") or found.get("llm.model_name")
    started = str(span.get("startTimeUnixNano", "")).zfill(20)
    exchange = _exchange(location, messages, tools, model)
    return exchange._replace(trace=str(span.get("traceId")), started=started)


def _attributes(holder: dict[str, Json], key: str = "attributes") -> dict[str, Json]:
    return {str(one.get("key")): _plain(one.get("value")) for one in _mappings(holder.get(key))}


def _plain(value: Json) -> Json:
    """Unwrap one of OTLP's typed values, such as `{"stringValue": "x"}`."""
    kind, held = next(iter(value.items()), ("", None)) if isinstance(value, dict) else ("", value)
    if not isinstance(held, dict):
        return held
    if kind == "arrayValue":
        return [_plain(item) for item in _mappings(held.get("values"))]
    return _attributes(held, "values")


def _flat_messages(attributes: dict[str, Json]) -> list[dict[str, Json]]:
    """Gather messages that are spelt as `llm.input_messages.0.message.role`, and so on."""
    messages: defaultdict[int, dict[str, Json]] = defaultdict(lambda: {"role": "", "content": []})
    for key, value in attributes.items():
        if flat := _FLAT_MESSAGE.fullmatch(key):
            message, field = messages[int(flat[1])], flat[2].removeprefix("message.")
            if field == "role":
                message["role"] = str(value)
            elif field == "content" or field.endswith(".text"):
                parts = as_structure(value)
                are_parts = any("type" in part for part in _mappings(parts))
                message["content"] += parts if are_parts else [value]
            elif field.endswith(".type") and value != "text":
                message["content"].append({"type": value})
    return [message for _, message in sorted(messages.items())]


def _exchange(
    location: Location, messages: list[dict[str, Json]], tools: set[str], model: Json
) -> Exchange:
    said, has_media = [], False
    for message in messages:
        role = message["role"].strip().lower()
        role = _ROLES.get(role, role)
        content = message.get("content") or message.get("parts")
        parts = content if isinstance(content, list) else [content]
        texts = [text for text in map(_text_of, parts) if isinstance(text, str) and text.strip()]
        kinds = " ".join(str(part.get("type")) for part in _mappings(parts))
        has_media |= role == "user" and bool(_MEDIA.search(kinds))
        if texts and role in ("system", "user", "assistant"):
            said.append((role, "\n".join(texts)))
    return Exchange(location, said, tools, model, has_media)


def _text_of(part: Json) -> Json:
    if not isinstance(part, dict):
        return part
    return part.get("text") or part.get("content") if part.get("type") in _TEXT_PARTS else None


def _tool_names(parts: list[tuple[str, Json]]) -> set[str]:
    """Name the tools that were called or offered, in any provider's form."""
    tools = (
        part.get("name")
        for key, part in parts
        if isinstance(part, dict)
        and (key in (*_TOOL_LISTS, *_TOOL_PARTS) or part.get("type") in _TOOL_PARTS)
    )
    return {name for name in tools if isinstance(name, str)}


def _containers(record: Json) -> Iterator[tuple[str, Json]]:
    """Yield the mappings and lists in a record, outermost first, each with the key above it."""
    level = [("", record)]
    for _ in range(_DEEPEST):
        level = [(key, one) for key, one in level if isinstance(one, dict | list)]
        yield from level
        level = [
            pair
            for key, one in level
            for pair in (one.items() if isinstance(one, dict) else ((key, item) for item in one))
        ]


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str)


def _mappings(value: Json) -> list[dict[str, Json]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
