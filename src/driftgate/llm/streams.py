"""Streamed replies: server-sent events, and the binary frames in which Bedrock streams."""

import base64
import json
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple
from zlib import crc32

from driftgate.core.values import Json, as_structure

_EVENT_END = re.compile(r"(?<=\n\n)|(?<=\n\r\n)")
_DATA = re.compile(r"^data: ?([^\r\n]*)", re.MULTILINE)
_PIECE = re.compile(r"(?:(data: ?|\w:)|(?=\{))([^\r]*)(\r?)")
_PRELUDE = struct.Struct(">III")  # the frame's length, its headers' length, and their checksum
_CHECKSUM = struct.Struct(">I")
# By a header's type. The others, bytes and text, give their own length.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
_POSITION_KEYS = ("index", "output_index", "content_index", "contentBlockIndex")


def is_stream(content_type: str) -> bool:
    return is_event_stream(content_type) or is_frame_stream(content_type)


def count_events(content_type: str, content: bytes) -> int:
    if is_frame_stream(content_type):
        return sum(1 for _ in split_frames(content))
    return len(_text_events(content))


def read_events(content_type: str, content: bytes) -> list[Json]:
    """Parse a stream's events. A frame becomes `{ITS_TYPE: ITS_PAYLOAD}`, as boto3 gives it."""
    if is_frame_stream(content_type):
        return [_frame_event(frame) for frame in split_frames(content)]
    return [event_data(event) for event in _text_events(content)]


def redact_stream(content_type: str, content: bytes, redact: Callable[[str], str]) -> bytes:
    """Redact a stream, even of secrets that only its deltas together spell."""
    if is_frame_stream(content_type):
        frames = list(split_frames(content))
        payloads = [_payload(frame) for frame in frames]
        changed = _redact_payloads(payloads, redact)
        for number in changed:
            frames[number] = _with_payload(frames[number], payloads[number])
        # What follows the last whole frame cannot be searched, so it is not kept.
        return b"".join(frame.encode() for frame in frames)
    if not is_event_stream(content_type):  # Gemini can stream one JSON array.
        chunks = content.startswith(b"[") and as_structure(content.decode(errors="replace"))
        is_changed = isinstance(chunks, list) and _redact_payloads(chunks, redact)
        return json.dumps(chunks).encode() if is_changed else content
    events = _text_events(content)
    payloads = [event_data(event) for event in events]
    changed = _redact_payloads(payloads, redact)
    for number in changed:
        events[number] = with_data(events[number], payloads[number])
    # Comments, and events that are not JSON, are plain text.
    events = [
        event if isinstance(payload, dict | list) else redact(event)
        for event, payload in zip(events, payloads, strict=True)
    ]
    return "".join(events).encode()


def redact_service_stream(body: str, redact: Callable[[str], str]) -> str:
    """Redact a remote agent's stream, in which any field may hold the pieces of a secret."""
    lines = body.split("\n")
    found = {at: match for at, line in enumerate(lines) if (match := _PIECE.fullmatch(line))}
    payloads: list[Json] = []
    for match in found.values():
        parsed = as_structure(f"[{match[2]}]") if match[2].startswith(('"', "{")) else None
        payloads.append({"json": parsed[0]} if isinstance(parsed, list) else {"bare": match[2]})
    changed = _redact_payloads(payloads, redact, is_all_pieces=True)
    for number, (at, match) in enumerate(found.items()):
        if number in changed:
            ((form, value),) = payloads[number].items()
            lines[at] = (
                (match[1] or "") + (json.dumps(value) if form == "json" else value) + match[3]
            )
    return "\n".join(lines)


def is_event_stream(content_type: str) -> bool:
    return content_type.startswith("text/event-stream")


def split_events(body: str) -> list[str]:
    """Split a stream into events, each with its blank line, so that they join to the body."""
    return [event for event in _EVENT_END.split(body) if event]


def event_data(event: str) -> Json:
    """Parse an event's data: None for a comment, and the text itself if it is not JSON."""
    text = "\n".join(_DATA.findall(event))
    try:
        return json.loads(text, parse_constant=str) if text else None
    except (ValueError, RecursionError):
        return text


def without_events(body: str, is_unwanted: Callable[[bytes], bool]) -> bytes:
    events = (event.encode() for event in split_events(body))
    return b"".join(event for event in events if not is_unwanted(event))


def with_data(event: str, data: Json) -> str:
    """Write an event again, with other data."""
    others = [line for line in event.splitlines() if line and not _DATA.match(line)]
    return "\n".join([*others, f"data: {json.dumps(data)}", "", ""])


class Frame(NamedTuple):
    header_bytes: bytes
    payload: bytes

    def headers(self) -> dict[str, str]:
        """Read the headers that hold text."""
        data, at, found = self.header_bytes, 0, {}
        while at < len(data):
            name = data[at + 1 : at + 1 + data[at]]
            at += len(name) + 2
            size = _FIXED_SIZES.get(data[at - 1])
            if size is None:
                size = 2 + int.from_bytes(data[at : at + 2])
                found[name.decode()] = data[at + 2 : at + size].decode(errors="replace")
            at += size
        return found

    def encode(self) -> bytes:
        rest = self.header_bytes + self.payload
        length = _PRELUDE.size + len(rest) + _CHECKSUM.size
        lengths = struct.pack(">II", length, len(self.header_bytes))
        frame = lengths + _CHECKSUM.pack(crc32(lengths)) + rest
        return frame + _CHECKSUM.pack(crc32(frame))


def is_frame_stream(content_type: str) -> bool:
    return content_type.startswith("application/vnd.amazon.eventstream")


def split_frames(content: bytes) -> Iterator[Frame]:
    """Yield the frames of a stream, up to the first that is cut short or damaged."""
    at = 0
    while at + _PRELUDE.size <= len(content):
        length, header_length, _ = _PRELUDE.unpack_from(content, at)
        start, end = at + _PRELUDE.size, at + length - _CHECKSUM.size
        if end < start or content[end : at + length] != _CHECKSUM.pack(crc32(content[at:end])):
            return
        yield Frame(content[start : start + header_length], content[start + header_length : end])
        at += length


def _text_events(content: bytes) -> list[str]:
    return split_events(content.decode("utf-8-sig", errors="replace"))


def _frame_event(frame: Frame) -> Json:
    headers, payload = frame.headers(), _payload(frame)
    if kind := headers.get(":exception-type") or headers.get(":error-code"):
        message = headers.get(":error-message") or payload.get("message") or kind
        return {"error": {"type": kind, "message": message}}
    kind = headers.get(":event-type", "")
    return payload if kind == "chunk" else {kind: payload}


def _payload(frame: Frame) -> Json:
    """Parse a frame's payload. A `chunk` wraps an event of the model's own API in base64."""
    payload = as_structure(frame.payload.decode(errors="replace"))
    if not isinstance(payload, dict):
        return {"message": payload}
    if "bytes" in payload:
        return as_structure(base64.b64decode(payload["bytes"]).decode(errors="replace"))
    return payload


def _with_payload(frame: Frame, payload: Json) -> Frame:
    if frame.headers().get(":event-type") == "chunk":
        payload = {"bytes": base64.b64encode(json.dumps(payload).encode()).decode()}
    return frame._replace(payload=json.dumps(payload).encode())


def _redact_payloads(
    payloads: list[Json], redact: Callable[[str], str], *, is_all_pieces: bool = False
) -> set[int]:
    """Redact in place, giving a field's first delta its whole text. Says which have changed."""
    fields: dict[str | int, list[tuple[int, Json, str | int]]] = defaultdict(list)
    for number, payload in enumerate(payloads):
        for path, holder, key in _texts(payload, ""):
            is_piece = is_all_pieces or "delta" in path or ("parts" in path and key == "text")
            fields[path if is_piece else len(fields)].append((number, holder, key))
    changed = set()
    for pieces in fields.values():
        whole = "".join(holder[key] for _, holder, key in pieces)
        clean = redact(whole)
        for number, holder, key in pieces if clean != whole else ():
            holder[key], clean = clean, ""
            changed.add(number)
    return changed


def _texts(value: Json, path: str) -> Iterator[tuple[str, Json, str | int]]:
    """Yield each text's path, which the deltas of one field share, and where it is held."""
    children: list[tuple[str | int, Json, str]] = []
    if isinstance(value, list):
        children = [(at, item, path) for at, item in enumerate(value)]
    elif isinstance(value, dict):
        path += str([value.get(key) for key in (*_POSITION_KEYS, "thought")])
        children = [(key, item, path + key) for key, item in value.items()]
    for key, item, place in children:
        if isinstance(item, str):
            yield place, value, key
        else:
            yield from _texts(item, place)
