"""Small readers and writers that the wires share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from driftgate.core.values import Json, as_structure, as_text
from driftgate.llm.turns import LLMError, Message, Request, Tool

ASK_FOR_JSON = "Reply with one JSON object and nothing else."
_EMPTY = "(empty)"
_LABELS = ("id", "type", "role", "format", "channel")
_STATUS_OF_ERROR = {
    **dict.fromkeys(("overloaded_error", "server_is_overloaded"), 529),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "throttlingException"), 429),
    **dict.fromkeys(("api_error", "server_error", "internalServerException"), 500),
    **dict.fromkeys(("serviceUnavailableException", "modelStreamErrorException"), 503),
    **dict.fromkeys(("timeout_error", "modelTimeoutException"), 504),
}


def cut_short() -> LLMError:
    return LLMError("network", "the stream ended before the answer did")


def raise_reported(payload: Json) -> None:
    """Raise the failure that a provider reports inside a reply with status 200."""
    if isinstance(payload, dict) and (error := payload.get("error")):
        message = f"the provider reported an error: {error_text(payload)}"
        raise LLMError("provider", message, _status_of(error) if isinstance(error, dict) else None)


def _status_of(error: dict[str, Json]) -> int | None:
    """Find the status that an error would have had, had it come before the reply's headers."""
    code = as_text(error.get("code"))
    if len(code) == 3 and code.isdecimal():
        return int(code)
    return _STATUS_OF_ERROR.get(code) or _STATUS_OF_ERROR.get(as_text(error.get("type")))


def error_text(payload: Json) -> str:
    detail = payload[0] if isinstance(payload, list) and payload else payload
    for key in ("error", "message", "Message"):
        detail = (detail.get(key) or detail) if isinstance(detail, dict) else detail
    return as_text(detail)


def count(holder: Json, *keys: str) -> int:
    """Read the count at a path of keys, which is 0 when absent."""
    for key in keys:
        holder = (holder or {}).get(key)
    return max(int(holder or 0), 0)


def text_of(content: Json) -> str:
    """Read content that is text, or a list of parts of which some are."""
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return as_text(content)


def arguments_of(given: Json) -> Json:
    return as_structure(given) if given else {}


def schema_of(tool: Tool) -> Json:
    properties = {name: {"type": "string"} for name in tool.params}
    return tool.schema or {"type": "object", "properties": properties, "required": [*tool.params]}


def sent_text(message: Message) -> str:
    """Give the text to send for a message. Many APIs refuse one that is blank."""
    text = message.text if message.value is None else as_text(message.value)
    if message.error:
        return f"Error: {message.error}"
    return text if text.strip() else "" if message.tool_call else _EMPTY


def tool_message(call_id: Json, content: Json, *, failed: Json = False) -> Message:
    """Read a tool's result, as text if it is a list of nothing but text blocks."""
    blocks = content if isinstance(content, list) else ()
    is_text = blocks and all(isinstance(block, dict) and "text" in block for block in blocks)
    value = text_of(content) if is_text else content
    if not failed:
        return Message("tool", tool_use_id=as_text(call_id), value=value)
    error = as_text(value).removeprefix("Error: ") or "the tool failed"
    return Message("tool", tool_use_id=as_text(call_id), error=error)


def objects(events: Iterable[Json]) -> Iterator[dict[str, Json]]:
    """Yield a stream's objects. An event that is broken JSON may have held a tool call."""
    for event in events:
        if isinstance(event, dict):
            raise_reported(event)
            yield event
        elif isinstance(event, str) and event.startswith("{"):
            raise ValueError("an event is not JSON")


def without_none(fields: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if value is not None}


def merged(body: Json, extra: Json) -> Json:
    """Lay a user's fields over a body. Objects are merged, and null removes a field."""
    if not isinstance(body, dict) or not isinstance(extra, dict):
        return extra
    both = body | {key: merged(body.get(key), value) for key, value in extra.items()}
    return without_none(both)


def system_and_schema(request: Request) -> tuple[list[str], Json]:
    """Give the system prompts and the output's schema, for an API that has no JSON mode."""
    system = [message.text for message in request.messages if message.role == "system"]
    wanted = request.response_format if isinstance(request.response_format, dict) else {}
    if wanted.get("type") == "json_object":
        system.append(ASK_FOR_JSON)
    described = wanted.get("json_schema")
    return system, described.get("schema") if isinstance(described, dict) else None


def block_turns(
    messages: Iterable[Message],
    write: Callable[[Message], list[Json]],
    call_id: Callable[[Json], Json],
) -> Iterator[tuple[str, list[Json]]]:
    """Yield each side's turn as blocks. The results of one reply's calls share the user's turn.

    A reply with a `state` goes back as it came, without the calls that the caller left out.
    `call_id` gives the id of a block that is a call for the caller to run, or else None.
    """
    spoken = (message for message in messages if message.role != "system")
    for is_reply, group in groupby(spoken, lambda message: message.role == "assistant"):
        yield "assistant" if is_reply else "user", _blocks([*group], write, call_id)


def _blocks(
    turn: Sequence[Message], write: Callable[[Message], list[Json]], call_id: Callable[[Json], Json]
) -> list[Json]:
    repeated = {None, *(message.tool_call.id for message in turn if message.tool_call)}
    blocks: list[Json] = []
    for message in turn:
        state = as_structure(message.state)
        echoed = state if isinstance(state, list) else []
        blocks += (block for block in echoed if call_id(block) in repeated)
        call = message.tool_call
        if call.id not in map(call_id, blocks) if call else not echoed:
            blocks += write(message)
    return blocks


def accumulate(whole: dict[str, Json], delta: dict[str, Json]) -> None:
    """Add a stream's delta to what came before it, whatever its fields.

    Text is appended, but for a label, which deltas repeat. Items of a list are joined when they
    have the same `index` and `type`, and no other `id`.
    """
    for key, value in delta.items():
        held = whole.get(key)
        if isinstance(value, str) and isinstance(held, str):
            whole[key] = (value or held) if key in _LABELS else held + value
        elif isinstance(value, dict) and isinstance(held, dict):
            accumulate(held, value)
        elif isinstance(value, list) and isinstance(held, list):
            for item in value:
                if held and _continues(held[-1], item):
                    accumulate(held[-1], item)
                else:
                    held.append(item)
        elif value is not None:
            whole[key] = value


def _continues(last: Json, item: Json) -> bool:
    if not (isinstance(last, dict) and isinstance(item, dict) and "index" in item):
        return False
    return all(item.get(key) in (None, last.get(key)) for key in ("index", "type", "id"))
