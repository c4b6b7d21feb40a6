"""Anthropic's messages, at its own host, on Bedrock and on Vertex."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from driftgate.core.values import Json, as_text
from driftgate.llm.prices import Tokens
from driftgate.llm.providers import Route
from driftgate.llm.turns import Call, Message, Request
from driftgate.llm.wires import common
from driftgate.llm.wires.common import arguments_of, count, raise_reported, text_of
from driftgate.llm.wires.wire import Answer, Wire, refers_to, renamed

DEFAULT_MAX_TOKENS = 4096
_PLAIN_FIELDS = {"type", "text", "id", "name", "input"}
_OWN_TOOL = re.compile(r"custom|bash_|text_editor_|computer_|memory_")
_HOSTED_PATH = re.compile(
    r"/model/(.+)/invoke(?:-with-response-stream)?$|/models/([^/]+):(?:raw|streamRaw)Predict$"
)


class Messages(Wire):
    api, path, price_list = "anthropic", "/v1/messages", "anthropic"
    base_url_variables: tuple[str, ...] = ("ANTHROPIC_BASE_URL",)

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        return "messages" in body and "model" in body

    def auth_headers(self, route: Route, method: str, path: str, body: bytes) -> dict[str, str]:
        version = {"anthropic-version": "2023-06-01"}
        if route.key and not route.key_source.endswith("_TOKEN"):
            return {**version, "x-api-key": route.key}
        return version | super().auth_headers(route, method, path, body)

    def write(self, request: Request, route: Route) -> dict[str, Json]:
        system, schema = common.system_and_schema(request)
        tools = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": common.schema_of(tool),
            }
            for tool in request.tools
        ]
        forced = {"type": "tool", "name": request.force_tool}
        output = {
            "format": {"type": "json_schema", "schema": schema} if schema else None,
            "effort": request.reasoning_effort or None,
        }
        body = {
            "model": route.model,
            "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
            "system": "\n\n".join(system) or None,
            "messages": _messages(request.messages),
            "tools": tools or None,
            "tool_choice": forced if request.force_tool else None,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "output_config": common.without_none(output) or None,
            "stream": request.stream or None,
            "stop_sequences": list(request.stop) or None,
        }
        return common.without_none(body)

    def conversation(self, body: Json) -> Iterator[Message]:
        if system := body.get("system"):
            yield Message("system", text_of(system))
        for item in body.get("messages") or ():
            content = item.get("content")
            if text := text_of(content):
                yield Message(as_text(item["role"]), text)
            for block in content if isinstance(content, list) else ():
                if block["type"].endswith("tool_use"):
                    yield Message("assistant", tool_call=_call(block))
                elif block["type"].endswith("tool_result"):
                    yield _result(block)

    def options(self, fields: dict[str, Json]) -> dict[str, Json]:
        fields.pop("system", None)
        return renamed(fields, stop_sequences="stop")

    def uses_state(self, path: str, body: Json) -> bool:
        kinds = (tool.get("type") or "custom" for tool in body.get("tools") or ())
        return (
            not all(map(_OWN_TOOL.match, kinds))
            or any(map(body.get, ("container", "mcp_servers")))
            or refers_to(body.get("messages"), ("file_id",))
        )

    def read(self, body: Json) -> Answer:
        raise_reported(body)
        blocks, usage = body["content"], body.get("usage") or {}
        calls = tuple(_call(block) for block in blocks if block["type"].endswith("tool_use"))
        thoughts = [block for block in blocks if block["type"].endswith("thinking")]
        settings = ((key, as_text(usage.get(key))) for key in ("speed", "service_tier"))
        return Answer(
            text_of(blocks),
            calls,
            as_text(body.get("stop_reason")),
            _tokens(usage) if usage else None,
            reasoning="\n\n".join(filter(None, (block.get("thinking") for block in thoughts))),
            # The API checks that thinking blocks come back unchanged, and where they stood.
            state=None if all(map(_is_plain, blocks)) else [*filter(_is_sendable, blocks)],
            hosted_results=tuple(_result(one) for one in blocks if "tool_use_id" in one),
            model=as_text(body.get("model")),
            iterations=_iterations(usage),
            variant=tuple(pair for pair in settings if pair[1] not in ("", "standard")),
        )

    def read_stream(self, events: Sequence[Json]) -> Answer:
        message: dict[str, Json] = {}
        blocks: dict[int, Json] = {}
        pieces: list[str] = []
        usage: dict[str, Json] = {}
        for event in common.objects(events):
            delta = event.get("delta") or {}
            usage |= common.without_none(event.get("message", event).get("usage") or {})
            if event["type"] in ("message_start", "message_delta"):
                message |= common.without_none(event.get("message", delta))
            elif event["type"] == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif event["type"] == "content_block_delta":
                more = {key: value for key, value in delta.items() if key != "type"}
                if "citation" in more:
                    more["citations"] = [more.pop("citation")]
                common.accumulate(blocks[event["index"]], more)
                pieces += filter(None, [delta.get("text")])
            elif event["type"] == "message_stop":
                content = [*(message.get("content") or ()), *map(_with_input, blocks.values())]
                whole = {**message, "content": content, "usage": usage}
                return replace(self.read(whole), pieces=tuple(pieces))
        raise common.cut_short()


class HostedMessages(Messages):
    """Bedrock's InvokeModel and Vertex's rawPredict, which name the model in the path."""

    base_url_variables = ()

    def serves(self, method: str, path: str) -> bool:
        return method == "POST" and self.model_of(path, None) not in ("", "count-tokens")

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        return "anthropic_version" in body and "messages" in body

    def model_of(self, path: str, body: Json) -> str:
        named = _HOSTED_PATH.search(path)
        return (named[1] or named[2]) if named else ""

    def streams(self, path: str, body: Json) -> bool:
        return path.endswith(("-stream", ":streamRawPredict"))


def _messages(messages: Sequence[Message]) -> list[Json]:
    return [
        {"role": role, "content": blocks[0]["text"] if _is_one_text(blocks) else blocks}
        for role, blocks in common.block_turns(messages, _blocks, _own_call_id)
    ]


def _is_one_text(blocks: list[Json]) -> bool:
    return len(blocks) == 1 and blocks[0].keys() == {"type", "text"}


def _blocks(message: Message) -> list[Json]:
    text = common.sent_text(message)
    if message.role == "tool":
        result = {"tool_use_id": message.tool_use_id, "content": text}
        return [{"type": "tool_result", **result, "is_error": bool(message.error)}]
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    if call := message.tool_call:
        arguments = call.args if isinstance(call.args, dict) else {}
        blocks.append({"type": "tool_use", "id": call.id, "name": call.tool, "input": arguments})
    return blocks


def _own_call_id(block: Json) -> Json:
    return block["id"] if block.get("type") == "tool_use" else None


def _is_plain(block: Json) -> bool:
    """Say whether `_blocks` would write all of a block again from its text or its call."""
    fields = common.without_none(block).keys()
    return block["type"] in ("text", "tool_use") and fields <= _PLAIN_FIELDS


def _is_sendable(block: Json) -> bool:
    return block["type"] != "text" or bool(block["text"].strip())


def _result(block: Json) -> Message:
    content = block.get("content")
    has_failed = isinstance(content, dict) and as_text(content.get("type")).endswith("_error")
    if isinstance(content, list):  # Search results carry whole pages, which only the API can read.
        content = [{k: v for k, v in one.items() if k != "encrypted_content"} for one in content]
    failed = has_failed or block.get("is_error")
    return common.tool_message(block["tool_use_id"], content, failed=failed)


def _with_input(block: Json) -> Json:
    if "partial_json" in block:
        block["input"] = arguments_of(block.pop("partial_json"))
    return block


def _call(block: Json) -> Call:
    arguments, hosted = arguments_of(block.get("input")), block["type"] != "tool_use"
    return Call(as_text(block["id"]), as_text(block["name"]), arguments, hosted)


def _iterations(usage: Json) -> tuple[tuple[str, Tokens], ...]:
    """List what is billed. The usage's own counts leave out compactions and advisors."""
    listed = usage.get("iterations") or []
    if listed and not any(one.get("type") in ("message", "fallback_message") for one in listed):
        listed = [*listed, usage]
    return tuple((as_text(one.get("model")), _tokens(one)) for one in listed)


def _tokens(usage: Json) -> Tokens:
    cache_read = count(usage, "cache_read_input_tokens")
    written = count(usage, "cache_creation_input_tokens")
    for_an_hour = min(count(usage, "cache_creation", "ephemeral_1h_input_tokens"), written)
    prompt = count(usage, "input_tokens") + cache_read + written
    output = count(usage, "output_tokens")
    return Tokens(prompt, output, cache_read, written - for_an_hour, for_an_hour)
