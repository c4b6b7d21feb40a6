"""OpenAI's chat completions and embeddings, which most providers speak."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import quote

from driftgate.clients.http import HttpReply
from driftgate.core.values import Json, as_structure, as_text
from driftgate.llm.prices import Tokens, Variant
from driftgate.llm.streams import event_data
from driftgate.llm.turns import Call, LLMError, Message, Request, Tool
from driftgate.llm.wires import common
from driftgate.llm.wires.chat_deltas import StreamedChoice, reasoning_of
from driftgate.llm.wires.common import arguments_of, count, raise_reported, text_of
from driftgate.llm.wires.wire import WRONG_SHAPE, Answer, Wire, refers_to, renamed

if TYPE_CHECKING:
    from driftgate.llm.providers import Route

_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
# DeepSeek's, OpenRouter's and Gemini's reasoning state, which they want back with tool results.
_STATE_KEYS = ("reasoning_content", "reasoning_details", "extra_content")
_SEARCHING_MODEL = re.compile(r"search|:online|sonar|compound|@preset/")


class OpenAiWire(Wire):
    """What all of OpenAI's formats share, at Azure too."""

    api, base_path, price_list = "openai", "/v1", "openai"
    base_url_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")

    def path_for(self, request: Request, route: "Route") -> str:
        if route.provider.name != "azure" or re.search("/openai/.", route.base_url):
            return self.path
        root = "" if route.base_url.endswith("/openai") else "/openai"
        if re.search(r"api-version=\d", route.query):
            return f"{root}/deployments/{quote(route.model, safe='')}{self.path}"
        return f"{root}/v1{self.path}"

    def auth_headers(self, route: "Route", method: str, path: str, body: bytes) -> dict[str, str]:
        bearer = super().auth_headers(route, method, path, body)
        # An Entra token is a JWT.
        is_token = route.key_source.endswith("_TOKEN") or (route.key or "").startswith("eyJ")
        if not route.key or not route.is_azure or is_token:
            return bearer
        return {"api-key": route.key, **({} if route.provider.name == "azure" else bearer)}

    def model_of(self, path: str, body: Json) -> str:
        deployment = _DEPLOYMENT.search(path)
        return deployment[1] if deployment else super().model_of(path, body)

    def options(self, fields: dict[str, Json]) -> dict[str, Json]:
        return renamed(fields, max_completion_tokens="max_tokens", max_output_tokens="max_tokens")

    def conversation(self, body: Json) -> Iterator[Message]:
        if system := body.get("instructions"):
            yield Message("system", text_of(system))
        given = body.get("messages") or body.get("input") or []
        for item in [given] if isinstance(given, str) else given:
            yield from [Message("user", item)] if isinstance(item, str) else self.read_item(item)

    def read_item(self, item: Json) -> Iterator[Message]:
        """Read one entry of a request's conversation."""
        legacy_id = item.get("name") if item.get("role") == "function" else None
        if call_id := item.get("tool_call_id") or item.get("call_id") or legacy_id:
            value = common.tool_result_of(item.get("content", item.get("output")))
            yield Message("tool", tool_use_id=as_text(call_id), value=value)
        elif "role" in item and (text := text_of(item.get("content"))):
            yield Message("system" if item["role"] == "developer" else as_text(item["role"]), text)
        for call in _calls(item):
            yield Message("assistant", tool_call=call)


class Chat(OpenAiWire):
    path = "/chat/completions"

    def write(self, request: Request, route: "Route") -> dict[str, Json]:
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
            "messages": _messages(request.messages, echo=route.provider.name != "mistral"),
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

    def amend(self, body: Json, reply: HttpReply) -> Json:
        # At Azure, only a refusal tells which name a deployment has for the token limit.
        if reply.status in (400, 422) and b"max_completion_tokens" in reply.body:
            swapped = renamed(
                body, max_tokens="max_completion_tokens", max_completion_tokens="max_tokens"
            )
            return swapped if swapped != body else None
        return None

    def counted(self, body: Json) -> Json:
        options = body.get("stream_options")
        options = options if isinstance(options, dict) else {}
        if not body.get("stream") or options.get("include_usage"):
            return None
        return {**body, "stream_options": {**options, "include_usage": True}}

    def refuses_counting(self, reply: HttpReply) -> bool:
        return reply.status in (400, 422) and b"stream_options" in reply.body

    def is_added(self, event: bytes) -> bool:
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
        calls = tuple(call for choice in choices for call in _calls(choice["message"]))
        return Answer(
            text_of(content) or as_text((message.get("audio") or {}).get("transcript")),
            calls,
            as_text(choices[0].get("finish_reason")),
            _tokens(body.get("usage")),
            reasoning=reasoning_of(message),
            state=_state(message) if calls else None,
            model=as_text(body.get("model")),
            variant=service_tier(body),
        )

    def read_stream(self, events: Sequence[Json]) -> Answer:
        choices: dict[int, StreamedChoice] = defaultdict(StreamedChoice)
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


class Embeddings(OpenAiWire):
    path, conversation_keys = "/embeddings", ("input",)

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        return super().is_call(path, body) and bool(self.model_of(path, body))

    def read(self, body: Json) -> Answer:
        raise_reported(body)
        model = as_text(body.get("model"))
        return Answer(reason="stop", tokens=_tokens(body.get("usage")), model=model)

    def read_vectors(self, body: Json, expected: int) -> list[list[float]]:
        """Read a reply's vectors, in the order of their texts. Raises LLMError."""
        with suppress(*WRONG_SHAPE):
            items = sorted(body["data"], key=lambda item: item.get("index", 0))
            vectors = [[float(number) for number in item["embedding"]] for item in items]
            alike = all(vector and len(vector) == len(vectors[0]) for vector in vectors)
            if len(vectors) == expected and alike:
                return vectors
        raise LLMError("provider", f"the reply does not hold {expected} embeddings of one length")


def service_tier(body: Json) -> Variant:
    tier = as_text(body.get("service_tier"))
    return (("service_tier", tier),) if tier not in ("", "default", "standard") else ()


def _function(**fields: Json) -> dict[str, Json]:
    return {"type": "function", "function": fields}


def _messages(messages: Sequence[Message], *, echo: bool) -> list[Json]:
    written: list[Json] = []
    of_calls: dict[str, Json] = {}
    for message in messages:
        if message.role == "tool":
            content = common.tool_output(message)
            written.append(
                {"role": "tool", "tool_call_id": message.tool_use_id, "content": content}
            )
        elif call := message.tool_call:
            # The calls of one answer must share one message.
            if not written or written[-1]["role"] != "assistant":
                written.append({"role": "assistant", "content": None})
            written[-1]["content"] = (written[-1]["content"] or "") + message.text or None
            if echo and isinstance(state := as_structure(message.state), dict):
                of_calls = state.pop("tool_calls", {})
                written[-1] |= state
            calls = written[-1].setdefault("tool_calls", [])
            function = _function(name=call.tool, arguments=as_text(call.args or {}))
            calls.append({"id": call.id, **function, **of_calls.pop(str(len(calls)), {})})
        else:
            written.append({"role": message.role, "content": message.text})
    return written


def _calls(message: Json) -> Iterator[Call]:
    for call in message.get("tool_calls") or ():
        called = call.get("function") or call["custom"]
        arguments = arguments_of(called.get("arguments") or called.get("input"))
        yield Call(as_text(call.get("id") or called["name"]), as_text(called["name"]), arguments)
    if legacy := message.get("function_call"):
        name = as_text(legacy["name"])
        yield Call(name, name, arguments_of(legacy.get("arguments")))


def _state(message: Json) -> Json:
    state = {key: message[key] for key in _STATE_KEYS if message.get(key) is not None}
    of_calls = {
        str(position): {"extra_content": call["extra_content"]}
        for position, call in enumerate(message.get("tool_calls") or ())
        if call.get("extra_content")
    }
    return state | ({"tool_calls": of_calls} if of_calls else {})


def _tokens(usage: Json) -> Tokens | None:
    if not usage or usage.get("prompt_tokens") is None:
        return None
    prompt = count(usage, "prompt_tokens")
    # Gemini counts its thinking only in the total.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt)
    return Tokens(
        prompt,
        output,
        count(usage, "prompt_tokens_details", "cached_tokens"),
        count(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
