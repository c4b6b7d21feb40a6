"""What OpenAI's formats share, and the smallest of them: embeddings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote

from driftgate.core.values import Json, as_text
from driftgate.llm.prices import Tokens, Variant
from driftgate.llm.providers import Route
from driftgate.llm.turns import Call, LLMError, Message, Request
from driftgate.llm.wires.common import arguments_of, count, raise_reported, text_of, tool_message
from driftgate.llm.wires.wire import WRONG_SHAPE, Answer, Wire, renamed

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


class OpenAiWire(Wire):
    """What all of OpenAI's formats share, at Azure too."""

    api, base_path, price_list = "openai", "/v1", "openai"
    base_url_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    is_under_deployment = True
    """Whether Azure's dated API versions name the deployment in the path."""

    def path_for(self, request: Request, route: Route) -> str:
        if route.provider.name != "azure" or re.search("/openai/.", route.base_url):
            return self.path
        root = "" if route.base_url.endswith("/openai") else "/openai"
        if not re.search(r"api-version=\d", route.query):
            return f"{root}/v1{self.path}"
        deployment = f"/deployments/{quote(route.model, safe='')}" * self.is_under_deployment
        return f"{root}{deployment}{self.path}"

    def auth_headers(self, route: Route, method: str, path: str, body: bytes) -> dict[str, str]:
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
            content, status = item.get("content", item.get("output")), item.get("status")
            yield tool_message(call_id, content, failed=status in ("failed", "error"))
        elif "role" in item and (text := text_of(item.get("content"))):
            yield Message("system" if item["role"] == "developer" else as_text(item["role"]), text)
        for call in chat_calls(item):
            yield Message("assistant", tool_call=call)


class Embeddings(OpenAiWire):
    path, conversation_keys = "/embeddings", ("input",)

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        return super().is_call(path, body) and bool(self.model_of(path, body))

    def read(self, body: Json) -> Answer:
        raise_reported(body)
        model = as_text(body.get("model"))
        return Answer(reason="stop", tokens=chat_tokens(body.get("usage")), model=model)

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


def chat_calls(message: Json) -> Iterator[Call]:
    for call in message.get("tool_calls") or ():
        called = call.get("function") or call["custom"]
        arguments = arguments_of(called.get("arguments") or called.get("input"))
        yield Call(as_text(call.get("id") or called["name"]), as_text(called["name"]), arguments)
    if legacy := message.get("function_call"):
        name = as_text(legacy["name"])
        yield Call(name, name, arguments_of(legacy.get("arguments")))


def chat_tokens(usage: Json) -> Tokens | None:
    if not usage or usage.get("prompt_tokens") is None:
        return None
    prompt = count(usage, "prompt_tokens")
    # Gemini counts its thinking only in the total.
    output = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt)
    return Tokens(
        prompt,
        output,
        count(usage, "prompt_tokens_details", "cached_tokens")
        or count(usage, "prompt_cache_hit_tokens")  # DeepSeek's
        or count(usage, "cached_tokens"),  # Moonshot's and Together's
        count(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
