"""OpenAI's Responses API."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from driftgate.core.values import Json, as_text
from driftgate.llm.prices import Tokens
from driftgate.llm.providers import Route
from driftgate.llm.turns import Call, Message, Request
from driftgate.llm.wires import common
from driftgate.llm.wires.common import arguments_of, count, raise_reported, text_of
from driftgate.llm.wires.openai import OpenAiWire, service_tier
from driftgate.llm.wires.wire import Answer, refers_to

_REASONING = "reasoning.encrypted_content"
_LEAST_TOKEN_LIMIT = 16
_ONLY_IN_CHAT = {
    *("audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs"),
    *("max_completion_tokens", "max_tokens", "messages", "modalities", "n", "prediction"),
    *("presence_penalty", "reasoning_effort", "response_format", "seed", "stop", "verbosity"),
    *("web_search_options", "data_sources"),
}
_OWN_CALLS = ("function", "custom_tool", "computer", "local_shell", "shell", "apply_patch")
_PLAIN_FIELDS = {"type", "id", "status", "role", "content", "call_id", "name", "arguments"}
_RESULT_FIELDS = ("output", "outputs", "results", "tools")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_RETRIEVAL = re.compile(r"/responses/resp[_-][^/]+$")
_OWN_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_KEPT_BY_THE_PROVIDER = ("previous_response_id", "conversation", "prompt", "background")
_NEVER_FETCHED = "a background response was started, and its result was never fetched"


class Responses(OpenAiWire):
    path, conversation_keys = "/responses", ("input", "instructions")
    is_under_deployment = False

    def serves(self, method: str, path: str) -> bool:
        return bool(_RETRIEVAL.search(path)) if method == "GET" else super().serves(method, path)

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        is_stored = isinstance(body.get("prompt"), dict) or "agent_reference" in body
        return "model" in body or is_stored or not path.endswith(self.path)

    def can_write(self, request: Request) -> bool:
        """Say whether this API has all that a request asks for. Chat completions have more."""
        extra = request.extra_body
        return not (
            request.stop
            or 0 < request.max_tokens < _LEAST_TOKEN_LIMIT
            or extra.keys() & _ONLY_IN_CHAT
            or refers_to([extra.get("tools"), extra.get("tool_choice")], ("function",))
        )

    def write(self, request: Request, route: Route) -> dict[str, Json]:
        # As messages, since `json_object` wants the word JSON there and not in `instructions`.
        system = [one for one in request.messages if one.role == "system"]
        turns = common.block_turns(request.messages, _items, _own_call_id)
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": common.schema_of(tool),
                "strict": False,  # or the API would make every optional argument required
            }
            for tool in request.tools
        ]
        forced = {"type": "function", "name": request.force_tool}
        body = {
            "model": route.model,
            "input": [
                *(item for message in system for item in _items(message)),
                *(item for _, items in turns for item in items),
            ],
            "store": False,
            # Nothing is stored, so reasoning must travel. OpenAI's own host sends it unasked.
            "include": None if route.price_list == "openai" and route.host else [_REASONING],
            "tools": tools or None,
            "tool_choice": forced if request.force_tool else None,
            "max_output_tokens": request.max_tokens or None,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "reasoning": {"effort": request.reasoning_effort} if request.reasoning_effort else None,
            "text": _text_format(request.response_format),
            "stream": request.stream or None,
            "stop": list(request.stop) or None,  # OpenAI refuses it, which is better than silence
        }
        return common.without_none(body)

    def read_item(self, item: Json) -> Iterator[Message]:
        if _is_call(item):
            if not _was_approved(item):
                yield Message("assistant", tool_call=_call(item))
            yield from _hosted_results([item])
        elif item.get("type") == "mcp_approval_response":
            if not item.get("approve"):
                denial = " ".join(filter(None, ["the call was denied.", item.get("reason")]))
                yield common.tool_message(item["approval_request_id"], denial, failed=True)
        else:
            yield from super().read_item(item)

    def uses_state(self, path: str, body: Json) -> bool:
        items = body["input"] if isinstance(body.get("input"), list) else []
        return (
            any(map(body.get, _KEPT_BY_THE_PROVIDER))
            or any(tool["type"] not in _OWN_TOOLS for tool in body.get("tools") or ())
            or any(item.get("type") == "item_reference" or [*item] == ["id"] for item in items)
            or refers_to(items, ("file_id", "file_url"))
        )

    def read(self, body: Json) -> Answer:
        raise_reported(body)
        status, job = as_text(body.get("status")), as_text(body.get("id"))
        if status in ("queued", "in_progress"):
            return Answer(reason=status, unread=_NEVER_FETCHED, job=job)
        items = body["output"]
        said = [item for item in items if item["type"] == "message"]
        final = [item for item in said if item.get("phase") != "commentary"]
        thoughts = (
            text_of(item.get("content") or item.get("summary"))
            for item in items
            if item["type"] == "reasoning"
        )
        return Answer(
            "".join(text_of(item["content"]) for item in final or said),
            tuple(_call(item) for item in items if _is_call(item) and not _was_approved(item)),
            as_text((body.get("incomplete_details") or {}).get("reason") or status),
            _tokens(body.get("usage")),
            reasoning="\n\n".join(filter(None, thoughts)),
            state=None if all(map(_is_plain, items)) else list(map(_as_input, items)),
            hosted_results=tuple(_hosted_results(items)),
            model=as_text(body.get("model")),
            variant=service_tier(body),
            job=job,
        )

    def read_stream(self, events: Sequence[Json]) -> Answer:
        pieces, done = [], []
        response: dict[str, Json] = {}
        for event in common.objects(events):
            raise_reported({"error": event} if event.get("type") == "error" else None)
            response = event.get("response") or response
            if event["type"] == "response.output_text.delta":
                pieces.append(as_text(event["delta"]))
            elif event["type"] == "response.output_item.done":
                done.append(event["item"])
            elif event["type"] in _LAST_EVENTS:
                # Some servers do not repeat the items in the last event.
                whole = {**response, "output": response.get("output") or done}
                return replace(self.read(whole), pieces=tuple(pieces))
        if response.get("background"):  # It goes on without its stream, and can be fetched.
            return self.read(response)
        raise common.cut_short()


def _items(message: Message) -> list[Json]:
    text = common.sent_text(message)
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_use_id, "output": text}]
    items: list[Json] = [{"role": message.role, "content": text}] if text else []
    if call := message.tool_call:
        called = {"call_id": call.id, "name": call.tool, "arguments": as_text(call.args or {})}
        items.append({"type": "function_call", **called})
    return items


def _text_format(wanted: Json) -> Json:
    """Write chat's `response_format`, whose schema this API takes one level higher."""
    if not isinstance(wanted, dict):
        return None
    others = {key: value for key, value in wanted.items() if key != "json_schema"}
    return {"format": common.merged(others, wanted.get("json_schema") or {})}


def _own_call_id(item: Json) -> Json:
    return item.get("call_id") if item.get("type") == "function_call" else None


def _is_plain(item: Json) -> bool:
    """Say whether `_items` would write all of an item again from its text or its call."""
    fields = common.without_none(item).keys()
    return item["type"] in ("message", "function_call") and fields <= _PLAIN_FIELDS


def _as_input(item: Json) -> Json:
    """Turn an item of a reply into one of a request, where these two may have no status."""
    has_no_status = item["type"] in ("reasoning", "function_call")
    return common.without_none({**item, "status": None} if has_no_status else item)


def _hosted_results(items: Sequence[Json]) -> Iterator[Message]:
    """Read the results that stand in a hosted call, or in an item of their own."""
    for item in items:
        if _call(item).hosted if _is_call(item) else item["type"].endswith("_output"):
            call_id = item.get("approval_request_id") or item.get("call_id") or item.get("id")
            error = item.get("error")
            given = next(filter(None, map(item.get, _RESULT_FIELDS)), item.get("output"))
            if error or item.get("status") == "failed":
                yield common.tool_message(call_id, common.error_text(error) or given, failed=True)
            elif given is not None:
                yield common.tool_message(call_id, given)


def _is_call(item: Json) -> bool:
    kind = as_text(item.get("type"))
    return kind.endswith("_call") or kind == "mcp_approval_request"


def _was_approved(item: Json) -> bool:
    """Say whether an MCP call was already counted, when the model asked for its approval."""
    return bool(item.get("approval_request_id"))


def _call(item: Json) -> Call:
    # A built-in tool has no name: `web_search_call` is a call of `web_search`.
    name = item.get("name") or item["type"].removesuffix("_call")
    given = next(filter(None, map(item.get, ("arguments", "input", "action", "operation"))), None)
    own = {key: item[key] for key in ("queries", "code", "actions") if item.get(key)}
    call_id = item.get("call_id") or item.get("id")
    is_own = item["type"].removesuffix("_call") in _OWN_CALLS or item.get("execution") == "client"
    in_a_container = (item.get("environment") or {}).get("type") == "container_reference"
    hosted = in_a_container or not is_own
    return Call(as_text(call_id), as_text(name), arguments_of(given or own), hosted)


def _tokens(usage: Json) -> Tokens | None:
    if not usage:
        return None
    return Tokens(
        count(usage, "input_tokens"),
        count(usage, "output_tokens"),
        count(usage, "input_tokens_details", "cached_tokens"),
        count(usage, "input_tokens_details", "cache_write_tokens"),
    )
