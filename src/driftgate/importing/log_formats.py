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
# The key above a tool's name, or the `type` beside it, in each provider's spelling.
_TOOL = re.compile(r"(tool|function)(s|_?(use|calls?|spec|declarations))?", re.I)
_NO_CHAT_MODEL = re.compile("embed|moderation|tts")
_MEDIA = re.compile("image|audio|file|document|blob|uri")
_FLAT_MESSAGE = re.compile(r"(?:llm\.input_messages|gen_ai\.prompt)\.(\d{1,6})\.(.+)")
_FLAT_TOOL = re.compile(
    r"(gen_ai\.)?tool\.name|llm\.request\.functions\.\d+\.name|.*tool_calls\..*name"
)
_DEEPEST = 12


class Exchange(NamedTuple):
    """What one line of a log, or one span, holds of a conversation."""

    location: Location
    messages: list[tuple[str, str]]
    """The role and text of each message that has text."""
    tools: set[str]
    model: Json = None
    loss: str = ""
    """What a case will lack of it."""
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
            yield from _logged(location, messages)


def _record(stream: JsonStream, messages: list[Json] | None = None) -> Iterator[Exchange]:
    """Read the next value. In an array, a lone message is added to `messages`."""
    location = stream.location
    if stream.peek() != "{":
        yield from _logged(location, stream.value())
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
        # A database's export has the request as text.
        texts = {
            k: as_structure(v) for k, v in fields.items() if isinstance(v, str) and '"role"' in v
        }
        yield from _logged(location, fields | texts)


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


def _logged(location: Location, record: Json) -> Iterator[Exchange]:
    """Read every conversation of a record, wherever its logger put it, as under `request`."""
    tools = _tool_names(record)
    for messages, request in [*_requests(record, {})] or [([], {})]:
        if system := request.get("system") or request.get("instructions"):
            messages.insert(0, {"role": "system", "content": system})
        exchange = _exchange(location, messages, tools, request.get("model"))
        if request.get("previous_response_id"):
            exchange = exchange._replace(loss="go on from an earlier response, which they lack")
        yield exchange


def _requests(
    value: Json, around: dict[str, Json], depth: int = _DEEPEST
) -> Iterator[tuple[list[Json], dict[str, Json]]]:
    """Yield each list of messages that is more than a reply, with the fields around it."""
    if isinstance(value, list) and (messages := [*filter(_is_message, value)]):
        if any(_role(one) == "user" for one in messages):
            yield messages, around
    elif isinstance(value, list) and depth:
        for item in value:
            yield from _requests(item, around, depth - 1)
    elif isinstance(value, dict) and depth:
        around = around | value
        found = [one for part in value.values() for one in _requests(part, around, depth - 1)]
        is_chat = "model" in value and not _NO_CHAT_MODEL.search(str(value["model"]))
        if not found and is_chat and isinstance(value.get("input"), str):
            found = [([{"role": "user", "content": value["input"]}], value)]
        yield from found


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
    tools = _tool_names(structures)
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
    said, loss = [], ""
    for message in messages:
        role, content = _role(message), message.get("content") or message.get("parts")
        parts = content if isinstance(content, list) else [content]
        texts = [text for text in map(_text_of, parts) if isinstance(text, str) and text.strip()]
        kinds = " ".join(str(part.get("type")) for part in _mappings(parts))
        if role == "user" and _MEDIA.search(kinds):
            loss = "have images, sound or files, of which only the text is kept"
        if texts and role in ("system", "user", "assistant"):
            said.append((role, "\n".join(texts)))
    return Exchange(location, said, tools, model, loss)


def _role(message: dict[str, Json]) -> str:
    role = str(message["role"]).strip().lower()
    return _ROLES.get(role, role)


def _text_of(part: Json) -> Json:
    if not isinstance(part, dict):
        return part
    return part.get("text") or part.get("content") if part.get("type") in _TEXT_PARTS else None


def _tool_names(value: Json, key: str = "", depth: int = _DEEPEST) -> set[str]:
    """Name the tools that were called or offered, in any provider's form."""
    names: set[str] = set()
    match value:
        case {"name": str(name)} if any(map(_TOOL.fullmatch, (key, str(value.get("type"))))):
            names.add(name)
    parts = value.items() if isinstance(value, dict) else ()
    for above, part in ((key, item) for item in value) if isinstance(value, list) else parts:
        if depth and isinstance(part, dict | list):
            names |= _tool_names(part, above, depth - 1)
    return names


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str)


def _mappings(value: Json) -> list[dict[str, Json]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
