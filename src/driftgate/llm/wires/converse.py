"""Bedrock's Converse."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from driftgate.core.values import Json, as_text
from driftgate.llm.prices import Tokens
from driftgate.llm.providers import Route
from driftgate.llm.turns import Call, Message, Request, Tool
from driftgate.llm.wires import common
from driftgate.llm.wires.common import arguments_of, count, text_of, without_none
from driftgate.llm.wires.wire import Answer, Wire, refers_to, renamed

_PLAIN_CALL_FIELDS = {"toolUseId", "name", "input"}
_CALL_PATH = re.compile(r"/model/(.+)/converse(?:-stream)?$")


class Converse(Wire):
    api, path, price_list = "bedrock", "/converse", "aws"
    conversation_keys = ("messages", "system")

    def serves(self, method: str, path: str) -> bool:
        return method == "POST" and bool(_CALL_PATH.search(path))

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        return True  # A stored prompt needs no field at all.

    def path_for(self, request: Request, route: Route) -> str:
        model = quote(route.model.removeprefix("converse/"), safe="")
        return f"/model/{model}/converse{'-stream' if request.stream else ''}"

    def auth_headers(self, route: Route, method: str, path: str, body: bytes) -> dict[str, str]:
        if route.key or not route.aws:
            return super().auth_headers(route, method, path, body)
        return route.aws.sign(method, route.url(path), body)

    def write(self, request: Request, route: Route) -> dict[str, Json]:
        system, schema = common.system_and_schema(request)
        turns = common.block_turns(request.messages, _blocks, _own_call_id)
        inference = {
            "maxTokens": request.max_tokens or None,
            "temperature": request.temperature,
            "topP": request.top_p,
            "stopSequences": list(request.stop) or None,
        }
        # A history that holds tool calls is refused unless some tools are offered.
        used = map(Tool, sorted({one.tool_call.tool for one in request.messages if one.tool_call}))
        tools = {
            "tools": [{"toolSpec": _tool_spec(tool)} for tool in request.tools or used] or None,
            "toolChoice": {"tool": {"name": request.force_tool}} if request.force_tool else None,
        }
        structure = {"jsonSchema": {"name": "output", "schema": as_text(schema)}}
        output = {
            "textFormat": {"type": "json_schema", "structure": structure} if schema else None,
            "effort": request.reasoning_effort or None,
        }
        body = {
            "system": [{"text": text} for text in system] or None,
            "messages": [{"role": role, "content": blocks} for role, blocks in turns],
            "inferenceConfig": without_none(inference) or None,
            "toolConfig": without_none(tools) or None,
            "outputConfig": without_none(output) or None,
        }
        return without_none(body)

    def model_of(self, path: str, body: Json) -> str:
        named = _CALL_PATH.search(path)
        return named[1] if named else ""

    def streams(self, path: str, body: Json) -> bool:
        return path.endswith("-stream")

    def conversation(self, body: Json) -> Iterator[Message]:
        if system := body.get("system"):
            yield Message("system", text_of(system))
        for item in body.get("messages") or ():
            if text := _text(item["content"]):
                yield Message(as_text(item["role"]), text)
            for block in item["content"]:
                if use := block.get("toolUse"):
                    yield Message("assistant", tool_call=_call(use))
                elif result := block.get("toolResult"):
                    yield _result(result)

    def tools(self, body: Json) -> Iterator[Tool]:
        for given in (body.get("toolConfig") or {}).get("tools") or ():
            if tool := given.get("toolSpec") or given.get("systemTool"):
                schema = (tool.get("inputSchema") or {}).get("json")
                yield Tool(as_text(tool["name"]), as_text(tool.get("description")), schema=schema)

    def options(self, fields: dict[str, Json]) -> dict[str, Json]:
        choice = (fields.pop("toolConfig", None) or {}).get("toolChoice")
        flat = (fields.pop("inferenceConfig", None) or {}) | fields | {"toolChoice": choice}
        return renamed(flat, maxTokens="max_tokens", topP="top_p", stopSequences="stop")

    def uses_state(self, path: str, body: Json) -> bool:
        kept = ("promptVariables", "guardrailConfig", "systemTool", "s3Location")
        return ":prompt/" in path or refers_to(body, kept)

    def read(self, body: Json) -> Answer:
        blocks = body["output"]["message"]["content"]
        calls = tuple(_call(block["toolUse"]) for block in blocks if "toolUse" in block)
        thoughts = [block for block in blocks if "reasoningContent" in block]
        texts = [block["reasoningContent"].get("reasoningText") or {} for block in thoughts]
        router = (body.get("trace") or {}).get("promptRouter") or {}
        return Answer(
            _text(blocks),
            calls,
            as_text(body.get("stopReason")),
            _tokens(body.get("usage")),
            reasoning=text_of(texts),
            state=None if all(map(_is_plain, blocks)) else [*filter(_is_sendable, blocks)],
            hosted_results=tuple(
                _result(one["toolResult"]) for one in blocks if "toolResult" in one
            ),
            model=as_text(router.get("invokedModelId")),
        )

    def read_stream(self, events: Sequence[Json]) -> Answer:
        blocks: dict[int, Json] = defaultdict(dict)
        pieces: list[str] = []
        whole: dict[str, Json] = {}
        for event in common.objects(events):
            whole |= event.get("messageStop") or event.get("metadata") or {}
            if part := event.get("contentBlockStart") or event.get("contentBlockDelta"):
                given = part.get("start") or part.get("delta") or {}
                if isinstance(given.get("toolResult"), list):
                    given = {"toolResult": {"content": given["toolResult"]}}
                common.accumulate(blocks[part["contentBlockIndex"]], given)
                pieces += filter(None, [given.get("text")])
        if "stopReason" not in whole:
            raise common.cut_short()
        whole["output"] = {"message": {"content": list(map(_as_unstreamed, blocks.values()))}}
        return replace(self.read(whole), pieces=tuple(pieces))


def _as_unstreamed(block: Json) -> Json:
    block.pop("citation", None)  # A request has no such field.
    if (thought := block.get("reasoningContent")) and "redactedContent" not in thought:
        block["reasoningContent"] = {"reasoningText": {"text": "", **thought}}
    if use := block.get("toolUse"):
        use["input"] = arguments_of(use.get("input"))
    return block


def _text(blocks: Json) -> str:
    return "".join(
        block.get("text") or text_of((block.get("citationsContent") or {}).get("content"))
        for block in blocks
    )


def _tool_spec(tool: Tool) -> Json:
    schema = {"json": common.schema_of(tool)}
    # An empty description is refused.
    spec = {"name": tool.name, "description": tool.description or None, "inputSchema": schema}
    return without_none(spec)


def _blocks(message: Message) -> list[Json]:
    text = common.sent_text(message)
    blocks: list[Json] = [{"text": text}] if text else []
    if message.role == "tool":
        return [{"toolResult": {"toolUseId": message.tool_use_id, "content": blocks}}]
    if call := message.tool_call:
        arguments = call.args if isinstance(call.args, dict) else {}
        blocks.append({"toolUse": {"toolUseId": call.id, "name": call.tool, "input": arguments}})
    return blocks


def _own_call_id(block: Json) -> Json:
    use = block.get("toolUse")
    return use["toolUseId"] if use and not _call(use).hosted else None


def _is_plain(block: Json) -> bool:
    """Say whether `_blocks` would write all of a block again from its text or its call."""
    return set(block) == {"text"} or set(block.get("toolUse", ())) == _PLAIN_CALL_FIELDS


def _is_sendable(block: Json) -> bool:
    return bool(block and block.get("text", "other").strip())


def _call(use: Json) -> Call:
    arguments, hosted = arguments_of(use.get("input")), use.get("type") == "server_tool_use"
    return Call(as_text(use["toolUseId"]), as_text(use["name"]), arguments, hosted)


def _result(result: Json) -> Message:
    content = result.get("content") or []
    value = content[0]["json"] if len(content) == 1 and "json" in content[0] else content
    return common.tool_message(result["toolUseId"], value, failed=result.get("status") == "error")


def _tokens(usage: Json) -> Tokens | None:
    if not usage:
        return None
    cache_read = count(usage, "cacheReadInputTokens")
    written = count(usage, "cacheWriteInputTokens")
    hourly = [one for one in usage.get("cacheDetails") or () if one.get("ttl") == "1h"]
    for_an_hour = min(sum(count(one, "inputTokens") for one in hourly), written)
    prompt = count(usage, "inputTokens") + cache_read + written
    output = count(usage, "outputTokens")
    return Tokens(prompt, output, cache_read, written - for_an_hour, for_an_hour)
