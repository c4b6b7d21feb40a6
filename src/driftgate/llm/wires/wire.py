"""What driftgate needs to know of a model API's wire format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from driftgate.clients.http import HttpReply
from driftgate.core.values import Json, as_text
from driftgate.llm.prices import Tokens, Variant
from driftgate.llm.providers import Route
from driftgate.llm.streams import is_stream, read_events
from driftgate.llm.turns import Call, Message, Request, Tool

WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, OverflowError)
"""What a wire raises when it meets JSON of the wrong shape."""

LABELS = ("user", "metadata", "prompt_cache_key", "safety_identifier")
"""They label a call for the provider's books, often with a fresh id, and shape no answer."""
_NO_OPTIONS = (*LABELS, "requestMetadata", "labels", "model", "stream", "tools")


@dataclass(frozen=True)
class Answer:
    """A reply as read from the wire. See `Result` for the fields that the two share."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    reason: str = ""
    tokens: Tokens | None = None
    pieces: tuple[str, ...] = ()
    """The text as it was streamed."""
    reasoning: str = ""
    state: Json = None
    model: str = ""
    """The model that answered, if the reply names it."""
    iterations: tuple[tuple[str, Tokens], ...] = ()
    """The models and tokens that are billed, when `tokens` is not all of them."""
    variant: Variant = ()
    unread: str = ""
    job: str = ""
    hosted_results: tuple[Message, ...] = ()


def path_of(url: str) -> str:
    """Give a URL's path, decoded."""
    address = url.partition("?")[0]
    path = address if address.startswith("/") else "/" + "".join(address.split("/", 3)[3:])
    return unquote(path).rstrip("/")


class Wire(ABC):
    """One format. The defaults suit a JSON API that names its model in the body."""

    api: str
    """The name that fixtures store, and the provider that the proxy sends its SDK's calls to."""
    path: str
    price_list: str
    """The prices that apply at a host that has none of its own."""
    conversation_keys: tuple[str, ...] = ("messages",)
    """The fields of a request that hold its messages. A call has one of them."""
    key_headers: tuple[str, ...] = ("x-api-key", "api-key", "x-goog-api-key", "authorization")
    base_url_variables: tuple[str, ...] = ()
    """These point its SDK at the proxy, with a URL that ends in `base_path`."""
    base_path = ""

    def serves(self, method: str, path: str) -> bool:
        """Say whether a request to a path may be a call in this format."""
        return method == "POST" and path.endswith(self.path)

    def is_call(self, path: str, body: Mapping[str, Json]) -> bool:
        """Tell a call by its body from a request to some other service with the same path."""
        return any(key in body for key in self.conversation_keys)

    def path_for(self, request: Request, route: Route) -> str:
        """Give the path that a request is sent to."""
        return self.path

    def write(self, request: Request, route: Route) -> Json:
        """Write a request's body. Only a wire that a model's name can lead to needs this."""
        raise NotImplementedError

    def auth_headers(self, route: Route, method: str, path: str, body: bytes) -> dict[str, str]:
        """Give the headers that authorise a request, which they may sign."""
        return {"authorization": f"Bearer {route.key}"} if route.key else {}

    def with_usage(self, body: Json) -> Json:
        """Add to a body what makes its stream count tokens. None when nothing needs adding."""
        return None

    def refuses_usage(self, reply: HttpReply) -> bool:
        """Say whether a server refused what `with_usage` added."""
        return False

    def is_usage_event(self, event: bytes) -> bool:
        """Say whether a stream's event is the one that `with_usage` asks for."""
        return False

    def describe(self, url: str, body: Json) -> Request:
        """Read an SDK's request into its model, messages, tools and options."""
        fields = dict(body) if isinstance(body, dict) else {}
        path = path_of(url)
        request = Request(self.model_of(path, fields), stream=self.streams(path, fields))
        with suppress(*WRONG_SHAPE):  # The provider will say what is wrong with it.
            request = replace(request, messages=tuple(self.conversation(fields)))
            tools = tuple(self.tools(fields))
            for key in (*self.conversation_keys, *_NO_OPTIONS):
                fields.pop(key, None)
            request = _with_options(replace(request, tools=tools), self.options(fields))
        return request

    def model_of(self, path: str, body: Json) -> str:
        return as_text(body.get("model"))

    def streams(self, path: str, body: Json) -> bool:
        return body.get("stream") is True

    @abstractmethod
    def conversation(self, body: Json) -> Iterator[Message]:
        """Read the messages of an SDK's request."""

    def tools(self, body: Json) -> Iterator[Tool]:
        """Read the tools of an SDK's request. A hosted tool's settings stand as its schema."""
        for given in body.get("tools") or ():
            tool = given.get("function") or given.get("custom") or given
            schema = tool.get("parameters") or tool.get("input_schema")
            name = as_text(tool.get("name") or tool["type"])
            is_function = given.get("type") in (None, "function")
            description = as_text(tool.get("description"))
            yield Tool(name, description, schema=schema or (None if is_function else tool))

    def options(self, fields: dict[str, Json]) -> dict[str, Json]:
        """Give a request's other fields, flat, and under `Request`'s names where it has one."""
        return fields

    def depends_on_provider_state(self, body: Json, url: str = "") -> bool:
        """Say whether the answer depends on something that the provider keeps or looks up."""
        try:
            return not isinstance(body, dict) or self.uses_state(path_of(url), body)
        except WRONG_SHAPE:
            return True

    def uses_state(self, path: str, body: Json) -> bool:
        """Answer `depends_on_provider_state` for this format. It may raise on a wrong shape."""
        return False

    def read_reply(self, reply: HttpReply) -> Answer:
        """Read a successful reply, whether it was streamed or not."""
        content_type = reply.headers.get("Content-Type", "")
        if is_stream(content_type):
            return self.read_stream(read_events(content_type, reply.body))
        return self.read(reply.json())

    @abstractmethod
    def read(self, body: Json) -> Answer:
        """Read a whole reply."""

    def read_stream(self, events: Sequence[Json]) -> Answer:
        """Read the data of a stream's events."""
        raise ValueError("this format has no streams")


def renamed(fields: Mapping[str, Json], **names: str) -> dict[str, Json]:
    return {names.get(key, key): value for key, value in fields.items()}


def refers_to(value: Json, keys: tuple[str, ...]) -> bool:
    """Say whether any object in a structure has one of the keys."""
    if isinstance(value, dict):
        return any(map(value.get, keys)) or refers_to(list(value.values()), keys)
    return isinstance(value, list) and any(refers_to(item, keys) for item in value)


def _with_options(request: Request, options: dict[str, Json]) -> Request:
    rest = {key: value for key, value in options.items() if value is not None}
    kinds: dict[str, tuple[type, ...]] = {
        "max_tokens": (int,),
        "temperature": (int, float),
        "top_p": (int, float),
        "response_format": (dict,),
        "reasoning_effort": (str,),
    }
    known = {key: rest.pop(key) for key in kinds if type(rest.get(key)) in kinds[key]}
    stop = rest.pop("stop", [])
    stops = tuple(map(as_text, stop if isinstance(stop, list) else [stop]))
    return replace(request, **known, stop=stops, extra_body=rest)
