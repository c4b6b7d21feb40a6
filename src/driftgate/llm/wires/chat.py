"""OpenAI's chat completions, which most providers speak."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.clients.http import HttpReply
from driftgate.core.values import Json, as_structure, as_text
from driftgate.llm.providers import Route
from driftgate.llm.streams import event_data
from driftgate.llm.turns import Call, Message, Request, Tool
from driftgate.llm.wires import common
from driftgate.llm.wires.common import accumulate, arguments_of, raise_reported, text_of
from driftgate.llm.wires.openai import OpenAiWire, chat_calls, chat_tokens, service_tier
from driftgate.llm.wires.wire import Answer, refers_to

_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
_SEARCHING_MODEL = re.compile(r"search|:online|sonar|compound|@preset/")
# A reply's fields that are read and written again, or are for the reader alone. Any other field
# goes back as it came: providers keep signed reasoning in fields of their own.
_MESSAGE_FIELDS = (
    *("role", "content", "refusal", "tool_calls", "function_call"),
    *("annotations", "audio", "executed_tools"),
)
_CALL_FIELDS = ("id", "index", "type", "function", "custom")


class Chat(OpenAiWire):
    path = "/chat/completions"

    def write(self, request: Request, route: Route) -> dict[str, Json]:
        # OpenAI's reasoning models refuse `max_tokens`; many other servers know nothing else.
        is_openai = route.is_azure or (
            route.provider.name == "openai"
            and (not route.redirected or _REASONING_MODEL.match(route.model))
        )
        tools = [
            _function(
                name=tool.name, description=tool.description, parameters=common.schema_of(tool)
            )
            for tool in request.tools
        ]
        body = {
            "model": route.model,
            "messages": _messages(request.messages),
            "tools": tools or None,
            "tool_choice": _function(name=request.force_tool) if request.force_tool else None,
            "max_completion_tokens" if is_openai else "max_tokens": request.max_tokens or None,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "reasoning_effort": request.reasoning_effort or None,
            "response_format": request.response_format,
            "stream": request.stream or None,
            "stop": list(request.stop) or None,
        }
        return common.without_none(body)

    def with_usage(self, body: Json) -> Json:
        options = body.get("stream_options")
        options = options if isinstance(options, dict) else {}
        if not body.get("stream") or options.get("include_usage"):
            return None
        return {**body, "stream_options": {**options, "include_usage": True}}

    def refuses_usage(self, reply: HttpReply) -> bool:
        return reply.status in (400, 422) and b"stream_options" in reply.body

    def is_usage_event(self, event: bytes) -> bool:
        # Code that did not ask for the last chunk, which has no choices, would trip over it.
        data = event_data(event.decode(errors="replace")) if b"_tokens" in event else None
        return isinstance(data, dict) and bool(data.get("usage")) and not data.get("choices")

    def tools(self, body: Json) -> Iterator[Tool]:
        legacy = body.pop("functions", None) or []
        return super().tools({"tools": [*(body.get("tools") or ()), *legacy]})

    def uses_state(self, path: str, body: Json) -> bool:
        hosted = any(tool["type"] not in ("function", "custom") for tool in body.get("tools") or ())
        looks_up = ("web_search_options", "data_sources", "plugins", "search_parameters", "preset")
        return (
            hosted
            or any(key in body for key in looks_up)
            or bool(_SEARCHING_MODEL.search(as_text(body.get("model"))))
            or refers_to(body.get("messages"), ("file_id", "cached_content"))
        )

    def read(self, body: Json) -> Answer:
        raise_reported(body)
        choices = body["choices"]
        for choice in choices:
            raise_reported(choice)
        message = choices[0]["message"]
        content = message.get("content") or message.get("refusal")
        calls = tuple(call for choice in choices for call in chat_calls(choice["message"]))
        ran = [_hosted(*numbered) for numbered in enumerate(message.get("executed_tools") or ())]
        return Answer(
            text_of(content) or as_text((message.get("audio") or {}).get("transcript")),
            (*(call for call, _ in ran), *calls),
            as_text(choices[0].get("finish_reason")),
            chat_tokens(body.get("usage")),
            reasoning=_reasoning(message),
            state=_state(message),
            hosted_results=tuple(result for _, result in ran),
            model=as_text(body.get("model")),
            variant=service_tier(body),
        )

    def read_stream(self, events: Sequence[Json]) -> Answer:
        choices: dict[int, _StreamedChoice] = defaultdict(_StreamedChoice)
        whole: dict[str, Json] = {}
        for chunk in common.objects(events):
            # Groq counts its tokens in a field of its own.
            whole |= {
                key: value for key, value in (chunk.get("x_groq", {}) | chunk).items() if value
            }
            for choice in chunk.get("choices") or ():
                raise_reported(choice)
                choices[choice.get("index") or 0].add(choice)
        if not choices[0].reason and "[DONE]" not in events:
            raise common.cut_short()
        whole["choices"] = [choices[index].whole() for index in sorted(choices)]
        return replace(self.read(whole), pieces=tuple(choices[0].pieces))


class _StreamedChoice:
    """Puts the deltas of one choice together."""

    def __init__(self) -> None:
        self.reason = ""
        self.pieces: list[str] = []
        self._thoughts: list[Json] = []
        self._others: dict[str, Json] = {}
        self._calls: list[Json] = []
        self._latest_at: dict[Json, Json] = {}

    def add(self, choice: Json) -> None:
        delta = dict(choice.get("delta") or choice.get("message") or {})
        self.reason = choice.get("finish_reason") or self.reason
        content, refusal = delta.pop("content", None), delta.pop("refusal", None)
        if piece := text_of(content or refusal):
            self.pieces.append(piece)
        if isinstance(content, list):
            self._thoughts += (part for part in content if "thinking" in part)
        for part in delta.pop("tool_calls", None) or ():
            self._add_call(part)
        if legacy := delta.pop("function_call", None):
            self._add_call({"index": "legacy", "function": legacy})
        accumulate(self._others, delta)

    def _add_call(self, part: Json) -> None:
        given = part.get("function") or part.get("custom") or {}
        name = as_text(given.get("name"))
        arguments = as_text(given.get("arguments") or given.get("input"))
        call = self._latest_at.get(part.get("index"))
        if call is None or _starts_another(call, part.get("id"), name, arguments):
            call = {"id": "", "function": {"name": "", "arguments": ""}}
            self._latest_at[part.get("index")] = call
            self._calls.append(call)
        # Some servers send a name in pieces, and some send all of it in every delta.
        more = "" if name == call["function"]["name"] else name
        accumulate(call, {**part, "function": {"name": more, "arguments": arguments}})

    def whole(self) -> Json:
        text = "".join(self.pieces)
        content = [*self._thoughts, {"type": "text", "text": text}] if self._thoughts else text
        message = {**self._others, "content": content, "tool_calls": self._calls}
        return {"message": message, "finish_reason": self.reason}


def _starts_another(call: Json, call_id: Json, name: str, arguments: str) -> bool:
    """Tell a new call from more of this one. Gemini sends all at index 0, and some without ids."""
    so_far = call["function"]
    if not name or not so_far["name"]:
        return False
    if call_id and call["id"] and call_id != call["id"]:
        return True
    has_all_arguments = isinstance(as_structure(so_far["arguments"]), dict)
    return has_all_arguments and (bool(arguments) or name != so_far["name"])


def _function(**fields: Json) -> dict[str, Json]:
    return {"type": "function", "function": fields}


def _messages(messages: Sequence[Message]) -> list[Json]:
    written: list[Json] = []
    of_calls: dict[str, Json] = {}
    for message in messages:
        text, call = common.sent_text(message), message.tool_call
        if message.role == "tool":
            written.append({"role": "tool", "tool_call_id": message.tool_use_id, "content": text})
            continue
        # The calls of one reply must share one message.
        if call and written and written[-1]["role"] == "assistant":
            if text:
                written[-1]["content"] = text_of(written[-1]["content"]) + text
        else:
            written.append({"role": "assistant" if call else message.role, "content": text or None})
        if isinstance(state := as_structure(message.state), dict):
            of_calls = state.pop("tool_calls", {})
            written[-1] |= state
        if call:
            calls = written[-1].setdefault("tool_calls", [])
            function = _function(name=call.tool, arguments=as_text(call.args or {}))
            calls.append({"id": call.id, **function, **of_calls.pop(str(len(calls)), {})})
    return written


def _state(message: Json) -> Json:
    """Keep the fields of a reply that driftgate does not know, and those of each call."""
    state = _unknown(message, _MESSAGE_FIELDS)
    if isinstance(message.get("content"), list):
        state["content"] = message["content"]
    of_calls = {
        str(position): unknown
        for position, call in enumerate(message.get("tool_calls") or ())
        if (unknown := _unknown(call, _CALL_FIELDS))
    }
    return state | ({"tool_calls": of_calls} if of_calls else {})


def _unknown(fields: Json, known: tuple[str, ...]) -> dict[str, Json]:
    return common.without_none({key: value for key, value in fields.items() if key not in known})


def _reasoning(message: Json) -> str:
    if given := message.get("reasoning_content") or message.get("reasoning"):
        return as_text(given)
    content = message.get("content")
    parts = content if isinstance(content, list) else ()  # as Mistral sends it
    return "".join(text_of(part.get("thinking")) for part in parts)


def _hosted(position: int, tool: Json) -> tuple[Call, Message]:
    """Read one of Groq's `executed_tools`, which have no ids."""
    name, arguments = as_text(tool.get("name") or tool["type"]), arguments_of(tool.get("arguments"))
    call = Call(f"{name}-{position}", name, arguments, hosted=True)
    return call, common.tool_message(call.id, tool.get("output"))
