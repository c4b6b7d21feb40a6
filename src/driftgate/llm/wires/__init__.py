"""The wire formats of model APIs. A new one is a subclass of `Wire`, and an entry in `WIRES`."""

from driftgate.core.values import Json
from driftgate.llm.providers import Provider
from driftgate.llm.wires import chat, converse, gemini, messages, openai, responses
from driftgate.llm.wires.wire import Wire, path_of

WIRES: tuple[Wire, ...] = (
    chat.Chat(),
    openai.Embeddings(),
    responses.Responses(),
    messages.Messages(),
    messages.HostedMessages(),
    gemini.Gemini(),
    converse.Converse(),
)


def wire_for(method: str, url: str, body: Json) -> Wire | None:
    """Find the wire that reads a call, at whatever host.

    `url` may be only a path. Without a body, this finds the wire that may read the call.
    """
    path = path_of(url)
    for wire in WIRES:
        if wire.serves(method, path) and (
            body is None or (isinstance(body, dict) and wire.is_call(path, body))
        ):
            return wire
    return None


def wire_of(provider: Provider) -> Wire:
    """Give a provider's main wire, which is the first of its API."""
    return next(wire for wire in WIRES if wire.api == provider.api)
