"""Which addresses are a model provider's, and whose prices apply there."""

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from driftgate.clients.http import host_of, shown_url
from driftgate.core.values import Json
from driftgate.llm.providers import PROVIDERS, Provider, provider_at
from driftgate.llm.wires import wire_for
from driftgate.llm.wires.wire import Wire, path_of

_NO_VARIABLES: Mapping[str, str] = MappingProxyType({})
# Providers that no model's name leads to.
_OTHER_PUBLIC_HOSTS = {
    *("api.x.ai", "api.fireworks.ai", "api.cerebras.ai", "api.cohere.ai", "api.cohere.com"),
    *("api.perplexity.ai", "api.moonshot.ai", "api.moonshot.cn", "api.together.ai", "api.z.ai"),
    *("api.deepinfra.com", "api.sambanova.ai", "api.voyageai.com", "api.minimax.io"),
    *("api.novita.ai", "router.huggingface.co", "integrate.api.nvidia.com", "models.github.ai"),
    *("ai-gateway.vercel.sh", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"),
}
# Token exchanges and telemetry, such as the OpenAI Agents SDK's traces.
_NOT_FOR_A_MODEL = re.compile(
    r"/oauth2?/|/(token|auth/keys|traces|traces/ingest|v1/logs|v1/metrics)$|/event_logging/"
)
# Calls to a model that no wire reads.
_OTHER_MODEL_PATH = re.compile(
    r"/openai/(deployments|v1|batches|threads|files)\b|/v1/(completions|threads/runs)$"
    r"|/v1/messages/(batches|count_tokens)|/threads/thread_[^/]+/runs|/v1/batches/batch_"
    r"|/model/.+/(invoke[\w-]*|count-tokens)$|/v1(alpha|beta)\d*/interactions"
    r"|/models/[^/]+:(\w*[pP]redict\w*|\w+Contents?|countTokens)$"
)
_OTHER_MODEL_BODY = ({"model", "messages"}, {"model", "prompt"}, {"input_file_id", "endpoint"})
_BY_PATH = (("/openai/deployments/", "azure"), ("/model/", "aws"), ("/publishers/", "google"))


def is_public_provider(url: str) -> bool:
    """Say whether a URL is at a known provider's own host, which no pull request can change."""
    provider = provider_at(url)
    if provider:
        return provider.name != "ollama"
    return host_of(url) in _OTHER_PUBLIC_HOSTS


def is_provider_host(url: str, environment: Mapping[str, str] = _NO_VARIABLES) -> bool:
    """Say whether a URL, or a host and port, is a provider's or one that a base URL names."""
    named = (host_of(base_url) for _, base_url in _base_urls(environment))
    return bool(provider_at(url)) or is_public_provider(url) or host_of(url) in named


def is_provider_call(
    method: str, url: str, body: Json, environment: Mapping[str, str] = _NO_VARIABLES
) -> bool:
    """Say whether a request goes to a model's API, whether or not a wire reads it."""
    if wire_for(method, url, body):
        return True
    path, keys = path_of(url), set(body) if isinstance(body, dict) else set()
    if _NOT_FOR_A_MODEL.search(path):
        return False
    if provider_at(url) or is_public_provider(url) or _OTHER_MODEL_PATH.search(path):
        return True
    # A server that has only a host for its base URL may serve tools beside its models.
    based = (base for _, base in _base_urls(environment) if _is_under(url, base))
    return any(path_of(base) or re.match(r"/v\d", path) for base in based) or any(
        wanted <= keys for wanted in _OTHER_MODEL_BODY
    )


def providers_at(url: str, environment: Mapping[str, str]) -> list[Provider]:
    """List the providers that a URL may belong to, the likeliest first."""
    if provider := provider_at(url):
        return [provider]
    found = [pair for pair in _base_urls(environment) if _is_under(url, pair[1])]
    return [provider for provider, _ in sorted(found, key=lambda pair: -len(pair[1]))]


def price_lists(url: str, wire: Wire, environment: Mapping[str, str]) -> list[str]:
    """List where the price of a call to a URL may be found, the likeliest first."""
    if provider := provider_at(url):
        return [provider.price_list]
    if is_public_provider(url):
        return [shown_url(url)]
    if by_path := [name for mark, name in _BY_PATH if mark in url]:
        return by_path[:1]
    named = [one.price_list for one in providers_at(url, environment) if one.api == wire.api]
    return list(dict.fromkeys([*named, wire.price_list]))


def _base_urls(environment: Mapping[str, str]) -> Iterator[tuple[Provider, str]]:
    for provider in PROVIDERS.values():
        for base_url in filter(None, map(environment.get, provider.base_url_variables)):
            yield provider, base_url.strip().partition("?")[0].rstrip("/")


def _is_under(url: str, base_url: str) -> bool:
    same_host = host_of(url) == host_of(base_url)
    return same_host and f"{path_of(url)}/".startswith(f"{path_of(base_url)}/")
